//! A session as a Markdown document. Each message is in a quote or a code fence, so that it cannot affect what follows
//! it.

use std::io::{self, Write};

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::{details, input_text, speaker};
use crate::features::privacy::View;
use crate::index::Entry;
use crate::model::session::{Call, Session, TurnKind, text};

/// The extensions that agents write.
pub const OPTIONS: Options =
    Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);

pub fn write(out: &mut dyn Write, view: &View, entry: &Entry, session: &Session) -> io::Result<()> {
    writeln!(out, "# {}\n", escaped(entry.title()))?;
    for (label, value) in details(view.environment(), entry, session) {
        writeln!(out, "- **{label}:** {}", escaped(&text::one_line(&value, 2000)))?;
    }
    write_turns(out, view, entry, session, 2)
}

fn write_turns(out: &mut dyn Write, view: &View, entry: &Entry, session: &Session, level: usize) -> io::Result<()> {
    for (number, turn) in session.turns.iter().enumerate() {
        if super::needs_heading(&session.turns, number) {
            let whose = if entry.is_subagent() { "Sub-agent: " } else { "" };
            let inherited = if number < session.about.inherited.turns { " (inherited)" } else { "" };
            writeln!(out, "\n{} {whose}{}{inherited}", "#".repeat(level.min(6)), speaker(entry, turn))?;
        }
        if !turn.reasoning.is_empty() {
            write!(out, "\n*Reasoning*\n{}", quoted(&turn.reasoning))?;
        }
        let body = if turn.kind == TurnKind::Shell {
            fenced("console", &format!("$ {}", turn.text))
        } else {
            quoted(&turn.text)
        };
        write!(out, "{body}{}", "\n*\\[image\\]*\n".repeat(turn.images))?;
        for call in turn.actions() {
            write_call(out, call)?;
            if let Some((subagent, session)) = super::subagent(view, entry, call) {
                write_turns(out, view, &subagent, &session, level + 1)?;
                writeln!(out, "\n*End of the sub-agent*")?;
            }
        }
    }
    Ok(())
}

fn write_call(out: &mut dyn Write, call: &Call) -> io::Result<()> {
    let input = input_text(call);
    let failed = if call.failed { " (failed)" } else { "" };
    writeln!(out, "\n**{}**{failed}", escaped(&text::one_line(&call.name, 200)))?;
    let output = call.output.as_ref().map(|body| body.text()).unwrap_or_default();
    write!(out, "{}{}", fenced(input.language, &input.text), fenced("text", &output))
}

fn escaped(line: &str) -> String {
    let special = |character: char| "\\`*[]<>&#|~$!".contains(character);
    let mut escaped = String::new();
    for (at, character) in line.char_indices() {
        // Inside a word, an underscore means nothing.
        let inside_word =
            || line[..at].ends_with(char::is_alphanumeric) && line[at + 1..].starts_with(char::is_alphanumeric);
        if special(character) || (character == '_' && !inside_word()) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// Puts code in a fence that is longer than any run of backticks in it.
fn fenced(language: &str, code: &str) -> String {
    let code = text::strip_controls(code);
    let longest = code.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    if code.trim().is_empty() { String::new() } else { format!("\n{fence}{language}\n{}\n{fence}\n", code.trim_end()) }
}

/// Puts a message in a block quote, which keeps its formatting. If a viewer would run or fetch any of it, the message
/// goes in a code fence instead.
fn quoted(message: &str) -> String {
    let lines: String = text::strip_controls(message)
        .trim_end()
        .lines()
        .map(|line| format!("> {line}").trim_end_matches(' ').to_owned() + "\n")
        .collect();
    let mut parser = Parser::new_ext(&lines, OPTIONS);
    let defines_links = parser.reference_definitions().iter().next().is_some();
    let has_active_content = parser.any(|event| match event {
        Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => true,
        Event::Start(Tag::Link { dest_url, .. }) => {
            dest_url.split_once(':').is_some_and(|(scheme, _)| !scheme.contains('/') && !scheme.starts_with("http"))
        }
        _ => false,
    });
    if lines.is_empty() {
        lines
    } else if has_active_content || defines_links {
        fenced("markdown", message)
    } else {
        format!("\n{lines}")
    }
}
