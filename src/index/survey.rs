//! Finding the stores that differ from what the index has, without reading any session.

use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;

use super::{Index, Refresh, path_column};
use crate::agents::{Scan, Stamp, Store};
use crate::archive::Shelf;
use crate::session::digest;

pub struct Survey<'a> {
    pub known: Vec<KnownStore>,
    pub changed: Vec<Changed<'a>>,
    pub abandoned: Vec<i64>,
}

pub struct KnownStore {
    pub row: i64,
    agent: String,
    root: PathBuf,
    configured: bool,
    pub stamp: Option<u64>,
}

impl KnownStore {
    fn is(&self, store: &Store) -> bool {
        self.agent == store.agent.profile().name && self.root == store.root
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

impl Index {
    pub(super) fn known_stores(&self) -> Result<Vec<KnownStore>> {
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

    pub(super) fn survey<'a>(&self, stores: &'a [Store], options: &Refresh) -> Result<Survey<'a>> {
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
}
