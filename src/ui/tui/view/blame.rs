//! A blamed file: its code, a gutter of the sessions that wrote it, and what was said about the cursor's line.

use ratatui::buffer::Buffer;
use ratatui::style::Style;

use super::{bars, put};
use crate::features::blame::{Source, short_hash};
use crate::features::present::columns::fitting;
use crate::features::present::human;
use crate::model::session::text::one_line;
use crate::ui::tui::app::App;
use crate::ui::tui::blame::{BlamePanes, BlamedFile};
use crate::ui::tui::styled::Styled;
use crate::ui::tui::theme::Theme;

/// No screen shows more of a line than this, and styling all of a minified one would slow every frame.
const MAX_LINE_BYTES: usize = 4000;
const MAX_GUTTER_WIDTH: usize = 44;
const LABEL_WIDTH: usize = 8;

pub fn draw(buffer: &mut Buffer, app: &App, file: &BlamedFile) {
    let theme = app.setup.theme;
    let panes = BlamePanes::new(app.size);
    let width = usize::from(app.size.width);
    let name = Styled::new(&file.target.name, Style::new().bold()).cut_start(width / 2);
    let summary = Styled::new(&file.summary, theme.faint()).cut(width / 2).and(" ", Style::new());
    put(buffer, panes.title, [Styled::spaces(1).then(&name).beside(&summary, width)]);
    for rule in panes.rules {
        put(buffer, rule, [Styled::new(&"─".repeat(width), theme.rule())]);
    }
    put(buffer, panes.code, (file.top..file.lines.len()).map(|line| row(app, file, line)));
    put(buffer, panes.detail, detail(theme, file, width, panes.detail.height.into()));
    bars::draw_status(buffer, app, panes.status);
}

fn row(app: &App, file: &BlamedFile, line: usize) -> Styled {
    let theme = app.setup.theme;
    let width = usize::from(app.size.width);
    let source = file.source_at(line);
    let current = file.source_at(file.cursor);
    let session = |source: Option<&Source>| source.map(|source| source.entry.root);
    let is_current = session(source) == session(current);
    let starts_session = line == file.top || session(source) != session(file.source_at(line - 1));
    let label = match source {
        Some(source) if starts_session => label(app, source, is_current),
        // Another edit of the same session is labeled with its prompt.
        Some(source) if file.starts_source(line) => {
            let prompt = one_line(source.prompt.as_deref().unwrap_or_default(), MAX_GUTTER_WIDTH);
            Styled::spaces(12).and(&format!("· {prompt}"), theme.rule())
        }
        _ => Styled::default(),
    };
    // The bar is thick for all lines of the cursor's session.
    let bar = match source {
        Some(source) => Styled::new(if is_current { "▌" } else { "▎" }, theme.agent(source.entry.agent)),
        None => Styled::spaces(1),
    };
    let digits = file.lines.len().to_string().len();
    let is_cursor = line == file.cursor;
    let number =
        Styled::new(&format!("{:>digits$} ", line + 1), if is_cursor { theme.accent() } else { theme.faint() });
    let gutter = Styled::new(if is_cursor { "❯" } else { " " }, theme.accent()).then(&label);
    let gutter = gutter.padded((width * 3 / 10).min(MAX_GUTTER_WIDTH)).and(" ", Style::new()).then(&bar);
    let row = gutter.then(&number).then(&code(theme, file, line)).padded(width);
    if is_cursor { row.on(theme.selected()) } else { row }
}

fn label(app: &App, source: &Source, is_current: bool) -> Styled {
    let theme = app.setup.theme;
    let entry = &source.entry;
    Styled::new(&format!("{:<6} ", entry.cli()), theme.agent(entry.agent))
        .and(&format!("{:>4} ", human::age(source.time, app.now)), theme.faint())
        .and(&source.title, if is_current { Style::new() } else { theme.faint() })
}

fn code(theme: Theme, file: &BlamedFile, line: usize) -> Styled {
    let content = &file.target.content;
    let range = &file.lines[line];
    let end = content.floor_char_boundary(range.end.min(range.start + MAX_LINE_BYTES));
    let mut styled = Styled::default();
    let mut at = range.start;
    let tokens = &file.tokens[file.tokens.partition_point(|(token, _)| token.start < range.start)..];
    for (span, token) in tokens.iter().take_while(|(span, _)| span.start < end) {
        styled.push(&content[at..span.start], Style::new());
        at = span.end.min(end);
        styled.push(&content[span.start..at], theme.token(*token));
    }
    styled.push(&content[at..end], Style::new());
    styled.slice(fitting(styled.text(), file.left)..styled.text().len())
}

/// Describes the cursor's line in `height` rows: one for the session, and half of the others each for prompt and reply.
fn detail(theme: Theme, file: &BlamedFile, width: usize, height: usize) -> Vec<Styled> {
    let Some(run) = file.run_at(file.cursor) else { return Vec::new() };
    let commit = run.commit.map(|commit| format!("commit {}", short_hash(commit)));
    let Some(source) = file.blame.source_of(run) else {
        let facts = Vec::from_iter(["No session wrote this line".to_owned()].into_iter().chain(commit));
        return vec![Styled::new(&format!(" {}", facts.join(" · ")), theme.faint())];
    };
    let facts = Vec::from_iter(source.time.map(human::date).into_iter().chain(commit));
    let agent = Styled::new(source.entry.cli(), theme.agent(source.entry.agent));
    let facts = agent.and(&format!(" · {} ", facts.join(" · ")), theme.faint()).cut(width * 2 / 3);
    let mut rows = vec![Styled::spaces(1).and(&source.title, Style::new().bold()).beside(&facts, width)];
    let columns = width.saturating_sub(LABEL_WIDTH + 1).max(1);
    for (label, quoted) in [(" Prompt", &source.prompt), (" Agent", &source.reply)] {
        let Some(quoted) = quoted else { continue };
        let quoted = Styled::new(&one_line(quoted, columns * height), Style::new());
        let wrapped = quoted.rows(columns, columns);
        let count = wrapped.len().min(height / 2);
        for (number, range) in wrapped[..count].iter().enumerate() {
            // The last row takes all that is left, and so is cut with a mark.
            let end = if number + 1 == count { quoted.text().len() } else { range.end };
            let label = Styled::new(if number == 0 { label } else { "" }, theme.faint()).padded(LABEL_WIDTH);
            rows.push(label.then(&quoted.slice(range.start..end).cut(columns)));
        }
    }
    rows
}
