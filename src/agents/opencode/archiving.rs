//! What the archive keeps of a session in OpenCode's database, and how OpenCode takes it back.

use std::path::Path;

use anyhow::{Context, Result};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};
use serde_json::{Value, json};

use super::read::{TOOL_OUTPUT, long_output_name};
use crate::agents::support::{json, records, sqlite};
use crate::agents::{Preparation, SessionFiles, TableRows};

/// The tables of OpenCode 1.x. `account`, `control_account`, `credential` and `session_share` hold secrets and must
/// never be listed. `event` and `todo` only repeat what these three have.
const TABLES: &[TableRows] = &[
    TableRows { table: "session", query: "SELECT * FROM session WHERE id = ?1", lookup_column: None },
    TableRows { table: "message", query: "SELECT * FROM message WHERE session_id = ?1", lookup_column: None },
    TableRows { table: "part", query: "SELECT * FROM part WHERE session_id = ?1", lookup_column: Some("message_id") },
];

/// The columns of `session`, each with its place in the file that `opencode import` reads. Older releases lack some.
/// The project and the directory are left out, since the import takes them from its working directory.
const PLAIN_COLUMNS: &[(&str, &[&str])] = &[
    ("id", &["id"]),
    ("slug", &["slug"]),
    ("parent_id", &["parentID"]),
    ("title", &["title"]),
    ("version", &["version"]),
    ("agent", &["agent"]),
    ("summary_additions", &["summary", "additions"]),
    ("summary_deletions", &["summary", "deletions"]),
    ("summary_files", &["summary", "files"]),
    ("cost", &["cost"]),
    ("tokens_input", &["tokens", "input"]),
    ("tokens_output", &["tokens", "output"]),
    ("tokens_reasoning", &["tokens", "reasoning"]),
    ("tokens_cache_read", &["tokens", "cache", "read"]),
    ("tokens_cache_write", &["tokens", "cache", "write"]),
    ("time_created", &["time", "created"]),
    ("time_updated", &["time", "updated"]),
];
/// These columns hold JSON, and have the same name in that file.
const JSON_COLUMNS: [&str; 4] = ["model", "metadata", "revert", "permission"];

pub fn session_files(database: &Path, id: &str) -> Option<SessionFiles> {
    Some(SessionFiles {
        // If the database cannot be read, copying the session fails too, and that reports the cause.
        side: long_outputs(database, id).unwrap_or_default(),
        piecemeal: true,
        ..SessionFiles::in_database(database, TABLES)?
    })
}

/// Lists the files in which OpenCode keeps the session's long tool outputs for a week.
fn long_outputs(database: &Path, id: &str) -> rusqlite::Result<Vec<String>> {
    let database = sqlite::open(database)?;
    let mut query = database.prepare("SELECT data FROM part WHERE session_id = ?")?;
    let mut rows = query.query([id])?;
    let mut files = Vec::new();
    while let Some(row) = rows.next()? {
        files.extend(long_output_name(sqlite::bytes(row, 0)?).map(|name| format!("{TOOL_OUTPUT}/{name}")));
    }
    Ok(files)
}

/// Returns the run of `opencode import` that puts a session from the archive's `copy` back under its own id.
pub fn import_command(copy: &Path, id: &str) -> Result<Preparation> {
    let export = || -> Result<Value> {
        let database = sqlite::open(copy)?;
        let info = database.query_row("SELECT * FROM session WHERE id = ?", [id], session_info)?;
        Ok(json!({"info": info, "messages": messages(&database, id)?}))
    };
    let export = export().with_context(|| format!("cannot read the archived copy of the session {id}"))?;
    Ok(super::write::import_command(id, &export))
}

fn session_info(row: &Row) -> rusqlite::Result<Value> {
    // An import needs a slug, which the earliest databases lack.
    let mut info = json!({"slug": "restored"});
    for (column, keys) in PLAIN_COLUMNS {
        let value = match row.get_ref(*column) {
            Ok(ValueRef::Text(text)) => json!(String::from_utf8_lossy(text)),
            Ok(ValueRef::Integer(number)) => json!(number),
            Ok(ValueRef::Real(number)) => json!(number),
            _ => continue,
        };
        let mut field = &mut info;
        for key in *keys {
            field = &mut field[key];
        }
        *field = value;
    }
    for column in JSON_COLUMNS {
        if let Some(value) = super::database::parsed::<Value>(row, column).filter(|value| !value.is_null()) {
            info[column] = value;
        }
    }
    Ok(info)
}

/// Rows that cannot be parsed are left out, as they are when the session is read.
fn messages(database: &Connection, session: &str) -> rusqlite::Result<Vec<Value>> {
    let mut parts_of = database.prepare("SELECT id, data FROM part WHERE message_id = ? ORDER BY id")?;
    let mut query = database.prepare("SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id")?;
    let mut messages = Vec::new();
    for info in query.query_map([session], |row| data_with_ids(row, session))? {
        let Some(info) = info? else { continue };
        let mut parts = Vec::new();
        for part in parts_of.query_map([info["id"].as_str()], |row| data_with_ids(row, session))? {
            let Some(mut part) = part? else { continue };
            part["messageID"] = info["id"].clone();
            parts.push(part);
        }
        messages.push(json!({"info": info, "parts": parts}));
    }
    Ok(messages)
}

/// Returns the `data` of a message or a part, with the ids that the database keeps in columns of their own.
fn data_with_ids(row: &Row, session: &str) -> rusqlite::Result<Option<Value>> {
    let parsed = records::leniently(sqlite::bytes(row, 1)?, |data| json::parse::<Value>(data));
    let Some(mut data) = parsed.ok().filter(Value::is_object) else { return Ok(None) };
    data["id"] = row.get::<_, String>(0)?.into();
    data["sessionID"] = session.into();
    Ok(Some(data))
}
