//! Turns a session's calls into the events that show or change files.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::draft::Indentation;
use super::hunks::{self, Hunk};
use crate::features::privacy::View;
use crate::index::Entry;
use crate::model::session::{
    Body, Call, CallLocation, Excerpt, KeepBodies, Operation, Origin, Relation, Session, Sink, SnapshotKind, Time,
    ToolKind, absolute_path, text,
};
use crate::platform::paths;
use crate::search::Corpus;

/// The call that an event comes from.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub entry: &'a Entry,
    /// The turn's number, which counts on through the session's side branches.
    pub turn: usize,
    /// A number that tells the call from the session's others.
    pub call: usize,
    pub time: Option<Time>,
    pub is_shell: bool,
}

impl Source<'_> {
    pub fn is_same_call(&self, other: &Self) -> bool {
        self.entry.id == other.entry.id && self.call == other.call
    }
}

pub struct Event<'a> {
    pub source: Source<'a>,
    /// The absolute path of a file, or for some operations of a folder.
    pub path: Arc<str>,
    pub kind: EventKind,
}

pub enum EventKind {
    /// The session read these lines.
    Read(Excerpt),
    /// The agent recorded this content before it changed the file.
    Original(Excerpt),
    /// The agent's record of an edit shows these lines, just before or after the edit.
    Context(Excerpt, Indentation),
    /// The file is about to be created.
    Absent,
    Change(Operation<'static>),
    /// The agent recorded this content after it changed the file.
    Result(String),
    /// The content may not be what the other events say, for this reason.
    Doubt(String),
}

/// Keeps what replaying needs: the agents' snapshots, all inputs, and the outputs of calls that name a wanted file.
struct ReplaySink<'a> {
    bodies: KeepBodies<'a>,
    names: Option<&'a [String]>,
    unwanted_calls: foldhash::HashSet<u64>,
}

impl ReplaySink<'_> {
    /// The start of any output is kept, since it says whether a command ran at all.
    const KEPT_BYTES: usize = 200;
}

impl Sink for ReplaySink<'_> {
    fn input(&mut self, location: CallLocation, input: Value) -> Value {
        // Accented letters have several spellings, so only a name in ASCII can be looked for as it is.
        let mut is_wanted = self.names.is_none_or(|names| names.iter().any(|name| !name.is_ascii()));
        text::for_each_leaf(&input, &mut |leaf| {
            is_wanted |= self.names.into_iter().flatten().any(|name| leaf.contains(name.as_str()));
        });
        if !is_wanted {
            self.unwanted_calls.insert(location.call);
        }
        self.bodies.input(location, input)
    }

    fn output(&mut self, location: CallLocation, text: &str) -> Body {
        if !self.unwanted_calls.contains(&location.call) {
            return self.bodies.output(location, text);
        }
        text[..text.floor_char_boundary(Self::KEPT_BYTES)].into()
    }

    fn wants_snapshots(&self) -> bool {
        true
    }
}

/// Which of a session's events are needed.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// Only the files with one of these names, if there are any. Events that may concern a folder always count.
    pub names: Option<&'a [String]>,
    /// Whether the turns that a fork copied count if its parent is gone.
    pub with_orphans: bool,
}

impl Scope<'_> {
    fn has(&self, path: &str) -> bool {
        self.names.is_none_or(|names| names.iter().any(|name| name == file_name(&paths::comparable(path))))
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Returns the one spelling of a path that a session used.
pub fn resolve(entry: &Entry, path: &str) -> String {
    paths::comparable(&absolute_path(entry.workspace.project.as_deref(), path)).into_owned()
}

/// Reads a session and returns its events, in the order in which they happened. Their text is not redacted.
pub fn of_session<'a>(view: &View, entry: &'a Entry, scope: Scope) -> Result<Vec<Event<'a>>> {
    let folder = view.history.index.path().parent().unwrap_or(Path::new("/"));
    let bodies = KeepBodies::new(folder, &|| false);
    let mut sink = ReplaySink { bodies, names: scope.names, unwanted_calls: foldhash::HashSet::default() };
    let sessions = view.history.read_into(entry, &mut sink)?;
    let Some(session) = sessions.iter().find(|session| session.about.id() == entry.id) else { return Ok(Vec::new()) };
    // A hand-off's copies of calls are shortened, so only a fork's can stand in for the originals.
    let is_orphaned_fork = entry
        .parent
        .is_some_and(|parent| parent.relation == Relation::Fork && view.catalog().entry(parent.id).is_none());
    let copied_turns = if is_orphaned_fork && scope.with_orphans { 0 } else { entry.inherited.turns };
    Ok(collect(entry, session, copied_turns, scope))
}

