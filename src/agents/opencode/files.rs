//! The stores of OpenCode before 1.2: one JSON file for each session, message and part.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::read::{MessageInfo, Reader, long_output_file};
use super::rows::SessionInfo;
use crate::agents::support::records;
use crate::agents::{Scan, SessionFiles, Source, Stamp};
use crate::model::session::{Recorder, Time};

/// Messages and parts are rewritten in place, which leaves no trace on their folders. Looking at every file is slow,
/// so it is done only for sessions that have had a new message within this many seconds.
const RECENT_SECONDS: i64 = 24 * 60 * 60;

/// The folders that hold one session's messages, and the folders of their parts.
struct Layout {
    messages: PathBuf,
    parts: PathBuf,
}

impl Layout {
    fn of(root: &Path, key: &str) -> Self {
        let path = root.join(key);
        let id = path.file_stem().unwrap_or_default();
        let base = |levels| path.ancestors().nth(levels).unwrap_or(root);
        if key.starts_with("storage/") {
            Self { messages: base(3).join("message").join(id), parts: base(3).join("part") }
        } else {
            Self { messages: base(2).join("message").join(id), parts: base(2).join("part").join(id) }
        }
    }

    /// Returns the session's messages in order, each with its file and the files of its parts.
    fn contents(&self, mut damaged: impl FnMut(anyhow::Error)) -> Vec<(MessageInfo, PathBuf, Vec<PathBuf>)> {
        let mut messages = Vec::new();
        for path in json_files(&self.messages) {
            let parts = json_files(&self.parts.join(path.file_stem().unwrap_or_default()));
            match records::document::<MessageInfo>(&path) {
                Ok(message) => messages.push((message, path, parts)),
                Err(error) => damaged(error),
            }
        }
        messages.sort_by_key(|(message, ..)| message.time.created);
        messages
    }
}

fn json_files(folder: &Path) -> Vec<PathBuf> {
    let found = Scan::default().list(folder).into_iter().filter(|found| found.name.ends_with(".json"));
    let mut files: Vec<_> = found.map(|found| found.path()).collect();
    files.sort();
    files
}

pub fn discover(root: &Path, scan: &mut Scan) {
    let current =
        scan.list(&root.join("storage/session")).into_iter().map(|project| format!("storage/session/{}", project.name));
    let earliest = scan
        .list(&root.join("project"))
        .into_iter()
        .map(|project| format!("project/{}/storage/session/info", project.name));
    let recently = Time::now().millis() / 1000 - RECENT_SECONDS;
    for folder in current.chain(earliest) {
        for found in scan.list(&root.join(&folder)).iter().filter(|found| found.name.ends_with(".json")) {
            let Some(file) = scan.file(found) else { continue };
            let key = format!("{folder}/{}", found.name);
            let mut stamp = Stamp::of(&file);
            let layout = Layout::of(root, &key);
            let messages = layout.messages.metadata();
            if let Ok(folder) = &messages {
                stamp.add_file(folder);
            }
            if messages.is_ok_and(|folder| folder.ctime() > recently) {
                for message in json_files(&layout.messages) {
                    let parts = json_files(&layout.parts.join(message.file_stem().unwrap_or_default()));
                    for part in &parts {
                        stamp.add_path(part);
                    }
                    stamp.add_path(&message);
                }
            }
            scan.add(key, stamp);
        }
    }
}

pub fn read(root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
    let mut reader = Reader::new(records::document::<SessionInfo>(&root.join(&source.key))?, root, recorder);
    let messages = Layout::of(root, &source.key).contents(|error| recorder.damaged(|| format!("{error:#}")));
    for (message, _, parts) in messages {
        reader.begin(recorder, message);
        for path in parts {
            match records::whole(&path) {
                Ok(data) => reader.part(recorder, &path.file_stem().unwrap_or_default().to_string_lossy(), &data),
                Err(error) => recorder.damaged(|| format!("{error:#}")),
            }
        }
        reader.end(recorder);
    }
    reader.finish(recorder);
    Ok(())
}

pub fn session_files(root: &Path, source: &Source) -> SessionFiles {
    let messages = Layout::of(root, &source.key).contents(drop);
    let files = messages.into_iter().flat_map(|(_, message, parts)| parts.into_iter().chain([message]));
    let mut session_files = SessionFiles::of(source);
    session_files.own.extend(files.filter_map(|path| Some(path.strip_prefix(root).ok()?.to_str()?.to_owned())));
    let parts = session_files.own.iter().filter_map(|file| records::whole(&root.join(file)).ok());
    session_files.side = parts.filter_map(|part| long_output_file(&part)).collect();
    session_files
}

/// Returns the session as OpenCode 1.x imports it.
pub fn export(root: &Path, source: &Source) -> Result<Value> {
    let mut info: Value = records::document(&root.join(&source.key))?;
    if let Some(info) = info.as_object_mut() {
        // The earliest releases had none, and importing needs one.
        info.entry("slug").or_insert("imported".into());
    }
    let messages = Layout::of(root, &source.key).contents(drop).into_iter().map(|(_, path, parts)| {
        let parts: Vec<Value> = parts.iter().filter_map(|part| records::document(part).ok()).collect();
        Ok(json!({"info": records::document::<Value>(&path)?, "parts": parts}))
    });
    Ok(json!({"info": info, "messages": messages.collect::<Result<Vec<_>>>()?}))
}
