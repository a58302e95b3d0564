//! A word or a phrase of a query: how to ask the index for it, and how to find it in a text.

use std::ops::Range;

use memchr::memmem;
use regex::bytes::Regex;

use super::inflect::inflections;
use crate::index::prefix_token;
use crate::model::session::words;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Term {
    /// As it was typed.
    pub text: String,
    /// Folded.
    words: Vec<String>,
    /// The same, with names split into their parts.
    parts: Vec<String>,
    /// The last word may go on.
    prefix: bool,
    /// Other forms of its only word that count as well.
    inflections: Vec<String>,
    /// It was in quotes, and is to be taken as it is.
    pub quoted: bool,
}

impl Term {
    /// A longer phrase is known by its start.
    const MAX_WORDS: usize = 48;

    /// `None` if the text has no word.
    pub fn new(text: &str) -> Option<Self> {
        let (mut words, mut parts) = (Vec::new(), Vec::new());
        let add = |list: &mut Vec<String>, word: &str| {
            let mut folded = String::new();
            words::fold(word, &mut folded);
            list.extend(Some(folded).filter(|folded| !folded.is_empty()));
        };
        words::for_each_word(text, |word| {
            let word = &text[word];
            if words.len() < Self::MAX_WORDS {
                add(&mut words, word);
                words::for_each_part(word, |part| add(&mut parts, &word[part]));
            }
        });
        (!words.is_empty() && !parts.is_empty()).then(|| Self {
            text: text.to_owned(),
            words,
            parts,
            prefix: false,
            inflections: Vec::new(),
            quoted: false,
        })
    }

    /// Lets the last word be the start of a longer one, if enough of it is there to tell anything.
    pub fn allow_longer(&mut self) {
        self.prefix = self.words.len() > 1 || self.words[0].chars().nth(1).is_some();
        self.prefix &= self.text.ends_with(|last: char| last.is_alphanumeric() || last == '*' || last == '_');
    }

    /// The term widened to the other forms of its word, if it is a plain word: `drop` should find `dropped`.
    pub fn inflected(&self) -> Option<Self> {
        let word = self.word().filter(|_| !self.quoted && self.parts.len() == 1)?;
        let (prefix, inflections) = (self.prefix || word.len() >= 4, inflections(word));
        (prefix != self.prefix || !inflections.is_empty()).then(|| Self { prefix, inflections, ..self.clone() })
    }

    /// The start that all of its forms share.
    fn root(&self) -> Option<&str> {
        let word = self.word()?;
        let shared = |form: &String| form.bytes().zip(word.bytes()).take_while(|(a, b)| a == b).count();
        Some(&word[..self.inflections.iter().map(shared).min()?])
    }

    pub fn is_prefix(&self) -> bool {
        self.prefix
    }

    /// Whether so many words start like its last one that finding where they stand is slow, and tells nothing.
    pub fn ends_briefly(&self) -> bool {
        self.words.last().is_some_and(|word| word.len() < 4)
    }

    pub fn exact(&self) -> Self {
        Self { prefix: false, ..self.clone() }
    }

    /// The folded word, if it is only one.
    pub fn word(&self) -> Option<&str> {
        (self.words.len() == 1).then_some(&*self.words[0])
    }

    /// Each of its words as a term.
    pub fn apart(&self) -> impl Iterator<Item = Self> {
        self.words.iter().filter_map(|word| Self::new(word))
    }

    /// Each of its words, and each part of those, as a term. The last word and the last part may go on if this may.
    pub fn pieces(&self) -> Vec<Self> {
        let mut pieces = Vec::new();
        for words in self.spellings() {
            for (position, word) in words.iter().enumerate() {
                let prefix = self.prefix && position + 1 == words.len();
                pieces.extend(Self::new(word).map(|piece| Self { prefix, ..piece }));
            }
        }
        pieces
    }

    /// What tells it from other terms.
    pub fn key(&self) -> String {
        self.words.join(" ") + self.star()
    }

    fn star(&self) -> &'static str {
        if self.prefix { "*" } else { "" }
    }

    /// The ways in which it can be written, as lists of words. Folded words hold no quote, so they cannot escape one.
    pub fn spellings(&self) -> impl Iterator<Item = &[String]> {
        [&self.words[..]].into_iter().chain(Some(&self.parts[..]).filter(|parts| *parts != self.words))
    }

    /// The term in FTS5's syntax.
    pub fn phrase(&self) -> String {
        format!("\"{}\"{}", self.words.join(" "), self.star())
    }

    /// A phrase that covers the term's inflections too, at the price of a few words that are none.
    pub fn broadest_phrase(&self) -> String {
        if self.ends_briefly() {
            return self.exact().phrase();
        }
        self.root().filter(|root| root.len() >= 4).map_or_else(|| self.phrase(), |root| format!("\"{root}\"*"))
    }

    /// The query for a table with positions.
    pub fn in_order(&self) -> String {
        if let Some(mark) = self.word().filter(|_| self.prefix && self.parts.len() == 1).and_then(prefix_token) {
            return format!("\"{mark}\"");
        }
        let spellings = self.spellings().map(|words| format!("\"{}\"{}", words.join(" "), self.star()));
        spellings.chain(self.inflections.iter().map(|form| format!("\"{form}\""))).collect::<Vec<_>>().join(" OR ")
    }

    /// Where the term is in a text. A match starts and ends with a word, or with a part of a name.
    pub fn find(&self, text: &Folded) -> impl Iterator<Item = Range<usize>> {
        let root = self.root();
        let joined = root.map_or_else(|| self.parts.concat(), str::to_owned);
        let starts: Vec<usize> = memmem::find_iter(text.letters.as_bytes(), joined.as_bytes()).collect();
        starts.into_iter().filter_map(move |start| {
            let first = text.parts.binary_search_by_key(&start, |part| part.at as usize).ok()?;
            let end = start + joined.len();
            let count = text.parts[first..].iter().take_while(|part| (part.at as usize) < end).count();
            let (parts, next) = (&text.parts[first..first + count], text.parts.get(first + count));
            let written = &text.letters[start..next.map_or(text.letters.len(), |next| next.at as usize)];
            let fits = match written.strip_prefix(if root.is_some() { &self.words[0] } else { &joined }) {
                Some(rest) if rest.is_empty() || self.prefix => true,
                _ => self.inflections.iter().any(|form| form == written),
            };
            let joints = || self.parts.iter().scan(start, |at, part| Some(std::mem::replace(at, *at + part.len())));
            let spaced_as_typed =
                parts[1..].iter().all(|part| !part.starts_word || joints().any(|joint| joint == part.at as usize));
            (fits && spaced_as_typed).then(|| parts[0].source.start as usize..parts[count - 1].source.end as usize)
        })
    }
}

