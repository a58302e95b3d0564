//! Drawing what running sessions are doing: a mark in the list, counts in the top bar, and a line in the header.

use crate::features::present;
use crate::index::Entry;
use crate::model::status::Status;
use crate::ui::tui::app::App;
use crate::ui::tui::styled::Styled;
use crate::ui::tui::theme::Theme;

/// A quota is drawn as a warning from this share on.
const NEARLY_USED_PERCENT: f64 = 80.0;

/// The shapes differ, so that the marks work without color.
fn marked(theme: Theme, status: Status, text: &str) -> Styled {
    let (mark, style) = match status {
        Status::Waiting => ('◆', theme.warning()),
        Status::Limited => ('⊘', theme.bad()),
        Status::Working => ('●', theme.good()),
        Status::Idle => ('○', theme.faint()),
    };
    Styled::new(&format!("{mark} {text}"), style)
}

/// Returns the mark of a row and a space, or two spaces if it has none.
pub fn mark(app: &App, row: usize) -> Styled {
    let shown = app.marked_session(row).and_then(|id| app.statuses.status(id));
    shown.map_or(Styled::spaces(2), |status| marked(app.setup.theme, status, ""))
}

/// Counts the sessions of each status. On a narrow screen, only the first count keeps its word.
pub fn counts(app: &App, is_narrow: bool) -> Styled {
    let is_listed = |id| {
        let is_headless = app.list.results.catalog.entry(id).is_some_and(|entry| entry.headless);
        !is_headless || app.request.toggles.headless
    };
    let mut counts = Vec::new();
    for status in Status::ALL {
        let count = app.statuses.sessions.iter().filter(|(id, live)| live.status == status && is_listed(**id)).count();
        if count > 0 {
            let has_word = !is_narrow || counts.is_empty();
            let text = if has_word { format!("{count} {}", status.name()) } else { count.to_string() };
            counts.push(marked(app.setup.theme, status, &text));
        }
    }
    Styled::joined(counts, &Styled::spaces(2))
}

/// Returns the session's status, and how much of its quotas its account has used.
pub fn description(app: &App, entry: &Entry) -> Styled {
    let theme = app.setup.theme;
    let mut parts = Vec::new();
    if let Some(live) = app.statuses.get(entry.id) {
        parts.push(marked(theme, live.status, &present::status::describe(live, app.now)));
    }
    for quota in app.statuses.quotas.get(&entry.store).into_iter().flatten() {
        let style = if quota.used_percent >= NEARLY_USED_PERCENT { theme.warning() } else { theme.faint() };
        parts.push(Styled::new(&present::status::quota(quota), style));
    }
    Styled::joined(parts, &Styled::new(" · ", theme.rule()))
}
