//! Cursor's messages, which its database and its transcripts spell a little differently.

use chrono::{FixedOffset, NaiveDateTime};
use serde::Deserialize;
use serde_json::Value;

use super::PROFILE;
use crate::agents::support::json::{self, Content};
use crate::model::session::text::element;
use crate::model::session::{Recorder, Time, Turn, TurnKind};

#[derive(Default)]
pub struct ChatMessage {
    pub role: String,
    pub parts: Vec<ContentPart>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContentPart {
    #[serde(rename = "type")]
    pub kind: String,
    pub text: String,
    pub tool_call_id: Option<String>,
    #[serde(alias = "toolName")]
    pub name: String,
    #[serde(alias = "args")]
    pub input: Value,
    pub result: Value,
    pub is_error: Option<bool>,
}

/// A transcript has the content inside `message`.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct RawMessage<'a> {
    role: String,
    content: Content<'a, ContentPart>,
    message: Option<Box<RawMessage<'a>>>,
}

impl ContentPart {
    pub fn new(kind: &str, text: &str) -> Self {
        Self { kind: kind.to_owned(), text: text.to_owned(), ..Self::default() }
    }
}

impl ChatMessage {
    pub fn parse(record: &[u8]) -> Result<Self, json::Error> {
        let RawMessage { role, content, message } = json::parse(record)?;
        let Content { text, mut parts } = message.map_or(content, |message| message.content);
        parts.extend(text.present().map(|text| ContentPart::new("text", text)));
        Ok(Self { role, parts })
    }

    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter(|part| part.kind == "text").map(|part| part.text.as_str());
        texts.collect::<Vec<_>>().join("\n")
    }

    /// Returns what the user typed, if this is a prompt.
    pub fn prompt(&self) -> Option<String> {
        if self.role != "user" {
            return None;
        }
        let text = self.text();
        if let Some((_, rest)) = text.split_once("<user_query>")
            && let Some((query, _)) = rest.rsplit_once("</user_query>")
        {
            return Some(query.trim().to_owned());
        }
        if text.trim_start().starts_with("<user_info>") {
            return None;
        }
        let typed = text.split_once("</timestamp>").map_or(&*text, |(_, rest)| rest);
        Some(typed.trim().to_owned())
    }

    /// `number` is the message's position in the chat. It names the calls that have no id.
    pub fn record(self, recorder: &mut Recorder, number: usize) {
        if let Some(prompt) = self.prompt() {
            let images = self.parts.iter().filter(|part| json::is_media(&part.kind)).count();
            recorder.prompt(element(&self.text(), "timestamp").and_then(time), &prompt, images);
        }
        let reply =
            if self.role == "assistant" { Some(recorder.push(Turn::new(TurnKind::Reply, None, ""))) } else { None };
        let mut id = String::new();
        for (position, part) in self.parts.into_iter().enumerate() {
            match (part.kind.as_str(), reply) {
                ("text", Some(turn)) => {
                    recorder.say(turn, part.text.trim_end().trim_end_matches("[REDACTED]").trim_end())
                }
                ("reasoning", Some(turn)) => recorder.think(turn, &part.text),
                ("tool-call" | "tool_use", Some(turn)) => {
                    id = part.tool_call_id.unwrap_or_else(|| format!("{number}.{position}"));
                    recorder.call(turn, PROFILE.call(&id, &part.name, part.input));
                }
                ("tool-result", _) => {
                    let output = if part.result.is_null() { part.text.into() } else { json::result_text(&part.result) };
                    let exited = output.strip_prefix("Exit code: ").is_some_and(|code| !code.starts_with('0'));
                    let failed = exited || part.is_error == Some(true);
                    recorder.result(part.tool_call_id.as_ref().unwrap_or(&id), &output, failed);
                }
                _ => {}
            }
        }
    }
}

/// Reads `Friday, Jul 31, 2026, 2:07 PM (UTC+5:30)`.
fn time(text: &str) -> Option<Time> {
    let (local, zone) = text.trim().strip_suffix(')')?.split_once(" (UTC")?;
    let local = NaiveDateTime::parse_from_str(local.split_once(", ")?.1, "%b %d, %Y, %I:%M %p").ok()?;
    let digits = zone.trim_start_matches(['+', '-']);
    let (hours, minutes) = digits.split_once(':').unwrap_or((digits, "0"));
    let [hours, minutes] = [hours, minutes].map(|number| i32::from(number.parse::<u8>().unwrap_or_default()));
    let offset = (hours * 60 + minutes) * 60;
    let east = if zone.starts_with('-') { -offset } else { offset };
    local.and_local_timezone(FixedOffset::east_opt(east)?).single().map(Time::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompts_time_is_read_in_its_own_zone() {
        for (zone, utc) in [("+3", "11:07"), ("-7", "21:07"), ("+5:30", "08:37"), ("", "14:07")] {
            let read = time(&format!("Friday, Jul 31, 2026, 2:07 PM (UTC{zone})"));
            assert_eq!(read, Time::parse(&format!("2026-07-31T{utc}:00Z")));
        }
    }
}
