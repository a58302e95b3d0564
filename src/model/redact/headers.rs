//! HTTP headers that carry credentials.

use super::names::{self, is_name_character};
use super::randomness::looks_random;
use super::scan::{self, Keywords, Scan};
use super::tokens::is_id;
use super::values::{has_digit, is_placeholder, is_uuid};
use super::word_list::WordList;

const MAX_HEADER_BYTES: usize = 8192;

static HEADERS: Keywords =
    Keywords::new(&["authorization", "bearer ", "cookie", "sessionid=", "sessid=", "session=", ".sid="]);
static SCHEMES: WordList = WordList::new("bearer basic token digest negotiate ntlm apikey api-key bot oauth ssws");

pub fn find<'a>(scan: &Scan<'a>, secrets: &mut Vec<&'a str>) {
    let mut done = 0;
    for (word, range) in HEADERS.find(scan) {
        if range.start < done {
            continue;
        }
        let rest = scan::after(scan.text, range.end, MAX_HEADER_BYTES);
        let secret = match word {
            "authorization" => header_value(rest).and_then(authorization),
            "cookie" => header_value(rest).and_then(cookies),
            "bearer " => {
                Some(credentials(rest)).filter(|token| token.len() >= 16 && (has_digit(token) || looks_random(token)))
            }
            _ => {
                // The value may have further names in it, which need no second look.
                let value = credentials(rest);
                done = range.end + value.len();
                Some(value).filter(|value| is_session_cookie(value))
            }
        };
        if let Some(secret) = secret.filter(|secret| !is_placeholder(secret)) {
            done = scan::range_of(scan.text, secret).end;
            secrets.push(secret);
        }
    }
}

/// The text from the header's value on. The name may be a key in JSON, an argument in code or the `name` of a record.
fn header_value(after_name: &str) -> Option<&str> {
    let is_quote = |character| matches!(character, '\\' | '"' | '\'' | '`');
    let rest = after_name.trim_start_matches(|character| is_quote(character) || character == ']' || character == ' ');
    let rest = rest.strip_prefix("=>").or_else(|| rest.strip_prefix([':', '=', ',']))?;
    let rest = rest.trim_start_matches(|character| is_quote(character) || character == ' ' || character == '[');
    match rest.strip_prefix("value") {
        Some(field) => {
            Some(field.trim_start_matches(|character| is_quote(character) || character == ':' || character == ' '))
        }
        None => Some(rest),
    }
}

fn credentials(text: &str) -> &str {
    let is_end = |character: char| !is_name_character(character) && !".~+/=:%|".contains(character);
    scan::until(text, is_end).trim_end_matches(['.', ':', '|'])
}

fn authorization(value: &str) -> Option<&str> {
    let first = credentials(value);
    if first.len() >= 8 && has_digit(first) && !first.starts_with("AWS4") {
        return Some(first);
    }
    let second = credentials(value[first.len()..].strip_prefix(' ')?.trim_start_matches(' '));
    let is_known_scheme = SCHEMES.contains(&first.to_ascii_lowercase());
    let is_word =
        second == "base64" || (second.bytes().all(|byte| byte.is_ascii_lowercase()) && names::has_secret_word(second));
    ((is_known_scheme && second.len() >= 4 && !is_word) || looks_random(second)).then_some(second)
}

/// All pairs of a `Cookie` header, since nothing says which of them is the login.
pub fn cookies(value: &str) -> Option<&str> {
    let name = scan::until(value, |character| !is_name_character(character) && character != '.');
    let content = value[name.len()..].strip_prefix('=').filter(|_| !name.is_empty())?;
    let content = scan::until(content, |character| "\r\n\"'`\\".contains(character)).trim_end();
    (content.len() >= 6 && !is_placeholder(content)).then_some(&value[..name.len() + 1 + content.len()])
}

/// Whether this is the value of a cookie such as `JSESSIONID`. Agents' own session ids are UUIDs, and stay.
fn is_session_cookie(value: &str) -> bool {
    value.len() >= 20 && looks_random(value) && !is_id(value) && !is_uuid(value)
}
