//! Bringing the index up to date: finding what changed, and reading that again, newest first.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::database::IndexFault;
use super::pipeline::{self, Job};
use super::writer::Writer;
use super::{Index, lock, path_column};
use crate::agents::{Scan, Source, Stamp, Store};

/// The first commit comes soon, so that a browser has rows to show. Later ones are rarer, which is cheaper.
const FIRST_BATCH: Duration = Duration::from_millis(12);
const LONGEST_BATCH: Duration = Duration::from_secs(2);

pub struct Refresh<'a> {
    /// How long to wait while another process is writing.
    pub patience: Duration,
    /// Forget everything first.
    pub rebuild: bool,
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

struct KnownStore {
    row: i64,
    agent: String,
    root: PathBuf,
    configured: bool,
    stamp: Option<u64>,
}

impl KnownStore {
    fn is(&self, store: &Store) -> bool {
        self.agent == store.agent.profile().name && self.root == store.root
    }
}

/// A store that differs from what the index has.
struct Changed<'a> {
    store: &'a Store,
    row: Option<i64>,
    scan: Scan,
    stamp: u64,
}

struct Survey<'a> {
    known: Vec<KnownStore>,
    changed: Vec<Changed<'a>>,
    abandoned: Vec<i64>,
}

impl Index {
    pub fn refresh(&self, stores: &[Store], options: Refresh) -> Result<Freshness> {
        let mut survey = self.survey(stores, options.rebuild)?;
        if survey.changed.is_empty() && survey.abandoned.is_empty() && !options.rebuild {
            return Ok(Freshness::Fresh { read: 0, removed: 0 });
        }
        let lock = lock::open(&self.path)?;
        let mut waited = false;
        let give_up = || {
            waited = true;
            !(options.report)(Progress::Waiting)
        };
        if !lock::acquire(&lock, options.patience, give_up)? {
            return Ok(Freshness::Unfinished);
        }
        let state = |known: &[KnownStore]| known.iter().map(|store| (store.row, store.stamp)).collect::<Vec<_>>();
        if waited || state(&self.known_stores()?) != state(&survey.known) {
            survey = self.survey(stores, options.rebuild)?;
        }
        self.update(survey, options).with_context(|| IndexFault(self.path.clone()))
    }

    fn known_stores(&self) -> Result<Vec<KnownStore>> {
        self.with(|database| {
            let mut query = database.prepare_cached("SELECT id, agent, root, configured, stamp FROM stores")?;
            let stores = query.query_map([], |row| {
                let stamp = row.get::<_, Option<i64>>(4)?.map(|stamp| stamp as u64);
                Ok(KnownStore {
                    row: row.get(0)?,
                    agent: row.get(1)?,
                    root: path_column(row, 2)?,
                    configured: row.get(3)?,
                    stamp,
                })
            })?;
            Ok(stores.collect::<rusqlite::Result<_>>()?)
        })
    }

    fn survey<'a>(&self, stores: &'a [Store], from_nothing: bool) -> Result<Survey<'a>> {
        let known = self.known_stores()?;
        let changed = stores.par_iter().filter_map(|store| {
            let known = known.iter().find(|known| known.is(store) && !from_nothing);
            let (indexed, whole) = (known.and_then(|known| known.stamp), store.agent.stamp(&store.root));
            if whole.is_some() && whole == indexed {
                return None;
            }
            let mut scan = Scan::default();
            store.agent.discover(&store.root, &mut scan);
            let mut summed = Stamp::default();
            scan.sources.iter().for_each(|source| summed.add((&source.key, source.stamp.fingerprint)));
            summed.add(&scan.failures);
            let stamp = whole.filter(|_| scan.failures.is_empty()).unwrap_or(summed.fingerprint);
            let never_used = known.is_none() && scan.sources.is_empty() && scan.failures.is_empty();
            (Some(stamp) != indexed && !never_used).then(|| Changed {
                store,
                row: known.map(|known| known.row),
                scan,
                stamp,
            })
        });
        // A timer and a shell may see different variables, so a store that this run was not told of is left alone,
        // unless it is gone, or came from the config file, which they share.
        let unlisted = known.iter().filter(|known| !from_nothing && !stores.iter().any(|store| known.is(store)));
        let abandoned =
            unlisted.filter(|known| known.configured || known.root.try_exists().is_ok_and(|exists| !exists));
        Ok(Survey { changed: changed.collect(), abandoned: abandoned.map(|known| known.row).collect(), known })
    }

    fn update(&self, survey: Survey, options: Refresh) -> Result<Freshness> {
        let mut writer = Writer::open(&self.path)?;
        if options.rebuild {
            writer.clear()?;
        }
        survey.abandoned.iter().try_for_each(|row| writer.remove_store(*row))?;
        let (mut jobs, mut removed, mut stores) = (Vec::new(), 0, HashMap::default());
        for Changed { store, row, scan, stamp } in &survey.changed {
            let store_row = writer.begin_store(store, *row, &scan.failures)?;
            let (mut known, fingerprints) = (writer.known_sources(store_row)?, Fingerprints::new(&scan.sources));
            for source in &scan.sources {
                let known = known.remove(&source.key);
                if known.as_ref().is_none_or(|known| known.fingerprint != Some(fingerprints.of(source, &known.needs))) {
                    jobs.push(Job { store, store_row, source, known: known.map(|known| known.row) });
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
            let committed = batch_began.elapsed() >= batch && done < jobs.len();
            if committed {
                writer.commit()?;
                (batch, batch_began) = ((batch * 3).min(LONGEST_BATCH), Instant::now());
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
}

impl<'a> Fingerprints<'a> {
    fn new(sources: &'a [Source]) -> Self {
        Self { sources, by_key: OnceCell::new() }
    }

    fn of(&self, source: &Source, needs: &[String]) -> u64 {
        let all = || self.sources.iter().map(|source| (source.key.as_str(), source.stamp.fingerprint)).collect();
        let mut stamp = source.stamp;
        needs.iter().for_each(|key| stamp.add(self.by_key.get_or_init(all).get(key.as_str())));
        stamp.fingerprint
    }
}
