//! Turns a session's rows into the file that OpenCode imports. Each release has its own format.

use std::path::Path;

use anyhow::{Context, Result};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};
use serde_json::{Map, Value, json};

use super::database::{Parts, parsed};
use crate::agents::support::{json, records, sqlite};

/// The columns of a session, each with its place in the file. Some releases lack some of them.
const PLAIN_COLUMNS: &[(&str, &[&str])] = &[
    ("id", &["id"]),
    ("parent_id", &["parentID"]),
    ("title", &["title"]),
    ("agent", &["agent"]),
    ("cost", &["cost"]),
    ("tokens_input", &["tokens", "input"]),
    ("tokens_output", &["tokens", "output"]),
    ("tokens_reasoning", &["tokens", "reasoning"]),
    ("tokens_cache_read", &["tokens", "cache", "read"]),
    ("tokens_cache_write", &["tokens", "cache", "write"]),
    ("time_created", &["time", "created"]),
    ("time_updated", &["time", "updated"]),
];
const V1_COLUMNS: &[(&str, &[&str])] = &[
    ("slug", &["slug"]),
    ("version", &["version"]),
    ("summary_additions", &["summary", "additions"]),
    ("summary_deletions", &["summary", "deletions"]),
    ("summary_files", &["summary", "files"]),
];
const V2_COLUMNS: &[(&str, &[&str])] = &[
    ("idle_outcome", &["outcome"]),
    ("time_busy", &["time", "busy"]),
    ("time_idle", &["time", "idle"]),
    ("time_viewed", &["time", "viewed"]),
    ("time_archived", &["time", "archived"]),
];
/// These columns hold JSON, and have the same name in the file.
const JSON_COLUMNS: [&str; 3] = ["model", "metadata", "revert"];

/// Returns a session in the tables of OpenCode 1.x, as that release imports it.
pub fn v1(path: &Path, id: &str) -> Result<Value> {
    let info = |row: &Row| {
        // An import needs a slug, which the earliest databases lack.
        let mut info = with_columns(json!({"slug": "restored"}), row, V1_COLUMNS);
        if let Some(rules) = json_column(row, "permission") {
            info["permission"] = rules;
        }
        Ok(info)
    };
    let export = || -> Result<Value> {
        let database = sqlite::open(path)?;
        let info = database.query_row("SELECT * FROM session WHERE id = ?", [id], info)?;
        Ok(json!({"info": info, "messages": v1_messages(&database, id)?}))
    };
    export().with_context(|| format!("cannot read the session {id} in {}", path.display()))
}

/// Returns a session in the tables of OpenCode 2, as that release imports it.
pub fn v2(path: &Path, id: &str) -> Result<Value> {
    let info = |row: &Row| {
        let mut info = with_columns(json!({}), row, V2_COLUMNS);
        if let Some(rules) = json_column(row, "permission") {
            info["permissions"] = rules;
        }
        if let Some(boundary) = json_column(row, "fork_boundary") {
            info["fork"] = json!({"sessionID": row.get::<_, String>("fork_session_id")?, "boundary": boundary});
        }
        Ok(info)
    };
    let export = || -> Result<Value> {
        let database = sqlite::open(path)?;
        let info = database.query_row("SELECT * FROM session_v2 WHERE id = ?", [id], info)?;
        Ok(v2_file(info, v2_messages(&database, id)?))
    };
    export().with_context(|| format!("cannot read the session {id} in {}", path.display()))
}

/// Puts a file for OpenCode 2 together, with what its import requires and without what that would bring back wrongly.
pub fn v2_file(mut info: Value, mut messages: Vec<Value>) -> Value {
    // An import forgets that turns were undone, so they are left out.
    if let Some(undone) = messages.iter().position(|message| message["id"] == info["revert"]["messageID"]) {
        messages.truncate(undone);
    }
    for message in messages.iter_mut().filter(|message| message["type"] == "assistant") {
        // An import drops a reply that never ended.
        if message["time"].is_object() && message["time"]["completed"].is_null() {
            message["time"]["completed"] = message["time"]["created"].clone();
        }
    }
    if let Some(fields) = info.as_object_mut() {
        fields.remove("revert");
        // These two are required, although the import takes them from its working directory.
        fields.insert("projectID".to_owned(), "global".into());
        fields.insert("location".to_owned(), json!({"directory": "/"}));
        fields.entry("cost").or_insert(0.into());
        let none = json!({"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}});
        fields.entry("tokens").or_insert(none);
    }
    json!({"info": info, "messages": messages})
}

fn json_column(row: &Row, column: &str) -> Option<Value> {
    parsed::<Value>(row, column).filter(|value| !value.is_null())
}

/// Adds the columns that both releases have, and `own_columns`, to a session's `info`.
fn with_columns(mut info: Value, row: &Row, own_columns: &[(&str, &[&str])]) -> Value {
    for (column, keys) in PLAIN_COLUMNS.iter().chain(own_columns) {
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
        if let Some(value) = json_column(row, column) {
            info[column] = value;
        }
    }
    info
}

/// Parses the `data` of a row. One that cannot be parsed is left out, as it is when the session is read.
fn object(data: &[u8]) -> Option<Value> {
    records::leniently(data, |data| json::parse::<Map<String, Value>>(data)).ok().map(Value::Object)
}

fn v1_messages(database: &Connection, session: &str) -> rusqlite::Result<Vec<Value>> {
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
    let Some(mut data) = object(sqlite::bytes(row, 1)?) else { return Ok(None) };
    data["id"] = row.get::<_, String>(0)?.into();
    data["sessionID"] = session.into();
    Ok(Some(data))
}

fn v2_messages(database: &Connection, session: &str) -> rusqlite::Result<Vec<Value>> {
    let mut parts = Parts::of(database)?;
    let mut query = database.prepare("SELECT id, type, data FROM session_message WHERE session_id = ? ORDER BY seq")?;
    let mut rows = query.query([session])?;
    let mut messages = Vec::new();
    while let Some(row) = rows.next()? {
        let Some(mut message) = object(sqlite::bytes(row, 2)?) else { continue };
        let id: String = row.get(0)?;
        let mut content = Vec::new();
        parts.for_each(&id, |part| content.extend(object(part)))?;
        if !content.is_empty() {
            message["content"] = content.into();
        }
        // An attachment that only refers to OpenCode's store of media would make the import fail.
        if let Some(files) = message.get_mut("files").and_then(Value::as_array_mut) {
            files.retain(|file| file["data"].is_string());
        }
        message["id"] = id.into();
        message["type"] = row.get::<_, String>(1)?.into();
        messages.push(message);
    }
    Ok(messages)
}
