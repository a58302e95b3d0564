//! Writes another agent's conversation as a session of Vibe 2, which Vibe 3 imports when it is resumed.

use serde_json::{Value, json};
use uuid::Uuid;

use super::{MESSAGES, META, folder, logging};
use crate::agents::support::json;
use crate::agents::{ImportRequest, ImportedSession, Launch};
use crate::model::session::Time;

pub fn import(ImportRequest { environment, directory, handoff }: &ImportRequest) -> ImportedSession {
    let id = Uuid::new_v4().to_string();
    let now = Time::now();
    let mut messages = Vec::new();
    for message in &handoff.messages {
        let role = if message.from_user { "user" } else { "assistant" };
        let mut record = json!({"role": role, "content": message.text});
        let mut calls = Vec::new();
        let mut results = Vec::new();
        for call in &message.calls {
            // Mistral's API wants exactly nine letters or digits.
            let call_id = format!("c{:08}", messages.len() + calls.len());
            let function = json!({"name": call.name, "arguments": Value::from(call.input.clone()).to_string()});
            calls.push(json!({"id": call_id, "type": "function", "function": function}));
            let output =
                if call.failed { format!("<tool_error>{}</tool_error>", call.output) } else { call.output.clone() };
            results.push(json!({"role": "tool", "name": call.name, "tool_call_id": call_id, "content": output}));
        }
        if !calls.is_empty() {
            record["tool_calls"] = calls.into();
        }
        messages.push(record);
        messages.append(&mut results);
    }
    let time = now.utc().to_rfc3339();
    let user = environment.variable("USER").unwrap_or("unknown".as_ref()).to_string_lossy();
    let meta = json!({
        "session_id": id, "start_time": time, "end_time": time, "git_commit": null, "git_branch": null,
        "environment": {"working_directory": directory.to_string_lossy()}, "username": user,
        "title": handoff.title, "total_messages": messages.len(),
    });
    let prefix = logging(environment).session_prefix.unwrap_or_else(|| "session".to_owned());
    let session = folder(environment).join(format!("{prefix}_{}_{}", now.utc().format("%Y%m%d_%H%M%S"), &id[..8]));
    let files =
        vec![(session.join(META), meta.to_string().into_bytes()), (session.join(MESSAGES), json::to_lines(messages))];
    ImportedSession { files, launch: Launch::new(&["--resume", &id]), native_id: id, append: None }
}
