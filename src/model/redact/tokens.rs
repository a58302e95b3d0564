//! Long random tokens of no known shape, and what tells a secret among them from a hash, an id or a path.

use super::names::{self, Name, names_in};
use super::randomness::{looks_like_word, looks_random};
use super::scan::{self, range_of};
use super::values::{is_commit_or_uuid, is_digest, is_file_name, is_hex, is_location, is_uuid};
use super::word_list::WordList;

const MIN_TOKEN_LENGTH: usize = 16;
/// How far before a token its label may be, in bytes.
const MAX_LABEL_DISTANCE: usize = 100;
/// The same for a comment after it.
const MAX_COMMENT_DISTANCE: usize = 30;

/// The prefixes of ids in the APIs of model vendors, agents, Stripe, Vercel and others.
static ID_PREFIXES: WordList = WordList::new(
    "toolu srvtoolu msg req call resp rs fc chatcmpl run thread asst file ses session prt task step batch org user usr \
    team prj proj dpl acct cus sub price prod pi ch in evt pm txn trace span pk phc id",
);
/// One of these words shortly before a token says that it is no secret.
static ID_WORDS: WordList = WordList::new(
    "id ids uuid ulid hash sha sha1 sha256 sha512 md5 h1 digest checksum etag fingerprint integrity commit commits \
    revision rev blob tree oid trace request session checkpoint container image transaction tx txid address nonce \
    cursor gist branch ssh-rsa ssh-ed25519 ecdsa-sha2-nistp256 pubkey",
);

const IS_TOKEN_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte: u8 = 0;
    while byte < 128 {
        table[byte as usize] =
            byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'+' | b'/' | b'=' | b'.' | b'~');
        byte += 1;
    }
    table
};

/// The long runs of the characters that keys are made of.
pub fn long_tokens(text: &str) -> impl Iterator<Item = &str> {
    let bytes = text.as_bytes();
    let is_boundary = |byte: &u8| !IS_TOKEN_BYTE[usize::from(*byte)];
    let mut start = 0;
    std::iter::from_fn(move || {
        // Reading each window from its end skips most of ordinary text.
        while let Some(boundary) = bytes.get(start..start + MIN_TOKEN_LENGTH)?.iter().rposition(is_boundary) {
            start += boundary + 1;
        }
        let rest = &bytes[start + MIN_TOKEN_LENGTH..];
        let end = start + MIN_TOKEN_LENGTH + rest.iter().position(is_boundary).unwrap_or(rest.len());
        // The `n` of an escaped newline is no part of the token.
        let follows_escape = start > 0 && bytes[start - 1] == b'\\' && b"ntr".contains(&bytes[start]);
        let token = &text[start + usize::from(follows_escape)..end];
        start = end;
        Some(token)
    })
}

/// The part of a token after `name=`, without the dots of a sentence. Base64 has `=` only at its end.
pub fn without_name(token: &str) -> &str {
    let token = token.trim_end_matches('.');
    let name_length = token.trim_end_matches('=').rfind('=').map_or(0, |equals| equals + 1);
    token[name_length..].trim_start_matches('.')
}

/// A random token that is not plainly a hash, an id or a path.
pub struct Candidate<'a> {
    pub value: &'a str,
    /// The text shortly before it, and after it.
    pub before: &'a str,
    pub after: &'a str,
}

impl<'a> Candidate<'a> {
    /// `token` is one of the [`long_tokens`] of `text`.
    pub fn new(text: &'a str, token: &'a str) -> Option<Self> {
        let value = without_name(token);
        if value.len() < MIN_TOKEN_LENGTH || !(looks_random(value) || is_uuid(value)) {
            return None;
        }
        let range = range_of(text, value);
        let before = scan::before(text, range.start, MAX_LABEL_DISTANCE);
        let after = scan::after(text, range.end, MAX_LABEL_DISTANCE);
        let candidate = Self { value, before, after };
        // A usage message lists its one-letter flags this way.
        let is_flag_list = value.starts_with('-') && before.ends_with('[');
        if is_flag_list || candidate.is_path() || is_id(value) || candidate.has_id_label() {
            None
        } else {
            Some(candidate)
        }
    }

    pub fn all(text: &'a str) -> impl Iterator<Item = Self> {
        long_tokens(text).filter_map(|token| Self::new(text, token))
    }

    fn is_path(&self) -> bool {
        let word = scan::trailing(self.before, |character| !character.is_whitespace() && !"\"'`(".contains(character));
        let is_in_url = word.contains("://") || (word.ends_with(':') && self.value.starts_with("//"));
        let is_data = word.ends_with(";base64,");
        // This is how `sha256sum` lists files.
        let is_checksum = is_hex(self.value) && ["  /", "  .", "  -"].iter().any(|start| self.after.starts_with(start));
        is_in_url || is_data || is_checksum || is_location(self.value) || is_file_name(self.value)
    }

    fn has_id_label(&self) -> bool {
        static STOPWORDS: WordList = WordList::new("is was of for the a");
        let mut words = names_in(scan::last_line(self.before)).rev();
        let Some(label) = words.find(|word| !STOPWORDS.contains(word)) else { return false };
        if matches!(label.to_ascii_lowercase().as_str(), "key" | "keys") {
            return words.next().is_some_and(|word| word.eq_ignore_ascii_case("public"));
        }
        if ID_WORDS.contains(label.trim_start_matches('-').to_ascii_lowercase().as_str()) {
            return true;
        }
        // In a sentence, a word such as `email` or `time` may come before a key by chance.
        let is_field = label.contains(['_', '-']) || label.chars().skip(1).any(char::is_uppercase);
        (is_field
            || self.before.trim_end_matches([' ', '"', '\\']).ends_with(['"', '='])
            || self.before.contains("\":"))
            && names::is_plain(label)
    }

