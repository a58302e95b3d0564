//! A conversation as one private file, for agents that cannot be given a session.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
use uuid::Uuid;

use super::HandoffReport;
use crate::index::Entry;
use crate::model::session::SessionId;
use crate::model::session::handoff::Handoff;
use crate::platform::environment::Environment;
use crate::platform::files;

/// A brief is deleted after this long, when the agent has long since read it.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Each brief has a folder to itself, so that an agent can be let in to that one alone.
pub fn path(environment: &Environment) -> PathBuf {
    environment.data_folder().join(format!("briefs/{}/brief.md", Uuid::now_v7()))
}

fn remove_briefs(environment: &Environment, is_unwanted: impl Fn(&Path) -> bool) {
    let folders = fs::read_dir(environment.data_folder().join("briefs")).into_iter().flatten().flatten();
    for folder in folders.map(|entry| entry.path()) {
        if is_unwanted(&folder.join("brief.md")) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

pub fn remove_old_briefs(environment: &Environment) {
    let age = |path: &Path| path.metadata().ok()?.modified().ok()?.elapsed().ok();
    remove_briefs(environment, |path| age(path) > Some(LIFETIME));
}

pub fn remove_briefs_of(environment: &Environment, sessions: &[SessionId]) {
    remove_briefs(environment, |path| {
        let text = files::read_text(path);
        let opening = text.split_once("\n## ").map_or(&*text, |(opening, _)| opening);
        sessions.iter().any(|id| opening.contains(&id.to_string()))
    });
}

pub fn text(entry: &Entry, handoff: &Handoff, report: &HandoffReport) -> String {
    let id = entry.id;
    let product = entry.agent.profile().product;
    let mut text = format!("# {}\n\nThis conversation took place in {product}. ", handoff.title);
    text += "The tools that it names may not be yours: use your own. ";
    if !report.losses.is_empty() {
        text += &format!("To fit: {}. ", report.losses);
    }
    if let Some(unfinished) = report.unfinished {
        text += &format!("{} ", unfinished.for_model());
    }
    text += &format!("`everywhere session show {id} --redact` prints all of it.\n");
    // The last two messages are the closing note and its answer, which the agent's first prompt replaces.
    for message in &handoff.messages[..handoff.messages.len().saturating_sub(2)] {
        text += if message.from_user { "\n## User\n" } else { "\n## Assistant\n" };
        text += &quoted(&message.text);
        for call in &message.calls {
            text += &format!("\nCalled `{}` with:\n", call.name);
            text += &quoted(&Value::from(call.input.clone()).to_string());
            text += if call.failed { "\nIt failed with:\n" } else { "\nIt returned:\n" };
            text += &quoted(&call.output);
        }
    }
    text
}

/// Quotes every line, so that no line of a transcript can pass for one of the brief's own headings.
fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("> {line}\n")).collect()
}
