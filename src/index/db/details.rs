//! Reading the `details` table, which has what is too large to load into the catalog.

use anyhow::{Context, Result};
use rusqlite::{OptionalExtension, Row};

use super::decode_required;
use super::errors::IndexFault;
use crate::index::{Entry, Facets, Index, ProseText, RowId, Timeline};

/// How many rows are read in one transaction. A transaction costs more than reading a small row, but a long one holds
/// up the other threads.
const BATCH_SIZE: usize = 128;

/// A value that is read from a session's row in `details`. If the session was replaced after the catalog was loaded,
/// the row is gone and the default value is returned.
pub trait Detail: Default {
    const QUERY: &str;

    fn decode(row: &Row) -> Result<Self>;
}

impl Detail for Timeline {
    const QUERY: &str = "SELECT ledger FROM details WHERE id = ?";

    fn decode(row: &Row) -> Result<Self> {
        decode_required(row, 0)
    }
}

impl Detail for Facets {
    const QUERY: &str = "SELECT facets FROM details WHERE id = ?";

    fn decode(row: &Row) -> Result<Self> {
        decode_required(row, 0)
    }
}

/// This lets a caller tell a replaced session from one that touched no file.
impl Detail for Option<Facets> {
    const QUERY: &str = Facets::QUERY;

    fn decode(row: &Row) -> Result<Self> {
        Facets::decode(row).map(Some)
    }
}

impl Detail for (Facets, Timeline) {
    const QUERY: &str = "SELECT facets, ledger FROM details WHERE id = ?";

    fn decode(row: &Row) -> Result<Self> {
        Ok((decode_required(row, 0)?, decode_required(row, 1)?))
    }
}

impl Index {
    pub fn detail<T: Detail>(&self, entry: &Entry) -> Result<T> {
        Ok(self.details(&[entry])?.pop().unwrap_or_default())
    }

    /// Reads one value for each entry, in the same order.
    pub fn details<T: Detail>(&self, entries: &[&Entry]) -> Result<Vec<T>> {
        self.with_connection(|database| {
            let _transaction = if entries.len() > 1 { Some(database.unchecked_transaction()?) } else { None };
            let mut query = database.prepare_cached(T::QUERY)?;
            let mut details = Vec::with_capacity(entries.len());
            for entry in entries {
                details.push(match query.query([entry.row])?.next()? {
                    Some(row) => T::decode(row)?,
                    None => T::default(),
                });
            }
            Ok(details)
        })
    }

    /// Visits the same values as [`details`](Self::details), but holds only a batch of them in memory at a time.
    pub fn each_detail<'a, T: Detail>(
        &self,
        entries: &[&'a Entry],
        mut visit: impl FnMut(&'a Entry, T) -> Result<()>,
    ) -> Result<()> {
        for batch in entries.chunks(BATCH_SIZE) {
            for (entry, detail) in batch.iter().zip(self.details(batch)?) {
                visit(entry, detail)?;
            }
        }
        Ok(())
    }

    /// Calls `read` with the stored prose of the session or record in this row.
    pub fn passages<T>(&self, row: RowId, read: impl FnOnce(&[ProseText]) -> T) -> Result<T> {
        let stored: Option<Vec<u8>> = self.with_connection(|database| {
            let mut query = database.prepare_cached("SELECT passages FROM details WHERE id = ?")?;
            Ok(query.query_row([row], |row| row.get(0)).optional()?)
        })?;
        let passages: Vec<ProseText> = match &stored {
            Some(bytes) => postcard::from_bytes(bytes).with_context(|| IndexFault(self.path.clone()))?,
            None => Vec::new(),
        };
        Ok(read(&passages))
    }
}
