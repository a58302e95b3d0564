//! The record of a file's content before and after an edit, which Gemini CLI, Qwen Code and OpenCode keep.

use serde::Deserialize;

use super::json::{self, Str};
use crate::model::session::{Recorder, SnapshotKind};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct EditedFile<'a> {
    #[serde(alias = "originalContent")]
    before: Str<'a>,
    #[serde(alias = "newContent")]
    after: Str<'a>,
    /// Qwen Code cuts the middle out of a large file.
    #[serde(deserialize_with = "json::is_true")]
    truncated_for_session: bool,
}

impl EditedFile<'_> {
    /// Gives the content to the call with this id, if the recorder wants it.
    pub fn record(&self, recorder: &mut Recorder, id: &str) {
        if recorder.wants_snapshots()
            && !self.truncated_for_session
            && let Some(after) = self.after.owned()
            && let Some(call) = recorder.call_mut(id)
        {
            call.add_snapshot(self.before.owned().map_or(SnapshotKind::Created, SnapshotKind::Before));
            call.add_snapshot(SnapshotKind::After(after));
        }
    }
}
