//! Secrets in what the user typed. People paste keys with no name, so here a random token needs no label.

use super::names::{self, Kind, Name, names_in};
use super::randomness::looks_random;
use super::scan;
use super::tokens::{Candidate, is_id};
use super::values::{
    has_digit, is_commit_or_uuid, is_complex_password, is_hex, is_password_among_code, is_plain_password, is_uuid,
};
use super::word_list::WordList;

/// Words after which people give a password without calling it one.
static LOGIN_WORDS: WordList = WordList::new(
    "login logon signin creds credentials credential password passwd pass pw pwd passphrase passcode \
    username account ssh secret token key",
);
/// A password is looked for in so many words after one of these.
const MAX_WORDS_AFTER: usize = 8;
/// Near one of these, a hexadecimal token is a hash.
static HASH_WORDS: WordList = WordList::new(
    "hash hashes sha sha1 sha256 sha-256 sha256sum shasum md5 md5sum checksum checksums digest commit commits trace \
    docker container git",
);

/// `question` is the model's last reply, which may have asked for a secret.
pub fn find<'a>(text: &'a str, question: &str, secrets: &mut Vec<&'a str>) {
    let is_answer = is_short_answer(text) && asks_for_secret(question);

    for candidate in Candidate::all(text) {
        let is_secret = if candidate.may_be_id() {
            is_called_secret(&candidate) || (is_answer && candidate.is_alone())
        } else if is_hex(candidate.value) {
            is_called_secret(&candidate) || !(mentions_hashes(candidate.before) || mentions_hashes(candidate.after))
        } else {
            true
        };
        if is_secret {
            secrets.push(candidate.value);
        }
    }
    find_passwords(text, is_answer, secrets);
}

fn is_short_answer(text: &str) -> bool {
    text.split_whitespace().nth(MAX_WORDS_AFTER).is_none()
}

fn asks_for_secret(question: &str) -> bool {
    let end = scan::before(question, question.len(), 200);
    names_in(end).any(names::is_certain) || end.to_ascii_lowercase().contains("api key")
}

fn mentions_hashes(text: &str) -> bool {
    names_in(text).any(|word| HASH_WORDS.contains(&word.to_ascii_lowercase()))
}

/// Whether the words next to the token call it a secret, as in "API key (prod) - …" or "… is the token".
fn is_called_secret(candidate: &Candidate) -> bool {
    /// "The token bug in …" speaks of a commit.
    static PREPOSITIONS: WordList = WordList::new("in at from since to of on against after before by with and see");
    let introduction = candidate.introduction();
    let before: Vec<&str> = names_in(introduction).rev().take(3).collect();
    let is_named_before = before.iter().any(|word| is_secret_noun(word))
        && (is_uuid(candidate.value) || !PREPOSITIONS.contains(before[0]));
    (is_named_before || is_named_after(candidate.after)) && !mentions_hashes(introduction)
}

/// Whether a text starts like " is the API key", " as the password" or " (token)".
fn is_named_after(text: &str) -> bool {
    let line = scan::first_line(text).trim_start_matches(['`', '"', '\'', ' ']);
    let Some(rest) =
        ["is ", "as ", "for ", "in the ", "into the ", "("].iter().find_map(|link| line.strip_prefix(link))
    else {
        return false;
    };
    let clause = scan::until(rest, |character| ",.;)".contains(character));
    let noun = names_in(clause).take(4).filter(|word| !matches!(*word, "box" | "field" | "prompt")).last();
    noun.is_some_and(is_secret_noun)
}

fn is_secret_noun(word: &str) -> bool {
    Name::parse(word).is_some_and(|name| name.kind != Kind::Maybe && word != "pass")
        || word.eq_ignore_ascii_case("key")
        || word.eq_ignore_ascii_case("pat")
}

/// Finds passwords that are too short or have too many symbols to be tokens.
fn find_passwords<'a>(text: &'a str, is_answer: bool, secrets: &mut Vec<&'a str>) {
    let mut words_left = if is_answer { MAX_WORDS_AFTER } else { 0 };
    let mut previous = ["", ""];
    for word in text.split_whitespace() {
        let bare = word.trim_start_matches(['"', '\'', '`', '(', '“']);
        let bare = bare.trim_end_matches(['"', '\'', '`', ')', '”', '.', ',', ';', ':', '?']);
        // A user may be joined to it, as in `admin:hunter22`.
        let password = match bare.split_once([':', '/']) {
            Some((user, password)) if !has_digit(user) && !password.contains('/') => password,
            _ => bare,
        };
        let follows_email = previous[1] == "/" && previous[0].contains('@');
        let following = scan::after(text, scan::range_of(text, word).end, 60);
        let is_introduced = words_left > 0 || follows_email || is_named_after(following);
        // Even a plain word is a password if it is all that follows the label.
        let is_labeled =
            previous[1].strip_suffix(':').and_then(Name::parse).is_some_and(|name| name.kind == Kind::Password)
                && scan::first_line(following).trim().is_empty()
                && is_plain_password(word);
        if is_labeled || (is_introduced && is_typed_password(password)) {
            secrets.push(password);
        } else if is_complex_password(bare) {
            secrets.push(bare);
        }
        words_left = if is_login_word(previous[1], bare) { MAX_WORDS_AFTER } else { words_left.saturating_sub(1) };
        previous = [previous[1], word];
    }
}

fn is_login_word(previous: &str, word: &str) -> bool {
    if matches!(word, "in" | "into") {
        return previous.eq_ignore_ascii_case("log") || previous.eq_ignore_ascii_case("sign");
    }
    word.len() <= 16 && LOGIN_WORDS.contains(word.to_ascii_lowercase().trim_end_matches("'s"))
}

fn is_typed_password(word: &str) -> bool {
    let has_symbol = word.contains(['!', '#', '$', '%', '^', '&', '*', '@']);
    let has_both_cases = word.contains(char::is_uppercase) && word.contains(char::is_lowercase);
    let is_code = word.contains(['=', '"', '`', '<', '/', ':', '\\']) || word.starts_with(['-', '#', '@']);
    let is_plain_with_number =
        word.bytes().all(|byte| byte.is_ascii_alphanumeric()) && word.ends_with(|last: char| last.is_ascii_digit());
    word.len() >= 7
        && word.is_ascii()
        && !is_code
        && !is_commit_or_uuid(word)
        && !is_id(word)
        && (has_symbol || has_both_cases || is_plain_with_number || looks_random(word))
        && is_password_among_code(word)
}
