//! Drawing a Markdown table in the width that there is.

use pulldown_cmark::Alignment;
use ratatui::style::Style;

use super::canvas::Canvas;
use crate::ui::tui::styled::Styled;

/// Columns are not squeezed below this. A table that would need it is drawn as a list of records.
const MIN_COLUMN_WIDTH: usize = 10;
const SEPARATOR_WIDTH: usize = 3;

/// The first of `rows` is the heading.
pub fn draw(canvas: &mut Canvas, first: Styled, rest: &Styled, alignments: &[Alignment], rows: Vec<Vec<Styled>>) {
    let widest =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(Styled::width).max().unwrap_or(0).max(1);
    let natural: Vec<usize> = (0..alignments.len()).map(widest).collect();
    let available = canvas.width().saturating_sub(rest.width() + SEPARATOR_WIDTH * natural.len().saturating_sub(1));
    let fits = |cap: &usize| natural.iter().map(|width| width.min(cap)).sum::<usize>() <= available;
    let Some(cap) = (MIN_COLUMN_WIDTH..=available.max(MIN_COLUMN_WIDTH)).take_while(fits).last() else {
        return draw_records(canvas, first, rest, &rows);
    };
    let widths: Vec<usize> = natural.iter().map(|width| cap.min(*width)).collect();
    let wraps = natural.iter().any(|width| *width > cap);

    let rule = canvas.theme.rule();
    let mut prefix = first;
    let line = widths.iter().map(|width| "─".repeat(*width)).collect::<Vec<_>>().join("─┼─");
    for (number, mut row) in rows.into_iter().enumerate() {
        if number == 1 || (number > 1 && wraps) {
            canvas.put(rest.clone().and(&line, rule), false);
        }
        row.resize_with(widths.len(), Styled::default);
        let mut hit = false;
        for cell in &mut row {
            hit |= !canvas.mark_hits(cell).is_empty();
        }
        let wrapped: Vec<_> = row.iter().zip(&widths).map(|(cell, width)| cell.rows(*width, *width)).collect();
        for at in 0..wrapped.iter().map(Vec::len).max().unwrap_or_default() {
            let cells = (0..widths.len()).map(|column| {
                let text = wrapped[column].get(at).map(|range| row[column].slice(range.clone())).unwrap_or_default();
                let spare = widths[column].saturating_sub(text.width());
                let before = match alignments[column] {
                    Alignment::Right => spare,
                    Alignment::Center => spare / 2,
                    Alignment::Left | Alignment::None => 0,
                };
                Styled::spaces(before).then(&text).padded(widths[column])
            });
            let cells = Styled::joined(cells, &Styled::new(" │ ", rule));
            canvas.put(std::mem::replace(&mut prefix, rest.clone()).then(&cells), hit && at == 0);
        }
    }
}

fn draw_records(canvas: &mut Canvas, mut prefix: Styled, rest: &Styled, rows: &[Vec<Styled>]) {
    let Some((headings, records)) = rows.split_first() else { return };
    let hanging = rest.clone().then(&Styled::spaces(2));
    for (number, record) in records.iter().enumerate() {
        if number > 0 {
            canvas.put(rest.clone(), false);
        }
        for (heading, cell) in headings.iter().zip(record) {
            let field = heading.clone().and(": ", canvas.theme.faint()).then(cell);
            canvas.wrap(&std::mem::replace(&mut prefix, rest.clone()), &hanging, field, Style::new());
        }
    }
}
