//! How many columns of a screen some text takes, and cutting it to fit.

use std::borrow::Cow;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Visits the start and the width of each character, as a reader would count them, until `visit` says to stop.
fn each_cell(text: &str, mut visit: impl FnMut(usize, usize) -> bool) {
    if text.is_ascii() {
        (0..text.len()).all(|at| visit(at, 1));
    } else {
        text.grapheme_indices(true).all(|(at, grapheme)| visit(at, grapheme.width()));
    }
}

pub fn width(text: &str) -> usize {
    let mut total = 0;
    each_cell(text, |_, cell| {
        total += cell;
        true
    });
    total
}

/// How many bytes at the start of `text` fit in `room` columns.
pub fn fitting(text: &str, room: usize) -> usize {
    // Without a bound, a long line would be scanned whole for each of its rows.
    let near = &text[..text.floor_char_boundary(room.saturating_mul(32).saturating_add(64))];
    let (mut used, mut end) = (0, near.len());
    each_cell(near, |at, cell| {
        used += cell;
        end = if used > room { at } else { end };
        used <= room
    });
    end
}

/// Cuts plain text to a width, with `…` for what is missing.
pub fn fit(text: &str, room: usize) -> Cow<'_, str> {
    match fitting(text, room) == text.len() {
        true => text.into(),
        false if room == 0 => "".into(),
        false => format!("{}…", &text[..fitting(text, room - 1)]).into(),
    }
}
