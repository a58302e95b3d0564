//! A word or a phrase of a query. `matching` finds a term in a text.

use rust_stemmers::{Algorithm, Stemmer};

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
    /// If this is present, the last word also matches the other words that have this English stem.
    stem: Option<String>,
    /// A text has the term only if it also has each of these, in lowercase. They are words with punctuation that
    /// matters, such as `c++` and `-rf`.
    pub(super) symbols: Vec<String>,
    /// Whether the term was in quotes, and so is required, and is never respelled or inflected.
    pub quoted: bool,
}

/// How a word of a text matches the last word of a term.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Exact,
    /// The words have the same stem, as `dropped` and `drops` do.
    Inflection,
    /// The word starts with the term's.
    Completion,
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
        let text = text.to_owned();
        Some(Self { text, words, parts, is_prefix: false, stem: None, symbols: Vec::new(), quoted: false })
    }

    /// Lets the last word match longer words, unless the term is a single character or ends in punctuation.
    pub(super) fn make_prefix(&mut self) {
        let is_long_enough = self.words.len() > 1 || self.words[0].chars().nth(1).is_some();
        let ends_in_word = self.text.ends_with(|last: char| last.is_alphanumeric() || last == '*' || last == '_');
        self.is_prefix = is_long_enough && ends_in_word;
    }

    /// Lets the last word match its other forms, so that `drop` finds `dropped`, if it is a plain English word.
    pub fn inflected(mut self) -> Self {
        // A shorter stem is shared by unrelated words, such as `ios` and `io`.
        const MIN_STEM_BYTES: usize = 3;
        if let Some(last) = self.words.last()
            && !self.quoted
            && self.parts.last() == Some(last)
            && last.bytes().all(|byte| byte.is_ascii_lowercase())
        {
            self.stem = Some(stem(last)).filter(|stem| stem.len() >= MIN_STEM_BYTES);
        }
        self
    }

    /// Returns the term without its completions and inflections.
    pub fn exact(&self) -> Self {
        Self { is_prefix: false, stem: None, ..self.clone() }
    }

    /// Whether the last word matches any word but itself.
    pub fn has_other_forms(&self) -> bool {
        self.is_prefix || self.stem.is_some()
    }

    /// Returns the start of the term's last word that all of its forms share. `last` is that word in some spelling.
    pub fn shared_start<'a>(&self, last: &'a str) -> &'a str {
        let Some(stem) = &self.stem else { return last };
        // The stems `retri` and `hope` lose their last letter in `retry` and `hoping`.
        let stem = stem.strip_suffix(['i', 'e']).filter(|start| start.len() >= 3).unwrap_or(stem);
        &last[..last.bytes().zip(stem.bytes()).take_while(|(a, b)| a == b).count()]
    }

    /// Returns how a folded word matches the term's last word, if it does. `last` is that word in some spelling.
    pub fn form_of(&self, last: &str, word: &str) -> Option<Form> {
        if word == last {
            Some(Form::Exact)
        } else if self.stem.as_ref().is_some_and(|own| *own == stem(word)) {
            Some(Form::Inflection)
        } else {
            (self.is_prefix && word.starts_with(last)).then_some(Form::Completion)
        }
    }

    /// Returns the folded word, if the term has only one.
    pub fn word(&self) -> Option<&str> {
        (self.words.len() == 1).then_some(&*self.words[0])
    }

    /// Whether the term is one word without parts, and so is neither an identifier nor a phrase.
    pub fn is_plain_word(&self) -> bool {
        self.parts.len() == 1
    }

    /// Returns each word as a term of its own.
    pub fn split_words(&self) -> impl Iterator<Item = Self> {
        self.words.iter().filter_map(|word| Self::new(word))
    }

    /// Returns each word, and each part of a word, as a term of its own. The last word and the last part keep their
    /// other forms.
    pub fn split_words_and_parts(&self) -> Vec<Self> {
        let mut pieces = Vec::new();
        for words in self.spellings() {
            for (position, word) in words.iter().enumerate() {
                let Some(mut piece) = Self::new(word) else { continue };
                if position + 1 == words.len() {
                    piece.is_prefix = self.is_prefix;
                    piece.stem = self.stem.clone();
                }
                pieces.push(piece);
            }
        }
        pieces
    }

    /// Returns the lists of words that the term may be indexed as: its words, and its parts if those differ.
    pub fn spellings(&self) -> impl Iterator<Item = &[String]> {
        let parts = (self.parts != self.words).then_some(&self.parts[..]);
        std::iter::once(&self.words[..]).chain(parts)
    }

    /// Returns the words that are next to each other in every match that is not a single word.
    pub fn adjacent_words(&self) -> Vec<String> {
        let mut words = if self.words.len() > 1 { self.words.clone() } else { self.parts.clone() };
        if let Some(last) = words.last_mut() {
            last.truncate(self.shared_start(last).len());
        }
        words
    }

    /// Returns a normal form, which is equal for terms that differ only in case, accents or punctuation.
    pub fn key(&self) -> String {
        self.words.join(" ") + if self.is_prefix { "*" } else { "" }
    }
}

fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

fn push_folded(list: &mut Vec<String>, word: &str) {
    let mut folded = String::new();
    words::fold(word, &mut folded);
    if !folded.is_empty() {
        list.push(folded);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_forms_of_a_word_lead_to_each_other() {
        for family in ["drop drops dropped dropping", "retry retries retried", "migrate migrating migrations"] {
            for word in family.split(' ') {
                let term = Term::new(word).unwrap().inflected();
                for other in family.split(' ') {
                    assert!(other.starts_with(term.shared_start(word)), "{word} {other}");
                    assert!(term.form_of(word, other).is_some(), "{word} {other}");
                }
            }
        }
        assert_eq!(Term::new("cars").unwrap().inflected().form_of("cars", "care"), None);
    }
}
