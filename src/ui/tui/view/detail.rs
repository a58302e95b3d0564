//! Drawing the selected session: its header, and the reader's rows.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::{put, put_wrapped, status};
use crate::features::present::{self, human};
use crate::index::Entry;
use crate::model::session::FileAccess;
use crate::search::Member;
use crate::ui::tui::app::App;
use crate::ui::tui::keys::{Action, Context};
use crate::ui::tui::layout::Panes;
use crate::ui::tui::reader::Reader;
use crate::ui::tui::styled::Styled;

const DETAIL_LINES: usize = 4;
/// Of a larger lineage tree, only this many members around the session are drawn.
const MAX_MEMBERS: usize = 5;

/// The height of the header if there is enough space.
pub fn header_lines(family: &[Member]) -> u16 {
    (DETAIL_LINES + family.len().min(MAX_MEMBERS)) as u16
}

pub fn draw(buffer: &mut Buffer, app: &App, panes: &Panes) {
    let theme = app.setup.theme;
    let reader = app.preview.reader.as_ref();
    let shown = reader.map(|reader| &reader.transcript().main.entry);
    let Some(entry) = shown.or(app.list.current().map(|(entry, _)| entry).filter(|_| !app.list.results.is_snapshot()))
    else {
        return;
    };
    let rows = usize::from(panes.header.height);
    let width = usize::from(panes.header.width);
    let mut lines = header(app, entry, reader.map_or(&[], |reader| &reader.transcript().changed), width);
    match app.preview.family() {
        [] => {}
        family if rows > usize::from(header_lines(family)) => lines.extend(tree(app, entry, family)),
        family => lines.insert(rows.saturating_sub(2).clamp(1, DETAIL_LINES), chain(app, entry, family)),
    }
    if rows > 1 {
        lines.resize(rows - 1, Styled::default());
        lines.push(Styled::new(&"─".repeat(width), theme.rule()));
    }
    put(buffer, panes.header, lines);
    match reader {
        Some(reader) if !panes.page.is_empty() => draw_page(buffer, app, reader, panes.page),
        _ => {
            put_wrapped(buffer, panes.page, app.preview.notice.iter().map(|notice| Styled::new(notice, theme.faint())))
        }
    }
}

fn header(app: &App, entry: &Entry, changed: &[FileAccess], width: usize) -> Vec<Styled> {
    let theme = app.setup.theme;
    let about = entry.about();
    let faint = |text: Option<String>| Styled::new(&text.unwrap_or_default(), theme.faint());
    let line = |parts: Vec<Styled>| Styled::joined(parts, &Styled::new(" · ", theme.rule()));
    let agent = Styled::new(entry.agent.profile().product, theme.agent(entry.agent));
    let branch = faint(about.branch.clone()).cut(width / 4);
    let project = Styled::new(
        &about.project.as_ref().map(|it| app.setup.environment.abbreviate(it)).unwrap_or_default(),
        Style::new(),
    );
    let available = width.saturating_sub(agent.width() + branch.width() + 9);
    let models = faint(Some(about.models.join(", "))).cut(available.saturating_sub(project.width()).max(width / 3));
    let project = project.cut_start(available.saturating_sub(models.width()).max(12));
    let size = [
        entry.started.map(human::date),
        entry.stats().duration().map(human::duration),
        Some(human::count(entry.stats().prompts, "prompt")),
        human::cost(entry.total_cost),
        entry.total_tokens.map(|tokens| format!("{} tokens", human::amount(tokens.total()))),
        (entry.stats().calls > 0).then(|| human::count(entry.stats().calls, "call")),
        (entry.subagent_count > 0).then(|| human::count(entry.subagent_count, "sub-agent")),
        about.headless.then(|| "headless".to_owned()),
    ];
    let names: Vec<&str> = changed.iter().take(20).map(|file| present::within(entry, &file.path)).collect();
    let files = match (present::availability(entry), changed.len()) {
        (Some(kept), _) => Styled::new(&kept, theme.warning()),
        (_, 0) => faint(app.preview.reader.as_ref().map(|_| "no files changed".to_owned())),
        (_, count) => Styled::new(&format!("{} changed ", human::count(count, "file")), theme.good())
            .and(&names.join(", "), theme.faint()),
    };
    vec![
        Styled::new(entry.title(), Style::new().bold())
            .beside(&status::description(app, entry).cut(width * 3 / 4), width),
        line(vec![project, branch, agent, models]),
        line(size.map(faint).into()),
        line(vec![Styled::new(&present::git::brief(&about.git, &entry.place.project), theme.accent()), files]),
    ]
}

