//! A file in the form in which edits are looked for in it.

use std::ops::Range;

use foldhash::HashMap;

use crate::index::{HashedLine, is_layout, line_hash};

/// A file's content without its layout. It has no line breaks either, so an edit is still found after a formatter has
/// split or joined its lines.
pub struct BareText {
    content: Vec<u8>,
    /// For each offset in the content and for its end, whether it is inside a word.
    is_mid_word: Vec<bool>,
    /// The offset at which each line starts, and then the end of the last.
    line_starts: Vec<usize>,
    /// The numbers of the lines that have each hash, counted from 0.
    lines_by_hash: HashMap<u32, Vec<usize>>,
}

impl BareText {
    pub fn new(text: &str) -> Self {
        let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        let mut content = Vec::with_capacity(text.len());
        let mut is_mid_word = Vec::with_capacity(text.len());
        let mut line_starts = vec![0];
        let mut lines_by_hash = HashMap::<u32, Vec<usize>>::default();
        for (number, line) in text.lines().enumerate() {
            let start = content.len();
            let mut previous = b' ';
            for byte in line.trim_start_matches('\u{feff}').bytes() {
                if !is_layout(byte) {
                    content.push(byte);
                    is_mid_word.push(is_word(previous) && is_word(byte));
                }
                previous = byte;
            }
            if content.len() > start {
                lines_by_hash.entry(line_hash(&content[start..])).or_default().push(number);
            }
            line_starts.push(content.len());
        }
        is_mid_word.push(false);
        Self { content, is_mid_word, line_starts, lines_by_hash }
    }

    pub fn line_count(&self) -> usize {
        self.line_starts.len() - 1
    }

    pub fn weight(&self) -> usize {
        self.content.len()
    }

    /// Returns the offsets of a line's content. The range is empty for a line that is all layout.
    pub fn span(&self, line: usize) -> Range<usize> {
        self.line_starts[line]..self.line_starts[line + 1]
    }

    /// Whether the file has this line, and it is all layout.
    pub fn is_layout_line(&self, line: usize) -> bool {
        line < self.line_count() && self.span(line).is_empty()
    }

    /// Returns the line that has the byte at this offset.
    pub fn line_at(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset) - 1
    }

    /// Returns the lines that are equal to this one.
    pub fn lines_like(&self, line: &HashedLine) -> &[usize] {
        self.lines_by_hash.get(&line.hash).map_or(&[], Vec::as_slice)
    }

    /// Whether the content has this line at this offset, in whole words.
    pub fn has_at(&self, offset: usize, line: &HashedLine) -> bool {
        let end = offset + line.length as usize;
        let Some(content) = self.content.get(offset..end) else { return false };
        content.is_empty() || (!self.is_mid_word[offset] && !self.is_mid_word[end] && line_hash(content) == line.hash)
    }

    /// Returns the offsets at which the content has this line, wherever the file's own lines break.
    pub fn find(&self, line: &HashedLine) -> impl Iterator<Item = usize> {
        memchr::memchr_iter(line.first, &self.content).filter(|offset| self.has_at(*offset, line))
    }
}
