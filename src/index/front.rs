//! The top of the list, in a small file of its own. The browser draws it before the index is even open, so its first
//! rows take the same time for any history.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::packed::{Packed, Workspaces};
use super::{Catalog, Entry, RowId};
use crate::agents::{self, Registry};
use crate::model::session::Origin;
use crate::platform::files;
use crate::platform::limits;

/// More than a tall screen shows.
const ROWS: usize = 100;

/// The list as it was when a catalog was last loaded.
pub struct StartupSnapshot {
    /// Its entries can be drawn, but not read.
    pub catalog: Catalog,
    pub sessions: usize,
    pub headless: usize,
}

/// A session or its record, with what the rest of the catalog told of it.
#[derive(Serialize, Deserialize)]
struct Row<'a> {
    agent: &'a str,
    row: RowId,
    origin: Origin,
    project: Option<&'a str>,
    packed: &'a [u8],
}

impl<'a> Row<'a> {
    fn all_of(entry: &'a Entry) -> impl Iterator<Item = Self> {
        let record = entry.record.iter().filter(|it| it.row != entry.row);
        let record = record.map(|it| (it.row, Origin::Record, &it.workspace, &it.packed));
        [(entry.row, entry.origin, &entry.workspace, &entry.packed)].into_iter().chain(record).map(
            |(row, origin, workspace, packed)| Self {
                agent: entry.cli(),
                row,
                origin,
                project: workspace.project.as_deref(),
                packed: packed.bytes(),
            },
        )
    }
}

pub fn path_beside(index: &Path) -> PathBuf {
    index.with_extension("front")
}

/// Nothing depends on it, so a failure is passed over.
pub fn keep(path: &Path, catalog: &Catalog) -> Option<()> {
    let rows = catalog.top_level().filter(|entry| !entry.headless).take(ROWS).flat_map(Row::all_of);
    let counts: (usize, usize) =
        catalog.top_level().fold((0, 0), |(all, headless), it| (all + 1, headless + usize::from(it.headless)));
    let bytes = postcard::to_vec(&(counts, rows.collect::<Vec<_>>())).ok()?;
    if limits::read(path, limits::DOCUMENT).is_ok_and(|kept| kept == bytes) {
        return Some(());
    }
    files::replace_cache(path, &bytes).ok()
}

pub fn load(path: &Path, agents: Registry) -> Option<StartupSnapshot> {
    let bytes = limits::read(path, limits::DOCUMENT).ok()?;
    let ((sessions, headless), rows): (_, Vec<Row>) = postcard::from_bytes(&bytes).ok()?;
    let (mut workspaces, mut entries) = (Workspaces::default(), Vec::new());
    for Row { agent, row, origin, project, packed } in rows {
        let packed = Packed::from_bytes(packed).ok()?;
        let (agent, head) = (agents::named(agents, agent).unwrap_or(agents::UNKNOWN), packed.head());
        let mut entry = Entry::new(agent, row, &packed, &head, workspaces.of(&head));
        (entry.origin, Arc::make_mut(&mut entry.workspace).project) = (origin, project.map(str::to_owned));
        entries.push(entry);
    }
    Some(StartupSnapshot { catalog: Catalog::new(entries), sessions, headless })
}
