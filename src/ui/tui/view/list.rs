//! Drawing the list of sessions.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::{put, put_wrapped, status};
use crate::features::present::{columns, human};
use crate::index::{Entry, Field};
use crate::model::session::{Origin, Relation};
use crate::model::status::Status;
use crate::search::{self, Hit, WEAK_DIVIDER};
use crate::ui::tui::app::App;
use crate::ui::tui::event::Indexing;
use crate::ui::tui::keys::{Action, Context};
use crate::ui::tui::styled::Styled;

/// How much of a snippet is shown before its first match, where the pane is too narrow for all.
const SNIPPET_LEAD: usize = 12;
/// A branch that would be cut to fewer columns is left out.
const MIN_BRANCH_WIDTH: usize = 12;

pub fn draw(buffer: &mut Buffer, app: &App, area: Rect) {
    let theme = app.setup.theme;
    let list = &app.list;
    let width = usize::from(area.width);
    let results = &list.results;
    if results.found.is_empty() {
        return put_wrapped(buffer, area, empty_list_notes(app));
    }
    let shown = &results.found[list.offset..results.found.len().min(list.offset + list.capacity(area.height))];
    let project_width = shown
        .iter()
        .map(|found| columns::width(results.catalog[found.entry].project_name()))
        .max()
        .unwrap_or(0)
        .min(width / 5);
    let any_saved = shown.iter().any(|found| results.catalog[found.entry].record.is_some());
    let any_status = !app.statuses.sessions.is_empty();
    let mut lines: Vec<Styled> = results
        .remarks
        .iter()
        .take(list.remark_rows())
        .map(|it| Styled::new(&format!("  {it}"), theme.warning()))
        .collect();
    for (at, found) in (list.offset..).zip(shown) {
        let entry = &results.catalog[found.entry];
        if list.divider() == Some(at) {
            lines.push(Styled::new(&format!("  ── {WEAK_DIVIDER}"), theme.warning()).cut(width));
        }
        let selected = at == list.selected;
        let marker =
            Styled::new(if selected { "▌ " } else { "  " }, if app.reading { theme.faint() } else { theme.accent() });
        let agent = Styled::new(entry.cli(), theme.agent(entry.agent)).padded(results.agent_width + 1);
        let project = marked(app, entry.project_name(), theme.faint()).padded(project_width);
        let saved = match (entry.origin, &entry.record) {
            (Origin::Record, _) => "◇ ",
            (_, Some(_)) => "✓ ",
            _ if any_saved => "  ",
            _ => "",
        };
        // The index may be a little behind a working agent.
        let is_working = app.statuses.status(entry.id) == Some(Status::Working);
        let ended = if is_working { Some(app.now) } else { entry.ended };
        let right =
            project.and(&format!(" {:>4} ", human::age(ended, app.now)), theme.faint()).and(saved, theme.good());
        let title = list.given_title_in_row(at).unwrap_or(entry.title());
        let title = marked(app, title, if selected { Style::new().bold() } else { Style::new() });
        let mark = if any_status { status::mark(app, at) } else { Styled::default() };
        let tags: String = list.tags_in_row(at).iter().map(|tag| format!(" #{tag}")).collect();
        let left = marker.clone().then(&mark).then(&agent).then(&badge(app, at)).then(&title).and(&tags, theme.faint());
        let room = width.saturating_sub(left.width() + right.width());
        let first = left.beside(&branch(app, entry, room).then(&right), width);
        let second = (list.rows_each() > 1).then(|| {
            marker.and("  ", Style::new()).then(&snippet(app, entry, found.hits.first(), width.saturating_sub(5)))
        });
        let fill = if selected { theme.selected() } else { Style::new() };
        lines.extend([first].into_iter().chain(second).map(|line| line.padded(width).on(fill)));
    }
    put(buffer, area, lines);
}

/// Returns the branch, if it fits in the room that the title leaves. Short titles are the ones that look alike.
fn branch(app: &App, entry: &Entry, room: usize) -> Styled {
    const GAP: &str = "  ";
    let room = room.saturating_sub(2 * GAP.len());
    match entry.workspace.branch.as_deref() {
        Some(branch) if room >= columns::width(branch).min(MIN_BRANCH_WIDTH) && !entry.title().contains(branch) => {
            marked(app, branch, app.setup.theme.faint().italic()).cut_start(room).and(GAP, Style::new())
        }
        _ => Styled::default(),
    }
}

