//! The shapes of Claude Code's records, as far as we read them.

use serde::Deserialize;
use serde_json::Value;

use super::usage::{Unfinished, Usage};
use crate::agents::support::json::{self, Content, Str};

/// Any record. A row's `type` may follow its payload, so one shape serves them all.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Record<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub subtype: Str<'a>,
    pub uuid: Str<'a>,
    pub parent_uuid: Str<'a>,
    pub logical_parent_uuid: Str<'a>,
    pub request_id: Str<'a>,
    pub team_name: Str<'a>,
    pub timestamp: Str<'a>,
    pub session_id: Str<'a>,
    pub cwd: Str<'a>,
    pub relocated_cwd: Str<'a>,
    pub version: Str<'a>,
    pub git_branch: Str<'a>,
    pub entrypoint: Str<'a>,
    pub is_sidechain: Option<bool>,
    pub is_meta: Option<bool>,
    pub is_compact_summary: Option<bool>,
    pub is_api_error_message: Option<bool>,
    pub origin: Option<Origin<'a>>,
    pub forked_from: Option<ForkedFrom<'a>>,
    pub request_session_id: Str<'a>,
    pub message: Option<ApiMessage<'a>>,
    pub attachment: Option<Attachment<'a>>,
    /// The text of a `system` row.
    pub content: Str<'a>,
    pub custom_title: Str<'a>,
    pub ai_title: Str<'a>,
    pub summary: Str<'a>,
    pub leaf_uuid: Str<'a>,
    pub pr_url: Str<'a>,
    pub provider: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Origin<'a> {
    kind: Str<'a>,
}

/// Returns whether a message may be a person's. Only newer releases say where one came from.
pub fn may_be_human(origin: Option<&Origin>) -> bool {
    origin.is_none_or(|origin| origin.kind.is_empty() || &*origin.kind == "human")
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct ForkedFrom<'a> {
    pub session_id: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ApiMessage<'a> {
    pub id: Str<'a>,
    pub model: Str<'a>,
    pub content: Blocks<'a>,
    #[serde(deserialize_with = "json::if_object")]
    pub usage: Option<Usage<'a>>,
    pub stop_reason: Unfinished,
}

pub type Blocks<'a> = Content<'a, Block<'a>>;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Block<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub text: Str<'a>,
    pub thinking: Str<'a>,
    pub id: Str<'a>,
    pub name: Str<'a>,
    pub input: Value,
    pub tool_use_id: Str<'a>,
    pub content: Blocks<'a>,
    pub is_error: Option<bool>,
    /// The tool that a `tool_reference` block names.
    pub tool_name: Str<'a>,
}

impl Block<'_> {
    /// Returns the text of a block inside a tool result. Binary data becomes a placeholder.
    pub fn as_output(&self) -> Option<&str> {
        match &*self.kind {
            "image" => Some("[image]"),
            "document" => Some("[document]"),
            _ => self.text.present().or(self.tool_name.present()),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Attachment<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub command_mode: Str<'a>,
    pub prompt: Blocks<'a>,
    pub origin: Option<Origin<'a>>,
}

/// A second look at the row that holds the result of an `Agent` call.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SpawnRecord {
    pub tool_use_result: Spawned,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spawned {
    pub agent_id: String,
}

/// `agent-<id>.meta.json`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SubagentMeta {
    pub description: Option<String>,
    pub tool_use_id: Option<String>,
}

/// `custom-title.json`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TitleFile {
    pub custom_title: String,
}
