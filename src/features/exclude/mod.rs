//! The one rule of the `exclude` setting.
//!
//! A session is excluded if it or one of its sub-agents began in, moved into, or named a path in an excluded folder.
//! Its forks and hand-offs are excluded with it. [`Exclusions`] applies that to the sessions of a catalog. It asks a
//! `Rule` about each single session, which matches the session's paths against the `Pattern`s of the setting. A path
//! matches under any of its names, which `Folders` knows from the disk and from a log of what the disk once held.

mod patterns;
mod rule;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use self::rule::Rule;
use crate::index::{Catalog, Entry, Facets, Index, RowId};
use crate::model::session::SessionId;
use crate::platform::checkout::normalize;
use crate::platform::environment::Environment;
use crate::platform::paths;
use crate::storage::folders::{Fact, Folders};
use crate::storage::lineage;

/// Why a session is neither saved nor given to a model.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Exclusion {
    /// It has been at this path, which is excluded.
    Excluded(PathBuf),
    /// It might be excluded. The text says why that cannot be told.
    Unknown(String),
}

impl fmt::Display for Exclusion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Excluded(path) => {
                write!(out, "this session involves {}, which is under `exclude` in the config file", path.display())
            }
            Self::Unknown(reason) => write!(out, "this session may be under `exclude`, but {reason}"),
        }
    }
}

impl std::error::Error for Exclusion {}

pub struct Exclusions {
    entries: Vec<PathBuf>,
    environment: Environment,
    memory_root: PathBuf,
    /// What has been worked out since the last [`observe_folders`](Self::observe_folders).
    state: Mutex<Option<State>>,
}

struct State {
    rule: Rule,
    /// The result for each single session, by its row in the index.
    checked: HashMap<RowId, Option<Exclusion>>,
    /// The parent of each session that a record of a hand-off names. They are read when first needed.
    recorded_parents: Option<HashMap<SessionId, SessionId>>,
}

