//! Passwords that a sentence gives away.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::values::{has_digit, is_placeholder, is_version};

const GIVEN: &str = concat!(
    r"(?i-u)(?:pass(?:word|wd|phrase)(?: (?:for|of) \S+)? (?:is|was):? ",
    r"|(?:set|changed?) (?:\S+ ){1,2}password to ",
    r"|(?:\b(?:passwort|kennwort|wachtwoord|contraseña|mot de passe|senha|hasło)|(?:П|п)ароль)",
    r"(?: (?:ist|lautet|is|es|est|é|to|—):? | ?: ?)",
    r"|(?:密码|密碼|パスワード|비밀번호)(?:是|为|為|は|는)? ?(?::|：)? ?)",
    r#"["'`]?([!#-&(-_a-~]{6,})"#,
);
static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(GIVEN).ok());

/// Names that have a number, and that come up when passwords are discussed.
const TECHNICAL: &str = "argon2 pbkdf2 md5 sha1 sha2 sha3 sha5 aes1 aes2 base3 base6 utf8 utf1 latin1 oauth2 1password";

pub fn find(text: &str) -> Vec<Range<usize>> {
    let words = PATTERN.iter().flat_map(|pattern| pattern.captures_iter(text.as_bytes()));
    let words = words.filter_map(|found| Some(found.get(1)?.range()));
    let words = words.map(|at| at.start..at.start + text[at].trim_end_matches(['.', ',', ';', ')']).len());
    words.filter(|word| is_made_up(&text[word.clone()])).collect()
}

/// Unlike `required`, `12-character` and `config/db2.yml`, which say something about a password.
fn is_made_up(word: &str) -> bool {
    let (lower, is_mixed) = (word.to_lowercase(), |part: &str| has_digit(part) && part.contains(char::is_alphabetic));
    let is_path = word.split(['.', '/']).skip(1).last().is_some_and(|end| end.starts_with(char::is_alphabetic))
        && word.chars().all(|it| it.is_ascii_alphanumeric() || "._/~-".contains(it));
    let is_variable = word.starts_with('$') && !word.contains(char::is_lowercase);
    let is_code = is_path || is_variable || word.contains(['(', '[']) || is_version(word) || is_placeholder(word);
    word.len() >= 6
        && !is_code
        && !TECHNICAL.split(' ').any(|name| lower.starts_with(name))
        && (word.split('-').any(is_mixed) || word.bytes().all(|byte| byte.is_ascii_digit()))
}
