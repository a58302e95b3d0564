//! The shapes of Copilot CLI's records, as far as we read them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::usage::{ModelTotals, Usage};
use crate::agents::support::chat;
use crate::agents::support::json::{Content, Count, LenientTime, Str};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Event<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub id: Str<'a>,
    pub timestamp: Str<'a>,
    pub agent_id: Str<'a>,
    pub data: Data<'a>,
}

/// The fields of all the events that are read.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Data<'a> {
    pub copilot_version: Str<'a>,
    pub context: Option<Context<'a>>,
    pub cwd: Str<'a>,
    pub branch: Str<'a>,
    pub selected_model: Str<'a>,
    pub new_model: Str<'a>,
    pub chosen_model: Str<'a>,
    pub model: Str<'a>,
    pub content: Str<'a>,
    pub source: Str<'a>,
    pub is_autopilot_continuation: Option<bool>,
    pub attachments: Content<'a, Attachment<'a>>,
    pub reasoning_text: Str<'a>,
    pub output_tokens: Option<Count>,
    pub tool_requests: Option<Vec<ToolRequest<'a>>>,
    pub tool_call_id: Str<'a>,
    pub parent_tool_call_id: Str<'a>,
    pub arguments: Value,
    pub mcp_server_name: Str<'a>,
    pub success: Option<bool>,
    pub result: Content<'a, ToolOutput<'a>>,
    pub error: Content<'a, ToolOutput<'a>>,
    pub shell_execution: Option<ShellExecution>,
    pub file_edits: Content<'a, Attachment<'a>>,
    pub agent_display_name: Str<'a>,
    pub name: Str<'a>,
    pub trigger: Str<'a>,
    pub info_type: Str<'a>,
    pub message: Str<'a>,
    pub summary_content: Str<'a>,
    pub usage: Option<Usage>,
    pub compaction_tokens_used: Option<Usage>,
    pub model_metrics: Option<BTreeMap<String, ModelTotals>>,
    pub legacy_session: Option<Legacy<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Context<'a> {
    pub cwd: Str<'a>,
    pub branch: Str<'a>,
    pub repository: Str<'a>,
    pub repository_host: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Attachment<'a> {
    pub path: Str<'a>,
    pub mime_type: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct ToolRequest<'a> {
    pub tool_call_id: Str<'a>,
    pub name: Str<'a>,
    pub arguments: Value,
}

/// A result, or an error.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ToolOutput<'a> {
    pub content: Str<'a>,
    pub message: Str<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ShellExecution {
    pub exit_code: Option<f64>,
}

/// A whole session of the oldest layout.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Legacy<'a> {
    pub session_id: Str<'a>,
    pub start_time: LenientTime,
    pub chat_messages: Vec<chat::Message<'a>>,
    pub timeline: Vec<TimelineEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TimelineEntry {
    pub timestamp: LenientTime,
}

/// `workspace.yaml`.
#[derive(Default, Deserialize)]
pub struct Workspace {
    pub cwd: Option<String>,
    pub name: Option<String>,
    /// What 1.0.30 called the name.
    pub summary: Option<String>,
}
