//! A word or a phrase of a query, and how to ask the index for it. `matching` finds a term in a text.

use super::inflect::inflections;
use crate::index::prefix_token;
use crate::model::session::words;

/// A word or a phrase of a query.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Term {
    /// The text as it was typed.
    pub text: String,
    /// The [folded](words::fold) words, such as `parseconfig` and `file` for `parseConfig file`. There is at least one.
    pub(super) words: Vec<String>,
    /// The same words with identifiers split into their parts: `parse`, `config` and `file`.
    pub(super) parts: Vec<String>,
    /// Whether the last word also matches longer words that start with it.
    pub(super) is_prefix: bool,
    /// For a term of one word, the other forms of that word that match too.
    pub(super) inflections: Vec<String>,
    /// Whether the term was in quotes, and so is never respelled or inflected.
    pub quoted: bool,
}

impl Term {
    /// A longer phrase is matched by its start.
    const MAX_WORDS: usize = 48;

    /// Returns `None` if the text has no word.
    pub fn new(text: &str) -> Option<Self> {
        let mut words = Vec::new();
        let mut parts = Vec::new();
        words::for_each_word(text, |word| {
            let word = &text[word];
            if words.len() < Self::MAX_WORDS {
                push_folded(&mut words, word);
                words::for_each_part(word, |part| push_folded(&mut parts, &word[part]));
            }
        });
        if words.is_empty() || parts.is_empty() {
            return None;
        }
        Some(Self { text: text.to_owned(), words, parts, is_prefix: false, inflections: Vec::new(), quoted: false })
    }

    /// Lets the last word match longer words, unless the term is a single character or ends in punctuation.
    pub(super) fn make_prefix(&mut self) {
        let is_long_enough = self.words.len() > 1 || self.words[0].chars().nth(1).is_some();
        let ends_in_word = self.text.ends_with(|last: char| last.is_alphanumeric() || last == '*' || last == '_');
        self.is_prefix = is_long_enough && ends_in_word;
    }

    pub fn is_prefix(&self) -> bool {
        self.is_prefix
    }

    /// Returns the term without its prefix matching.
    pub fn exact(&self) -> Self {
        Self { is_prefix: false, ..self.clone() }
    }

    /// Widens a plain word to its other forms, so that `drop` finds `dropped`. Returns `None` if that adds nothing.
    pub fn inflected(&self) -> Option<Self> {
        if self.quoted || self.parts.len() != 1 {
            return None;
        }
        let word = self.word()?;
        let is_prefix = self.is_prefix || word.len() >= 4;
        let inflections = inflections(word);
        if is_prefix == self.is_prefix && inflections.is_empty() {
            return None;
        }
        Some(Self { is_prefix, inflections, ..self.clone() })
    }

    /// Returns the prefix that the word shares with all of its inflections, if it has any.
    pub(super) fn stem(&self) -> Option<&str> {
        let word = self.word()?;
        let shared_length = |form: &String| form.bytes().zip(word.bytes()).take_while(|(a, b)| a == b).count();
        Some(&word[..self.inflections.iter().map(shared_length).min()?])
    }

    /// A short word is the prefix of so many others that finding their positions is slow, and says nothing.
    pub(super) fn has_short_last_word(&self) -> bool {
        self.words.last().is_some_and(|word| word.len() < 4)
    }

    /// Returns the folded word, if the term has only one.
    pub fn word(&self) -> Option<&str> {
        (self.words.len() == 1).then_some(&*self.words[0])
    }

    /// Returns each word as a term of its own.
    pub fn split_words(&self) -> impl Iterator<Item = Self> {
        self.words.iter().filter_map(|word| Self::new(word))
    }

    /// Returns each word, and each part of a word, as a term of its own. If this term is a prefix, so are its last word
    /// and its last part.
    pub fn split_words_and_parts(&self) -> Vec<Self> {
        let mut pieces = Vec::new();
        for words in self.spellings() {
            for (position, word) in words.iter().enumerate() {
                let is_prefix = self.is_prefix && position + 1 == words.len();
                pieces.extend(Self::new(word).map(|piece| Self { is_prefix, ..piece }));
            }
        }
        pieces
    }

    /// Returns the lists of words that the term may be indexed as: its words, and its parts if those differ.
    pub fn spellings(&self) -> impl Iterator<Item = &[String]> {
        let parts = (self.parts != self.words).then_some(&self.parts[..]);
        std::iter::once(&self.words[..]).chain(parts)
    }

    /// Returns a normal form, which is equal for terms that differ only in case, accents or punctuation.
    pub fn key(&self) -> String {
        self.words.join(" ") + self.wildcard()
    }

    fn wildcard(&self) -> &'static str {
        if self.is_prefix { "*" } else { "" }
    }

    /// Returns the FTS5 query for the term, with all of its spellings and inflections.
    pub fn fts_query(&self) -> String {
        if self.is_prefix
            && self.parts.len() == 1
            && let Some(token) = self.word().and_then(prefix_token)
        {
            return format!("\"{token}\"");
        }
        let spellings = self.spellings().map(|words| self.fts_phrase(words));
        let inflections = self.inflections.iter().map(|form| format!("\"{form}\""));
        spellings.chain(inflections).collect::<Vec<_>>().join(" OR ")
    }

    /// Returns a single FTS5 phrase, as `NEAR` requires. It covers the term's inflections by their stem, and so may
    /// also match a few unrelated words.
    pub fn broadest_fts_phrase(&self) -> String {
        if self.has_short_last_word() {
            return self.exact().fts_phrase(&self.words);
        }
        match self.stem() {
            Some(stem) if stem.len() >= 4 => format!("\"{stem}\"*"),
            _ => self.fts_phrase(&self.words),
        }
    }

    /// Folded words never have a quote in them, so they need no escaping.
    fn fts_phrase(&self, words: &[String]) -> String {
        format!("\"{}\"{}", words.join(" "), self.wildcard())
    }
}

fn push_folded(list: &mut Vec<String>, word: &str) {
    let mut folded = String::new();
    words::fold(word, &mut folded);
    if !folded.is_empty() {
        list.push(folded);
    }
}
