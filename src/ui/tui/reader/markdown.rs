//! Drawing Markdown. Raw HTML is shown as the text that it is.

use std::mem;

use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, Parser, Tag, TagEnd};
use ratatui::style::Style;

use super::canvas::Canvas;
use super::table;
use crate::features::present::{fence_language, markdown::OPTIONS};
use crate::ui::tui::styled::Styled;

/// Lists and quotes nested deeper than this are indented no further.
const MAX_DEPTH: usize = 8;

/// `first` goes before the first row, and `rest` before all others.
pub fn draw(canvas: &mut Canvas, first: Styled, rest: Styled, text: &str, base: Style) {
    let indents = vec![Indent { first: Some(first), rest }];
    let mut writer = Writer { canvas, indents, styles: vec![base], state: State::default() };
    for event in Parser::new_ext(text, OPTIONS) {
        writer.event(event);
    }
    writer.end_line();
}

/// The code blocks of a message, each with its language.
pub fn code_blocks(text: &str) -> Vec<(String, String)> {
    let mut blocks = Vec::<(String, String)>::new();
    let mut inside = false;
    for event in Parser::new_ext(text, OPTIONS) {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                blocks.push((language(&kind), String::new()));
                inside = true;
            }
            Event::End(TagEnd::CodeBlock) => inside = false,
            Event::Text(text) if inside => {
                if let Some((_, code)) = blocks.last_mut() {
                    code.push_str(&text);
                }
            }
            _ => {}
        }
    }
    blocks
}

fn language(kind: &CodeBlockKind) -> String {
    match kind {
        CodeBlockKind::Fenced(info) => fence_language(info).to_owned(),
        CodeBlockKind::Indented => String::new(),
    }
}

struct Indent {
    /// A bullet, until it has been drawn.
    first: Option<Styled>,
    rest: Styled,
}

#[derive(Default)]
struct State {
    line: Styled,
    /// Whether an empty row comes before the next row.
    spaced: bool,
    /// The next number of each open list, if it is numbered.
    lists: Vec<Option<u64>>,
    /// The target of each open link, and where its text starts.
    links: Vec<(String, usize)>,
    code: Option<(String, String)>,
    table: Option<(Vec<Alignment>, Vec<Vec<Styled>>)>,
}

struct Writer<'a, 'c> {
    canvas: &'a mut Canvas<'c>,
    indents: Vec<Indent>,
    styles: Vec<Style>,
    state: State,
}

impl Writer<'_, '_> {
    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn push_style(&mut self, style: Style) {
        self.styles.push(self.style().patch(style));
    }

    fn hanging(&self) -> Styled {
        self.indents.iter().take(MAX_DEPTH).fold(Styled::default(), |all, indent| all.then(&indent.rest))
    }

    fn space(&mut self) {
        if mem::take(&mut self.state.spaced) {
            self.canvas.put(self.hanging(), false);
        }
    }

    /// What goes before the next row and before those that it wraps into.
    fn prefixes(&mut self) -> (Styled, Styled) {
        self.space();
        let bullets = self
            .indents
            .iter_mut()
            .take(MAX_DEPTH)
            .map(|indent| indent.first.take().unwrap_or_else(|| indent.rest.clone()));
        (bullets.fold(Styled::default(), |all, bullet| all.then(&bullet)), self.hanging())
    }

    fn end_line(&mut self) {
        if !self.state.line.is_empty() {
            let (first, rest) = self.prefixes();
            let line = mem::take(&mut self.state.line);
            self.canvas.wrap(&first, &rest, line, Style::new());
        }
    }

    fn end_block(&mut self) {
        self.end_line();
        self.state.spaced = true;
    }

