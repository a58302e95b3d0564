//! Collecting the edits of a source's sessions while the source is read.

use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;
use serde_json::Value;

use super::{EditKind, HashedLine, IndexedEdit};
use crate::model::session::{Body, Call, CallLocation, FileOperation, Operation, Session, Sink, digest};

/// A script that names more files than this is not an edit of them.
const MAX_SCRIPTED_FILES: usize = 6;
const WHOLE_LINES: EditKind = EditKind::Replace { may_start_mid_line: false, may_end_mid_line: false };

/// A [`Sink`] that hashes the edits of each call, and passes all tool text on to another sink.
pub struct EditCollector<'a> {
    inner: &'a mut dyn Sink,
    /// The edits of each session of the source.
    parts: Vec<Vec<PendingCall>>,
}

/// A call whose turn and outcome are not known until the whole session has been read.
struct PendingCall {
    location: CallLocation,
    edits: Vec<IndexedEdit>,
}

impl<'a> EditCollector<'a> {
    pub fn new(inner: &'a mut dyn Sink) -> Self {
        Self { inner, parts: Vec::new() }
    }

    /// Returns the edits of each of the source's sessions.
    pub fn finish(mut self, sessions: &[Session]) -> Vec<Vec<IndexedEdit>> {
        self.parts.resize_with(sessions.len(), Vec::new);
        self.parts.into_iter().zip(sessions).map(|(pending, session)| Self::place(pending, session)).collect()
    }

    /// Gives each edit its turn and its time, in order. The edits of failed calls are left out.
    fn place(pending: Vec<PendingCall>, session: &Session) -> Vec<IndexedEdit> {
        // Some agents use a call's id again in a later turn.
        let mut by_id = HashMap::<u64, Vec<PendingCall>>::default();
        for call in pending.into_iter().rev() {
            by_id.entry(call.location.call).or_default().push(call);
        }
        let mut turns = Vec::new();
        let mut time = session.about.created;
        for (number, turn) in session.all_turns().enumerate() {
            time = turn.time.or(time);
            turns.push((time, number, turn));
        }
        // Rewound turns are numbered last, and their edits may still be in the files.
        turns.sort_by_key(|(time, ..)| *time);
        let mut edits = Vec::new();
        for (time, turn_number, turn) in turns {
            for (call_number, call) in turn.calls.iter().enumerate() {
                for action in std::iter::once(call).chain(&call.steps) {
                    let pending = by_id.get_mut(&digest(action.id.as_str())).and_then(Vec::pop);
                    for edit in pending.filter(|_| !action.failed).into_iter().flat_map(|call| call.edits) {
                        edits.push(IndexedEdit { turn: turn_number, call: call_number, time, ..edit });
                    }
                }
            }
        }
        edits
    }
}

impl Sink for EditCollector<'_> {
    fn call(&mut self, location: CallLocation, call: &Call) {
        if self.parts.len() <= location.part {
            self.parts.resize_with(location.part + 1, Vec::new);
        }
        self.parts[location.part].push(PendingCall { location, edits: edits_of(call) });
    }

    fn input(&mut self, location: CallLocation, input: Value) -> Value {
        self.inner.input(location, input)
    }

    fn output(&mut self, location: CallLocation, text: &str) -> Body {
        self.inner.output(location, text)
    }

    fn rewind(&mut self, part: usize, turns: usize) {
        if let Some(calls) = self.parts.get_mut(part) {
            while calls.pop_if(|call| call.location.turns > turns).is_some() {}
        }
        self.inner.rewind(part, turns);
    }
}

fn edits_of(call: &Call) -> Vec<IndexedEdit> {
    let mut edits = Vec::new();
    for FileOperation { path, operation } in call.file_edits() {
        match operation {
            Operation::Write(text) => edits.push(edit(&path, EditKind::Write, [], text.lines())),
            Operation::Append(text) => edits.push(edit(&path, WHOLE_LINES, [], text.lines())),
            Operation::Replace { old, new, .. } => {
                let kind = EditKind::Replace {
                    may_start_mid_line: !new.starts_with(char::is_whitespace),
                    may_end_mid_line: !new.ends_with(['\n', ';', '{']),
                };
                edits.push(edit(&path, kind, old.lines(), new.lines()));
            }
            Operation::Patch(patch) => {
                let lines = Vec::from_iter(patch.lines());
                edits.extend(lines.split(|line| line.starts_with("@@")).map(|hunk| hunk_edit(&path, hunk)));
            }
            _ => {}
        }
    }
    if edits.is_empty()
        && let Some(command) = call.command()
    {
        edits
            .extend(scripted_paths(&command).into_iter().map(|path| edit(path, EditKind::Script, [], command.lines())));
    }
    edits.retain(|edit| !edit.removed.is_empty() || edit.lines.iter().any(|line| line.is_added && line.length > 0));
    edits
}

fn edit<'a>(
    path: &str,
    kind: EditKind,
    old: impl IntoIterator<Item = &'a str>,
    new: impl Iterator<Item = &'a str>,
) -> IndexedEdit {
    let mut lines = HashedLine::all(new);
    let removed = HashedLine::compare(&HashedLine::all(old.into_iter()), &mut lines);
    IndexedEdit { path: path.replace('\\', "/"), turn: 0, call: 0, time: None, kind, lines, removed }
}

fn hunk_edit(path: &str, hunk: &[&str]) -> IndexedEdit {
    let side_without = |sign: char| {
        let lines = hunk.iter().filter(move |line| !line.starts_with(sign));
        lines.map(|line| line.strip_prefix(['+', '-', ' ']).unwrap_or(line))
    };
    edit(path, WHOLE_LINES, side_without('+'), side_without('-'))
}

/// Returns the files that a Python or JavaScript program in a shell command names, if it writes to any file. Models
/// often edit that way, with the new text in a string of several lines.
fn scripted_paths(command: &str) -> Vec<&str> {
    static WRITE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.write\(|\.write_text\(|writeFileSync\("));
    static QUOTED_PATH: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:=|open\(|Path\(|Sync\() *['"]([A-Za-z0-9_./@-]+\.[A-Za-z]{1,10})['"]"#));
    if !command.contains('\n') || !WRITE.is_match(command) {
        return Vec::new();
    }
    let mut paths: Vec<&str> = QUOTED_PATH.captures_iter(command).map(|found| found.extract::<1>().1[0]).collect();
    paths.sort_unstable();
    paths.dedup();
    if paths.len() <= MAX_SCRIPTED_FILES { paths } else { Vec::new() }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}
