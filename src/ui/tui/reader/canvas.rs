//! Collecting the rows of a block: wrapped, with hits marked, and with code colored as far as that is done yet.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use ratatui::style::Style;
use ratatui::text::Line;

use super::needle::Needle;
use crate::features::present::syntax::Token;
use crate::model::session::digest;
use crate::ui::tui::styled::Styled;
use crate::ui::tui::theme::Theme;

pub type Tokens = Vec<(Range<usize>, Token)>;

/// Code to be highlighted. That takes too long for a frame, so it is done on another thread and drawn when ready.
#[derive(Debug, Clone)]
pub struct Code {
    pub key: u64,
    pub language: Arc<str>,
    pub text: Arc<str>,
}

#[derive(Debug, Clone, Default)]
pub struct PaintedRow {
    pub line: Line<'static>,
    /// Whether a hit starts in this row.
    pub hit: bool,
    /// Whether this is an empty row between blocks.
    pub gap: bool,
}

pub struct Canvas<'a> {
    pub theme: Theme,
    width: usize,
    needle: &'a Needle,
    highlighted: &'a HashMap<u64, Tokens>,
    /// What every row starts with.
    margin: Styled,
    pub rows: Vec<PaintedRow>,
    pub unhighlighted: Vec<Code>,
}

impl<'a> Canvas<'a> {
    pub fn new(
        theme: Theme,
        width: usize,
        margin: Styled,
        needle: &'a Needle,
        highlighted: &'a HashMap<u64, Tokens>,
    ) -> Self {
        let margin = margin.cut(width / 2);
        Self {
            theme,
            width: width - margin.width(),
            needle,
            highlighted,
            margin,
            rows: Vec::new(),
            unhighlighted: Vec::new(),
        }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn gap(&mut self) {
        self.rows.push(PaintedRow { line: self.margin.line(), hit: false, gap: true });
    }

    /// Marks the hits in a text, and returns where they start.
    pub fn mark_hits(&self, text: &mut Styled) -> Vec<usize> {
        let hits = self.needle.find(text.text());
        for hit in hits.iter() {
            text.mark(hit.clone(), self.theme.hit());
        }
        hits.into_iter().map(|hit| hit.start).collect()
    }

    /// Adds one row as it is, cut to the width.
    pub fn put(&mut self, row: Styled, hit: bool) {
        self.rows.push(PaintedRow { line: self.margin.clone().then(&row.cut(self.width)).line(), hit, gap: false });
    }

    /// Adds a line, wrapped. `first` goes before its first row and `rest` before the others, and `fill` behind it.
    pub fn wrap(&mut self, first: &Styled, rest: &Styled, mut text: Styled, fill: Style) {
        let hits = self.mark_hits(&mut text);
        let [first, rest] = [first, rest].map(|prefix| prefix.clone().cut(self.width / 2));
        let first_width = self.width - first.width();
        let rest_width = self.width - rest.width();
        for (number, row) in text.rows(first_width, rest_width).into_iter().enumerate() {
            let prefix = if number == 0 { &first } else { &rest };
            let width = if number == 0 { first_width } else { rest_width };
            let hit = hits.get(hits.partition_point(|hit| *hit < row.start)).is_some_and(|hit| *hit < row.end);
            let body = if fill == Style::new() { text.slice(row) } else { text.slice(row).padded(width).on(fill) };
            self.put(prefix.clone().then(&body), hit);
        }
    }

    /// Like [`wrap`](Self::wrap), but the further rows of a line are indented beyond its first.
    pub fn wrap_code(&mut self, first: &Styled, rest: &Styled, text: Styled, fill: Style) {
        let indent = text.text().len() - text.text().trim_start_matches(' ').len();
        let hanging = Styled::spaces((indent + 2).min(self.width / 4)).on(fill);
        self.wrap(first, &rest.clone().then(&hanging), text, fill);
    }

    /// The lines of some code, in color if it has been highlighted. If not, that is asked for.
    pub fn colored(&mut self, language: &str, code: &str) -> Vec<Styled> {
        let key = digest((language, code));
        let tokens = self.highlighted.get(&key);
        if tokens.is_none() && !language.is_empty() && !code.is_empty() {
            self.unhighlighted.push(Code { key, language: language.into(), text: code.into() });
        }
        let mut lines = vec![Styled::default()];
        let mut at = 0;
        let mut add = |piece: &str, style: Style| {
            for (number, part) in piece.split('\n').enumerate() {
                if number > 0 {
                    lines.push(Styled::default());
                }
                if let Some(line) = lines.last_mut() {
                    line.push(part, style);
                }
            }
        };
        for (range, token) in tokens.into_iter().flatten() {
            add(&code[at..range.start], Style::new());
            add(&code[range.clone()], self.theme.token(*token));
            at = range.end;
        }
        add(&code[at..], Style::new());
        lines
    }

    /// Adds a block of code on its own background.
    pub fn code(&mut self, first: &Styled, rest: &Styled, language: &str, code: &str) {
        let fill = self.theme.code();
        let edge = if fill == Style::new() { Styled::new("│ ", self.theme.rule()) } else { Styled::new(" ", fill) };
        let first = first.clone().then(&edge);
        let rest = rest.clone().then(&edge);
        for (number, line) in self.colored(language, code.trim_end_matches('\n')).into_iter().enumerate() {
            self.wrap_code(if number == 0 { &first } else { &rest }, &rest, line, fill);
        }
    }
}