fn collect<'a>(entry: &'a Entry, session: &Session, copied_turns: usize, scope: Scope) -> Vec<Event<'a>> {
    let source = Source { entry, turn: 0, call: 0, time: entry.started, is_shell: false };
    // Some stores hold no results at all, and there a missing one says nothing.
    let has_results = session.calls().any(|call| call.output.is_some());
    let mut collector = Collector { scope, source, has_results, events: Vec::new() };
    for number in turns_in_order(session).into_iter().filter(|number| *number >= copied_turns) {
        let Some(turn) = session.turn(number) else { continue };
        collector.source.turn = number;
        collector.source.time = collector.source.time.max(turn.time);
        for call in turn.actions() {
            collector.source.call += 1;
            collector.source.is_shell = call.kind == ToolKind::Shell;
            collector.call(call);
        }
    }
    collector.events
}

/// Returns the numbers of all turns in the order in which they took place. The edits on a side branch were made too.
fn turns_in_order(session: &Session) -> Vec<usize> {
    let mut numbers = Vec::new();
    for number in 0..=session.turns.len() {
        let branches = &session.branches[session.branches_after(number)];
        numbers.extend(branches.iter().flat_map(|branch| session.turn_numbers(branch)));
        numbers.extend(Some(number).filter(|number| *number < session.turns.len()));
    }
    if !session.branches.is_empty() && session.all_turns().all(|turn| turn.calls.is_empty() || turn.time.is_some()) {
        numbers.sort_by_key(|number| session.turn(*number).and_then(|turn| turn.time));
    }
    numbers
}

struct Collector<'a, 's> {
    scope: Scope<'s>,
    source: Source<'a>,
    has_results: bool,
    events: Vec<Event<'a>>,
}

impl Collector<'_, '_> {
    fn resolve(&self, path: &str) -> String {
        resolve(self.source.entry, path)
    }

    fn push(&mut self, path: &str, kind: EventKind) {
        let may_be_folder = match &kind {
            EventKind::Change(Operation::PassedTo(_)) => false,
            EventKind::Change(operation) => operation.before_and_after().is_none(),
            _ => false,
        };
        if may_be_folder || self.scope.has(path) {
            self.events.push(Event { source: self.source, path: self.resolve(path).into(), kind });
        }
    }

    fn call(&mut self, call: &Call) {
        let first = self.events.len();
        if !call.failed || (self.source.is_shell && has_run(call)) {
            self.read(call);
            self.changes(call);
        }
        if let Some(reason) = self.doubt_about(call) {
            let has_text = |event: &&Event| match &event.kind {
                EventKind::Change(operation) => operation.before_and_after().is_some(),
                _ => true,
            };
            let paths: Vec<_> = self.events[first..].iter().filter(has_text).map(|it| Arc::clone(&it.path)).collect();
            for path in paths {
                self.push(&path, EventKind::Doubt(reason.to_owned()));
            }
        }
        // Such a change is no part of the call, but came after it.
        self.source.call += 1;
        for snapshot in call.snapshots.iter().filter(|snapshot| snapshot.kind == SnapshotKind::ChangedOutside) {
            self.push(&snapshot.path, EventKind::Doubt("the agent noticed that something else changed it".to_owned()));
        }
    }

