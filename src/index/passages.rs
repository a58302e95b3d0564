//! Cutting a session's prose into passages, which are the unit that search ranks.
//!
//! A passage is a few hundred words on one subject: a prompt with the start of its answer, or a stretch of a long
//! answer. Ranking passages keeps a long session from matching by words that are hours apart.

use std::ops::Range;

use super::{Field, ProseText};

/// A passage is closed before it grows past this size.
const PASSAGE_BYTES: usize = 800;

/// A run of a session's prose.
#[derive(Debug, Default, Clone)]
pub struct Passage {
    pub pieces: Vec<Piece>,
}

/// The part of one [`ProseText`] that is in a passage.
#[derive(Debug, Clone)]
pub struct Piece {
    /// The position of the text among those that were cut.
    pub text: usize,
    /// The bytes of that text.
    pub range: Range<usize>,
}

/// Cuts the prose of one session into passages. A passage is known by its position in the result.
///
/// Each prompt starts a passage, and so does each piece of a summary. A turn that is added to a session changes at
/// most the last of the earlier passages.
pub fn cut_passages(texts: &[ProseText]) -> Vec<Passage> {
    let mut passages: Vec<Passage> = Vec::new();
    let mut room = 0;
    for (position, text) in texts.iter().enumerate() {
        if matches!(text.place, Field::Prompt | Field::Summary) {
            room = 0;
        }
        let mut start = 0;
        while start < text.text.len() {
            let rest = &text.text[start..];
            // A text is cut to fill a passage only if a fair part of it fits.
            if rest.len() > room && room < PASSAGE_BYTES / 3 {
                passages.push(Passage::default());
                room = PASSAGE_BYTES;
            }
            let length = length_that_fits(rest, room);
            if let Some(passage) = passages.last_mut() {
                passage.pieces.push(Piece { text: position, range: start..start + length });
            }
            room = room.saturating_sub(length);
            start += length;
        }
    }
    passages
}

/// Returns where to cut a text for it to fit in `room` bytes: after a line if one ends in the second half, or else after
/// a space. Text is never cut elsewhere, so the result may be larger than `room`.
fn length_that_fits(text: &str, room: usize) -> usize {
    if text.len() <= room {
        return text.len();
    }
    let bytes = text.as_bytes();
    let earliest = room / 2;
    let line_end = memchr::memrchr(b'\n', &bytes[earliest..room]);
    let last_space = || memchr::memrchr(b' ', &bytes[earliest..room]);
    let next_gap = || memchr::memchr2(b' ', b'\n', &bytes[earliest..]);
    line_end.or_else(last_space).or_else(next_gap).map_or(text.len(), |gap| earliest + gap + 1)
}
