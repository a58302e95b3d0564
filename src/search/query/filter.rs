//! Narrowing sessions by anything other than their text.

use std::mem::discriminant;

use anyhow::Result;
use foldhash::HashSet;

use crate::index::{Catalog, Entry, Facets, Timeline};
use crate::model::project::Project;
use crate::model::session::{FileAccess, SessionId, Time};
use crate::platform::paths;
use crate::search::{Corpus, Location, State};

/// The conditions that a session must meet, and the time range that it must have been active in.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Filter {
    /// A session must meet at least one condition of each group. No group is empty.
    required: Vec<Vec<Condition>>,
    /// A session must meet none of these.
    excluded: Vec<Condition>,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

/// One thing that can be true of a session. All strings must be in lowercase.
#[derive(Debug, Clone, PartialEq)]
pub enum Condition {
    /// The agent's name starts with this.
    Cli(String),
    /// The session took place in this project.
    Project(Project),
    /// The name of the git branch contains this.
    Branch(String),
    /// The name of one of the session's models contains this.
    Model(String),
    /// The session or a sub-agent touched a file whose path contains this, at the start of a word.
    File(String),
    /// The session or a sub-agent touched this file, or one in this folder.
    Location(Location),
    /// The session or a sub-agent used a tool whose name contains this, or whose universal name or category is this.
    Tool(String),
    /// The user or the session's record gave it this tag.
    Tag(String),
    Is(State),
    /// The session is one of these.
    Session(HashSet<SessionId>),
}

/// A session that is being tested against conditions.
struct Subject<'a> {
    corpus: &'a dyn Corpus,
    catalog: &'a Catalog,
    entry: &'a Entry,
    /// The facets are read from the index only if a condition needs them.
    facets: Option<Vec<Facets>>,
}

impl Subject<'_> {
    fn meets(&mut self, condition: &Condition) -> Result<bool> {
        let entry = self.entry;
        let contains = |text: &str, part: &str| text.to_lowercase().contains(part);
        Ok(match condition {
            Condition::Cli(prefix) => entry.cli().starts_with(prefix),
            Condition::Project(project) => entry.is_in(project),
            Condition::Branch(part) => entry.workspace.branch.as_deref().is_some_and(|branch| contains(branch, part)),
            Condition::Model(part) => entry.workspace.models.iter().any(|model| contains(model, part)),
            Condition::File(part) => self.files()?.any(|file| path_contains(&file.path, part)),
            Condition::Location(location) => self.files()?.any(|file| location.contains(entry, &file.path)),
            Condition::Tool(part) => self.facets()?.iter().flat_map(|facets| &facets.tools).any(|(name, kind)| {
                let (universal_name, category) = kind.taxonomy();
                contains(name, part) || universal_name == Some(part) || category == Some(part)
            }),
            Condition::Session(ids) => ids.contains(&entry.id),
            Condition::Tag(tag) => entry.has_tag(tag),
            Condition::Is(state) => state.holds(self.corpus, entry),
        })
    }

    fn meets_any(&mut self, conditions: &[Condition]) -> Result<bool> {
        for condition in conditions {
            if self.meets(condition)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the facets of the session and of each of its sub-agents.
    fn facets(&mut self) -> Result<&[Facets]> {
        if self.facets.is_none() {
            self.facets = Some(self.corpus.index().details(&self.catalog.with_subagents(self.entry))?);
        }
        Ok(self.facets.as_deref().unwrap_or_default())
    }

    fn files(&mut self) -> Result<impl Iterator<Item = &FileAccess>> {
        Ok(self.facets()?.iter().flat_map(|facets| &facets.files))
    }
}

/// The match must start a word: `art.py` is in `src/art.py` and `test_art.py`, but not in `cart.py`.
fn path_contains(path: &str, part: &str) -> bool {
    let path = paths::comparable(path).to_lowercase();
    let starts_word =
        |offset: usize| !path[..offset].ends_with(char::is_alphanumeric) || !part.starts_with(char::is_alphanumeric);
    path.match_indices(part).any(|(offset, _)| starts_word(offset))
}

impl Filter {
    /// Requires at least one of these conditions. A session has only one agent, project and branch, so requiring
    /// another of those adds an alternative to the first.
    pub fn require(&mut self, alternatives: Vec<Condition>) {
        let Some(first) = alternatives.first() else { return };
        if matches!(first, Condition::Cli(_) | Condition::Project(_) | Condition::Branch(_))
            && let Some(group) = self.required.iter_mut().find(|group| discriminant(&group[0]) == discriminant(first))
        {
            group.extend(alternatives);
        } else {
            self.required.push(alternatives);
        }
    }

    /// Rules out the sessions that meet any of these conditions.
    pub fn exclude(&mut self, conditions: Vec<Condition>) {
        self.excluded.extend(conditions);
    }

    /// Also requires everything that `other` does.
    pub fn narrow(&mut self, other: Self) {
        self.required.extend(other.required);
        self.excluded.extend(other.excluded);
        self.since = self.since.max(other.since);
        self.until = [self.until, other.until].into_iter().flatten().min();
    }

    /// Whether a session passes the filter.
    pub fn admits(&self, corpus: &dyn Corpus, catalog: &Catalog, entry: &Entry) -> Result<bool> {
        if !self.is_in_time_range(corpus, entry)? {
            return Ok(false);
        }
        let mut candidate = Subject { corpus, catalog, entry, facets: None };
        for group in &self.required {
            if !candidate.meets_any(group)? {
                return Ok(false);
            }
        }
        Ok(!candidate.meets_any(&self.excluded)?)
    }

    /// Whether the user has hidden a session, and the filter does not ask for such sessions. Lists and searches leave
    /// it out then, while totals and saves still include it.
    pub fn hides(&self, entry: &Entry) -> bool {
        entry.is_hidden() && !self.required.iter().any(|group| group.contains(&Condition::Is(State::Hidden)))
    }

    /// Whether the filter requires a project.
    pub fn names_project(&self) -> bool {
        self.required.iter().any(|group| matches!(group[0], Condition::Project(_)))
    }

    /// The projects that the filter asks for.
    pub fn projects(&self) -> impl Iterator<Item = &Project> {
        self.required.iter().flatten().filter_map(|condition| match condition {
            Condition::Project(project) => Some(project),
            _ => None,
        })
    }

    /// Whether a directory passes the conditions on projects. All other conditions are ignored.
    pub fn admits_project(&self, directory: &str) -> bool {
        let is_met = |condition: &Condition| match condition {
            Condition::Project(project) => Some(project.contains_directory(directory)),
            _ => None,
        };
        self.required.iter().all(|group| group.iter().any(|condition| is_met(condition) != Some(false)))
            && self.excluded.iter().all(|condition| is_met(condition) != Some(true))
    }

    fn is_in_time_range(&self, corpus: &dyn Corpus, entry: &Entry) -> Result<bool> {
        let starts_in_time = self.until.is_none_or(|until| entry.started.is_some_and(|started| started <= until));
        if !starts_in_time || entry.ended < self.since {
            return Ok(false);
        }
        // A session that spans the whole range may have been idle all through it.
        if let Some(since) = self.since
            && let Some(until) = self.until
            && entry.started < self.since
            && entry.ended > self.until
        {
            let timeline: Timeline = corpus.index().detail(entry)?;
            return Ok(timeline.turn_times.iter().flatten().any(|time| (since..=until).contains(time)));
        }
        Ok(true)
    }
}
