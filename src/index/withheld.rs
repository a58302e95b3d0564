//! Keeping forgotten sessions out of the index, although their files may still be there.
//!
//! A source that had one notes it among its needs, so that it is read again once the session is allowed back.

use anyhow::Result;
use foldhash::HashSet;

use super::Index;
use super::packed::Packed;
use crate::model::session::{SessionId, SessionMeta};
use crate::storage::tombstones::Tombstones;

/// No source's key starts with a slash.
const NEED: &str = "/forgotten/";

pub(super) fn session_in(need: &str) -> Option<SessionId> {
    SessionId::parse(need.strip_prefix(NEED)?)
}

/// Returns whether the session is to be left out.
pub(super) fn withhold(about: &SessionMeta, forgotten: &Tombstones, needs: &mut Vec<String>) -> bool {
    let covering = (!forgotten.is_empty()).then(|| forgotten.covering(about)).flatten();
    covering.inspect(|id| needs.push(format!("{NEED}{id}"))).is_some()
}

impl Index {
    /// Moves what was written last into the file itself, over the old pages that an open browser would keep there.
    pub fn overwrite_old_pages(&self) -> Result<()> {
        self.with(|database| Ok(database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?))
    }

    /// The rows of the sources whose sessions were indexed before they were forgotten.
    pub(super) fn sources_with(&self, forgotten: &Tombstones) -> Result<HashSet<i64>> {
        if forgotten.is_empty() {
            return Ok(HashSet::default());
        }
        self.with(|database| {
            let mut query = database.prepare_cached("SELECT source, facts FROM sessions")?;
            let sources = query.query_and_then([], |row| {
                let covered = forgotten.covering(&Packed::in_column(row, 1)?.stats().about);
                anyhow::Ok(covered.map(|_| row.get(0)).transpose()?)
            })?;
            sources.filter_map(Result::transpose).collect()
        })
    }
}
