//! The top of the list, in a small file of its own. The browser draws it before the index is even open, so its first
//! rows take the same time for any history.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::document::Facts;
use super::{Catalog, Entry, RecordEntry};
use crate::agents::{self, Registry};
use crate::files;
use crate::limits;
use crate::memory::MEMORY;

/// More than a tall screen shows.
const ROWS: usize = 100;

/// The list as it was when a catalog was last loaded.
pub struct Front {
    /// Its entries can be drawn, but not read.
    pub catalog: Catalog,
    pub sessions: usize,
    pub headless: usize,
}

#[derive(Serialize, Deserialize)]
struct Row<'a, F, R> {
    agent: &'a str,
    facts: F,
    record: Option<R>,
    row: i64,
}

pub fn path_beside(index: &Path) -> PathBuf {
    index.with_extension("front")
}

/// Nothing depends on it, so a failure is passed over, and it is not forced to the disk.
pub fn keep(path: &Path, catalog: &Catalog) -> Option<()> {
    let rows = catalog.top_level().filter(|entry| !entry.about.headless).take(ROWS).map(|entry| Row {
        agent: entry.cli(),
        facts: &entry.facts,
        record: entry.record.as_ref(),
        row: entry.row,
    });
    let counts: (usize, usize) =
        catalog.top_level().fold((0, 0), |(all, headless), it| (all + 1, headless + usize::from(it.about.headless)));
    let bytes = postcard::to_stdvec(&(counts, rows.collect::<Vec<_>>())).ok()?;
    if limits::read(path, limits::DOCUMENT).is_ok_and(|kept| kept == bytes) {
        return Some(());
    }
    let mut draft = tempfile::NamedTempFile::with_prefix_in(files::DRAFT, path.parent()?).ok()?;
    draft.write_all(&bytes).ok()?;
    draft.persist(path).ok().map(drop)
}

pub fn load(path: &Path, agents: Registry) -> Option<Front> {
    let bytes = limits::read(path, limits::DOCUMENT).ok()?;
    let ((sessions, headless), rows): (_, Vec<Row<Facts, Box<RecordEntry>>>) = postcard::from_bytes(&bytes).ok()?;
    let entries = rows.into_iter().map(|Row { agent, facts, record, row }| {
        let agent = agents::named(agents, agent).unwrap_or(MEMORY);
        let (total_tokens, total_cost, subagent_count, root, subagents, store, source, part) = Default::default();
        Entry {
            agent,
            reader: agent,
            facts,
            record,
            total_tokens,
            total_cost,
            subagent_count,
            root,
            subagents,
            row,
            store,
            source,
            part,
        }
    });
    Some(Front { catalog: Catalog::new(entries.collect()), sessions, headless })
}
