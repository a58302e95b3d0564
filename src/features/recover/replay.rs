//! Applies events to the files that they concern, and notes each state that a file reaches as a [`Version`].

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::draft::{Agreement, Indentation};
use super::events::{Event, EventKind, Source};
use super::track::Track;
use crate::index::Position;
use crate::model::session::{Operation, Time};

/// What brought a version about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Read,
    /// The agent recorded the content before an edit.
    Original,
    Write,
    Edit,
    Move,
    Copy,
    Delete,
    /// Something may have changed the file in an unknown way.
    Unknown,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Original => "original",
            Self::Write => "write",
            Self::Edit => "edit",
            Self::Move => "move",
            Self::Copy => "copy",
            Self::Delete => "delete",
            Self::Unknown => "unknown",
        }
    }
}

/// One state of a file.
#[derive(Clone)]
pub struct Version<'a> {
    pub source: Source<'a>,
    pub path: Arc<str>,
    pub action: Action,
    /// Where the file went, if it left this path by a move. The action is then [`Action::Delete`].
    pub moved_to: Option<Arc<str>>,
    /// How many lines are known.
    pub lines: usize,
    /// Why the content may be incomplete.
    pub doubt: Option<String>,
    /// Whether it is only some lines that a session read.
    pub is_fragment: bool,
    /// When the file was last written or seen whole. Nothing before that time has a bearing on this version.
    pub whole_at: Option<Time>,
    /// How many events have to be replayed to get the content.
    pub events: usize,
}

impl Version<'_> {
    pub fn action_name(&self) -> &'static str {
        if self.moved_to.is_some() { Action::Move.name() } else { self.action.name() }
    }

    pub fn is_complete(&self) -> bool {
        self.doubt.is_none() && self.action != Action::Delete
    }
}

#[derive(Default)]
pub struct File {
    pub track: Track,
    /// The top-level session that touched the file last.
    session: Option<Position>,
    whole_at: Option<Time>,
}

#[derive(Default)]
pub struct Replay<'a> {
    /// Each worktree has a file of its own, so the key is the absolute path.
    pub files: BTreeMap<Arc<str>, File>,
    pub versions: Vec<Version<'a>>,
    events: usize,
}

