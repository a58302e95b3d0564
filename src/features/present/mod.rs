//! Formats sessions for programs and people, independently of any terminal.
//!
//! [`envelope`] is the JSON shape of a session, and [`markdown`] and [`html`] are the two export formats. This module
//! has what those share with the browser, such as the [`details`] at the top of a session and the [`input_text`] of a
//! call. [`diff`], [`syntax`], [`human`] and [`columns`] format edits, code, numbers and text widths.

pub mod columns;
pub mod diff;
pub mod envelope;
pub mod git;
pub mod html;
pub mod human;
pub mod markdown;
pub mod status;
pub mod syntax;

use std::borrow::Cow;

use serde_json::Value;

use crate::features::privacy::View;
use crate::index::Entry;
use crate::model::session::{Call, Origin, Relation, Session, ToolKind, Turn, TurnKind};
use crate::platform::environment::Environment;
use crate::platform::limits;

/// Reads the sub-agent that one of `entry`'s calls started, if it left a readable transcript.
pub fn subagent(view: &View, entry: &Entry, call: &Call) -> Option<(Entry, Session)> {
    let catalog = view.catalog();
    let subagent = catalog.subagent(entry, call.subagent?)?;
    let caller = |child: &&Entry| catalog.entry(child.parent?.id).filter(|parent| parent.is_subagent());
    // An export recurses once for each level of sub-agents, so the depth is limited.
    if std::iter::successors(Some(subagent), caller).nth(limits::SUBAGENT_DEPTH).is_some() {
        return None;
    }
    view.read(subagent).ok()
}

/// Describes what is available of a session that is not in its agent's store.
pub fn availability(entry: &Entry) -> Option<String> {
    let from = entry.machine().map(|machine| format!("from {machine}; ")).unwrap_or_default();
    match entry.origin {
        Origin::Live => None,
        Origin::Archive => Some("in the archive, since its agent has deleted it".to_owned()),
        Origin::Record if entry.is_summary_only() => Some(format!("{from}only its summary and excerpts are here")),
        Origin::Record => Some(format!("{from}its shared conversation is here")),
    }
}

/// Returns the labelled lines that are shown at the top of a session. Empty ones are left out.
pub fn details(environment: &Environment, entry: &Entry, session: &Session) -> Vec<(&'static str, String)> {
    let about = entry.about();
    let agent =
        [Some(entry.agent.profile().product), about.cli_version.as_deref(), about.headless.then_some("(headless)")];
    let length =
        entry.stats().duration().map(|millis| format!(", for {}", human::duration(millis))).unwrap_or_default();
    let subagents = (entry.subagent_count > 0).then(|| human::count(entry.subagent_count, "sub-agent"));
    let counts = [(entry.turns, "turn"), (entry.stats().prompts, "prompt"), (entry.stats().calls, "tool call")]
        .map(|(n, noun)| human::count(n, noun));
    let tokens = entry.total_tokens.map(|tokens| {
        let input = human::amount(tokens.input);
        let output = human::amount(tokens.output);
        let read = human::amount(tokens.cache_read);
        let written = human::amount(tokens.cache_write);
        format!("{input} in, {output} out, {read} cache read, {written} cache write")
    });
    let parent = about.parent.map(|parent| format!("{} of {}", relation(parent.relation), parent.id));
    let files = session.files();
    let changed: Vec<&str> = files.iter().filter(|file| file.changed).map(|file| within(entry, &file.path)).collect();
    let details = [
        ("Id", Some(format!("{} ({})", entry.id, about.native_id))),
        ("Agent", Some(agent.into_iter().flatten().collect::<Vec<_>>().join(" "))),
        ("Models", Some(about.models.join(", "))),
        ("Project", about.project.as_ref().map(|project| environment.abbreviate(project))),
        ("Branch", about.branch.clone()),
        ("Started", entry.started.map(|time| human::date(time) + &length)),
        ("Origin", parent),
        ("Size", Some(counts.into_iter().chain(subagents).collect::<Vec<_>>().join(", "))),
        ("Tokens", tokens),
        ("Cost", human::cost(entry.total_cost).map(|cost| format!("{cost} at API list prices"))),
        ("Changed", Some(changed.join(", "))),
    ];
    let git =
        git::details(&session.about.git, &entry.place.project).into_iter().map(|(label, line)| (label, Some(line)));
    let record = [
        ("Kept", availability(entry)),
        ("Tags", Some(entry.all_tags().join(", "))),
        ("Summary", session.summary.as_ref().map(|summary| summary.text.clone())),
    ];
    let decisions =
        session.summary.iter().flat_map(|summary| summary.decisions()).map(|it| ("Decided", Some(it.to_owned())));
    details
        .into_iter()
        .chain(git)
        .chain(record)
        .chain(decisions)
        .filter_map(|(label, value)| Some((label, value.filter(|value| !value.is_empty())?)))
        .collect()
}

