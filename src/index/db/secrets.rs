//! A cache of the secrets in each session. Finding them takes a pass over the whole transcript, which would slow
//! indexing down, so it is done when a session is first shown to a model.
//!
//! The cache exposes nothing new, since the index holds the same text unredacted. A row is deleted with its session.

use std::time::Duration;

use anyhow::Result;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{BUSY_TIMEOUT, decode_required};
use crate::index::{Entry, Index, RowId};

#[derive(Default, Serialize, Deserialize)]
pub struct FoundSecrets {
    /// The values that the redactor learned from the session.
    pub values: Vec<String>,
    /// All text that redaction removes from the session, with one piece on each line.
    pub removed_text: String,
}

/// The record's row is part of the cache key, since a session's summary is part of its text.
fn record_row(entry: &Entry) -> RowId {
    entry.record.as_ref().map_or(RowId::default(), |record| record.row)
}

impl Index {
    pub fn cached_secrets(&self, entry: &Entry) -> Result<Option<FoundSecrets>> {
        self.with_connection(|database| {
            let mut query = database.prepare_cached("SELECT found FROM secrets WHERE id = ? AND record = ?")?;
            let mut rows = query.query([entry.row, record_row(entry)])?;
            rows.next()?.map(|row| decode_required(row, 0)).transpose()
        })
    }

    /// Stores what was found in a session. This fails at once if another process is writing to the index.
    pub fn cache_secrets(&self, entry: &Entry, found: &FoundSecrets) -> Result<()> {
        let found = postcard::to_vec(found)?;
        self.with_connection(|database| {
            let sql = "REPLACE INTO secrets SELECT id, ?2, ?3 FROM sessions WHERE id = ?1";
            database.busy_timeout(Duration::ZERO)?;
            let outcome = database.execute(sql, params![entry.row, record_row(entry), found]);
            database.busy_timeout(BUSY_TIMEOUT)?;
            outcome?;
            Ok(())
        })
    }
}
