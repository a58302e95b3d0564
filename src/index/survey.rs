//! Finding the stores that differ from what the index has, without reading any session.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use rayon::prelude::*;
use rusqlite::{Connection, OpenFlags};

use super::{Index, Refresh, path_column};
use crate::agents::{Scan, Stamp, Store};
use crate::archive::Shelf;
use crate::session::digest;

pub struct Survey<'a> {
    known: Vec<KnownStore>,
    pub changed: Vec<Changed<'a>>,
    pub abandoned: Vec<i64>,
}

#[derive(PartialEq)]
pub struct KnownStore {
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

fn known_as<'a>(known: &'a [KnownStore], store: &Store) -> Option<&'a KnownStore> {
    known.iter().find(|known| known.is(store))
}

impl Survey<'_> {
    /// Whether the index is `now` as it was, for the stores that are to be changed.
    pub fn holds(&self, now: &[KnownStore]) -> bool {
        let is_same = |store| known_as(&self.known, store) == known_as(now, store);
        let is_there = |row: &i64| now.iter().any(|store| store.row == *row && self.known.contains(store));
        self.changed.iter().all(|changed| is_same(changed.store)) && self.abandoned.iter().all(is_there)
    }
}

/// A store that differs from what the index has.
pub struct Changed<'a> {
    pub store: &'a Store,
    pub row: Option<i64>,
    pub scan: Scan,
    pub stamp: u64,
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
            keys.add(key);
        }
        summed.add(&scan.failures);
        let whole = whole.filter(|_| scan.failures.is_empty());
        let (stamp, keys) = (whole.unwrap_or(summed.fingerprint) ^ salt, whole.unwrap_or(keys.fingerprint));
        Self { store, scan: Some(scan), stamp, keys }
    }

    fn at(store: &'a Store, indexed: Option<u64>, salt: u64) -> Self {
        Self::new(store, store.agent.stamp(&store.root), indexed, salt, |scan| store.agent.discover(&store.root, scan))
    }

    fn differs_from(&self, known: &[KnownStore]) -> bool {
        // An empty shelf is noted even so, since it would be listed again every time.
        let is_used = |scan: &Scan| !scan.sources.is_empty() || !scan.failures.is_empty() || Shelf::is(self.store);
        let known = known_as(known, self.store);
        self.scan.as_ref().is_some_and(|scan| known.map_or_else(|| is_used(scan), |it| it.stamp != Some(self.stamp)))
    }

    fn into_change(self, known: &[KnownStore]) -> Option<Changed<'a>> {
        if !self.differs_from(known) {
            // Nobody needs to wait for thousands of keys to be freed.
            self.scan.into_iter().filter(|scan| scan.sources.len() > 1000).for_each(|scan| rayon::spawn(|| drop(scan)));
            return None;
        }
        let row = known_as(known, self.store).map(|known| known.row);
        Some(Changed { store: self.store, row, scan: self.scan?, stamp: self.stamp })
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

fn read_known_stores(database: &Connection) -> Result<Vec<KnownStore>> {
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
}

impl Index {
    pub(super) fn known_stores(&self) -> Result<Vec<KnownStore>> {
        self.with(read_known_stores)
    }

    /// The stores that an earlier run found through its environment, each as the name of its agent and its root.
    pub fn remembered_stores(&self) -> Result<Vec<(String, PathBuf)>> {
        let mut stores = if self.path.exists() { self.known_stores()? } else { Vec::new() };
        if stores.is_empty() {
            stores = self.stores_of_other_releases();
        }
        Ok(stores.into_iter().filter(|known| !known.configured).map(|known| (known.agent, known.root)).collect())
    }

    /// A release with a new schema starts with an empty index, and must not lose sight of a store for that.
    fn stores_of_other_releases(&self) -> Vec<KnownStore> {
        let files = Scan::default().list(self.path.parent().unwrap_or(&self.path)).into_iter();
        let indexes = files.filter(|found| found.name.starts_with("index-v") && found.name.ends_with(".db"));
        let read = |path: PathBuf| {
            let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
            read_known_stores(&database).ok()
        };
        let paths = indexes.map(|found| found.path()).filter(|path| *path != self.path && path.is_file());
        paths.filter_map(read).flatten().collect()
    }

    /// Looks at a `part` of `all` the stores.
    pub(super) fn survey<'a>(&self, part: &'a [Store], all: &[Store], options: &Refresh) -> Result<Survey<'a>> {
        let (known, salt) = (self.known_stores()?, options.forgotten.stamp());
        let valid = if options.rebuild { &[] } else { &known[..] };
        let indexed = |store: &Store| known_as(valid, store).and_then(|known| known.stamp);
        let (shelves, others): (Vec<&Store>, Vec<&Store>) = part.iter().partition(|store| Shelf::is(store));
        let is_outdated = AtomicBool::new(false);
        let look = |store| {
            let look = Look::at(store, indexed(store), salt);
            is_outdated.fetch_or(look.differs_from(valid), Relaxed);
            look
        };
        let work = options.meanwhile;
        let meanwhile = || _ = (!is_outdated.load(Relaxed)).then(work);
        let (others, ()): (Vec<Look>, _) = rayon::join(|| others.into_par_iter().map(look).collect(), meanwhile);
        let shelves: Vec<Look> = shelves.into_iter().map(|it| Look::at_shelf(it, &others, indexed(it), salt)).collect();
        let changed = others.into_iter().chain(shelves).filter_map(|look| look.into_change(valid)).collect();
        // A timer and a shell may see different variables, so a store that this run was not told of is left alone,
        // unless it is gone, or came from the config file, which they share.
        let unlisted = valid.iter().filter(|known| !all.iter().any(|store| known.is(store)));
        let abandoned =
            unlisted.filter(|known| known.configured || known.root.try_exists().is_ok_and(|exists| !exists));
        Ok(Survey { changed, abandoned: abandoned.map(|known| known.row).collect(), known })
    }

    /// Looks at one store while `work` is done, which can ask whether that is over.
    pub(super) fn survey_behind<'a, T>(
        &self,
        store: &'a Store,
        salt: u64,
        work: impl FnOnce(&dyn Fn() -> bool) -> Result<T>,
    ) -> Result<(T, Survey<'a>)> {
        let look = OnceLock::new();
        let (known, outcome) = rayon::in_place_scope(|scope| {
            scope.spawn(|_| _ = look.set(Look::at(store, None, salt)));
            anyhow::Ok((self.known_stores()?, work(&|| look.get().is_some())?))
        })?;
        let changed = Vec::from_iter(look.into_inner().and_then(|look| look.into_change(&known)));
        Ok((outcome, Survey { changed, abandoned: Vec::new(), known }))
    }
}
