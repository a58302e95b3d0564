//! Writes another agent's conversation as a Claude Code session.

use std::path::Path;

use serde_json::{Value, json};
use uuid::Uuid;

use super::{PROFILE, folder};
use crate::agents::support::{json, paths};
use crate::agents::{ImportRequest, ImportedSession, Launch};
use crate::model::session::handoff::HandoffCall;
use crate::model::session::{Call, Change, Edit, Time, ToolKind};

pub fn import(ImportRequest { environment, directory, handoff }: &ImportRequest) -> ImportedSession {
    let id = Uuid::new_v4().to_string();
    let cwd = directory.to_string_lossy();
    let mut records = Vec::new();
    let mut parent = None;
    let mut row = |kind: &str, time: Time, message: Value| {
        let uuid = Uuid::new_v4().to_string();
        records.push(json!({
            "parentUuid": parent.replace(uuid.clone()), "isSidechain": false, "type": kind, "message": message,
            "uuid": uuid, "timestamp": time.precise(), "cwd": cwd, "sessionId": id,
        }));
    };
    for message in &handoff.messages {
        if message.from_user {
            row("user", message.time, json!({"role": "user", "content": message.text}));
            continue;
        }
        let text = (!message.text.is_empty()).then(|| json!({"type": "text", "text": message.text}));
        let calls = message.calls.iter().map(|call| {
            let (name, input) = as_own_tool(call, handoff.from, directory);
            json!({"type": "tool_use", "id": call.id, "name": name, "input": input})
        });
        // Replies with one id are merged. A real model's name would switch the session to that model.
        let reply = json!({
            "id": format!("msg_{}", Uuid::new_v4().simple()), "type": "message", "role": "assistant", "model": "<synthetic>",
            "content": text.into_iter().chain(calls).collect::<Vec<_>>(),
            "stop_reason": if message.calls.is_empty() { "end_turn" } else { "tool_use" },
            "usage": {"input_tokens": 0, "output_tokens": 0},
        });
        row("assistant", message.time, reply);
        for (delay, call) in (1..).zip(&message.calls) {
            let result =
                json!({"type": "tool_result", "tool_use_id": call.id, "content": call.output, "is_error": call.failed});
            row("user", message.time.plus_millis(delay), json!({"role": "user", "content": [result]}));
        }
    }
    records.push(json!({"type": "custom-title", "customTitle": handoff.title, "sessionId": id}));
    let named = environment.variable("CLAUDE_CODE_PROJECT_DIR_NAME").map(|name| name.to_string_lossy().into_owned());
    let path = folder(environment)
        .join("projects")
        .join(named.unwrap_or_else(|| folder_name(&cwd)))
        .join(format!("{id}.jsonl"));
    ImportedSession {
        files: vec![(path, json::to_lines(records))],
        launch: Launch::new(&["--resume", &id]),
        native_id: id,
        append: None,
    }
}

/// Returns the name and input under which to write a call. Claude Code draws only the calls of tools that it knows, and
/// those of MCP servers.
fn as_own_tool(exchange: &HandoffCall, from: &str, directory: &Path) -> (String, Value) {
    let call = Call::new("", &exchange.name, exchange.kind, exchange.input.clone().into());
    let absolute = |path: &str| directory.join(path).to_string_lossy().into_owned();
    let (name, input) = match (call.command(), call.kind, call.path(), &call.changes()[..]) {
        _ if call.name.starts_with("mcp__") || PROFILE.own_tool_kind(&call.name).is_some() => {
            (&*call.name, call.input.clone())
        }
        (Some(command), ..) => ("Bash", json!({"command": command})),
        (_, ToolKind::Read, Some(path), _) => ("Read", json!({"file_path": absolute(path)})),
        (_, ToolKind::Write, _, [Change { path, edit: Edit::Replace { new, .. } }]) => {
            ("Write", json!({"file_path": absolute(path), "content": new}))
        }
        (_, ToolKind::Edit, _, [Change { path, edit: Edit::Replace { old, new } }]) => {
            ("Edit", json!({"file_path": absolute(path), "old_string": old, "new_string": new}))
        }
        _ => (&*format!("mcp__{from}__{}", call.name), call.input.clone()),
    };
    (name.to_owned(), input)
}

/// Names a project's folder by Claude Code's own rule, which works on UTF-16 units and ends a long name in a hash.
fn folder_name(cwd: &str) -> String {
    const LONGEST: usize = 200;
    let name = paths::dashed(cwd);
    if name.len() <= LONGEST {
        return name;
    }
    let hash =
        cwd.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into())).unsigned_abs();
    // The hash is written in base 36.
    let quotients = std::iter::successors(Some(hash), |rest| Some(rest / 36).filter(|rest| *rest > 0));
    let digits: Vec<char> = quotients.filter_map(|rest| char::from_digit(rest % 36, 36)).collect();
    format!("{}-{}", &name[..LONGEST], digits.iter().rev().collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_are_named_as_claude_code_names_them() {
        assert_eq!(folder_name("/home/dev/my_app.v2/café 🙂"), "-home-dev-my-app-v2-caf----");
        let long =
            format!("/home/dev/clients/{}reports/2026", "a-rather-long-folder-name-for-one-department/".repeat(4));
        assert!(folder_name(&long).ends_with("-department-re-8j4y7g"), "{}", folder_name(&long));
    }
}
