//! Bringing the index up to date. A refresh has three steps:
//!
//! 1. `changes` scans the stores and finds those that differ from the index, without reading any session.
//! 2. This file compares the sources of those stores with the index, and makes a [`Job`] of each new or changed one.
//! 3. `pipeline` reads those sources on several threads, newest first, and turns each session into a `Document`. One
//!    [`Writer`] stores the documents, and commits now and then so that a browser can show them.
//!
//! Before the last commit, `forks` works out which sessions are copies of others. `forgotten` keeps out the sessions
//! that the user has asked to forget.

mod changes;
mod document;
mod forgotten;
mod forks;
mod pipeline;
mod writer;

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};

use self::changes::ChangeSet;
use self::pipeline::Job;
use self::writer::Writer;
use super::db::errors::IndexFault;
use super::db::lock;
use super::db::stores::indexed_stores;
use super::{Index, RowId};
use crate::model::store::{Source, Store};
use crate::storage::tombstones::Tombstones;

/// The options of [`Index::refresh`].
pub struct Refresh<'a> {
    /// How long to wait while another process is writing.
    pub timeout: Duration,
    /// Whether to empty the index first.
    pub rebuild: bool,
    /// The sessions to leave out.
    pub forgotten: &'a Tombstones,
    /// The callback that receives progress. It stops the refresh by returning `false`.
    pub report: &'a mut dyn FnMut(Progress) -> bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// Another process is writing.
    Waiting,
    /// `done` of `total` sources have been read. If `committed` is set, they have just become searchable.
    Reading { done: usize, total: usize, committed: bool },
}

/// The outcome of a refresh.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// The index is up to date, after this many sources were read and removed.
    Fresh { read: usize, removed: usize },
    /// Another process is still writing, or the refresh was stopped.
    Unfinished,
}

impl Freshness {
    /// Returns how many sources were read and how many were removed, if the refresh finished.
    pub fn counts(self) -> Option<(usize, usize)> {
        match self {
            Self::Fresh { read, removed } => Some((read, removed)),
            Self::Unfinished => None,
        }
    }
}

impl Index {
    /// Scans the stores, compares them with the index, and writes what has changed.
    pub fn refresh(&self, stores: &[Box<dyn Store>], mut options: Refresh) -> Result<Freshness> {
        let mut changes = self.find_changes(stores, &options)?;
        if changes.changed.is_empty() && changes.abandoned.is_empty() && !options.rebuild {
            return Ok(Freshness::Fresh { read: 0, removed: 0 });
        }
        let lock = lock::open(&self.path)?;
        let mut waited = false;
        let give_up = || {
            waited = true;
            !(options.report)(Progress::Waiting)
        };
        if !lock::acquire(&lock, options.timeout, give_up)? {
            return Ok(Freshness::Unfinished);
        }
        // The changes were found without the lock, so another process may have written since.
        if waited || !changes.still_applies(&self.with_connection(indexed_stores)?) {
            changes = self.find_changes(stores, &options)?;
        }
        self.apply_changes(changes, &mut options).with_context(|| IndexFault(self.path.clone()))
    }

    /// Makes the next refresh read these sources again. Each is given as its store's root and its key.
    pub fn invalidate(&self, sources: &[(PathBuf, String)]) -> Result<()> {
        if sources.is_empty() {
            return Ok(());
        }
        let lock = lock::open(&self.path)?;
        lock::acquire(&lock, Duration::MAX, || false)?;
        let mut writer = Writer::open(&self.path)?;
        for (root, key) in sources {
            writer.invalidate(root, key)?;
        }
        writer.finish()
    }

    fn apply_changes(&self, changes: ChangeSet, options: &mut Refresh) -> Result<Freshness> {
        let newly_forgotten = self.sources_with_forgotten_sessions(options.forgotten)?;
        let mut writer = Writer::open(&self.path)?;
        if options.rebuild {
            writer.clear()?;
        }
        for row in &changes.abandoned {
            writer.remove_store(*row)?;
        }
        let Work { jobs, stores, removed } = diff_sources(&mut writer, &changes, options.forgotten, &newly_forgotten)?;

        let total = jobs.len();
        let mut done = 0;
        let mut stores_to_retry = HashSet::default();
        let mut schedule = CommitSchedule::start();
        let finished = pipeline::run(&jobs, &writer.next_row(), |job, output| {
            let fingerprint = stores[&job.store_row].fingerprints.of(job.source, &output.dependencies);
            writer.write(job, &output, fingerprint)?;
            if output.should_retry {
                stores_to_retry.insert(job.store_row);
            }
            done += 1;
            let committed = schedule.is_due(done) && done < total;
            if committed {
                writer.commit()?;
                schedule.begin_next_batch();
            }
            Ok((options.report)(Progress::Reading { done, total, committed }))
        })?;
        for (row, store) in &stores {
            if finished && !stores_to_retry.contains(row) {
                writer.finish_store(*row, store.stamp)?;
            }
        }
        writer.finish()?;
        Ok(if finished { Freshness::Fresh { read: total, removed } } else { Freshness::Unfinished })
    }
}

