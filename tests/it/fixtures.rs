//! Small stores in the agents' formats.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::home::Home;

/// Returns the timestamp `second` seconds into a test day in March 2026.
pub fn time(day: u32, second: usize) -> String {
    format!("2026-03-{day:02}T{:02}:{:02}:{:02}.000Z", 10 + second / 3600, second / 60 % 60, second % 60)
}

pub fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    base
}

/// A Claude Code transcript. Each reply uses 10 input and 5 output tokens.
#[derive(Clone)]
pub struct Claude {
    pub id: String,
    pub cwd: String,
    pub day: u32,
    pub rows: Vec<Value>,
}

impl Claude {
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), cwd: "/work/shop".to_owned(), day: 1, rows: Vec::new() }
    }

    pub fn within(self, cwd: &str) -> Self {
        Self { cwd: cwd.to_owned(), ..self }
    }

    pub fn on(self, day: u32) -> Self {
        Self { day, ..self }
    }

    /// A copy under another id, with no mark on it.
    pub fn copied_as(&self, id: &str) -> Self {
        let rows = self.rows.iter().map(|row| merged(row.clone(), json!({"sessionId": id}))).collect();
        Self { id: id.to_owned(), rows, ..self.clone() }
    }

    fn next(&self) -> String {
        format!("{}-{}", self.id, self.rows.len())
    }

    pub fn record(mut self, record: Value) -> Self {
        self.rows.push(record);
        self
    }

    pub fn row(self, fields: Value) -> Self {
        let parent = self.rows.iter().rev().find_map(|row| row.get("uuid"));
        let row = json!({
            "parentUuid": parent, "isSidechain": false, "cwd": self.cwd, "sessionId": self.id, "version": "2.1.358",
            "gitBranch": "main", "uuid": self.next(), "timestamp": time(self.day, self.rows.len()),
        });
        self.record(merged(row, fields))
    }

    /// Changes the latest row.
    pub fn with(mut self, fields: Value) -> Self {
        let last = self.rows.pop().unwrap();
        self.record(merged(last, fields))
    }

    pub fn prompt(self, content: impl Into<Value>) -> Self {
        self.row(json!({"type": "user", "message": {"role": "user", "content": content.into()}}))
    }

    pub fn block(self, message: &str, block: Value, output_tokens: u64) -> Self {
        let usage = json!({"input_tokens": 10, "output_tokens": output_tokens});
        self.row(json!({"message": {"id": message, "model": "claude-opus-5-6", "content": [block], "usage": usage}, "type": "assistant"}))
    }

    pub fn reply(self, text: &str) -> Self {
        let message = self.next();
        self.block(&message, json!({"type": "text", "text": text}), 5)
    }

    pub fn call(self, name: &str, input: Value, output: impl Into<Value>) -> Self {
        let id = self.next();
        let called = self.block(&id, json!({"type": "tool_use", "id": id, "name": name, "input": input}), 5);
        called.prompt(json!([{"type": "tool_result", "tool_use_id": id, "content": output.into()}]))
    }

    pub fn bash(self, command: &str, output: &str) -> Self {
        self.call("Bash", json!({"command": command}), output)
    }

    pub fn titled(self, title: &str) -> Self {
        self.record(json!({"type": "custom-title", "customTitle": title}))
    }

    pub fn write(&self, home: &Home) -> PathBuf {
        home.write_lines(&format!(".claude/projects/p/{}.jsonl", self.id), &self.rows)
    }

    /// Writes it as a sub-agent of the session with its id.
    pub fn write_subagent(&self, home: &Home, name: &str) -> PathBuf {
        let rows: Vec<_> = self
            .rows
            .iter()
            .map(|row| merged(row.clone(), json!({"isSidechain": true, "uuid": format!("{name}{}", row["uuid"])})))
            .collect();
        home.write_lines(&format!(".claude/projects/p/{}/subagents/{name}.jsonl", self.id), &rows)
    }
}

/// A Codex rollout.
#[derive(Clone)]
pub struct Codex {
    pub id: String,
    pub lines: Vec<Value>,
    pub ordinal: u64,
}

/// A version 7 UUID. Greater numbers are later.
pub fn thread(number: u32) -> String {
    format!("019caa00-{number:04x}-7000-8000-000000000000")
}

impl Codex {
    pub fn new(number: u32, header: Value) -> Self {
        let id = thread(number);
        let ordinal = header["history_base"]["end_ordinal_exclusive"].as_u64().unwrap_or_default();
        let base = json!({"id": id, "timestamp": time(1, number as usize), "cwd": "/work/shop", "source": "cli", "cli_version": "0.177.4"});
        Self { id, lines: Vec::new(), ordinal }.line("session_meta", merged(base, header))
    }

    pub fn line(mut self, kind: &str, payload: Value) -> Self {
        self.lines.push(
            json!({"timestamp": time(2, self.lines.len()), "ordinal": self.ordinal, "type": kind, "payload": payload}),
        );
        self.ordinal += 1;
        self
    }

    pub fn event(self, kind: &str, fields: Value) -> Self {
        self.line("event_msg", merged(json!({"type": kind}), fields))
    }

    pub fn item(self, kind: &str, fields: Value) -> Self {
        self.line("response_item", merged(json!({"type": kind}), fields))
    }

    pub fn prompt(self, text: &str) -> Self {
        let seen = self.item("message", json!({"role": "user", "content": [{"type": "input_text", "text": text}]}));
        seen.event("user_message", json!({"message": text}))
    }

    /// With a request of 100 input tokens, 40 of them cached, and 7 output tokens.
    pub fn reply(self, text: &str) -> Self {
        let usage = |times: u64| json!({"input_tokens": 100 * times, "cached_input_tokens": 40, "output_tokens": 7});
        let count = json!({"info": {"total_token_usage": usage(self.ordinal), "last_token_usage": usage(1)}});
        let said = self.event("agent_message", json!({"message": text}));
        let said =
            said.item("message", json!({"role": "assistant", "content": [{"type": "output_text", "text": text}]}));
        said.event("token_count", count.clone()).event("token_count", count)
    }

    pub fn call(self, id: &str, name: &str, arguments: Value, output: &str) -> Self {
        let called =
            self.item("function_call", json!({"name": name, "call_id": id, "arguments": arguments.to_string()}));
        called.item("function_call_output", json!({"call_id": id, "output": output}))
    }

    pub fn name(&self) -> String {
        format!("rollout-2026-03-01T10-00-00-{}.jsonl", self.id)
    }

    pub fn write(&self, home: &Home) -> PathBuf {
        home.write_lines(&format!(".codex/sessions/2026/03/01/{}", self.name()), &self.lines)
    }
}

/// A protobuf field that holds text or another message.
pub fn field(number: u32, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoded = Vec::new();
    prost::encoding::bytes::encode(number, &content.as_ref().to_vec(), &mut encoded);
    encoded
}

/// A call in the shape of OpenAI's chat API.
pub fn chat_call(id: &str, name: &str, arguments: Value) -> Value {
    let call = json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments.to_string()}});
    json!({"role": "assistant", "tool_calls": [call]})
}
