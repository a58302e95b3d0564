//! Cursor's messages, which its database and its transcripts spell a little differently.

use chrono::{FixedOffset, NaiveDateTime};
use serde::Deserialize;
use serde_json::Value;

use super::PROFILE;
use crate::agents::support::json::{self, Content};
use crate::model::session::text::element;
use crate::model::session::{Recorder, Time, Turn, TurnKind};

#[derive(Default)]
pub struct Message {
    pub role: String,
    pub parts: Vec<Part>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Part {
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
struct Written<'a> {
    role: String,
    content: Content<'a, Part>,
    message: Option<Box<Written<'a>>>,
}

impl Part {
    pub fn new(kind: &str, text: &str) -> Self {
        Self { kind: kind.to_owned(), text: text.to_owned(), ..Self::default() }
    }
}

impl Message {
    pub fn parse(record: &[u8]) -> Result<Self, json::Error> {
        let Written { role, content, message } = json::parse(record)?;
        let Content { text, mut parts } = message.map_or(content, |message| message.content);
        parts.extend(text.present().map(|text| Part::new("text", text)));
        Ok(Self { role, parts })
    }

    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter(|part| part.kind == "text").map(|part| part.text.as_str());
        texts.collect::<Vec<_>>().join("\n")
    }

    /// What the user typed, if this is a prompt.
    pub fn prompt(&self) -> Option<String> {
        let text = Some(self).filter(|message| message.role == "user")?.text();
        let query = text.split_once("<user_query>").and_then(|(_, rest)| Some(rest.rsplit_once("</user_query>")?.0));
        let whole = text.split_once("</timestamp>").map_or(&*text, |(_, rest)| rest);
        query.or((!text.trim_start().starts_with("<user_info>")).then_some(whole)).map(|typed| typed.trim().to_owned())
    }

    /// `number` is the message's position in the chat. It names the calls that have no id.
    pub fn record(self, recorder: &mut Recorder, number: usize) {
        if let Some(prompt) = self.prompt() {
            let images = self.parts.iter().filter(|part| json::is_media(&part.kind)).count();
            recorder.prompt(element(&self.text(), "timestamp").and_then(time), &prompt, images);
        }
        let reply = (self.role == "assistant").then(|| recorder.push(Turn::new(TurnKind::Reply, None, "")));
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
    let east = (hours * 60 + minutes) * if zone.starts_with('-') { -60 } else { 60 };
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