/// What is left to do once the sources have been compared with the index.
struct Work<'a> {
    /// The sources to read, newest first.
    jobs: Vec<Job<'a>>,
    stores: HashMap<RowId, PendingStore<'a>>,
    /// How many sources were removed from the index.
    removed: usize,
}

struct PendingStore<'a> {
    /// The stamp to record once all of the store's sources have been read.
    stamp: u64,
    fingerprints: Fingerprints<'a>,
}

/// Marks the changed stores as unfinished, removes their sources that are gone, and lists those that have to be read.
fn diff_sources<'a>(
    writer: &mut Writer,
    changes: &'a ChangeSet,
    forgotten: &'a Tombstones,
    newly_forgotten: &HashSet<RowId>,
) -> Result<Work<'a>> {
    let mut work = Work { jobs: Vec::new(), stores: HashMap::default(), removed: 0 };
    for changed in &changes.changed {
        let scan = &changed.scan;
        let store_row = writer.begin_store(changed.store, changed.row, &scan.failures)?;
        let fingerprints = Fingerprints { sources: &scan.sources, by_key: OnceCell::new(), forgotten };
        let mut unseen = writer.indexed_sources(store_row)?;
        for source in &scan.sources {
            let indexed = unseen.remove(&source.key);
            let is_current = indexed.as_ref().is_some_and(|indexed| {
                indexed.fingerprint == Some(fingerprints.of(source, &indexed.dependencies))
                    && !newly_forgotten.contains(&indexed.row)
            });
            if !is_current {
                let source_row = indexed.map(|indexed| indexed.row);
                work.jobs.push(Job { store: changed.store, store_row, source, source_row, forgotten });
            }
        }
        // If part of the store could not be listed, a source that was not seen may still be there.
        if scan.failures.is_empty() {
            work.removed += unseen.len();
            for gone in unseen.values() {
                writer.remove_source(gone.row)?;
            }
        }
        work.stores.insert(store_row, PendingStore { stamp: changed.stamp, fingerprints });
    }
    work.jobs.sort_by_key(|job| Reverse(job.source.stamp.modified));
    Ok(work)
}

/// Computes the fingerprints of a store's sources. Each includes the fingerprints of the sources that it depends on.
struct Fingerprints<'a> {
    sources: &'a [Source],
    /// The sources' own fingerprints. The map is built on first use, since few sources have dependencies.
    by_key: OnceCell<HashMap<&'a str, u64>>,
    forgotten: &'a Tombstones,
}

impl Fingerprints<'_> {
    fn of(&self, source: &Source, dependencies: &[String]) -> u64 {
        let build_map = || self.sources.iter().map(|source| (source.key.as_str(), source.stamp.fingerprint)).collect();
        let mut stamp = source.stamp;
        for key in dependencies {
            match forgotten::parse_dependency(key) {
                Some(id) => stamp.add(self.forgotten.has(id)),
                None => stamp.add(self.by_key.get_or_init(build_map).get(key.as_str())),
            }
        }
        stamp.fingerprint
    }
}

/// Decides when to commit. The first commits come soon, so that a browser has rows to show. Later ones are rarer, which
/// is cheaper.
struct CommitSchedule {
    interval: Duration,
    batch_began: Instant,
}

impl CommitSchedule {
    /// A commit follows this many sources, however little time has passed.
    const EARLY_COMMITS: [usize; 2] = [12, 48];
    const FIRST_INTERVAL: Duration = Duration::from_millis(30);
    const MAX_INTERVAL: Duration = Duration::from_secs(2);

    fn start() -> Self {
        Self { interval: Self::FIRST_INTERVAL, batch_began: Instant::now() }
    }

    fn is_due(&self, sources_done: usize) -> bool {
        self.batch_began.elapsed() >= self.interval || Self::EARLY_COMMITS.contains(&sources_done)
    }

    fn begin_next_batch(&mut self) {
        self.interval = (self.interval * 3).min(Self::MAX_INTERVAL);
        self.batch_began = Instant::now();
    }
}
