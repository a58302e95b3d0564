//! Finding the values that are already known to be secret, wherever they stand.
//!
//! A value is also found when it is JSON-escaped, URL-encoded or in base64. A random value is found from a piece of it
//! too, because output gets wrapped and titles get cut.
//!
//! A weak value such as `postgres` must not be removed everywhere. Its entry has a *lead*, the text that came before
//! it, then a newline and the value. It is found only after that lead, or on a line of its own if the lead is empty.

use std::ops::Range;

use aho_corasick::{AhoCorasick, Input};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

use super::randomness::looks_random;
use super::scan;
use super::values::{is_password_among_code, is_uuid};

pub const LEAD_BYTES: usize = 16;
/// A random value is indexed by pieces of this length, which start every `PIECE_STEP` bytes.
const PIECE_LENGTH: usize = 12;
const PIECE_STEP: usize = 4;
/// Only this much of a value is indexed. The rest is found by following on from there.
const MAX_INDEXED_BYTES: usize = 512;
/// Of a value that counts only as a whole, this much is indexed. Long patterns make the searcher slow to build.
const MAX_PATTERN_BYTES: usize = 32;
/// A text that was cut may end in this much of a value or more.
const MIN_CUT_LENGTH: usize = 4;

const URL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Whether a secret is unusual enough to be removed wherever it stands.
pub fn is_distinctive(value: &str) -> bool {
    let is_word = !value.contains(char::is_whitespace);
    (is_word && (looks_random(value) || is_uuid(value))) || (value.len() >= 7 && is_password_among_code(value))
}

/// The entry for a value that is a secret only after `lead`. Neither has a newline.
pub fn entry_with_lead(lead: &str, value: &str) -> String {
    format!("{}\n{value}", scan::before(lead, lead.len(), LEAD_BYTES))
}

pub struct KnownValues {
    /// Sorted, without duplicates.
    entries: Vec<String>,
    spellings: Vec<Spelling>,
    /// For each pattern of `searcher`, the spelling that it is part of and its offset there.
    origins: Vec<(usize, usize)>,
    searcher: AhoCorasick,
}

/// One way to write a value.
struct Spelling {
    text: String,
    scope: Scope,
}

/// Where a spelling counts as the secret.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    WholeLine,
    /// So many bytes at the start of the spelling are its lead, which stays.
    AfterLead(usize),
    WholeWord,
    /// Even a piece of it counts.
    Anywhere,
}

impl KnownValues {
    /// Returns `None` if there is nothing to look for.
    pub fn new(mut entries: Vec<String>) -> Option<Self> {
        entries.retain(|entry| !entry.trim().is_empty());
        entries.sort_unstable();
        entries.dedup();
        if entries.is_empty() {
            return None;
        }
        let mut spellings: Vec<Spelling> = entries.iter().flat_map(|entry| spellings(entry)).collect();
        // Of equal patterns the searcher reports the first, which has to be the one that applies in most places.
        spellings.sort_by_key(|spelling| spelling.scope == Scope::WholeLine);
        let mut patterns = Vec::new();
        let mut origins = Vec::new();
        for (number, spelling) in spellings.iter().enumerate() {
            for piece in spelling.pieces() {
                origins.push((number, piece.start));
                patterns.push(&spelling.text.as_bytes()[piece]);
            }
        }
        let searcher = scan::searcher(patterns);
        Some(Self { entries, spellings, origins, searcher })
    }

    pub fn entries(&self) -> &[String] {
        &self.entries
    }

    pub fn find(&self, text: &str, secrets: &mut Vec<Range<usize>>) {
        let mut position = 0;
        while let Some(hit) = self.searcher.find(Input::new(text).range(position..)) {
            let (number, offset) = self.origins[hit.pattern().as_usize()];
            let spelling = &self.spellings[number];
            let found = spelling.extend(text, hit.range(), offset);
            if spelling.is_at(text, found.clone()) {
                secrets.push(found.start + spelling.lead_length()..found.end);
            }
            // Another value may overlap the end of this one.
            position = found.end.saturating_sub(PIECE_LENGTH - 1).max(hit.start() + 1);
        }
        if let Some(kept) = text.strip_suffix('…') {
            let longest = self.spellings.iter().map(|spelling| spelling.cut_length(kept)).max().unwrap_or(0);
            secrets.push(kept.len() - longest..kept.len());
        }
    }
}

