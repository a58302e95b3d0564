//! What the name of a variable, a field, a flag or a column says about its value.

use super::word_list::WordList;
use crate::model::session::words;

pub const COMMONEST: [&str; 4] = ["password", "secret", "token", "key"];

/// A word that ends in one of these names a password, as `PGPASSWORD` does.
const PASSWORDS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "secret",
    "mnemonic",
    "storepass",
    "keypass",
    "requirepass",
    "sshpass",
    "masterauth",
    "rootpw",
    "bindpw",
];
const TOKENS: &[&str] =
    &["token", "apikey", "secretkey", "accesskey", "privatekey", "privkey", "authkey", "credential", "credentials"];
/// Words that name a secret only now and then.
static HINTS: WordList =
    WordList::new("key pass pwd pw psk auth authorization bearer pat jwt cred salt pepper hmac cookie sessionid");
/// Before `key`, these words make it a secret.
static SECRET_KEYS: WordList = WordList::new(
    "api access secret private auth signing encryption master license account app application client admin service \
    subscription shared preshared unseal recovery",
);
static PLAIN_KEYS: WordList = WordList::new(
    "public pub publishable primary foreign sort cache storage partition idempotency object row host gpg pgp",
);
static PLAIN_PASSES: WordList =
    WordList::new("first second third last next final single multi one two render compute compiler lint proxy");
static COUNTS: WordList = WordList::new("max min num total");
/// After the secret word, these say which secret.
static QUALIFIERS: WordList = WordList::new(
    "base value string text plain plaintext confirm confirmation prod production staging dev test live old new b hex",
);
/// As the last word, these say that the value is about a secret and is none itself.
static ABOUT: WordList = WordList::new(
    "file filename path dir type kind id uuid url uri endpoint host domain name user username email count length len \
    size limit ttl at time version ref arn prefix pattern regex format algorithm address hash sha digest checksum \
    integrity fingerprint thumbprint commit rev revision image stdin",
);

/// The less a name says, the more its value has to look like a secret.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// People choose these, so any word may be one.
    Password,
    /// Machines make these. Parsers have tokens too.
    Token,
    /// Such as `pass`, which is also a test's verdict, `PASSWORD_DB` or `STRIPE_KEY`.
    MaybePassword,
    /// There is a secret word somewhere in the name.
    Maybe,
}

#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub text: &'a str,
    pub kind: Kind,
}

impl<'a> Name<'a> {
    /// Returns `None` if the name is no secret's. It may be several words, as `Secret access key` is.
    pub fn parse(text: &'a str) -> Option<Self> {
        let lower = text.to_ascii_lowercase();
        let mut parts = parts(text, &lower);
        while parts.pop_if(|last| last.is_empty() || QUALIFIERS.contains(last)).is_some() {}
        let (&last, before) = parts.split_last()?;
        let follows = |list: &WordList| before.last().is_some_and(|word| list.contains(word));
        let kind = match last {
            _ if ABOUT.contains(singular(last)) || ABOUT.contains(last) => return None,
            "token" if follows(&COUNTS) => return None,
            _ if ends_with_any(last, PASSWORDS) => Kind::Password,
            "phrase" if matches!(before.last(), Some(&("seed" | "recovery" | "pass"))) => Kind::Password,
            "pass" if follows(&PLAIN_PASSES) && !is_uppercase(text) => return None,
            "pass" | "pwd" if before.is_empty() => Kind::MaybePassword,
            "pass" | "pwd" => Kind::Password,
            "pw" | "psk" => Kind::MaybePassword,
            "key" | "keys" if follows(&PLAIN_KEYS) => return None,
            "key" if follows(&SECRET_KEYS) => Kind::Token,
            _ if ends_with_any(last, TOKENS) => Kind::Token,
            _ if is_uppercase(text) && parts.iter().any(|part| ends_with_any(part, PASSWORDS)) => Kind::MaybePassword,
            "auth" | "key" if is_uppercase(text) => Kind::MaybePassword,
            _ if parts.iter().any(|part| is_secret_word(part)) => Kind::Maybe,
            _ => return None,
        };
        Some(Self { text, kind })
    }

    /// The same name, in a place where it may be a mere word.
    pub fn doubted(self) -> Self {
        Self { kind: Kind::Maybe, ..self }
    }

    pub fn is_certain(self) -> bool {
        matches!(self.kind, Kind::Password | Kind::Token)
    }

    pub fn is_flag(self) -> bool {
        self.text.starts_with('-')
    }
}

/// Whether this is certainly a secret's name.
pub fn is_certain(name: &str) -> bool {
    Name::parse(name).is_some_and(Name::is_certain)
}

/// Whether a name, such as `client_id`, says that its value is no secret, even among secrets.
pub fn is_plain(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    let parts = parts(name, &lower);
    let is_public = parts.iter().any(|part| matches!(*part, "public" | "pub" | "publishable"));
    is_public || parts.last().is_some_and(|last| ABOUT.contains(last) || ABOUT.contains(singular(last)))
}

/// Whether this word, followed by `key`, says what kind of key that is.
pub fn qualifies_key(word: &str) -> bool {
    let lower = word.to_ascii_lowercase();
    SECRET_KEYS.contains(&lower) || PLAIN_KEYS.contains(&lower)
}

pub fn has_secret_word(text: &str) -> bool {
    parts(text, &text.to_ascii_lowercase()).iter().any(|part| is_secret_word(part))
}

pub fn is_uppercase(name: &str) -> bool {
    !name.contains(char::is_lowercase)
}

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// The names and words of a text, without the punctuation between them.
pub fn names_in(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|character| !is_name_character(character)).filter(|name| !name.is_empty())
}

fn is_secret_word(part: &str) -> bool {
    [part, singular(part)]
        .iter()
        .any(|word| HINTS.contains(word) || ends_with_any(word, PASSWORDS) || ends_with_any(word, TOKENS))
}

fn singular(word: &str) -> &str {
    word.strip_suffix('s').unwrap_or(word)
}

fn ends_with_any(word: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| word.ends_with(ending))
}

/// The words of `name`, without their numbers, as slices of its lowercase copy.
fn parts<'a>(name: &str, lower: &'a str) -> Vec<&'a str> {
    let mut parts = Vec::new();
    let mut start = 0;
    for word in name.split(['-', '.', ' ', '/', ':']) {
        words::for_each_part(word, |part| {
            let part = &lower[start + part.start..start + part.end];
            parts.push(part.trim_end_matches(|character: char| character.is_ascii_digit()));
        });
        start += word.len() + 1;
    }
    parts
}
