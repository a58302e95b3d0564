//! Styled text that is safe to draw, and fitting it to a width.

use std::borrow::Cow;
use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

use crate::features::present::columns::{fit, fitting, width};
use crate::model::session::text;

const TAB: usize = 4;

/// One line of text with a style for each byte. Control characters are stripped, and tabs become spaces.
#[derive(Debug, Default, Clone)]
pub struct Styled {
    text: String,
    styles: Vec<Style>,
}

impl Styled {
    pub fn new(text: &str, style: Style) -> Self {
        Self::default().and(text, style)
    }

    pub fn spaces(count: usize) -> Self {
        Self::new(&" ".repeat(count), Style::new())
    }

    pub fn push(&mut self, text: &str, style: Style) {
        for piece in text::strip_controls(text).split_inclusive(['\t', '\n']) {
            self.text.push_str(piece.trim_end_matches(['\t', '\n']));
            let gap = match piece.as_bytes().last() {
                Some(b'\t') if self.text.len() < 1000 => TAB - self.width() % TAB,
                Some(b'\t' | b'\n') => 1,
                _ => 0,
            };
            self.text.extend(std::iter::repeat_n(' ', gap));
        }
        self.styles.resize(self.text.len(), style);
    }

    /// Appends text in a style.
    pub fn and(mut self, text: &str, style: Style) -> Self {
        self.push(text, style);
        self
    }

    /// Appends other styled text.
    pub fn then(mut self, other: &Self) -> Self {
        self.text.push_str(&other.text);
        self.styles.extend(&other.styles);
        self
    }

    /// The parts that are not empty, with `separator` between.
    pub fn joined(parts: impl IntoIterator<Item = Self>, separator: &Self) -> Self {
        let parts = parts.into_iter().filter(|part| !part.is_empty());
        parts.reduce(|all, part| all.then(separator).then(&part)).unwrap_or_default()
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn width(&self) -> usize {
        width(&self.text)
    }

    /// Lays a style over some bytes.
    pub fn mark(&mut self, range: Range<usize>, style: Style) {
        for own in self.styles.get_mut(range).unwrap_or_default() {
            *own = own.patch(style);
        }
    }

    /// Lays a style under all of it.
    pub fn on(mut self, base: Style) -> Self {
        for own in &mut self.styles {
            *own = base.patch(*own);
        }
        self
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        Self { text: self.text[range.clone()].to_owned(), styles: self.styles[range].to_vec() }
    }

    /// Cuts the end to fit in `columns`, and marks the cut with `…`.
    pub fn cut(self, columns: usize) -> Self {
        match fit(&self.text, columns) {
            Cow::Borrowed(whole) if whole.len() == self.text.len() => self,
            short => {
                let kept = short.len().saturating_sub('…'.len_utf8());
                self.slice(0..kept).and(&short[kept..], self.styles[kept])
            }
        }
    }

    /// Cuts the start to fit in `columns`, and marks the cut with `…`.
    pub fn cut_start(self, columns: usize) -> Self {
        match self.width().checked_sub(columns) {
            Some(excess @ 1..) => {
                let start = fitting(&self.text, excess + 1);
                Self::new("…", self.styles[0]).then(&self.slice(start..self.text.len())).cut(columns)
            }
            _ => self,
        }
    }

    /// Cuts or pads to exactly `columns`.
    pub fn padded(self, columns: usize) -> Self {
        let cut = self.cut(columns);
        let gap = Self::spaces(columns.saturating_sub(cut.width()));
        cut.then(&gap)
    }

    /// Puts `self` at the left and `right` at the right of `columns`. If they do not fit, `self` is cut.
    pub fn beside(self, right: &Self, columns: usize) -> Self {
        match right.width() {
            0 => self.padded(columns),
            taken => self.padded(columns.saturating_sub(taken + 1)).and(" ", Style::new()).then(right).cut(columns),
        }
    }

    /// Wraps the text, at spaces where possible, and returns the byte range of each row. `first` is the width of the
    /// first row, and `rest` that of the others.
    pub fn rows(&self, first: usize, rest: usize) -> Vec<Range<usize>> {
        let mut rows = Vec::new();
        let mut start = 0;
        loop {
            let text = &self.text[start..];
            let fits = fitting(text, if rows.is_empty() { first } else { rest });
            // A character that is wider than the row still has to go somewhere.
            let fits = if fits == 0 { text.graphemes(true).next().map_or(0, str::len) } else { fits };
            if text[fits..].trim_start_matches(' ').is_empty() {
                rows.push(start..start + fits);
                return rows;
            }
            // A word that fits in no row, such as a long path or a run of Chinese, may as well start in this one.
            let is_good_break = |&space: &usize| {
                let after = &text[space + 1..];
                let next_row = fitting(after, rest);
                let word_fits_next_row =
                    next_row == after.len() || after[..next_row].contains(' ') || after[next_row..].starts_with(' ');
                space > fits / 2 || (space > 0 && word_fits_next_row)
            };
            let space =
                if text[fits..].starts_with(' ') { Some(fits) } else { text[..fits].rfind(' ').filter(is_good_break) };
            let end = space.unwrap_or(fits);
            rows.push(start..start + end);
            start += text.len() - text[end..].trim_start_matches(' ').len();
        }
    }

    pub fn line(&self) -> Line<'static> {
        let mut start = 0;
        let spans = self.styles.chunk_by(PartialEq::eq).map(|run| {
            let from = self.text.ceil_char_boundary(start);
            let end = start + run.len();
            start = end;
            Span::styled(self.text[from..self.text.ceil_char_boundary(end)].to_owned(), run[0])
        });
        Line::from_iter(spans)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn wrapped(text: &str, columns: usize) -> Vec<String> {
        let styled = Styled::new(text, Style::new());
        styled.rows(columns, columns).into_iter().map(|row| styled.text[row].to_owned()).collect()
    }

    #[test]
    fn wrapping_counts_columns_not_characters() {
        assert_eq!(wrapped("日本語のテキスト", 7), ["日本語", "のテキ", "スト"]);
        assert_eq!(wrapped("👩‍👩‍👧👩‍👩‍👧❤️ e\u{301}e\u{301}", 4), ["👩‍👩‍👧👩‍👩‍👧", "❤️", "e\u{301}e\u{301}"]);
        assert_eq!(wrapped("a\tbc\td", 20), ["a   bc  d"]);
        assert_eq!(wrapped("one two three four", 9), ["one two", "three", "four"]);
    }

    proptest! {
        #[test]
        fn rows_fit_and_lose_only_spaces(text in "([a-z]{1,12}| |\t|語|👍🏽|é|\u{301}){0,60}", columns in 2_usize..30) {
            let rows = wrapped(&text, columns);
            prop_assert!(rows.iter().all(|row| width(row) <= columns), "{rows:?}");
            prop_assert_eq!(rows.concat().replace(' ', ""), text.replace([' ', '\t'], ""));
        }
    }
}
