//! Inverting the tokens of each text into the texts of each word.
//!
//! A token has one or more *spellings*: its folded form, and those of its parts. Different tokens can have equal
//! spellings, as `Config` and `parse_config` both have `config`. Equal spellings make one word of the segment.

use std::ops::Range;

use super::Table;
use super::segment::{Segment, SegmentBuilder, TextKey};
use crate::model::session::words;

/// Builds a segment. `tokens` has the tokens in order of their numbers, each followed by a space. `texts` has the
/// numbers of the tokens in each text, and is sorted by key. A key may come more than once.
pub fn invert(table: Table, tokens: &str, texts: &[(TextKey, &[u32])]) -> Option<Segment> {
    if texts.is_empty() {
        return None;
    }
    let spellings = Spellings::of(tokens);
    let sorted = spellings.sorted();

    // The rest is a counting sort. First, count how often each spelling occurs.
    let mut token_counts = vec![0_u32; spellings.token_count()];
    for (_, occurrences) in texts {
        for &token in *occurrences {
            token_counts[token as usize] += 1;
        }
    }
    let mut spelling_counts = vec![0_u32; sorted.len()];
    for (token, count) in token_counts.into_iter().enumerate() {
        spelling_counts[spellings.of_token(token as u32)].fill(count);
    }

    // Give each word a range of `postings` that can hold all of its occurrences.
    let mut word_of_spelling = vec![0_u32; sorted.len()];
    let mut words = Vec::new();
    let mut cursors = Vec::new();
    let mut total = 0;
    for equal in sorted.chunk_by(|a, b| spellings.are_equal(a, b)) {
        let word = words.len() as u32;
        words.push(Word { spelling: equal[0].spelling, start: total });
        cursors.push(Cursor { end: total, last_key: u32::MAX });
        for key in equal {
            word_of_spelling[key.spelling as usize] = word;
            total += spelling_counts[key.spelling as usize];
        }
    }
    drop(sorted);
    drop(spelling_counts);

    // Fill the ranges with keys, each as its position among the distinct ones.
    let mut distinct_keys = Vec::new();
    let mut postings = vec![0_u32; total as usize + 1];
    for (key, occurrences) in texts {
        if distinct_keys.last() != Some(key) {
            distinct_keys.push(*key);
        }
        let key = distinct_keys.len() as u32 - 1;
        for &token in *occurrences {
            for &word in &word_of_spelling[spellings.of_token(token)] {
                let cursor = &mut cursors[word as usize];
                // To spare a branch, a repeated key is written too, but the cursor does not move past it. There is
                // space for it, since it was counted.
                postings[cursor.end as usize] = key;
                cursor.end += u32::from(cursor.last_key != key);
                cursor.last_key = key;
            }
        }
    }

    let mut segment = SegmentBuilder::new(table, distinct_keys.iter().map(|key| table.posting(*key).row).collect());
    for (word, cursor) in words.into_iter().zip(cursors) {
        let keys = postings[word.start as usize..cursor.end as usize].iter().map(|key| distinct_keys[*key as usize]);
        segment.add(spellings.text(word.spelling), keys);
    }
    Some(segment.finish())
}

struct Word {
    /// The number of one of its spellings.
    spelling: u32,
    /// Where its range of postings starts.
    start: u32,
}

/// How far a word's range of postings has been filled.
struct Cursor {
    end: u32,
    last_key: u32,
}

/// The spellings of all tokens, numbered in order.
struct Spellings {
    /// All spellings, end to end.
    letters: String,
    /// Where each spelling starts in `letters`, and then where the last one ends.
    offsets: Vec<u32>,
    /// The number of each token's first spelling, and then the number of spellings.
    first_of_token: Vec<u32>,
}

impl Spellings {
    fn of(tokens: &str) -> Self {
        let mut letters = String::with_capacity(tokens.len() * 2);
        let mut offsets = vec![0_u32];
        let mut first_of_token = vec![0_u32];
        words::for_each_run(tokens, |token| {
            for_each_word_and_part(&tokens[token], |word| {
                let start = letters.len();
                words::fold(word, &mut letters);
                if letters.len() > start {
                    offsets.push(letters.len() as u32);
                }
            });
            first_of_token.push(offsets.len() as u32 - 1);
        });
        Self { letters, offsets, first_of_token }
    }

    fn token_count(&self) -> usize {
        self.first_of_token.len() - 1
    }

    fn text(&self, spelling: u32) -> &str {
        &self.letters[self.offsets[spelling as usize] as usize..self.offsets[spelling as usize + 1] as usize]
    }

    /// Returns the numbers of a token's spellings.
    fn of_token(&self, token: u32) -> Range<usize> {
        self.first_of_token[token as usize] as usize..self.first_of_token[token as usize + 1] as usize
    }

    /// Returns the spellings in the order of their bytes.
    fn sorted(&self) -> Vec<SortKey> {
        let count = self.offsets.len() as u32 - 1;
        let mut keys: Vec<SortKey> = (0..count).map(|spelling| SortKey::new(self.text(spelling), spelling)).collect();
        keys.sort_unstable_by_key(|key| key.prefix);
        for tied in keys.chunk_by_mut(|a, b| a.prefix == b.prefix) {
            if tied[0].may_be_longer() {
                tied.sort_unstable_by_key(|key| self.text(key.spelling));
            }
        }
        keys
    }

    fn are_equal(&self, a: &SortKey, b: &SortKey) -> bool {
        a.prefix == b.prefix && (!a.may_be_longer() || self.text(a.spelling) == self.text(b.spelling))
    }
}

struct SortKey {
    /// The spelling's first eight bytes, padded with zeros. They decide most comparisons.
    prefix: u64,
    spelling: u32,
}

impl SortKey {
    fn new(text: &str, spelling: u32) -> Self {
        let mut prefix = [0; 8];
        let length = text.len().min(8);
        prefix[..length].copy_from_slice(&text.as_bytes()[..length]);
        Self { prefix: u64::from_be_bytes(prefix), spelling }
    }

    /// Whether the prefix is full, so that the spelling may have more bytes.
    fn may_be_longer(&self) -> bool {
        self.prefix & 0xff != 0
    }
}

fn for_each_word_and_part(token: &str, mut visit: impl FnMut(&str)) {
    if words::is_simple(token.as_bytes()) {
        return visit(token);
    }
    let mut visit_with_parts = |word: &str| {
        visit(word);
        words::for_each_part(word, |part| {
            if part.len() < word.len() {
                visit(&word[part]);
            }
        });
    };
    if token.is_ascii() {
        visit_with_parts(token);
    } else {
        words::for_each_word(token, |word| visit_with_parts(&token[word]));
    }
}
