//! What the archive keeps of a session in OpenCode's database, and how OpenCode takes it back.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use serde_json::Value;

use super::placement::Placement;
use super::release::{self, Release};
use super::{export, read, read_v2};
use crate::agents::support::sqlite;
use crate::agents::{DatabaseCopy, Preparation, SessionFiles, TableRows};

/// The tables of OpenCode 1.x, and then those of OpenCode 2. `account`, `control_account`, `credential` and
/// `session_share` hold secrets and must never be listed. `event` and `todo` only repeat what these have.
const TABLES: &[TableRows] = &[
    TableRows { table: "session", query: "SELECT * FROM session WHERE id = ?1", lookup_column: None },
    TableRows { table: "message", query: "SELECT * FROM message WHERE session_id = ?1", lookup_column: None },
    TableRows { table: "part", query: "SELECT * FROM part WHERE session_id = ?1", lookup_column: Some("message_id") },
    TableRows { table: "session_v2", query: "SELECT * FROM session_v2 WHERE id = ?1", lookup_column: None },
    TableRows {
        table: "session_message",
        query: "SELECT * FROM session_message WHERE session_id = ?1",
        lookup_column: None,
    },
    TableRows {
        table: "session_part",
        query: "SELECT * FROM session_part WHERE session_id = ?1",
        lookup_column: Some("message_id"),
    },
];

pub fn session_files(database: &Path, id: &str) -> Option<SessionFiles> {
    Some(SessionFiles {
        // If the database cannot be read, copying the session fails too, and that reports the cause.
        side: long_outputs(database, id).unwrap_or_default(),
        piecemeal: true,
        ..SessionFiles::in_database(database, TABLES)?
    })
}

/// Lists the files in which OpenCode keeps the session's long tool outputs for a while.
fn long_outputs(database: &Path, id: &str) -> rusqlite::Result<Vec<String>> {
    let database = sqlite::open(database)?;
    let mut files = Vec::new();
    for table in ["part", "session_message", "session_part"] {
        if !database.table_exists(None, table)? {
            continue;
        }
        let mut query = database.prepare(&format!("SELECT data FROM {table} WHERE session_id = ?"))?;
        let mut rows = query.query([id])?;
        while let Some(row) = rows.next()? {
            let data = sqlite::bytes(row, 0)?;
            match table {
                "part" => files.extend(read::long_output_file(data)),
                _ => files.extend(read_v2::long_output_files(data)),
            }
        }
    }
    files.sort();
    files.dedup();
    Ok(files)
}

/// An archived session, ready to be imported.
struct Import {
    id: String,
    parent: Option<String>,
    run: Preparation,
}

impl Import {
    fn of(release: Release, copy: &DatabaseCopy) -> Result<Self> {
        let id = &copy.source.key;
        let placement = Placement::of(&sqlite::open(&copy.path)?, id)?.context("it is empty")?;
        let has_current_v1 = !placement.is_v2() || placement == Placement::Both;
        ensure!(release == Release::V2 || has_current_v1, release::NEEDS_V2);
        let parent_of = |session: &Value| session["info"]["parentID"].as_str().map(str::to_owned);
        if release == Release::V2 && placement.is_v2() {
            let session = export::v2(&copy.path, id)?;
            Ok(Self { id: id.clone(), parent: parent_of(&session), run: release::import_v2(&session) })
        } else {
            let session = export::v1(&copy.path, id)?;
            Ok(Self { id: id.clone(), parent: parent_of(&session), run: release.import_v1(&session) })
        }
    }
}

/// Returns the runs that put a session and its sub-agents back under their own ids, in order.
pub fn imports(release: Release, copies: &[DatabaseCopy]) -> Result<Vec<Preparation>> {
    let mut imports = copies.iter().map(|copy| Import::of(release, copy)).collect::<Result<Vec<_>>>()?;
    let parents: HashMap<String, String> =
        imports.iter().filter_map(|import| Some((import.id.clone(), import.parent.clone()?))).collect();
    // The limit ends a loop of parents.
    let depth = |import: &Import| {
        std::iter::successors(Some(&import.id), |id| parents.get(*id)).take(parents.len() + 1).count()
    };
    if release == Release::V2 {
        // OpenCode 2 refuses a sub-agent whose parent it does not have.
        imports.sort_by_cached_key(depth);
    } else {
        // The session itself comes last, so that it never appears without its sub-agents.
        imports.sort_by_cached_key(|import| Reverse(depth(import)));
    }
    Ok(imports.into_iter().map(|import| import.run).collect())
}
