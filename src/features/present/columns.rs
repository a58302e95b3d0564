//! Measures text in terminal columns, and cuts it to fit.

use std::borrow::Cow;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.graphemes(true).map(UnicodeWidthStr::width).sum() }
}

/// Returns how many bytes at the start of `text` fit in `max_width` columns.
pub fn fitting(text: &str, max_width: usize) -> usize {
    // Without a bound, a long line would be scanned whole for each of its rows.
    let prefix = &text[..text.floor_char_boundary(max_width.saturating_mul(32).saturating_add(64))];
    if prefix.is_ascii() {
        return prefix.len().min(max_width);
    }
    let mut used = 0;
    for (at, grapheme) in prefix.grapheme_indices(true) {
        used += grapheme.width();
        if used > max_width {
            return at;
        }
    }
    prefix.len()
}

/// Cuts plain text to a width, with `…` for what is missing.
pub fn fit(text: &str, max_width: usize) -> Cow<'_, str> {
    if fitting(text, max_width) == text.len() {
        text.into()
    } else if max_width == 0 {
        "".into()
    } else {
        format!("{}…", &text[..fitting(text, max_width - 1)]).into()
    }
}
