//! Finding terms in a text, by the same rules of folding and splitting that the index uses.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::Regex;

use super::term::Term;
use crate::model::session::words;

/// A text as the index sees it: the folded parts of its words, end to end. `Fix parseConfig` has the letters
/// `fixparseconfig`, in three parts.
pub struct FoldedText {
    letters: String,
    parts: Vec<FoldedPart>,
}

struct FoldedPart {
    /// Where the part starts in the folded letters.
    offset: u32,
    /// Where the part is in the original text.
    source: Range<u32>,
    /// Whether it is the first part of its word.
    starts_word: bool,
}

impl FoldedText {
    pub fn new(text: &str) -> Self {
        // Folding can make a text many times longer, and the offsets must still fit in 32 bits.
        let text = &text[..text.floor_char_boundary(u32::MAX as usize / 32)];
        let mut letters = String::with_capacity(text.len());
        let mut parts = Vec::new();
        words::for_each_word(text, |word| {
            let mut starts_word = true;
            words::for_each_part(&text[word.clone()], |part| {
                let offset = letters.len();
                let source = word.start + part.start..word.start + part.end;
                words::fold(&text[source.clone()], &mut letters);
                if letters.len() > offset {
                    let source = source.start as u32..source.end as u32;
                    parts.push(FoldedPart { offset: offset as u32, source, starts_word });
                    starts_word = false;
                }
            });
        });
        Self { letters, parts }
    }

    /// Returns the parts that a range of the letters touches, and all letters of those parts. Returns `None` if the
    /// range starts in the middle of a part.
    fn parts_covering(&self, range: Range<usize>) -> Option<(&[FoldedPart], &str)> {
        let first = self.parts.binary_search_by_key(&range.start, |part| part.offset as usize).ok()?;
        let count = self.parts[first..].iter().take_while(|part| (part.offset as usize) < range.end).count();
        let end = self.parts.get(first + count).map_or(self.letters.len(), |next| next.offset as usize);
        Some((&self.parts[first..first + count], &self.letters[range.start..end]))
    }
}

impl Term {
    /// Returns the byte ranges of the term in the original text. A match starts and ends with a word, or with a part of
    /// an identifier.
    pub fn find(&self, text: &FoldedText) -> impl Iterator<Item = Range<usize>> {
        let (last, others) = self.last_and_other_parts();
        let others = others.concat();
        let needle = others.clone() + self.shared_start(last);
        let starts: Vec<usize> = memmem::find_iter(text.letters.as_bytes(), needle.as_bytes()).collect();
        starts.into_iter().filter_map(move |start| {
            let (parts, letters) = text.parts_covering(start..start + needle.len())?;
            self.form_of(last, &letters[others.len()..])?;
            // The text may have a space only where the term has a boundary, so `github` does not match `git hub`.
            let mut later_words = parts[1..].iter().filter(|part| part.starts_word);
            if !later_words.all(|word| self.has_boundary_at(word.offset as usize - start)) {
                return None;
            }
            Some(parts[0].source.start as usize..parts[parts.len() - 1].source.end as usize)
        })
    }

    /// Whether a text has the term's [symbols](Self::symbols).
    pub fn has_symbols_in(&self, text: &str) -> bool {
        self.symbols.iter().all(|symbol| text.to_lowercase().contains(symbol))
    }

    fn last_and_other_parts(&self) -> (&str, &[String]) {
        let (others, last) = self.parts.split_at(self.parts.len() - 1);
        (&last[0], others)
    }

    /// Whether one of the term's parts starts at this offset in its folded letters.
    fn has_boundary_at(&self, offset: usize) -> bool {
        let mut start = 0;
        for part in &self.parts {
            if start == offset {
                return true;
            }
            start += part.len();
        }
        false
    }
}

/// Returns the byte ranges of all of the terms in a text, in order and without overlaps.
pub fn highlights(terms: &[Term], text: &str) -> Vec<Range<usize>> {
    if terms.is_empty() {
        return Vec::new();
    }
    let folded = FoldedText::new(text);
    let mut ranges: Vec<_> = terms.iter().flat_map(|term| term.find(&folded)).collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    ranges
}

