//! Codex's tool calls: their outputs, which have no error flag, and the detail records that say what a script ran.

use std::borrow::Cow;
use std::collections::BTreeMap;

use std::mem;

use serde_json::{Value, json};

use super::PROFILE;
use super::lines::{Detail, FileChange, Item, Parts, Spawned, WrappedOutput};
use crate::agents::support::json::{self, Str};
use crate::agents::support::user_words;
use crate::model::session::{Call, FileAccess, Recorder, SessionId, Snapshot, SnapshotKind, ToolKind, digest, text};

/// Returns the call that a response item makes, if it makes one.
pub fn call_of(item: &mut Item, timestamp: i64) -> Option<Call> {
    let (name, input) = match &*item.kind {
        "function_call" | "tool_search_call" => {
            (item.name.present().unwrap_or("tool_search"), json::decoded(mem::take(&mut item.arguments)))
        }
        "custom_tool_call" => (&*item.name, mem::take(&mut item.input)),
        "local_shell_call" => ("local_shell", mem::take(&mut item.action)),
        "web_search_call" => ("web_search", mem::take(&mut item.action)),
        _ => return None,
    };
    let id = item.call_id.owned().unwrap_or_else(|| format!("call_{:x}", digest((timestamp, input.to_string()))));
    let kind = if item.namespace.starts_with("mcp__") { ToolKind::Mcp } else { PROFILE.tool_kind(name) };
    Some(Call::new(id, name, kind, input))
}

pub fn record_output(recorder: &mut Recorder, id: &str, output: &Parts) {
    let text = output.joined("", |part| if part.is_image() { Some("[image]") } else { part.text.present() });
    let wrapped =
        if text.starts_with("{\"output\":") { json::parse::<WrappedOutput>(text.as_bytes()).ok() } else { None };
    let (text, failed) = match wrapped {
        Some(wrapped) => (Cow::Owned(wrapped.output), wrapped.metadata.exit_code != 0),
        None => (Cow::Borrowed(&*text), reports_failure(&text)),
    };
    user_words::record_result(recorder, id, &text, failed);
    if let Some(call) = recorder.call_mut(id).filter(|call| call.kind == ToolKind::Spawn) {
        match json::parse::<Spawned>(text.as_bytes()) {
            Ok(spawned) => call.subagent = Some(SessionId::of(&spawned.agent_id)),
            // A refusal is a sentence, where a success is JSON.
            Err(_) => call.failed |= !text.starts_with('{'),
        }
    }
}

/// Looks only at the lines that Codex puts before the output, since the output itself may say anything.
fn reports_failure(text: &str) -> bool {
    const FAILURES: [&str; 3] = ["apply_patch verification failed", "aborted by user", "Script failed"];
    let start = &text[..text.floor_char_boundary(300)];
    start.lines().take(5).take_while(|line| *line != "Output:").any(|line| {
        let code = line.strip_prefix("Exit code: ").or_else(|| line.strip_prefix("Process exited with code "));
        code.is_some_and(|code| code.trim() != "0") || FAILURES.iter().any(|failure| line.starts_with(failure))
    })
}

impl<Output> Detail<'_, Output> {
    pub fn call(&self) -> &str {
        self.call_id.present().unwrap_or(&self.id)
    }

    /// Whether this is the only record of its call.
    pub fn stands_alone(&self) -> bool {
        self.call().starts_with("exec-") || self.is_user_shell()
    }

    /// Whether it is a `!` command.
    pub fn is_user_shell(&self) -> bool {
        &*self.source == "user_shell"
    }

    /// Adds to a call what its own records do not say.
    pub fn amend(&self, recorder: &mut Recorder) {
        let Some(call) = recorder.call_mut(self.call()) else { return };
        call.failed |= self.exit_code.is_some_and(|code| code != 0)
            || self.success == Some(false)
            || matches!(&*self.status, "failed" | "declined");
        if let Some(changes) = self.changes.as_ref().filter(|changes| !changes.is_empty()) {
            let paths = changes.iter().flat_map(|(path, change)| [Some(path), change.move_path.as_ref()]).flatten();
            call.files = paths.map(|path| FileAccess { path: path.clone(), changed: true }).collect();
        }
        let reads = self.parsed_cmd.iter().flatten().filter(|command| &*command.kind == "read");
        call.files.extend(reads.filter_map(|read| Some(FileAccess { path: read.path.owned()?, changed: false })));
        if let Some(thread) = self.agent_thread_id.present().or(self.new_thread_id.present())
            && call.kind == ToolKind::Spawn
        {
            call.subagent = Some(SessionId::of(thread));
        }
    }
}

impl Detail<'_, Str<'_>> {
    /// Gives a patch's call the diffs that it made, and the content of the files that it deleted.
    pub fn record_snapshots(&self, recorder: &mut Recorder) {
        let Some(call) = recorder.call_mut(self.call()) else { return };
        for (path, change) in self.changes.iter().flatten() {
            let kind = match change.kind.as_str() {
                "update" => change.unified_diff.owned().map(SnapshotKind::Diff),
                "delete" => change.content.owned().map(SnapshotKind::Before),
                _ => None,
            };
            let path = change.move_path.as_ref().unwrap_or(path).clone();
            call.snapshots.extend(kind.map(|kind| Snapshot { path, kind }));
        }
    }

    /// Turns the record into a call of its own, with that call's output.
    pub fn into_step(mut self) -> (Call, String) {
        let mut output = self.aggregated_output.present().unwrap_or(&self.stdout).to_owned();
        let (name, kind, input) = if let Some(changes) = &self.changes {
            ("apply_patch".to_owned(), ToolKind::Edit, Value::String(patch_of(changes)))
        } else if let Some(tool) = self.tool.present() {
            text::for_each_leaf(self.result.get("content").unwrap_or(&self.result), &mut |leaf| {
                if leaf != "text" {
                    output.push_str(leaf);
                    output.push('\n');
                }
            });
            (format!("mcp__{}__{tool}", &*self.server), ToolKind::Mcp, mem::take(&mut self.arguments))
        } else {
            ("exec_command".to_owned(), ToolKind::Shell, json!({"command": mem::take(&mut self.command)}))
        };
        (Call::new(self.call(), name, kind, input), output)
    }
}

/// Writes the changes back as the patch that made them.
fn patch_of(changes: &BTreeMap<String, FileChange<Str>>) -> String {
    let mut patch = String::from("*** Begin Patch\n");
    for (path, change) in changes {
        match change.kind.as_str() {
            "add" => {
                patch += &format!("*** Add File: {path}\n");
                for line in change.content.lines() {
                    patch.extend(["+", line, "\n"]);
                }
            }
            "delete" => patch += &format!("*** Delete File: {path}\n"),
            _ => {
                patch += &format!("*** Update File: {path}\n");
                if let Some(destination) = &change.move_path {
                    patch += &format!("*** Move to: {destination}\n");
                }
                patch.extend([change.unified_diff.trim_end_matches('\n'), "\n"]);
            }
        }
    }
    patch + "*** End Patch\n"
}
