//! Writes another agent's conversation as a Kimi Code session, in the shape that its own importer writes.

use serde_json::{Value, json};
use uuid::Uuid;

use super::{SESSION_LIST, SESSIONS, STATE, WIRE, folder};
use crate::agents::support::json;
use crate::agents::{ImportRequest, ImportedSession, Launch};
use crate::model::session::handoff::HandoffMessage;
use crate::model::session::{Time, path_digest};

pub fn import(ImportRequest { environment, directory, handoff }: &ImportRequest) -> ImportedSession {
    let id = format!("session_{}", Uuid::new_v4());
    let now = Time::now().millis();
    let cwd = directory.to_string_lossy();
    // The version has to match the shape of the tool calls.
    let mut records = vec![json!({"type": "metadata", "protocol_version": "1.5", "created_at": now})];
    for (number, turn) in handoff.messages.chunk_by(|_, next| !next.from_user).enumerate() {
        let prompt = &turn[0];
        let end = turn[turn.len() - 1].time.millis();
        records.push(json!({
            "type": "turn.prompt", "agentId": "main", "input": parts(&prompt.text), "origin": {"kind": "user"},
            "time": prompt.time.millis(),
        }));
        records.extend(turn.iter().flat_map(context_records));
        records.push(
            json!({"type": "turn.ended", "agentId": "main", "turnId": number, "reason": "completed", "time": end}),
        );
    }
    let root = folder(environment);
    let session = root.join(SESSIONS).join(folder_name(&cwd)).join(&id);
    let main = session.join("agents/main");
    let state = json!({
        "id": id, "version": 2, "cwd": cwd, "createdAt": now, "updatedAt": now, "archived": false,
        "title": handoff.title, "titleKind": "custom", "isCustomTitle": true, "lastPrompt": handoff.title,
        "agents": {"main": {"homedir": main.to_string_lossy(), "type": "main"}}, "custom": {"origin": "everywhere"},
    });
    let listed = json!({"sessionId": id, "sessionDir": session.to_string_lossy(), "workDir": cwd});
    ImportedSession {
        files: vec![(main.join(WIRE), json::to_lines(records)), (session.join(STATE), state.to_string().into_bytes())],
        append: Some((root.join(SESSION_LIST), listed.to_string())),
        launch: Launch::new(&["-S", &id]),
        native_id: id,
    }
}

fn parts(text: &str) -> Value {
    if text.is_empty() { json!([]) } else { json!([{"type": "text", "text": text}]) }
}

/// Returns the records of a message and of the results of its calls.
fn context_records(message: &HandoffMessage) -> impl Iterator<Item = Value> {
    let calls = message.calls.iter().map(|call| {
        let arguments = Value::from(call.input.clone()).to_string();
        json!({"type": "function", "id": call.id, "name": call.name, "arguments": arguments})
    });
    let role = if message.from_user { "user" } else { "assistant" };
    let main_entry = json!({"role": role, "content": parts(&message.text), "toolCalls": calls.collect::<Vec<_>>()});
    let results = message.calls.iter().map(|call| {
        let content = parts(&call.output);
        json!({"role": "tool", "content": content, "toolCalls": [], "toolCallId": call.id, "isError": call.failed})
    });
    let time = message.time.millis();
    [main_entry]
        .into_iter()
        .chain(results)
        .map(move |entry| json!({"type": "context.append_message", "message": entry, "time": time}))
}

/// Names the folder of a directory's sessions by Kimi Code's own rule.
pub fn folder_name(cwd: &str) -> String {
    const LONGEST: usize = 40;
    let cwd = Some(cwd.trim_end_matches('/')).filter(|cwd| !cwd.is_empty()).unwrap_or("/");
    let name = cwd.rsplit('/').next().unwrap_or_default().to_lowercase();
    let is_kept = |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
    let slug = name.split(|character| !is_kept(character)).filter(|run| !run.is_empty()).collect::<Vec<_>>().join("-");
    let slug = slug.trim_matches('-');
    let slug = Some(slug[..slug.len().min(LONGEST)].trim_matches('-')).filter(|slug| !slug.is_empty());
    format!("wd_{}_{}", slug.unwrap_or("workspace"), &path_digest(cwd)[..12])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_are_named_as_kimi_code_names_them() {
        assert_eq!(folder_name("/home/dev/projects/shop/"), "wd_shop_cab2eea0d4f2");
        assert_eq!(folder_name("/home/dev/projects/my_app.v2/café app"), "wd_caf-app_71d6a1a55b07");
        assert!(folder_name("/home/dev/店").starts_with("wd_workspace_"));
    }
}
