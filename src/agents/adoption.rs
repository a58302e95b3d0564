//! What an adapter says in order to take over a conversation. It only describes; `resume` does the writing, so that
//! every agent's files are written atomically and taken back on failure.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Launch;
use crate::model::session::handoff::Handoff;
use crate::platform::environment::Environment;

pub struct ImportRequest<'a> {
    pub environment: &'a Environment,
    /// Where the agent will be started, with no symbolic link in it.
    pub directory: &'a Path,
    pub handoff: &'a Handoff,
}

/// A new session of an agent's, not yet written.
#[derive(Debug, Default)]
pub struct ImportedSession {
    pub native_id: String,
    /// New files, in the order in which they should appear. None may exist already.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// A line for one of the agent's append-only lists, which the session can do without.
    pub append: Option<(PathBuf, String)>,
    pub launch: Launch,
}

pub fn json_lines(records: impl IntoIterator<Item = Value>) -> Vec<u8> {
    records.into_iter().flat_map(|record| (record.to_string() + "\n").into_bytes()).collect()
}
