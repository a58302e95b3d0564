//! The query line at the top, and the status line at the bottom.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::Widget;
use tui_textarea::TextArea;

use super::{put, status};
use crate::features::present::human;
use crate::model::status::Status::Limited;
use crate::ui::tui::app::App;
use crate::ui::tui::event::{Embedding, Indexing, Status};
use crate::ui::tui::keys::{Action, Context};
use crate::ui::tui::layout::Panes;
use crate::ui::tui::styled::Styled;
use crate::ui::tui::theme::Theme;

pub fn draw(buffer: &mut Buffer, app: &App, panes: &Panes) {
    let theme = app.setup.theme;
    let width = usize::from(panes.status.width);
    let typing = app.context() == Context::List;
    let prompt = Styled::new(" ❯ ", if typing { theme.accent().bold() } else { theme.faint() });
    draw_box(buffer, panes.query, prompt, &app.query, typing, list_summary(app, width));
    for row in [panes.rule, panes.lower_rule] {
        put(buffer, row, [Styled::new(&"─".repeat(width), theme.rule())]);
    }
    draw_status(buffer, app, panes.status);
}

pub fn draw_status(buffer: &mut Buffer, app: &App, area: Rect) {
    let theme = app.setup.theme;
    let width = usize::from(area.width);
    let status = match &app.status {
        Some(Status::Done(message)) => Styled::new(&format!("✓ {message} "), theme.good()),
        Some(Status::Problem(message)) => Styled::new(&format!("✗ {message} "), theme.bad()),
        None => progress(app),
    };
    match &app.find {
        Some(find) => draw_box(buffer, area, Styled::new(" / ", theme.accent().bold()), find, true, status),
        None if app.status.is_some() => put(buffer, area, [Styled::spaces(1).then(&status)]),
        None => put(buffer, area, [hints(app, width.saturating_sub(status.width() + 1)).beside(&status, width)]),
    }
}

pub fn draw_box(buffer: &mut Buffer, area: Rect, prompt: Styled, text: &TextArea, focused: bool, right: Styled) {
    let width = usize::from(area.width);
    let left = prompt.width() as u16;
    let right = right.cut(width * 2 / 3);
    let inner = Rect { x: area.x + left, width: area.width.saturating_sub(left + right.width() as u16 + 1), ..area };
    put(buffer, area, [prompt.beside(&right, width)]);
    if inner.is_empty() {
        return;
    }
    if focused {
        text.render(inner, buffer);
    } else {
        put(buffer, inner, [Styled::new(&text.lines().concat(), Style::new())]);
    }
}

/// What the list is narrowed to, and how long it is.
fn list_summary(app: &App, width: usize) -> Styled {
    let theme = app.setup.theme;
    let results = &app.list.results;
    let toggles = app.request.toggles;
    let all = results.sessions;
    let shown =
        if results.is_snapshot() { all - results.hidden_headless } else { results.found.len() + results.folded };
    let count = match results.remaining {
        0 if shown == all => human::count(all, "session"),
        0 => format!("{shown} of {all}"),
        more => format!("up to {} of {all}", shown + more),
    };
    let chosen = |text: Option<&str>| Styled::new(text.unwrap_or_default(), theme.accent());
    let if_wide = |text: &str, shown: bool| Styled::new(if shown && width >= 80 { text } else { "" }, theme.faint());
    let counts = status::counts(app, width < 100);
    let has_room = counts.is_empty() || width >= 180;
    let parts = [
        counts,
        Styled::new(if app.setup.demo { "demo" } else { "" }, theme.warning()),
        chosen(results.project.as_deref()),
        if_wide("all projects", has_room && results.project.is_none() && app.setup.filter_label.is_empty()),
        chosen(Some(&app.setup.filter_label)),
        chosen(toggles.agent),
        chosen(toggles.headless.then_some("with headless")),
        if_wide(&format!("{} headless hidden", results.hidden_headless), has_room && results.hidden_headless > 0),
        Styled::new(&count, theme.faint()),
    ];
    Styled::joined(parts, &Styled::new(" · ", theme.rule())).and(" ", Style::new())
}

