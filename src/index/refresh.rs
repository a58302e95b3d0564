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
use super::{Index, lock, path_column, withheld};
use crate::agents::{Scan, Source, Stamp, Store};
use crate::archive::Shelf;
use crate::forgotten::Forgotten;
use crate::session::digest;

/// The first commits come soon, so that a browser has rows to show. Later ones are rarer, which is cheaper.
const FIRST_COMMITS: [usize; 2] = [12, 48];
const FIRST_BATCH: Duration = Duration::from_millis(30);
const LONGEST_BATCH: Duration = Duration::from_secs(2);

pub struct Refresh<'a> {
    /// How long to wait while another process is writing.
    pub patience: Duration,
    /// Forget everything first.
    pub rebuild: bool,
    /// The sessions to leave out.
    pub forgotten: &'a Forgotten,
    /// Is run while the stores are looked at.
    pub meanwhile: &'a (dyn Fn() + Sync),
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

/// What a look at a store found, before that is compared with the index.
struct Look<'a> {
    store: &'a Store,
    /// Absent if the store's stamp showed that nothing has changed.
    scan: Option<Scan>,
    stamp: u64,
    /// It differs whenever a source comes or goes.
    keys: u64,
}

impl<'a> Look<'a> {
    /// `whole` is the store's own stamp, if it has one. `salt` changes all stamps.
    fn new(
        store: &'a Store,
        whole: Option<u64>,
        indexed: Option<u64>,
        salt: u64,
        list: impl FnOnce(&mut Scan),
    ) -> Self {
        if let Some(whole) = whole.filter(|whole| Some(whole ^ salt) == indexed) {
            return Self { store, scan: None, stamp: whole ^ salt, keys: whole };
        }
        let (mut scan, mut summed, mut keys) = (Scan::default(), Stamp::default(), Stamp::default());
        list(&mut scan);
        for source in &scan.sources {
            let key = digest(&source.key);
            summed.add((key, source.stamp.fingerprint));
            keys.add((key, source.stamp.bytes > 0));
        }
        summed.add(&scan.failures);
        let whole = whole.filter(|_| scan.failures.is_empty());
        let (stamp, keys) = (whole.unwrap_or(summed.fingerprint) ^ salt, whole.unwrap_or(keys.fingerprint));
        Self { store, scan: Some(scan), stamp, keys }
    }

    /// What counts on a shelf is what its store lacks, so it has changed only if its folder or that store's keys have.
    fn at_shelf(store: &'a Store, others: &[Look], indexed: Option<u64>, salt: u64) -> Self {
        let shelf = Shelf::at(&store.root);
        let live = others.iter().find(|look| shelf.is_of(look.store));
        let whole = live.map(|live| {
            let mut stamp = Stamp::default();
            stamp.add_path(&store.root);
            stamp.add(live.keys);
            stamp.fingerprint
        });
        Self::new(store, whole, indexed, salt, |scan| match live.and_then(|live| live.scan.as_ref()) {
            Some(live) => shelf.discover_deleted(live, scan),
            None => store.agent.discover(&store.root, scan),
        })
    }
}

struct Survey<'a> {
    known: Vec<KnownStore>,
    changed: Vec<Changed<'a>>,
    abandoned: Vec<i64>,
}

impl Index {
    pub fn refresh(&self, stores: &[Store], options: Refresh) -> Result<Freshness> {
        let mut survey = self.survey(stores, &options)?;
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
            survey = self.survey(stores, &options)?;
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

    fn survey<'a>(&self, stores: &'a [Store], options: &Refresh) -> Result<Survey<'a>> {
        let (known, from_nothing, salt) = (self.known_stores()?, options.rebuild, options.forgotten.stamp());
        let known_as = |store: &Store| known.iter().find(|known| known.is(store) && !from_nothing);
        let indexed = |store: &Store| known_as(store).and_then(|known| known.stamp);
        let (shelves, others): (Vec<&Store>, Vec<&Store>) = stores.iter().partition(|store| Shelf::is(store));
        let look = |store: &'a Store| {
            let list = |scan: &mut Scan| store.agent.discover(&store.root, scan);
            Look::new(store, store.agent.stamp(&store.root), indexed(store), salt, list)
        };
        let (others, ()): (Vec<Look>, _) =
            rayon::join(|| others.into_par_iter().map(look).collect(), options.meanwhile);
        let shelves: Vec<Look> = shelves.into_iter().map(|it| Look::at_shelf(it, &others, indexed(it), salt)).collect();
        let changed = others.into_iter().chain(shelves).filter_map(|Look { store, scan, stamp, .. }| {
            let (scan, row) = (scan?, known_as(store).map(|known| known.row));
            // A shelf is noted even so, since it would be listed again every time.
            let never_used = row.is_none() && scan.sources.is_empty() && scan.failures.is_empty() && !Shelf::is(store);
            (Some(stamp) != indexed(store) && !never_used).then_some(Changed { store, row, scan, stamp })
        });
        // A timer and a shell may see different variables, so a store that this run was not told of is left alone,
        // unless it is gone, or came from the config file, which they share.
        let unlisted = known.iter().filter(|known| !from_nothing && !stores.iter().any(|store| known.is(store)));
        let abandoned =
            unlisted.filter(|known| known.configured || known.root.try_exists().is_ok_and(|exists| !exists));
        Ok(Survey { changed: changed.collect(), abandoned: abandoned.map(|known| known.row).collect(), known })
    }

    fn update(&self, survey: Survey, options: Refresh) -> Result<Freshness> {
        let (forgotten, outdated) = (options.forgotten, self.sources_with(options.forgotten)?);
        let mut writer = Writer::open(&self.path)?;
        if options.rebuild {
            writer.clear()?;
        }
        survey.abandoned.iter().try_for_each(|row| writer.remove_store(*row))?;
        let (mut jobs, mut removed, mut stores) = (Vec::new(), 0, HashMap::default());
        for Changed { store, row, scan, stamp } in &survey.changed {
            let store_row = writer.begin_store(store, *row, &scan.failures)?;
            let (mut known, fingerprints) =
                (writer.known_sources(store_row)?, Fingerprints::new(&scan.sources, forgotten));
            for source in &scan.sources {
                let known = known.remove(&source.key);
                if known.as_ref().is_none_or(|known| {
                    known.fingerprint != Some(fingerprints.of(source, &known.needs)) || outdated.contains(&known.row)
                }) {
                    jobs.push(Job { store, store_row, source, known: known.map(|known| known.row), forgotten });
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
            let committed = (batch_began.elapsed() >= batch || FIRST_COMMITS.contains(&done)) && done < jobs.len();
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
    forgotten: &'a Forgotten,
}

impl<'a> Fingerprints<'a> {
    fn new(sources: &'a [Source], forgotten: &'a Forgotten) -> Self {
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
