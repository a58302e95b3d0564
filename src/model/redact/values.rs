//! What a value looks like: a secret under its name, a password that someone chose, a placeholder, a label or an id.

use super::names::{self, Kind, Name, is_uppercase};
use super::randomness::{looks_like_name, looks_like_word, looks_random};
use super::word_list::WordList;

/// The numbers in the names of types and algorithms.
pub static SIZES: WordList = WordList::new("8 16 32 64 128 160 255 256 384 512 25519");

/// Passwords of development setups, and other words that are given as passwords and mean something else too.
static COMMON_WORDS: WordList = WordList::new(
    "postgres postgresql password changeme changeit example default minioadmin rabbitmq elastic mongodb mariadb \
    wordpress keycloak grafana airflow development testing localhost database administrator something anything \
    whatever required optional placeholder",
);

/// Whether a value that is certainly a string, and not code, is a secret under this name.
pub fn is_secret(name: Name, value: &str) -> bool {
    let is_word = !value.contains(char::is_whitespace);
    let is_random = || is_word && looks_random(value) && !is_location(value);
    let fits = match name.kind {
        Kind::Password if name.text.ends_with("PWD") && is_location(value) => false,
        Kind::Password => value.len() >= 3,
        Kind::Token if is_version(value) || is_location(value) => false,
        Kind::Token if is_uppercase(name.text) => value.len() >= 6,
        Kind::Token if is_described_token(value) => false,
        Kind::Token => is_word && value.len() >= if has_digit(value) { 6 } else { 12 },
        Kind::MaybePassword => {
            let is_mixed = value.len() >= 6 && has_digit(value) && value.contains(char::is_alphabetic);
            (is_word && is_mixed && !is_location(value)) || is_random()
        }
        // A map has keys too, and they are often hashes.
        Kind::Maybe if matches!(name.text, "key" | "keys" | "Key") => {
            is_random() && !value.rsplit([':', '-']).next().is_some_and(|end| end.len() >= 8 && is_hex(end))
        }
        Kind::Maybe if is_uuid(value) => is_uppercase(name.text),
        Kind::Maybe => is_random(),
    };
    fits && !is_label(name.text, value) && !is_placeholder(value)
}

/// Such as `expired-token` or `local-signing-key`, which tests and examples have where a machine would make a value.
fn is_described_token(value: &str) -> bool {
    let Some((description, noun)) = value.rsplit_once(['-', '_']) else { return false };
    let is_word = |word: &str| word.len() <= 12 && word.bytes().all(|byte| byte.is_ascii_lowercase());
    matches!(noun, "token" | "key") && description.split(['-', '_']).all(is_word) && !looks_random(description)
}

/// Whether a string somewhere inside a secret-named list or map is a secret.
pub fn is_secret_member(name: Name, value: &str) -> bool {
    value.len() >= 12
        && !is_digest(value)
        && !value.contains(['(', '|', '?'])
        && !is_commit_or_uuid(value)
        && is_secret(name.doubted(), value)
}

/// Whether a word is random or reads like a password that someone chose, such as `hunter2`. It is for places where an
/// ordinary word, a type or a file's name may stand as well.
pub fn looks_like_password(word: &str) -> bool {
    const TECHNICAL: [&str; 21] = [
        "argon2",
        "pbkdf2",
        "md5",
        "sha1",
        "sha2",
        "sha3",
        "sha5",
        "aes1",
        "aes2",
        "base3",
        "base6",
        "utf8",
        "utf1",
        "latin1",
        "oauth2",
        "1password",
        "float",
        "uint",
        "varchar",
        "ssh-",
        "ed25519",
    ];
    if word.len() < 6 || word.contains(char::is_whitespace) || is_placeholder(word) || is_location(word) {
        return false;
    }
    if looks_random(word) {
        return !is_file_name(word) && !is_expression(word);
    }
    let is_variable = word.starts_with('$') && is_uppercase(word);
    if is_variable || is_file_name(word) || is_version(word) || word.contains(['(', '[', '{']) {
        return false;
    }
    let lower = word.to_ascii_lowercase();
    if TECHNICAL.iter().any(|name| lower.starts_with(name)) {
        return false;
    }
    // In `12-character`, the number is a word of its own.
    let is_mixed = |part: &str| has_digit(part) && part.contains(|character: char| character.is_ascii_alphabetic());
    let has_symbol_inside =
        word.trim_matches(|character: char| !character.is_alphanumeric()).contains(['!', '#', '$', '%', '^']);
    let ends_in_year = word.rsplit_once('-').is_some_and(|(words, year)| {
        words.starts_with(char::is_alphabetic) && year.len() >= 4 && year.starts_with(['1', '2'])
    });
    word.split('-').any(is_mixed) || has_symbol_inside || ends_in_year
}

