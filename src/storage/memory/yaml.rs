//! Reading and editing a YAML mapping line by line.
//!
//! The earliest `meta.yaml` files were typed by a model and are not valid YAML, with `: ` and ` #` in bare paths. So a
//! file is read as lines of `key: value`, and the lines that nobody sets are kept exactly as they are.

use std::fmt;

use foldhash::HashMap;
use serde::Serialize;
use serde_json::Value;

use crate::model::session::Time;

/// The lines of a file. Keys are compared without regard to case.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Mapping {
    lines: Vec<String>,
}

impl Mapping {
    pub fn parse(text: &str) -> Self {
        Self { lines: text.lines().flat_map(|line| line.split('\r')).map(str::to_owned).collect() }
    }

    /// The lines of a key: its own, and those that are indented or listed under it.
    fn span(&self, key: &str) -> Option<std::ops::Range<usize>> {
        let has_key =
            |line: &String| line.split_once(':').is_some_and(|(name, _)| name.trim_end().eq_ignore_ascii_case(key));
        let start = self.lines.iter().position(has_key)?;
        let continuations = self.lines[start + 1..].iter().take_while(|line| continues(line)).count();
        Some(start..start + 1 + continuations)
    }

    /// The text after the key's colon, still with its quotes.
    pub fn raw(&self, key: &str) -> Option<&str> {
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

    /// Reads a list that is written in flow style, in block style, or as one string with commas.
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

    /// Writes a value as JSON, which is valid YAML and never turns a string into a number. Null removes the key.
    pub fn set(&mut self, key: &str, value: impl Serialize) {
        let line = match serde_json::to_value(value).unwrap_or_default() {
            Value::Null => None,
            value => Some(format!("{key}: {}", flow(&value))),
        };
        self.put(key, line);
    }

    /// Like [`set`](Self::set), but `None` leaves the present value, which may be the user's.
    pub fn set_if_some(&mut self, key: &str, value: Option<impl Serialize>) {
        if let Some(value) = value {
            self.set(key, value);
        }
    }

    /// Takes over a key as it is written in `other`.
    pub fn copy(&mut self, key: &str, other: &Self) {
        self.put(key, other.lines[other.span(key).unwrap_or_default()].to_vec());
    }

    fn put(&mut self, key: &str, lines: impl IntoIterator<Item = String>) {
        let span = self.span(key).unwrap_or(self.lines.len()..self.lines.len());
        self.lines.splice(span, lines);
    }

    /// Applies what `other` has done since `base` to the keys that are unchanged here.
    ///
    /// `accepts_change` picks the keys whose change or removal is applied, and `accepts_addition` picks the new keys
    /// that are appended. Both get the key in lowercase.
    pub fn merge(
        &mut self,
        other: &Self,
        base: &Self,
        accepts_change: impl Fn(&str) -> bool,
        accepts_addition: impl Fn(&str) -> bool,
    ) {
        let base = base.by_key();
        let ours = self.by_key();
        let theirs = other.by_key();
        let mut merged = Vec::new();
        for lines in self.entries() {
            match key_of(lines) {
                Some(key) if accepts_change(&key) && ours.get(&key) == base.get(&key) => {
                    merged.extend_from_slice(theirs.get(&key).copied().unwrap_or_default());
                }
                _ => merged.extend_from_slice(lines),
            }
        }
        for lines in other.entries() {
            let Some(key) = key_of(lines) else { continue };
            if accepts_addition(&key) && !base.contains_key(&key) && !ours.contains_key(&key) {
                merged.extend_from_slice(lines);
            }
        }
        self.lines = merged;
    }

    /// The lines in groups, each of a key or a comment with the lines that continue it.
    fn entries(&self) -> impl Iterator<Item = &[String]> {
        self.lines.chunk_by(|_, next| continues(next))
    }

    fn by_key(&self) -> HashMap<String, &[String]> {
        self.entries().filter_map(|lines| Some((key_of(lines)?, lines))).collect()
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

/// Writes a value on one line, in YAML's flow style.
fn flow(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            let items: Vec<String> = items.iter().map(flow).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(fields) => {
            let fields: Vec<String> =
                fields.iter().map(|(name, value)| format!("\"{name}\": {}", flow(value))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        scalar => escape_for_yaml(&scalar.to_string()),
    }
}

/// YAML forbids or folds some characters that JSON leaves unescaped.
fn escape_for_yaml(json: &str) -> String {
    let mut escaped = String::new();
    for character in json.chars() {
        if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
        {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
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
    if value.starts_with('"')
        && let Some(Ok(text)) = serde_json::Deserializer::from_str(value).into_iter::<String>().next()
    {
        return text;
    }
    if let Some(rest) = value.strip_prefix('\'')
        && let Some((text, _)) = rest.rsplit_once('\'')
    {
        return text.replace("''", "'");
    }
    value.to_owned()
}

impl fmt::Display for Mapping {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(formatter, "{line}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bare_values_are_taken_as_they_stand() {
        let yaml =
            Mapping::parse("session_id: 12e345\nproject_path: /work/a: b #1\nAgent: 'it''s' # note\nended_at: null");
        let read = ["session_id", "project_path", "agent", "ended_at"].map(|key| yaml.text(key));
        assert_eq!(read, [Some("12e345".into()), Some("/work/a: b #1".into()), Some("it's".into()), None]);
    }

    #[test]
    fn any_line_end_ends_a_line() {
        assert_eq!(Mapping::parse("a: 1\rb: 2\r\nc: 3\n").to_string(), "a: 1\nb: 2\nc: 3\n");
    }

    #[test]
    fn tags_are_read_in_every_shape() {
        for text in [
            "tags: [\"a\", \"7\"]",
            "tags: [a, 7, null] # mine",
            "tags: \"a, 7\"",
            "tags:\n  - a  # mine\n  - 7\nnext: 1",
        ] {
            assert_eq!(Mapping::parse(text).list("tags"), ["a", "7"], "{text}");
        }
        assert!(
            Mapping::parse("tags: null").list("tags").is_empty()
                && Mapping::parse("tags: {\"a\": 1}").list("tags").is_empty()
        );
    }

    #[test]
    fn brackets_commas_and_quotes_in_an_item_read_back() {
        let models = ["claude-opus-5-6[1m]", "a, b", "say \"]\" # now", "it's"];
        let mut yaml = Mapping::default();
        yaml.set("models", models);
        assert_eq!(yaml.list("models"), models);
        for text in ["a: [opus[1m], 'it''s, #1'] # mine", "a:\n- opus[1m] # mine\n- 'it''s, #1' # mine"] {
            assert_eq!(Mapping::parse(text).list("a"), ["opus[1m]", "it's, #1"], "{text}");
        }
    }

    #[test]
    fn setting_keeps_other_lines_and_keeps_text_text() {
        let mut yaml = Mapping::parse("# mine\ntags:\n- old\nrating: 5\nretry: true");
        yaml.set("tags", ["new"]);
        yaml.set("retry", None::<bool>);
        yaml.set("branch", "a\"\nagent: x\u{85}");
        assert_eq!(yaml.to_string(), "# mine\ntags: [\"new\"]\nrating: 5\nbranch: \"a\\\"\\nagent: x\\u0085\"\n");
        assert_eq!(Mapping::parse(&yaml.to_string()).text("branch").unwrap(), "a\"\nagent: x\u{85}");
    }
}
