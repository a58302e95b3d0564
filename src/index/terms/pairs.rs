//! A Bloom filter of the word pairs in a session, which rules out most phrases without reading the transcript.
//!
//! A *pair* is the three letters before a gap between words and the three after it, with all else removed and the
//! letters folded. `Failed to write` has the pairs `ledtow` and `dtowri`. Going by letters makes a pair the same in
//! `refresh token`, `refresh_token` and `refreshToken`, which a phrase also matches alike.
//!
//! The filter is a list of 64-bit blocks, and a pair sets four bits in one of them. Its length is a power of two, so
//! it can be built at full size and then folded in halves until it just fits the pairs that it has.

use std::hint::select_unpredictable;

use anyhow::Result;
use rusqlite::OptionalExtension;

use super::Table;
use crate::index::db::blob;
use crate::index::{Index, RowId};
use crate::model::session::words;

/// How many bytes a pair has on each side of the gap.
const SIDE: usize = 3;
/// This holds about 300,000 pairs. A filter with more of them rules out fewer phrases.
const MAX_BLOCKS: usize = 1 << 15;
/// Up to this many pairs are kept as a list, so that a short session does not pay for a filter of full size.
const MAX_LISTED: usize = 4096;
/// A filter is folded as long as at most this share of its bits is set. It then passes about 3% of absent pairs.
const MAX_PERCENT_SET: usize = 45;

#[derive(Default)]
pub struct PairFilterBuilder {
    /// The pairs that are not in `blocks` yet. Each is the low bytes of a number.
    listed: Vec<u64>,
    blocks: Vec<u64>,
}

impl PairFilterBuilder {
    pub fn add(&mut self, text: &str) {
        let mut scanner = Scanner::default();
        let mut folded = String::new();
        for character in text.chars() {
            if character.is_ascii() {
                scanner.push(character as u8, character.is_ascii_alphanumeric(), self);
                continue;
            }
            // Any other letter may be a word by itself. A gap too many only adds a pair.
            folded.clear();
            if character.is_alphanumeric() {
                words::fold(character.encode_utf8(&mut [0; 4]), &mut folded);
            }
            scanner.follows_gap = true;
            for byte in folded.bytes() {
                scanner.push(byte, true, self);
            }
            scanner.follows_gap = true;
        }
        self.extend(&scanner.pairs[..scanner.count]);
    }

    fn extend(&mut self, pairs: &[u64]) {
        self.listed.extend(pairs);
        if self.listed.len() > MAX_LISTED {
            self.set_listed(MAX_BLOCKS);
        }
    }

    fn set_listed(&mut self, min_blocks: usize) {
        self.blocks.resize(self.blocks.len().max(min_blocks), 0);
        for pair in self.listed.drain(..) {
            let (block, bits) = bits_of(pair, self.blocks.len());
            self.blocks[block] |= bits;
        }
    }

    /// Returns the filter as it is stored.
    pub fn finish(mut self) -> Vec<u8> {
        self.set_listed((self.listed.len() / 4).next_power_of_two());
        let mut blocks = self.blocks;
        while blocks.len() > 1 {
            let (low, high) = blocks.split_at(blocks.len() / 2);
            let folded: Vec<u64> = low.iter().zip(high).map(|(low, high)| low | high).collect();
            let set_bits: usize = folded.iter().map(|block| block.count_ones() as usize).sum();
            if set_bits * 100 > folded.len() * 64 * MAX_PERCENT_SET {
                break;
            }
            blocks = folded;
        }
        blocks.into_iter().flat_map(u64::to_le_bytes).collect()
    }
}

/// Finds the pairs in one text. It sees every byte of every transcript, so it does not branch on them.
#[derive(Default)]
struct Scanner {
    /// The latest letters, with the last in the lowest byte.
    letters: u64,
    /// For each of the latest letters, this has a bit that says whether it may start a word.
    starts: u64,
    follows_gap: bool,
    /// The first `count` of these are still to be passed on.
    pairs: [u64; 32],
    count: usize,
}

