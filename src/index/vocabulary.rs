//! The distinct words of a session's tool text, collected while it is read.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashSet;
use serde_json::Value;

use crate::session::words;
use crate::session::{Body, Sink, Spot, digest, text};

/// Distinct words in the order of their first use, so that a rewind only has to cut off the end.
#[derive(Default)]
pub struct Vocabulary {
    /// Folded, each followed by a space.
    pub words: String,
    /// Runs as they were written, and folded words. Most runs have been seen before, and cost only this lookup.
    seen: HashSet<u128>,
    added: Vec<u128>,
    /// For each number of turns, how long `words` and `added` were before it.
    checkpoints: Vec<(usize, usize, usize)>,
}

/// A run of up to 15 bytes is its own key. It is loaded as 16 and masked, which needs no branch on its length.
#[inline(always)]
fn key(text: &[u8], run: Range<usize>) -> u128 {
    let length = run.len();
    if length >= 16 {
        return u128::from(digest(&text[run])) | (1 << 127);
    }
    let Some(bytes) = text[run.start..].first_chunk::<16>() else {
        return text[run].iter().rev().fold(0, |key, byte| (key << 8) | u128::from(*byte));
    };
    const MASKS: [u128; 16] = {
        let (mut masks, mut length) = ([0; 16], 0);
        while length < 16 {
            masks[length] = (1 << (8 * length)) - 1;
            length += 1;
        }
        masks
    };
    u128::from_le_bytes(*bytes) & MASKS[length]
}

impl Vocabulary {
    fn add(&mut self, turns: usize, text: &str) {
        if self.checkpoints.last().is_none_or(|(latest, ..)| *latest != turns) {
            self.checkpoints.push((turns, self.words.len(), self.added.len()));
        }
        let text = without_escapes(text);
        words::for_each_run(&text, |run| {
            let key = key(text.as_bytes(), run.clone());
            if !self.seen.contains(&key) {
                self.add_run(&text[run], key);
            }
        });
    }

    #[inline(never)]
    fn add_run(&mut self, run: &str, key: u128) {
        if words::is_simple(run.as_bytes()) {
            self.words.push_str(run);
            self.words.push(' ');
        } else if run.is_ascii() {
            self.add_word(run);
        } else {
            words::for_each_word(run, |word| self.add_word(&run[word]));
        }
        self.note(key);
    }

    fn add_word(&mut self, word: &str) {
        self.add_folded(word);
        words::for_each_part(word, |part| {
            if part.len() < word.len() {
                self.add_folded(&word[part]);
            }
        });
    }

    fn add_folded(&mut self, word: &str) {
        let start = self.words.len();
        words::fold(word, &mut self.words);
        if self.note(key(self.words.as_bytes(), start..self.words.len())) {
            self.words.push(' ');
        } else {
            self.words.truncate(start);
        }
    }

    fn note(&mut self, key: u128) -> bool {
        let new = self.seen.insert(key);
        if new {
            self.added.push(key);
        }
        new
    }

    fn rewind(&mut self, turns: usize) {
        while let Some((_, words, added)) = self.checkpoints.pop_if(|(latest, ..)| *latest > turns) {
            self.words.truncate(words);
            self.added.drain(added..).for_each(|key| _ = self.seen.remove(&key));
        }
    }
}

/// A color code would join the word after it.
pub fn without_escapes(text: &str) -> Cow<'_, str> {
    if memchr::memchr(0x1b, text.as_bytes()).is_some() { text::plain(text) } else { Cow::Borrowed(text) }
}

/// The [`Sink`] that keeps only words: of the inputs and of the outputs, for each session of a source.
pub struct KeepWords(Vec<[Vocabulary; 2]>);

impl KeepWords {
    /// Makes room for as many words as a source of this size usually has, which saves growing the sets step by step.
    pub fn for_source_of(bytes: u64) -> Self {
        let with_room = |bytes_per_word: u64| {
            let seen =
                HashSet::with_capacity_and_hasher((bytes / bytes_per_word).min(14_000) as usize, Default::default());
            Vocabulary { seen, ..Vocabulary::default() }
        };
        Self(vec![[with_room(600), with_room(150)]])
    }

    pub fn part(&mut self, part: usize) -> &mut [Vocabulary; 2] {
        if self.0.len() <= part {
            self.0.resize_with(part + 1, Default::default);
        }
        &mut self.0[part]
    }
}

impl Sink for KeepWords {
    fn input(&mut self, spot: Spot, input: Value) -> Value {
        let [inputs, _] = self.part(spot.part);
        text::for_each_leaf(&input, &mut |leaf| inputs.add(spot.turns, leaf));
        Value::Null
    }

    fn output(&mut self, spot: Spot, text: &str) -> Body {
        let [_, outputs] = self.part(spot.part);
        outputs.add(spot.turns, text);
        "".into()
    }

    fn rewind(&mut self, part: usize, turns: usize) {
        self.part(part).iter_mut().for_each(|vocabulary| vocabulary.rewind(turns));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_word_and_part_is_kept_once() {
        let mut vocabulary = Vocabulary::default();
        vocabulary.add(
            1,
            "parseConfig parse_config \x1b[31merror\x1b[0m config a_very_long_name_indeed a_very_long_name_indeed",
        );
        assert_eq!(vocabulary.words, "parseconfig parse config error averylongnameindeed a very long name indeed ");
    }

    #[test]
    fn a_rewind_forgets_words_until_they_come_again() {
        let mut vocabulary = Vocabulary::default();
        vocabulary.add(2, "kept");
        vocabulary.add(4, "kept Dropped again");
        vocabulary.rewind(2);
        vocabulary.add(4, "again");
        assert_eq!(vocabulary.words, "kept again ");
    }
}
