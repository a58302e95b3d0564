//! A segment: a sorted list of words, each with the keys of the texts that have it.
//!
//! The list is cut into blocks, so that a search reads only the block that has its word. A word's keys are stored as
//! the differences between them, in postcard's variable-length integers.

use super::{Posting, Table};
use crate::index::db::errors::DecodeError;
use crate::index::{Field, RowId};

/// Two blocks fill a page of the database.
const BLOCK_BYTES: usize = 4000;

/// A [`Posting`] as a plain number, since segments do arithmetic on it. The session's row is in the high bits.
pub type TextKey = i64;

/// A key of prose has this many bits for the field, and above them this many for the passage.
const FIELD_BITS: u32 = 3;
const PASSAGE_BITS: u32 = 21;

impl Table {
    /// Returns how many bits of a key are below the row. Tool text needs one, which is set for an output.
    fn row_shift(self) -> u32 {
        match self {
            Self::Prose => PASSAGE_BITS + FIELD_BITS,
            Self::Tools => 1,
        }
    }

    pub fn key(self, posting: Posting) -> TextKey {
        let low_bits = match self {
            Self::Prose => (posting.passage.min((1 << PASSAGE_BITS) - 1) << FIELD_BITS) | posting.field as u32,
            Self::Tools => u32::from(posting.field == Field::Output),
        };
        (posting.row.0 << self.row_shift()) | i64::from(low_bits)
    }

    pub fn posting(self, key: TextKey) -> Posting {
        let row = RowId(key >> self.row_shift());
        let low_bits = (key & ((1 << self.row_shift()) - 1)) as u32;
        let field = match self {
            Self::Prose => Field::ALL.get(low_bits as usize % (1 << FIELD_BITS)).copied().unwrap_or(Field::Output),
            Self::Tools if low_bits == 0 => Field::Input,
            Self::Tools => Field::Output,
        };
        Posting { row, field, passage: low_bits >> FIELD_BITS }
    }
}

pub struct Segment {
    pub table: Table,
    /// Each word's first key is stored as its difference from this one.
    pub base: TextKey,
    /// The sessions that the segment covers, in order.
    pub rows: Vec<RowId>,
    pub blocks: Vec<Block>,
}

pub struct Block {
    pub last_word: String,
    /// A series of words, each followed by its encoded keys.
    pub bytes: Vec<u8>,
}

/// Iterates over the words of a block, each with its keys. It ends after the first error.
pub fn decode_block(mut bytes: &[u8], base: TextKey) -> impl Iterator<Item = Result<(&str, Keys<'_>), DecodeError>> {
    std::iter::from_fn(move || {
        if bytes.is_empty() {
            return None;
        }
        match postcard::take_from_bytes(bytes) {
            Ok(((word, deltas), rest)) => {
                bytes = rest;
                Some(Ok((word, Keys { previous: base, deltas })))
            }
            Err(error) => {
                bytes = &[];
                Some(Err(error))
            }
        }
    })
}

/// An iterator over the keys of the texts that have a word, in order.
#[derive(Clone)]
pub struct Keys<'a> {
    previous: TextKey,
    deltas: &'a [u8],
}

impl Iterator for Keys<'_> {
    type Item = TextKey;

    #[inline]
    fn next(&mut self) -> Option<TextKey> {
        let (delta, rest): (u64, _) = postcard::take_from_bytes(self.deltas).ok()?;
        self.deltas = rest;
        self.previous = self.previous.wrapping_add(delta as i64);
        Some(self.previous)
    }
}

impl Segment {
    pub fn bytes(&self) -> usize {
        self.blocks.iter().map(|block| block.bytes.len()).sum()
    }

    pub fn words(&self) -> impl Iterator<Item = (&str, Keys<'_>)> {
        self.blocks.iter().flat_map(|block| decode_block(&block.bytes, self.base)).flatten()
    }

    /// Merges segments of one table into one, which has only the rows that `keep` accepts.
    pub fn merge(table: Table, segments: &[Self], keep: impl Fn(RowId) -> bool) -> Self {
        let mut rows: Vec<RowId> = segments.iter().flat_map(|segment| &segment.rows).copied().collect();
        rows.retain(|row| keep(*row));
        rows.sort_unstable();
        let mut words: Vec<_> = segments.iter().flat_map(Self::words).collect();
        words.sort_by_key(|(word, _)| *word);
        let mut merged = SegmentBuilder::new(table, rows);
        let mut keys = Vec::new();
        for same_word in words.chunk_by(|(a, _), (b, _)| a == b) {
            let (word, _) = same_word[0];
            keys.extend(
                same_word.iter().flat_map(|(_, keys)| keys.clone()).filter(|key| keep(table.posting(*key).row)),
            );
            keys.sort_unstable();
            keys.dedup();
            merged.add(word, keys.drain(..));
        }
        merged.finish()
    }
}

pub struct SegmentBuilder {
    segment: Segment,
    /// The buffer for one word's encoded keys.
    deltas: Vec<u8>,
}

impl SegmentBuilder {
    /// Starts a segment for the sessions in these rows, which must be in order. A row may be repeated.
    pub fn new(table: Table, mut rows: Vec<RowId>) -> Self {
        rows.dedup();
        rows.shrink_to_fit();
        let base = rows.first().map_or(0, |row| row.0 << table.row_shift());
        Self { segment: Segment { table, base, rows, blocks: Vec::new() }, deltas: Vec::new() }
    }

    /// Appends a word, unless it has no keys. The words, and the keys of each, must come in order.
    pub fn add(&mut self, word: &str, keys: impl Iterator<Item = TextKey>) {
        let deltas = &mut self.deltas;
        deltas.clear();
        let mut previous = self.segment.base;
        for key in keys {
            match (key - previous) as u64 {
                // Postcard would write the same single byte, but more slowly.
                small @ ..0x80 => deltas.push(small as u8),
                delta => append(deltas, &delta),
            }
            previous = key;
        }
        if deltas.is_empty() {
            return;
        }
        let blocks = &mut self.segment.blocks;
        if blocks.last().is_none_or(|block| block.bytes.len() + word.len() + deltas.len() > BLOCK_BYTES) {
            blocks.push(Block { last_word: String::new(), bytes: Vec::with_capacity(BLOCK_BYTES + 8) });
        }
        if let Some(block) = blocks.last_mut() {
            word.clone_into(&mut block.last_word);
            append(&mut block.bytes, &(word, ByteString(deltas)));
        }
    }

    pub fn finish(self) -> Segment {
        self.segment
    }
}

#[inline]
fn append(buffer: &mut Vec<u8>, value: &impl serde::Serialize) {
    // Encoding numbers, strings and bytes into a vector cannot fail.
    let _ = postcard::to_extend(value, buffer);
}

/// Bytes that are serialized in one piece. Serde would write a plain slice byte by byte.
struct ByteString<'a>(&'a [u8]);

impl serde::Serialize for ByteString<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}