    /// Whether it has the form of a commit, a UUID or a database's object id, which some keys have too.
    pub fn may_be_id(&self) -> bool {
        is_commit_or_uuid(self.value) || (is_hex(self.value) && self.value.len() < 32)
    }

    /// Whether it has its line to itself, apart from quotes.
    pub fn is_alone(&self) -> bool {
        let is_decoration = |text: &str| text.chars().all(|character| " \t\"'`*>".contains(character));
        is_decoration(scan::without_line_number(scan::last_line(self.before)))
            && is_decoration(scan::first_line(self.after))
    }

    /// The words that introduce it: its clause, or the line above if it stands alone.
    pub fn introduction(&self) -> &'a str {
        if self.is_alone() {
            let mut above = self.before.rsplit('\n').skip(1);
            return above
                .find(|line| line.contains(char::is_alphabetic) && !line.starts_with("```"))
                .unwrap_or_default();
        }
        let line = scan::last_line(self.before);
        let clause = line.rsplit([',', ';', '{', '&']).next().unwrap_or_default();
        // An earlier token has used up the words before it.
        let earlier = long_tokens(clause).filter(|token| looks_random(token)).last();
        earlier.map_or(clause, |token| &clause[range_of(clause, token).end..])
    }

    /// Whether the words before it, or a comment after it, say that it is a secret, as in "Your new API key (shown once): …".
    pub fn is_labeled(&self) -> bool {
        let introduction = self.introduction();
        if self.may_be_id() {
            return ends_in_secret_name(introduction);
        }
        let comment = scan::first_line(self.after).trim_start_matches(['"', '\'', ',', ';', ' ']);
        let comment = comment.strip_prefix('#').or_else(|| comment.strip_prefix("//")).unwrap_or_default();
        let is_weak_evidence = is_hex(self.value);
        let mut words = introduction
            .split_whitespace()
            .chain(comment.split_whitespace())
            .filter(|word| !is_file_name(word.trim_end_matches([':', '.'])));
        let has_name =
            words.any(|word| names_in(word).filter_map(Name::parse).any(|name| name.is_certain() || !is_weak_evidence));
        has_name || ends_in_secret_name(introduction)
    }
}

/// Whether a text ends like "the API key is" or "token for staging:".
fn ends_in_secret_name(text: &str) -> bool {
    let mut words: Vec<&str> = names_in(text).collect();
    words.pop_if(|word| matches!(*word, "is" | "was"));
    if let [.., "for", _] = words[..] {
        words.truncate(words.len() - 2);
    }
    let name = words[words.len().saturating_sub(2)..].join(" ");
    let is_introduced =
        text.trim_end_matches([' ', '"', '\'', '`', '*']).ends_with([':', '=']) || text.contains(" is ");
    is_introduced && names::is_certain(&name)
}

/// Whether a random token is an id or a hash by its own form.
pub fn is_id(value: &str) -> bool {
    let prefix = value.split_once(['_', '-']).map(|(prefix, _)| prefix);
    let is_ulid = |text: &str| {
        text.len() == 26
            && text.starts_with('0')
            && text.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
    };
    let is_ssh_public_key = ["AAAAB3Nza", "AAAAC3Nza", "AAAAE2VjZHNh"].iter().any(|start| value.starts_with(start));
    let is_github_node = value.split_once("_kw").is_some_and(|(kind, _)| kind.len() <= 8 && names::is_uppercase(kind));
    let is_wallet_address = value.starts_with("0x") && value.len() == 42;
    prefix.is_some_and(|prefix| ID_PREFIXES.contains(prefix))
        || value.split(['/', '_', '-', '.']).any(is_ulid)
        || is_digest(value)
        || is_ssh_public_key
        || is_github_node
        || is_wallet_address
        || is_name_with_hash(value)
}

/// Such as a branch, a pod, a cache key or a range of commits: words, numbers and hashes with separators.
pub fn is_name_with_hash(value: &str) -> bool {
    const SEPARATORS: [char; 5] = ['-', '_', '.', '/', '~'];
    if is_commit_or_uuid(value) || !value.contains(SEPARATORS) {
        return false;
    }
    let parts = || value.split(SEPARATORS).filter(|part| !part.is_empty());
    let is_word = |part: &str| part.len() >= 3 && looks_like_word(part);
    let is_revision = value.contains("..") || value.contains('~');
    // One word before a long hexadecimal number is likelier a provider's prefix.
    let may_have_long_hash = is_revision || parts().filter(|part| is_word(part)).count() >= 3;
    let is_hash = |part: &str| is_hex(part) && (part.len() < 20 || may_have_long_hash);
    if parts().any(|part| looks_random(part) && !is_hash(part)) {
        return false;
    }
    // Groups of equal length, as a license key has them, have no word among them.
    let explained: usize = parts().filter(|part| is_word(part) || is_hash(part)).map(str::len).sum();
    explained * 5 >= value.len() * 2
}

/// Finds the random tokens that the words before them call a secret. `mentions` are the offsets of such words.
pub fn find_labeled<'a>(text: &'a str, long_tokens: &[&'a str], mentions: &[usize], secrets: &mut Vec<&'a str>) {
    for token in long_tokens {
        let range = range_of(text, token);
        let nearest = mentions.get(mentions.partition_point(|mention| mention + MAX_LABEL_DISTANCE < range.start));
        if nearest.is_some_and(|mention| *mention < range.end + MAX_COMMENT_DISTANCE)
            && let Some(candidate) = Candidate::new(text, token)
            && candidate.is_labeled()
        {
            secrets.push(candidate.value);
        }
    }
}
