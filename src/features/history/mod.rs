//! The user's whole history: the stores, the index over them, and reading a session.
//!
//! [`History::open`] loads the config file and works out where each agent keeps its sessions, but reads none of them.
//! [`History::refresh`] brings the index up to date with those stores, and [`History::catalog`] returns the list of
//! sessions. [`History::read`] then parses one [`Entry`] of that list from its source, because the index does not hold
//! whole transcripts.

mod read;
mod stores;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::agents::{self, AgentStore, Registry, fetch};
use crate::features::exclude::{Exclusion, Exclusions};
use crate::features::status::Monitor;
use crate::index::{self, Catalog, Entry, Freshness, Index, LookupError, Progress, Refresh};
use crate::model::config::Config;
use crate::model::session::SessionId;
use crate::platform::environment::Environment;
use crate::storage::annotations::AnnotationStore;
use crate::storage::archive::{Archive, BackupReport};
use crate::storage::lineage::{self, Segment};
use crate::storage::memory;
use crate::storage::tombstones::Tombstones;

#[derive(Debug, thiserror::Error)]
#[error("the session {0} has just been deleted, or is no longer in its file")]
struct SessionGone(SessionId);

pub struct History {
    pub environment: Environment,
    pub config: Config,
    pub agents: Registry,
    pub index: Index,
    /// The agents' folders that the environment and the config file name.
    pub folders: Vec<AgentStore>,
    pub exclusions: Exclusions,
    /// Whether what the commands print goes to a model, and so has to pass through the privacy view.
    pub is_for_model: bool,
    pub(super) monitor: Monitor,
}

impl History {
    /// Opens the history of the built-in agents. No session is read until it is asked for.
    pub fn open(environment: Environment) -> Result<Self> {
        Self::with_agents(environment, agents::ALL)
    }

    /// Like [`open`](Self::open), but for the given agents.
    pub fn with_agents(environment: Environment, agents: Registry) -> Result<Self> {
        let config = Config::load(&environment)?;
        let folders = stores::folders(&environment, &config, agents)?;
        let exclusions = Exclusions::new(&environment, &config.exclude, memory::root(&environment, &config));
        let index = Index::at(&environment.cache_folder());
        Ok(Self {
            environment,
            config,
            agents,
            index,
            folders,
            exclusions,
            is_for_model: false,
            monitor: Monitor::default(),
        })
    }

    pub fn archive(&self) -> Archive {
        Archive::of(&self.environment, self.agents)
    }

    /// Brings the archive's copies of the sessions of the `wanted` agents up to date.
    pub fn back_up(&self, wanted: impl Fn(&str) -> bool) -> Result<BackupReport> {
        let mut stores = self.agents_stores(&self.archive().archive_stores());
        stores.retain(|store| wanted(store.agent.profile().name));
        let report = self.archive().back_up(&stores, &self.environment, &self.memory_root())?;
        // A failure is harmless here, because an unusable index is rebuilt.
        let _ = self.index.invalidate(&report.completed);
        Ok(report)
    }

    pub fn annotations(&self) -> AnnotationStore {
        AnnotationStore::new(&self.environment, &self.memory_root())
    }

    pub fn tombstones(&self) -> Tombstones {
        Tombstones::load(&self.environment, &self.memory_root())
    }

    /// Returns the reason, if there is one, why this session must be neither saved nor given to a model.
    pub fn exclusion(&self, catalog: &Catalog, entry: &Entry) -> Option<Exclusion> {
        let unknown = |error| Some(Exclusion::Unknown(format!("{error:#}")));
        self.exclusions.of(&self.index, catalog, entry).unwrap_or_else(unknown)
    }

    /// Returns whether `exclude` is known to cover this session. If that is unknown, the result is false.
    pub fn is_excluded(&self, catalog: &Catalog, entry: &Entry) -> bool {
        matches!(self.exclusion(catalog, entry), Some(Exclusion::Excluded(_)))
    }

