//! A Bloom filter of the word pairs in a session, which rules out most phrases without reading the transcript.
//!
//! A *pair* is the three letters before a gap between words and the four after it, with all else removed and the
//! letters folded. `Failed to write` has the pairs `ledtowr` and `dtowrit`. Going by letters makes a pair the same in
//! `refresh token`, `refresh_token` and `refreshToken`, which a phrase also matches alike.
//!
//! The filter is a list of 64-bit blocks, and a pair sets four bits in one of them. Only two of those depend on its
//! last letter, so a phrase that ends a letter early, such as `deploy.yml`, can be tested too. The filter's length is a
//! power of two, so it can be built at full size and then folded in halves until it just fits the pairs that it has.

use std::hint::select_unpredictable;

use anyhow::Result;
use rusqlite::OptionalExtension;

use super::Table;
use crate::index::db::blob;
use crate::index::{Index, RowId};
use crate::model::session::words;

/// How many bytes a pair has before the gap, and after it.
const BEFORE: usize = 3;
const AFTER: usize = 4;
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
    /// This sees every byte of every transcript, so it does not branch on ASCII.
    pub fn add(&mut self, text: &str) {
        let mut window = Window::default();
        let mut pairs = [0; 256];
        let mut count = 0_u8;
        let mut folded = String::new();
        for character in text.chars() {
            if !character.is_ascii() {
                window = self.add_other_character(window, character, &mut folded);
                continue;
            }
            // Every window is written down, but the count moves past it only if it is a pair.
            let is_pair = window.push(character as u8, KINDS[character as usize]);
            pairs[usize::from(count)] = window.letters;
            count += u8::from(is_pair);
            if count == u8::MAX {
                self.extend(&pairs[..usize::from(count)]);
                count = 0;
            }
        }
        self.extend(&pairs[..usize::from(count)]);
        // The text may end one letter short of a pair.
        if window.push(0, LETTER) {
            self.extend(&[window.letters]);
        }
    }

    #[cold]
    fn add_other_character(&mut self, mut window: Window, character: char, folded: &mut String) -> Window {
        folded.clear();
        // Arrows and box drawing are common in tool output, and this is quicker than asking whether they are letters.
        if !matches!(character, '\u{2190}'..='\u{23ff}' | '\u{2500}'..='\u{2775}') && character.is_alphanumeric() {
            words::fold(character.encode_utf8(&mut [0; 4]), folded);
        }
        // The letter may be a word by itself. A gap too many only adds a pair.
        window.push(0, GAP);
        for byte in folded.bytes() {
            if window.push(byte, LETTER) {
                self.extend(&[window.letters]);
            }
        }
        window.push(0, GAP);
        window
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
            let bits = Bits::of(pair, self.blocks.len());
            self.blocks[bits.block] |= bits.for_start | bits.for_whole;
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

// These are the kinds of byte. The low bit marks a letter or a digit, and the next one marks the start of a word.
const GAP: u8 = 0;
const LETTER: u8 = 1;
const CAPITAL: u8 = 3;

/// The kind of each ASCII character.
const KINDS: [u8; 128] = {
    let mut kinds = [GAP; 128];
    let mut byte = 0_u8;
    while byte < 128 {
        if byte.is_ascii_alphanumeric() {
            kinds[byte as usize] = if byte.is_ascii_uppercase() { CAPITAL } else { LETTER };
        }
        byte += 1;
    }
    kinds
};

/// The latest letters of a text.
#[derive(Default, Clone, Copy)]
struct Window {
    /// The last letter is in the lowest byte.
    letters: u64,
    /// The lowest bit says whether the next letter follows a gap. Those above it say, for each of the latest letters,
    /// whether it may start a word.
    starts: u64,
}

impl Window {
    /// Takes one more byte, and returns whether that completes a pair.
    #[inline(always)]
    fn push(&mut self, byte: u8, kind: u8) -> bool {
        let is_letter = kind != GAP;
        self.letters = select_unpredictable(is_letter, (self.letters << 8) | u64::from(byte), self.letters);
        self.starts = select_unpredictable(is_letter, (self.starts | u64::from(kind >> 1)) << 1, self.starts | 1);
        is_letter & (self.starts & (1 << AFTER) != 0)
    }
}

/// Where a pair is in a filter.
struct Bits {
    block: usize,
    /// The bits that do not depend on the pair's last letter.
    for_start: u64,
    for_whole: u64,
}

impl Bits {
    #[inline]
    fn of(pair: u64, blocks: usize) -> Self {
        const LOWER_CASE: u64 = 0x2020_2020_2020_2020;
        const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
        let pair = (pair | LOWER_CASE) % (1 << (8 * (BEFORE + AFTER)));
        let product = (pair >> 8).wrapping_mul(MULTIPLIER);
        let start = (product ^ (product >> 32)).wrapping_mul(MULTIPLIER);
        let whole = (start ^ pair).wrapping_mul(MULTIPLIER);
        let bit = |hash: u64| 1 << (hash % 64);
        Self {
            block: (start >> 48) as usize & (blocks - 1),
            for_start: bit(start >> 36) | bit(start >> 42),
            for_whole: bit(whole >> 52) | bit(whole >> 58),
        }
    }
}

/// Returns the pairs that every text with this phrase has. A pair that lacks its last letter has a zero byte there.
fn pairs_of(phrase: &[String]) -> Vec<u64> {
    let letters = phrase.concat() + "\0";
    let mut pairs = Vec::new();
    let mut gap = 0;
    for word in phrase {
        // A long word has lost its end.
        if word.len() >= words::MAX_WORD_BYTES {
            break;
        }
        gap += word.len();
        if let Some(pair) = gap.checked_sub(BEFORE).and_then(|start| letters.as_bytes().get(start..gap + AFTER)) {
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
        let Bits { block, for_start, for_whole } = Bits::of(*pair, blocks.len());
        let wanted = if *pair as u8 == 0 { for_start } else { for_start | for_whole };
        u64::from_le_bytes(blocks[block]) & wanted == wanted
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
        let passes = |number: &usize| has_all(&filter, &pairs_of(&[word(*number), "wxyz".to_owned()]));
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
