//! Secrets that can be told only by the name that they are given, in env files, JSON, YAML and code.
//! The work is in telling a value from an expression or a type.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::session::words;

/// The end of a name that may be a secret's, and what assigns to it. The second form is a Kubernetes variable.
const ASSIGNMENT: &str = r#"(?i-u)(?:pass|pwd|secret|token|key|credential|auth)([\w-]{0,40})(?:\\?["']?\]?[ \t]*(?::[ \t]*&?str(?:ing)?[ \t]*=|:=|=>|=|:)|["']?\r?\n[ \t]*value:)[ \t]*"#;
static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(ASSIGNMENT).ok());

const KINDS_OF_KEY: &[&str] = &[
    "api",
    "access",
    "secret",
    "private",
    "auth",
    "signing",
    "encryption",
    "master",
    "license",
    "account",
    "app",
    "client",
    "admin",
    "service",
];
/// After the secret word, these say which secret. Anything else, such as `file` or `type`, says that it is none.
const QUALIFIERS: &[&str] =
    &["base", "value", "prod", "production", "staging", "dev", "test", "live", "old", "new", "b64", "base64", "hex"];

#[derive(Clone, Copy, PartialEq)]
enum Name {
    /// People choose these, so any word may be one.
    Password,
    /// Machines make these. Parsers have tokens too.
    Token,
}

fn classify(name: &str) -> Option<Name> {
    let mut parts = Vec::new();
    for word in name.split(['-', '.']) {
        words::for_each_part(word, |part| {
            parts.push(word[part].trim_end_matches(|it: char| it.is_ascii_digit()).to_lowercase())
        });
    }
    while parts.pop_if(|last| last.is_empty() || QUALIFIERS.contains(&last.as_str())).is_some() {}
    let (last, before) = parts.split_last()?;
    let ends = |endings: &[&str]| endings.iter().any(|ending| last.ends_with(ending));
    match (before.last().map(String::as_str), last.as_str()) {
        _ if ends(&["password", "passwd", "passphrase", "secret"]) => Some(Name::Password),
        // Alone, these are a test's verdict and the shell's directory.
        (Some(_), "pass" | "pwd") => Some(Name::Password),
        (Some(kind), "key") if KINDS_OF_KEY.contains(&kind) => Some(Name::Token),
        (Some(kind), "key")
            if is_shouted(name)
                && !["public", "primary", "foreign", "sort", "cache", "storage", "partition"].contains(&kind) =>
        {
            Some(Name::Token)
        }
        _ => ends(&["token", "apikey", "secretkey", "accesskey", "privatekey", "credential", "credentials"])
            .then_some(Name::Token),
    }
}

fn is_shouted(name: &str) -> bool {
    !name.contains(char::is_lowercase)
}

/// A reference to a secret, or a stand-in for one.
pub fn is_placeholder(value: &str) -> bool {
    const EMPTY: [&str; 8] = ["", "null", "none", "nil", "true", "false", "undefined", "redacted"];
    let variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name.chars().all(|it| it.is_ascii_alphabetic() || it == '_')
    });
    variable
        || ["{{", "<", "%(", "%s", "#{", "[REDACTED"].iter().any(|start| value.starts_with(start))
        || (value.starts_with('{') && value.ends_with('}'))
        || value.chars().all(|character| "*.…xX•".contains(character))
        || EMPTY.contains(&value.to_lowercase().as_str())
}

fn has_digit(value: &str) -> bool {
    value.contains(|character: char| character.is_ascii_digit())
}

/// Whether a value that is certainly a string is a secret. A label such as "Enter your password" is none.
fn is_secret_string(name: &str, kind: Name, value: &str) -> bool {
    let lower = value.to_lowercase();
    let names_itself = ["password", "secret", "token", "key"]
        .iter()
        .any(|word| lower.contains(word) && name.to_lowercase().contains(word));
    let is_label = names_itself && !has_digit(value) && (value.contains(' ') || lower == name.to_lowercase());
    let is_long_enough = match kind {
        Name::Password => value.len() >= 3,
        Name::Token if is_shouted(name) => value.len() >= 6,
        Name::Token => !value.contains(' ') && value.len() >= if has_digit(value) { 6 } else { 12 },
    };
    is_long_enough && !is_label && !is_placeholder(value)
}

pub fn is_secret_field(name: &str, value: &str) -> bool {
    let is_header = name.eq_ignore_ascii_case("authorization") || name.eq_ignore_ascii_case("cookie");
    (is_header && value.len() >= 8 && !value.contains(['$', '<', '{']))
        || classify(name).is_some_and(|kind| is_secret_string(name, kind, value))
}

