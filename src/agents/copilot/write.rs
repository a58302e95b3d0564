//! Writes another agent's conversation as a Copilot CLI session. Its loader refuses a log that lacks any of this.

use serde_json::{Value, json};
use uuid::Uuid;

use super::{EVENTS, SESSIONS, WORKSPACE, folder, launch};
use crate::agents::support::json;
use crate::agents::{ImportRequest, ImportedSession};
use crate::model::session::Time;

pub fn import(ImportRequest { environment, directory, handoff }: &ImportRequest) -> ImportedSession {
    let id = Uuid::new_v4().to_string();
    let now = Time::now();
    let cwd = directory.to_string_lossy();
    let mut events = Vec::new();
    let mut parent = None;
    let mut event = |kind: &str, time: Time, data: Value| {
        let id = Uuid::new_v4().to_string();
        let parent = parent.replace(id.clone());
        events.push(json!({"type": kind, "data": data, "id": id, "timestamp": time.precise(), "parentId": parent}));
    };
    // With a `selectedModel`, the next request would ask for that model.
    let start = json!({
        "sessionId": id, "version": 1, "producer": "everywhere", "copilotVersion": "0.0.0",
        "startTime": now.precise(), "context": {"cwd": cwd},
    });
    event("session.start", handoff.messages.first().map_or(now, |first| first.time), start);
    for message in &handoff.messages {
        if message.from_user {
            event("user.message", message.time, json!({"content": message.text}));
            continue;
        }
        let requests =
            message.calls.iter().map(|call| json!({"toolCallId": call.id, "name": call.name, "arguments": call.input}));
        let reply = json!({
            "messageId": Uuid::new_v4().to_string(), "content": message.text,
            "toolRequests": requests.collect::<Vec<_>>(),
        });
        event("assistant.message", message.time, reply);
        for (delay, call) in (1..).zip(&message.calls) {
            let time = message.time.plus_millis(delay);
            let started = json!({"toolCallId": call.id, "toolName": call.name, "arguments": call.input});
            event("tool.execution_start", time, started);
            let (outcome, field) = if call.failed { ("error", "message") } else { ("result", "content") };
            let completed = json!({"toolCallId": call.id, "success": !call.failed, outcome: {field: call.output}});
            event("tool.execution_complete", time, completed);
        }
    }
    // A JSON string is a YAML value too.
    let cwd = json!(cwd);
    let name = json!(handoff.title);
    let now = now.precise();
    let workspace =
        format!("id: {id}\ncwd: {cwd}\nname: {name}\nuser_named: true\ncreated_at: {now}\nupdated_at: {now}\n");
    let session = folder(environment).join(SESSIONS).join(&id);
    let files = vec![(session.join(WORKSPACE), workspace.into_bytes()), (session.join(EVENTS), json::to_lines(events))];
    ImportedSession { files, launch: launch(&id), native_id: id, append: None }
}
