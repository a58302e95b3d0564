//! Reads a chat of Cursor CLI from its database, its transcript, or both.

use std::path::Path;

use anyhow::{Context, Result};
use prost::Message as _;
use rusqlite::OptionalExtension;
use serde::Deserialize;

use super::messages::ChatMessage;
use super::{DATABASE, META, folder_names, transcript};
use crate::agents::support::json::{self, LenientTime};
use crate::agents::support::{paths, records, sqlite};
use crate::agents::{Source, TableRows};
use crate::model::session::{Recorder, Relation, text};

/// What the archive keeps of a chat's database. Of the header, it keeps the fields that [`Header`] has and no key.
pub const TABLES: &[TableRows] = &[
    TableRows {
        table: "meta",
        query: "SELECT key, (
                SELECT json_group_object(field.key, field.value) FROM json_each(header) AS field
                WHERE field.key IN ('latestRootBlobId', 'name', 'createdAt', 'lastUsedModel')
            ) AS value
            FROM (SELECT key, CAST(ifnull(unhex(value), value) AS TEXT) AS header FROM meta WHERE key = '0')
            WHERE json_valid(header)",
        lookup_column: None,
    },
    TableRows { table: "blobs", query: "SELECT id, data FROM blobs", lookup_column: Some("id") },
];

/// `meta.json`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Meta {
    title: Option<String>,
    cwd: Option<String>,
    created_at_ms: LenientTime,
    updated_at_ms: LenientTime,
}

/// The database's one row of metadata. It may also hold a key, which is left where it is.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Header {
    latest_root_blob_id: String,
    name: Option<String>,
    created_at: LenientTime,
    last_used_model: Option<String>,
}

/// The blob that lists the messages. Blobs that it does not lead to are earlier states.
#[derive(prost::Message)]
struct Root {
    #[prost(bytes = "vec", repeated, tag = "1")]
    messages: Vec<Vec<u8>>,
    #[prost(bytes = "vec", repeated, tag = "9")]
    workspaces: Vec<Vec<u8>>,
}

#[derive(Default)]
struct StoredChat {
    header: Header,
    workspace: Option<String>,
    messages: Vec<ChatMessage>,
}

pub fn read(root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
    let file = |ending: &str| source.files.iter().find(|file| file.ends_with(ending)).map(|file| root.join(file));
    let database = file(DATABASE);
    let transcript = file(".jsonl").or_else(|| file(".txt"));
    let mut from_transcript = Vec::new();
    let mut stored = StoredChat::default();
    let mut meta = Meta::default();
    if let Some(path) = &transcript {
        from_transcript = transcript::read(path, recorder)?;
    }
    if let Some(path) = &database {
        meta = records::side_document(&path.with_file_name(META), recorder);
        match load(path).with_context(|| format!("cannot read {}", path.display())) {
            Ok(loaded) => stored = loaded,
            Err(error) if from_transcript.is_empty() || sqlite::is_busy(&error) => return Err(error),
            Err(error) => recorder.damaged(|| format!("{error:#}")),
        }
    }

    let (parent, id) = source.key.rsplit_once('/').unwrap_or(("", &source.key));
    let folder = source.files.first().and_then(|file| file.split('/').nth(1)).unwrap_or_default();
    let header = stored.header;
    let messages = merged(stored.messages, from_transcript);
    let session = recorder.about();
    session.native_id = id.to_owned();
    session.name = meta.title.or(header.name).filter(|name| !name.is_empty() && name != "New Agent");
    session.project = meta.cwd.or(stored.workspace).or_else(|| mentioned_directory(&messages, folder));
    session.project_digest = session.project.is_none().then(|| folder.to_owned());
    session.precedence = i64::from(database.is_some());
    if !parent.is_empty() {
        session.set_parent(parent, Relation::Subagent);
        // Only this copy knows that it is a sub-agent.
        session.precedence = 2;
    }
    recorder.model(header.last_used_model.as_deref().filter(|model| *model != "default").unwrap_or_default());
    for (number, message) in messages.into_iter().enumerate() {
        message.record(recorder, number);
    }
    // Copying a store changes the times of its files, so any time from inside it is better.
    let last_prompt = recorder.turns().iter().rev().find_map(|turn| turn.time);
    let written_at = || last_prompt.or_else(|| records::modified(&transcript.or(database)?));
    recorder.date_ends(meta.created_at_ms.0.or(header.created_at.0), meta.updated_at_ms.0.or_else(written_at));
    Ok(())
}

fn load(path: &Path) -> Result<StoredChat> {
    let database = sqlite::open(path)?;
    let column = |row: &rusqlite::Row| sqlite::bytes(row, 0).map(<[u8]>::to_vec);
    let Some(header) = database.query_row("SELECT value FROM meta WHERE key = '0'", [], column).optional()? else {
        return Ok(StoredChat::default());
    };
    let header: Header = json::parse(&hex::decode(&header).unwrap_or(header))?;
    let mut query = database.prepare("SELECT data FROM blobs WHERE id = ?")?;
    let mut blob = |id: &str| query.query_row([id], column).optional().map(Option::unwrap_or_default);
    let root = Root::decode(&*blob(&header.latest_root_blob_id)?)?;
    let mut messages = Vec::new();
    for id in &root.messages {
        // Not every blob is JSON.
        messages.extend(records::leniently(&blob(&hex::encode(id))?, ChatMessage::parse).ok());
    }
    let workspace = root.workspaces.first().and_then(|uri| paths::from_uri(str::from_utf8(uri).ok()?));
    Ok(StoredChat { header, workspace, messages })
}

/// The database has more of each message, but after a compaction only the transcript has the early ones.
fn merged(stored: Vec<ChatMessage>, mut from_transcript: Vec<ChatMessage>) -> Vec<ChatMessage> {
    let prompts = |messages: &[ChatMessage]| -> Vec<(usize, String)> {
        messages.iter().enumerate().filter_map(|(at, message)| Some((at, message.prompt()?))).collect()
    };
    let kept = prompts(&stored);
    let all = prompts(&from_transcript);
    if kept.is_empty() && !all.is_empty() {
        return from_transcript;
    }
    let starts: foldhash::HashMap<&String, usize> = all.iter().rev().map(|(at, prompt)| (prompt, *at)).collect();
    let first_shared = kept.iter().find_map(|(_, prompt)| starts.get(prompt));
    from_transcript.truncate(first_shared.copied().unwrap_or_default());
    from_transcript.extend(stored);
    from_transcript
}

/// Returns the directory that the chat was told it is in, or else one in its calls that the chat's folder is named
/// after.
fn mentioned_directory(messages: &[ChatMessage], folder: &str) -> Option<String> {
    let stated = messages.iter().filter(|message| message.role == "user").take(2).find_map(|message| {
        let text = message.text();
        let line = text::element(&text, "user_info")?.lines().find_map(|line| line.strip_prefix("Workspace Path: "));
        line.map(|path| path.trim().to_owned())
    });
    let mut found = stated;
    for part in messages.iter().flat_map(|message| &message.parts) {
        text::for_each_leaf(&part.input, &mut |leaf| {
            if found.is_none() && leaf.starts_with('/') && leaf.len() < 1024 {
                let mut ancestors = Path::new(leaf).ancestors().filter_map(Path::to_str);
                found = ancestors.find(|path| folder_names(path).iter().any(|name| name == folder)).map(str::to_owned);
            }
        });
    }
    found
}
