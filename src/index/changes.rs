//! Finding the stores that differ from what the index has, without reading any session.

use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;
use rusqlite::{Connection, OpenFlags};

use super::{Index, Refresh, path_column, store_id_columns};
use crate::model::session::digest;
use crate::model::store::{BackupStore, Scan, Stamp, Store, StoreId, StoreKind};

/// What a refresh has to do.
pub struct ChangeSet<'a> {
    /// The stores that the index had when the changes were found.
    known: Vec<KnownStore>,
    pub changed: Vec<ChangedStore<'a>>,
    /// The rows of the stores that are to be removed from the index.
    pub abandoned: Vec<i64>,
}

/// A store as the index has it.
#[derive(PartialEq)]
pub struct KnownStore {
    row: i64,
    id: StoreId,
    configured: bool,
    /// It is absent while the store is only partly indexed.
    stamp: Option<u64>,
}

/// A store that differs from what the index has.
pub struct ChangedStore<'a> {
    pub store: &'a dyn Store,
    /// It is absent if the store is new.
    pub row: Option<i64>,
    pub scan: Scan,
    pub stamp: u64,
}

fn find_known<'a>(known: &'a [KnownStore], id: &StoreId) -> Option<&'a KnownStore> {
    known.iter().find(|store| store.id == *id)
}

impl ChangeSet<'_> {
    /// Whether no other process has touched the affected stores since the changes were found.
    pub fn still_applies(&self, now: &[KnownStore]) -> bool {
        let is_untouched = |id: StoreId| find_known(&self.known, &id) == find_known(now, &id);
        let is_there = |row: &i64| now.iter().any(|store| store.row == *row && self.known.contains(store));
        self.changed.iter().all(|changed| is_untouched(changed.store.id())) && self.abandoned.iter().all(is_there)
    }
}

/// What a store holds right now.
struct StoreState<'a> {
    store: &'a dyn Store,
    id: StoreId,
    /// It is absent if the store's own fingerprint showed that nothing has changed.
    scan: Option<Scan>,
    /// It differs whenever a source changes.
    stamp: u64,
    /// It differs whenever a source comes or goes.
    keys: u64,
}

/// Scans stores, and skips those whose own fingerprint is the one in the index.
struct Scanner<'a> {
    known: &'a [KnownStore],
    /// It is mixed into every stamp, so that forgetting a session makes all stores count as changed.
    salt: u64,
}

impl Scanner<'_> {
    fn scan<'a>(&self, store: &'a dyn Store, fingerprint: Option<u64>, list: impl FnOnce(&mut Scan)) -> StoreState<'a> {
        let id = store.id();
        let indexed = find_known(self.known, &id).and_then(|known| known.stamp);
        if let Some(fingerprint) = fingerprint
            && Some(fingerprint ^ self.salt) == indexed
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
        let known = find_known(self.known, &state.id);
        let has_changed = match known {
            Some(known) => known.stamp != Some(state.stamp),
            // An empty backup is added even so, since its stamp spares listing it every time.
            None => !scan.sources.is_empty() || !scan.failures.is_empty() || state.store.as_backup().is_some(),
        };
        has_changed.then(|| ChangedStore { store: state.store, row: known.map(|it| it.row), scan, stamp: state.stamp })
    }
}

impl Index {
    pub(super) fn find_changes<'a>(&self, stores: &'a [Box<dyn Store>], options: &Refresh) -> Result<ChangeSet<'a>> {
        let known = self.known_stores()?;
        let scanner = Scanner { known: if options.rebuild { &[] } else { &known }, salt: options.forgotten.stamp() };
        let stores: Vec<&dyn Store> = stores.iter().map(Box::as_ref).collect();
        let originals = stores.par_iter().filter(|store| store.as_backup().is_none());
        let mut states: Vec<StoreState> =
            originals.map(|store| scanner.scan(*store, store.fingerprint(), |scan| store.discover(scan))).collect();
        for store in stores {
            if let Some(backup) = store.as_backup() {
                states.push(scanner.scan_backup(store, backup, &states));
            }
        }
        // A timer and a shell may see different variables, so a store that this run was not told of is left alone,
        // unless it is gone, or came from the config file, which they share.
        let unlisted = scanner.known.iter().filter(|known| states.iter().all(|state| state.id != known.id));
        let abandoned = unlisted.filter(|known| known.configured || matches!(known.id.root.try_exists(), Ok(false)));
        let abandoned = abandoned.map(|known| known.row).collect();
        let changed = states.into_iter().filter_map(|state| scanner.change_in(state)).collect();
        Ok(ChangeSet { known, changed, abandoned })
    }

    pub(super) fn known_stores(&self) -> Result<Vec<KnownStore>> {
        self.with(|database| {
            let mut query = database.prepare_cached("SELECT kind, agent, root, id, configured, stamp FROM stores")?;
            let stores = query.query_map([], |row| {
                let stamp = row.get::<_, Option<i64>>(5)?.map(|stamp| stamp as u64);
                Ok(KnownStore { id: store_id_columns(row)?, row: row.get(3)?, configured: row.get(4)?, stamp })
            })?;
            Ok(stores.collect::<rusqlite::Result<_>>()?)
        })
    }

    /// The agents' stores that an earlier run found through its environment, each as the agent's name and the root.
    pub fn remembered_stores(&self) -> Result<Vec<(String, PathBuf)>> {
        if self.path.exists() && !self.known_stores()?.is_empty() {
            return self.with(unconfigured_agent_stores);
        }
        // A release with a new schema starts with an empty index, and must not lose sight of a store for that.
        let mut stores = Vec::new();
        for file in Scan::default().list(self.path.parent().unwrap_or(&self.path)) {
            let path = file.path();
            let is_other_index = file.name.starts_with("index-v") && file.name.ends_with(".db") && path != self.path;
            if is_other_index
                && path.is_file()
                && let Ok(database) = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
            {
                stores.extend(unconfigured_agent_stores(&database).unwrap_or_default());
            }
        }
        Ok(stores)
    }
}

/// This also reads the index of 0.2.1, which has no `kind`. It gives its other stores names that no agent has.
fn unconfigured_agent_stores(database: &Connection) -> Result<Vec<(String, PathBuf)>> {
    let mut query = database.prepare_cached("SELECT agent, root, * FROM stores WHERE NOT configured")?;
    let mut rows = query.query([])?;
    let mut stores = Vec::new();
    while let Some(row) = rows.next()? {
        if row.get::<_, i64>("kind").ok().is_none_or(|kind| kind == StoreKind::Agent as i64) {
            stores.push((row.get(0)?, path_column(row, 1)?));
        }
    }
    Ok(stores)
}
