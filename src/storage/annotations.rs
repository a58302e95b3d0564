//! What the user has said about sessions: their own titles, pins and tags, and which sessions are hidden.
//!
//! Annotations are lines in a [`Log`]. Each line is a [`Change`] to one field of one session, and only the latest change
//! to a field counts. So logs merge in any order, and every machine comes to the same result.
//!
//! There are two logs. The one in the data folder has the changes that were made on this machine, as they were typed.
//! The one in the memory repo has those of all machines, without secrets and without excluded sessions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::tombstones::Tombstones;
use crate::model::session::{SessionId, Time, text};
use crate::model::store::Stamp;
use crate::platform::environment::Environment;
use crate::platform::{files, limits};

/// The name of the log, both in our data folder and in the memory repo.
pub const FILE: &str = "annotations.jsonl";
pub const MAX_TITLE_CHARS: usize = 200;
pub const MAX_TAG_CHARS: usize = 40;
const FORMAT_VERSION: u32 = 1;

/// The new value of one field. Each tag is a field of its own, so two machines can add different tags.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// An empty title brings back the session's own.
    Title(String),
    Pinned(bool),
    Hidden(bool),
    Tag(String),
    Untag(String),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Field {
    Title,
    Pinned,
    Hidden,
    /// The tag in lowercase.
    Tag(String),
}

impl Edit {
    fn field(&self) -> Field {
        match self {
            Self::Title(_) => Field::Title,
            Self::Pinned(_) => Field::Pinned,
            Self::Hidden(_) => Field::Hidden,
            Self::Tag(tag) | Self::Untag(tag) => Field::Tag(tag.to_lowercase()),
        }
    }
}

/// The current annotations of one session.
#[derive(Debug, Default, Clone, PartialEq, Eq, Hash)]
pub struct Annotations {
    pub title: Option<String>,
    pub is_pinned: bool,
    pub is_hidden: bool,
    pub tags: Vec<String>,
    /// The tags that the user took off, in lowercase. They override those in the session's record.
    pub removed_tags: Vec<String>,
}

impl Annotations {
    /// The edit may come from another machine, so its text is cleaned here.
    pub fn apply(&mut self, edit: &Edit) {
        match edit {
            Edit::Title(title) => self.title = Some(text::one_line(title, MAX_TITLE_CHARS)).filter(|it| !it.is_empty()),
            Edit::Pinned(is_pinned) => self.is_pinned = *is_pinned,
            Edit::Hidden(is_hidden) => self.is_hidden = *is_hidden,
            Edit::Tag(tag) | Edit::Untag(tag) => {
                let lowercase = tag.to_lowercase();
                self.tags.retain(|own| own.to_lowercase() != lowercase);
                if matches!(edit, Edit::Tag(_)) {
                    self.tags.push(text::one_line(tag, MAX_TAG_CHARS));
                    self.tags.sort_unstable();
                } else {
                    self.removed_tags.push(lowercase);
                }
            }
        }
    }
}

/// One line of a log.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Change {
    format_version: u32,
    id: String,
    #[serde(flatten)]
    pub edit: Edit,
    at: Time,
    /// A random number, which orders two changes that have the same time.
    nonce: u32,
}

impl Change {
    /// Redaction keeps this, so a change and its redacted copy are known to be the same.
    fn version(&self) -> (Time, u32) {
        (self.at, self.nonce)
    }
}

/// The latest change to each field.
#[derive(Debug, Default)]
pub struct Log {
    latest: BTreeMap<(SessionId, Field), Change>,
    /// The lines that are damaged or from a later release. They are written back as they are.
    unread: Vec<String>,
}

