//! Making a redacted session fit for any other agent: shortened and repaired. Adapters only write the result.

use anyhow::Result;
use serde_json::{Map, Value};
use uuid::Uuid;

use super::Fork;
use super::fit::{DROPPED, Fit, Piece, PieceKind};
use super::unfinished::Unfinished;
use crate::features::privacy::RedactedSession;
use crate::model::session::handoff::{self, Handoff, HandoffCall, HandoffMessage};
use crate::model::session::{Call, Origin, Time, Turn, TurnKind, text};

/// The longest tool name. It leaves room for a prefix within the 64 characters that the strictest API allows.
const MAX_NAME: usize = 44;
const FORK_SUFFIX: &str = " (fork)";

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
    pub unfinished: Option<Unfinished>,
    /// An earlier copy that was never used holds the same, so nothing was written.
    pub is_reused: bool,
}

/// Turns a session into messages of at most about `budget` tokens, and adds a closing note about the hand-off.
pub fn prepare(
    source: &RedactedSession,
    fork: Option<Fork>,
    budget: usize,
    now: Time,
) -> Result<(Handoff, HandoffReport)> {
    let entry = source.entry();
    let session = source.session();
    let turns = fork.unwrap_or(Fork::AtEnd).kept(&session.turns)?;
    let fit = Fit::new(turns, budget);
    let mut messages = Vec::<HandoffMessage>::new();
    let mut report = HandoffReport { losses: fit.losses(), secrets: source.secret_count(), ..HandoffReport::default() };
    for pieces in fit.pieces.chunk_by(|a, b| a.turn == b.turn) {
        let turn = &turns[pieces[0].turn];
        let time = turn.time.or(messages.last().map(|last| last.time)).unwrap_or(now);
        let message = message_of(turn, pieces, time);
        if turn.kind.is_prompt() && !message.text.is_empty() {
            report.prompts += 1;
        }
        report.calls += message.calls.len();
        append(&mut messages, message);
    }
    if let Some(first) = messages.first().filter(|first| !first.from_user) {
        let opening =
            [handoff::aside(TurnKind::Report).unwrap_or_default(), "The conversation begins in the middle of a task."];
        messages
            .insert(0, HandoffMessage { from_user: true, time: first.time, text: opening.concat(), calls: Vec::new() });
    }
    let write_note = if fork.is_some() { handoff::fork_note } else { handoff::note };
    let mut note = write_note(entry.id, entry.agent.profile().product, !report.losses.is_empty());
    // Excerpts do not show how a conversation ended.
    report.unfinished = Unfinished::of(turns).filter(|_| !entry.is_summary_only());
    if let Some(unfinished) = report.unfinished {
        note = handoff::extended(&note, &unfinished.for_model());
    }
    if entry.origin == Origin::Record {
        note = handoff::from_record(&note, entry.is_summary_only());
    }
    messages.push(HandoffMessage { from_user: true, time: now, text: note, calls: Vec::new() });
    messages.push(HandoffMessage { from_user: false, time: now, text: handoff::ANSWER.to_owned(), calls: Vec::new() });
    make_times_increase(&mut messages, now);
    let title = if entry.has_edited_title() { entry.title() } else { &session.title() };
    let mut title = text::one_line(title, 100);
    if fork.is_some() && !title.ends_with(FORK_SUFFIX) {
        title += FORK_SUFFIX;
    }
    Ok((Handoff { title, from: entry.cli(), messages }, report))
}

/// Makes the message for a turn. `pieces` has one for its text, if any, then two for each call.
fn message_of(turn: &Turn, pieces: &[Piece], time: Time) -> HandoffMessage {
    let mut message =
        HandoffMessage { from_user: turn.kind != TurnKind::Reply, time, text: String::new(), calls: Vec::new() };
    let mut call_pieces = pieces;
    if pieces[0].kind != PieceKind::Input {
        message.text = text_of(turn, pieces[0].limit);
        call_pieces = &pieces[1..];
    }
    for (call, [input, output]) in turn.calls.iter().zip(call_pieces.as_chunks().0) {
        if input.limit != DROPPED {
            message.calls.push(exchange(call, input.limit, output.limit));
        }
    }
    message
}

fn text_of(turn: &Turn, limit: usize) -> String {
    if limit == DROPPED {
        return String::new();
    }
    let mut text = text::shortened(&turn.text, limit);
    if text.trim().is_empty() {
        let images = if turn.text.contains("[Image") { 0 } else { turn.images };
        text = "[image] ".repeat(images).trim_end().to_owned();
    }
    if text.is_empty() { text } else { [handoff::aside(turn.kind).unwrap_or_default(), &text].concat() }
}

/// Adds a message unless it is empty. Two replies in a row are joined, because some APIs refuse those.
fn append(messages: &mut Vec<HandoffMessage>, message: HandoffMessage) {
    if message.text.is_empty() && message.calls.is_empty() {
        return;
    }
    match messages.last_mut() {
        Some(last) if !last.from_user && !message.from_user && last.calls.is_empty() => {
            if !message.text.is_empty() {
                last.text += "\n\n";
                last.text += &message.text;
            }
            last.calls = message.calls;
        }
        _ => messages.push(message),
    }
}

/// Moves times back until they strictly increase and end by `now`, with a millisecond to spare for each call.
fn make_times_increase(messages: &mut [HandoffMessage], now: Time) {
    let mut next = now.plus_millis(1);
    for message in messages.iter_mut().rev() {
        message.time = message.time.min(next.plus_millis(-1 - message.calls.len() as i64));
        next = message.time;
    }
}

fn exchange(call: &Call, input_limit: usize, output_limit: usize) -> HandoffCall {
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
    let max_length = if call.name.starts_with("mcp__") { 64 } else { MAX_NAME };
    let name: String = call.name.chars().map(allowed).take(max_length).collect();
    let name = if name.starts_with(|first: char| first.is_ascii_alphabetic()) { name } else { format!("tool{name}") };
    HandoffCall {
        id: format!("call_{}", Uuid::new_v4().simple()),
        name,
        kind: call.kind,
        input,
        output,
        failed: call.failed,
    }
}
