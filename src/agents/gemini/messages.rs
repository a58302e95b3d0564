//! The shapes of Gemini CLI's records, as far as we read them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::agents::support::edited_file::EditedFile;
use crate::agents::support::json::{self, Content, Count, Str};
use crate::model::session::Tokens;

/// A hand-off puts this before a prompt that the CLI would otherwise not take for one.
pub const SPEAKER: &str = "User: ";

/// A header, a message or a change to either. A whole `.json` file is a header with its messages.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Record<'a> {
    pub session_id: Str<'a>,
    pub project_hash: Str<'a>,
    pub start_time: Str<'a>,
    pub last_updated: Str<'a>,
    pub summary: Str<'a>,
    pub kind: Str<'a>,
    pub messages: Vec<Record<'a>>,
    #[serde(rename = "$set")]
    pub set: Option<Set<'a>>,
    #[serde(rename = "$rewindTo")]
    pub rewind_to: Str<'a>,
    #[serde(rename = "$patch")]
    pub patch: Option<Patch>,
    pub id: Str<'a>,
    pub timestamp: Str<'a>,
    #[serde(rename = "type")]
    pub speaker: Str<'a>,
    pub content: Parts<'a>,
    pub display_content: Parts<'a>,
    pub model: Str<'a>,
    pub thoughts: Option<Vec<Thought<'a>>>,
    #[serde(deserialize_with = "json::if_valid")]
    pub tokens: Option<Usage>,
    pub tool_calls: Option<Vec<ToolCall<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Set<'a> {
    pub last_updated: Str<'a>,
    pub summary: Str<'a>,
    /// The model's new context. It repeats the conversation, so only its opening is of use.
    pub messages: Vec<ContextMessage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ContextMessage<'a> {
    pub id: Str<'a>,
    pub timestamp: Str<'a>,
    pub content: Content<'a, TextPart<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct TextPart<'a> {
    pub text: Str<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Patch {
    pub remove_ids: Option<IgnoredAny>,
}

pub type Parts<'a> = Content<'a, ContentPart<'a>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct ContentPart<'a> {
    pub text: Str<'a>,
    pub thought: Option<bool>,
    pub inline_data: Option<IgnoredAny>,
    pub function_call: Option<ToolCall<'a>>,
    pub function_response: Option<FunctionResponse<'a>>,
}

pub fn text_of<'a>(parts: &'a Parts) -> Cow<'a, str> {
    parts.joined("", |part| part.text.present().filter(|_| part.thought != Some(true)))
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct FunctionResponse<'a> {
    pub id: Str<'a>,
    pub response: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Thought<'a> {
    pub subject: Str<'a>,
    pub description: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct ToolCall<'a> {
    pub id: Str<'a>,
    pub name: Str<'a>,
    pub args: Value,
    pub status: Str<'a>,
    pub result: Parts<'a>,
    pub agent_id: Str<'a>,
    #[serde(deserialize_with = "json::if_object")]
    pub result_display: Option<EditedFile<'a>>,
}

#[derive(Default, Clone, Copy, Deserialize)]
#[serde(default)]
pub struct Usage {
    input: Count,
    output: Count,
    cached: Count,
    thoughts: Count,
    total: Count,
}

impl Usage {
    /// Gemini counts the cache as input, and thoughts apart from output.
    pub fn tokens(self) -> Tokens {
        let input = self.input.0;
        let output = self.output.0;
        let cache_read = self.cached.0;
        // Behind an OpenAI-style provider, the output includes the thoughts already.
        let thoughts = if self.total.0 == input.saturating_add(output) { 0 } else { self.thoughts.0 };
        Tokens {
            input: input.saturating_sub(cache_read),
            output: output.saturating_add(thoughts),
            cache_read,
            cache_write: 0,
        }
    }
}

/// `projects.json`: each directory and the name of its folder.
#[derive(Deserialize)]
pub struct Projects {
    pub projects: BTreeMap<String, String>,
}
