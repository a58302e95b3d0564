//! Drawing a menu.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::put;
use crate::ui::tui::app::App;
use crate::ui::tui::menu::Menu;
use crate::ui::tui::styled::Styled;

pub fn draw(buffer: &mut Buffer, app: &App, menu: &Menu) {
    let theme = app.setup.theme;
    let (whole, area) = menu.areas(app.size);
    // A column of space on each side keeps the text behind from running into the frame.
    Clear.render(whole.outer(Margin::new(1, 0)).intersection(buffer.area), buffer);
    let more = menu.items.len().saturating_sub(menu.offset + usize::from(area.height));
    let frame = Block::bordered().border_type(BorderType::Rounded).border_style(theme.faint());
    let frame = frame.title(Styled::new(&format!(" {} ", menu.title), theme.accent().bold()).line());
    frame.title_bottom(if more > 0 { format!(" ↓ {more} more ") } else { String::new() }).render(whole, buffer);
    let inner = whole.inner(Margin::new(2, 1));
    put(
        buffer,
        Rect { height: inner.height.saturating_sub(area.height), ..inner },
        menu.note_rows(usize::from(inner.width).max(1)),
    );
    if let Some(prompt) = &menu.prompt
        && let Some(row) = inner.rows().next().filter(|row| row.width > 2)
    {
        put(buffer, row, [Styled::new("❯", theme.accent().bold())]);
        (&prompt.text).render(Rect { x: row.x + 2, width: row.width - 2, ..row }, buffer);
    }

    let has_keys = menu.items.iter().take(20).any(|item| item.key.is_some());
    let rows = menu.items.iter().enumerate().skip(menu.offset).map(|(at, item)| {
        let selected = at == menu.selected && item.choice.is_some();
        let marker = Styled::new(if selected { "▌ " } else { "  " }, theme.accent());
        let key = item.key.map(String::from).unwrap_or_default();
        let key = Styled::new(&key, theme.accent()).padded(if has_keys { 2 } else { 0 });
        let mut label = Styled::new(&item.label, if selected { item.style.bold() } else { item.style });
        if !item.detail.is_empty() {
            label = label.padded(menu.label_width + 2);
        }
        let row = marker.then(&key).then(&label).and(&item.detail, theme.faint());
        row.padded(area.width.into()).on(if selected { theme.selected() } else { Style::new() })
    });
    put(buffer, area, rows);
}
