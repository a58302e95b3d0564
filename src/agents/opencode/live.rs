//! OpenCode does not record which sessions are open, nor a request for permission. The last message in its database says
//! whether a turn is under way. OpenCode 1 waits out a usage limit without recording it, so that is only on the screen.

use std::path::Path;

use rusqlite::Connection;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{OpenCode, PROFILE};
use crate::agents::support::{json, sqlite, usage_limit};
use crate::agents::{Activity, LiveStatus, Source, TranscriptEnd};
use crate::model::session::Time;

/// A message of either release.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    time: Times,
    finish: Option<String>,
    error: Option<Failure>,
    retry: Option<Retry>,
    content: Vec<Part>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Times {
    start: Option<i64>,
    completed: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Failure {
    message: String,
    #[serde(alias = "statusCode")]
    status: Option<u16>,
    retry_after_ms: Option<i64>,
    /// OpenCode 1 has the other fields in here.
    data: Option<Box<Failure>>,
}

#[derive(Deserialize)]
struct Retry {
    error: Failure,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Part {
    #[serde(alias = "tool")]
    name: String,
    state: ToolState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolState {
    status: String,
    time: Times,
}

/// A row of one of the tables of messages or parts.
struct Row<T> {
    id: String,
    kind: String,
    updated: i64,
    data: T,
}

impl Failure {
    fn limit(&self, time: Time) -> Option<Activity> {
        let failure = self.data.as_deref().unwrap_or(self);
        if failure.status != Some(429) && !usage_limit::is_mentioned(&failure.message) {
            return None;
        }
        let resets_at = failure.retry_after_ms.map(|delay| time.plus_millis(delay));
        Some(Activity::Limited { resets_at: resets_at.or_else(|| usage_limit::reset_time(&failure.message, time)) })
    }
}

impl Row<Message> {
    fn end(&self) -> Option<TranscriptEnd> {
        let time = Time::from_millis(self.updated)?;
        let message = &self.data;
        let retried = message.retry.as_ref().filter(|_| message.time.completed.is_none() && message.content.is_empty());
        let failure = message.error.as_ref().or(retried.map(|retry| &retry.error));
        let activity = if let Some(limit) = failure.and_then(|failure| failure.limit(time)) {
            limit
        } else if self.kind == "idle" || message.error.is_some() {
            Activity::Idle
        } else if let Some(call) = message.content.iter().find(|part| part.state.status == "running") {
            Activity::Calling(PROFILE.tool_kind(&call.name))
        } else if message.time.completed.is_some() && message.finish.as_deref() != Some("tool-calls") {
            Activity::Idle
        } else {
            Activity::Working
        };
        Some(TranscriptEnd { activity, time: Some(time) })
    }
}

/// Returns no rows if the database lacks the table, as it does for the release that was never run.
fn rows<T: DeserializeOwned>(database: &Connection, sql: &str, key: &str) -> Vec<Row<T>> {
    let Ok(mut query) = database.prepare(sql) else { return Vec::new() };
    let rows = query.query_map([key], |row| {
        let Ok(data) = json::parse(sqlite::bytes(row, 3)?) else { return Ok(None) };
        Ok(Some(Row { id: row.get(0)?, kind: row.get(1)?, updated: row.get(2)?, data }))
    });
    rows.into_iter().flatten().flatten().flatten().collect()
}

fn last_v2(database: &Connection, session: &str) -> Option<Row<Message>> {
    let sql = "SELECT id, type, time_updated, data FROM session_message
        WHERE session_id = ? AND type IN ('user', 'assistant', 'idle') ORDER BY seq DESC LIMIT 1";
    rows(database, sql, session).pop()
}

fn last_v1(database: &Connection, session: &str) -> Option<Row<Message>> {
    let sql = "SELECT id, '', time_updated, data FROM message
        WHERE session_id = ? ORDER BY time_created DESC, id DESC LIMIT 1";
    let mut message: Row<Message> = rows(database, sql, session).pop()?;
    let mut has_failed_call = false;
    for part in rows::<Part>(database, "SELECT id, '', time_updated, data FROM part WHERE message_id = ?", &message.id)
    {
        has_failed_call |= part.data.state.status == "error";
        if part.data.state.status == "running" {
            message.updated = message.updated.max(part.data.state.time.start.unwrap_or(part.updated));
        }
        message.data.content.push(part.data);
    }
    // A refused call ends the turn. After any other failure, the next message follows at once.
    if has_failed_call {
        message.data.finish = None;
    }
    Some(message)
}

impl LiveStatus for OpenCode {
    fn transcript_end(&self, root: &Path, source: &Source) -> Option<TranscriptEnd> {
        let database = sqlite::open(root).ok()?;
        let last_messages = [last_v1(&database, &source.key), last_v2(&database, &source.key)];
        last_messages.into_iter().flatten().max_by_key(|message| message.updated)?.end()
    }

    fn reads_screen(&self) -> bool {
        true
    }

    fn activity_on_screen(&self, bottom: &str) -> Option<Activity> {
        if bottom.contains("Allow once") && bottom.contains("Reject") {
            return Some(Activity::Waiting);
        }
        let footer = bottom.lines().rfind(|line| line.contains("esc interrupt"))?;
        if footer.contains("[retrying in ") && usage_limit::is_mentioned(footer) {
            Some(Activity::Limited { resets_at: usage_limit::reset_time(footer, Time::now()) })
        } else {
            Some(Activity::Working)
        }
    }
}