/// A text as the index sees it: the folded parts of its words, end to end, and where each came from.
pub struct Folded {
    letters: String,
    parts: Vec<FoldedPart>,
}

struct FoldedPart {
    at: u32,
    source: Range<u32>,
    starts_word: bool,
}

impl Folded {
    pub fn new(text: &str) -> Self {
        let text = &text[..text.floor_char_boundary(u32::MAX as usize / 32)];
        let (mut letters, mut parts) = (String::with_capacity(text.len()), Vec::new());
        words::for_each_word(text, |word| {
            let mut starts_word = true;
            words::for_each_part(&text[word.clone()], |part| {
                let (at, source) = (letters.len(), word.start + part.start..word.start + part.end);
                words::fold(&text[source.clone()], &mut letters);
                if letters.len() > at {
                    parts.push(FoldedPart {
                        at: at as u32,
                        source: source.start as u32..source.end as u32,
                        starts_word,
                    });
                    starts_word = false;
                }
            });
        });
        Self { letters, parts }
    }
}

/// Where any of the terms is in a text, in order and without overlaps.
pub fn highlights(terms: &[Term], text: &str) -> Vec<Range<usize>> {
    if terms.is_empty() {
        return Vec::new();
    }
    let folded = Folded::new(text);
    let mut ranges: Vec<_> = terms.iter().flat_map(|term| term.find(&folded)).collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    ranges
}

/// How many of the terms are not in a text.
pub fn count_missing(terms: &[Term], text: &str) -> usize {
    let folded = Folded::new(text);
    terms.iter().filter(|term| term.find(&folded).next().is_none()).count()
}

/// A quick look at text, or at unparsed JSON, that rules out most of what does not have a term.
/// It misses a word that was typed without the underscores that it has in the text.
pub struct Prefilter(Option<Regex>);

impl Prefilter {
    pub fn new<'a>(terms: impl IntoIterator<Item = &'a Term>) -> Self {
        const GAP: &str = r"(?:[^a-z0-9]|\\[a-z]|(?:\\u001b|\x1b)\[[0-9;]*[a-z]|\\u[0-9a-f]{4})*";
        // Letters beyond ASCII are left to the check for foreign text.
        let ascii = terms.into_iter().filter(|term| term.parts.iter().all(|part| part.is_ascii()));
        let pattern =
            |term: &Term| term.root().map_or_else(|| term.parts[..term.parts.len().min(6)].join(GAP), str::to_owned);
        let patterns: Vec<String> = ascii.map(pattern).collect();
        Self((!patterns.is_empty()).then(|| Regex::new(&format!("(?i-u){}", patterns.join("|"))).ok()).flatten())
    }

    pub fn passes(&self, text: &[u8]) -> bool {
        self.0.as_ref().is_some_and(|pattern| pattern.is_match(text)) || has_foreign_letters(text)
    }
}

/// Accents and other scripts, written out or escaped. Arrows, dashes and emoji do not count.
fn has_foreign_letters(text: &[u8]) -> bool {
    let leads_letter = |byte: &u8| *byte >= 0xc3 && *byte != 0xe2 && *byte != 0xf0;
    let escapes_letter = |at: usize| !matches!(text[at + 2..], [b'0', b'0', b'0'..=b'7', ..] | [b'2', ..]);
    (!text.is_ascii() && text.iter().any(leads_letter)) || memmem::find_iter(text, b"\\u").any(escapes_letter)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found<'a>(query: &str, prefix: bool, text: &'a str) -> Vec<&'a str> {
        let term = Term { prefix, ..Term::new(query).unwrap() };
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
    fn the_sieve_sees_through_json_escapes() {
        let term = Term::new("refresh token").unwrap();
        let prefilter = Prefilter::new([&term]);
        for text in [r#""REFRESH\n\u001b[1mtoken""#, "refresh_token", r"r\u00e9fresh token"] {
            assert!(prefilter.passes(text.as_bytes()), "{text}");
        }
        assert!(!prefilter.passes("refresh the token → now".as_bytes()));
    }
}
