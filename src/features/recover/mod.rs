//! Rebuilds files from transcripts: every version of one file, or the net change of one session.
//!
//! `events` turns a session's calls into reads and changes of files. `replay` applies them in the order of time, with a
//! `track` for each path. A track's `draft` holds the lines that are known, and notices when a later read contradicts
//! them. [`FileHistory`] offers the resulting versions, and [`diff`] compares each file's first state with its last.

pub mod diff;
mod draft;
pub mod events;
mod hunks;
mod lookup;
pub mod replay;
mod track;

use anyhow::{Result, anyhow, bail};
use rayon::prelude::*;

use self::events::{Event, EventKind, Scope, Source, file_name};
use self::lookup::Target;
use self::replay::{Action, Replay, Version};
use crate::features::present::human;
use crate::features::privacy::View;
use crate::index::Entry;
use crate::model::session::{Operation, Time};
use crate::search::When;

/// How many renames and copies of a file are followed back.
const MAX_RENAMES: usize = 8;
/// How many paths that it may have had before are looked at.
const MAX_FORMER_PATHS: usize = 256;
/// How many sessions are read at first, in the hope that they settle the latest version.
const FIRST_BATCH: usize = 4;

/// No session has touched the file.
#[derive(Debug, thiserror::Error)]
#[error("no session read or changed {path}{hint}")]
pub struct Untouched {
    path: String,
    hint: String,
}

/// Which version the user wants.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Latest,
    /// The latest one at this time.
    At(Time),
    /// The one with this number, counted from 1.
    Number(usize),
}

impl Choice {
    pub fn new(number: Option<usize>, at: Option<When>) -> Result<Self> {
        match (number, at) {
            (None, None) => Ok(Self::Latest),
            (Some(number), None) => Ok(Self::Number(number)),
            (None, Some(when)) => Ok(Self::At(when.end)),
            (Some(_), Some(_)) => bail!("give a version or a time, not both"),
        }
    }
}

/// A version with its content, as the view may show it.
pub struct Recovered<'a> {
    pub version: Version<'a>,
    pub text: String,
    /// How many secrets were taken out of the text.
    pub secrets: usize,
    /// Why it may be incomplete.
    pub doubt: Option<String>,
    /// Sentences that say where it comes from, and what it may lack.
    pub description: Vec<String>,
    /// For an incomplete version, the number of the last complete one before it.
    pub complete_before: Option<usize>,
}

/// The versions of one file, in all of its checkouts, with the oldest first.
pub struct FileHistory<'a> {
    view: &'a View<'a>,
    target: Target<'a>,
    /// The file's name, and those that it had before.
    names: Vec<String>,
    /// The sessions that have yet to be read, with the one that ended last at the end.
    unread: Vec<&'a Entry>,
    events: Vec<Event<'a>>,
    versions: Vec<Version<'a>>,
    /// Whether renames have been followed.
    is_traced: bool,
}

impl<'a> FileHistory<'a> {
    /// Finds the sessions that touched the file at a path that the user typed. They are read only when needed.
    pub fn find(view: &'a View<'a>, path: &str) -> Result<Self> {
        let target = Target::find(view, path)?;
        let names = vec![target.name.clone()];
        let unread = target.sessions.clone();
        let mut history =
            Self { view, target, names, unread, events: Vec::new(), versions: Vec::new(), is_traced: false };
        if history.unread.is_empty() {
            history.follow_renames()?;
            if history.versions.is_empty() {
                return Err(history.target.untouched(view));
            }
        }
        Ok(history)
    }

    /// Returns whether a version is of a file in another project than that of the user's checkout, and was only found
    /// because its path ends like the typed one.
    pub fn is_foreign(&self, version: &Version) -> bool {
        self.target.is_foreign(version.source.entry, &version.path)
    }

    /// Returns every version. Their numbers are their positions, counted from 1.
    pub fn versions(&mut self) -> Result<&[Version<'a>]> {
        self.read(usize::MAX)?;
        self.follow_renames()?;
        if self.versions.iter().all(|version| version.action == Action::Delete) {
            return Err(self.target.lacks_content(self.view));
        }
        Ok(&self.versions)
    }

