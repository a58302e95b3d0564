//! Writes another agent's conversation as an OpenCode session, for OpenCode to import.

use serde_json::{Value, json};
use uuid::Uuid;

use super::release::Release;
use super::{database, database_in_use};
use crate::agents::{ImportRequest, ImportedSession, Launch};
use crate::model::session::handoff::HandoffCall;
use crate::model::session::{Call, Time, text};

/// Makes ids by OpenCode's rule: the time and a counter, inverted for a session, then 14 random characters.
struct Ids(u64);

impl Ids {
    fn next(&mut self, prefix: &str) -> String {
        self.0 += 1;
        let counter = if prefix == "ses" { !self.0 } else { self.0 };
        let order = counter & 0xffff_ffff_ffff;
        format!("{prefix}_{order:012x}{}", &Uuid::new_v4().simple().to_string()[18..])
    }
}

pub fn import(ImportRequest { environment, directory, handoff }: &ImportRequest) -> ImportedSession {
    // Starting a second ago leaves these ids below any that OpenCode makes next.
    let now = Time::now().millis();
    let cwd = directory.to_string_lossy();
    let mut ids = Ids((now as u64 - 1000) * 4096);
    let session = ids.next("ses");
    let database = database_in_use(environment);
    // A model has to be named. With one that the user does not have, the interface takes their default.
    let (provider, model) = database::latest_model(&database).unwrap_or(("opencode".into(), "default".into()));
    let mut messages = Vec::new();
    let mut prompt = String::new();
    for message in &handoff.messages {
        let id = ids.next("msg");
        let time = message.time.millis();
        let info = if message.from_user {
            prompt.clone_from(&id);
            json!({
                "id": id, "sessionID": session, "role": "user", "time": {"created": time}, "agent": "build",
                "model": {"providerID": provider, "modelID": model},
            })
        } else {
            json!({
                "id": id, "sessionID": session, "role": "assistant", "parentID": prompt, "agent": "build", "mode": "build",
                "finish": if message.calls.is_empty() { "stop" } else { "tool-calls" },
                "time": {"created": time, "completed": time}, "providerID": provider, "modelID": model,
                "path": {"cwd": cwd, "root": cwd}, "cost": 0,
                "tokens": {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}},
            })
        };
        let text = (!message.text.is_empty()).then(|| json!({"type": "text", "text": message.text}));
        let mut parts: Vec<Value> =
            text.into_iter().chain(message.calls.iter().map(|call| tool_part(call, time))).collect();
        for part in &mut parts {
            part["id"] = ids.next("prt").into();
            part["sessionID"] = session.as_str().into();
            part["messageID"] = id.as_str().into();
        }
        messages.push(json!({"info": info, "parts": parts}));
    }
    let info = json!({
        "id": session, "slug": "handed-over", "title": handoff.title, "version": "0",
        "time": {"created": now, "updated": now},
    });
    let preparation =
        Some(Release::installed(environment, &database).import_v1(&json!({"info": info, "messages": messages})));
    ImportedSession {
        launch: Launch { preparation, ..Launch::new(&["--session", &session]) },
        native_id: session,
        ..ImportedSession::default()
    }
}

fn tool_part(call: &HandoffCall, time: i64) -> Value {
    let time = json!({"start": time, "end": time});
    let title = text::one_line(&Call::new("", "", call.kind, call.input.clone().into()).subject(), 120);
    let state = if call.failed {
        json!({"status": "error", "input": call.input, "error": call.output, "time": time})
    } else {
        json!({
            "status": "completed", "input": call.input, "output": call.output, "title": title, "metadata": {},
            "time": time,
        })
    };
    json!({"type": "tool", "tool": call.name, "callID": call.id, "state": state})
}