fn spellings(entry: &str) -> Vec<Spelling> {
    match entry.split_once('\n') {
        Some(("", value)) => return vec![Spelling { text: value.to_owned(), scope: Scope::WholeLine }],
        Some((lead, value)) => {
            return vec![Spelling { text: format!("{lead}{value}"), scope: Scope::AfterLead(lead.len()) }];
        }
        None => {}
    }
    let mut spellings = Vec::new();
    for value in decodings(entry) {
        let is_random = looks_random(&value) && !value.contains(' ');
        let scope = if is_random { Scope::Anywhere } else { Scope::WholeWord };
        let quoted = Value::from(value.as_str()).to_string();
        let mut texts =
            vec![quoted[1..quoted.len() - 1].to_owned(), utf8_percent_encode(&value, URL_RESERVED).to_string()];
        if value.len() <= MAX_INDEXED_BYTES {
            spellings.push(Spelling { text: STANDARD_NO_PAD.encode(&value), scope: Scope::WholeWord });
            // `echo` adds a newline to what it pipes into `base64`.
            spellings.push(Spelling { text: STANDARD_NO_PAD.encode(format!("{value}\n")), scope: Scope::WholeWord });
        }
        texts.push(value);
        texts.sort_unstable();
        texts.dedup();
        spellings.extend(texts.into_iter().map(|text| Spelling { text, scope }));
    }
    spellings
}

/// The value, and what it stands for if it was found in an encoded form.
fn decodings(value: &str) -> Vec<String> {
    let mut decoded = Vec::new();
    if value.contains('\\') {
        decoded.extend(serde_json::from_str::<String>(&format!("\"{value}\"")).ok());
    }
    if value.contains('%') {
        decoded.extend(percent_decode_str(value).decode_utf8().ok().map(String::from));
    }
    if let Some(text) = STANDARD.decode(value).ok().and_then(|bytes| String::from_utf8(bytes).ok()) {
        // Basic authentication encodes a user and a password together.
        decoded.extend(text.trim_end().rsplit(':').next().map(str::to_owned));
    }
    decoded.retain(|text| is_distinctive(text));
    decoded.push(value.to_owned());
    decoded
}

impl Spelling {
    fn lead_length(&self) -> usize {
        match self.scope {
            Scope::AfterLead(length) => length,
            _ => 0,
        }
    }

    /// The parts to search for.
    fn pieces(&self) -> Vec<Range<usize>> {
        let length = self.text.len();
        if self.scope != Scope::Anywhere || length <= PIECE_LENGTH {
            return std::iter::once(0..length.min(MAX_PATTERN_BYTES)).collect();
        }
        let last = length.min(MAX_INDEXED_BYTES) - PIECE_LENGTH;
        (0..last).step_by(PIECE_STEP).chain([last]).map(|start| start..start + PIECE_LENGTH).collect()
    }

    /// Widens `hit`, which matched at `offset` of this spelling, for as long as the text agrees with it.
    fn extend(&self, text: &str, hit: Range<usize>, offset: usize) -> Range<usize> {
        let own = self.text.as_bytes();
        let before = text.as_bytes()[..hit.start].iter().rev().zip(own[..offset].iter().rev());
        let after = text.as_bytes()[hit.end..].iter().zip(&own[offset + hit.len()..]);
        let start = hit.start - before.take_while(|(left, right)| left == right).count();
        let end = hit.end + after.take_while(|(left, right)| left == right).count();
        let start = text.ceil_char_boundary(start);
        start..text.floor_char_boundary(end).max(start)
    }

    /// Whether the text at `found`, which is all or part of this spelling, gives the value away.
    fn is_at(&self, text: &str, found: Range<usize>) -> bool {
        let ends_word = !text[found.end..].starts_with(|next: char| next.is_ascii_alphanumeric());
        let is_whole = found.len() == self.text.len();
        match self.scope {
            // A piece such as `sk-ant-api03-` is shared by all keys of its kind.
            Scope::Anywhere => is_whole || looks_random(&text[found]),
            // The text has all of the pattern, which is too much of a long value to leave.
            Scope::WholeWord if !is_whole => true,
            _ if !is_whole => false,
            Scope::WholeLine => {
                let before = scan::last_line(scan::before(text, found.start, 80));
                before.trim().is_empty() && scan::first_line(scan::after(text, found.end, 80)).trim().is_empty()
            }
            Scope::AfterLead(_) => ends_word,
            Scope::WholeWord => {
                // A short plain word may be part of a longer one, while `hunter2` may be attached to `-p`.
                let is_plain_word =
                    self.text.bytes().all(|byte| byte.is_ascii_alphabetic()) && found.len() < PIECE_LENGTH;
                if is_plain_word {
                    ends_word && scan::starts_word(text, found.start)
                } else {
                    ends_word || found.len() >= 8
                }
            }
        }
    }

    /// How many bytes at the end of `kept`, a text that was cut, are the start of this value.
    fn cut_length(&self, kept: &str) -> usize {
        let shortest = match self.scope {
            Scope::WholeLine => return 0,
            Scope::AfterLead(lead) => lead + 1,
            Scope::WholeWord | Scope::Anywhere => MIN_CUT_LENGTH,
        };
        let mut starts = (shortest..self.text.len().min(128)).rev().filter_map(|length| self.text.get(..length));
        starts.find(|start| kept.ends_with(start)).map_or(0, |start| start.len() - self.lead_length())
    }
}
