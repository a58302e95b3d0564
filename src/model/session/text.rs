//! Helpers for transcript text: making it safe to show, shortening it, and splitting it into sentences.

use std::borrow::Cow;
use std::iter::Peekable;
use std::str::Chars;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// Removes escape sequences, control characters other than newline and tab, and overrides of the writing direction.
pub fn strip_controls(text: &str) -> Cow<'_, str> {
    // 0xC2 starts the C1 controls and 0xE2 the direction overrides. Folding without an early exit vectorizes.
    let suspect = |byte: u8| (byte < 0x20 && byte != b'\n' && byte != b'\t') || matches!(byte, 0x7f | 0xc2 | 0xe2);
    if !text.bytes().fold(false, |found, byte| found | suspect(byte)) || !text.chars().any(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut clean = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(next) = chars.next() {
        match next {
            '\x1b' => skip_sequence(&mut chars),
            // A progress bar redraws its line this way.
            '\r' if chars.peek().is_some_and(|next| !matches!(next, '\n' | '\r')) => clean.push('\n'),
            _ if is_unsafe(next) => {}
            _ => clean.push(next),
        }
    }
    Cow::Owned(clean)
}

fn is_unsafe(character: char) -> bool {
    let overrides_direction = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    (character.is_control() && character != '\n' && character != '\t') || overrides_direction
}

fn skip_sequence(chars: &mut Peekable<Chars>) {
    if chars.next_if_eq(&'[').is_some() {
        while chars.next_if(|next| matches!(next, ' '..='?')).is_some() {}
        chars.next_if(|next| matches!(next, '@'..='~'));
    } else if chars.next_if(|next| matches!(next, ']' | 'P' | 'X' | '^' | '_')).is_some() {
        // A control string also ends at a line break, so that one with no terminator does not swallow the rest of the
        // text.
        while chars.next_if(|next| !matches!(next, '\x07' | '\x1b' | '\u{9c}' | '\n')).is_some() {}
    } else {
        while chars.next_if(|next| matches!(next, '!'..='/')).is_some() {}
        chars.next_if(|next| matches!(next, '0'..='~'));
    }
}

/// Returns the start of `text` as one safe line of at most `max_chars` characters, ending in `…` if it was cut.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let text = text.trim_start();
    let start = &text[..text.floor_char_boundary(max_chars.saturating_mul(16))];
    let mut line = strip_controls(start).split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().nth(max_chars).is_some() || start.len() < text.trim_end().len() {
        line = line.chars().take(max_chars.saturating_sub(1)).collect();
        line.truncate(line.trim_end().len());
        line.push('…');
    }
    line
}

/// Like [`one_line`], but a word is kept whole or left out, so that redaction still recognizes a secret afterwards.
pub fn whole_words(text: &str, max_chars: usize) -> String {
    let line = one_line(text, max_chars);
    match line.strip_suffix('…') {
        Some(cut) if line != text => {
            format!("{}…", cut.trim_end_matches(|character: char| character.is_ascii_graphic()).trim_end())
        }
        _ => line,
    }
}

/// Cuts out the middle of a text to leave about `limit` bytes. The end is kept because a command's result is usually
/// there.
pub fn shortened(whole: &str, limit: usize) -> String {
    if whole.len() <= limit {
        return whole.to_owned();
    }
    let head = whole.floor_char_boundary(limit * 2 / 3);
    let tail = whole.ceil_char_boundary(whole.len() - limit / 3);
    format!("{}\n[… {} bytes left out …]\n{}", &whole[..head], tail - head, &whole[tail..])
}

/// Returns a tool's input with each string [shortened]. If many short strings add up to over three times the limit, the
/// whole input becomes one shortened string.
pub fn shortened_input(input: &Value, limit: usize) -> Value {
    let mut input = input.clone();
    map_leaves(&mut input, &|leaf| shortened(leaf, limit));
    if limit < usize::MAX {
        let json = input.to_string();
        if json.len() > limit.saturating_mul(3) {
            return shortened(&json, limit).into();
        }
    }
    input
}

/// Replaces every string in a tool's input.
pub fn map_leaves(value: &mut Value, map: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = map(text),
        Value::Array(items) => {
            for item in items {
                map_leaves(item, map);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                map_leaves(field, map);
            }
        }
        _ => {}
    }
}

/// The text between the first `<name>` and the `</name>` after it.
pub fn element<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{name}>"))?;
    Some(rest.split_once(&format!("</{name}>"))?.0)
}

/// Strips controls only if the text has an escape sequence. That is enough for tokenizing, where a color code would
/// otherwise become part of the next word.
pub fn without_escapes(text: &str) -> Cow<'_, str> {
    if memchr::memchr(0x1b, text.as_bytes()).is_some() { strip_controls(text) } else { Cow::Borrowed(text) }
}

