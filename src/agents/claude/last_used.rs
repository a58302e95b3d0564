//! Finds the model and the permission mode that a session last ran with.

use std::path::Path;

use serde::Deserialize;

use crate::agents::Setting;
use crate::agents::support::records;

const MODE_FLAG: &str = "--permission-mode";
pub const RIVAL_FLAGS: &[&[&str]] = &[&["--model"], &[MODE_FLAG, "--dangerously-skip-permissions"]];

/// Each prompt has the mode, and so has the `permission-mode` record that follows a change.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    permission_mode: Option<String>,
    is_sidechain: Option<bool>,
    message: Option<Message>,
}

#[derive(Deserialize)]
struct Message {
    model: Option<String>,
}

pub fn settings(transcript: &Path) -> Vec<Setting> {
    let mut model = None;
    let mut mode = None;
    for row in records::side_lines::<Row>(transcript).into_iter().filter(|row| row.is_sidechain != Some(true)) {
        // This leaves out `<synthetic>`, which marks errors and the replies of a hand-off.
        model = row.message.and_then(|message| Setting::model(&message.model?)).or(model);
        mode = row.permission_mode.or(mode);
    }
    let careful = ["default", "manual", "plan", "acceptEdits", "auto", "dontAsk"];
    let mode = mode.and_then(|mode| Setting::mode(MODE_FLAG, &mode, &careful, &["bypassPermissions"]));
    model.into_iter().chain(mode).collect()
}
