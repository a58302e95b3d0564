//! Making a redacted session fit for any other agent: shortened and repaired. Adapters only write the result.

use serde_json::{Map, Value};
use uuid::Uuid;

use super::fit::{DROPPED, Fit, Kind};
use crate::features::privacy::RedactedSession;
use crate::model::session::handoff::{self, Exchange, Handoff, Message};
use crate::model::session::{Call, Origin, Time, TurnKind, text};

/// Leaves room for a prefix within the 64 characters that the strictest API allows.
const MAX_NAME: usize = 44;

/// What the user should know about a hand-off.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct HandoffReport {
    pub prompts: usize,
    pub calls: usize,
    pub secrets: usize,
    /// The source is under `exclude`, and so the new session is too.
    pub is_excluded: bool,
    /// See [`Fit::losses`].
    pub losses: String,
}

pub fn prepare(source: &RedactedSession, room: usize, now: Time) -> (Handoff, HandoffReport) {
    let entry = source.entry();
    let session = source.session();
    let fit = Fit::new(session, room);
    let mut messages = Vec::<Message>::new();
    let mut carried =
        HandoffReport { losses: fit.losses(), secrets: source.secret_count(), ..HandoffReport::default() };
    let message =
        |from_user, time: Option<Time>, text| Message { from_user, time: time.unwrap_or(now), text, calls: Vec::new() };
    for pieces in fit.pieces.chunk_by(|a, b| a.turn == b.turn) {
        let turn = &session.turns[pieces[0].turn];
        let (said, calls) = pieces.split_at(usize::from(pieces[0].kind != Kind::Input));
        let text = said.first().filter(|piece| piece.limit != DROPPED).map(|piece| {
            let images = if turn.text.contains("[Image") { 0 } else { turn.images };
            let text = text::shortened(&turn.text, piece.limit);
            let text = if text.trim().is_empty() { "[image] ".repeat(images).trim_end().to_owned() } else { text };
            if text.is_empty() { text } else { [handoff::aside(turn.kind).unwrap_or_default(), &text].concat() }
        });
        let mut next = message(
            turn.kind != TurnKind::Reply,
            turn.time.or(messages.last().map(|last| last.time)),
            text.unwrap_or_default(),
        );
        for (call, pair) in turn.calls.iter().zip(calls.chunks(2)).filter(|(_, pair)| pair[0].limit != DROPPED) {
            next.calls.push(exchange(call, pair[0].limit, pair[1].limit));
        }
        carried.prompts += usize::from(turn.kind.is_prompt() && !next.text.is_empty());
        carried.calls += next.calls.len();
        match messages.last_mut() {
            _ if next.text.is_empty() && next.calls.is_empty() => {}
            // Some APIs refuse two replies in a row.
            Some(last) if !last.from_user && !next.from_user && last.calls.is_empty() => {
                last.text.extend(["\n\n", &next.text].into_iter().filter(|_| !next.text.is_empty()));
                last.calls = next.calls;
            }
            _ => messages.push(next),
        }
    }
    if let Some(first) = messages.first().filter(|first| !first.from_user) {
        let opening =
            [handoff::aside(TurnKind::Report).unwrap_or_default(), "The conversation begins in the middle of a task."];
        messages.insert(0, message(true, Some(first.time), opening.concat()));
    }
    let mut note = handoff::note(entry.id, entry.agent.profile().product, !carried.losses.is_empty());
    if entry.origin == Origin::Record {
        note = handoff::from_record(&note, entry.is_summary_only());
    }
    messages.extend([message(true, None, note), message(false, None, handoff::ANSWER.to_owned())]);
    let mut next = now.plus_millis(1);
    for message in messages.iter_mut().rev() {
        message.time = message.time.min(next.plus_millis(-1 - message.calls.len() as i64));
        next = message.time;
    }
    let untitled = || {
        messages.iter().find(|message| !message.text.starts_with("[everywhere")).map(|message| message.text.as_str())
    };
    let title = text::one_line(session.about.name.as_deref().or_else(untitled).unwrap_or(entry.title()), 100);
    (Handoff { title, from: entry.cli(), messages }, carried)
}

fn exchange(call: &Call, input_limit: usize, output_limit: usize) -> Exchange {
    let input = text::shortened_input(&call.input, input_limit);
    let input = match input {
        Value::Object(fields) => fields,
        Value::Null => Map::new(),
        other => Map::from_iter([("input".to_owned(), other)]),
    };
    let output = match call.output.as_ref().map(|body| text::shortened(&body.text(), output_limit)) {
        Some(output) if output.trim().is_empty() => "(no output)".to_owned(),
        output => output.unwrap_or_else(|| "(no result was recorded)".to_owned()),
    };
    let allowed = |character: char| if character.is_ascii_alphanumeric() || character == '-' { character } else { '_' };
    let name: String =
        call.name.chars().map(allowed).take(if call.name.starts_with("mcp__") { 64 } else { MAX_NAME }).collect();
    let name = if name.starts_with(|first: char| first.is_ascii_alphabetic()) { name } else { format!("tool{name}") };
    Exchange {
        id: format!("call_{}", Uuid::new_v4().simple()),
        name,
        kind: call.kind,
        input,
        output,
        failed: call.failed,
    }
}
