//! Gemini CLI does not record which sessions are open. Its transcript has a tool call as soon as that is scheduled, and
//! its terminal's title says what it is doing. The dialog at a usage limit is only on the screen.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::{Gemini, PROFILE};
use crate::agents::support::{json, records, tail, usage_limit};
use crate::agents::{Activity, LiveStatus, Source, TranscriptEnd};
use crate::model::session::Time;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    start_time: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    #[serde(rename = "type")]
    kind: String,
    timestamp: String,
    #[serde(default)]
    content: Value,
    #[serde(default)]
    tool_calls: Vec<ToolCall>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolCall {
    name: String,
    status: String,
}

impl Message {
    fn activity(&self) -> Option<Activity> {
        let text = self.content.as_str().or(self.content[0]["text"].as_str()).unwrap_or_default();
        let is_pending = |call: &&ToolCall| !matches!(call.status.as_str(), "success" | "error" | "cancelled");
        let starts_no_turn = ["<session_context>", "I ran the following shell command:"];
        Some(match self.kind.as_str() {
            "user" if starts_no_turn.iter().any(|start| text.starts_with(start)) => Activity::Idle,
            "user" => Activity::Working,
            "gemini" => match self.tool_calls.iter().find(is_pending) {
                Some(call) => Activity::Calling(PROFILE.tool_kind(&call.name)),
                None if self.tool_calls.iter().all(|call| call.status == "cancelled") => Activity::Idle,
                None => Activity::Working,
            },
            "error" if usage_limit::is_mentioned(text) => {
                let resets_at = Time::parse(&self.timestamp).and_then(|time| usage_limit::reset_time(text, time));
                Activity::Limited { resets_at }
            }
            "error" => Activity::Idle,
            "info" if text.starts_with("Request cancelled") => Activity::Idle,
            _ => return None,
        })
    }
}

impl LiveStatus for Gemini {
    fn transcript_end(&self, root: &Path, source: &Source) -> Option<TranscriptEnd> {
        // The oldest releases write one JSON document, which cannot be read from its end.
        if !source.key.ends_with(".jsonl") {
            return None;
        }
        tail::find_last(&root.join(&source.key), |line| {
            let message: Message = json::parse(line).ok()?;
            Some(TranscriptEnd { activity: message.activity()?, time: Time::parse(&message.timestamp) })
        })
    }

    fn created(&self, root: &Path, source: &Source) -> Option<Time> {
        Time::parse(&records::first_line::<Header>(&root.join(&source.key)).ok()??.start_time)
    }

    fn activity_in_title(&self, title: &str) -> Option<Activity> {
        match title.chars().next()? {
            '✋' => Some(Activity::Waiting),
            '✦' | '⏲' => Some(Activity::Working),
            '◇' => Some(Activity::Idle),
            _ => None,
        }
    }

    fn reads_screen(&self) -> bool {
        true
    }

    fn activity_on_screen(&self, bottom: &str) -> Option<Activity> {
        let (_, dialog) = bottom.split_once("│ Usage limit reached for ")?;
        dialog.contains(". Stop").then(|| Activity::Limited { resets_at: usage_limit::reset_time(dialog, Time::now()) })
    }
}
