//! Tracing the lines of a file to the sessions that wrote them.
//!
//! `target` reads the file that the user named. `git` says when each line was committed, which rules out later edits.
//! The search's [`TracedFile`] then matches the lines with the edits in the index, and `reason` looks up what was said
//! around each edit. No transcript is read.

mod git;
mod reason;
mod target;

use std::collections::hash_map;
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use git2::{Oid, Repository};

pub use self::target::Target;

use self::git::FileHistory;
use self::reason::Conversation;
use crate::features::present::human;
use crate::features::privacy::View;
use crate::index::{Entry, Position};
use crate::model::project::Project;
use crate::model::session::{SessionId, Time};
use crate::search::{SessionEdit, TracedFile};

/// Who wrote the lines of a file.
pub struct Blame {
    /// The runs cover the target's lines, in order.
    pub runs: Vec<LineRun>,
    pub sources: Vec<Source>,
    /// Notes for the user, such as why git could not be asked.
    pub remarks: Vec<String>,
}

/// Consecutive lines that have the same source and the same commit.
pub struct LineRun {
    /// The lines, counted from 0.
    pub lines: Range<usize>,
    /// A position in [`Blame::sources`], or `None` if no session wrote the lines.
    pub source: Option<usize>,
    /// The commit that last changed the lines, or `None` if they are not committed.
    pub commit: Option<Oid>,
}

/// A turn that wrote some of the file. Its texts are as the view may show them.
pub struct Source {
    /// The session or sub-agent that has the turn.
    pub entry: Entry,
    /// The title of the top-level session.
    pub title: String,
    pub turn: usize,
    /// The position in the turn of the first call that wrote to the file.
    pub call: usize,
    pub time: Option<Time>,
    /// The prompt that led to the edit.
    pub prompt: Option<String>,
    /// What the agent said about the edit.
    pub reply: Option<String>,
}

/// Traces the target's lines to the sessions that the view has.
pub fn blame(view: &View, target: &Target) -> Result<Blame> {
    let folder = target.path.parent().unwrap_or(&target.path);
    let project = Project::containing(folder, view.environment());
    let mut remarks = Vec::new();
    let history = file_history(target, folder, &mut remarks);
    let mut file = TracedFile::new(&target.content, history.paths, &project);
    let edits = file.find_edits(&view.history.index, view.catalog())?;
    let edits = Vec::from_iter(&edits);
    let authors = file.attribute(&edits, |line| history.commits.get(&line).map(|commit| commit.times));

    let mut sources = Sources { view, found: Vec::new(), by_turn: HashMap::default() };
    let mut runs = Vec::<LineRun>::new();
    for line in target.lines.clone() {
        let source = authors[line].map(|author| sources.position_of(edits[author]));
        let commit = history.commits.get(&line).map(|commit| commit.id);
        match runs.last_mut() {
            Some(run) if run.source == source && run.commit == commit => run.lines.end = line + 1,
            _ => runs.push(LineRun { lines: line..line + 1, source, commit }),
        }
    }
    Ok(Blame { runs, sources: sources.describe()?, remarks })
}

/// Returns what git knows of the file. The paths always include the file's current one.
fn file_history(target: &Target, folder: &Path, remarks: &mut Vec<String>) -> FileHistory {
    let repository = Repository::discover(folder).ok();
    let top = repository.as_ref().and_then(|repository| repository.workdir()?.canonicalize().ok());
    let in_repository = top.and_then(|top| target.path.strip_prefix(top).ok());
    let mut history = FileHistory::default();
    if let Some(repository) = &repository
        && let Some(path) = in_repository
    {
        match git::blame(repository, path, &target.content, target.lines.clone()) {
            Ok(known) => history = known,
            Err(error) => remarks.push(format!("git's history is left out, since it cannot be read: {error:#}")),
        }
    }
    let path = in_repository.or_else(|| target.path.strip_prefix(folder).ok()).unwrap_or(&target.path);
    history.paths.push(path.to_string_lossy().into_owned());
    history
}

/// The distinct turns that wrote the file, in the order of their first lines.
struct Sources<'a> {
    view: &'a View<'a>,
    found: Vec<&'a SessionEdit<'a>>,
    by_turn: HashMap<(SessionId, usize), usize>,
}

impl<'a> Sources<'a> {
    fn position_of(&mut self, edit: &'a SessionEdit<'a>) -> usize {
        *self.by_turn.entry((edit.entry.id, edit.edit.turn)).or_insert_with(|| {
            self.found.push(edit);
            self.found.len() - 1
        })
    }

    fn describe(self) -> Result<Vec<Source>> {
        let view = self.view;
        let mut conversations = HashMap::default();
        let mut sources = Vec::new();
        for SessionEdit { entry, edit } in self.found {
            if let hash_map::Entry::Vacant(slot) = conversations.entry(entry.id) {
                slot.insert(Conversation::load(&view.history.index, entry)?);
            }
            let conversation = &conversations[&entry.id];
            let shown = |text: &str| view.text(entry, text).into_owned();
            sources.push(Source {
                entry: view.entry(entry).into_owned(),
                title: view.entry(&view.catalog()[entry.root]).title().to_owned(),
                turn: edit.turn,
                call: edit.call,
                time: edit.time,
                prompt: conversation.prompt_for(edit.turn).map(shown),
                reply: conversation.reply_for(edit.turn).map(shown),
            });
        }
        Ok(sources)
    }
}

impl Blame {
    pub fn source_of(&self, run: &LineRun) -> Option<&Source> {
        run.source.map(|position| &self.sources[position])
    }

    /// Says in a sentence how much of the lines sessions wrote.
    pub fn summary(&self, target: &Target) -> String {
        let all = target.lines.len();
        let written: usize = self.runs.iter().filter(|run| run.source.is_some()).map(|run| run.lines.len()).sum();
        let sessions: HashSet<Position> = self.sources.iter().map(|source| source.entry.root).collect();
        if all == 0 {
            format!("{} is empty", target.name)
        } else if written > 0 {
            format!("{} wrote {written} of {}", human::count(sessions.len(), "session"), human::count(all, "line"))
        } else if all == target.line_count() {
            format!("No session wrote any line of {}", target.name)
        } else if all == 1 {
            format!("No session wrote line {} of {}", target.lines.end, target.name)
        } else {
            format!("No session wrote lines {} of {}", line_numbers(&target.lines), target.name)
        }
    }
}

/// Formats lines as the user counts and types them, such as `12` or `12-30`.
pub fn line_numbers(lines: &Range<usize>) -> String {
    if lines.len() == 1 { lines.end.to_string() } else { format!("{}-{}", lines.start + 1, lines.end) }
}

/// Abbreviates a commit's hash for display.
pub fn short_hash(commit: Oid) -> String {
    format!("{:.8}", commit.to_string())
}
