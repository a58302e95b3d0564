//! Reading the `lengths` table, which ranking needs for every session.

use anyhow::Result;

use crate::index::{Index, RowId};

impl Index {
    /// Returns each session's row with the number of its [passages](crate::index::Passage).
    pub fn passage_counts(&self) -> Result<Vec<(RowId, u32)>> {
        self.with_connection(|database| {
            let mut query = database.prepare_cached("SELECT id, passages FROM lengths")?;
            let counts = query.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
            Ok(counts.collect::<rusqlite::Result<_>>()?)
        })
    }
}
