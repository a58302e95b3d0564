//! One text, prepared for the rules that look for secrets in it.
//!
//! The rules return slices of the text. They start from literal words or from long tokens, which are quick to find, and
//! look only a bounded distance around them. That keeps the time linear.

use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem;

use super::{assignments, commands, files, headers, private_keys, prose, providers, tables, tokens, urls};

/// Every secret's name has one of these in it.
pub static NAME_WORDS: Keywords = Keywords::new(&[
    "pass", "pwd", "_pw", " pw", "\"pw", "tpw", "dpw", "psk", "secret", "token", "key", "cred", "auth", "_pat", "jwt",
    "salt", "pepper", "hmac", "mnemonic", "phrase",
]);

/// The secrets that a text gives away by itself, in no order. They may overlap.
pub fn find(text: &str) -> Vec<&str> {
    // No rule matches anything shorter than `pw=abc`.
    if text.len() < 6 {
        return Vec::new();
    }
    let scan = Scan::new(text);
    let long_tokens: Vec<&str> = tokens::long_tokens(text).collect();
    let mentions: Vec<usize> = NAME_WORDS.find(&scan).map(|(_, word)| word.start).collect();
    let mut secrets = Vec::new();
    providers::find(text, &long_tokens, &mut secrets);
    tokens::find_labeled(text, &long_tokens, &mentions, &mut secrets);
    private_keys::find(text, &long_tokens, &mentions, &mut secrets);
    assignments::find(text, &mentions, &mut secrets);
    tables::find(text, &mentions, &mut secrets);
    urls::find(text, &mut secrets);
    headers::find(&scan, &mut secrets);
    commands::find(&scan, &mut secrets);
    prose::find(&scan, &mut secrets);
    files::find(&scan, &mut secrets);
    secrets
}

pub struct Scan<'a> {
    pub text: &'a str,
    /// The text with its ASCII letters in lowercase, so offsets are the same in both.
    pub lower: String,
}

impl<'a> Scan<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, lower: text.to_ascii_lowercase() }
    }
}

/// Lowercase words to search for at once. Up to 64 of them are searched with vector instructions.
pub struct Keywords {
    words: &'static [&'static str],
    searcher: std::sync::OnceLock<AhoCorasick>,
}

impl Keywords {
    pub const fn new(words: &'static [&'static str]) -> Self {
        Self { words, searcher: std::sync::OnceLock::new() }
    }

    /// Each word that the text has in any case, and where it is.
    pub fn find<'s>(&'s self, scan: &'s Scan) -> impl Iterator<Item = (&'static str, Range<usize>)> + 's {
        let searcher = self.searcher.get_or_init(|| searcher(self.words));
        searcher.find_iter(&scan.lower).map(|found| (self.words[found.pattern().as_usize()], found.range()))
    }
}

pub fn searcher(patterns: impl IntoIterator<Item = impl AsRef<[u8]>>) -> AhoCorasick {
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .build(patterns)
        .expect("building fails only for billions of states")
}

/// The offsets at which `needle` occurs.
pub fn occurrences<'a>(text: &'a str, needle: &'static str) -> impl Iterator<Item = usize> + 'a {
    memmem::find_iter(text.as_bytes(), needle)
}

/// Where a slice of `text` is in it.
pub fn range_of(text: &str, part: &str) -> Range<usize> {
    text.substr_range(part).expect("the part is a slice of the text").into()
}

/// Up to `limit` bytes that end at `offset`.
pub fn before(text: &str, offset: usize, limit: usize) -> &str {
    &text[text.ceil_char_boundary(offset.saturating_sub(limit))..offset]
}

/// Up to `limit` bytes that start at `offset`.
pub fn after(text: &str, offset: usize, limit: usize) -> &str {
    &text[offset..text.floor_char_boundary(offset + limit)]
}

pub fn first_line(text: &str) -> &str {
    let line = &text[..memchr::memchr(b'\n', text.as_bytes()).unwrap_or(text.len())];
    line.strip_suffix('\r').unwrap_or(line)
}

pub fn last_line(text: &str) -> &str {
    &text[memchr::memrchr(b'\n', text.as_bytes()).map_or(0, |newline| newline + 1)..]
}

/// The start of `text`, up to the first character that `is_end` accepts.
pub fn until(text: &str, is_end: impl FnMut(char) -> bool) -> &str {
    &text[..text.find(is_end).unwrap_or(text.len())]
}

/// The end of `text`, for as long as `is_part` accepts its characters.
pub fn trailing(text: &str, is_part: impl FnMut(char) -> bool) -> &str {
    &text[text.trim_end_matches(is_part).len()..]
}

/// Whether a word starts at `offset`. It may follow an escape such as `\n` or `%20`.
pub fn starts_word(text: &str, offset: usize) -> bool {
    match text.as_bytes()[..offset] {
        [.., b'\\', b'n' | b't' | b'r'] | [.., b'%', _, _] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

/// A line without the number that a tool for reading files has put before it.
pub fn without_line_number(line: &str) -> &str {
    let indented = line.trim_start_matches(' ');
    let after_number = indented.trim_start_matches(|character: char| character.is_ascii_digit());
    if after_number.len() == indented.len() {
        return line;
    }
    after_number.strip_prefix(['\t', '→']).unwrap_or(line)
}
