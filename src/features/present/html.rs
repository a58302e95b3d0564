//! A session as one HTML file that loads nothing and runs nothing.

use std::io::{self, Write};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd, html};

use super::{details, human, input_text, markdown, speaker, syntax};
use crate::features::privacy::View;
use crate::index::Entry;
use crate::model::session::{Call, Session, TurnKind, text};

const STYLE: &str = include_str!("../../../assets/export.css");
/// Highlighting is slow, so only this many bytes of code get it.
const MAX_HIGHLIGHTED_BYTES: usize = 200_000;

pub fn write(out: &mut dyn Write, view: &View, entry: &Entry, session: &Session) -> io::Result<()> {
    let title = escaped(entry.title());
    write!(
        out,
        "<!DOCTYPE html>\n<html>\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n<h1>{title}</h1>\n<dl>\n"
    )?;
    for (label, value) in details(view.environment(), entry, session) {
        writeln!(out, "<dt>{label}</dt><dd>{}</dd>", escaped(&value))?;
    }
    writeln!(out, "</dl>")?;
    Page { out, view, highlighted_bytes: 0 }.turns(entry, session)?;
    writeln!(out, "</body>\n</html>")
}

fn escaped(raw: &str) -> String {
    let mut safe = String::new();
    html::push_html(&mut safe, [Event::Text(text::strip_controls(raw).into())].into_iter());
    safe
}

struct Page<'a> {
    out: &'a mut dyn Write,
    view: &'a View<'a>,
    highlighted_bytes: usize,
}

impl Page<'_> {
    fn turns(&mut self, entry: &Entry, session: &Session) -> io::Result<()> {
        for (number, turn) in session.turns.iter().enumerate() {
            let (class, body) = match turn.kind {
                TurnKind::Reply => ("reply", self.markdown(&turn.text)),
                TurnKind::Compaction | TurnKind::Report => ("notice", self.markdown(&turn.text)),
                TurnKind::Notice => ("notice", format!("<p class=\"typed\">{}</p>", escaped(&turn.text))),
                TurnKind::Shell => ("prompt", self.code("", &format!("$ {}", turn.text))),
                _ => (
                    "prompt",
                    format!("<p class=\"typed\">{}{}</p>", escaped(&turn.text), " [image]".repeat(turn.images)),
                ),
            };
            writeln!(self.out, "<section class=\"{class}\">")?;
            if super::needs_heading(&session.turns, number) {
                let inherited = if number < session.about.inherited.turns { " · inherited" } else { "" };
                let time = turn.time.map(human::date).unwrap_or_default();
                writeln!(self.out, "<header>{} <time>{time}{inherited}</time></header>", speaker(entry, turn))?;
            }
            if !turn.reasoning.is_empty() {
                let reasoning = self.markdown(&turn.reasoning);
                writeln!(self.out, "<details class=\"reasoning\"><summary>Reasoning</summary>{reasoning}</details>")?;
            }
            writeln!(self.out, "{body}")?;
            for call in turn.actions() {
                self.call(entry, call)?;
            }
            writeln!(self.out, "</section>")?;
        }
        Ok(())
    }

    fn call(&mut self, entry: &Entry, call: &Call) -> io::Result<()> {
        let name = escaped(&call.name);
        let subject = escaped(&text::one_line(&super::subject(entry, call), 160));
        let failed = if call.failed { " <span class=\"Removed\">failed</span>" } else { "" };
        let input = input_text(call);
        let input = self.code(input.language, &input.text);
        let output = call.output.as_ref().map(|body| body.text()).unwrap_or_default();
        let output = self.code("", &output);
        write!(self.out, "<details class=\"call\"><summary><b>{name}</b> {subject}{failed}</summary>{input}{output}")?;
        if let Some((subagent, session)) = super::subagent(self.view, entry, call) {
            self.turns(&subagent, &session)?;
        }
        writeln!(self.out, "</details>")
    }

    fn code(&mut self, language: &str, code: &str) -> String {
        let code = text::strip_controls(code.trim_end());
        if !language.is_empty() {
            self.highlighted_bytes += code.len();
        }
        let tokens =
            if self.highlighted_bytes <= MAX_HIGHLIGHTED_BYTES { syntax::tokens(language, &code) } else { Vec::new() };
        let mut marked = String::new();
        let mut at = 0;
        for (range, token) in tokens {
            marked += &format!(
                "{}<span class=\"{token:?}\">{}</span>",
                escaped(&code[at..range.start]),
                escaped(&code[range.clone()])
            );
            at = range.end;
        }
        if code.is_empty() { marked } else { format!("<pre><code>{marked}{}</code></pre>\n", escaped(&code[at..])) }
    }

    /// Renders Markdown, but only its formatting. Tags, links and images in a message are shown as plain text.
    fn markdown(&mut self, message: &str) -> String {
        let message = text::strip_controls(message);
        let mut link_targets = Vec::new();
        // Inside a code block, this holds its info string and its text so far.
        let mut code = None;
        let mut events = Vec::new();
        for event in Parser::new_ext(&message, markdown::OPTIONS) {
            match (event, &mut code) {
                (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                    code = Some((info.to_string(), String::new()))
                }
                (Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock), _) => code = Some(Default::default()),
                (Event::Text(text) | Event::Html(text), Some((_, code))) => code.push_str(&text),
                (Event::End(TagEnd::CodeBlock | TagEnd::HtmlBlock), _) => {
                    let (info, code) = code.take().unwrap_or_default();
                    events.push(Event::Html(self.code(super::fence_language(&info), &code).into()));
                }
                (Event::Html(text) | Event::InlineHtml(text), _) => events.push(Event::Text(text)),
                (Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }), _) => {
                    link_targets.push(dest_url)
                }
                (Event::End(TagEnd::Link | TagEnd::Image), _) => {
                    let target = link_targets
                        .pop()
                        .filter(|target| !matches!(events.last(), Some(Event::Text(text)) if text == target));
                    events.extend(target.map(|target| Event::Text(format!(" ({target})").into())));
                }
                (Event::TaskListMarker(done), _) => events.push(Event::Text(if done { "☑ " } else { "☐ " }.into())),
                (Event::SoftBreak, _) => events.push(Event::HardBreak),
                (event, _) => events.push(event),
            }
        }
        let mut page = String::new();
        html::push_html(&mut page, events.into_iter());
        // An entity such as `&#27;` has by now become the character that it names.
        text::strip_controls(&page).into_owned()
    }
}
