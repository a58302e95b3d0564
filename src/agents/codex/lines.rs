//! The shapes of a rollout's lines, as far as we read them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::agents::support::json::{Content, Str};
use crate::model::session::Tokens;

#[derive(Deserialize)]
pub struct Envelope<'a, Payload> {
    #[serde(default, borrow, rename = "type")]
    pub kind: Str<'a>,
    #[serde(default, borrow)]
    pub timestamp: Str<'a>,
    pub ordinal: Option<u64>,
    pub payload: Option<Payload>,
}

/// The first line. The earliest releases wrote it with no envelope.
#[derive(Deserialize)]
pub struct FirstLine {
    pub payload: Option<Header>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub id: Option<String>,
    pub timestamp: Option<String>,
    pub git: Option<Git>,
}

#[derive(Default, Deserialize)]
pub struct Header {
    pub id: Option<String>,
    pub timestamp: Option<String>,
    pub cwd: Option<String>,
    pub cli_version: Option<String>,
    pub model_provider: Option<String>,
    pub originator: Option<String>,
    #[serde(default)]
    pub source: Value,
    pub git: Option<Git>,
    pub forked_from_id: Option<String>,
    pub parent_thread_id: Option<String>,
    pub history_base: Option<HistoryBase>,
}

#[derive(Deserialize)]
pub struct Git {
    pub branch: Option<String>,
    pub repository_url: Option<String>,
}

#[derive(Deserialize)]
pub struct HistoryBase {
    /// Despite its name, this is the id of a rollout.
    pub thread_id: String,
    pub end_ordinal_exclusive: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ContentPart<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub text: Str<'a>,
    /// The name of the skill, in a part of the type `skill`.
    pub name: Str<'a>,
}

pub type Parts<'a> = Content<'a, ContentPart<'a>>;

impl ContentPart<'_> {
    pub fn is_image(&self) -> bool {
        self.kind.ends_with("image")
    }
}

pub fn text_of<'a>(parts: &'a Parts) -> Cow<'a, str> {
    parts.joined("\n", |part| part.text.present())
}

/// A `response_item`: what the model sees.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Item<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub role: Str<'a>,
    pub content: Parts<'a>,
    pub summary: Parts<'a>,
    pub name: Str<'a>,
    pub namespace: Str<'a>,
    pub call_id: Str<'a>,
    pub arguments: Value,
    pub input: Value,
    pub action: Value,
    pub output: Parts<'a>,
    pub author: Str<'a>,
}

/// An `event_msg`, what the interface draws, or one of the lines that have few fields of interest.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Event<'a> {
    pub message: Str<'a>,
    pub kind: Str<'a>,
    pub images: Option<Vec<IgnoredAny>>,
    pub local_images: Option<Vec<IgnoredAny>>,
    #[serde(alias = "turnId")]
    pub turn_id: Str<'a>,
    pub model: Str<'a>,
    pub cwd: Str<'a>,
    pub thread_name: Str<'a>,
    pub num_turns: Option<usize>,
    pub info: Option<TokenInfo>,
    pub usage: Option<Usage>,
    pub response_id: Str<'a>,
    pub goal: Option<Goal<'a>>,
    pub service_tier: Str<'a>,
    pub thread_settings: Option<ThreadSettings<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ThreadSettings<'a> {
    pub service_tier: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Goal<'a> {
    pub objective: Str<'a>,
}

#[derive(Deserialize)]
pub struct TokenInfo {
    pub total_token_usage: Option<Usage>,
    pub last_token_usage: Option<Usage>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub struct Usage {
    input_tokens: Option<u64>,
    cached_input_tokens: Option<u64>,
    cache_write_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

impl Usage {
    /// Codex counts the cache as input.
    pub fn tokens(self) -> Tokens {
        let cache_read = self.cached_input_tokens.unwrap_or_default();
        let cache_write = self.cache_write_input_tokens.unwrap_or_default();
        let input = self.input_tokens.unwrap_or_default();
        let output = self.output_tokens.unwrap_or_default();
        Tokens { input: input.saturating_sub(cache_read).saturating_sub(cache_write), output, cache_read, cache_write }
    }
}

#[derive(Deserialize)]
pub struct Completed<Item> {
    pub item: Item,
}

/// More about a call: an `item_completed` item, or in legacy rollouts the payload of an `…_end` event.
/// `Output` is [`IgnoredAny`] where the output is only a repeat.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a, Output: Default + Deserialize<'de>"))]
pub struct Detail<'a, Output> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub id: Str<'a>,
    pub call_id: Str<'a>,
    pub content: Parts<'a>,
    pub command: Value,
    pub source: Str<'a>,
    pub parsed_cmd: Option<Vec<ParsedCommand<'a>>>,
    pub aggregated_output: Output,
    pub stdout: Output,
    pub exit_code: Option<i64>,
    pub status: Str<'a>,
    pub success: Option<bool>,
    pub changes: Option<BTreeMap<String, FileChange<Output>>>,
    pub server: Str<'a>,
    pub tool: Str<'a>,
    pub arguments: Value,
    pub result: Value,
    pub agent_thread_id: Str<'a>,
    pub new_thread_id: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ParsedCommand<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub path: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "Output: Default + Deserialize<'de>"))]
pub struct FileChange<Output> {
    #[serde(rename = "type")]
    pub kind: String,
    pub content: Output,
    pub unified_diff: Output,
    pub move_path: Option<String>,
}

/// How `shell` and `apply_patch` wrapped their output in older releases.
#[derive(Deserialize)]
pub struct WrappedOutput {
    pub output: String,
    pub metadata: OutputMetadata,
}

#[derive(Deserialize)]
pub struct OutputMetadata {
    pub exit_code: i64,
}

#[derive(Deserialize)]
pub struct Spawned {
    pub agent_id: String,
}
