//! Writes another agent's conversation as a Gemini CLI session: one JSON document, which old and new releases reopen.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use uuid::Uuid;

use super::messages::{Projects, SPEAKER};
use super::{FOLDER, PROJECT_MARKER, PROJECTS, home, project_of};
use crate::agents::support::records;
use crate::agents::{ImportRequest, ImportedSession, Launch, Scan};
use crate::model::session::handoff::{HandoffCall, HandoffMessage};
use crate::model::session::{Call, Time, path_digest, text};

pub fn import(ImportRequest { environment, directory, handoff }: &ImportRequest) -> ImportedSession {
    // Its clean-up deletes by the first 8 characters of an id, which ids that are ordered by time would share.
    let id = Uuid::new_v4().to_string();
    let now = Time::now();
    let cwd = directory.to_string_lossy();
    let document = json!({
        "sessionId": id, "projectHash": path_digest(&cwd), "startTime": now.precise(), "lastUpdated": now.precise(),
        "kind": "main", "summary": handoff.title, "messages": handoff.messages.iter().map(message).collect::<Vec<_>>(),
    });
    let (folder, needs_marker) = project_folder(&home(environment).join(FOLDER), &cwd);
    let marker = needs_marker.then(|| (folder.join(PROJECT_MARKER), cwd.as_bytes().to_vec()));
    let name = format!("chats/session-{}-{}.json", now.utc().format("%Y-%m-%dT%H-%M"), &id[..8]);
    let files = marker.into_iter().chain([(folder.join(name), format!("{document:#}").into_bytes())]).collect();
    ImportedSession { files, launch: Launch::new(&["--resume", &id]), native_id: id, append: None }
}

fn message(message: &HandoffMessage) -> Value {
    let id = Uuid::new_v4().to_string();
    let time = message.time.precise();
    let text = &message.text;
    let mut record = json!({"id": id, "timestamp": time, "type": if message.from_user { "user" } else { "gemini" }});
    if !message.from_user {
        record["content"] = text.as_str().into();
        if !message.calls.is_empty() {
            record["toolCalls"] = message.calls.iter().map(|call| tool_call(call, &time)).collect();
        }
    } else {
        // The CLI would take these for a command or for its own context, and silently leave them out.
        let speaker = if text.trim_start().starts_with(['/', '?', '<']) { SPEAKER } else { "" };
        record["content"] = json!([{"text": format!("{speaker}{text}")}]);
        // This tells a prompt from the CLI's own messages, however much it is like one.
        record["displayContent"] = json!([{"text": text}]);
    }
    record
}

fn tool_call(call: &HandoffCall, time: &str) -> Value {
    let (status, field) = if call.failed { ("error", "error") } else { ("success", "output") };
    let subject = text::one_line(&Call::new("", "", call.kind, call.input.clone().into()).subject(), 120);
    json!({
        "id": call.id, "name": call.name, "args": call.input, "status": status, "timestamp": time,
        "result": [{"functionResponse": {"id": call.id, "name": call.name, "response": {field: call.output}}}],
        "description": subject, "resultDisplay": text::one_line(&call.output, 200),
    })
}

/// Returns the folder in which the CLI will look for this directory's sessions, and whether its marker file has yet to
/// be written.
pub(super) fn project_folder(root: &Path, cwd: &str) -> (PathBuf, bool) {
    let all = root.join("tmp");
    let listed = records::document::<Projects>(&root.join(PROJECTS)).map(|list| list.projects).unwrap_or_default();
    let owned = |folder: &PathBuf| project_of(folder).is_none_or(|project| project == cwd);
    let is_one_step = |slug: &&String| !slug.contains(['/', '.']);
    if let Some(folder) = listed.get(cwd).filter(is_one_step).map(|slug| all.join(slug)).filter(owned) {
        let unmarked = project_of(&folder).is_none();
        return (folder, unmarked);
    }
    let mut existing = Scan::default().list(&all).into_iter().map(|found| found.path());
    let marked = existing.find(|folder| project_of(folder).is_some_and(|project| project == cwd));
    // The CLI copies a hash folder over on its first start, but not once a named folder has chats in it.
    if let Some(folder) = marked.or(Some(all.join(path_digest(cwd))).filter(|hashed| hashed.is_dir())) {
        return (folder, false);
    }
    let name = cwd.rsplit('/').next().unwrap_or_default().to_lowercase();
    let words: Vec<&str> =
        name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug = if words.is_empty() { "project".to_owned() } else { words.join("-") };
    let mut slugs = [slug.clone()].into_iter().chain((1..).map(|number| format!("{slug}-{number}")));
    let free = slugs.find(|slug| !all.join(slug).exists() && !listed.values().any(|taken| taken == slug));
    (all.join(free.unwrap_or_default()), true)
}
