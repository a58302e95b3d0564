//! The top of the session list, in a small file of its own. The browser draws it before the database is open, so its
//! first rows appear in the same time for a history of any size.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Catalog;
use crate::agents::{self, Registry};
use crate::index::db::packed::{PackedStats, WorkspaceCache};
use crate::index::{Entry, RowId};
use crate::model::session::Origin;
use crate::platform::{files, limits};

/// This is more than a tall screen shows.
const MAX_SESSIONS: usize = 100;

/// The top of the list as it was when a catalog was last loaded.
pub struct StartupSnapshot {
    /// These entries can be drawn, but their transcripts cannot be read.
    pub catalog: Catalog,
    /// How many top-level sessions the whole catalog had.
    pub sessions: usize,
    /// How many of those were headless.
    pub headless: usize,
}

#[derive(Serialize, Deserialize)]
pub struct SnapshotFile<'a> {
    pub sessions: usize,
    pub headless: usize,
    #[serde(borrow)]
    pub rows: Vec<SnapshotRow<'a>>,
}

/// A session or its record. Beside the packed stats, it has the values that loading the whole catalog worked out.
#[derive(Serialize, Deserialize)]
pub struct SnapshotRow<'a> {
    pub agent: &'a str,
    pub row: RowId,
    pub origin: Origin,
    pub project: Option<&'a str>,
    pub project_name: &'a str,
    pub packed: &'a [u8],
}

pub fn path_beside(index: &Path) -> PathBuf {
    index.with_extension("front")
}

/// Writes the snapshot of a catalog, unless the file already has the same bytes.
pub fn save(path: &Path, catalog: &Catalog) -> Result<()> {
    let mut rows = Vec::new();
    let listed = || catalog.top_level().filter(|entry| !entry.is_unlisted_run() && !entry.is_hidden());
    let older_pins = listed().skip(MAX_SESSIONS).filter(|entry| entry.is_pinned());
    for entry in listed().take(MAX_SESSIONS).chain(older_pins) {
        rows.push(SnapshotRow {
            agent: entry.cli(),
            row: entry.row,
            origin: entry.origin,
            project: entry.workspace.project.as_deref(),
            project_name: entry.project_name(),
            packed: entry.packed.bytes(),
        });
        if let Some(record) = &entry.record
            && record.row != entry.row
        {
            rows.push(SnapshotRow {
                agent: entry.cli(),
                row: record.row,
                origin: Origin::Record,
                project: record.workspace.project.as_deref(),
                project_name: entry.project_name(),
                packed: record.packed.bytes(),
            });
        }
    }
    let sessions = catalog.top_level().count();
    let headless = catalog.top_level().filter(|entry| entry.is_unlisted_run()).count();
    let bytes = postcard::to_vec(&SnapshotFile { sessions, headless, rows })?;
    if !limits::read(path, limits::DOCUMENT).is_ok_and(|saved| saved == bytes) {
        files::replace_cache(path, &bytes)?;
    }
    Ok(())
}

/// Returns `None` if the file is missing or damaged.
pub fn load(path: &Path, agents: Registry) -> Option<StartupSnapshot> {
    let bytes = limits::read(path, limits::DOCUMENT).ok()?;
    let file: SnapshotFile = postcard::from_bytes(&bytes).ok()?;
    let mut workspaces = WorkspaceCache::default();
    let mut entries = Vec::new();
    for saved in file.rows {
        let packed = PackedStats::from_bytes(saved.packed).ok()?;
        let header = packed.header();
        let agent = agents::named(agents, saved.agent).unwrap_or(agents::UNKNOWN);
        let mut entry = Entry::new(agent, saved.row, &packed, &header, workspaces.decode(&header));
        entry.origin = saved.origin;
        Arc::make_mut(&mut entry.workspace).project = saved.project.map(str::to_owned);
        entry.set_project_name(saved.project_name.to_owned());
        entries.push(entry);
    }
    Some(StartupSnapshot { catalog: Catalog::new(entries), sessions: file.sessions, headless: file.headless })
}
