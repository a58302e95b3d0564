//! Converts a session from the import format of OpenCode 1.x to that of OpenCode 2, which refuses the former.

use serde_json::{Value, json};

use super::export;

/// The import refuses any other reason for the end of a reply.
const FINISH_REASONS: [&str; 5] = ["stop", "length", "tool-calls", "content-filter", "error"];

pub fn session(old: &Value) -> Value {
    let mut info = json!({});
    let keys = ["id", "parentID", "title", "agent", "model", "metadata", "cost", "tokens", "revert"];
    copy(&old["info"], &keys, &mut info);
    let time = &old["info"]["time"];
    info["time"] = json!({"created": time["created"], "updated": or(&time["updated"], time["created"].clone())});
    export::v2_file(info, items(&old["messages"]).filter_map(message).collect())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Copies those of the fields that are present. The import refuses a null.
fn copy(from: &Value, keys: &[&str], to: &mut Value) {
    for key in keys.iter().filter(|key| !from[key].is_null()) {
        to[key] = from[key].clone();
    }
}

fn or(value: &Value, default: impl Into<Value>) -> Value {
    if value.is_null() { default.into() } else { value.clone() }
}

/// Joins the texts of a message, either those that OpenCode added or the others.
fn text_of(parts: &Value, synthetic: bool) -> String {
    let is_wanted =
        |part: &&Value| part["type"] == "text" && part["ignored"] != true && (part["synthetic"] == true) == synthetic;
    let texts: Vec<&str> = items(parts).filter(is_wanted).filter_map(|part| part["text"].as_str()).collect();
    texts.join("\n\n")
}

fn message(old: &Value) -> Option<Value> {
    let info = &old["info"];
    let parts = &old["parts"];
    let mut new = if info["role"] == "user" {
        prompt(parts)?
    } else if info["summary"] == true {
        // The model is sent nothing from before a compaction, so one that failed must not become one.
        let summary = Some(text_of(parts, false)).filter(|text| !text.is_empty() && info["error"].is_null())?;
        json!({"type": "compaction", "status": "completed", "reason": "auto", "summary": summary})
    } else {
        reply(info, parts)
    };
    copy(info, &["id", "cost", "tokens"], &mut new);
    new["time"] = json!({"created": info["time"]["created"]});
    Some(new)
}

fn prompt(parts: &Value) -> Option<Value> {
    let text = text_of(parts, false);
    let files: Vec<Value> = items(parts).filter_map(attachment).collect();
    if !text.is_empty() || !files.is_empty() {
        return Some(json!({"type": "user", "text": text, "files": files}));
    }
    if let Some(subtask) = items(parts).find(|part| part["type"] == "subtask") {
        return Some(json!({"type": "user", "text": or(&subtask["prompt"], "")}));
    }
    let added = text_of(parts, true);
    (!added.is_empty()).then(|| json!({"type": "synthetic", "text": added}))
}

fn attachment(part: &Value) -> Option<Value> {
    let (mime, data) = part["url"].as_str()?.strip_prefix("data:")?.split_once(";base64,")?;
    Some(json!({"mime": mime, "data": data, "source": {"type": "inline"}}))
}

fn reply(info: &Value, parts: &Value) -> Value {
    let content = items(parts).filter_map(|part| match part["type"].as_str()? {
        kind @ ("text" | "reasoning") => Some(json!({"type": kind, "text": part["text"].as_str()?})),
        "tool" => Some(call(part, &info["time"]["created"])),
        _ => None,
    });
    let mut reply = json!({
        "type": "assistant", "agent": or(&info["agent"], "build"), "content": content.collect::<Vec<_>>(),
        "model": {"providerID": or(&info["providerID"], "opencode"), "id": or(&info["modelID"], "default")},
    });
    if FINISH_REASONS.iter().any(|reason| info["finish"] == *reason) {
        reply["finish"] = info["finish"].clone();
    }
    let error = &info["error"];
    if let Some(name) = error["name"].as_str() {
        let kind = if name == "MessageAbortedError" { "aborted" } else { "unknown" };
        reply["error"] = json!({"type": kind, "message": or(&error["data"]["message"], name)});
    }
    reply
}

fn call(part: &Value, time: &Value) -> Value {
    let old = &part["state"];
    let mut state = if old["status"] == "completed" {
        json!({"status": "completed", "content": [{"type": "text", "text": or(&old["output"], "")}]})
    } else {
        let message = or(&old["error"], "Tool execution interrupted");
        json!({"status": "error", "error": {"type": "tool.execution", "message": message}})
    };
    state["input"] = if old["input"].is_object() { old["input"].clone() } else { json!({}) };
    copy(old, &["metadata"], &mut state);
    let time = json!({"created": time, "completed": time});
    json!({"type": "tool", "id": part["callID"], "name": part["tool"], "state": state, "time": time})
}
