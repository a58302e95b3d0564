//! `meta.yaml`. The earliest ones were typed by a model and are not valid YAML, with `: ` and ` #` in bare paths, so
//! the file is read as lines of `key: value`. Lines that we do not know are kept as they are.

use std::fmt;
use std::path::Path;

use foldhash::HashMap;
use serde::Serialize;
use serde_json::Value;

use super::record::META;
use crate::model::session::{Time, Tokens};
use crate::platform::files;
use crate::platform::limits;

/// Those that a save writes. They describe one state of a session, so a merge takes them all from one side.
const SAVED_KEYS: &str = "format_version session_id session_id_short agent project_path project_name started_at ended_at \
    is_final snapshot_count tags title machine project_root remote branch models usage parent parent_relation turn_count \
    conversation summarizer retry content written";

#[derive(Debug, Default, Clone, PartialEq)]
pub struct Meta {
    lines: Vec<String>,
}

impl Meta {
    /// Records with no version are the Everywhere plugin's.
    pub const FORMAT_VERSION: u64 = 1;

    /// That of the record in a folder. Empty if it cannot be read.
    pub fn read(folder: &Path) -> Self {
        Self::parse(&files::try_read_text(&folder.join(META), limits::SETTINGS).unwrap_or_default())
    }

    pub fn parse(text: &str) -> Self {
        Self { lines: text.lines().flat_map(|line| line.split('\r')).map(str::to_owned).collect() }
    }

    /// The lines of a key: its own, and those that are indented or listed under it.
    fn span(&self, key: &str) -> Option<std::ops::Range<usize>> {
        let names =
            |line: &String| line.split_once(':').is_some_and(|(name, _)| name.trim_end().eq_ignore_ascii_case(key));
        let start = self.lines.iter().position(names)?;
        Some(start..start + 1 + self.lines[start + 1..].iter().take_while(|line| continues(line)).count())
    }

    fn raw(&self, key: &str) -> Option<&str> {
        Some(self.lines[self.span(key)?.start].split_once(':')?.1.trim())
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.raw(key).map(unquote).filter(|text| !matches!(text.as_str(), "" | "null" | "~"))
    }

    pub fn time(&self, key: &str) -> Option<Time> {
        let text = self.text(key)?;
        Time::parse(&text)
            .or_else(|| Time::parse(&format!("{text}Z")))
            .or_else(|| Time::parse(&format!("{text}T00:00:00Z")))
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.text(key)?.parse().ok()
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.text(key).is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }

    /// In flow style, in block style, or as one string.
    pub fn list(&self, key: &str) -> Vec<String> {
        let Some(span) = self.span(key) else { return Vec::new() };
        let first = self.text(key).unwrap_or_default();
        let flow = if first.starts_with('{') { Vec::new() } else { flow_items(&first) };
        let block = self.lines[span].iter().skip(1).filter_map(|line| line.trim().strip_prefix("- "));
        let block = block.map(str::trim).map(|item| match quoted_length(item) {
            Some(length) => &item[..length],
            None => item.split(" #").next().unwrap_or(item),
        });
        flow.into_iter()
            .chain(block)
            .map(|item| unquote(item.trim()))
            .filter(|item| !item.is_empty() && item != "null")
            .collect()
    }

    pub fn tokens(&self) -> Option<Tokens> {
        serde_json::from_str(self.raw("usage")?).ok()
    }

    /// When the session last had a turn. The plugin only noted when it wrote the record.
    pub fn activity(&self) -> Option<Time> {
        self.time("ended_at").or_else(|| self.time("started_at"))
    }

    /// Values are written as JSON, which is YAML too, and in which text stays text. Null removes the key.
    pub fn set(&mut self, key: &str, value: impl Serialize) {
        let line = match serde_json::to_value(value).unwrap_or_default() {
            Value::Null => None,
            value => Some(format!("{key}: {}", flow(&value))),
        };
        self.put(key, line);
    }

    /// Like [`set`](Self::set), but null leaves what is there, which may be the user's.
    pub fn offer(&mut self, key: &str, value: Option<impl Serialize>) {
        value.into_iter().for_each(|value| self.set(key, value));
    }

    /// Takes over a key as it is written in `other`.
    pub fn copy(&mut self, key: &str, other: &Self) {
        self.put(key, other.lines[other.span(key).unwrap_or_default()].to_vec());
    }

    fn put(&mut self, key: &str, lines: impl IntoIterator<Item = String>) {
        let span = self.span(key).unwrap_or(self.lines.len()..self.lines.len());
        self.lines.splice(span, lines);
    }

    /// Takes over what `other` has done since `base` to keys of the user's that are still as they were, and the keys
    /// that it has added, but for those that a save may remove.
    pub fn adopt_keys(&mut self, other: &Self, base: &Self) {
        let (base, theirs, own) = (base.keys(), other.keys(), self.keys());
        let is_users = |key: &String| !SAVED_KEYS.split_whitespace().any(|saved| saved == key);
        let is_adopted = |key: &String| match base.get(key) {
            Some(old) => is_users(key) && own.get(key) == Some(old),
            None => key != "retry" && !own.contains_key(key),
        };
        let mut merged = Vec::new();
        for lines in self.lines.chunk_by(|_, next| continues(next)) {
            let adopted = key_of(lines).filter(is_adopted).map(|key| theirs.get(&key).copied().unwrap_or_default());
            merged.extend_from_slice(adopted.unwrap_or(lines));
        }
        let is_new = |lines: &&[String]| key_of(lines).is_some_and(|key| !base.contains_key(&key) && is_adopted(&key));
        merged.extend(other.lines.chunk_by(|_, next| continues(next)).filter(is_new).flatten().cloned());
        self.lines = merged;
    }

