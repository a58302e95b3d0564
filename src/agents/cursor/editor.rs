//! The chats of the Cursor editor. Its database also holds the login, so only the keys of chats are ever read.

use std::path::Path;

use anyhow::{Context, Result};
use foldhash::HashMap;
use serde::Deserialize;

use crate::agents::support::json::{self, LenientTime};
use crate::agents::support::{records, sqlite};
use crate::agents::{Scan, Stamp, TableRows};
use crate::model::session::{Recorder, Turn, TurnKind};

const CHAT: &str = "composerData:";
/// The keys that start with `?1`, by way of the index.
const WITH_PREFIX: &str = "SELECT key, value FROM cursorDiskKV WHERE key > ?1 AND key < ?1 || '~' ORDER BY rowid";

/// What the archive keeps of a chat: its bubbles, and of its own row only the fields that [`Chat`] has. That leaves
/// out any key, such as the one that the header of a CLI chat can hold.
pub const TABLES: &[TableRows] = &[TableRows {
    table: "cursorDiskKV",
    query: "SELECT key, value FROM (
            SELECT 0 AS position, key, json_patch('{}', json_object(
                'name', chat -> 'name', 'createdAt', chat -> 'createdAt', 'lastUpdatedAt', chat -> 'lastUpdatedAt',
                'fullConversationHeadersOnly', chat -> 'fullConversationHeadersOnly'
            )) AS value
            FROM (SELECT key, CAST(value AS TEXT) AS chat FROM cursorDiskKV WHERE key = 'composerData:' || ?1)
            WHERE json_valid(chat)
            UNION ALL
            SELECT rowid, key, value FROM cursorDiskKV
            WHERE key > 'bubbleId:' || ?1 || ':' AND key < 'bubbleId:' || ?1 || ':~'
        ) ORDER BY position",
    lookup_column: None,
}];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Chat {
    name: Option<String>,
    created_at: LenientTime,
    last_updated_at: LenientTime,
    /// The order of the bubbles, where it is given.
    full_conversation_headers_only: Vec<Bubble>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Bubble {
    bubble_id: String,
    #[serde(rename = "type")]
    speaker: u8,
    text: Option<String>,
    created_at: LenientTime,
}

pub fn discover(path: &Path, scan: &mut Scan) -> rusqlite::Result<()> {
    let database = sqlite::open(path)?;
    if !database.table_exists(None, "cursorDiskKV")? {
        return Ok(());
    }
    let mut query = database.prepare(WITH_PREFIX)?;
    let mut rows = query.query([CHAT])?;
    while let Some(row) = rows.next()? {
        let mut stamp = Stamp::default();
        stamp.add(sqlite::bytes(row, 1)?);
        scan.add(row.get::<_, String>(0)?.trim_start_matches(CHAT).to_owned(), stamp);
    }
    Ok(())
}

pub fn read(path: &Path, id: &str, recorder: &mut Recorder) -> Result<()> {
    read_chat(path, id, recorder).with_context(|| format!("cannot read the chat {id} in {}", path.display()))
}

fn read_chat(path: &Path, id: &str, recorder: &mut Recorder) -> Result<()> {
    let database = sqlite::open(path)?;
    let sql = "SELECT value FROM cursorDiskKV WHERE key = ?";
    let chat = database.query_row(sql, [format!("{CHAT}{id}")], |row| sqlite::bytes(row, 0).map(<[u8]>::to_vec))?;
    // A deleted chat keeps its key.
    if chat.is_empty() {
        return Ok(());
    }
    let chat: Chat = records::leniently(&chat, |record| json::parse(record))?;
    let listed = chat.full_conversation_headers_only.iter().enumerate();
    let order: HashMap<&str, usize> = listed.map(|(at, bubble)| (bubble.bubble_id.as_str(), at)).collect();

    let prefix = format!("bubbleId:{id}:");
    let mut bubbles = Vec::new();
    let mut query = database.prepare(WITH_PREFIX)?;
    let mut rows = query.query([&prefix])?;
    while let Some(row) = rows.next()? {
        let key: String = row.get(0)?;
        let position = order.get(key.trim_start_matches(&prefix)).copied();
        match records::leniently(sqlite::bytes(row, 1)?, |record| json::parse::<Bubble>(record)) {
            Ok(bubble) if position.is_some() || order.is_empty() => bubbles.push((position, bubble)),
            Ok(_) => {}
            Err(error) => recorder.damaged(|| format!("{key}: {error}")),
        }
    }
    bubbles.sort_by_key(|(position, _)| *position);
    for (_, Bubble { speaker, text, created_at, .. }) in bubbles {
        let kind = if speaker == 1 { TurnKind::Prompt } else { TurnKind::Reply };
        if let Some(text) = text.filter(|text| !text.trim().is_empty()) {
            recorder.push(Turn::new(kind, created_at.0, text));
        }
    }
    let session = recorder.about();

    session.native_id = id.to_owned();
    session.name = chat.name;
    // A transcript of the same chat is preferred, since it has the calls and the project too.
    session.precedence = -1;
    recorder.date_ends(chat.created_at.0, chat.last_updated_at.0);
    Ok(())
}