/// A path relative to the session's project, if it is inside it.
pub fn within<'a>(entry: &Entry, path: &'a str) -> &'a str {
    let project = entry.about().project.as_deref().filter(|project| *project != "/");
    project.and_then(|project| path.strip_prefix(project)?.strip_prefix('/')).unwrap_or(path)
}

/// What a call acts on, with paths relative to the project.
pub fn subject<'a>(entry: &Entry, call: &'a Call) -> Cow<'a, str> {
    match &call.files[..] {
        files if files.is_empty() || call.kind == ToolKind::Shell => call.subject(),
        files => files.iter().map(|file| within(entry, &file.path)).collect::<Vec<_>>().join(", ").into(),
    }
}

/// The language in what follows a Markdown fence: `rust,ignore`, `ts title="a.ts"`.
pub fn fence_language(info: &str) -> &str {
    info.split([' ', ',', '{', ':']).next().unwrap_or_default()
}

pub fn relation(relation: Relation) -> &'static str {
    match relation {
        Relation::Handoff => "hand-off",
        Relation::Fork => "fork",
        Relation::Subagent => "sub-agent",
    }
}

/// Returns the label of a branch that has this many turns.
pub fn other_branch(turns: usize) -> String {
    format!("{} on another branch", human::count(turns, "turn"))
}

/// Returns whether an export puts a heading before this turn. Consecutive replies share one.
fn needs_heading(turns: &[Turn], number: usize) -> bool {
    !matches!(&turns[..=number], [.., previous, turn] if previous.kind == TurnKind::Reply && turn.kind == TurnKind::Reply)
}

/// Returns who a turn is from.
pub fn speaker(entry: &Entry, turn: &Turn) -> &'static str {
    match turn.kind {
        TurnKind::Prompt | TurnKind::SlashCommand if entry.is_subagent() => "Task",
        TurnKind::Prompt | TurnKind::SlashCommand | TurnKind::Remark => "You",
        TurnKind::Shell => "You, in the shell",
        TurnKind::Reply => entry.agent.profile().product,
        TurnKind::Compaction => "Context compacted",
        TurnKind::Report => "Background work",
        TurnKind::Notice => "Notice",
    }
}

/// A call's input, written out for reading.
pub struct InputText<'a> {
    pub text: Cow<'a, str>,
    /// The name of its language, as after a Markdown fence.
    pub language: &'static str,
}

pub fn input_text(call: &Call) -> InputText<'_> {
    let changes = call.changes();
    let (text, language) = match (&call.input, call.command()) {
        _ if !changes.is_empty() => (diff::unified(&changes).into(), "diff"),
        (_, Some(command)) => (command, "sh"),
        (Value::String(text), _) => (text.into(), if call.kind == ToolKind::Script { "js" } else { "" }),
        (Value::Null, _) => ("".into(), ""),
        (input, _) => {
            let mut text = String::new();
            write_fields(&mut text, input, 0);
            (text.into(), "yaml")
        }
    };
    InputText { text, language }
}

/// Writes a value in the style of YAML, but with no quoting or escaping, because it is never parsed again.
fn write_fields(text: &mut String, value: &Value, depth: usize) {
    let fields: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(name, value)| (format!("{name}:"), value)).collect(),
        Value::Array(items) => items.iter().map(|item| ("-".to_owned(), item)).collect(),
        other => vec![(String::new(), other)],
    };
    let indent = "  ".repeat(depth);
    for (at, (label, value)) in fields.into_iter().enumerate() {
        // An item's first field goes on the line of its dash.
        if at == 0 && text.ends_with("-\n") {
            text.pop();
            text.push(' ');
        } else {
            text.push_str(&indent);
        }
        text.push_str(&label);
        match value {
            Value::String(lines) if lines.contains('\n') => {
                text.push_str(" |\n");
                for line in lines.lines() {
                    text.extend([&indent, "  ", line, "\n"]);
                }
            }
            Value::String(line) => text.extend([" ", line, "\n"]),
            Value::Object(_) | Value::Array(_) => {
                text.push('\n');
                write_fields(text, value, depth + 1);
            }
            scalar => text.push_str(&format!(" {scalar}\n")),
        }
    }
}