/// The four groups of four random characters that a text starts with, which is how Google shows an app password.
pub fn app_password(text: &str) -> Option<&str> {
    let groups = text.get(..19)?;
    let is_group = |group: &str| group.len() == 4 && group.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let has_non_word = groups.split(' ').any(|group| !looks_like_word(group));
    (groups.split(' ').all(is_group) && has_non_word).then_some(groups)
}

/// A word such as `swordfish` or `correct-horse-battery`, but no default and no variable's name.
pub fn is_plain_password(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_stand_in =
        ["test", "fake", "dummy", "your", "example", "password", "secret"].iter().any(|word| lower.contains(word));
    value.len() >= 8
        && value.chars().all(|character| character.is_alphanumeric() || "- !@".contains(character))
        && !COMMON_WORDS.contains(&lower)
        && !is_stand_in
        && !names::has_secret_word(value)
}

/// Whether a word meets the usual rules for passwords, as `Summer2031!` does, and has nothing else that code would.
pub fn is_complex_password(word: &str) -> bool {
    const SYMBOLS: &[u8] = b"!#$%^&*@";
    let count = |is_counted: fn(&u8) -> bool| word.bytes().filter(is_counted).count();
    if !(8..=64).contains(&word.len())
        || !word.bytes().all(|byte| byte.is_ascii_alphanumeric() || SYMBOLS.contains(&byte))
    {
        return false;
    }
    let symbols = count(|byte| SYMBOLS.contains(byte));
    // One symbol is usual in `Class#method`, `package@2` and `$Variable2`, and at the end of a sentence.
    let has_telling_symbol = symbols >= 2
        || word.trim_end_matches('!').contains('!')
        || (word.ends_with('!') && count(u8::is_ascii_digit) >= 3);
    has_telling_symbol
        && !word.starts_with(['*', '$', '#', '^', '%'])
        && symbols * 2 < word.len()
        && count(u8::is_ascii_uppercase) > 0
        && count(u8::is_ascii_lowercase) > 0
        && (has_digit(word) || looks_random(word))
}

/// Like [`looks_like_password`], for places where the name of a variable is likely too.
pub fn is_password_among_code(word: &str) -> bool {
    looks_like_password(word) && !is_numbered_identifier(word)
}

/// Whether a word that has a number is the name of a variable or a type, as `oauth2_token` and `Uint8Array` are.
fn is_numbered_identifier(word: &str) -> bool {
    if !word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)) || looks_random(word) {
        return false;
    }
    let is_numbered_like_code = numbers(word).all(|number| number.len() == 1 || SIZES.contains(number));
    let has_word_after_number = word
        .as_bytes()
        .array_windows()
        .any(|[left, right]| left.is_ascii_digit() && (right.is_ascii_uppercase() || b"_-.".contains(right)));
    let is_camel_case = has_word_after_number && (word.len() < 16 || looks_like_name(word));
    is_numbered_like_code && (is_camel_case || word.contains(['_', '.']))
}

pub fn numbers(word: &str) -> impl Iterator<Item = &str> {
    word.split(|character: char| !character.is_ascii_digit()).filter(|number| !number.is_empty())
}

/// A reference to a secret, or a stand-in for one.
pub fn is_placeholder(value: &str) -> bool {
    const EMPTY: [&str; 9] = ["", "placeholder", "null", "none", "nil", "true", "false", "undefined", "redacted"];
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        let is_name = name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
        let is_numbered_name =
            is_uppercase(name) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        name.starts_with(['{', '(']) || is_name || is_numbered_name
    });
    let is_instruction = ["****", "xxxx", "...", "_here", "-here"].iter().any(|end| value.ends_with(end))
        || ["your_", "your-", "YOUR_"].iter().any(|start| value.starts_with(start));
    is_variable || ["{{", "%(", "%s", "#{", "[REDACTED"].iter().any(|start| value.starts_with(start))
        || (value.starts_with('<') && (value.contains('>') || !looks_random(value)))
        || (value.starts_with('{') && value.ends_with('}'))
        || (is_instruction && !looks_random(value))
