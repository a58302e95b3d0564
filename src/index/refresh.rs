//! Bringing the index up to date: reading again what has changed, newest first.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};

use super::changes::{ChangeSet, ChangedStore};
use super::database::IndexFault;
use super::pipeline::{self, Job};
use super::writer::Writer;
use super::{Index, lock, withheld};
use crate::model::store::{Source, Store};
use crate::storage::tombstones::Tombstones;

/// The first commits come soon, so that a browser has rows to show. Later ones are rarer, which is cheaper.
const FIRST_COMMITS: [usize; 2] = [12, 48];
const FIRST_BATCH: Duration = Duration::from_millis(30);
const MAX_BATCH: Duration = Duration::from_secs(2);

pub struct Refresh<'a> {
    /// How long to wait while another process is writing.
    pub timeout: Duration,
    /// Forget everything first.
    pub rebuild: bool,
    /// The sessions to leave out.
    pub forgotten: &'a Tombstones,
    /// Is told of progress, and stops the work by returning `false`.
    pub report: &'a mut dyn FnMut(Progress) -> bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// Another process is writing.
    Waiting,
    /// `committed` says that what has been read so far can now be searched.
    Reading { done: usize, total: usize, committed: bool },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// Up to date, after reading and removing so many sources.
    Fresh { read: usize, removed: usize },
    /// Another process is still writing, or the work was stopped.
    Unfinished,
}

impl Freshness {
    /// How many sources were read, and how many removed.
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
        if waited || !changes.still_applies(&self.known_stores()?) {
            changes = self.find_changes(stores, &options)?;
        }
        self.apply_changes(changes, &mut options).with_context(|| IndexFault(self.path.clone()))
    }

    /// Has the next refresh read these sources again, each given by its store's root and its key.
    pub fn invalidate(&self, sources: &[(PathBuf, String)]) -> Result<()> {
        if sources.is_empty() {
            return Ok(());
        }
        let lock = lock::open(&self.path)?;
        lock::acquire(&lock, Duration::MAX, || false)?;
        let mut writer = Writer::open(&self.path)?;
        sources.iter().try_for_each(|(root, key)| writer.invalidate(root, key))?;
        writer.finish()
    }

    fn apply_changes(&self, changes: ChangeSet, options: &mut Refresh) -> Result<Freshness> {
        let forgotten = options.forgotten;
        let outdated = self.sources_with(forgotten)?;
        let mut writer = Writer::open(&self.path)?;
        if options.rebuild {
            writer.clear()?;
        }
        changes.abandoned.iter().try_for_each(|row| writer.remove_store(*row))?;
        let (mut jobs, mut removed, mut stores) = (Vec::new(), 0, HashMap::default());
        for ChangedStore { store, row, scan, stamp } in &changes.changed {
            let store_row = writer.begin_store(*store, *row, &scan.failures)?;
            let (mut known, fingerprints) =
                (writer.known_sources(store_row)?, Fingerprints::new(&scan.sources, forgotten));
            for source in &scan.sources {
                let known = known.remove(&source.key);
                if known.as_ref().is_none_or(|known| {
                    known.fingerprint != Some(fingerprints.of(source, &known.needs)) || outdated.contains(&known.row)
                }) {
                    jobs.push(Job { store: *store, store_row, source, known: known.map(|known| known.row), forgotten });
                }
            }
            if scan.failures.is_empty() {
                removed += known.len();
                known.values().try_for_each(|gone| writer.remove_source(gone.row))?;
            }
            stores.insert(store_row, (*stamp, fingerprints));
        }
        jobs.sort_by_key(|job| Reverse(job.source.stamp.modified));

        let (mut done, mut to_retry) = (0, HashSet::default());
        let (mut batch, mut batch_began) = (FIRST_BATCH, Instant::now());
        let finished = pipeline::run(&jobs, &writer.rows(), |job, reading| {
            writer.write(job, &reading, stores[&job.store_row].1.of(job.source, &reading.needs))?;
            to_retry.extend(reading.retry.then_some(job.store_row));
            done += 1;
            let is_due = batch_began.elapsed() >= batch || FIRST_COMMITS.contains(&done);
            let committed = is_due && done < jobs.len();
            if committed {
                writer.commit()?;
                (batch, batch_began) = ((batch * 3).min(MAX_BATCH), Instant::now());
            }
            Ok((options.report)(Progress::Reading { done, total: jobs.len(), committed }))
        })?;
        for (row, (stamp, _)) in stores.iter().filter(|(row, _)| finished && !to_retry.contains(*row)) {
            writer.finish_store(*row, *stamp)?;
        }
        writer.finish()?;
        Ok(if finished { Freshness::Fresh { read: jobs.len(), removed } } else { Freshness::Unfinished })
    }
}

/// The fingerprints of a store's sources, each taken together with those of the sources that it needs.
struct Fingerprints<'a> {
    sources: &'a [Source],
    by_key: OnceCell<HashMap<&'a str, u64>>,
    forgotten: &'a Tombstones,
}

impl<'a> Fingerprints<'a> {
    fn new(sources: &'a [Source], forgotten: &'a Tombstones) -> Self {
        Self { sources, by_key: OnceCell::new(), forgotten }
    }

    fn of(&self, source: &Source, needs: &[String]) -> u64 {
        let all = || self.sources.iter().map(|source| (source.key.as_str(), source.stamp.fingerprint)).collect();
        let mut stamp = source.stamp;
        for key in needs {
            match withheld::session_in(key) {
                Some(id) => stamp.add(self.forgotten.has(id)),
                None => stamp.add(self.by_key.get_or_init(all).get(key.as_str())),
            }
        }
        stamp.fingerprint
    }
}