impl Log {
    pub fn parse(text: &str) -> Self {
        let mut log = Self::default();
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            if let Ok(change) = serde_json::from_str::<Change>(line)
                && change.format_version == FORMAT_VERSION
                && let Some(session) = SessionId::parse(&change.id)
            {
                log.add(session, change);
            } else {
                log.unread.push(line.to_owned());
            }
        }
        log
    }

    /// Reads the changes that were made on this machine.
    pub fn local(environment: &Environment) -> Result<Self> {
        Self::read(&local_path(environment))
    }

    fn read(path: &Path) -> Result<Self> {
        Ok(Self::parse(&files::try_read_text(path, limits::DOCUMENT)?))
    }

    /// Adds a change, unless the log has it already or has a later one.
    pub fn add(&mut self, session: SessionId, change: Change) {
        if self.lacks(session, &change) {
            self.latest.insert((session, change.edit.field()), change);
        }
    }

    fn lacks(&self, session: SessionId, change: &Change) -> bool {
        self.latest.get(&(session, change.edit.field())).is_none_or(|known| known.version() < change.version())
    }

    /// Returns the changes that would be news to `other`.
    pub fn newer_than<'a>(&'a self, other: &Self) -> Vec<(SessionId, &'a Change)> {
        self.changes().filter(|(session, change)| other.lacks(*session, change)).collect()
    }

    fn changes(&self) -> impl Iterator<Item = (SessionId, &Change)> {
        self.latest.iter().map(|((session, _), change)| (*session, change))
    }

    /// Returns the edits with the oldest first. The order matters for a session that has had two ids.
    pub fn edits(&self) -> impl Iterator<Item = (SessionId, &Edit)> {
        let mut changes: Vec<_> = self.changes().collect();
        changes.sort_by_key(|(_, change)| change.version());
        changes.into_iter().map(|(session, change)| (session, &change.edit))
    }

    pub fn to_text(&self) -> Result<String> {
        let mut text: String = self.unread.iter().flat_map(|line| [line, "\n"]).collect();
        for change in self.latest.values() {
            text += &(serde_json::to_string(change)? + "\n");
        }
        Ok(text)
    }
}

fn local_path(environment: &Environment) -> PathBuf {
    environment.data_folder().join(FILE)
}

/// The two logs that together say what this machine shows.
pub struct AnnotationStore {
    local: PathBuf,
    published: PathBuf,
}

impl AnnotationStore {
    pub fn new(environment: &Environment, memory: &Path) -> Self {
        Self { local: local_path(environment), published: memory.join(FILE) }
    }

    pub fn paths(&self) -> [&Path; 2] {
        [&self.local, &self.published]
    }

    /// Returns a number that changes whenever either log does.
    pub fn revision(&self) -> u64 {
        let mut stamp = Stamp::default();
        for path in self.paths() {
            stamp.add_path(path);
        }
        stamp.fingerprint
    }

    /// Merges the logs. One that cannot be read counts as empty, so that the sessions are still listed.
    pub fn load(&self) -> Log {
        // This machine's log goes first, so that its own text is shown and not the redacted copy.
        let mut log = Log::read(&self.local).unwrap_or_default();
        for ((session, _), change) in Log::read(&self.published).unwrap_or_default().latest {
            log.add(session, change);
        }
        log
    }

    /// Adds edits to this machine's log. Each comes after every known change to its field, whatever the clocks say.
    pub fn add(&self, edits: &[(SessionId, Edit)]) -> Result<()> {
        let _lock = lock(&self.local)?;
        let mut log = Log::read(&self.local)?;
        let known = self.load();
        let now = Time::now();
        for (session, edit) in edits {
            let last = known.latest.get(&(*session, edit.field()));
            let change = Change {
                format_version: FORMAT_VERSION,
                id: session.to_string(),
                edit: edit.clone(),
                at: last.map_or(now, |last| last.at.plus_millis(1).max(now)),
                nonce: Uuid::new_v4().as_fields().0,
            };
            log.add(*session, change);
        }
        files::replace(&self.local, log.to_text()?.as_bytes())
    }

    /// Removes the lines about forgotten sessions from this machine's log.
    pub fn remove_forgotten_here(&self, forgotten: &Tombstones) -> Result<()> {
        if self.local.exists() {
            let _lock = lock(&self.local)?;
            remove_forgotten(&self.local, forgotten)?;
        }
        Ok(())
    }

    /// Does the same for the memory repo's log, which the caller has locked. Returns whether there were any.
    pub fn remove_forgotten_from_repo(&self, forgotten: &Tombstones) -> Result<bool> {
        remove_forgotten(&self.published, forgotten)
    }
}

fn lock(log: &Path) -> Result<std::fs::File> {
    files::lock_folder(log.parent().unwrap_or(log))
}

/// This looks only for a session's id, so it also removes lines that are damaged or from a later release.
fn remove_forgotten(path: &Path, forgotten: &Tombstones) -> Result<bool> {
    let is_forgotten = |line: &str| line.split('"').filter_map(SessionId::parse).any(|session| forgotten.has(session));
    if forgotten.is_empty() {
        return Ok(false);
    }
    let old = files::try_read_text(path, limits::DOCUMENT)?;
    let new: String = old.split_inclusive('\n').filter(|line| !is_forgotten(line)).collect();
    if new != old {
        files::replace(path, new.as_bytes())?;
    }
    Ok(new != old)
}
