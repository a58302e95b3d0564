//! Reading the `stores` and `sources` tables.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;
use rusqlite::{Connection, OpenFlags, Row};

use super::{FILE_PREFIX, blob, decode, decode_required};
use crate::index::{Entry, Index, ReadDiagnostics, RowId};
use crate::model::store::{Scan, Source, StoreId, StoreKind};

/// A row of the `stores` table.
#[derive(PartialEq)]
pub struct IndexedStore {
    pub row: RowId,
    pub id: StoreId,
    /// Whether the config file names the store.
    pub configured: bool,
    /// A hash of the store's contents. It is absent while the store is only partly indexed.
    pub stamp: Option<u64>,
}

/// A store in the index, and what could not be read in it.
#[derive(Debug)]
pub struct StoreReport {
    pub row: RowId,
    pub id: StoreId,
    /// The folders that could not be listed, each with the error.
    pub unlisted: Vec<(PathBuf, String)>,
    /// The sources that could not be read in full.
    pub diagnostics: Vec<(Source, ReadDiagnostics)>,
}

pub fn indexed_stores(database: &Connection) -> Result<Vec<IndexedStore>> {
    let mut query = database.prepare_cached("SELECT kind, agent, root, id, configured, stamp FROM stores")?;
    let stores = query.query_map([], |row| {
        let stamp = row.get::<_, Option<i64>>(5)?.map(i64::cast_unsigned);
        Ok(IndexedStore { id: store_id_columns(row)?, row: row.get(3)?, configured: row.get(4)?, stamp })
    })?;
    Ok(stores.collect::<rusqlite::Result<_>>()?)
}

impl Index {
    /// Returns the root of the store that an entry was read from, and its source there. Returns `None` if the source
    /// has since been removed.
    pub fn source(&self, entry: &Entry) -> Result<Option<(PathBuf, Source)>> {
        self.with_connection(|database| {
            let sql = "SELECT root, source FROM sources JOIN stores ON stores.id = store WHERE sources.id = ?";
            let mut query = database.prepare_cached(sql)?;
            let mut rows = query.query([entry.source])?;
            let Some(row) = rows.next()? else { return Ok(None) };
            Ok(Some((path_column(row, 0)?, decode_required(row, 1)?)))
        })
    }

    pub fn store_reports(&self) -> Result<Vec<StoreReport>> {
        self.with_connection(|database| {
            let mut troubled = database
                .prepare("SELECT source, trouble FROM sources WHERE trouble NOTNULL AND store = ? ORDER BY key")?;
            let mut stores = database.prepare("SELECT kind, agent, root, id, failures FROM stores")?;
            let reports = stores.query_and_then([], |store| {
                let row: RowId = store.get(3)?;
                let diagnostics = troubled
                    .query_and_then([row], |source| Ok((decode_required(source, 0)?, decode_required(source, 1)?)))?;
                Ok(StoreReport {
                    row,
                    id: store_id_columns(store)?,
                    unlisted: decode(store, 4)?.unwrap_or_default(),
                    diagnostics: diagnostics.collect::<Result<_>>()?,
                })
            })?;
            reports.collect()
        })
    }

    /// Returns the agents' stores that an earlier run found through its environment, each as the agent's name and the
    /// store's root.
    pub fn remembered_stores(&self) -> Result<Vec<(String, PathBuf)>> {
        if self.path.exists() && !self.with_connection(indexed_stores)?.is_empty() {
            return self.with_connection(unconfigured_agent_stores);
        }
        // A release with a new schema starts with an empty index, so it takes the stores from the older indexes.
        let mut stores = Vec::new();
        for file in Scan::default().list(self.path.parent().unwrap_or(&self.path)) {
            let path = file.path();
            let is_other_index = file.name.starts_with(FILE_PREFIX) && file.name.ends_with(".db") && path != self.path;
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

/// This also reads the index of 0.2.1, which has no `kind` column. That index gives the archive and the memory repo
/// names that no agent has, so they do no harm.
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

fn path_column(row: &Row, column: usize) -> rusqlite::Result<PathBuf> {
    Ok(OsStr::from_bytes(blob(row, column)?).into())
}

/// Reads a row that starts with a store's kind, agent and root.
fn store_id_columns(row: &Row) -> rusqlite::Result<StoreId> {
    let number: i64 = row.get(0)?;
    let kinds = [StoreKind::Agent, StoreKind::Archive, StoreKind::Memory];
    let kind = kinds.into_iter().find(|kind| *kind as i64 == number);
    let kind = kind.ok_or(rusqlite::Error::IntegralValueOutOfRange(0, number))?;
    Ok(StoreId { kind, agent: row.get(1)?, root: path_column(row, 2)? })
}