impl Scanner {
    #[inline(always)]
    fn push(&mut self, byte: u8, is_letter: bool, filter: &mut PairFilterBuilder) {
        let may_start_word = self.follows_gap | byte.is_ascii_uppercase();
        self.letters = select_unpredictable(is_letter, (self.letters << 8) | u64::from(byte), self.letters);
        self.starts = select_unpredictable(is_letter, (self.starts << 1) | u64::from(may_start_word), self.starts);
        self.follows_gap = !is_letter;
        self.pairs[self.count] = self.letters;
        self.count += usize::from(is_letter & (self.starts & (1 << (SIDE - 1)) != 0));
        if self.count == self.pairs.len() {
            filter.extend(&self.pairs);
            self.count = 0;
        }
    }
}

/// Returns the block that a pair belongs in, and the bits that it sets there.
#[inline]
fn bits_of(pair: u64, blocks: usize) -> (usize, u64) {
    const LOWER_CASE: u64 = 0x2020_2020_2020_2020;
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    let product = ((pair | LOWER_CASE) << (64 - 16 * SIDE) >> (64 - 16 * SIDE)).wrapping_mul(MULTIPLIER);
    let hash = (product ^ (product >> 32)).wrapping_mul(MULTIPLIER);
    let bit = |shift: u32| 1 << ((hash >> shift) % 64);
    ((hash >> 48) as usize & (blocks - 1), bit(24) | bit(30) | bit(36) | bit(42))
}

/// Returns the pairs that every text with this phrase has.
fn pairs_of(phrase: &[String]) -> Vec<u64> {
    let letters = phrase.concat();
    let mut pairs = Vec::new();
    let mut gap = 0;
    for word in phrase {
        // A long word has lost its end.
        if word.len() >= words::MAX_WORD_BYTES {
            break;
        }
        gap += word.len();
        if let Some(pair) = gap.checked_sub(SIDE).and_then(|start| letters.as_bytes().get(start..gap + SIDE)) {
            pairs.push(pair.iter().fold(0, |number, byte| (number << 8) | u64::from(*byte)));
        }
    }
    pairs
}

fn has_all(filter: &[u8], pairs: &[u64]) -> bool {
    let (blocks, _) = filter.as_chunks::<8>();
    // A damaged filter rules nothing out.
    if !blocks.len().is_power_of_two() {
        return true;
    }
    pairs.iter().all(|pair| {
        let (block, bits) = bits_of(*pair, blocks.len());
        u64::from_le_bytes(blocks[block]) & bits == bits
    })
}

impl Index {
    /// Whether the session in this row may have these folded words next to each other. The last word may be a prefix.
    pub fn may_have_phrase(&self, row: RowId, table: Table, phrase: &[String]) -> Result<bool> {
        let pairs = pairs_of(phrase);
        if pairs.is_empty() {
            return Ok(true);
        }
        let sql = match table {
            Table::Prose => "SELECT prose FROM pairs WHERE id = ?",
            Table::Tools => "SELECT tools FROM pairs WHERE id = ?",
        };
        self.with_connection(|database| {
            let passes = database.prepare_cached(sql)?.query_row([row], |row| Ok(has_all(blob(row, 0)?, &pairs)));
            Ok(passes.optional()?.unwrap_or(false))
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn filter_of(text: &str) -> Vec<u8> {
        let mut builder = PairFilterBuilder::default();
        builder.add(text);
        builder.finish()
    }

    #[test]
    fn nearly_all_absent_pairs_are_ruled_out_in_a_small_filter() {
        let word = |number: usize| format!("{:03x}", number % 4096);
        let text: String = (0..20_000).map(|number| format!("{} {} and ", word(number), word(number / 7))).collect();
        let filter = filter_of(&text);
        let passes = |number: &usize| has_all(&filter, &pairs_of(&[word(*number), "xyz".to_owned()]));
        assert!((0..4096).filter(passes).count() < 300);
        assert!(filter.len() <= 64 << 10, "{}", filter.len());
    }

    proptest! {
        #[test]
        fn no_phrase_of_the_text_is_ruled_out(text in "[a-cA-C1_ .\néÉß日本→\u{301}]{0,400}") {
            let mut parts = Vec::new();
            words::for_each_word(&text, |word| {
                let word = &text[word];
                words::for_each_part(word, |part| {
                    let mut folded = String::new();
                    words::fold(&word[part], &mut folded);
                    parts.extend(Some(folded).filter(|folded| !folded.is_empty()));
                });
            });
            prop_assert!(has_all(&filter_of(&text), &pairs_of(&parts)));
        }
    }
}