    fn doubt_about(&self, call: &Call) -> Option<&'static str> {
        if self.source.entry.origin == Origin::Record {
            Some("it comes from a shared conversation, whose calls are shortened and redacted")
        } else if call.output.is_none() && self.has_results {
            Some("the call that changed it never returned")
        } else if call.failed && !fails_after_writing(call) {
            Some("the command that wrote it failed")
        } else {
            None
        }
    }

    fn read(&mut self, call: &Call) {
        for snapshot in &call.snapshots {
            if let SnapshotKind::Lines(excerpt) = &snapshot.kind {
                return self.push_read(&snapshot.path, excerpt.clone());
            }
        }
        if let Some((path, excerpt)) = call.file_read_if(|path| self.scope.has(path)) {
            self.push_read(&path, excerpt);
        }
    }

    fn push_read(&mut self, path: &str, excerpt: Excerpt) {
        // Several agents cut a line at 2,000 characters, and add at most three dots.
        let may_be_cut =
            excerpt.text.lines().any(|line| line.len() >= 2000 && matches!(line.chars().count(), 2000 | 2003));
        self.push(path, EventKind::Read(excerpt));
        if may_be_cut {
            self.push(path, EventKind::Doubt("the reading tool may have cut a long line".to_owned()));
        }
    }

    fn changes(&mut self, call: &Call) {
        let operations = call.file_operations();
        let has_tabs = operations
            .iter()
            .filter_map(|it| it.operation.before_and_after())
            .any(|(old, new)| old.lines().chain(new.lines()).any(|line| line.starts_with('\t')));
        let indentation = Indentation::Spaces { had_tabs: has_tabs };
        let mut displayed = Vec::new();
        let mut afterwards = Vec::new();
        for snapshot in call.snapshots.iter().filter(|snapshot| self.scope.has(&snapshot.path)).collect::<Vec<_>>() {
            let path = &snapshot.path;
            match &snapshot.kind {
                SnapshotKind::Before(text) => self.push(path, EventKind::Original(Excerpt::whole(text.clone()))),
                SnapshotKind::Created => self.push(path, EventKind::Absent),
                SnapshotKind::After(text) => afterwards.push((path, EventKind::Result(text.clone()))),
                SnapshotKind::DisplayedDiff(diff) => {
                    displayed = hunks::parse(diff);
                    for hunk in &displayed {
                        if let Some((old, new)) = hunk.excerpt(&hunk.old).zip(hunk.excerpt(&hunk.new)) {
                            self.push(path, EventKind::Context(old, indentation));
                            afterwards.push((path, EventKind::Context(new, indentation)));
                        }
                    }
                }
                SnapshotKind::Diff(_) | SnapshotKind::Lines(_) | SnapshotKind::ChangedOutside => {}
            }
        }
        let is_only_operation = operations.len() == 1;
        for change in operations {
            let operation = match change.operation {
                Operation::MoveFrom(source) => Operation::MoveFrom(self.resolve(&source)),
                Operation::CopyFrom(source) => Operation::CopyFrom(self.resolve(&source)),
                Operation::Patch(asked) => Operation::Patch(self.recorded_diff(call, &change.path).unwrap_or(asked)),
                Operation::Replace { old, new, all }
                    if is_only_operation && takes_line_break(&old, &new, &displayed) =>
                {
                    Operation::Replace { old: format!("{old}\n").into(), new, all }
                }
                other => other,
            };
            self.push(&change.path, EventKind::Change(operation.into_owned()));
        }
        for (path, kind) in afterwards {
            self.push(path, kind);
        }
    }

    /// Returns the diff that the agent recorded for a patch. Unlike the patch, it has line numbers.
    fn recorded_diff(&self, call: &Call, path: &str) -> Option<String> {
        call.snapshots.iter().find_map(|snapshot| match &snapshot.kind {
            SnapshotKind::Diff(diff) if self.resolve(&snapshot.path) == self.resolve(path) => Some(diff.clone()),
            _ => None,
        })
    }
}

/// Returns whether a shell call that failed was run at all, rather than refused.
fn has_run(call: &Call) -> bool {
    const REFUSALS: [&str; 9] = [
        "reject",
        "denied",
        "declined",
        "doesn't want",
        "blocked",
        "cancel",
        "hook",
        "<tool_use_error>",
        "verification failed",
    ];
    let output = call.output.as_ref().map(Body::text).unwrap_or_default();
    let start = output[..output.floor_char_boundary(ReplaySink::KEPT_BYTES)].to_lowercase();
    start.contains("exit code") || !REFUSALS.iter().any(|refusal| start.contains(refusal))
}

/// Returns whether a failed command starts by writing its only here-document, and fails later, as when it runs a test.
fn fails_after_writing(call: &Call) -> bool {
    const WRITE_ERRORS: [&str; 5] = ["no such file", "permission denied", "not permitted", "read-only", "syntax error"];
    let command = call.command().unwrap_or_default();
    let [before, _] = command.split("<<").collect::<Vec<_>>()[..] else { return false };
    let mut earlier = before.rsplit("&&").skip(1).map(str::trim_start);
    let output = call.output.as_ref().map(|body| body.text().to_lowercase()).unwrap_or_default();
    earlier.all(|step| step.starts_with("cd ") || step.starts_with("mkdir "))
        && call.file_operations().iter().filter(|it| !matches!(it.operation, Operation::PassedTo(_))).count() == 1
        && !WRITE_ERRORS.iter().any(|error| output.contains(error))
}

/// When Claude Code deletes text, it also deletes a line break that follows. Its diff then loses one line more.
fn takes_line_break(old: &str, new: &str, diff: &[Hunk]) -> bool {
    let old_lines: usize = diff.iter().map(|hunk| hunk.old.len()).sum();
    let new_lines: usize = diff.iter().map(|hunk| hunk.new.len()).sum();
    new.is_empty() && !old.ends_with('\n') && old_lines == new_lines + old.matches('\n').count() + 1
}
