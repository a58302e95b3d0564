//! What the name of a variable, a field or a flag says about its value.

use crate::session::words;

const PASSWORDS: &[&str] = &["password", "passwd", "passphrase", "secret"];
const TOKENS: &[&str] = &["token", "apikey", "secretkey", "accesskey", "privatekey", "credential", "credentials"];
/// Words that name a secret only now and then.
const HINTS: &str = "key pass pwd pw auth authorization pat jwt cred salt";
const SECRET_KEYS: &str =
    "api access secret private auth signing encryption master license account app client admin service subscription";
const PLAIN_KEYS: &str = "public pub publishable primary foreign sort cache storage partition idempotency object row";
const PLAIN_PASSES: &str = "first second third last next final single multi one two render compute compiler lint";
const COUNTS: &str = "max min num total";
/// After the secret word, these say which secret.
const QUALIFIERS: &str = "base value prod production staging dev test live old new b hex";
/// As the last word, these say that the value is about a secret and is none itself.
const ABOUT: &str = "file filename path dir type kind id uuid url uri endpoint host domain name user username email \
    count length len size limit ttl at time version ref arn prefix pattern regex format algorithm address \
    hash sha digest checksum integrity fingerprint commit rev revision image";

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
    /// `None` if the name is no secret's.
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut parts = parts(text);
        while parts.pop_if(|last| last.is_empty() || is_among(QUALIFIERS, last)).is_some() {}
        let (last, before) = parts.split_last()?;
        let follows = |list| before.last().is_some_and(|word| is_among(list, word));
        let kind = match last.as_str() {
            _ if is_among(ABOUT, singular(last)) || is_among(ABOUT, last) => return None,
            "token" if follows(COUNTS) => return None,
            _ if ends_with_any(last, PASSWORDS) => Kind::Password,
            "pass" if follows(PLAIN_PASSES) => return None,
            "pass" | "pwd" if before.is_empty() => Kind::MaybePassword,
            "pass" | "pwd" => Kind::Password,
            "key" | "keys" if follows(PLAIN_KEYS) => return None,
            "key" if follows(SECRET_KEYS) => Kind::Token,
            _ if ends_with_any(last, TOKENS) => Kind::Token,
            _ if is_shouted(text) && parts.iter().any(|part| ends_with_any(part, PASSWORDS)) => Kind::MaybePassword,
            "auth" | "key" if is_shouted(text) => Kind::MaybePassword,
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
        self.text.starts_with("--")
    }
}

/// Whether a name, such as `client_id`, says that its value is no secret, even among secrets.
pub fn is_plain(name: &str) -> bool {
    let parts = parts(name);
    parts.last().is_some_and(|last| is_among(ABOUT, last)) || parts.iter().any(|part| part == "public")
}

pub fn has_secret_word(text: &str) -> bool {
    parts(text).iter().any(|part| is_secret_word(part))
}

pub fn is_shouted(name: &str) -> bool {
    !name.contains(char::is_lowercase)
}

pub fn is_among(list: &str, word: &str) -> bool {
    list.as_bytes().split(|byte| *byte == b' ').any(|listed| listed == word.as_bytes())
}

fn is_secret_word(part: &str) -> bool {
    [part, singular(part)]
        .iter()
        .any(|word| is_among(HINTS, word) || ends_with_any(word, PASSWORDS) || ends_with_any(word, TOKENS))
}

fn singular(word: &str) -> &str {
    word.strip_suffix('s').unwrap_or(word)
}

fn ends_with_any(word: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| word.ends_with(ending))
}

/// In lowercase, and without their numbers.
fn parts(name: &str) -> Vec<String> {
    let mut parts = Vec::new();
    for word in name.split(['-', '.']) {
        words::for_each_part(word, |part| {
            parts.push(word[part].trim_end_matches(|it: char| it.is_ascii_digit()).to_lowercase());
        });
    }
    parts
}
