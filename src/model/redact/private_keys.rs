//! Private keys in PEM, whole or in part.

use super::randomness::looks_random;
use super::scan::{self, range_of};

const MAX_KEY_BYTES: usize = 16 << 10;

/// `mentions` include the offsets of the word `key`.
pub fn find<'a>(text: &'a str, long_tokens: &[&'a str], mentions: &[usize], secrets: &mut Vec<&'a str>) {
    find_blocks(text, mentions, secrets);
    find_unmarked_lines(text, long_tokens, secrets);
}

/// Output is often cut, so a block may lack either end. Code that only names the two lines has no key between them.
fn find_blocks<'a>(text: &'a str, mentions: &[usize], secrets: &mut Vec<&'a str>) {
    const NAME: &str = "KEY";
    let mut done = 0;
    for &offset in mentions {
        if !text[offset..].starts_with(NAME) || !text[..offset].ends_with("PRIVATE ") {
            continue;
        }
        let before = scan::before(text, offset, 40);
        let Some(dashes) = before.rfind("-----") else { continue };
        let Some(rest) = text[offset + NAME.len()..].trim_start_matches(" BLOCK").strip_prefix("-----") else {
            continue;
        };
        // The marker's line, without what surrounds it.
        let start = offset - before.len() + dashes;
        let end = text.len() - rest.len();
        if start < done {
            continue;
        }
        if text[start..].starts_with("-----BEGIN") {
            let body = body_after_begin(scan::after(text, end, MAX_KEY_BYTES));
            done = end + body.len();
            secrets.extend(has_key(body).then_some(&text[start..done]));
        } else if text[start..].starts_with("-----END") {
            let body = body_before_end(scan::before(text, start, MAX_KEY_BYTES.min(start - done)));
            done = end;
            secrets.extend(has_key(body).then_some(&text[start - body.len()..end]));
        }
    }
}

/// Up to the end of the closing marker, or else up to the last line of base64.
fn body_after_begin(following: &str) -> &str {
    if let Some((_, marker)) = following.split_once("-----END")
        && let Some((_, after)) = marker.split_once("-----")
    {
        return &following[..following.len() - after.len()];
    }
    let lines = following.split_inclusive('\n').enumerate();
    let length =
        lines.take_while(|(number, line)| *number == 0 || ends_in_base64(line)).map(|(_, line)| line.len()).sum();
    following[..length].trim_end()
}

fn body_before_end(preceding: &str) -> &str {
    // The last line of a key may be short, and the marker's own line may have a number before it.
    let unchecked = if preceding.ends_with('\n') { 1 } else { 2 };
    let lines = preceding.split_inclusive('\n').rev().enumerate();
    let length: usize = lines
        .take_while(|(number, line)| *number < unchecked || ends_in_base64(line))
        .map(|(_, line)| line.len())
        .sum();
    &preceding[preceding.len() - length..]
}

fn is_base64(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '+' | '/' | '=')
}

fn has_key(text: &str) -> bool {
    text.split(|character| !is_base64(character)).any(|run| run.len() >= 16 && run.contains(char::is_uppercase))
}

fn ends_in_base64(line: &str) -> bool {
    scan::trailing(line.trim_end(), is_base64).len() >= 16
}

/// Three or more full lines of base64, unless a line next to them says that they are something else, such as a
/// certificate.
fn find_unmarked_lines<'a>(text: &'a str, long_tokens: &[&'a str], secrets: &mut Vec<&'a str>) {
    let mut lines = Vec::new();
    for token in long_tokens.iter().filter(|token| token.len() >= 64) {
        let run = scan::trailing(token, is_base64);
        let range = range_of(text, run);
        // OpenSSL wraps at 64 and OpenSSH at 70. A diff adds a `+`.
        let is_full = matches!(run.len(), 64 | 65 | 70 | 71) && !text[..range.start].ends_with("sha384-");
        let has_both_cases = run.contains(char::is_uppercase) && run.contains(char::is_lowercase);
        if is_full && has_both_cases && scan::first_line(scan::after(text, range.end, 20)).trim().is_empty() {
            lines.push(range);
        }
    }
    for group in lines.chunk_by(|above, below| text[above.end..below.start].matches('\n').take(2).count() == 1) {
        let [first, _, .., last] = group else { continue };
        let above = scan::before(text, first.start, 400).rsplit('\n').skip(1).take(1);
        let below = scan::after(text, last.end, 400).lines().skip(1).take(2);
        let is_other_block = above
            .chain(below)
            .any(|line| (line.contains("-----BEGIN") || line.contains("-----END")) && !line.contains("PRIVATE KEY"));
        let key = &text[first.start..last.end];
        if !is_other_block && looks_random(key) {
            secrets.push(key);
        }
    }
}
