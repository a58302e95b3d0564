//! JSON that is short as text and huge once it is parsed.

use std::fs;

use everywhere::platform::limits::{MAX_FILE_VALUES, MAX_RECORD_VALUES};
use serde_json::{Value, json};

use super::{assert_refused, capped, with_bystander};
use crate::fixtures::{Claude, Codex, chat_call, merged, thread, time};
use crate::home::{calls, prompts};
use crate::populated_home::parsed;

/// Stands for a long list of zeros, which a test could not afford to hold as values either.
const ZEROS: &str = "ZEROS";

fn with_zeros(records: &[Value], count: usize) -> String {
    let text: String = records.iter().map(|record| format!("{record}\n")).collect();
    text.replace(&format!("\"{ZEROS}\""), &format!("[{}0]", "0,".repeat(count - 1)))
}

/// For each reader of JSON Lines: a session's id, its path, and its records. One record has [`ZEROS`] as the input of a
/// call, and it lies between the prompts "One" and "Two".
fn transcripts() -> Vec<(String, String, Vec<Value>)> {
    let input = json!({"data": ZEROS});
    let tool_use = json!({"type": "tool_use", "id": "c", "name": "Plot", "input": input});
    let around = |prompt: &dyn Fn(&str) -> Value, call: Value| vec![prompt("One"), call, prompt("Two")];
    let claude = Claude::new("claude").prompt("One").block("m", tool_use.clone(), 1).prompt("Two");
    let codex = Codex::new(1, json!({}))
        .prompt("One")
        .item("function_call", json!({"name": "plot", "call_id": "c", "arguments": input}))
        .prompt("Two");
    let gemini = |id: &str, reply: &str| {
        let prompt = |text: &str| json!({"id": text, "timestamp": time(1, 1), "type": "user", "content": text});
        let call = json!({"id": "r", "type": reply, "toolCalls": [{"id": "c", "name": "plot", "args": input}]});
        [vec![json!({"sessionId": id, "projectHash": "h", "startTime": time(1, 0)})], around(&prompt, call)].concat()
    };
    let qwen = around(
        &|text| json!({"uuid": text, "type": "user", "message": {"parts": [{"text": text}]}}),
        json!({"uuid": "r", "type": "assistant", "message": {"parts": [{"functionCall": {"name": "plot", "args": input}}]}}),
    );
    let copilot = around(
        &|text| json!({"type": "user.message", "data": {"content": text}}),
        json!({"type": "assistant.message", "data": {"toolRequests": [{"toolCallId": "c", "name": "plot", "arguments": input}]}}),
    );
    let mut chat_reply = chat_call("c", "plot", Value::Null);
    chat_reply["tool_calls"][0]["function"]["arguments"] = input.clone();
    let chat = around(&|text| json!({"role": "user", "content": text}), chat_reply);
    let cursor = around(
        &|text| json!({"role": "user", "message": {"content": text}}),
        json!({"role": "assistant", "message": {"content": [tool_use]}}),
    );
    let antigravity = around(
        &|text| merged(crate::antigravity::prompt(text), json!({"step_index": if text == "One" { 0 } else { 2 }})),
        json!({"step_index": 1, "source": "MODEL", "type": "PLANNER_RESPONSE", "tool_calls": [{"name": "plot", "args": input}]}),
    );
    let windsurf = around(
        &|text| json!({"type": "user_input", "user_input": {"user_response": text}}),
        json!({"type": "run_command", "run_command": input}),
    );
    let codex_path = format!(".codex/sessions/{}", codex.name());
    let qwen_path = format!(".qwen/projects/p/chats/{}.jsonl", thread(2));
    let all = [
        ("claude", ".claude/projects/p/claude.jsonl", claude.rows),
        (&thread(1), &codex_path, codex.lines),
        ("gemini", ".gemini/tmp/p/chats/session-1.jsonl", gemini("gemini", "gemini")),
        ("tabnine", ".tabnine/agent/tmp/p/chats/session-1.jsonl", gemini("tabnine", "tabnine")),
        (&thread(2), &qwen_path, qwen),
        ("copilot", ".copilot/session-state/copilot/events.jsonl", copilot),
        ("kimi", ".kimi/sessions/0123456789abcdef0123456789abcdef/kimi.jsonl", chat.clone()),
        ("vibe", ".vibe/logs/session/session_1_vibe/messages.jsonl", chat),
        ("cursor", ".cursor/projects/p/agent-transcripts/cursor/cursor.jsonl", cursor),
        ("agy", ".gemini/antigravity-cli/brain/agy/.system_generated/logs/transcript.jsonl", antigravity),
        ("windsurf", ".windsurf/transcripts/windsurf.jsonl", windsurf),
    ];
    all.into_iter().map(|(id, path, records)| (id.to_owned(), path.to_owned(), records)).collect()
}