impl Exclusions {
    pub fn new(environment: &Environment, entries: &[PathBuf], memory_root: PathBuf) -> Self {
        let entries = entries.iter().filter(|entry| !entry.as_os_str().is_empty()).cloned().collect();
        Self { entries, environment: environment.clone(), memory_root, state: Mutex::new(None) }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Looks at the disk afresh, and remembers the worktrees and folders that are there now.
    pub fn observe_folders(&self, catalog: &Catalog) -> Result<()> {
        *self.state.lock().unwrap_or_else(PoisonError::into_inner) = None;
        self.with_state(catalog, |_| Ok(()))
    }

    /// Why this session is held back, if it is.
    pub fn of(&self, index: &Index, catalog: &Catalog, entry: &Entry) -> Result<Option<Exclusion>> {
        Ok(self.of_each(index, catalog, &[entry])?.pop().flatten())
    }

    /// The same for many sessions, which is faster than asking for each.
    pub fn of_each(&self, index: &Index, catalog: &Catalog, entries: &[&Entry]) -> Result<Vec<Option<Exclusion>>> {
        if self.is_empty() {
            return Ok(vec![None; entries.len()]);
        }
        self.with_state(catalog, |state| {
            state.check(index, entries)?;
            let mut exclusions = Vec::with_capacity(entries.len());
            for entry in entries {
                let exclusion = self.of_lineage(state, index, catalog, entry)?;
                if let Some(Exclusion::Excluded(path)) = &exclusion {
                    state.rule.folders.add(Fact::Session { path: path.clone(), id: entry.id.to_string() });
                }
                exclusions.push(exclusion);
            }
            Ok(exclusions)
        })
    }

    /// Whether the directory of a record, which may be from another machine, is in an excluded folder.
    pub fn has_directory(&self, catalog: &Catalog, directory: &str) -> Result<bool> {
        if self.is_empty() {
            return Ok(false);
        }
        let path = normalize(Path::new(&*paths::from_windows(directory)));
        self.with_state(catalog, |state| {
            let in_own_home = state.rule.in_own_home(&path);
            Ok(state.rule.matches(&path) || in_own_home.is_some_and(|path| state.rule.matches(&path)))
        })
    }

    /// Whether the project that a session began in is excluded as a whole.
    pub fn has_project(&self, catalog: &Catalog, entry: &Entry) -> Result<bool> {
        self.with_state(catalog, |state| Ok(state.rule.cause(entry, &Facets::default()).is_some()))
    }

    /// The entries that match no folder and no session, and so are probably mistyped.
    pub fn unused_entries(&self, index: &Index, catalog: &Catalog) -> Result<Vec<String>> {
        if self.is_empty() {
            return Ok(Vec::new());
        }
        self.with_state(catalog, |state| {
            let mut paths = HashSet::default();
            index.each_detail(&Vec::from_iter(catalog.iter()), |entry, facets: Facets| {
                paths.extend(state.rule.directories(entry, &facets));
                paths.extend(state.rule.paths(entry, &facets));
                Ok(())
            })?;
            Ok(state.rule.unused_entries(Vec::from_iter(paths)))
        })
    }

    /// Checks a session with its sub-agents, then the session that it was forked or handed over from, and so on up.
    fn of_lineage(
        &self,
        state: &mut State,
        index: &Index,
        catalog: &Catalog,
        entry: &Entry,
    ) -> Result<Option<Exclusion>> {
        let mut unknown = None;
        let mut seen = HashSet::default();
        let mut next = Some(entry.id);
        while let Some(id) = next.filter(|id| seen.insert(*id)) {
            let Some(member) = catalog.entry(id) else {
                if let Some(path) = state.rule.remembered_cause(id) {
                    return Ok(Some(Exclusion::Excluded(path)));
                }
                next = state.recorded_parents.get_or_insert_with(|| self.recorded_parents()).get(&id).copied();
                continue;
            };
            let root = &catalog[member.root];
            let family = catalog.with_subagents(root);
            state.check(index, &family)?;
            for exclusion in family.iter().filter_map(|member| state.checked[&member.row].clone()) {
                match exclusion {
                    Exclusion::Excluded(_) => return Ok(Some(exclusion)),
                    Exclusion::Unknown(_) => unknown = unknown.or(Some(exclusion)),
                }
            }
            next = root.parent.map(|parent| parent.id);
        }
        Ok(unknown)
    }

    fn recorded_parents(&self) -> HashMap<SessionId, SessionId> {
        let segments = lineage::all_segments(&self.environment, &self.memory_root);
        let link = |it: &lineage::Segment| SessionId::parse(&it.id).zip(SessionId::parse(&it.parent.as_ref()?.id));
        segments.iter().filter_map(link).collect()
    }

    /// Runs `work`, and adds what it has learned to the log.
    fn with_state<T>(&self, catalog: &Catalog, work: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let mut held = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let state = match &mut *held {
            Some(state) => state,
            None => {
                let projects: HashSet<&str> = catalog.iter().filter_map(|it| it.workspace.project.as_deref()).collect();
                let folders = Folders::load(&self.environment)?;
                let rule = Rule::new(&self.entries, &self.environment.home, folders, &Vec::from_iter(projects));
                held.insert(State { rule, checked: HashMap::default(), recorded_parents: None })
            }
        };
        let outcome = work(state);
        // A command still has to answer in an agent's read-only sandbox. The next run learns the same facts.
        let _ = state.rule.folders.save(&self.environment);
        outcome
    }
}

impl State {
    fn check(&mut self, index: &Index, entries: &[&Entry]) -> Result<()> {
        let unchecked: Vec<&Entry> = entries.iter().copied().filter(|it| !self.checked.contains_key(&it.row)).collect();
        index.each_detail(&unchecked, |entry, facets: Option<Facets>| {
            let exclusion = match facets {
                Some(facets) => self.rule.check(entry, &facets),
                None => Some(Exclusion::Unknown("it is being indexed again".to_owned())),
            };
            self.checked.insert(entry.row, exclusion);
            Ok(())
        })
    }
}
