//! Passwords that a sentence gives away.

use super::quotes;
use super::scan::{self, Keywords, Scan};
use super::values::{app_password, is_plain_password, looks_like_password};

static WORDS: Keywords = Keywords::new(&[
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "passwort",
    "kennwort",
    "wachtwoord",
    "contraseña",
    "mot de passe",
    "senha",
    "hasło",
    "пароль",
    "Пароль",
    "密码",
    "密碼",
    "パスワード",
    "비밀번호",
]);

/// What may stand between a word for password and the password, in languages other than English.
const FOREIGN_LINKS: [&str; 17] =
    [" ist", " lautet", " is", " est", " es", " é", " to", " —", " :", ":", "：", "是", "为", "為", "は", "는", " -"];

pub fn find<'a>(scan: &Scan<'a>, secrets: &mut Vec<&'a str>) {
    for (word, range) in WORDS.find(scan) {
        let rest = scan::first_line(scan::after(scan.text, range.end, 200));
        let given = if matches!(word, "password" | "passwd" | "passphrase" | "passcode") {
            after_english_link(scan::before(&scan.lower, range.start, 40), rest)
        } else if word.is_ascii() && !scan::starts_word(scan.text, range.start) {
            None
        } else {
            let linked = FOREIGN_LINKS.iter().find_map(|link| rest.strip_prefix(link));
            // Chinese, Japanese and Korean need no word between them.
            linked.or_else(|| word.starts_with(['密', 'パ', '비']).then_some(rest))
        };
        secrets.extend(given.and_then(password_at));
    }
}

/// The text after "is", "was" or "to", as in "the password for the admin user is" and "set the password to".
fn after_english_link<'a>(before: &str, rest: &'a str) -> Option<&'a str> {
    const MAX_WORDS_BETWEEN: usize = 6;
    let is_set = ["set ", "change ", "changed ", "update ", "updated "].iter().any(|verb| before.contains(verb));
    let mut words = rest.strip_prefix(' ')?.split(' ').take(MAX_WORDS_BETWEEN).peekable();
    let has_owner =
        words.peek().is_some_and(|word| matches!(*word, "for" | "of" | "on" | "has" | "reset" | "changed" | "set"));
    for word in words {
        let link = word.trim_end_matches(':');
        if matches!(link, "is" | "was") || (link == "to" && (is_set || has_owner)) || (has_owner && word.ends_with(':'))
        {
            let after = &rest[scan::range_of(rest, word).end..];
            // A longer sentence may end in it, as in "the password is generated for root: …".
            if let Some((words, value)) = after.split_once(": ")
                && words.split(' ').count() <= MAX_WORDS_BETWEEN
                && password_at(after).is_none()
            {
                return Some(value);
            }
            return Some(after.strip_prefix(" now").or_else(|| after.strip_prefix(" still")).unwrap_or(after));
        }
        if !has_owner {
            // Quotes alone may give it, as in "with password `hunter2`".
            return word.starts_with(['"', '\'', '`']).then_some(rest);
        }
    }
    None
}

fn password_at(text: &str) -> Option<&str> {
    // Words in quotes are a passphrase.
    if let Some(("\"", phrase)) = quotes::string(text.trim_start())
        && phrase.contains(' ')
        && is_plain_password(phrase)
        && phrase.starts_with(char::is_lowercase)
    {
        return Some(phrase);
    }
    let start = text.trim_start_matches([' ', ':', '：', '"', '\'', '`', '*', '“']);
    if let Some(password) = app_password(start) {
        return Some(password);
    }
    let word = scan::until(start, |character| !character.is_ascii_graphic() || "\"'`".contains(character));
    let word = word.trim_end_matches(['.', ',', ';', ')', '*']);
    let is_number = word.len() >= 6 && word.bytes().all(|byte| byte.is_ascii_digit());
    (is_number || looks_like_password(word)).then_some(word)
}