/// The most important thing that is going on, for the right end of the status line.
fn progress(app: &App) -> Styled {
    let theme = app.setup.theme;
    if app.reading
        && let Some((at, all)) = app.preview.reader.as_ref().and_then(|reader| reader.hit_count())
    {
        Styled::new(&format!("hit {at} of {all} "), theme.warning())
    } else if app.is_preparing_resume() {
        Styled::new("preparing… ", theme.faint())
    } else if let Some(label) = app.memory_jobs.front() {
        Styled::new(&format!("{label}… "), theme.accent())
    } else if let Indexing::Reading { done, total } = app.indexing {
        progress_bar(theme, "indexing", done, total)
    } else if app.indexing == Indexing::Waiting {
        Styled::new("another process is indexing ", theme.faint())
    } else if app.list.results.searching {
        Styled::new("searching… ", theme.faint())
    } else if let Embedding::Downloading { done, total } = app.embedding {
        let label = if total == 0 {
            "preparing the model… ".to_owned()
        } else {
            format!("downloading the model: {} of {} ", human::size(done), human::size(total))
        };
        Styled::new(&label, theme.accent())
    } else if let Embedding::Running(coverage) = app.embedding {
        progress_bar(theme, "embedding", coverage.done, coverage.total)
    } else if let Some(what) = app.failing {
        Styled::new(&format!("{what} is failing: see `everywhere doctor` "), theme.warning())
    } else if let Some(commits @ 1..) = app.unpushed {
        Styled::new(&format!("↑ {commits} not pushed "), theme.warning())
    } else if app.expiring > 0 {
        let sessions = human::count(app.expiring, "session");
        Styled::new(&format!("{sessions} about to be deleted: see `everywhere doctor` "), theme.warning())
    } else {
        Styled::default()
    }
}

fn progress_bar(theme: Theme, label: &str, done: usize, total: usize) -> Styled {
    let filled = done * 10 / total.max(1);
    let bar = Styled::new(&"━".repeat(filled), theme.accent()).and(&"─".repeat(10 - filled), theme.rule());
    Styled::new(&format!("{label} "), theme.faint()).then(&bar).and(&format!(" {done}/{total} "), theme.faint())
}

/// As many hints as fit. Those for going back, for the palette and for help are the last to go.
fn hints(app: &App, width: usize) -> Styled {
    let theme = app.setup.theme;
    let keymap = &app.setup.keymap;
    let has_choice = app.menu.as_ref().is_some_and(|menu| menu.choice().is_some() || menu.prompt.is_some());
    let bindings = keymap.of(app.context()).chain(keymap.of(Context::Anywhere).filter(|_| app.menu.is_none()));
    let is_limited = app.list.current().is_some_and(|(entry, _)| app.statuses.status(entry.id) == Some(Limited));
    let applies = |action| match action {
        Action::Choose => has_choice,
        Action::Rescue => is_limited,
        _ => true,
    };
    let hinted = bindings.filter(|(binding, _)| !binding.hint.is_empty() && applies(binding.action));
    let mut hints: Vec<(Action, Styled)> = hinted
        .filter_map(|(binding, keys)| {
            let key = Styled::new(&keys.first()?.short(), theme.accent());
            Some((binding.action, key.and(" ", Style::new()).and(binding.hint, theme.faint())))
        })
        .collect();
    while hints.iter().map(|(_, hint)| hint.width() + 2).sum::<usize>() > width
        && let Some(last) =
            hints.iter().rposition(|(action, _)| !matches!(action, Action::Back | Action::Palette | Action::Help))
    {
        hints.remove(last);
    }
    Styled::spaces(1).then(&Styled::joined(hints.into_iter().map(|(_, hint)| hint), &Styled::spaces(2)))
}
