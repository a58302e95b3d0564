//! `artifacts.md` and `excerpts.md`, which come from the transcript and never from a model.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::exchanges::{Exchange, own_turns};
use crate::features::present;
use crate::index::Entry;
use crate::model::session::{Call, FileAccess, Session, ToolKind, Turn, text};

const MAX_FILES: usize = 40;
const MAX_COMMANDS: usize = 15;
const MAX_REFERENCES: usize = 10;
const MIN_EXCERPTS: usize = 3;
const MAX_EXCERPTS: usize = 5;
/// These commands only look around, so they are the first to be left out.
const READ_ONLY_COMMANDS: &str = "ls cat sed rg grep find head tail wc pwd echo nl tree which cd printf sleep";

/// The files of the session's own turns, the changed ones first.
pub fn files(entry: &Entry, session: &Session) -> Vec<FileAccess> {
    let mut files = FileAccess::all(own_turns(session), entry.about().project.as_deref());
    files.sort_by_key(|file| !file.changed);
    files
}

/// Wraps a text in a Markdown code span, with more backticks than the text has in a row.
fn code(text: &str) -> String {
    let ticks = "`".repeat(text.split(|character| character != '`').map(str::len).max().unwrap_or_default() + 1);
    if ticks.len() > 1 { format!("{ticks} {text} {ticks}") } else { format!("`{text}`") }
}

/// The text of `artifacts.md`.
pub fn artifacts(entry: &Entry, session: &Session, exchanges: &[Exchange]) -> String {
    let mut sections = Vec::new();
    for (heading, items) in [
        ("Files", file_items(entry, session)),
        ("Commits", commit_items(session)),
        ("Pull requests", pull_request_items(entry, session)),
        ("Commands", command_items(session)),
        ("References", reference_items(session, exchanges)),
    ] {
        if !items.is_empty() {
            sections.push(format!("## {heading}\n\n- {}\n", items.join("\n- ")));
        }
    }
    if sections.is_empty() { "No files, commands or references.\n".to_owned() } else { sections.join("\n") }
}

fn actions(session: &Session) -> impl Iterator<Item = &Call> {
    own_turns(session).iter().flat_map(Turn::actions)
}

fn file_items(entry: &Entry, session: &Session) -> Vec<String> {
    let item = |file: FileAccess| {
        let path = code(&text::one_line(present::within(entry, &file.path), 200));
        format!("{path} — {}", if file.changed { "changed" } else { "read" })
    };
    files(entry, session).into_iter().take(MAX_FILES).map(item).collect()
}

fn commit_items(session: &Session) -> Vec<String> {
    session.about.git.commits.iter().map(|commit| text::escape_markdown(&present::git::commit_line(commit))).collect()
}

fn pull_request_items(entry: &Entry, session: &Session) -> Vec<String> {
    let requests = session.about.git.pull_requests.iter();
    let lines = requests.map(|request| present::git::pull_request_line(request, &entry.place.project));
    lines.map(|line| text::escape_markdown(&line)).collect()
}

fn command_items(session: &Session) -> Vec<String> {
    let runs: Vec<_> = actions(session).filter_map(|call| Some((call.command()?, call.failed))).collect();
    // Only the last run of each command is listed, since that says how it ended.
    let mut seen = HashSet::default();
    let mut listed: Vec<_> = runs.iter().enumerate().rev().filter(|(_, (command, _))| seen.insert(command)).collect();
    listed.sort_by_key(|(_, (command, _))| is_read_only(command));
    listed.truncate(MAX_COMMANDS);
    listed.sort_by_key(|(position, _)| *position);
    let mut items = Vec::new();
    for (_, (command, failed)) in listed {
        items.push(code(&text::one_line(command, 160)) + if *failed { " — failed" } else { "" });
    }
    items
}

fn is_read_only(command: &str) -> bool {
    READ_ONLY_COMMANDS.split(' ').any(|name| command.split(' ').next() == Some(name)) && !command.contains("&&")
}

/// The links in the prompts and replies, then the pages that the agent fetched.
fn reference_items(session: &Session, exchanges: &[Exchange]) -> Vec<String> {
    let fetches = actions(session).filter(|call| call.kind == ToolKind::WebFetch).take(50);
    let fetched: Vec<String> = fetches.map(|call| text::one_line(&call.subject(), 600)).collect();
    let texts = exchanges.iter().flat_map(|exchange| [&exchange.prompt, &exchange.reply]).chain(&fetched);
    let mut seen = HashSet::default();
    texts
        .flat_map(|text| text.split(|character: char| character.is_whitespace() || "()<>\"'`".contains(character)))
        .filter(|word| word.starts_with("https://") || word.starts_with("http://"))
        .map(|word| word.trim_end_matches(['.', ',', ';', ':', '*']))
        .filter(|link| link.len() < 300 && seen.insert(*link))
        .take(MAX_REFERENCES)
        .map(text::escape_markdown)
        .collect()
}

/// The text of `excerpts.md`. `chosen` has the numbers of the summarizer's favorite exchanges, which count from 1.
pub fn excerpts(exchanges: &[Exchange], chosen: &[usize]) -> String {
    let quote = |message: &str, limit| {
        if message.is_empty() { "(nothing)".to_owned() } else { text::escape_markdown(&text::one_line(message, limit)) }
    };
    let mut blocks = Vec::new();
    for (number, position) in (1..).zip(excerpt_positions(exchanges.len(), chosen)) {
        let Exchange { prompt, reply, .. } = &exchanges[position];
        blocks.push(format!(
            "## Exchange {number}: {}\n\n**User:** {}\n\n**Assistant:** {}\n",
            quote(prompt, 60),
            quote(prompt, 600),
            quote(reply, 600)
        ));
    }
    blocks.join("\n")
}

/// Picks the valid ones among `chosen`. If those are too few, the first exchange and then the last ones are added.
fn excerpt_positions(count: usize, chosen: &[usize]) -> BTreeSet<usize> {
    let mut positions = BTreeSet::new();
    for number in chosen {
        if (1..=count).contains(number) && positions.len() < MAX_EXCERPTS {
            positions.insert(number - 1);
        }
    }
    for position in (0..count).take(1).chain((0..count).rev()) {
        if positions.len() < MIN_EXCERPTS {
            positions.insert(position);
        }
    }
    positions
}
