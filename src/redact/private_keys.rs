//! Private keys in PEM, whole or in part.

use std::ops::Range;

use super::values::looks_random;

pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut secrets = middles(text);
    blocks(text, &mut secrets);
    secrets
}

fn is_base64(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '+' | '/' | '=')
}

/// Output is often cut, so a block may lack either end. Code that only names the two lines has no key between them.
fn blocks(text: &str, secrets: &mut Vec<Range<usize>>) {
    const FURTHEST: usize = 16 << 10;
    let has_key = |text: &str| {
        text.split(|character| !is_base64(character)).any(|run| run.len() >= 16 && run.contains(char::is_uppercase))
    };
    let ends_in_key = |line: &str| {
        line.trim_end().rsplit(|character| !is_base64(character)).next().is_some_and(|run| run.len() >= 16)
    };
    let mut done = 0;
    for (at, name) in text.match_indices("PRIVATE KEY") {
        let (before, after) = (&text[text.ceil_char_boundary(at.saturating_sub(32))..at], at + name.len());
        let (Some(dashes), Some(rest)) =
            (before.rfind("-----"), text[after..].trim_start_matches(" BLOCK").strip_prefix("-----"))
        else {
            continue;
        };
        let (start, end) = (at - before.len() + dashes, text.len() - rest.len());
        if start < done {
            continue;
        } else if text[start..].starts_with("-----BEGIN") {
            let near = &rest[..rest.floor_char_boundary(FURTHEST)];
            let closing =
                near.find("-----END").and_then(|close| Some(close + 8 + near[close + 8..].find("-----")? + 5));
            let lines = || {
                near.split_inclusive('\n').enumerate().take_while(|(number, line)| *number == 0 || ends_in_key(line))
            };
            let length = closing.unwrap_or_else(|| near[..lines().map(|(_, line)| line.len()).sum()].trim_end().len());
            done = end + length;
            secrets.extend(has_key(&rest[..length]).then_some(start..done));
        } else {
            let near = &text[text.ceil_char_boundary(start.saturating_sub(FURTHEST).max(done))..start];
            // The last line of a key may be short.
            let lines = near
                .split_inclusive('\n')
                .rev()
                .enumerate()
                .take_while(|(number, line)| *number < 1 + usize::from(!near.ends_with('\n')) || ends_in_key(line));
            let length: usize = lines.map(|(_, line)| line.len()).sum();
            done = end;
            secrets.extend(has_key(&near[near.len() - length..]).then_some(start - length..end));
        }
    }
}

/// Three or more full lines of base64, unless a line next to them says that they are something else, such as a
/// certificate.
fn middles(text: &str) -> Vec<Range<usize>> {
    let (mut lines, mut start) = (Vec::new(), 0);
    for line in text.split_inclusive('\n') {
        let content = line.trim_end();
        let prefix = content.trim_end_matches(is_base64);
        let run = &content[prefix.len()..];
        // OpenSSL wraps at 64 and OpenSSH at 70. A diff adds a `+`.
        let is_full = matches!(run.len(), 64 | 65 | 70 | 71) && !prefix.ends_with("sha384-");
        if is_full && run.contains(char::is_uppercase) && run.contains(char::is_lowercase) {
            lines.push((start..start + line.len(), start + prefix.len()..start + content.len()));
        }
        start += line.len();
    }
    let groups = lines.chunk_by(|(above, _), (below, _)| above.end == below.start);
    let keys = groups.filter_map(|group| {
        let [(first, head), _, .., (last, tail)] = group else { return None };
        let mut neighbours = text[..first.start].lines().rev().take(1).chain(text[last.end..].lines().take(2));
        let is_public = neighbours
            .any(|line| (line.contains("-----BEGIN") || line.contains("-----END")) && !line.contains("PRIVATE KEY"));
        (!is_public && looks_random(&text[head.start..tail.end])).then_some(head.start..tail.end)
    });
    keys.collect()
}