pub fn find(text: &str) -> Vec<Range<usize>> {
    let is_name = |character: char| character.is_ascii_alphanumeric() || matches!(character, '_' | '-');
    let matches = PATTERN.iter().flat_map(|pattern| pattern.find_iter(text.as_bytes()));
    let secrets = matches.filter_map(|found| {
        let near = &text[text.ceil_char_boundary(found.start().saturating_sub(80))..found.start()];
        let before = near.trim_end_matches(is_name);
        let (start, operator) =
            (found.start() - (near.len() - before.len()), text[found.range()].trim_start_matches(is_name));
        let name = &text[start..found.end() - operator.len()];
        // A line is looked at only so far, or a long one with many names would take quadratic time.
        let rest = &text[found.end()..text.floor_char_boundary(found.end() + 4096)];
        let value = Assignment { before, name, kind: classify(name)?, operator, rest }.value()?;
        Some(found.end() + value.start..found.end() + value.end)
    });
    secrets.collect()
}

struct Assignment<'a> {
    before: &'a str,
    name: &'a str,
    kind: Name,
    operator: &'a str,
    rest: &'a str,
}

impl Assignment<'_> {
    /// Where the secret is in `rest`.
    fn value(&self) -> Option<Range<usize>> {
        let line = self.rest.lines().next()?;
        if let Some(quote) = ["\\\"", "\"", "'", "`"].into_iter().find(|quote| line.starts_with(quote)) {
            let inside = &line[quote.len()..];
            let mut closings = inside.match_indices(quote).map(|(at, _)| at);
            let length = closings.find(|at| !inside[..*at].ends_with('\\'))?;
            // In `prompt("password: ", x)` the quote closes a string.
            let opens = !self.operator.ends_with(' ') || !inside.starts_with([',', ')', ' ', ';']);
            return (opens && is_secret_string(self.name, self.kind, &inside[..length]))
                .then_some(quote.len()..quote.len() + length);
        }
        if matches!(line.trim_end(), "|" | "|-" | ">" | ">-") {
            return self.block(line.len());
        }
        let value = self.bare(line)?;
        (is_secret_string(self.name, self.kind, value) && !value.starts_with(['=', ':', '>'])).then_some(0..value.len())
    }

    /// A YAML block: the lines that are indented as far as the first.
    fn block(&self, header: usize) -> Option<Range<usize>> {
        let body = self.rest[header..].trim_start_matches(['\r', '\n']);
        let (start, indent) = (self.rest.len() - body.len(), body.len() - body.trim_start_matches(' ').len());
        let length: usize = body
            .split_inclusive('\n')
            .take_while(|line| indent > 0 && line.starts_with(&body[..indent]))
            .map(str::len)
            .sum();
        Some(start + indent..start + body[..length].trim_end().len()).filter(|range| !range.is_empty())
    }

    /// A value with no quotes, unless it is code.
    fn bare<'a>(&self, line: &'a str) -> Option<&'a str> {
        let word = line.split([' ', '\t', '"', '\'', '`']).next()?.split("\\n").next()?.trim_end_matches('\\');
        let in_url = self.before.ends_with(['?', '&']);
        if self.operator == "=" && !in_url && (is_shouted(self.name) || self.name.starts_with("--")) {
            let is_call = word
                .split_once(['(', '['])
                .is_some_and(|(callee, _)| callee.contains(['.', '_']) || callee.contains("env"));
            return (!is_call).then(|| word.trim_end_matches([';', ',']));
        }
        let value = word.split(if in_url { &['&', '#', ')'][..] } else { &[',', ';', ')', '}'] }).next()?;
        let is_path = value.split('.').all(|step| {
            step.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
                && step.chars().all(|it| it.is_ascii_alphanumeric() || "_?!".contains(it))
        });
        let is_code = value.contains(['(', '[', '<', '{'])
            || value.contains("::")
            || value.starts_with(['&', '*', '!'])
            || (is_path && value.contains('.') && value.len() < 48);
        let lower = value.to_lowercase();
        let is_variable = is_path
            && ["password", "secret", "token", "key", "passwd"].iter().any(|word| lower.contains(word))
            && !has_digit(value);
        let is_type = [
            "string", "str", "boolean", "bool", "number", "int", "bytes", "any", "text", "object", "unknown",
            "required", "optional",
        ]
        .contains(&lower.as_str());
        let is_random = has_digit(value) && value.len() >= 6;
        // A setting has its line to itself, where prose and arguments go on.
        let lead = self.before.rsplit('\n').next().unwrap_or_default();
        let leads = self.operator.contains('\n')
            || !lead.rsplit('\t').next().unwrap_or(lead).contains(char::is_alphabetic)
            || (self.operator == "=" && !lead.contains(['(', ' ']));
        let after = line[value.len()..].trim_start();
        let is_setting = leads && (after.is_empty() || after.starts_with('#')) && self.operator.trim_end() != " =";
        let is_secret = in_url || is_random || (is_setting && !is_variable) || (!is_path && value.len() >= 12);
        (is_secret && !is_type && (!is_code || (is_setting && !value.starts_with(char::is_alphabetic) && is_random)))
            .then_some(value)
    }
}