    pub fn recover(&mut self, choice: Choice) -> Result<Recovered<'a>> {
        let position = match choice {
            Choice::Latest => self.latest(None)?,
            Choice::At(time) => self.latest(Some(time))?,
            Choice::Number(number) => self.numbered(number)?,
        };
        let version = self.versions[position].clone();
        let events = &self.events[..version.events];
        let text = Replay::of(events).files.get(&version.path).map(|file| file.track.text()).unwrap_or_default();
        let sessions: Vec<&Entry> = events.iter().map(|event| event.source.entry).collect();
        let (text, secrets) = self.view.file_text(&sessions, &version.path, text);
        let later = self.versions[position + 1..].iter().filter(|_| choice == Choice::Latest);
        let Source { entry, time, turn, .. } = version.source;
        let doubt = version.doubt.as_ref().map(|reason| self.view.text(entry, reason).into_owned());
        let path = self.view.text(entry, &version.path);
        let date = time.map(|time| format!(" on {}", human::date(time))).unwrap_or_default();
        let session = self.view.catalog().abbreviator()(entry.id);
        let mut description =
            vec![format!("This is {path}{date}, at turn {turn} of {} session {session}.", entry.cli())];
        description.extend(doubt.iter().map(|reason| format!("It may be incomplete: {reason}.")));
        description.extend(later.map(remark_about).next_back());
        if secrets > 0 {
            description.push(format!("Redacted {}.", human::count(secrets, "secret")));
        }
        let complete_before = self.versions[..position].iter().rposition(Version::is_complete).map(|at| at + 1);
        let complete_before = complete_before.filter(|_| !version.is_complete());
        Ok(Recovered { version, text, secrets, doubt, description, complete_before })
    }

    fn numbered(&mut self, number: usize) -> Result<usize> {
        let count = self.versions()?.len();
        let path = &self.target.typed;
        if !(1..=count).contains(&number) {
            bail!("there is no version {number}: {path} has {}, counted from 1", human::count(count, "version"));
        }
        if self.versions[number - 1].action == Action::Delete {
            bail!("version {number} is the deletion of {path}, and has no content");
        }
        Ok(number - 1)
    }

    /// Reads sessions, the latest first, until the older ones cannot change the answer.
    fn latest(&mut self, until: Option<Time>) -> Result<usize> {
        let mut batch = FIRST_BATCH;
        while !self.unread.is_empty() {
            self.read(batch)?;
            batch *= 2;
            let unread_end = self.unread.last().and_then(|entry| entry.ended);
            if let Some(position) = self.best(until)
                && self.versions[position].is_complete()
                && self.versions[position].whole_at > unread_end
            {
                return Ok(position);
            }
        }
        let first = self.versions()?[0].source.time.map(human::date).unwrap_or_default();
        let path = &self.target.typed;
        self.best(until).ok_or_else(|| anyhow!("no session knew {path} by then; its first version is from {first}"))
    }

    /// Returns the last version with content. Lines that a session only read count if there is nothing better.
    fn best(&self, until: Option<Time>) -> Option<usize> {
        let is_candidate =
            |version: &Version| version.action != Action::Delete && (until.is_none() || version.source.time <= until);
        let whole = self.versions.iter().rposition(|version| is_candidate(version) && !version.is_fragment);
        whole.or_else(|| self.versions.iter().rposition(is_candidate))
    }

    /// Reads up to `count` more sessions, and replays all that has been read.
    fn read(&mut self, count: usize) -> Result<()> {
        let sessions = self.unread.split_off(self.unread.len().saturating_sub(count));
        if sessions.is_empty() {
            return Ok(());
        }
        self.events.extend(events_of(self.view, &sessions, Scope { names: Some(&self.names), with_orphans: true })?);
        sort(&mut self.events);
        self.versions = Replay::of(&self.events).versions;
        self.versions.retain(|version| self.target.is(version.source.entry, &version.path));
        Ok(())
    }

    /// If the file was moved or copied from elsewhere, reads again with the sessions that touched it there.
    fn follow_renames(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_traced, true) {
            return Ok(());
        }
        let mut sources: Vec<String> = Vec::new();
        // A file whose start is unknown may have come with its folder, in a session that never named the file itself.
        if self.target.has_namesake && self.versions.first().is_none_or(|first| first.whole_at.is_none()) {
            self.read_again(&sources)?;
        }
        for _ in 0..MAX_RENAMES {
            let known = sources.len();
            for event in &self.events {
                let EventKind::Change(Operation::MoveFrom(source) | Operation::CopyFrom(source)) = &event.kind else {
                    continue;
                };
                let rests = self.target.rest_after(event.source.entry, &event.path, &sources[..known]);
                for path in Vec::from_iter(rests.iter().map(|rest| format!("{source}{rest}"))) {
                    if !sources.contains(&path) && sources.len() < MAX_FORMER_PATHS {
                        sources.push(path);
                    }
                }
            }
            if sources.len() == known {
                break;
            }
            self.names.extend(sources[known..].iter().map(|source| file_name(source).to_owned()));
            self.read_again(&sources)?;
        }
        Ok(())
    }

    fn read_again(&mut self, former_paths: &[String]) -> Result<()> {
        self.unread = self.target.sessions_with(self.view, former_paths)?;
        self.events.clear();
        self.read(usize::MAX)
    }
}

fn remark_about(later: &Version) -> String {
    let date = later.source.time.map(human::date).unwrap_or_default();
    if later.moved_to.is_some() {
        format!("A session moved it later, on {date}.")
    } else if later.action == Action::Delete {
        format!("A session deleted it later, on {date}.")
    } else {
        format!("A session read only a part of another copy later, on {date}.")
    }
}

/// Reads sessions on all cores. One that cannot be read is an error, since a version without it might look complete.
pub fn events_of<'a>(view: &View, sessions: &[&'a Entry], scope: Scope) -> Result<Vec<Event<'a>>> {
    let each = sessions.par_iter().map(|entry| events::of_session(view, entry, scope));
    let mut events: Vec<Event> = each.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    sort(&mut events);
    Ok(events)
}

/// The sort is stable, so the events of one session at one time keep their order.
fn sort(events: &mut [Event]) {
    events.sort_by_key(|event| (event.source.time, event.source.entry.row));
}
