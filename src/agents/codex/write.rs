//! Writes another agent's conversation as a Codex session: a legacy rollout, which every recent release reopens.
//! Everything is written twice, once for the model and once for the screen.

use serde_json::{Value, json};
use uuid::Uuid;

use super::settings::Settings;
use super::{NAMES, SESSIONS, folder};
use crate::agents::support::json;
use crate::agents::{ImportRequest, ImportedSession, Launch};
use crate::model::session::Time;

pub fn import(ImportRequest { environment, directory, handoff }: &ImportRequest) -> ImportedSession {
    let root = folder(environment);
    let id = Uuid::now_v7().to_string();
    let now = Time::now();
    let line =
        |time: Time, kind: &str, payload: Value| json!({"timestamp": time.precise(), "type": kind, "payload": payload});
    // With any provider but the user's own, the chat opens locked.
    let header = json!({
        "id": id, "timestamp": now.precise(), "cwd": directory.to_string_lossy(), "originator": "everywhere",
        "cli_version": env!("CARGO_PKG_VERSION"), "source": "cli", "model_provider": Settings::read(&root).provider(),
    });
    let mut lines = vec![line(now, "session_meta", header)];
    for message in &handoff.messages {
        let item = |payload| line(message.time, "response_item", payload);
        let event = |payload| line(message.time, "event_msg", payload);
        let (role, part, shown) = if message.from_user {
            ("user", "input_text", "user_message")
        } else {
            ("assistant", "output_text", "agent_message")
        };
        if !message.text.is_empty() {
            lines.push(item(
                json!({"type": "message", "role": role, "content": [{"type": part, "text": message.text}]}),
            ));
            lines.push(event(json!({"type": shown, "message": message.text})));
        }
        for call in &message.calls {
            let arguments = Value::from(call.input.clone()).to_string();
            let payload =
                json!({"type": "function_call", "name": call.name, "arguments": arguments, "call_id": call.id});
            lines.push(item(payload));
        }
        for call in &message.calls {
            lines.push(item(json!({"type": "function_call_output", "call_id": call.id, "output": call.output})));
            // This is the only event that draws a call of any name.
            lines.push(event(json!({
                "type": "mcp_tool_call_end", "call_id": call.id, "duration": {"secs": 0, "nanos": 0},
                "invocation": {"server": handoff.from, "tool": call.name, "arguments": call.input},
                "result": {"Ok": {"content": [{"type": "text", "text": call.output}], "isError": call.failed}},
            })));
        }
    }
    let path =
        root.join(SESSIONS).join(format!("{}-{id}.jsonl", now.local().format("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S")));
    let name = json!({"id": id, "thread_name": handoff.title, "updated_at": now.precise()});
    let files = vec![(path, json::to_lines(lines))];
    let append = Some((root.join(NAMES), name.to_string()));
    ImportedSession { files, append, launch: Launch::new(&["resume", &id]), native_id: id }
}
