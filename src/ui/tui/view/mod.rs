//! Drawing the browser. This only reads the [`App`].
//!
//! [`draw`] takes the [`Panes`] for the screen's size and has one module draw each: `bars` the query and status lines,
//! `list` the sessions, `detail` the selected session, and `menu` an open menu over them all.

pub(super) mod bars;
mod blame;
mod detail;
mod list;
mod menu;
mod status;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

pub use detail::header_lines;

use super::app::App;
use super::keys::{Action, Context};
use super::layout::Panes;
use super::styled::Styled;

pub fn draw(frame: &mut Frame, app: &App) {
    // The terminal may have been resized since the last event.
    if frame.area().as_size() != app.size {
        return;
    }
    let panes = app.panes();
    let buffer = frame.buffer_mut();
    if let Some(file) = app.blamed.as_ref().filter(|_| !app.reading) {
        blame::draw(buffer, app, file);
    } else if app.is_empty() {
        bars::draw(buffer, app, &panes);
        draw_empty(buffer, app, panes.list.union(panes.page));
    } else {
        bars::draw(buffer, app, &panes);
        draw_divider(buffer, app, &panes);
        list::draw(buffer, app, panes.list);
        detail::draw(buffer, app, &panes);
    }
    if let Some(open) = &app.menu {
        buffer.set_style(Rect { height: panes.status.y, ..buffer.area }, app.setup.theme.behind());
        menu::draw(buffer, app, open);
    }
}

/// Draws only the list, for the first rows at startup.
pub fn list_alone(app: &App) -> Buffer {
    let area = app.panes().list;
    let mut buffer = Buffer::empty(area);
    list::draw(&mut buffer, app, area);
    buffer
}

/// Draws lines from the top of an area, as far as they fit.
pub(super) fn put(buffer: &mut Buffer, area: Rect, lines: impl IntoIterator<Item = Styled>) {
    for (row, line) in area.rows().zip(lines) {
        buffer.set_line(row.x, row.y, &line.cut(row.width.into()).line(), row.width);
    }
}

/// Draws sentences, wrapped, with a margin.
fn put_wrapped(buffer: &mut Buffer, area: Rect, lines: impl IntoIterator<Item = Styled>) {
    let area = area.inner(ratatui::layout::Margin::new(2, u16::from(area.height > 12)));
    let width = usize::from(area.width).max(1);
    put(
        buffer,
        area,
        lines.into_iter().flat_map(|line| line.rows(width, width).into_iter().map(move |row| line.slice(row))),
    );
}

fn draw_divider(buffer: &mut Buffer, app: &App, panes: &Panes) {
    let style = app.setup.theme.rule();
    let is_vertical = panes.divider.width == 1;
    for cell in panes.divider.positions() {
        buffer[cell].set_symbol(if is_vertical { "│" } else { "─" }).set_style(style);
    }
    if is_vertical && !panes.rule.is_empty() {
        buffer[(panes.divider.x, panes.rule.y)].set_symbol("┬");
    }
    if is_vertical && !panes.lower_rule.is_empty() {
        buffer[(panes.divider.x, panes.lower_rule.y)].set_symbol("┴");
    }
}

fn draw_empty(buffer: &mut Buffer, app: &App, area: Rect) {
    let theme = app.setup.theme;
    let plain = Style::new();
    let key = app.setup.keymap.key_for(Context::List, Action::Resume);
    let invitation = Styled::new("Press ", plain).and(&key, theme.accent().bold()).and(" or run ", plain);
    let invitation = invitation.and("everywhere --demo", theme.accent()).and(" to try it on a made-up history.", plain);
    // One line for each agent, so that all fit on a small screen.
    let by_agent = app.setup.folders.chunk_by(|(one, _), (next, _)| one.profile().name == next.profile().name);
    let folders = by_agent.map(|folders| {
        let (agent, path) = &folders[0];
        let others = if folders.len() > 1 { format!(" and {} more", folders.len() - 1) } else { String::new() };
        Styled::new(agent.profile().product, theme.agent(*agent))
            .padded(14)
            .and(&format!("{path}{others}"), theme.faint())
    });
    let config = app.setup.environment.abbreviate(app.setup.environment.config_file());
    let opening = [
        Styled::new("No sessions yet.", plain.bold()),
        invitation,
        Styled::default(),
        Styled::new("Looked in:", plain),
    ];
    let closing = [Styled::default(), Styled::new(&format!("Other folders can be named in {config}."), theme.faint())];
    put_wrapped(buffer, area, opening.into_iter().chain(folders).chain(closing));
}
