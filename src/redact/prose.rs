//! Passwords that a sentence gives away.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::values::{has_only_sizes, is_location, is_placeholder, is_version};

const GIVEN: &str = concat!(
    r"(?i-u)(?:pass(?:word|wd|phrase)(?: (?:for|of) \S+)? (?:is|was|to) ",
    r"|(?:passwort|kennwort|wachtwoord|contraseña|mot de passe|senha|hasło|(?:П|п)ароль|密码|密碼|パスワード|비밀번호)",
    r"(?: (?:ist|lautet|is|es|est|é|to|—) |(?:是|为|為|は|는)? ?(?::|：|=)? ?))",
    r#"["'`]?([!#-&(-_a-~]{6,})"#,
);
static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(GIVEN).ok());

pub fn find(text: &str) -> Vec<Range<usize>> {
    let words = PATTERN.iter().flat_map(|pattern| pattern.captures_iter(text.as_bytes()));
    let words = words.filter_map(|found| Some(found.get(1)?.range()));
    let words = words.map(|at| at.start..at.start + text[at].trim_end_matches(['.', ',', ';', ')']).len());
    words.filter(|word| is_made_up(&text[word.clone()])).collect()
}

/// Unlike `required`, `base64-encoded` and `12-character`, which say something about a password.
fn is_made_up(word: &str) -> bool {
    let is_mixed = |part: &str| part.contains(char::is_alphabetic) && !has_only_sizes(part);
    let is_code = word.contains(['(', '[', '=']) || is_location(word) || is_version(word) || is_placeholder(word);
    word.len() >= 6 && !is_code && (word.split('-').any(is_mixed) || word.bytes().all(|byte| byte.is_ascii_digit()))
}
