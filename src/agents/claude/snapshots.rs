//! Reads what Claude Code records about files for its own interface: originals, diffs and the lines that were read.

use std::collections::VecDeque;

use serde::Deserialize;

use crate::agents::support::json::{self, Content, Str};
use crate::model::session::{Excerpt, Recorder, Snapshot, SnapshotKind};

/// A result may be written shortly before its call. This many wait for theirs.
const MAX_WAITING: usize = 64;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Row<'a> {
    message: Message<'a>,
    #[serde(deserialize_with = "json::if_object")]
    tool_use_result: Option<ToolResult>,
    attachment: Attachment<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    content: Content<'a, Block<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Block<'a> {
    tool_use_id: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Attachment<'a> {
    #[serde(rename = "type")]
    kind: Str<'a>,
    filename: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ToolResult {
    #[serde(rename = "type")]
    kind: String,
    /// Recent versions leave this out for a large file.
    original_file: Option<String>,
    structured_patch: Vec<Hunk>,
    file: Option<ReadFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hunk {
    old_start: usize,
    new_start: usize,
    lines: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReadFile {
    content: String,
    start_line: usize,
    /// This counts an empty line after the last line break.
    total_lines: usize,
}

#[derive(Default)]
pub struct Snapshots {
    /// The snapshots whose call has yet to come, with the id of that call.
    waiting: VecDeque<(String, Vec<SnapshotKind>)>,
}

impl Snapshots {
    /// Takes a second look at a line that the reader has just handled.
    pub fn read(&mut self, recorder: &mut Recorder, line: &[u8]) {
        let has_snapshot = ["\"structuredPatch\"", "\"originalFile\"", "\"totalLines\"", "\"edited_text_file\""];
        if has_snapshot.iter().any(|field| json::mentions(line, field))
            && let Ok(row) = json::parse::<Row>(line)
        {
            self.add(recorder, row);
        }
        self.waiting.retain_mut(|(id, kinds)| {
            let Some(call) = recorder.call_mut(id) else { return true };
            for kind in kinds.drain(..) {
                call.add_snapshot(kind);
            }
            false
        });
        self.waiting.truncate(MAX_WAITING);
    }

    fn add(&mut self, recorder: &mut Recorder, row: Row) {
        if let Some(result) = row.tool_use_result
            && let [block] = &row.message.content.parts[..]
        {
            self.waiting.push_front((block.tool_use_id.to_string(), result.into_snapshots()));
        }
        if &*row.attachment.kind == "edited_text_file"
            && let Some(latest) = recorder.turns().iter_mut().rev().find_map(|turn| turn.calls.last_mut())
        {
            let path = row.attachment.filename.to_string();
            latest.snapshots.push(Snapshot { path, kind: SnapshotKind::ChangedOutside });
        }
    }
}

impl ToolResult {
    fn into_snapshots(self) -> Vec<SnapshotKind> {
        if self.kind == "create" {
            return vec![SnapshotKind::Created];
        }
        let mut snapshots = Vec::from_iter(self.file.map(|file| SnapshotKind::Lines(file.into_excerpt())));
        snapshots.extend(self.original_file.filter(|text| !text.is_empty()).map(SnapshotKind::Before));
        let mut diff = String::new();
        for Hunk { old_start, new_start, lines } in self.structured_patch {
            diff += &format!("@@ -{old_start} +{new_start} @@\n{}\n", lines.join("\n"));
        }
        if !diff.is_empty() {
            snapshots.push(SnapshotKind::DisplayedDiff(diff));
        }
        snapshots
    }
}

impl ReadFile {
    fn into_excerpt(self) -> Excerpt {
        let start = self.start_line.saturating_sub(1).min(self.total_lines.saturating_sub(1));
        let end = start.saturating_add(self.content.split('\n').count());
        if end >= self.total_lines {
            return Excerpt { start, file_lines: Some(start + self.content.lines().count()), text: self.content };
        }
        // The one line that is left may be a real one, if the file does not end in a line break.
        let file_lines = Some(self.total_lines - 1).filter(|lines| *lines > end);
        Excerpt { start, text: self.content + "\n", file_lines }
    }
}