impl<'a> Replay<'a> {
    pub fn of(events: &[Event<'a>]) -> Self {
        let mut replay = Self::default();
        for event in events {
            replay.apply(event);
        }
        replay
    }

    pub fn apply(&mut self, event: &Event<'a>) {
        self.events += 1;
        match &event.kind {
            EventKind::Change(Operation::Delete) => self.delete(event),
            EventKind::Change(Operation::MoveFrom(source)) => self.transfer(event, source, Action::Move),
            EventKind::Change(Operation::CopyFrom(source)) => self.transfer(event, source, Action::Copy),
            EventKind::Change(Operation::Unknown { program, extensions }) => {
                self.doubt(event, extensions, &format!("`{program}` may have changed it"));
            }
            EventKind::Change(Operation::PassedTo(program)) => {
                if self.files.contains_key(&event.path) {
                    self.doubt(event, &[], &format!("`{program}` may have changed it"));
                }
            }
            EventKind::Doubt(reason) => self.doubt(event, &[], reason),
            _ => self.apply_to_content(event),
        }
    }

    fn apply_to_content(&mut self, event: &Event<'a>) {
        let latest_is_elsewhere = self.versions.last().is_some_and(|latest| latest.path != event.path);
        let file = self.files.entry(Arc::clone(&event.path)).or_default();
        file.session = Some(event.source.entry.root);
        let action = match &event.kind {
            EventKind::Read(excerpt) | EventKind::Original(excerpt) => {
                let agreement = file.track.observe(excerpt, Indentation::Exact);
                if excerpt.is_whole() {
                    file.whole_at = event.source.time;
                }
                let is_news = agreement != Agreement::Same || (latest_is_elsewhere && excerpt.is_whole());
                is_news.then_some(if matches!(event.kind, EventKind::Read(_)) {
                    Action::Read
                } else {
                    Action::Original
                })
            }
            EventKind::Context(excerpt, indentation) => {
                (file.track.observe(excerpt, *indentation) != Agreement::Same).then_some(Action::Edit)
            }
            EventKind::Absent => {
                file.track.observe_absence();
                None
            }
            EventKind::Change(Operation::Write(text)) => {
                file.track.write(text);
                file.whole_at = event.source.time;
                Some(Action::Write)
            }
            EventKind::Result(text) => {
                file.track.write(text);
                file.whole_at = event.source.time;
                Some(Action::Edit)
            }
            EventKind::Change(operation) => {
                file.track.edit(operation);
                Some(Action::Edit)
            }
            EventKind::Doubt(_) => None,
        };
        if let Some(action) = action {
            self.add_version(event, &event.path, action);
        }
    }

    /// Returns the paths of the existing files that are at this path or below it.
    fn paths_at(&self, path: &str) -> Vec<Arc<str>> {
        let from_here = self.files.range(Arc::from(path)..).take_while(|(other, _)| other.starts_with(path));
        let inside = from_here.filter(|(other, file)| Path::new(&***other).starts_with(path) && !file.track.is_deleted);
        inside.map(|(path, _)| Arc::clone(path)).collect()
    }

    /// Like [`paths_at`](Self::paths_at), but a path that no event has named yet counts if it seems to be a file's.
    fn operands(&self, event: &Event, path: &str) -> Vec<Arc<str>> {
        let mut paths = self.paths_at(path);
        let is_file = !event.source.is_shell || Path::new(path).extension().is_some();
        if paths.is_empty() && is_file && !self.files.contains_key(path) {
            paths.push(path.into());
        }
        paths
    }

    fn delete(&mut self, event: &Event<'a>) {
        for path in self.operands(event, &event.path) {
            self.files.entry(Arc::clone(&path)).or_default().track.is_deleted = true;
            self.add_version(event, &path, Action::Delete);
        }
    }

    fn transfer(&mut self, event: &Event<'a>, source: &str, action: Action) {
        if Path::new(&*event.path).starts_with(source) {
            return;
        }
        let mut sources = self.operands(event, source);
        if sources.is_empty() && self.files.contains_key(&event.path) {
            sources.push(source.into());
        }
        for from in sources {
            let to: Arc<str> = format!("{}{}", event.path, &from[source.len()..]).into();
            let mut origin = self.files.remove(&from).unwrap_or_default();
            if action == Action::Move && !self.files.contains_key(&to) {
                origin.track.former_path.get_or_insert_with(|| from.to_string());
                self.files.insert(Arc::clone(&to), origin);
            } else {
                let target = self.files.entry(Arc::clone(&to)).or_default();
                target.track.copy(Some(&origin.track).filter(|track| !track.is_deleted));
                target.whole_at = origin.whole_at;
                origin.track.is_deleted |= action == Action::Move;
                self.files.insert(Arc::clone(&from), origin);
            }
            if action == Action::Move {
                self.add_version(event, &from, Action::Delete);
                if let Some(departure) = self.versions.last_mut() {
                    departure.moved_to = Some(Arc::clone(&to));
                }
            }
            self.files.entry(Arc::clone(&to)).or_default().session = Some(event.source.entry.root);
            self.add_version(event, &to, action);
        }
    }

    fn doubt(&mut self, event: &Event<'a>, extensions: &[String], reason: &str) {
        for path in self.paths_at(&event.path) {
            let Some(file) = self.files.get_mut(&path) else { continue };
            let has_extension = extensions.is_empty() || extensions.iter().any(|it| path.ends_with(&format!(".{it}")));
            // Worktrees often lie inside the main checkout, where a command of another session does not reach them.
            let is_in_reach = path == event.path || file.session == Some(event.source.entry.root);
            if has_extension && is_in_reach {
                let was_complete = file.track.doubt().is_none();
                file.track.draft.set_doubt(reason.to_owned());
                if was_complete {
                    let action = self.withdraw_version(event, &path).unwrap_or(Action::Unknown);
                    self.add_version(event, &path, action);
                }
            }
        }
    }

    /// If the call that casts doubt on a file also gave it its content, that content was never certain. This removes
    /// its version, and returns its action.
    fn withdraw_version(&mut self, event: &Event, path: &Arc<str>) -> Option<Action> {
        let of_call = self.versions.iter().rev().take_while(|version| version.source.is_same_call(&event.source));
        let newer = of_call.enumerate().find(|(_, version)| version.path == *path && *path == event.path)?.0;
        Some(self.versions.remove(self.versions.len() - 1 - newer).action)
    }

    fn add_version(&mut self, event: &Event<'a>, path: &Arc<str>, action: Action) {
        let file = self.files.get(path).filter(|_| action != Action::Delete);
        let mut version = Version {
            source: event.source,
            path: Arc::clone(path),
            action,
            moved_to: None,
            lines: file.map_or(0, |file| file.track.lines()),
            doubt: file.and_then(|file| file.track.doubt()),
            is_fragment: file.is_some_and(|file| file.track.is_fragment()),
            whole_at: file.and_then(|file| file.whole_at),
            events: self.events,
        };
        // The steps of one call make one version, and so do the pieces in which a session reads a file.
        let is_superseded = |latest: &mut Version| {
            let is_same_session = latest.path == *path && latest.source.entry.id == event.source.entry.id;
            let is_same_call = latest.source.is_same_call(&event.source) && !event.source.is_shell;
            let is_step = matches!(latest.action, Action::Edit | Action::Write | Action::Move)
                && matches!(action, Action::Edit | Action::Write);
            let is_piece = latest.action == Action::Read && action == Action::Read && !latest.is_complete();
            is_same_session && ((is_same_call && is_step) || is_piece)
        };
        if let Some(latest) = self.versions.pop_if(is_superseded)
            && action == Action::Edit
        {
            version.action = latest.action;
        }
        self.versions.push(version);
    }
}
