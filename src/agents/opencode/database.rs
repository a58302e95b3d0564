//! OpenCode's database. It also holds logins, so only the tables of sessions are ever read.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use rusqlite::{Connection, OptionalExtension, Row, Statement};
use serde::de::DeserializeOwned;

use super::placement::{Migration, Placement};
use super::read::{self, MessageInfo};
use super::read_v2::{self, Totals};
use super::rows::{Cache, SessionInfo, Times, Usage};
use crate::agents::support::sqlite::{bytes, open};
use crate::agents::support::{json, records};
use crate::agents::{Scan, Stamp};
use crate::model::session::Recorder;

pub fn discover(path: &Path, scan: &mut Scan) -> rusqlite::Result<()> {
    let database = open(path)?;
    let old = stamps(&database, "session", &["message", "part"])?;
    let mut sessions = stamps(&database, "session_v2", &["session_message", "session_part"])?;
    let migration = Migration::of(&database)?;
    for (id, stamp) in old {
        if sessions.contains_key(&id) || !migration.is_deleted(&database, &id)? {
            sessions.entry(id).and_modify(|new| new.merge(stamp)).or_insert(stamp);
        }
    }
    for (id, stamp) in sessions {
        scan.add(id, stamp);
    }
    Ok(())
}

/// Returns the stamp of each session in `table`, by its id. The tables in `contents` hold the conversations.
fn stamps(database: &Connection, table: &str, contents: &[&str]) -> rusqlite::Result<BTreeMap<String, Stamp>> {
    let mut stamps = BTreeMap::new();
    if !database.table_exists(None, table)? {
        return Ok(stamps);
    }
    // The counter rises on every change, but imported sessions and older databases have none.
    let counter = if database.table_exists(None, "event_sequence")? {
        "(SELECT seq FROM event_sequence WHERE aggregate_id = s.id)"
    } else {
        "NULL"
    };
    let revert = if database.column_exists(None, table, "revert")? { "revert" } else { "NULL" };
    let mut changes = String::from("''");
    for &content in contents {
        if database.table_exists(None, content)? {
            changes += &format!(
                " || (SELECT count(*) || ':' || ifnull(max(time_updated), 0) FROM {content} WHERE session_id = s.id)"
            );
        }
    }
    let mut sessions = database.prepare(&format!(
        "SELECT id, time_updated, concat(title, directory, {revert}, ifnull({counter}, {changes})) FROM {table} s"
    ))?;
    let mut rows = sessions.query([])?;
    while let Some(row) = rows.next()? {
        let updated = row.get::<_, Option<i64>>(1)?.unwrap_or_default();
        let mut stamp = Stamp { modified: updated / 1000, ..Stamp::default() };
        stamp.add((updated, bytes(row, 2)?));
        stamps.insert(row.get(0)?, stamp);
    }
    Ok(stamps)
}

/// Returns the provider and model of the user's latest prompt that a model answered.
pub fn latest_model(path: &Path) -> Option<(String, String)> {
    let database = open(path).ok()?;
    let latest_in = |sessions: &str, messages: &str, model: &str| {
        let sql = format!(
            "SELECT time_created, {model} FROM {messages}
            WHERE session_id IN (SELECT id FROM {sessions} WHERE parent_id IS NULL ORDER BY time_updated DESC LIMIT 5)
            AND data ->> '$.tokens.output' > 0 ORDER BY time_created DESC LIMIT 1"
        );
        database.query_row(&sql, [], |row| Ok((row.get::<_, i64>(0)?, row.get(1)?, row.get(2)?))).ok()
    };
    let old = latest_in("session", "message", "data ->> 'providerID', data ->> 'modelID'");
    let new = latest_in("session_v2", "session_message", "data ->> '$.model.providerID', data ->> '$.model.id'");
    old.max(new).map(|(_, provider, model)| (provider, model))
}

/// Returns the text of a column that not every release has.
fn text(row: &Row, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(row.get_ref(name).ok()?.as_bytes().ok()?).into_owned())
}

pub fn parsed<T: DeserializeOwned>(row: &Row, name: &str) -> Option<T> {
    json::parse(text(row, name)?.as_bytes()).ok()
}

