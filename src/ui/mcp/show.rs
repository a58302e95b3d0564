//! `show_session`. A page starts at a turn and an offset in it.

use crate::features::present::{self, human};
use crate::features::privacy::PrivacyView;
use crate::index::{Entry, LookupError};
use crate::model::session::{Call, Session, Turn, TurnKind, text};
use anyhow::{Result, bail, ensure};

use super::page::{self, PREFACE, ROOM};
use super::tools::Arguments;

/// How much of a call's output is shown without `full`.
const OUTPUT_CHARS: usize = 300;

pub fn session(view: &PrivacyView, arguments: &Arguments) -> Result<String> {
    let (entry, session) = view.read(lookup(view, &arguments.id)?)?;
    let entry = &entry;
    let (first, count) = (arguments.turn, session.turns.len().max(1));
    ensure!(first < count, "`turn` is {first}, but the session's last turn is {}", count - 1);
    let writer = Writer { view, entry, session: &session, full: arguments.full };
    let (mut body, mut next) = (String::new(), None);
    for number in first..count {
        let (whole, offset) = (writer.part(number), if number == first { arguments.offset } else { 0 });
        ensure!(offset <= whole.len(), "`offset` is {offset}, but turn {number} ends at {}", whole.len());
        let start = whole.floor_char_boundary(offset);
        let (rest, room) = (&whole[start..], ROOM - body.len());
        if rest.len() > room {
            // A turn is split only where the page would otherwise be mostly empty.
            let taken = if room > ROOM / 2 { head(rest, room) } else { "" };
            body += taken;
            next = Some((number, start + taken.len()));
            break;
        }
        body += rest;
    }
    let continued = if arguments.offset > 0 { format!("\n[turn {first}, continued]\n") } else { String::new() };
    let end = next.map_or("This is the end of the session.".to_owned(), |(turn, offset)| {
        format!(
            "For the next page, call again with {{\"turn\": {turn}, \"offset\": {offset}}} and the other arguments unchanged."
        )
    });
    Ok(format!("{PREFACE}\n{}\n{continued}{body}\n[end of the quoted record]\n{end}\n", page::label(view, entry)))
}

/// At most `room` bytes, up to the end of a line or a word if one is near.
fn head(text: &str, room: usize) -> &str {
    let most = &text[..text.floor_char_boundary(room)];
    let near = |mark| most.rfind(mark).filter(|at| most.len() - at < 500);
    near('\n').or_else(|| near(' ')).map_or(most, |at| &most[..=at])
}

pub fn lookup<'a>(view: &'a PrivacyView, id: &str) -> Result<&'a Entry> {
    match view.catalog().lookup(id) {
        Err(LookupError::Ambiguous { candidates, .. }) => {
            let some: Vec<String> = candidates.iter().take(10).map(ToString::to_string).collect();
            bail!("{id:?} is the start of {} ids, such as {}; give more of it", candidates.len(), some.join(", "))
        }
        found => Ok(found?),
    }
}

struct Writer<'a> {
    view: &'a PrivacyView<'a>,
    entry: &'a Entry,
    session: &'a Session,
    full: bool,
}

impl Writer<'_> {
    /// A whole turn. The session's details go with the first, since they too may outgrow a page.
    fn part(&self, number: usize) -> String {
        let mut out = String::new();
        if number == 0 {
            for (label, value) in present::details(self.view.environment(), self.entry, self.session) {
                out += &format!("{label}: {}\n", text::strip_controls(&value));
            }
        }
        if let Some(turn) = self.session.turns.get(number) {
            self.turn(&mut out, number, turn);
        }
        out
    }

    fn turn(&self, out: &mut String, number: usize, turn: &Turn) {
        // To a model, "You" would be itself.
        let speaker = match present::speaker(self.entry, turn) {
            _ if turn.kind == TurnKind::Shell => "User, in the shell",
            "You" => "User",
            other => other,
        };
        let time = turn.time.filter(|_| turn.kind.is_prompt()).map(|time| format!(", {}", human::date(time)));
        *out += &format!("\n[turn {number}] {speaker}{}\n", time.unwrap_or_default());
        if self.full && !turn.reasoning.is_empty() {
            quote(out, "  (reasoning) ", &turn.reasoning);
        }
        quote(out, "  ", &turn.text);
        quote(out, "  ", &"[image] ".repeat(turn.images));
        turn.actions().for_each(|call| self.call(out, call));
    }

    fn call(&self, out: &mut String, call: &Call) {
        let (name, subject) =
            (text::one_line(&call.name, 80), text::one_line(&present::subject(self.entry, call), 200));
        *out += &format!("  ▸ {name} {subject}{}\n", if call.failed { " (failed)" } else { "" });
        let output = call.output.as_ref().map(|body| body.text()).unwrap_or_default();
        if self.full {
            quote(out, "    < ", &present::input_text(call).text);
            quote(out, "    > ", &output);
        } else {
            quote(out, "    > ", &text::one_line(&output, OUTPUT_CHARS));
        }
        let subagent = call.subagent.and_then(|id| self.view.catalog().subagent(self.entry, id));
        if let Some(subagent) = subagent {
            *out += &format!("    sub-agent: {}\n", subagent.id);
        }
    }
}

/// The margin keeps what was said from passing for a heading, or for the end of the record.
fn quote(out: &mut String, margin: &str, text: &str) {
    text.trim_end().lines().for_each(|line| out.extend([margin, line, "\n"]));
}