/// Calls `visit` with every string and number in a tool's input. Field names are skipped, because they come from the
/// tool's schema and say nothing about the session.
pub fn for_each_leaf(input: &Value, visit: &mut impl FnMut(&str)) {
    match input {
        Value::String(text) => visit(text),
        Value::Number(number) => visit(&number.to_string()),
        Value::Array(items) => {
            for item in items {
                for_each_leaf(item, visit);
            }
        }
        Value::Object(fields) => {
            for field in fields.values() {
                for_each_leaf(field, visit);
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
}

/// Returns the lines of a message that are sentences, without their Markdown.
pub fn prose(message: &str) -> impl Iterator<Item = String> {
    let mut fenced = false;
    let lines = message.lines().map(str::trim).filter(move |line| {
        fenced ^= line.starts_with("```");
        !fenced && !line.starts_with(['#', '|']) && !line.starts_with("```") && line.contains(char::is_alphanumeric)
    });
    // This matches a bullet, a number, bold marks or a link. A link's label is kept.
    static MARKUP: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^(?:[-*>•❯]+ |[0-9]+\. )+|\*\*|\[([^\[\]]+)\]\([^() ]+\)").ok());
    lines.filter_map(|line| Some(MARKUP.as_ref()?.replace_all(line, "$1").into_owned()))
}

/// Splits a line into sentences.
pub fn sentences(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = line.trim();
    std::iter::from_fn(move || {
        let (sentence, after) = rest.split_at(first_sentence_end(rest));
        rest = after.trim_start();
        Some(sentence).filter(|sentence| !sentence.is_empty())
    })
}

/// Chinese and Japanese put no space after their punctuation. Punctuation inside curly quotes does not end a sentence.
fn first_sentence_end(text: &str) -> usize {
    let mut is_quoted = false;
    for (at, character) in text.char_indices() {
        let (sentence, after) = text.split_at(at + character.len_utf8());
        match character {
            '“' => is_quoted = true,
            '”' => is_quoted = false,
            _ if is_quoted => {}
            '。' | '！' | '？' => return sentence.len(),
            '.' | '!' | '?' if after.starts_with(char::is_whitespace) => {
                let is_abbreviation = ["e.g.", "i.e.", " vs."].iter().any(|short| sentence.ends_with(short));
                let is_list_number = sentence.trim_end_matches('.').parse::<u8>().is_ok();
                if !is_abbreviation && !is_list_number {
                    return sentence.len();
                }
            }
            _ => {}
        }
    }
    text.len()
}

/// Escapes the tags, images and links in one line of Markdown, so that they show as plain text. Code spans stay as they
/// are.
pub fn escape_markdown(line: &str) -> String {
    use pulldown_cmark::{Event, Parser};
    // The leading word keeps the parser from taking the line for the start of a block.
    let probe = format!("x {line}");
    let spans = Parser::new(&probe).into_offset_iter().filter(|(event, _)| matches!(event, Event::Code(_)));
    let code: Vec<_> = spans.map(|(_, range)| range.start - 2..range.end - 2).collect();
    let mut safe = String::new();
    let mut escaped = false;
    for (at, character) in line.char_indices() {
        let is_markup = match character {
            '<' => line[at + 1..].starts_with(|next: char| next.is_ascii_alphabetic() || "/!?".contains(next)),
            '(' => line[..at].ends_with(']'),
            '#' | '>' | '~' => at == 0,
            _ => at == 0 && line.starts_with("```"),
        };
        if is_markup && !escaped && !code.iter().any(|span| span.contains(&at)) {
            safe.push('\\');
        }
        escaped = character == '\\' && !escaped;
        safe.push(character);
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_are_removed_whole() {
        for (dirty, clean) in [
            ("\x1b[1;31mred\x1b[0m", "red"),
            ("a\x1b]52;c;ZXZpbA==\x07b", "ab"),
            ("a\x1b]8;;http://x\x1b\\b", "ab"),
            ("a\x1b]0;never closed\nb", "a\nb"),
            ("a\u{9b}2Jb\u{202e}c\x08", "a2Jbc"),
            ("one\r\ntwo\rthree\t→", "one\ntwo\nthree\t→"),
        ] {
            assert_eq!(strip_controls(dirty), clean);
        }
    }

    #[test]
    fn one_line_folds_space_and_marks_the_cut() {
        assert_eq!(one_line("\n a\n\tb ", 10), "a b");
        assert_eq!(one_line("héllo wörld again", 7), "héllo…");
    }
}