/// The table in which OpenCode 2 may keep a reply's content, instead of in the message itself.
pub struct Parts<'a>(Option<Statement<'a>>);

impl<'a> Parts<'a> {
    pub fn of(database: &'a Connection) -> rusqlite::Result<Self> {
        if !database.table_exists(None, "session_part")? {
            return Ok(Self(None));
        }
        Ok(Self(Some(database.prepare("SELECT data FROM session_part WHERE message_id = ? ORDER BY ordinal")?)))
    }

    pub fn for_each(&mut self, message: &str, mut visit: impl FnMut(&[u8])) -> rusqlite::Result<()> {
        let Some(query) = &mut self.0 else { return Ok(()) };
        let mut rows = query.query([message])?;
        while let Some(row) = rows.next()? {
            visit(bytes(row, 0)?);
        }
        Ok(())
    }
}

pub fn read(path: &Path, id: &str, recorder: &mut Recorder) -> Result<()> {
    let mut read = || {
        let database = open(path)?;
        let data = path.parent().unwrap_or(path);
        // Some releases copied the JSON files into the database and left them behind.
        recorder.about().precedence = 1;
        if Placement::of(&database, id)?.is_some_and(Placement::is_v2) {
            read_v2(&database, data, id, recorder)
        } else {
            read_v1(&database, data, id, recorder)
        }
    };
    read().with_context(|| format!("cannot read the session {id} in {}", path.display()))
}

fn session_info(row: &Row) -> rusqlite::Result<SessionInfo> {
    Ok(SessionInfo {
        id: row.get("id")?,
        parent: text(row, "parent_id"),
        original: text(row, "fork_session_id"),
        directory: text(row, "directory"),
        title: text(row, "title"),
        version: text(row, "version"),
        time: Times { created: row.get("time_created")? },
        revert: parsed(row, "revert"),
        permission: parsed(row, "permission").unwrap_or_default(),
    })
}

fn totals(row: &Row) -> Totals {
    let count = |column: &str| row.get::<_, i64>(column).map_or(0, |count| count.max(0).unsigned_abs());
    let usage = Usage {
        input: count("tokens_input"),
        output: count("tokens_output"),
        reasoning: count("tokens_reasoning"),
        cache: Cache { read: count("tokens_cache_read"), write: count("tokens_cache_write") },
    };
    Totals { tokens: usage.tokens(), cost: row.get("cost").unwrap_or_default() }
}

fn read_v1(database: &Connection, data: &Path, id: &str, recorder: &mut Recorder) -> rusqlite::Result<()> {
    let info = database.query_row("SELECT * FROM session WHERE id = ?", [id], session_info)?;
    let mut reader = read::Reader::new(info, data, recorder);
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
    reader.finish(recorder);
    Ok(())
}

fn read_v2(database: &Connection, data: &Path, id: &str, recorder: &mut Recorder) -> rusqlite::Result<()> {
    let sql = "SELECT * FROM session_v2 WHERE id = ?";
    let (mut info, totals) = database.query_row(sql, [id], |row| Ok((session_info(row)?, totals(row))))?;
    // The migration drops the rules that show a session to be headless.
    if database.table_exists(None, "session")?
        && let Some(old) = database.query_row("SELECT * FROM session WHERE id = ?", [id], session_info).optional()?
    {
        info.permission = old.permission;
    }
    let mut reader = read_v2::Reader::new(info, data, recorder);
    let mut parts = Parts::of(database)?;
    let mut messages = database
        .prepare("SELECT id, type, time_created, data FROM session_message WHERE session_id = ? ORDER BY seq")?;
    let mut rows = messages.query([id])?;
    while !recorder.is_done()
        && let Some(row) = rows.next()?
    {
        let id: String = row.get(0)?;
        reader.begin(recorder, &id, &String::from_utf8_lossy(bytes(row, 1)?), row.get(2)?, bytes(row, 3)?);
        parts.for_each(&id, |part| reader.part(recorder, part))?;
        reader.end(recorder);
    }
    reader.finish(recorder, totals);
    Ok(())
}
