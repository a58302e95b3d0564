//! Narrowing sessions by anything other than their text.

use std::mem::discriminant;

use anyhow::Result;

use super::Corpus;
use super::Location;
use crate::index::{Catalog, Entry, Facets, Timeline};
use crate::model::project::Project;
use crate::model::session::Time;

/// A session has to meet one condition of each group in `all`, and none of those in `not`.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Filter {
    all: Vec<Vec<Condition>>,
    not: Vec<Condition>,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

/// Names are in lowercase.
#[derive(Debug, Clone, PartialEq)]
pub enum Condition {
    /// The start of an agent's name.
    Cli(String),
    Project(Project),
    Branch(String),
    Model(String),
    File(String),
    Location(Location),
    /// A tool's own name, its universal name or its category.
    Tool(String),
    Tag(String),
}

impl Filter {
    /// Requires one of these. A session has only one agent, project and branch, so naming another widens the choice.
    pub fn require(&mut self, choices: Vec<Condition>) {
        let Some(first) = choices.first() else { return };
        let is_single = matches!(first, Condition::Cli(_) | Condition::Project(_) | Condition::Branch(_));
        match self.all.iter_mut().find(|group| is_single && discriminant(&group[0]) == discriminant(first)) {
            Some(group) => group.extend(choices),
            None => self.all.push(choices),
        }
    }

    pub fn exclude(&mut self, conditions: Vec<Condition>) {
        self.not.extend(conditions);
    }

    /// Requires all that `other` does, too.
    pub fn narrow(&mut self, other: Self) {
        self.all.extend(other.all);
        self.not.extend(other.not);
        (self.since, self.until) = (self.since.max(other.since), [self.until, other.until].into_iter().flatten().min());
    }

    pub fn admits(&self, corpus: &dyn Corpus, catalog: &Catalog, entry: &Entry) -> Result<bool> {
        if !self.is_in_time(corpus, entry)? {
            return Ok(false);
        }
        let mut facets = None;
        let mut meets = |condition: &Condition| -> Result<bool> {
            if matches!(condition, Condition::File(_) | Condition::Location(_) | Condition::Tool(_)) && facets.is_none()
            {
                facets = Some(corpus.index().details(&catalog.with_subagents(entry))?);
            }
            Ok(condition.is_met(entry, facets.as_deref().unwrap_or_default()))
        };
        let mut meets_any = |group: &[Condition]| group.iter().try_fold(false, |met, it| anyhow::Ok(met || meets(it)?));
        for group in &self.all {
            if !meets_any(group)? {
                return Ok(false);
            }
        }
        Ok(!meets_any(&self.not)?)
    }

    pub fn names_project(&self) -> bool {
        self.all.iter().any(|group| matches!(group[0], Condition::Project(_)))
    }

    /// Whether a directory is in the projects that are asked for, if any are, and in none that is excluded.
    pub fn admits_project(&self, directory: &str) -> bool {
        let admits = |condition: &Condition| {
            if let Condition::Project(it) = condition { it.contains_directory(directory) } else { true }
        };
        let excludes =
            |condition: &Condition| matches!(condition, Condition::Project(it) if it.contains_directory(directory));
        self.all.iter().all(|group| group.iter().any(admits)) && !self.not.iter().any(excludes)
    }

    fn is_in_time(&self, corpus: &dyn Corpus, entry: &Entry) -> Result<bool> {
        let begins_in_time = self.until.is_none_or(|until| entry.started.is_some_and(|started| started <= until));
        if !begins_in_time || entry.ended < self.since {
            return Ok(false);
        }
        // A session that spans the whole range may have slept through it.
        match (self.since, self.until) {
            (Some(since), Some(until)) if entry.started < self.since && entry.ended > self.until => Ok(corpus
                .index()
                .detail::<Timeline>(entry)?
                .turn_times
                .iter()
                .flatten()
                .any(|time| (since..=until).contains(time))),
            _ => Ok(true),
        }
    }
}

impl Condition {
    fn is_met(&self, entry: &Entry, facets: &[Facets]) -> bool {
        let has = |text: &str, part: &str| text.to_lowercase().contains(part);
        match self {
            Self::Cli(start) => entry.cli().starts_with(start),
            Self::Project(project) => entry.is_in(project),
            Self::Branch(part) => entry.workspace.branch.as_deref().is_some_and(|branch| has(branch, part)),
            Self::Model(part) => entry.workspace.models.iter().any(|model| has(model, part)),
            Self::File(part) => facets.iter().flat_map(|facets| &facets.files).any(|file| names_file(&file.path, part)),
            Self::Location(location) => {
                facets.iter().flat_map(|facets| &facets.files).any(|file| location.holds(entry.about(), &file.path))
            }
            Self::Tool(part) => facets.iter().flat_map(|facets| &facets.tools).any(|(name, kind)| {
                let (universal, category) = kind.taxonomy();
                has(name, part) || universal == Some(part) || category == Some(part)
            }),
            Self::Tag(tag) => {
                entry.saved().is_some_and(|saved| saved.tags.iter().any(|own| own.eq_ignore_ascii_case(tag)))
            }
        }
    }
}

/// A match starts a word: `art.py` names `src/art.py` and `test_art.py`, but not `cart.py`.
fn names_file(path: &str, part: &str) -> bool {
    let path = path.to_lowercase();
    let starts_word =
        |at: usize| !path[..at].ends_with(char::is_alphanumeric) || !part.starts_with(char::is_alphanumeric);
    path.match_indices(part).any(|(at, _)| starts_word(at))
}
