//! Finding the values that are already known to be secret, wherever they stand.
//!
//! A value is also found when it is JSON-escaped or URL-encoded. A random value is found from a piece of it too, because
//! output gets wrapped and titles get cut. A weak value such as `postgres` is found only on a line of its own.

use std::ops::Range;

use aho_corasick::{AhoCorasick, Input, MatchKind};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

use super::values::{is_distinctive, looks_random};

/// A random value is indexed by pieces of this length, which start every `PIECE_STEP` bytes.
const PIECE_LENGTH: usize = 12;
const PIECE_STEP: usize = 4;
/// A text that was cut may end in this much of a value or more.
const MIN_CUT_LENGTH: usize = 4;

const URL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub struct KnownValues {
    /// Sorted, without duplicates.
    values: Vec<String>,
    spellings: Vec<Spelling>,
    /// For each pattern of `searcher`, the spelling that it is part of and its offset there.
    origins: Vec<(usize, usize)>,
    searcher: AhoCorasick,
}

/// One way to write a value.
struct Spelling {
    text: String,
    strength: Strength,
}

#[derive(Clone, Copy, PartialEq)]
enum Strength {
    /// It may be an ordinary word.
    Weak,
    /// It is no ordinary word, but it may be part of a longer name.
    Distinctive,
    Random,
}

impl KnownValues {
    /// Returns `None` if there is nothing to look for.
    pub fn new(mut values: Vec<String>) -> Option<Self> {
        values.retain(|value| !value.trim().is_empty());
        values.sort_unstable();
        values.dedup();
        if values.is_empty() {
            return None;
        }
        let spellings: Vec<Spelling> = values.iter().flat_map(|value| spellings(value)).collect();
        let mut patterns = Vec::new();
        let mut origins = Vec::new();
        for (number, spelling) in spellings.iter().enumerate() {
            for piece in spelling.pieces() {
                origins.push((number, piece.start));
                patterns.push(&spelling.text.as_bytes()[piece]);
            }
        }
        let searcher = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(patterns)
            .expect("building fails only for billions of states");
        Some(Self { values, spellings, origins, searcher })
    }

    pub fn values(&self) -> &[String] {
        &self.values
    }

    pub fn find(&self, text: &str, secrets: &mut Vec<Range<usize>>) {
        let mut position = 0;
        while let Some(hit) = self.searcher.find(Input::new(text).range(position..)) {
            let (number, offset) = self.origins[hit.pattern().as_usize()];
            let spelling = &self.spellings[number];
            let found = spelling.extend(text, hit.range(), offset);
            if spelling.is_at(text, found.clone()) {
                secrets.push(found.clone());
            }
            // Another value may overlap the end of this one.
            position = found.end.saturating_sub(PIECE_LENGTH - 1).max(hit.start() + 1);
        }
        secrets.extend(self.cut_value(text));
    }

    /// Finds the start of a value in a text that ends in an ellipsis.
    fn cut_value(&self, text: &str) -> Option<Range<usize>> {
        let kept = text.strip_suffix('…')?;
        let spellings = self.spellings.iter().filter(|spelling| spelling.strength != Strength::Weak);
        let starts = spellings.flat_map(|spelling| {
            (MIN_CUT_LENGTH..spelling.text.len().min(64)).filter_map(|length| spelling.text.get(..length))
        });
        let length = starts.filter(|start| kept.ends_with(start)).map(str::len).max()?;
        Some(kept.len() - length..kept.len())
    }
}

fn spellings(value: &str) -> Vec<Spelling> {
    let strength = if !is_distinctive(value) {
        Strength::Weak
    } else if !value.contains(' ') && looks_random(value) {
        Strength::Random
    } else {
        Strength::Distinctive
    };
    // The value may have been found in its encoded form.
    let mut decoded = vec![value.to_owned()];
    if value.contains('\\') {
        decoded.extend(serde_json::from_str::<String>(&format!("\"{value}\"")).ok());
    }
    if value.contains('%') {
        decoded.extend(percent_decode_str(value).decode_utf8().ok().map(String::from));
    }
    let mut texts = Vec::new();
    for text in decoded {
        let quoted = Value::from(text.as_str()).to_string();
        texts.push(quoted[1..quoted.len() - 1].to_owned());
        texts.push(utf8_percent_encode(&text, URL_RESERVED).to_string());
        texts.push(text);
    }
    texts.sort_unstable();
    texts.dedup();
    texts.into_iter().map(|text| Spelling { text, strength }).collect()
}

impl Spelling {
    /// The parts to search for.
    fn pieces(&self) -> Vec<Range<usize>> {
        let length = self.text.len();
        if self.strength != Strength::Random || length <= PIECE_LENGTH {
            return std::iter::once(0..length).collect();
        }
        let last = length - PIECE_LENGTH;
        (0..last).step_by(PIECE_STEP).chain([last]).map(|start| start..start + PIECE_LENGTH).collect()
    }

    /// Widens `hit`, which matched at `offset` of this spelling, for as long as the text agrees with it.
    fn extend(&self, text: &str, hit: Range<usize>, offset: usize) -> Range<usize> {
        let own = self.text.as_bytes();
        let before = text.as_bytes()[..hit.start].iter().rev().zip(own[..offset].iter().rev());
        let after = text.as_bytes()[hit.end..].iter().zip(&own[offset + hit.len()..]);
        let start = hit.start - before.take_while(|(left, right)| left == right).count();
        let end = hit.end + after.take_while(|(left, right)| left == right).count();
        text.ceil_char_boundary(start)..text.floor_char_boundary(end)
    }

    /// Whether the text at `found`, which is all or part of this spelling, gives the value away.
    fn is_at(&self, text: &str, found: Range<usize>) -> bool {
        let before = &text[..found.start];
        let after = &text[found.end..];
        match self.strength {
            Strength::Weak => {
                let before = before.trim_end_matches([' ', '\t']);
                let after = after.trim_start_matches([' ', '\t', '\r']);
                (before.is_empty() || before.ends_with('\n')) && (after.is_empty() || after.starts_with('\n'))
            }
            Strength::Distinctive => found.len() >= 8 || !after.starts_with(|next: char| next.is_ascii_alphanumeric()),
            // A piece such as `sk-ant-api03-` is shared by all keys of its kind.
            Strength::Random => found.len() == self.text.len() || looks_random(&text[found]),
        }
    }
}
