//! Our record of hand-offs: one small file for each, never changed.
//!
//! A session names its own parent. The records keep the chain whole once an agent has deleted
//! a session in the middle of it. Those of saved sessions are copied to the memory repo, for the other machines.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::format_version;
use crate::model::session::{Parent, Relation, SessionId};
use crate::platform::environment::Environment;
use crate::platform::files::{self, NewFiles};

/// The name of the records' folder, both in our data folder and in the memory repo.
pub const FOLDER: &str = "lineage";
const FORMAT_VERSION: u32 = 1;

/// What a lineage shows of a session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    pub id: String,
    pub native_id: String,
    pub cli: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Link>,
    /// A time in RFC 3339 format.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<String>,
    /// Its own turns, without those that it inherited.
    pub turn_count: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub id: String,
    pub relation: Relation,
}

impl From<Parent> for Link {
    fn from(Parent { id, relation }: Parent) -> Self {
        Self { id: id.to_string(), relation }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct LineageRecord {
    format_version: u32,
    /// The source's ancestors, the source, and last the new session, as they were at the time.
    segments: Vec<Segment>,
    /// A digest of what the new session was given, by which it is found for reuse.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fingerprint: Option<String>,
}

fn folder(environment: &Environment) -> PathBuf {
    environment.data_folder().join(FOLDER)
}

fn path_of(environment: &Environment, target: SessionId) -> PathBuf {
    folder(environment).join(format!("{target}.json"))
}

/// Adds the record of the hand-off that made the session `target`.
pub fn add(
    files: &mut NewFiles,
    environment: &Environment,
    target: SessionId,
    segments: Vec<Segment>,
    fingerprint: String,
) -> Result<()> {
    let record = LineageRecord { format_version: FORMAT_VERSION, segments, fingerprint: Some(fingerprint) };
    files.create(&path_of(environment, target), (serde_json::to_string_pretty(&record)? + "\n").as_bytes())
}

/// The fingerprint that the hand-off which made `target` recorded, if that was on this machine.
pub fn fingerprint(environment: &Environment, target: SessionId) -> Option<String> {
    serde_json::from_str::<LineageRecord>(&files::read_text(&path_of(environment, target))).ok()?.fingerprint
}

/// Whether a path in the memory repo is that of a record of a hand-off.
pub fn is_record(path: &str) -> bool {
    path.strip_prefix(FOLDER).is_some_and(|name| name.starts_with("/sess_") && name.ends_with(".json"))
}

/// The sessions that the text of a record names.
pub fn sessions_in(text: &str) -> Vec<SessionId> {
    let segments = serde_json::from_str::<LineageRecord>(text).map(|record| record.segments).unwrap_or_default();
    let ids = segments.into_iter().flat_map(|segment| [Some(segment.id), segment.parent.map(|parent| parent.id)]);
    ids.filter_map(|id| SessionId::parse(&id?)).collect()
}

struct RecordFile {
    name: String,
    text: String,
    segments: Vec<Segment>,
}

/// Reads the records in a folder. One that is damaged or from a later release is skipped.
fn read_records(folder: &Path) -> Vec<RecordFile> {
    let mut records = Vec::new();
    if folder.is_symlink() {
        return records;
    }
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let Some(name) = entry.file_name().into_string().ok().filter(|name| name.ends_with(".json")) else { continue };
        let text = files::read_text(&entry.path());
        if format_version::newer_than(FORMAT_VERSION, text.as_bytes()).is_none()
            && let Ok(LineageRecord { segments, .. }) = serde_json::from_str(&text)
        {
            records.push(RecordFile { name, text, segments });
        }
    }
    records
}

/// The segments of all records, on this machine and in the memory repo.
pub fn all_segments(environment: &Environment, memory: &Path) -> Vec<Segment> {
    let folders = [folder(environment), memory.join(FOLDER)];
    folders.iter().flat_map(|folder| read_records(folder)).flat_map(|record| record.segments).collect()
}

/// This machine's records that have this session in them, each as its path in the memory repo and its text.
pub fn records_with(environment: &Environment, id: SessionId) -> Vec<(String, String)> {
    let id = id.to_string();
    let mut records = read_records(&folder(environment));
    records.retain(|record| record.segments.iter().any(|segment| segment.id == id));
    records.into_iter().map(|record| (format!("{FOLDER}/{}", record.name), record.text)).collect()
}