fn marked(app: &App, text: &str, style: Style) -> Styled {
    let mut text = Styled::new(text, style);
    for range in search::highlights(&app.list.results.terms, text.text()) {
        text.mark(range, app.setup.theme.listed_hit());
    }
    text
}

/// Returns the marks that stand before the title in a row of the list.
fn badge(app: &App, row: usize) -> Styled {
    let list = &app.list;
    let chains = &list.results.chains;
    let session = list.results.found[row].entry;
    let entry = &list.results.catalog[session];
    let earlier = chains.earlier(session).len();
    let chain = match earlier {
        0 if chains.head_of(session) == session => String::new(),
        0 => "│ ".to_owned(),
        _ if list.is_unfolded(session) => "▾ ".to_owned(),
        _ => format!("▸{} ", earlier + 1),
    };
    let is_pinned = list.sessions_in_row(row).into_iter().any(Entry::is_pinned);
    let badge = match entry.parent.map(|parent| parent.relation) {
        _ if entry.headless => "$ ",
        _ if !chain.is_empty() => "",
        Some(Relation::Fork | Relation::Handoff) => "↳ ",
        _ => "",
    };
    let origin = match (entry.origin, entry.machine()) {
        (Origin::Archive, _) => "▣ ".to_owned(),
        (_, machine) => machine.map(|name| format!("@{} ", columns::fit(name, 12))).unwrap_or_default(),
    };
    let theme = app.setup.theme;
    let pin = if is_pinned { "★ " } else { "" };
    Styled::new(&chain, theme.faint()).and(pin, theme.accent()).and(&origin, theme.warning()).and(badge, theme.faint())
}

fn snippet(app: &App, entry: &Entry, hit: Option<&Hit>, width: usize) -> Styled {
    let theme = app.setup.theme;
    let faint = app.setup.theme.faint();
    let Some(hit) = hit.filter(|hit| hit.place != Field::Title) else {
        let project = entry.about().project.as_ref().map(|project| app.setup.environment.abbreviate(project));
        return marked(
            app,
            &[project, entry.about().branch.clone()].into_iter().flatten().collect::<Vec<_>>().join(" · "),
            faint,
        );
    };
    let subagent = if hit.subagent.is_some() { "sub-agent " } else { "" };
    let turn = hit.turn.map(|turn| format!(" #{turn}")).unwrap_or_default();
    let label = Styled::new(&format!("{subagent}{}{turn}: ", hit.place.name()), faint.italic());
    let mut text = Styled::new(&hit.snippet, faint);
    for range in &hit.highlights {
        text.mark(range.clone(), theme.listed_hit());
    }
    let first = hit.highlights.first().cloned().unwrap_or_default();
    if label.width() + columns::width(&hit.snippet[..first.end]) + SNIPPET_LEAD > width && first.start > SNIPPET_LEAD {
        let from = hit.snippet.floor_char_boundary(first.start - SNIPPET_LEAD);
        let from = from + hit.snippet[from..first.start].find(' ').map_or(0, |space| space + 1);
        text = Styled::new("…", faint).then(&text.slice(from..text.text().len()));
    }
    label.then(&text).cut(width)
}

fn empty_list_notes(app: &App) -> Vec<Styled> {
    let theme = app.setup.theme;
    let results = &app.list.results;
    let toggles = app.request.toggles;
    let message = match app.indexing {
        _ if app.is_searching() && !results.searching && results.catalog.is_empty() => "",
        _ if results.searching => "Searching…",
        Indexing::Idle => "No session matches.",
        _ if results.catalog.is_empty() => "Looking for sessions…",
        _ => "No match yet; still indexing.",
    };
    let suggestions = [
        (toggles.this_project, Action::Project, "looks in all projects"),
        (toggles.agent.is_some(), Action::Agent, "goes to the next agent"),
        (results.hidden_headless > 0, Action::Headless, "shows headless runs"),
    ];
    let suggestions = suggestions.into_iter().filter(|(applies, ..)| *applies).map(|(_, action, what)| {
        Styled::new(&app.setup.keymap.key_for(Context::List, action), theme.accent())
            .and(&format!(" {what}"), theme.faint())
    });
    let remarks = results.remarks.iter().map(|remark| Styled::new(remark, theme.warning()));
    [Styled::new(message, theme.faint())].into_iter().chain(suggestions).chain(remarks).collect()
}
