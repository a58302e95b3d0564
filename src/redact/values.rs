//! What a value looks like: random, a stand-in, a label, an id.

use super::names::{Kind, Name, is_among, is_shouted};

/// Whether a value that is certainly a string, and not code, is a secret under this name.
pub fn is_secret(name: Name, value: &str) -> bool {
    let is_word = !value.contains(char::is_whitespace);
    let is_random = || is_word && looks_random(value) && !is_location(value);
    let fits = match name.kind {
        Kind::Password if name.text.ends_with("PWD") && is_location(value) => false,
        Kind::Password => value.len() >= 3,
        Kind::Token if is_version(value) => false,
        Kind::Token if is_shouted(name.text) => value.len() >= 6,
        Kind::Token => is_word && value.len() >= if has_digit(value) { 6 } else { 12 },
        Kind::MaybePassword => {
            let is_mixed = value.len() >= 6 && has_digit(value) && value.contains(char::is_alphabetic);
            (is_word && is_mixed && !is_location(value)) || is_random()
        }
        // A map has keys too, and they are often hashes.
        Kind::Maybe if matches!(name.text, "key" | "keys" | "Key") => is_random() && !is_hex(value),
        Kind::Maybe => is_random() && (is_shouted(name.text) || !is_uuid(value)),
    };
    fits && !is_label(name.text, value) && !is_placeholder(value)
}

/// A reference to a secret, or a stand-in for one.
pub fn is_placeholder(value: &str) -> bool {
    const EMPTY: [&str; 8] = ["", "null", "none", "nil", "true", "false", "undefined", "redacted"];
    let variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name.chars().all(|it| it.is_ascii_alphabetic() || it == '_')
    });
    variable
        || ["{{", "%(", "%s", "#{", "[REDACTED"].iter().any(|start| value.starts_with(start))
        || (value.starts_with('<') && (value.contains('>') || !looks_random(value)))
        || (value.starts_with('{') && value.ends_with('}'))
        || value.chars().all(|character| "*.…xX•".contains(character))
        || EMPTY.iter().any(|empty| value.eq_ignore_ascii_case(empty))
}

/// Text for people, such as "Enter your password" or "Too short".
fn is_label(name: &str, value: &str) -> bool {
    const OF_MESSAGES: &str = "too must required invalid incorrect wrong missing enter please forgot cannot should";
    if has_digit(value) {
        return false;
    }
    let (name, lower) = (name.to_lowercase(), value.to_lowercase());
    let names_itself =
        ["password", "secret", "token", "key"].iter().any(|word| lower.contains(word) && name.contains(word));
    let is_message = value.starts_with(char::is_uppercase) && lower.split(' ').any(|word| is_among(OF_MESSAGES, word));
    is_message || (names_itself && (value.contains(' ') || lower == name))
}

/// Whether a machine made this value, or a long enough stretch of it.
pub fn looks_random(value: &str) -> bool {
    if value.len() < 12 {
        return false;
    }
    // Names change between case and digits at the edges of words. Random text does so all the time.
    let (mut odd_joints, mut in_words) = (0, 0);
    for run in value.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()) {
        if run.len() >= 16 && is_jumble(run) {
            return true;
        }
        let mut follows_noise = false;
        for piece in run.chunk_by(is_same_piece) {
            let is_noise = !is_word(piece);
            odd_joints += usize::from(is_noise && follows_noise);
            in_words += if is_noise { 0 } else { piece.len() };
            follows_noise = is_noise;
        }
    }
    odd_joints >= 4 && in_words * 3 < value.len() * 2
}

/// Letters and digits that are in too many pieces for a name, or that nobody could say.
fn is_jumble(run: &[u8]) -> bool {
    let has_one_case = !run.iter().any(u8::is_ascii_uppercase) || !run.iter().any(u8::is_ascii_lowercase);
    let numbers = run.split(|byte| !byte.is_ascii_digit()).filter(|number| !number.is_empty()).count();
    let is_unspeakable = run.split(|byte| is_vowel(byte) || byte.is_ascii_digit()).any(|stretch| stretch.len() >= 7);
    let in_words: usize = run.chunk_by(is_same_piece).filter(|piece| is_word(piece)).map(<[u8]>::len).sum();
    numbers >= if has_one_case { 2 } else { 3 }
        || (has_one_case && is_unspeakable)
        || (numbers > 0 && in_words * 2 < run.len())
        || run.chunk_by(is_same_piece).count() * 5 >= run.len() * 2
}

fn is_same_piece(left: &u8, right: &u8) -> bool {
    match right {
        b'a'..=b'z' => left.is_ascii_alphabetic(),
        b'A'..=b'Z' => left.is_ascii_uppercase(),
        _ => left.is_ascii_digit(),
    }
}

fn is_word(piece: &[u8]) -> bool {
    let is_cased = piece.iter().skip(1).all(u8::is_ascii_lowercase) || piece.iter().all(u8::is_ascii_uppercase);
    piece.len() >= 3 && is_cased && piece.iter().filter(|byte| is_vowel(byte)).count() * 4 >= piece.len()
}

fn is_vowel(byte: &u8) -> bool {
    b"aeiouy".contains(&byte.to_ascii_lowercase())
}

pub fn has_digit(value: &str) -> bool {
    value.contains(|character: char| character.is_ascii_digit())
}

pub fn is_commit_or_uuid(value: &str) -> bool {
    is_uuid(value) || (is_hex(value) && matches!(value.len(), 0..=12 | 40))
}

fn is_uuid(value: &str) -> bool {
    is_hex(value) && value.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

fn is_hex(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// Such as `^9.0.2`, in a list of packages.
pub fn is_version(value: &str) -> bool {
    let is_step = |step: &str| step == "x" || step.parse::<u16>().is_ok();
    let release = value.trim_start_matches(['^', '~', '>', '<', '=', 'v']).split('-').next().unwrap_or_default();
    release.contains('.') && release.split('.').all(is_step)
}

/// A URL or a path. Base64 may start with a slash too, but no plain word comes after it.
fn is_location(value: &str) -> bool {
    let root = value.strip_prefix('/').and_then(|path| path.split_once('/')).map(|(root, _)| root);
    value.contains("://")
        || ["./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || root.is_some_and(|root| root.bytes().skip(1).all(|byte| byte.is_ascii_lowercase()))
}

/// Whether a secret is unusual enough to be removed wherever it stands. A word such as `postgres` is not.
pub fn is_distinctive(value: &str) -> bool {
    let is_mixed = value.len() >= 7 && has_digit(value) && value.contains(char::is_alphabetic);
    looks_random(value) || (is_mixed && !value.contains(['_', ' ']))
}