    fn event(&mut self, event: Event) {
        let theme = self.canvas.theme;
        let style = self.style();
        match (event, &mut self.state.code) {
            (Event::Start(tag), _) => self.start(tag),
            (Event::End(tag), _) => self.end(tag),
            (Event::Text(text), Some((_, code))) => code.push_str(&text),
            (Event::Html(text), _) => {
                self.state.line.push(text.trim_end_matches('\n'), style);
                self.end_line();
            }
            (Event::Text(text) | Event::InlineHtml(text), _) => self.state.line.push(&text, style),
            (Event::Code(text), _) => self.state.line.push(&text, style.patch(theme.inline_code())),
            // Agents and people mean the line breaks that they write.
            (Event::SoftBreak | Event::HardBreak, _) => self.end_line(),
            (Event::TaskListMarker(true), _) => self.state.line.push("✓ ", theme.good()),
            (Event::TaskListMarker(false), _) => self.state.line.push("○ ", theme.faint()),
            (Event::Rule, _) => {
                self.end_line();
                self.state.line = Styled::new(&"─".repeat((self.canvas.width() / 3).max(1)), theme.rule());
                self.end_block();
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        let theme = self.canvas.theme;
        if matches!(
            tag,
            Tag::BlockQuote(_) | Tag::CodeBlock(_) | Tag::List(_) | Tag::Item | Tag::Table(_) | Tag::Heading { .. }
        ) {
            self.end_line();
        }
        match tag {
            Tag::Heading { level: HeadingLevel::H1, .. } => self.push_style(theme.accent().bold().underlined()),
            Tag::Heading { level: HeadingLevel::H2 | HeadingLevel::H3, .. } => self.push_style(theme.accent().bold()),
            Tag::Heading { .. } | Tag::Strong | Tag::TableHead => self.push_style(Style::new().bold()),
            Tag::Emphasis => self.push_style(Style::new().italic()),
            Tag::Strikethrough => self.push_style(Style::new().crossed_out()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.state.links.push((dest_url.to_string(), self.state.line.text().len()));
                self.push_style(Style::new().underlined());
            }
            Tag::BlockQuote(_) => {
                self.space();
                self.indents.push(Indent { first: None, rest: Styled::new("▎ ", theme.faint()) });
                self.push_style(Style::new().italic());
            }
            Tag::List(first) => self.state.lists.push(first),
            Tag::Item => {
                self.space();
                let depth = self.state.lists.len();
                let bullet = match self.state.lists.last_mut() {
                    Some(Some(next)) => format!("{}. ", mem::replace(next, next.saturating_add(1))),
                    _ if depth % 2 == 1 => "• ".to_owned(),
                    _ => "◦ ".to_owned(),
                };
                let bullet = Styled::new(&bullet, theme.faint());
                self.indents.push(Indent { rest: Styled::spaces(bullet.width()), first: Some(bullet) });
            }
            Tag::CodeBlock(kind) => self.state.code = Some((language(&kind), String::new())),
            Tag::Table(alignments) => self.state.table = Some((alignments, vec![Vec::new()])),
            Tag::TableRow => {
                if let Some((_, rows)) = &mut self.state.table {
                    rows.push(Vec::new());
                }
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        if matches!(
            tag,
            TagEnd::Heading(_)
                | TagEnd::Strong
                | TagEnd::TableHead
                | TagEnd::Emphasis
                | TagEnd::Strikethrough
                | TagEnd::Link
                | TagEnd::Image
                | TagEnd::BlockQuote(_)
        ) {
            self.styles.pop();
        }
        match tag {
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock => self.end_block(),
            TagEnd::Link | TagEnd::Image => {
                let (target, start) = self.state.links.pop().unwrap_or_default();
                // Codex links each file that it names to the file's full path.
                let label = self.state.line.text().get(start..).unwrap_or_default();
                if label.is_empty()
                    || !target.contains(label.split(':').next().unwrap_or(label))
                    || (target.contains("://") && !label.contains('.'))
                {
                    self.state.line.push(&format!(" ({target})"), self.canvas.theme.faint());
                }
            }
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.end_line();
                self.indents.pop();
            }
            TagEnd::List(_) => {
                self.state.lists.pop();
                self.state.spaced |= self.state.lists.is_empty();
            }
            TagEnd::CodeBlock => {
                let (first, rest) = self.prefixes();
                let (language, code) = self.state.code.take().unwrap_or_default();
                self.canvas.code(&first, &rest, &language, &code);
                self.end_block();
            }
            TagEnd::TableCell => {
                let cell = mem::take(&mut self.state.line);
                if let Some((_, rows)) = &mut self.state.table
                    && let Some(row) = rows.last_mut()
                {
                    row.push(cell);
                }
            }
            TagEnd::Table => {
                let (first, rest) = self.prefixes();
                let (alignments, rows) = self.state.table.take().unwrap_or_default();
                table::draw(self.canvas, first, &rest, &alignments, rows);
                self.end_block();
            }
            _ => {}
        }
    }
}
