//! Secrets in a tool's structured input, where a name and its value are separate strings.

use serde_json::{Map, Value};

use super::assignments::is_secret_member;
use super::names::{self, Name};
use super::values::is_secret;
use super::{MARK, Redactor, commands};

pub struct Walk<'a, F> {
    pub redactor: &'a mut Redactor,
    pub redact: &'a mut F,
}

impl<F: FnMut(&mut Redactor, &str) -> String> Walk<'_, F> {
    /// `within` is the secret name of a list or a map that has this value somewhere inside it.
    pub fn value(&mut self, value: &Value, within: Option<Name>) -> Value {
        match value {
            Value::String(text) if within.is_some_and(|name| is_secret_member(name, text)) => self.mark(),
            Value::String(text) => (self.redact)(self.redactor, text).into(),
            Value::Array(items) => self.list(items, within),
            Value::Object(fields) => self.map(fields, within),
            other => other.clone(),
        }
    }

    fn map(&mut self, fields: &Map<String, Value>, within: Option<Name>) -> Value {
        let label = ["name", "key", "Name", "Key"].iter().find_map(|key| fields.get(*key)?.as_str());
        let field = |(key, value): (&String, &Value)| {
            let name = label.filter(|_| key.eq_ignore_ascii_case("value")).unwrap_or(key);
            let value = match value.as_str() {
                Some(text) if is_secret_field(name, text) => self.mark(),
                Some(_) => self.value(value, within.filter(|_| !names::is_plain(name))),
                None => self.value(value, Name::parse(name).or(within)),
            };
            (self.redactor.text(key).into_owned(), value)
        };
        Value::Object(fields.iter().map(field).collect())
    }

    /// A list may be a command's arguments.
    fn list(&mut self, items: &[Value], within: Option<Name>) -> Value {
        let words: Vec<_> = items.iter().map(|item| item.as_str().unwrap_or_default()).collect();
        // A whole script among the arguments is redacted as text, so that only its secrets go.
        let simple: Vec<_> =
            words.iter().map(|word| if word.contains(char::is_whitespace) { "_" } else { word }).collect();
        let passwords = commands::find(&simple.join(" "));
        let mut starts: Vec<_> = passwords.iter().map(|password| password.start).collect();
        starts.sort_unstable();
        let (mut clean, mut start) = (Vec::new(), 0);
        for (at, item) in items.iter().enumerate() {
            let (word, end) = (words[at], start + simple[at].len());
            let flag = words[..at].last().filter(|flag| flag.starts_with("--") && !flag.contains(['=', ' ']));
            let follows_flag = flag.is_some_and(|flag| !word.starts_with('-') && is_secret_field(flag, word));
            clean.push(match starts.get(starts.partition_point(|it| *it < start)).filter(|it| **it < end) {
                _ if follows_flag => self.mark(),
                Some(password) => {
                    self.redactor.removed += 1;
                    format!("{}{MARK}", &simple[at][..password - start]).into()
                }
                None => self.value(item, within),
            });
            start = end + 1;
        }
        clean.into()
    }

    fn mark(&mut self) -> Value {
        self.redactor.removed += 1;
        MARK.into()
    }
}

fn is_secret_field(name: &str, value: &str) -> bool {
    let is_header = ["authorization", "proxy-authorization", "cookie"].iter().any(|it| name.eq_ignore_ascii_case(it));
    (is_header && value.len() >= 8 && !value.contains(['$', '<', '{']))
        || Name::parse(name).is_some_and(|name| is_secret(name, value))
}
