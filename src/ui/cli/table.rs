//! Tables for people.

use std::io::{self, IsTerminal, Write};

use crossterm::style::{ContentStyle, Stylize};
use unicode_width::UnicodeWidthStr;

use super::output::paint;
use crate::features::present::columns::fit;
use crate::model::session::text;

pub struct Cell {
    text: String,
    style: ContentStyle,
}

impl Cell {
    pub fn new(text: &str, style: ContentStyle) -> Self {
        Self { text: text::one_line(text, 200), style }
    }

    /// Makes a cell that keeps its spaces.
    pub fn verbatim(text: &str, style: ContentStyle) -> Self {
        Self { text: text::strip_controls(text.trim_end()).replace(['\n', '\t'], " "), style }
    }
}

impl<Text: AsRef<str>> From<Text> for Cell {
    fn from(text: Text) -> Self {
        Self::new(text.as_ref(), ContentStyle::new())
    }
}

pub struct TableRow {
    pub cells: Vec<Cell>,
    /// Lines that go under the row as they are.
    pub notes: Vec<String>,
}

impl From<Vec<Cell>> for TableRow {
    fn from(cells: Vec<Cell>) -> Self {
        Self { cells, notes: Vec::new() }
    }
}

/// The width of the terminal, or no limit when printing to anything else.
pub fn terminal_width() -> usize {
    if io::stdout().is_terminal()
        && let Ok((columns @ 1.., _)) = crossterm::terminal::size()
    {
        columns.into()
    } else {
        usize::MAX
    }
}

pub fn write_unless_empty(out: &mut dyn Write, headings: &[&str], rows: &[TableRow]) -> io::Result<()> {
    if rows.is_empty() { Ok(()) } else { write(out, headings, rows) }
}

/// The last column is cut to what the terminal has left.
pub fn write(out: &mut dyn Write, headings: &[&str], rows: &[TableRow]) -> io::Result<()> {
    let heading = TableRow {
        cells: headings.iter().map(|it| Cell::new(it, ContentStyle::new().dim())).collect(),
        notes: Vec::new(),
    };
    let all = || [&heading].into_iter().chain(rows);
    let widest = |column: usize| all().map(|row| row.cells[column].text.width()).max().unwrap_or_default();
    let widths: Vec<usize> = (0..headings.len() - 1).map(widest).collect();
    let last_width = terminal_width().saturating_sub(widths.iter().map(|width| width + 2).sum()).max(20);
    for row in all() {
        for (column, cell) in row.cells.iter().enumerate() {
            match widths.get(column) {
                Some(width) => {
                    write!(out, "{}{:2$}", paint(cell.style, &cell.text), "", width + 2 - cell.text.width())?
                }
                None => writeln!(out, "{}", paint(cell.style, &fit(&cell.text, last_width)))?,
            }
        }
        for note in &row.notes {
            writeln!(out, "{note}")?;
        }
    }
    Ok(())
}
