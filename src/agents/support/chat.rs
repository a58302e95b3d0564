//! Messages in the shape of OpenAI's chat API, which several agents store as they are.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::json::{self, Content, Str};
use super::user_words;
use crate::agents::Profile;
use crate::model::session::{Call, Recorder, Time, Turn, TurnKind};

/// One message. `Origin` is the type of the field that an agent adds to say where the message came from.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a, Origin: Deserialize<'de> + Default"))]
pub struct Message<'a, Origin = IgnoredAny> {
    pub role: Str<'a>,
    #[serde(alias = "message_id")]
    pub id: Str<'a>,
    pub content: Parts<'a>,
    pub reasoning_content: Str<'a>,
    #[serde(alias = "toolCalls")]
    pub tool_calls: Option<Vec<ToolCall<'a>>>,
    #[serde(alias = "toolCallId")]
    pub tool_call_id: Str<'a>,
    #[serde(alias = "isError")]
    pub is_error: Option<bool>,
    pub injected: Option<bool>,
    pub origin: Option<Origin>,
}

pub type Parts<'a> = Content<'a, ContentPart<'a>>;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ContentPart<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub text: Str<'a>,
    pub think: Str<'a>,
    /// Marks text that the agent added, such as the body of a skill.
    pub meta: Option<PartSource<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct PartSource<'a> {
    source: Str<'a>,
}

/// A tool call. Its name and arguments are under `function`, or beside the id.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ToolCall<'a> {
    pub id: Str<'a>,
    pub name: Str<'a>,
    pub arguments: Value,
    pub function: Option<Box<ToolCall<'a>>>,
}

impl ToolCall<'_> {
    pub fn into_call(self, profile: &Profile) -> Call {
        let (name, arguments) = match self.function {
            Some(function) => (function.name, function.arguments),
            None => (self.name, self.arguments),
        };
        profile.call(&*self.id, &name, json::decoded(arguments))
    }
}

/// Returns the text of a message, without what the agent added to it.
pub fn text_of<'a>(content: &'a Parts) -> Cow<'a, str> {
    let is_added = |part: &ContentPart| {
        part.meta.as_ref().is_some_and(|meta| !meta.source.is_empty()) || part.text.starts_with("<skill_content")
    };
    content.joined("\n", |part| part.text.present().filter(|_| !is_added(part)))
}

/// Records what the user typed. A command that comes with the text of its skill is a slash command.
pub fn prompt(recorder: &mut Recorder, time: Option<Time>, content: &Parts) -> Option<usize> {
    let text = text_of(content);
    let images = content.parts.iter().filter(|part| json::is_media(&part.kind)).count();
    let turn = recorder.prompt(time, &text, images)?;
    if text.starts_with('/') && content.parts.iter().any(|part| !text.contains(&*part.text)) {
        recorder.turns()[turn].kind = TurnKind::SlashCommand;
    }
    Some(turn)
}

impl<Origin> Message<'_, Origin> {
    /// Records the message, and returns its turn if it is a prompt. Other roles, such as `system`, are skipped.
    pub fn record(self, profile: &Profile, recorder: &mut Recorder, time: Option<Time>) -> Option<usize> {
        match &*self.role {
            "user" if self.injected != Some(true) => return prompt(recorder, time, &self.content),
            "assistant" => {
                let turn = recorder.push(Turn::new(TurnKind::Reply, time, text_of(&self.content)));
                recorder.think(turn, &self.reasoning_content);
                for part in &self.content.parts {
                    recorder.think(turn, &part.think);
                }
                for call in self.tool_calls.unwrap_or_default() {
                    recorder.call(turn, call.into_call(profile));
                }
            }
            "tool" => {
                let output = text_of(&self.content);
                let has_error_prefix = ["<tool_error>", "<system>ERROR"].iter().any(|start| output.starts_with(start));
                user_words::record_result(
                    recorder,
                    &self.tool_call_id,
                    &output,
                    has_error_prefix || self.is_error == Some(true),
                );
            }
            _ => {}
        }
        None
    }
}