    pub fn memory_root(&self) -> PathBuf {
        memory::root(&self.environment, &self.config)
    }

    /// This machine's name in the records.
    pub fn machine(&self) -> String {
        let host = || rustix::system::uname().nodename().to_string_lossy().trim_end_matches(".local").to_owned();
        self.config.machine.clone().unwrap_or_else(host)
    }

    /// Brings the index up to date, waiting at most `timeout` for another process that is doing the same.
    pub fn refresh(&self, timeout: Duration, report: &mut dyn FnMut(Progress) -> bool) -> Result<Freshness> {
        self.fetch(fetch::MIN_INTERVAL);
        let options = Refresh { timeout, rebuild: false, forgotten: &self.tombstones(), report };
        let freshness = self.index.refresh(&self.stores(), options)?;
        self.observe_excluded_folders()?;
        Ok(freshness)
    }

    /// Whether file paths have to be kept out of the output. A path may name an excluded project, which a model must not
    /// be told.
    pub fn withholds_paths(&self) -> bool {
        self.is_for_model && !self.exclusions.is_empty()
    }

    /// Records the worktrees of excluded checkouts. Every refresh does this, because a worktree can be recognized only
    /// while it exists.
    fn observe_excluded_folders(&self) -> Result<()> {
        if self.exclusions.is_empty() { Ok(()) } else { self.exclusions.observe_folders(&*self.catalog()?) }
    }

    pub fn rebuild(&self, report: &mut dyn FnMut(Progress) -> bool) -> Result<Freshness> {
        self.fetch(Duration::ZERO);
        let freshness = self.reindex_all(report)?;
        self.observe_excluded_folders()?;
        Ok(freshness)
    }

    fn reindex_all(&self, report: &mut dyn FnMut(Progress) -> bool) -> Result<Freshness> {
        let options = Refresh { timeout: Duration::MAX, rebuild: true, forgotten: &self.tombstones(), report };
        self.index.refresh(&self.stores(), options)
    }

    /// Removes every trace of forgotten sessions from the cache, including the index's free pages and the files beside
    /// it.
    pub fn scrub_index(&self) -> Result<()> {
        self.index.remove_copies();
        self.reindex_all(&mut |_| true)?;
        self.index.overwrite_old_pages()
    }

    /// Returns the segments of all recorded hand-offs, from this machine and from others.
    pub fn lineage(&self) -> Vec<Segment> {
        lineage::all_segments(&self.environment, &self.memory_root())
    }

    fn fetch(&self, pause: Duration) {
        let timeout = Duration::from_secs(self.config.fetch_seconds.into());
        for store in self.fetched_stores() {
            fetch::run(&self.environment, store, pause, timeout);
        }
    }

    /// Runs `work`, which should refresh the index, and retries it in two cases. If the index is corrupt, it is
    /// discarded and `work` runs once more. If a session was not found while another process was changing the index, as
    /// a rebuild does, `work` runs again.
    pub fn recovering<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        const MAX_RUNS: usize = 5;
        let is_missing_session = |error: &anyhow::Error| {
            error.is::<SessionGone>() || matches!(error.downcast_ref(), Some(LookupError::Unknown(_)))
        };
        for _ in 1..MAX_RUNS {
            let revision = self.index.revision().ok();
            match work() {
                Err(error) if index::is_corruption(&error) => return self.index.discard().and_then(|()| work()),
                Err(error) if is_missing_session(&error) && self.index.revision().ok() != revision => {}
                outcome => return outcome,
            }
        }
        work()
    }

    /// Refreshes the index, however long that takes and without reporting progress, and returns the catalog.
    pub fn complete_catalog(&self) -> Result<Arc<Catalog>> {
        self.recovering(|| self.refresh(Duration::MAX, &mut |_| true).and_then(|_| self.catalog()))
    }

    pub fn catalog(&self) -> Result<Arc<Catalog>> {
        self.index.catalog(self.agents, &self.config.prices, &self.environment, &self.annotations())
    }
}
