//! The edits of each session, kept as hashes, so that code can be traced to its session without reading a transcript.
//!
//! While a source is read, the `collector` turns each change to a file into an [`IndexedEdit`]. It holds no text of the
//! file, only a [`HashedLine`] for each line. `lines` decides which characters count for such a hash.

pub(super) mod collector;
mod lines;

use anyhow::Result;
use rusqlite::Row;
use serde::{Deserialize, Serialize};

pub use self::lines::{HashedLine, is_layout, line_hash};
use super::db::decode_required;
use super::db::details::Detail;
use crate::model::session::Time;

/// One stretch of text that a successful tool call wrote to one file, or removed from it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IndexedEdit {
    /// The file's path as the agent wrote it, but with `/` for `\`. It may be relative.
    pub path: String,
    pub turn: usize,
    /// The call's position in its turn.
    pub call: usize,
    pub time: Option<Time>,
    pub kind: EditKind,
    /// The text after the edit, including the unchanged lines that the call gave as context.
    pub lines: Vec<HashedLine>,
    /// The lines that the edit removed.
    pub removed: Vec<HashedLine>,
}

/// How an edit was made, which says how far its lines can be trusted to be new.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum EditKind {
    /// A script wrote to the file. The lines are those of the script, so they include the text that it replaced.
    Script,
    /// The whole file was written. Any of its lines may have been there before.
    Write,
    /// Part of the file was replaced. Some tools replace any string, so the text may be only part of a line.
    Replace { may_start_mid_line: bool, may_end_mid_line: bool },
}

impl Detail for Vec<IndexedEdit> {
    const QUERY: &str = "SELECT edits FROM edits WHERE id = ?";

    fn decode(row: &Row) -> Result<Self> {
        decode_required(row, 0)
    }
}
