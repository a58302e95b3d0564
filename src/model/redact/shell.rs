//! Splitting a command line into words, as slices of the text that it stands in.
//!
//! The line may be part of prose, JSON or a script, and it may have been cut, so this accepts anything. A shell's own
//! parser would refuse such input, and would not say where each word is.

use super::scan;

const MAX_COMMAND_BYTES: usize = 2048;

/// One command, without the quotes around its words.
pub struct Command<'a> {
    pub words: Vec<&'a str>,
    /// The text from the operator or the newline that ended it.
    pub rest: &'a str,
}

impl<'a> Command<'a> {
    /// The command that `text` starts with.
    pub fn parse(text: &'a str) -> Self {
        let mut rest = scan::after(text, 0, MAX_COMMAND_BYTES);
        let mut words = Vec::new();
        loop {
            rest = rest.trim_start_matches([' ', '\t']);
            if let Some(next_line) = rest.strip_prefix("\\\n").or_else(|| rest.strip_prefix("\\\r\n")) {
                rest = next_line;
                continue;
            }
            let length = word_length(rest);
            if length == 0 {
                return Self { words, rest: &text[scan::range_of(text, rest).start..] };
            }
            words.push(unquote(&rest[..length]));
            rest = &rest[length..];
        }
    }

    /// The command that this one's output is piped into.
    pub fn next_in_pipeline(&self) -> Option<Self> {
        let next = self.rest.strip_prefix('|').filter(|next| !next.starts_with('|'))?;
        Some(Self::parse(next.trim_start()))
    }

    /// The words after the program that are no flags, up to a redirection.
    pub fn operands(&self) -> impl Iterator<Item = &'a str> {
        let arguments =
            self.words.iter().skip(1).take_while(|word| !word.trim_start_matches('2').starts_with(['>', '<']));
        arguments.filter(|word| !word.starts_with('-')).copied()
    }

    /// The values of a flag, given as `-f value`, `-fvalue` or `--flag=value`.
    pub fn values_of(&self, flag: &str) -> impl Iterator<Item = &'a str> {
        self.words.iter().enumerate().filter_map(move |(position, word)| {
            let attached = word.strip_prefix(flag)?;
            if attached.is_empty() {
                return self.words.get(position + 1).copied().filter(|next| !next.starts_with(['-', '<', '>']));
            }
            let value = if flag.len() == 2 { attached } else { attached.strip_prefix('=')? };
            Some(unquote(value))
        })
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.words.contains(&word)
    }
}

fn word_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut length = 0;
    while let Some(&byte) = bytes.get(length) {
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' | b'|' | b';' | b'&' | b'`' | b')' => break,
            b'\\' if matches!(bytes.get(length + 1), Some(b'n' | b'\n')) => break,
            b'"' | b'\'' => {
                // Anywhere else, it is likelier the end of a string that the whole command stands in.
                let may_open = matches!(bytes[..length], [] | [b'\\'] | [b'-', _] | [.., b'=' | b':']);
                match memchr::memchr(byte, &bytes[length + 1..]) {
                    Some(inside) if may_open => length += inside + 2,
                    _ if length == 0 => length += 1,
                    _ => break,
                }
            }
            _ => length += 1,
        }
    }
    length
}

pub fn unquote(word: &str) -> &str {
    for quote in ["\\\"", "\"", "'"] {
        if let Some(inside) = word.strip_prefix(quote) {
            return inside.strip_suffix(quote).unwrap_or(inside);
        }
    }
    word.trim_end_matches('\\')
}
