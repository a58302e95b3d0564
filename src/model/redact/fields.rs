//! Secrets in a tool's structured input, where a name and its value are separate strings.

use serde_json::{Map, Value};

use super::names::{self, Name};
use super::scan::{Scan, range_of};
use super::values::{is_secret, is_secret_member};
use super::{MARK, Redactor, commands};

/// A secret that only the structure around its string gives away.
pub struct FieldSecret<'a> {
    /// The whole string, which is part of the input.
    string: &'a str,
    /// The secret, which is that string or a slice of it.
    pub value: &'a str,
}

pub fn find(input: &Value) -> Vec<FieldSecret<'_>> {
    let mut secrets = Vec::new();
    find_in_value(input, None, &mut secrets);
    secrets
}

/// A copy of `input` with marks for the secrets that its structure gives away. Other strings go through `redact`.
pub fn redact(redactor: &mut Redactor, input: &Value, redact: &mut impl FnMut(&mut Redactor, &str) -> String) -> Value {
    let mut secrets = find(input);
    secrets.sort_by_key(|secret| secret.string.as_ptr());
    copy(redactor, input, &secrets, redact)
}

fn copy(
    redactor: &mut Redactor,
    value: &Value,
    secrets: &[FieldSecret],
    redact: &mut impl FnMut(&mut Redactor, &str) -> String,
) -> Value {
    match value {
        Value::String(text) => match secrets.binary_search_by_key(&text.as_ptr(), |secret| secret.string.as_ptr()) {
            Ok(position) => {
                redactor.removed += 1;
                let flag = &text[..range_of(text, secrets[position].value).start];
                format!("{}{MARK}", redactor.text(flag)).into()
            }
            Err(_) => redact(redactor, text).into(),
        },
        Value::Array(items) => items.iter().map(|item| copy(redactor, item, secrets, redact)).collect(),
        Value::Object(fields) => {
            let mut clean = Map::new();
            for (key, field) in fields {
                clean.insert(redactor.text(key).into_owned(), copy(redactor, field, secrets, redact));
            }
            clean.into()
        }
        other => other.clone(),
    }
}

/// `within` is the secret name of a list or a map that has this value somewhere inside it.
fn find_in_value<'a>(value: &'a Value, within: Option<Name>, secrets: &mut Vec<FieldSecret<'a>>) {
    match value {
        Value::String(text) if within.is_some_and(|name| is_secret_member(name, text)) => secrets.push(whole(text)),
        Value::Array(items) => {
            find_in_arguments(items, secrets);
            for item in items {
                find_in_value(item, within, secrets);
            }
        }
        Value::Object(fields) => find_in_map(fields, within, secrets),
        _ => {}
    }
}

fn find_in_map<'a>(fields: &'a Map<String, Value>, within: Option<Name>, secrets: &mut Vec<FieldSecret<'a>>) {
    for (key, value) in fields {
        let is_content = key.eq_ignore_ascii_case("value") || key == "text";
        let name = if is_content { label(fields).unwrap_or(key) } else { key };
        match value.as_str() {
            Some(text) if is_secret_field(name, text) => secrets.push(whole(text)),
            Some(_) => find_in_value(value, within.filter(|_| !names::is_plain(name)), secrets),
            None if value.is_array() || value.is_object() => {
                find_in_value(value, Name::parse(name).or(within), secrets)
            }
            None => {}
        }
    }
}

/// The name that a record gives its value, or the input of a form that a browser tool types it into.
fn label(fields: &Map<String, Value>) -> Option<&str> {
    let input = ["element", "selector", "label", "name"].iter().filter_map(|key| fields.get(*key)?.as_str());
    let secret_input = input.flat_map(names::names_in).find(|word| word.eq_ignore_ascii_case("password"));
    secret_input.or_else(|| ["name", "key", "Name", "Key"].iter().find_map(|key| fields.get(*key)?.as_str()))
}

/// A list may be a command's arguments.
fn find_in_arguments<'a>(items: &'a [Value], secrets: &mut Vec<FieldSecret<'a>>) {
    let words: Vec<&str> = items.iter().map_while(Value::as_str).collect();
    if words.len() < 2 {
        return;
    }
    for [flag, word] in words.array_windows() {
        if flag.starts_with("--") && !flag.contains(['=', ' ']) && !word.starts_with('-') && is_secret_field(flag, word)
        {
            secrets.push(whole(word));
        }
    }
    let mut line = String::new();
    let mut starts = Vec::new();
    for word in &words {
        starts.push(line.len());
        // A whole script among the arguments is redacted as text, so that only its secrets go.
        line += if word.contains(char::is_whitespace) { "_" } else { word };
        line.push(' ');
    }
    let mut passwords = Vec::new();
    commands::find(&Scan::new(&line), &mut passwords);
    for password in passwords {
        let start = range_of(&line, password).start;
        let position = starts.partition_point(|word_start| *word_start <= start) - 1;
        let string = words[position];
        if let Some(value) = string.get(start - starts[position]..).filter(|value| !value.is_empty()) {
            secrets.push(FieldSecret { string, value });
        }
    }
}

fn whole(string: &str) -> FieldSecret<'_> {
    FieldSecret { string, value: string }
}

fn is_secret_field(name: &str, value: &str) -> bool {
    let is_header =
        ["authorization", "proxy-authorization", "cookie"].iter().any(|header| name.eq_ignore_ascii_case(header));
    (is_header && value.len() >= 8 && !value.contains(['$', '<', '{']) && value != MARK)
        || Name::parse(name).is_some_and(|name| is_secret(name, value))
}
