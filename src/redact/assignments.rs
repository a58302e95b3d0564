//! Secrets that can be told only by the name that they are given, in env files, JSON, YAML, XML, commands and code.
//! This finds the names and the extent of their values.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::bare;
use super::names::{self, Kind, Name, is_shouted};
use super::values::{has_digit, is_commit_or_uuid, is_secret, looks_random};

/// The end of a name that may be a secret's, and what leads to its value.
const ASSIGNMENT: &str = concat!(
    r"(?i-u)(?:pass|pw|secret|token|key|cred|auth|pat\b|pat_|jwt|salt)[\w-]*(?:",
    // Markdown: a bold label, or a table's cell.
    r"\*\*:|:\*\*|`? +\| |",
    r#"\\?["']?\]?[ \t]*(?::[ \t]*&?str(?:ing)?[ \t]*=|:=|=>|=|:)"#,
    // The name is itself a value, as in a Kubernetes variable.
    r#"|\\?["']?,?\s+value[:=]|\\?["'],\s*\\?["']value\\?["'] ?:"#,
    r#"|\\?["'],|>| is | )[ \t]*"#,
);
static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(ASSIGNMENT).ok());

/// A value is looked for only so many bytes and so many names ahead, which keeps the time linear.
const MOST_BYTES: usize = 4096;
const MOST_NAMES: usize = 32;

const QUOTES: [&str; 6] = ["\"\"\"", "'''", "\\\"", "\"", "'", "`"];

pub fn find(text: &str) -> Vec<Range<usize>> {
    let is_name = |character: char| character.is_ascii_alphanumeric() || matches!(character, '_' | '-');
    let matches: Vec<_> = PATTERN.iter().flat_map(|pattern| pattern.find_iter(text.as_bytes())).collect();
    let mut secrets = Vec::new();
    for (number, found) in matches.iter().enumerate() {
        let near = &text[text.ceil_char_boundary(found.start().saturating_sub(80))..found.start()];
        let (before, operator) = (near.trim_end_matches(is_name), text[found.range()].trim_start_matches(is_name));
        let name = &text[found.start() - (near.len() - before.len())..found.end() - operator.len()];
        // A longer one is encoded data that happens to spell a word.
        let Some(name) = Some(name).filter(|name| name.len() <= 100).and_then(Name::parse) else { continue };
        let horizon = matches.get(number + MOST_NAMES).map_or(text.len(), |later| later.start());
        let rest = &text[found.end()..text.floor_char_boundary(horizon.min(found.end() + MOST_BYTES))];
        let values = Assignment { before, name, operator, rest }.in_context().secrets();
        secrets.extend(values.into_iter().map(|value| shift(value, found.end())));
    }
    secrets
}

fn shift(range: Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}

#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    pub before: &'a str,
    pub name: Name<'a>,
    pub operator: &'a str,
    pub rest: &'a str,
}

impl<'a> Assignment<'a> {
    /// Settles the names that mean different things in different places.
    fn in_context(mut self) -> Self {
        if self.name.text.eq_ignore_ascii_case("pwd") && self.before.ends_with(';') {
            self.name.kind = Kind::Password;
        } else if self.name.text == "PASS" && self.operator.starts_with(':') {
            self.name = self.name.doubted();
        }
        self
    }

    /// Where the secrets are in `rest`.
    fn secrets(self) -> Vec<Range<usize>> {
        let line = self.rest.lines().next().unwrap_or_default();
        let secret = match self.operator.trim() {
            "" | "is" => self.next_word(line),
            ">" => self.element(line),
            "|" | "` |" => self.cell(line),
            operator if operator.ends_with(',') => self.next_argument(),
            _ if QUOTES.iter().any(|quote| line.starts_with(quote)) => self.quoted(),
            _ if matches!(line.trim_end(), "|" | "|-" | ">" | ">-") => self.block(line.len()),
            _ if line.is_empty() => return self.below(),
            _ if line.starts_with(['[', '{']) => {
                let mut secrets = self.members(self.bracketed());
                secrets.extend(bare::value(self, line).map(|value| 0..value.len()));
                return secrets;
            }
            _ => bare::value(self, line).map(|value| 0..value.len()),
        };
        Vec::from_iter(secret)
    }

