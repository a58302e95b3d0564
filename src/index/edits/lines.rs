//! Hashing lines of code in a way that formatters do not disturb.

use serde::{Deserialize, Serialize};

/// One line of an edit, without its [layout](is_layout).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct HashedLine {
    #[serde(with = "postcard::fixint::le")]
    pub hash: u32,
    /// The number of bytes that were hashed. It is zero for a line such as `}`.
    pub length: u32,
    /// The first of those bytes. With the length, it lets a search find the line where the line breaks have moved.
    pub first: u8,
    /// Whether the edit added the line. Otherwise the line is context.
    pub is_added: bool,
}

/// Whether formatters add, remove or exchange this byte: white space, quotes, separators, and most brackets.
pub fn is_layout(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b',' | b';' | b'\'' | b'"' | b'`' | b'(' | b')' | b'{' | b'}' | b'\\')
}

/// Hashes text whose layout has been removed.
pub fn line_hash(content: &[u8]) -> u32 {
    xxhash_rust::xxh3::xxh3_64(content) as u32
}

impl HashedLine {
    /// Hashes each of the lines, as an added one.
    pub fn all<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Self> {
        let mut content = Vec::new();
        let hash = |line: &str| {
            content.clear();
            content.extend(line.trim_start_matches('\u{feff}').bytes().filter(|byte| !is_layout(*byte)));
            let first = content.first().copied().unwrap_or_default();
            // A line that is all layout is hashed as it is, so that `}` differs from a blank line.
            let hash = line_hash(if content.is_empty() { line.trim().as_bytes() } else { &content });
            Self { hash, length: content.len() as u32, first, is_added: true }
        };
        lines.map(hash).collect()
    }

    /// Marks the lines of `new` that `old` has too as context, and returns the lines that only `old` has.
    pub fn compare(old: &[Self], new: &mut [Self]) -> Vec<Self> {
        let is_same = |(old, new): &(&Self, &Self)| old.hash == new.hash;
        let prefix = old.iter().zip(&*new).take_while(is_same).count();
        let suffix = old[prefix..].iter().rev().zip(new[prefix..].iter().rev()).take_while(is_same).count();
        let changed = prefix..new.len() - suffix;
        let old = &old[prefix..old.len() - suffix];
        // Counting the lines in between is nearly as good as a diff, and takes linear time.
        let mut unmatched = foldhash::HashMap::<u32, usize>::default();
        for line in old {
            *unmatched.entry(line.hash).or_default() += 1;
        }
        let mut take = |line: &Self| match unmatched.get_mut(&line.hash) {
            Some(count @ 1..) => {
                *count -= 1;
                true
            }
            _ => false,
        };
        for (number, line) in new.iter_mut().enumerate() {
            line.is_added = changed.contains(&number) && !take(line);
        }
        old.iter().filter(|line| take(line) && line.length > 0).copied().collect()
    }
}
