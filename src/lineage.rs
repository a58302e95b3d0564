//! Our record of hand-offs: one small file for each, never changed.
//!
//! A session says itself where it was handed over from. The records keep the chain whole once an agent has deleted
//! a session in the middle of it.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::environment::Environment;
use crate::files::NewFiles;
use crate::session::{Relation, SessionId};

const FORMAT_VERSION: u32 = 1;

/// What a lineage shows of a session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    pub id: String,
    pub native_id: String,
    pub cli: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Link>,
    /// RFC 3339.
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub format_version: u32,
    /// The source's ancestors, the source, and last the new session, as they were at the time.
    pub segments: Vec<Segment>,
}

fn folder(environment: &Environment) -> PathBuf {
    environment.data_folder().join("lineage")
}

/// Adds the record of the hand-off that made the session `target`.
pub fn add(files: &mut NewFiles, environment: &Environment, target: SessionId, segments: Vec<Segment>) -> Result<()> {
    let record = serde_json::to_string_pretty(&Record { format_version: FORMAT_VERSION, segments })? + "\n";
    files.create(&folder(environment).join(format!("{target}.json")), record.as_bytes())
}

/// The segments of all records. One that cannot be read costs only itself.
pub fn recorded(environment: &Environment) -> Vec<Segment> {
    let paths = folder(environment).read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "json") && path.is_file());
    let records = paths.filter_map(|path| {
        serde_json::from_str::<Record>(std::fs::read_to_string(path).ok()?.trim_start_matches('\u{feff}')).ok()
    });
    records.flat_map(|record| record.segments).collect()
}