fn agent_name(app: &App, member: &Member, current: &Entry) -> Styled {
    let agent = app
        .setup
        .folders
        .iter()
        .find(|(agent, _)| agent.profile().name == member.segment.cli)
        .filter(|_| member.title.is_some());
    let style = agent.map_or(app.setup.theme.faint(), |(agent, _)| app.setup.theme.agent(*agent));
    Styled::new(&member.segment.cli, if member.id == current.id { style.bold().underlined() } else { style })
}

fn tree(app: &App, entry: &Entry, family: &[Member]) -> Vec<Styled> {
    let theme = app.setup.theme;
    let at = family.iter().position(|member| member.id == entry.id).unwrap_or_default();
    let shown = family
        .iter()
        .skip(at.saturating_sub(MAX_MEMBERS / 2).min(family.len().saturating_sub(MAX_MEMBERS)))
        .take(MAX_MEMBERS);
    let context = if app.reading { Context::Reader } else { Context::List };
    let actions = [Action::PreviousSegment, Action::NextSegment];
    let keys = actions
        .map(|action| app.setup.keymap.key_for(context, action))
        .join(" ")
        .replace("shift-left shift-right", "shift ← →");
    let line = |member: &Member| {
        let origin = member.relation().map(|relation| format!("{}, ", present::relation(relation))).unwrap_or_default();
        let stats = format!(" {origin}{}", human::count(member.segment.turn_count, "turn"));
        let last = match &member.title {
            _ if member.id == entry.id => Styled::new(&format!("◂ here  {keys}"), theme.accent()),
            Some(title) if *title == entry.title() => Styled::default(),
            title => Styled::new(title.as_deref().unwrap_or("not here"), theme.faint().italic()),
        };
        Styled::new(&member.branches, theme.faint())
            .then(&agent_name(app, member, entry))
            .and(&stats, theme.faint())
            .and("  ", Style::new())
            .then(&last)
    };
    shown.map(line).collect()
}

/// Draws the lineage tree in one line, for a small pane.
fn chain(app: &App, entry: &Entry, family: &[Member]) -> Styled {
    let mut line = Styled::default();
    for (at, member) in family.iter().enumerate().take(40) {
        if at > 0 {
            let follows = member.segment.parent.as_ref().is_some_and(|parent| parent.id == family[at - 1].segment.id);
            line.push(if follows { " ─▶ " } else { " · " }, app.setup.theme.faint());
        }
        line = line.then(&agent_name(app, member, entry));
    }
    line
}

fn draw_page(buffer: &mut Buffer, app: &App, reader: &Reader, area: Rect) {
    let theme = app.setup.theme;
    let hit = reader.current_hit_row();
    for (number, (row, shown)) in area.rows().zip(&reader.shown).enumerate() {
        if hit == Some(number) {
            buffer[(row.x, row.y)].set_symbol("▎").set_style(theme.warning());
        } else if app.reading && shown.target == reader.cursor && !shown.row.gap {
            buffer[(row.x, row.y)].set_symbol("▎").set_style(theme.accent());
        }
        buffer.set_line(row.x + 1, row.y, &shown.row.line, row.width.saturating_sub(2));
    }
    if let Some(progress) = reader.progress() {
        let length = (area.height / 8).max(1);
        let top = area.y + (f64::from(area.height - length) * progress).round() as u16;
        for y in top..top + length {
            buffer[(area.right() - 1, y)].set_symbol("▐").set_style(theme.rule());
        }
    }
}