    fn keys(&self) -> HashMap<String, &[String]> {
        self.lines.chunk_by(|_, next| continues(next)).filter_map(|lines| Some((key_of(lines)?, lines))).collect()
    }
}

fn key_of(lines: &[String]) -> Option<String> {
    let first = lines.first().filter(|first| !continues(first) && !first.starts_with('#'))?;
    Some(first.split_once(':')?.0.trim_end().to_ascii_lowercase())
}

/// Whether a line belongs to the key above it.
fn continues(line: &str) -> bool {
    line.starts_with([' ', '\t', '-'])
}

fn flow(value: &Value) -> String {
    let joined = |items: Vec<String>| items.join(", ");
    match value {
        Value::Array(items) => format!("[{}]", joined(items.iter().map(flow).collect())),
        Value::Object(fields) => format!(
            "{{{}}}",
            joined(fields.iter().map(|(name, value)| format!("\"{name}\": {}", flow(value))).collect())
        ),
        // YAML forbids or folds some characters that JSON leaves raw.
        other => other.to_string().chars().fold(String::new(), |mut text, character| {
            match character.is_control()
                || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
            {
                true => text.push_str(&format!("\\u{:04x}", u32::from(character))),
                false => text.push(character),
            }
            text
        }),
    }
}

/// The items of `[a, "b, c"]`, or of `a, b`, still with their quotes.
fn flow_items(list: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let mut rest = list.trim_start_matches('[');
    loop {
        rest = rest.trim_start();
        let quoted = quoted_length(rest).unwrap_or(0);
        let end = quoted + bare_length(&rest[quoted..]);
        items.push(&rest[..end]);
        match rest[end..].strip_prefix(',') {
            Some(next) => rest = next,
            None => return items,
        }
    }
}

/// How many bytes of a text come before the comma or bracket that ends an item. Brackets in pairs are part of it.
fn bare_length(text: &str) -> usize {
    let mut depth = 0;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b',' | b']' if depth == 0 => return at,
            b'[' => depth += 1,
            b']' => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

/// The length of the quoted string that a text starts with, both quotes included.
fn quoted_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let quote = *bytes.first().filter(|byte| matches!(byte, b'"' | b'\''))?;
    let mut at = 1;
    while at < bytes.len() {
        let is_escape = if quote == b'"' { bytes[at] == b'\\' } else { bytes[at..].starts_with(b"''") };
        if !is_escape && bytes[at] == quote {
            return Some(at + 1);
        }
        at += if is_escape { 2 } else { 1 };
    }
    None
}

fn unquote(value: &str) -> String {
    let double = || serde_json::Deserializer::from_str(value).into_iter::<String>().next()?.ok();
    let single = || Some(value.strip_prefix('\'')?.rsplit_once('\'')?.0.replace("''", "'"));
    value.starts_with('"').then(double).flatten().or_else(single).unwrap_or_else(|| value.to_owned())
}

impl fmt::Display for Meta {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(formatter, "{line}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bare_values_are_taken_as_they_stand() {
        let meta =
            Meta::parse("session_id: 12e345\nproject_path: /work/a: b #1\nAgent: 'it''s' # note\nended_at: null");
        let read = ["session_id", "project_path", "agent", "ended_at"].map(|key| meta.text(key));
        assert_eq!(read, [Some("12e345".into()), Some("/work/a: b #1".into()), Some("it's".into()), None]);
    }

    #[test]
    fn any_line_end_ends_a_line() {
        assert_eq!(Meta::parse("a: 1\rb: 2\r\nc: 3\n").to_string(), "a: 1\nb: 2\nc: 3\n");
    }

    #[test]
    fn tags_are_read_in_every_shape() {
        for text in [
            "tags: [\"a\", \"7\"]",
            "tags: [a, 7, null] # mine",
            "tags: \"a, 7\"",
            "tags:\n  - a  # mine\n  - 7\nnext: 1",
        ] {
            assert_eq!(Meta::parse(text).list("tags"), ["a", "7"], "{text}");
        }
        assert!(
            Meta::parse("tags: null").list("tags").is_empty()
                && Meta::parse("tags: {\"a\": 1}").list("tags").is_empty()
        );
    }

    #[test]
    fn brackets_commas_and_quotes_in_an_item_read_back() {
        let models = ["claude-opus-5-6[1m]", "a, b", "say \"]\" # now", "it's"];
        let mut meta = Meta::default();
        meta.set("models", models);
        assert_eq!(meta.list("models"), models);
        for text in ["a: [opus[1m], 'it''s, #1'] # mine", "a:\n- opus[1m] # mine\n- 'it''s, #1' # mine"] {
            assert_eq!(Meta::parse(text).list("a"), ["opus[1m]", "it's, #1"], "{text}");
        }
    }

    #[test]
    fn setting_keeps_other_lines_and_keeps_text_text() {
        let mut meta = Meta::parse("# mine\ntags:\n- old\nrating: 5\nretry: true");
        meta.set("tags", ["new"]);
        meta.set("retry", None::<bool>);
        meta.set("branch", "a\"\nagent: x\u{85}");
        assert_eq!(meta.to_string(), "# mine\ntags: [\"new\"]\nrating: 5\nbranch: \"a\\\"\\nagent: x\\u0085\"\n");
        assert_eq!(Meta::parse(&meta.to_string()).text("branch").unwrap(), "a\"\nagent: x\u{85}");
    }
}
