//! Draws the picker: the query, the list, the selected prompt in full, and the keys.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Style;

use super::Picker;
use crate::features::present::human;
use crate::features::reports::prompts::Prompt;
use crate::model::session::{Time, text};
use crate::ui::tui::styled::Styled;
use crate::ui::tui::view::bars::draw_box;
use crate::ui::tui::view::put;

const HINTS: [(&str, &str); 3] = [("enter", "print"), ("^y", "copy"), ("esc", "quit")];
/// The preview is laid out from this much of a prompt's start.
const MAX_PREVIEW_BYTES: usize = 16 << 10;

pub fn draw(buffer: &mut Buffer, picker: &Picker) {
    let theme = picker.theme;
    let width = usize::from(buffer.area.width);
    let line = Constraint::Length(1);
    let heights = [line, line, Constraint::Fill(1), line, Constraint::Length(buffer.area.height / 4), line];
    let [query, rule, list, heading, preview, hints] = Layout::vertical(heights).areas(buffer.area);

    let total = human::count(picker.prompts.len(), "prompt");
    let is_narrowed = picker.matches.len() < picker.prompts.len();
    let count = if is_narrowed { format!("{} of {total} ", picker.matches.len()) } else { format!("{total} ") };
    let marker = Styled::new(" ❯ ", theme.accent().bold());
    draw_box(buffer, query, marker, &picker.text_box, true, Styled::new(&count, theme.faint()));
    put(buffer, rule, [Styled::new(&"─".repeat(width), theme.rule())]);

    let page_rows = usize::from(list.height).max(1);
    let page = picker.matches.iter().enumerate().skip(picker.selected / page_rows * page_rows);
    put(buffer, list, page.map(|(position, prompt)| row(picker, prompt, position == picker.selected, width)));
    match picker.matches.get(picker.selected) {
        Some(prompt) => {
            put(buffer, heading, [preview_heading(picker, prompt, width)]);
            draw_preview(buffer, preview.inner(Margin::new(2, 0)), picker, prompt);
        }
        None => put(buffer, list, [Styled::new("  No prompt matches.", theme.faint())]),
    }
    let keys = HINTS.map(|(key, hint)| Styled::new(key, theme.accent()).and(&format!(" {hint}"), theme.faint()));
    put(buffer, hints, [Styled::spaces(1).then(&Styled::joined(keys, &Styled::spaces(2)))]);
}

fn row(picker: &Picker, prompt: &Prompt, is_selected: bool, width: usize) -> Styled {
    let theme = picker.theme;
    let age = human::age(prompt.last_used, Time::now());
    let count = if prompt.count > 1 { format!("×{} ", prompt.count) } else { String::new() };
    Styled::new(if is_selected { "▌" } else { " " }, theme.accent())
        .and(&format!("{age:>4}  "), theme.faint())
        .then(&highlighted(picker, Styled::new(&text::one_line(&prompt.text, width), Style::new())))
        .beside(&Styled::new(&count, theme.faint()), width)
        .on(if is_selected { theme.selected() } else { Style::new() })
}

fn highlighted(picker: &Picker, mut line: Styled) -> Styled {
    for range in picker.query.highlights(line.text()) {
        line.mark(range, picker.theme.listed_hit());
    }
    line
}

fn preview_heading(picker: &Picker, prompt: &Prompt, width: usize) -> Styled {
    let theme = picker.theme;
    let date = prompt.last_used.map(human::date).unwrap_or_default();
    let parts = [prompt.cli, prompt.project.as_str(), date.as_str()].map(|part| Styled::new(part, theme.faint()));
    let parts = Styled::joined(parts, &Styled::new(" · ", theme.rule()));
    let heading = Styled::new("─ ", theme.rule()).then(&parts).and(" ", theme.rule());
    let rest = "─".repeat(width.saturating_sub(heading.width()));
    heading.and(&rest, theme.rule())
}

/// Shows the prompt from its start, unless the first match would then be out of sight.
fn draw_preview(buffer: &mut Buffer, area: Rect, picker: &Picker, prompt: &Prompt) {
    let width = usize::from(area.width).max(1);
    let mut rows = Vec::new();
    for line in prompt.text[..prompt.text.floor_char_boundary(MAX_PREVIEW_BYTES)].lines() {
        let line = Styled::new(line, Style::new());
        rows.extend(line.rows(width, width).into_iter().map(|range| line.slice(range)));
    }
    let first_match = rows.iter().position(|row| picker.query.has_any_word(row.text())).unwrap_or(0);
    let first_row = if first_match < usize::from(area.height) { 0 } else { first_match };
    put(buffer, area, rows.into_iter().skip(first_row).map(|row| highlighted(picker, row)));
}
