//! Writes another agent's conversation as a Qwen Code session.

use serde_json::{Value, json};
use uuid::Uuid;

use super::{PROJECTS, folder};
use crate::agents::support::{json, paths};
use crate::agents::{ImportRequest, ImportedSession, Launch};
use crate::model::session::{Time, text};

pub fn import(ImportRequest { environment, directory, handoff }: &ImportRequest) -> ImportedSession {
    let id = Uuid::new_v4().to_string();
    let cwd = directory.to_string_lossy();
    let mut records = Vec::new();
    let mut parent = None;
    // Every record has to be chained, the title too, or the session opens with no history.
    let mut append = |time: Time, mut record: Value| {
        let uuid = Uuid::new_v4().to_string();
        record["parentUuid"] = parent.replace(uuid.clone()).into();
        let shared =
            [("uuid", &*uuid), ("sessionId", &id), ("timestamp", &time.precise()), ("cwd", &cwd), ("version", "0.0.0")];
        for (name, value) in shared {
            record[name] = value.into();
        }
        records.push(record);
    };
    for message in &handoff.messages {
        let (kind, role) = if message.from_user { ("user", "user") } else { ("assistant", "model") };
        let text_part = (!message.text.is_empty()).then(|| json!({"text": message.text}));
        let calls = message
            .calls
            .iter()
            .map(|call| json!({"functionCall": {"id": call.id, "name": call.name, "args": call.input}}));
        let parts: Vec<Value> = text_part.into_iter().chain(calls).collect();
        append(message.time, json!({"type": kind, "message": {"role": role, "parts": parts}}));
        for (delay, call) in (1..).zip(&message.calls) {
            let (status, field) = if call.failed { ("error", "error") } else { ("success", "output") };
            let response = json!({"id": call.id, "name": call.name, "response": {field: call.output}});
            let shown = text::one_line(&call.output, 200);
            let result = json!({
                "type": "tool_result", "message": {"role": "user", "parts": [{"functionResponse": response}]},
                "toolCallResult": {"callId": call.id, "status": status, "resultDisplay": shown},
            });
            append(message.time.plus_millis(delay), result);
        }
    }
    let title = json!({"customTitle": handoff.title, "titleSource": "manual"});
    append(Time::now(), json!({"type": "system", "subtype": "custom_title", "systemPayload": title}));
    let path = folder(environment).join(format!("{PROJECTS}/{}/chats/{id}.jsonl", paths::dashed(&cwd)));
    let files = vec![(path, json::to_lines(records))];
    ImportedSession { files, launch: Launch::new(&["--resume", &id]), native_id: id, append: None }
}