#[test]
fn a_line_of_tiny_values_costs_only_itself_in_every_reader() {
    for (id, path, records) in transcripts() {
        let home = with_bystander();
        home.write(".vibe/logs/session/session_1_vibe/meta.json", json!({"session_id": "vibe"}).to_string());
        // Parsed, nine million values would take over 1 GB. All readers share the check, so one such line is enough.
        let count = if id == "claude" { 9_000_000 } else { MAX_RECORD_VALUES };
        home.write(&path, with_zeros(&records, count));
        assert_refused(&home, &format!("it has over the limit of {MAX_RECORD_VALUES} JSON values"));
        let shown = capped(&home, &["session", "show", &id, "--format", "json"]);
        assert_eq!(prompts(&parsed(&shown.out)), ["One", "Two"], "{id}");
    }
}

#[test]
fn a_row_of_tiny_values_costs_only_itself() {
    let home = with_bystander();
    let database = crate::opencode::Database::new(&home);
    database.session("ses_a", None, 0);
    database.exchange("ses_a", 1, "One", &[json!({"type": "tool"})]);
    database.exchange("ses_a", 3, "Two", &[]);
    let part = with_zeros(&[json!({"type": "tool", "state": {"input": {"data": ZEROS}}})], 9_000_000);
    database.0.execute("UPDATE part SET data = ? WHERE id = 'ses_a-2-0'", [part]).unwrap();
    assert_refused(&home, "part ses_a-2-0: it has over the limit");
    assert_eq!(prompts(&parsed(&capped(&home, &["session", "show", "ses_a", "--format", "json"]).out)), ["One", "Two"]);
}

#[test]
fn a_document_of_tiny_values_is_refused() {
    let home = with_bystander();
    let mut thread = crate::amp::thread("Build");
    thread["messages"][1]["content"][0]["input"] = json!({"data": ZEROS});
    home.write(".local/share/amp/threads/T-a.json", with_zeros(&[thread], 9_000_000));
    assert_refused(&home, &format!("T-a.json: it has over the limit of {MAX_FILE_VALUES} JSON values"));
}

#[test]
fn a_document_may_have_more_values_than_a_line() {
    let home = with_bystander();
    let messages = json!([{"role": "user", "content": "One"}]);
    let document = json!({"sessionId": "old", "chatMessages": messages, "unread": ZEROS});
    home.write(".copilot/history-session-state/session_old_1.json", with_zeros(&[document], MAX_RECORD_VALUES));
    assert_eq!(prompts(&home.show("old")), ["One"]);
}

#[test]
fn many_lines_of_tiny_values_are_bounded_together() {
    let home = with_bystander();
    let session = (0..30).fold(Claude::new("a").prompt("One"), |it, _| it.call("Plot", json!({"data": ZEROS}), "ok"));
    let path = session.prompt("Two").write(&home);
    let records: Vec<Value> = fs::read_to_string(&path).unwrap().lines().map(parsed).collect();
    fs::write(path, with_zeros(&records, 400_000)).unwrap();
    assert_refused(&home, "it takes the file over the limit");
    let shown = parsed(&capped(&home, &["session", "show", "a", "--format", "json"]).out);
    assert_eq!(prompts(&shown), ["One", "Two"]);
    assert!(calls(&shown).len() >= MAX_FILE_VALUES / 400_000);
}
