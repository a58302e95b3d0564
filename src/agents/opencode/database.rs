//! OpenCode's database. It also holds logins, so only the tables of sessions are ever read.

use std::path::Path;

use anyhow::{Context, Result};
use rusqlite::Row;
use serde::de::DeserializeOwned;

use super::read::{MessageInfo, Reader, SessionInfo, Times};
use crate::agents::support::sqlite::{bytes, open};
use crate::agents::support::{json, records};
use crate::agents::{Scan, Stamp};
use crate::model::session::Recorder;

pub fn discover(path: &Path, scan: &mut Scan) -> rusqlite::Result<()> {
    let database = open(path)?;
    if !database.table_exists(None, "session")? {
        return Ok(());
    }
    // The counter rises on every change, but imported sessions and older databases have none.
    let counter = if database.table_exists(None, "event_sequence")? {
        "(SELECT seq FROM event_sequence WHERE aggregate_id = s.id)"
    } else {
        "NULL"
    };
    let revert = if database.column_exists(None, "session", "revert")? { "revert" } else { "NULL" };
    let changes = |table| {
        format!("(SELECT count(*) || ':' || ifnull(max(time_updated), 0) FROM {table} WHERE session_id = s.id)")
    };
    let messages = changes("message");
    let parts = changes("part");
    let mut sessions = database.prepare(&format!(
        "SELECT id, time_updated, concat(title, directory, {revert}, ifnull({counter}, {messages} || {parts})) FROM session s"
    ))?;
    let mut rows = sessions.query([])?;
    while let Some(row) = rows.next()? {
        let updated = row.get::<_, Option<i64>>(1)?.unwrap_or_default();
        let mut stamp = Stamp { modified: updated / 1000, ..Stamp::default() };
        stamp.add((updated, bytes(row, 2)?));
        scan.add(row.get(0)?, stamp);
    }
    Ok(())
}

/// Returns the provider and model of the user's latest prompt that a model answered.
pub fn latest_model(path: &Path) -> Option<(String, String)> {
    let sql = "SELECT data ->> 'providerID', data ->> 'modelID' FROM message
        WHERE session_id IN (SELECT id FROM session WHERE parent_id IS NULL ORDER BY time_updated DESC LIMIT 5)
        AND data ->> '$.tokens.output' > 0 ORDER BY time_created DESC LIMIT 1";
    open(path).ok()?.query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?))).ok()
}

/// Returns the text of a column that not every release has.
fn text(row: &Row, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(row.get_ref(name).ok()?.as_bytes().ok()?).into_owned())
}

pub fn parsed<T: DeserializeOwned>(row: &Row, name: &str) -> Option<T> {
    json::parse(text(row, name)?.as_bytes()).ok()
}

pub fn read(path: &Path, id: &str, recorder: &mut Recorder) -> Result<()> {
    read_session(path, id, recorder).with_context(|| format!("cannot read the session {id} in {}", path.display()))
}

fn read_session(path: &Path, id: &str, recorder: &mut Recorder) -> rusqlite::Result<()> {
    let database = open(path)?;
    let info = database.query_row("SELECT * FROM session WHERE id = ?", [id], |row| {
        Ok(SessionInfo {
            id: id.to_owned(),
            parent: text(row, "parent_id"),
            directory: text(row, "directory"),
            title: text(row, "title"),
            version: text(row, "version"),
            time: Times { created: row.get("time_created")? },
            revert: parsed(row, "revert"),
            permission: parsed(row, "permission").unwrap_or_default(),
        })
    })?;
    let mut reader = Reader::new(info, path.parent().unwrap_or(path), recorder);
    // Some releases copied the JSON files into the database and left them behind.
    recorder.about().precedence = 1;
    let mut parts = database.prepare("SELECT id, data FROM part WHERE message_id = ? ORDER BY id")?;
    let mut messages = database
        .prepare("SELECT id, time_created, data FROM message WHERE session_id = ? ORDER BY time_created, id")?;
    let mut rows = messages.query([id])?;
    while !recorder.is_done()
        && let Some(row) = rows.next()?
    {
        let id: String = row.get(0)?;
        let mut message: MessageInfo =
            records::leniently(bytes(row, 2)?, |data| json::parse(data)).unwrap_or_else(|error| {
                recorder.damaged(|| format!("message {id}: {error}"));
                MessageInfo::default()
            });
        message.id.clone_from(&id);
        message.time.created = message.time.created.or(row.get(1)?);
        reader.begin(recorder, message);
        let mut rows = parts.query([&id])?;
        while let Some(row) = rows.next()? {
            reader.part(recorder, &row.get::<_, String>(0)?, bytes(row, 1)?);
        }
        reader.end(recorder);
    }
    Ok(())
}