// A pattern that describes keys.
|| value.contains("[A-Z")
        || value.chars().all(|character| "*.…xX•".contains(character))
        || EMPTY.iter().any(|empty| value.eq_ignore_ascii_case(empty))
}

/// Text for people, such as "Enter your password" or "Too short".
fn is_label(name: &str, value: &str) -> bool {
    static MESSAGE_WORDS: WordList =
        WordList::new("too must required invalid incorrect wrong missing enter please forgot cannot should");
    if has_digit(value) {
        return false;
    }
    let name = name.to_lowercase();
    let lower = value.to_lowercase();
    let names_itself = names::COMMONEST.iter().any(|word| lower.contains(word) && name.contains(word));
    let is_message = value.starts_with(char::is_uppercase) && lower.split(' ').any(|word| MESSAGE_WORDS.contains(word));
    is_message || (names_itself && (value.contains(' ') || lower == name))
}

pub fn has_digit(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_digit())
}

pub fn is_commit_or_uuid(value: &str) -> bool {
    is_uuid(value) || (is_hex(value) && matches!(value.len(), 0..=12 | 40))
}

pub fn is_uuid(value: &str) -> bool {
    is_hex(value) && value.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

pub fn is_hex(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// A hash that names its algorithm, as in a lock file.
pub fn is_digest(value: &str) -> bool {
    ["sha1-", "sha256-", "sha256:", "sha384-", "sha512-", "sha512:"].iter().any(|start| value.starts_with(start))
}

/// Such as `^9.0.2`, in a list of packages.
pub fn is_version(value: &str) -> bool {
    let is_step = |step: &str| step == "x" || step.parse::<u16>().is_ok();
    let release = value.trim_start_matches(['^', '~', '>', '<', '=', 'v']).split('-').next().unwrap_or_default();
    release.contains('.') && release.split('.').all(is_step)
}

/// A URL or a path. Base64 may start with a slash too, but no plain word comes after it.
pub fn is_location(value: &str) -> bool {
    let root = value.strip_prefix('/').and_then(|path| path.split_once('/')).map(|(root, _)| root);
    value.contains("://")
        || ["./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || root.is_some_and(|root| root.len() >= 3 && root.bytes().skip(1).all(|byte| byte.is_ascii_lowercase()))
}

/// A relative path, a host, or a chain of fields such as `process.env.DB2_PASS`.
pub fn is_file_name(word: &str) -> bool {
    if !word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._/~-@:".contains(&byte)) {
        return false;
    }
    let path = word.split(':').next().unwrap_or_default();
    let Some((_, last)) = path.rsplit_once(['.', '/']) else { return false };
    if !looks_random(word) {
        return last.starts_with(|first: char| first.is_ascii_alphabetic());
    }
    let is_extension = path[..path.len() - last.len()].ends_with('.')
        && (1..=5).contains(&last.len())
        && last.starts_with(|first: char| first.is_ascii_lowercase())
        && !last.contains(char::is_uppercase);
    let is_plain_word =
        |part: &&str| part.len() >= 5 && part.bytes().all(|byte| byte.is_ascii_lowercase()) && looks_like_word(part);
    let plain_words = path.split(['/', '.', '-', '_']).filter(is_plain_word).count();
    // Base64 has slashes, and now and then a word between them by chance.
    let may_be_base64 = path.contains(char::is_uppercase) && !path.contains(['.', '-', '_']);
    let is_host = path.rsplit('.').next().is_some_and(|last| is_plain_word(&last));
    is_extension || is_host || (path.contains('/') && plain_words > usize::from(may_be_base64))
}

/// A call or a subscript, such as `hash2(x)`.
fn is_expression(word: &str) -> bool {
    word.split_once(['(', '[']).is_some_and(|(callee, _)| {
        callee.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.:".contains(&byte))
            && !looks_random(callee)
            && (word.ends_with([')', ']', '(']) || callee.contains(['.', '_']))
    })
}
