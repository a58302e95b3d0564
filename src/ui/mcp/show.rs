//! `show_session`. A page starts at a turn and an offset in it.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::lookup;
use super::page::{self, MAX_BYTES, PREFACE};
use super::tools::Tool;
use crate::features::present::{self, human};
use crate::features::privacy::PrivacyView;
use crate::index::Entry;
use crate::model::session::{Call, Session, Turn, TurnKind, text};

/// How much of a call's output is shown without `full`.
const OUTPUT_CHARS: usize = 300;

#[derive(Deserialize, JsonSchema)]
pub struct ShowSession {
    /// A session's id, its agent's id for it, or the start of either
    id: String,
    /// The turn to start at; the first is 0
    #[serde(default)]
    turn: usize,
    /// Where to go on within that turn, as a page's last line says
    #[serde(default)]
    offset: usize,
    /// Include reasoning, and tool inputs and outputs in full
    #[serde(default)]
    full: bool,
}

impl Tool for ShowSession {
    const NAME: &str = "show_session";
    const DESCRIPTION: &str = "Reads a past session or one of its sub-agents, a page at a time, from any turn.";

    fn run(&self, view: &PrivacyView) -> Result<String> {
        let (entry, session) = view.read(lookup(view, &self.id)?)?;
        let first = self.turn;
        // A turn on another branch is read on to the end of that branch.
        let branch = session.branch_of(first).map(|position| &session.branches[position]);
        let end = branch.map_or(session.turns.len(), |branch| session.turn_numbers(branch).end);
        let last = end.saturating_sub(1);
        ensure!(first <= last, "`turn` is {first}, but the session's last turn is {last}");
        let writer = Writer { view, entry: &entry, session: &session, full: self.full };
        let mut body = String::new();
        let mut next_page = None;
        for number in first..=last {
            let whole = writer.whole_turn(number);
            let offset = if number == first { self.offset } else { 0 };
            ensure!(offset <= whole.len(), "`offset` is {offset}, but turn {number} ends at {}", whole.len());
            let start = whole.floor_char_boundary(offset);
            let rest = &whole[start..];
            let budget = MAX_BYTES - body.len();
            if rest.len() > budget {
                // A turn is split only where the page would otherwise be mostly empty.
                let taken = if budget > MAX_BYTES / 2 { head(rest, budget) } else { "" };
                body += taken;
                next_page = Some((number, start + taken.len()));
                break;
            }
            body += rest;
        }
        let label = page::label(view, &entry);
        let continued = if self.offset > 0 { format!("\n[turn {first}, continued]\n") } else { String::new() };
        let end = match next_page {
            Some((turn, offset)) => format!(
                "For the next page, call again with {{\"turn\": {turn}, \"offset\": {offset}}} and the other arguments unchanged."
            ),
            None if branch.is_some() => {
                "This is the end of a branch that the conversation did not go on from.".to_owned()
            }
            None => "This is the end of the session.".to_owned(),
        };
        Ok(format!("{PREFACE}\n{label}\n{continued}{body}\n[end of the quoted record]\n{end}\n"))
    }
}

/// Returns at most `budget` bytes, up to the end of a line or a word if one is near.
pub fn head(text: &str, budget: usize) -> &str {
    let longest = &text[..text.floor_char_boundary(budget)];
    let near_end = |separator| longest.rfind(separator).filter(|at| longest.len() - at < 500);
    near_end('\n').or_else(|| near_end(' ')).map_or(longest, |at| &longest[..=at])
}

struct Writer<'a> {
    view: &'a PrivacyView<'a>,
    entry: &'a Entry,
    session: &'a Session,
    full: bool,
}

impl Writer<'_> {
    /// Renders a turn. The session's details go with the first turn, since they too may outgrow a page.
    fn whole_turn(&self, number: usize) -> String {
        let mut out = String::new();
        if number == 0 {
            for (label, value) in present::details(self.view.environment(), self.entry, self.session) {
                out += &format!("{label}: {}\n", text::strip_controls(&value));
            }
        }
        if let Some(turn) = self.session.turn(number) {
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
        let branch = if number < self.session.turns.len() { "" } else { ", on another branch" };
        *out += &format!("\n[turn {number}] {speaker}{}{branch}\n", time.unwrap_or_default());
        if self.full && !turn.reasoning.is_empty() {
            quote(out, "  (reasoning) ", &turn.reasoning);
        }
        quote(out, "  ", &turn.text);
        quote(out, "  ", &"[image] ".repeat(turn.images));
        for call in turn.actions() {
            self.call(out, call);
        }
    }

    fn call(&self, out: &mut String, call: &Call) {
        let name = text::one_line(&call.name, 80);
        let subject = text::one_line(&present::subject(self.entry, call), 200);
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
    for line in text.trim_end().lines() {
        out.extend([margin, line, "\n"]);
    }
}