/// Counts the terms that are not in a text.
pub fn count_missing(terms: &[Term], text: &str) -> usize {
    let folded = FoldedText::new(text);
    terms.iter().filter(|term| term.find(&folded).next().is_none()).count()
}

/// A quick test of a text, or of unparsed JSON, that rules out most of what has none of some terms.
///
/// It wrongly rules out a word that was typed without the underscores that it has in the text.
pub struct Prefilter(Option<Regex>);

impl Prefilter {
    pub fn new<'a>(terms: impl IntoIterator<Item = &'a Term>) -> Self {
        /// What may come between two parts: punctuation, JSON escapes and terminal escape sequences.
        const GAP: &str = r"(?:[^a-z0-9]|\\[a-z]|(?:\\u001b|\x1b)\[[0-9;]*[a-z]|\\u[0-9a-f]{4})*";
        const MAX_PARTS: usize = 6;
        // A term with other letters needs no pattern, since every text with such letters passes.
        let ascii_terms = terms.into_iter().filter(|term| term.parts.iter().all(|part| part.is_ascii()));
        let pattern = |term: &Term| {
            let (last, others) = term.last_and_other_parts();
            let parts = others.iter().map(String::as_str).chain([term.shared_start(last)]);
            parts.take(MAX_PARTS).collect::<Vec<_>>().join(GAP)
        };
        let patterns: Vec<String> = ascii_terms.map(pattern).collect();
        if patterns.is_empty() {
            return Self(None);
        }
        Self(Regex::new(&format!("(?i-u){}", patterns.join("|"))).ok())
    }

    /// Whether the text may have one of the terms.
    pub fn passes(&self, text: &[u8]) -> bool {
        self.0.as_ref().is_some_and(|pattern| pattern.is_match(text)) || has_non_ascii_letters(text)
    }
}

/// Looks for accents and other scripts, in UTF-8 or as JSON escapes. Arrows, dashes and emoji do not count.
fn has_non_ascii_letters(text: &[u8]) -> bool {
    static ESCAPE: LazyLock<memmem::Finder> = LazyLock::new(|| memmem::Finder::new(b"\\u"));
    // In UTF-8, 0xe2 starts the symbols from U+2000 to U+2FFF, and 0xf0 starts emoji.
    // Folding without an early exit vectorizes.
    let starts_letter = |byte: u8| (byte >= 0xc3) & (byte != 0xe2) & (byte != 0xf0);
    let has_letter = text.iter().fold(false, |found, byte| found | starts_letter(*byte));
    let escapes_letter = |offset: usize| !matches!(text[offset + 2..], [b'0', b'0', b'0'..=b'7', ..] | [b'2', ..]);
    has_letter || ESCAPE.find_iter(text).any(escapes_letter)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found<'a>(query: &str, is_prefix: bool, text: &'a str) -> Vec<&'a str> {
        let mut term = Term::new(query).unwrap();
        term.is_prefix = is_prefix;
        highlights(&[term], text).into_iter().map(|range| &text[range]).collect()
    }

    #[test]
    fn a_word_is_found_as_a_part_of_names_but_not_inside_other_words() {
        assert_eq!(found("config", false, "parseConfig, my_config_file, reconfig, configure"), ["Config", "config"]);
        assert_eq!(found("config", true, "reconfig, configure"), ["configure"]);
        assert_eq!(found("github", false, "GitHub, git hub"), ["GitHub"]);
    }

    #[test]
    fn a_phrase_is_found_across_punctuation_and_accents() {
        assert_eq!(found("creme brulee", false, "Crème\n  brûlée, creme fraiche brulee"), ["Crème\n  brûlée"]);
        assert_eq!(found("本語", false, "日本語版 本 と 語"), ["本語"]);
    }

    #[test]
    fn the_prefilter_sees_through_json_escapes() {
        let term = Term::new("refresh token").unwrap();
        let prefilter = Prefilter::new([&term]);
        for text in [r#""REFRESH\n\u001b[1mtoken""#, "refresh_token", r"r\u00e9fresh token"] {
            assert!(prefilter.passes(text.as_bytes()), "{text}");
        }
        assert!(!prefilter.passes("refresh the token → now".as_bytes()));
    }
}
