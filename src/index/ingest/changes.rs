//! Finding the stores that differ from what the index has, without reading any session.

use anyhow::Result;
use rayon::prelude::*;

use super::Refresh;
use crate::index::db::stores::{IndexedStore, indexed_stores};
use crate::index::{Index, RowId};
use crate::model::session::digest;
use crate::model::store::{BackupStore, Scan, Stamp, Store, StoreId};

/// What a refresh has to do.
pub struct ChangeSet<'a> {
    /// The stores that the index had when the changes were found.
    indexed: Vec<IndexedStore>,
    pub changed: Vec<ChangedStore<'a>>,
    /// The rows of the stores that are to be removed from the index.
    pub abandoned: Vec<RowId>,
}

/// A store that differs from what the index has.
pub struct ChangedStore<'a> {
    pub store: &'a dyn Store,
    /// The row is absent if the store is new.
    pub row: Option<RowId>,
    pub scan: Scan,
    pub stamp: u64,
}

fn find_store<'a>(indexed: &'a [IndexedStore], id: &StoreId) -> Option<&'a IndexedStore> {
    indexed.iter().find(|store| store.id == *id)
}

impl ChangeSet<'_> {
    /// Whether no other process has touched the affected stores since the changes were found.
    pub fn still_applies(&self, now: &[IndexedStore]) -> bool {
        let is_untouched = |id: StoreId| find_store(&self.indexed, &id) == find_store(now, &id);
        let is_there = |row: &RowId| now.iter().any(|store| store.row == *row && self.indexed.contains(store));
        self.changed.iter().all(|changed| is_untouched(changed.store.id())) && self.abandoned.iter().all(is_there)
    }
}

/// What a store holds right now.
struct StoreState<'a> {
    store: &'a dyn Store,
    id: StoreId,
    /// The scan is absent if the store's own fingerprint showed that nothing has changed.
    scan: Option<Scan>,
    /// A hash that changes whenever a source does.
    stamp: u64,
    /// A hash that changes whenever a source is added or removed.
    keys: u64,
}

/// Scans stores, and skips those whose own fingerprint is the one in the index.
struct Scanner<'a> {
    indexed: &'a [IndexedStore],
    /// A hash of the tombstones. It is mixed into every stamp, so that forgetting a session makes all stores count as
    /// changed.
    salt: u64,
}

impl Scanner<'_> {
    fn scan<'a>(&self, store: &'a dyn Store, fingerprint: Option<u64>, list: impl FnOnce(&mut Scan)) -> StoreState<'a> {
        let id = store.id();
        let indexed_stamp = find_store(self.indexed, &id).and_then(|indexed| indexed.stamp);
        if let Some(fingerprint) = fingerprint
            && Some(fingerprint ^ self.salt) == indexed_stamp
        {
            return StoreState { store, id, scan: None, stamp: fingerprint ^ self.salt, keys: fingerprint };
        }
        let mut scan = Scan::default();
        list(&mut scan);
        let mut contents = Stamp::default();
        let mut keys = Stamp::default();
        for source in &scan.sources {
            let key = digest(&source.key);
            contents.add((key, source.stamp.fingerprint));
            keys.add(key);
        }
        contents.add(&scan.failures);
        // A store that could not be listed whole has to be listed again next time.
        let fingerprint = fingerprint.filter(|_| scan.failures.is_empty());
        let stamp = fingerprint.unwrap_or(contents.fingerprint) ^ self.salt;
        StoreState { store, id, scan: Some(scan), stamp, keys: fingerprint.unwrap_or(keys.fingerprint) }
    }

    /// A backup's sources are those that its original lacks, so they change only with its own folder or with the
    /// original's keys.
    fn scan_backup<'a>(&self, store: &'a dyn Store, backup: &dyn BackupStore, others: &[StoreState]) -> StoreState<'a> {
        let original = others.iter().find(|other| backup.backs_up(&other.id));
        let fingerprint = original.map(|original| {
            let mut stamp = Stamp::default();
            stamp.add_path(&store.id().root);
            stamp.add(original.keys);
            stamp.fingerprint
        });
        self.scan(store, fingerprint, |scan| match original.and_then(|original| original.scan.as_ref()) {
            Some(original) => backup.discover_missing(original, scan),
            None => store.discover(scan),
        })
    }

    fn change_in<'a>(&self, state: StoreState<'a>) -> Option<ChangedStore<'a>> {
        let scan = state.scan?;
        let indexed = find_store(self.indexed, &state.id);
        let has_changed = match indexed {
            Some(indexed) => indexed.stamp != Some(state.stamp),
            // An empty backup is added even so, since its stamp spares listing it every time.
            None => !scan.sources.is_empty() || !scan.failures.is_empty() || state.store.as_backup().is_some(),
        };
        let row = indexed.map(|indexed| indexed.row);
        has_changed.then_some(ChangedStore { store: state.store, row, scan, stamp: state.stamp })
    }
}

impl Index {
    pub(super) fn find_changes<'a>(&self, stores: &'a [Box<dyn Store>], options: &Refresh) -> Result<ChangeSet<'a>> {
        let indexed = self.with_connection(indexed_stores)?;
        let scanner =
            Scanner { indexed: if options.rebuild { &[] } else { &indexed }, salt: options.forgotten.stamp() };
        let stores: Vec<&dyn Store> = stores.iter().map(Box::as_ref).collect();
        let originals = stores.par_iter().filter(|store| store.as_backup().is_none());
        let mut states: Vec<StoreState> =
            originals.map(|store| scanner.scan(*store, store.fingerprint(), |scan| store.discover(scan))).collect();
        for store in stores {
            if let Some(backup) = store.as_backup() {
                states.push(scanner.scan_backup(store, backup, &states));
            }
        }
        // A timer and a shell may see different variables, so a store that this run was not told of is left alone.
        // It is removed only if its folder is gone, or if it came from the config file, which all runs share.
        let unlisted = scanner.indexed.iter().filter(|indexed| states.iter().all(|state| state.id != indexed.id));
        let abandoned =
            unlisted.filter(|indexed| indexed.configured || matches!(indexed.id.root.try_exists(), Ok(false)));
        let abandoned = abandoned.map(|indexed| indexed.row).collect();
        let changed = states.into_iter().filter_map(|state| scanner.change_in(state)).collect();
        Ok(ChangeSet { indexed, changed, abandoned })
    }
}
