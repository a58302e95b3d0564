//! Keeping forgotten sessions out of the index, although their files may still be there.
//!
//! A source with a forgotten session lists the tombstone among its dependencies. That changes the source's fingerprint
//! when the tombstone is removed, so the source is then read again.

use anyhow::Result;
use foldhash::HashSet;

use crate::index::db::packed::PackedStats;
use crate::index::{Index, RowId};
use crate::model::session::SessionId;
use crate::storage::tombstones::Tombstones;

/// This cannot be mistaken for a source's key, since none starts with a slash.
const DEPENDENCY_PREFIX: &str = "/forgotten/";

/// Returns the dependency that stands for the tombstone of this session.
pub fn dependency_on(id: SessionId) -> String {
    format!("{DEPENDENCY_PREFIX}{id}")
}

/// Returns the session whose tombstone a dependency stands for, or `None` if the dependency is a source's key.
pub fn parse_dependency(dependency: &str) -> Option<SessionId> {
    SessionId::parse(dependency.strip_prefix(DEPENDENCY_PREFIX)?)
}

impl Index {
    /// Returns the rows of the sources whose sessions were indexed before they were forgotten.
    pub(super) fn sources_with_forgotten_sessions(&self, forgotten: &Tombstones) -> Result<HashSet<RowId>> {
        if forgotten.is_empty() {
            return Ok(HashSet::default());
        }
        self.with_connection(|database| {
            let mut query = database.prepare_cached("SELECT source, facts FROM sessions")?;
            let mut rows = query.query([])?;
            let mut sources = HashSet::default();
            while let Some(row) = rows.next()? {
                if forgotten.covering(&PackedStats::from_column(row, 1)?.unpack().about).is_some() {
                    sources.insert(row.get(0)?);
                }
            }
            Ok(sources)
        })
    }
}
