//! Cursor's transcripts: JSON Lines, and before that plain text.

use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value};

use super::messages::{ChatMessage, ContentPart};
use crate::agents::support::records;
use crate::model::session::Recorder;

pub fn read(path: &Path, recorder: &mut Recorder) -> Result<Vec<ChatMessage>> {
    if path.extension().is_some_and(|extension| extension == "txt") {
        return Ok(from_text(&String::from_utf8_lossy(&records::whole(path)?)));
    }
    let mut messages = Vec::new();
    records::for_each_line(path, recorder, |_, line| {
        messages.push(ChatMessage::parse(line)?);
        Ok(())
    })?;
    Ok(messages)
}

/// A role stands alone on a line, and a marker in brackets opens each block of a reply.
fn from_text(text: &str) -> Vec<ChatMessage> {
    const MARKERS: [(&str, &str); 3] =
        [("[Thinking]", "reasoning"), ("[Tool call]", "tool-call"), ("[Tool result]", "tool-result")];
    let mut messages = Vec::<ChatMessage>::new();
    for line in text.lines() {
        if let Some(role @ ("user" | "assistant")) = line.trim_end().strip_suffix(':') {
            messages.push(ChatMessage { role: role.to_owned(), parts: Vec::new() });
            continue;
        }
        let Some(ChatMessage { role, parts }) = messages.last_mut() else { continue };
        let opened = MARKERS.iter().find_map(|(marker, kind)| Some((*kind, line.strip_prefix(marker)?.trim())));
        // What belongs to a block is indented, so a line at the margin is the reply again.
        let is_indented = line.is_empty() || line.starts_with([' ', '\t']);
        match (opened.filter(|_| role == "assistant"), parts.last_mut()) {
            (Some(("tool-call", name)), _) => {
                parts.push(ContentPart { name: name.to_owned(), ..ContentPart::new("tool-call", "") })
            }
            (Some((kind, rest)), _) => parts.push(ContentPart::new(kind, rest)),
            (None, Some(part)) if part.kind == "text" || part.text.is_empty() || is_indented => {
                if !part.text.is_empty() {
                    part.text.push('\n');
                }
                part.text.push_str(line);
            }
            (None, _) => parts.push(ContentPart::new("text", line)),
        }
    }
    for call in messages.iter_mut().flat_map(|message| &mut message.parts).filter(|part| part.kind == "tool-call") {
        let fields = call.text.lines().filter_map(|line| line.trim().split_once(": "));
        let fields: Map<String, Value> = fields.map(|(name, value)| (name.to_owned(), value.into())).collect();
        call.input = if fields.is_empty() { call.text.trim().into() } else { fields.into() };
    }
    messages
}
