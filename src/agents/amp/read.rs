//! Reads an Amp thread. Files on disk and exports from the server have one shape.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::PROFILE;
use crate::agents::support::json::{self, Content, Count, LenientTime, Str};
use crate::agents::support::{paths, records};
use crate::model::session::{Recorder, Request, Tokens, Turn, TurnKind};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Thread<'a> {
    title: Str<'a>,
    created: LenientTime,
    messages: Vec<ThreadMessage<'a>>,
    env: Option<ThreadEnvironment>,
    meta: Option<Meta>,
    usage_ledger: Option<UsageLedger>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ThreadEnvironment {
    initial: Initial,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Initial {
    trees: Vec<Tree>,
    platform: Option<Platform>,
    tags: Vec<String>,
}

#[derive(Deserialize)]
struct Tree {
    uri: Option<String>,
    repository: Option<Repository>,
}

#[derive(Deserialize)]
struct Repository {
    url: Option<String>,
    #[serde(rename = "ref")]
    reference: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Platform {
    client_version: Option<String>,
}

/// The metadata of a thread, of a message, or of a trace.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Meta {
    traces: Vec<Meta>,
    end_time: LenientTime,
    sent_at: LenientTime,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ThreadMessage<'a> {
    role: Str<'a>,
    content: Content<'a, Block<'a>>,
    meta: Option<Meta>,
    usage: Option<Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Block<'a> {
    #[serde(rename = "type")]
    kind: Str<'a>,
    text: Str<'a>,
    thinking: Str<'a>,
    id: Str<'a>,
    name: Str<'a>,
    input: Value,
    #[serde(alias = "toolUseID")]
    tool_use_id: Str<'a>,
    run: Option<Run<'a>>,
    content: Value,
    is_error: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Run<'a> {
    status: Str<'a>,
    result: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Usage {
    model: Option<String>,
    timestamp: LenientTime,
    #[serde(alias = "input")]
    input_tokens: Count,
    #[serde(alias = "output")]
    output_tokens: Count,
    cache_read_input_tokens: Count,
    cache_creation_input_tokens: Count,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct UsageLedger {
    events: Vec<LedgerEvent>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LedgerEvent {
    model: Option<String>,
    timestamp: LenientTime,
    tokens: Usage,
}

pub fn read(root: &Path, key: &str, recorder: &mut Recorder) -> Result<()> {
    recorder.about().native_id = paths::without_copy_suffix(paths::stem(key)).to_owned();
    records::with_document(&root.join(key), |document| {
        record(recorder, json::parse_document(document)?);
        Ok(())
    })
}

fn record(recorder: &mut Recorder, thread: Thread) {
    let Initial { trees, platform, tags } = thread.env.unwrap_or_default().initial;
    let session = recorder.about();
    session.name = thread.title.owned();
    session.created = thread.created.0;
    session.cli_version = platform.and_then(|platform| platform.client_version);
    if let Some(Tree { uri, repository }) = trees.into_iter().next() {
        session.project = uri.as_deref().and_then(paths::from_uri);
        if let Some(Repository { url, reference }) = repository {
            session.branch = reference.map(|reference| reference.trim_start_matches("refs/heads/").to_owned());
            session.remote = url;
        }
    }
    // Old threads name their model only here.
    let tagged = tags.iter().find_map(|tag| tag.strip_prefix("model:")).unwrap_or_default();
    if thread.messages.iter().all(|message| message.usage.is_none()) {
        for LedgerEvent { model, timestamp, tokens } in thread.usage_ledger.unwrap_or_default().events {
            Usage { model, timestamp, ..tokens }.record(recorder, tagged);
        }
    }
    for message in thread.messages {
        match &*message.role {
            "user" => user(recorder, message),
            "assistant" => reply(recorder, message, tagged),
            other => recorder.unknown(other),
        }
    }
    if recorder.about().models.is_empty() {
        recorder.model(tagged);
    }
    let end = thread.meta.unwrap_or_default().traces.iter().filter_map(|trace| trace.end_time.0).max();
    recorder.date_ends(thread.created.0, end);
}

fn user(recorder: &mut Recorder, message: ThreadMessage) {
    let blocks = &message.content.parts;
    for block in blocks.iter().filter(|block| &*block.kind == "tool_result") {
        let Some(Run { status, result, error }) = &block.run else {
            recorder.result(&block.tool_use_id, &json::result_text(&block.content), block.is_error == Some(true));
            continue;
        };
        let exited = result.get("exitCode").and_then(Value::as_i64).is_some_and(|code| code != 0);
        let failed = exited || matches!(&**status, "error" | "cancelled" | "rejected-by-user");
        recorder.result(&block.tool_use_id, &json::result_text(if error.is_null() { result } else { error }), failed);
    }
    let text = message.content.joined("\n", |block| block.text.present());
    let images = blocks.iter().filter(|block| json::is_media(&block.kind)).count();
    recorder.prompt(message.meta.and_then(|meta| meta.sent_at.0), &text, images);
}

fn reply(recorder: &mut Recorder, message: ThreadMessage, tagged_model: &str) {
    let time = message.usage.as_ref().and_then(|usage| usage.timestamp.0);
    let turn = recorder.push(Turn::new(TurnKind::Reply, time, &*message.content.text));
    for block in message.content.parts {
        recorder.say(turn, &block.text);
        recorder.think(turn, &block.thinking);
        if &*block.kind == "tool_use" {
            recorder.call(turn, PROFILE.call(&*block.id, &block.name, block.input));
        }
    }
    if let Some(usage) = message.usage {
        usage.record(recorder, tagged_model);
    }
}

impl Usage {
    fn record(self, recorder: &mut Recorder, tagged_model: &str) {
        let name = self.model.as_deref().unwrap_or(tagged_model);
        let mut input = self.input_tokens.0;
        let mut cache_write = self.cache_creation_input_tokens.0;
        // For these models Amp files all uncached input as written to the cache.
        if name.starts_with("gpt-") {
            input = input.saturating_add(cache_write);
            cache_write = 0;
        }
        let tokens =
            Tokens { input, output: self.output_tokens.0, cache_read: self.cache_read_input_tokens.0, cache_write };
        let model = recorder.model(name);
        recorder.request(Request { time: self.timestamp.0, model, tokens, ..Request::default() });
    }
}