    /// What precedes the name on its line.
    pub fn lead(self) -> &'a str {
        self.before.rsplit('\n').next().unwrap_or_default()
    }

    fn quoted(self) -> Option<Range<usize>> {
        let quote = QUOTES.into_iter().find(|quote| self.rest.starts_with(quote))?;
        let inside = &self.rest[quote.len()..];
        let inside = if quote.len() == 3 { inside } else { inside.lines().next()? };
        let closing = inside.match_indices(quote).map(|(at, _)| at).find(|at| !inside[..*at].ends_with('\\'));
        // The text may have been cut before the closing quote.
        let length = closing.or_else(|| (looks_random(inside) && !inside.contains(' ')).then_some(inside.len()))?;
        // In `prompt("password: ", x)` the quote closes a string, and in Markdown a code span.
        let closes = (self.operator.ends_with(' ') && inside.starts_with([',', ')', ' ', ';']))
            || (self.operator == ":" && quote == "`")
            || (self.before.ends_with(quote) && !self.operator.contains(quote) && !looks_random(&inside[..length]));
        (!closes && is_secret(self.name, &inside[..length])).then_some(quote.len()..quote.len() + length)
    }

    /// `ENV API_KEY value` and `--token value`. Prose has this form too, and there the value must speak for itself.
    fn next_word(self, line: &str) -> Option<Range<usize>> {
        let unquoted = line.trim_start_matches(['"', '\'', '`']);
        let start = line.len() - unquoted.len();
        let word = unquoted.split([' ', '\t', '"', '\'', '`', '\\']).next()?.trim_end_matches(['.', ',', ';', ')']);
        let is_variable = is_shouted(self.name.text) && ["ENV ", "setenv "].iter().any(|it| self.before.ends_with(it));
        let is_given = is_variable || (self.name.is_flag() && has_digit(word) && !word.starts_with('-'));
        if is_given && start > 0 {
            return self.quoted();
        }
        let speaks = || match (self.name.is_certain(), self.name.text.contains(['_', '-'])) {
            _ if !looks_random(word) || word.trim_end_matches('=').contains(['=', '(', ':']) => false,
            (true, true) => true,
            (false, false) => false,
            _ => !is_commit_or_uuid(word),
        };
        ((is_given || speaks()) && is_secret(self.name, word)).then_some(start..start + word.len())
    }

    /// A cell of a table more often describes its neighbor than holds its value.
    fn cell(self, line: &str) -> Option<Range<usize>> {
        let cell = line.split_once(" |")?.0.trim_end();
        let value = cell.trim_matches('`');
        let is_word =
            value.len() >= 8 && has_digit(value) && value.contains(char::is_alphabetic) && !value.contains([' ', '(']);
        let start = cell.len() - cell.trim_start_matches('`').len();
        let is_given = is_word && self.name.is_certain() && self.lead().trim_start().starts_with('|');
        (is_given && is_secret(self.name, value)).then_some(start..start + value.len())
    }

    /// `<password>value</password>`
    fn element(self, line: &str) -> Option<Range<usize>> {
        let (value, after) = line.split_once("</")?;
        (after.starts_with(self.name.text) && is_secret(self.name, value)).then_some(0..value.len())
    }

    /// `define('DB_PASSWORD', 'value')` and `["--password", "value"]`, but not a list of names.
    fn next_argument(self) -> Option<Range<usize>> {
        let is_first = self.before.trim_end_matches(['"', '\'', '\\']).ends_with('(');
        let is_given = self.name.is_flag() || (is_first && is_shouted(self.name.text));
        let secret = Self { name: if is_given { self.name } else { self.name.doubted() }, ..self }.quoted()?;
        let value = &self.rest[secret.clone()];
        let is_name = value.starts_with('-') || (is_shouted(value) && value.contains('_'));
        (!is_name && (is_given || !is_commit_or_uuid(value))).then_some(secret)
    }

    /// A YAML block of text.
    fn block(self, header: usize) -> Option<Range<usize>> {
        let body = self.indented(header, 0);
        let text = &self.rest[body.clone()];
        let is_secret = self.name.is_certain() || text.lines().next().is_some_and(|line| is_secret(self.name, line));
        (is_secret && !text.is_empty()).then_some(body)
    }

    /// The lines after `header` that are indented as far as the first, if that is further than `outer`.
    fn indented(self, header: usize, outer: usize) -> Range<usize> {
        let body = self.rest[header..].trim_start_matches(['\r', '\n']);
        let (start, indent) = (self.rest.len() - body.len(), body.len() - body.trim_start_matches(' ').len());
        // YAML need not indent a list.
        let margin = if indent == outer && body[indent..].starts_with("- ") { indent + 2 } else { indent };
        let lines = body.split_inclusive('\n').take_while(|line| margin > outer && line.starts_with(&body[..margin]));
        let end = start + body[..lines.map(str::len).sum()].trim_end().len();
        (start + indent).min(end)..end
    }

    /// The value starts on the next line.
    fn below(self) -> Vec<Range<usize>> {
        let rest = self.rest.trim_start();
        let is_key = rest.lines().next().is_some_and(|line| line.contains("\":") || line.contains("':"));
        let outer = self.lead().len() - self.lead().trim_start_matches([' ', '-']).len();
        let body = self.indented(0, outer);
        let may_continue = !body.is_empty() || self.operator.contains('"');
        match (Self { rest, ..self }).quoted().filter(|_| may_continue && !is_key && !rest.starts_with("\"\"\"")) {
            Some(secret) => vec![shift(secret, self.rest.len() - rest.len())],
            None => self.members(body),
        }
    }

    fn bracketed(self) -> Range<usize> {
        let mut depth = 0;
        let closing = self.rest.bytes().position(|byte| {
            depth += i32::from(matches!(byte, b'[' | b'{')) - i32::from(matches!(byte, b']' | b'}'));
            depth == 0
        });
        0..closing.unwrap_or(self.rest.len())
    }

    /// The random words in a list or a map of secrets.
    fn members(self, body: Range<usize>) -> Vec<Range<usize>> {
        let (mut secrets, mut start, mut label) = (Vec::new(), body.start, "");
        for word in self.rest[body].split([' ', '\t', '\r', '\n', '"', '\'', '\\', ',', '[', ']', '{', '}']) {
            let range = start..start + word.len();
            start = range.end + 1;
            let after = &self.rest[range.end..];
            if word.len() > 1 && (word.ends_with(':') || after.starts_with("\":") || after.starts_with("\\\":")) {
                label = word.trim_end_matches(':');
            } else if is_secret_member(self.name, word) && !names::is_plain(label) {
                secrets.push(range);
            }
        }
        secrets
    }
}

/// Whether a string somewhere inside a secret-named list or map is a secret.
pub fn is_secret_member(name: Name, value: &str) -> bool {
    let is_digest = ["sha1-", "sha256", "sha384", "sha512"].iter().any(|start| value.starts_with(start));
    value.len() >= 12
        && !is_digest
        && !value.contains(['(', '|', '?'])
        && !is_commit_or_uuid(value)
        && is_secret(name.doubted(), value)
}
