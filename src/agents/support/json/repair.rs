//! Repairs records that are not quite valid JSON.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::mentions;

/// Replaces bytes that are not UTF-8, and escapes of half a surrogate pair, with U+FFFD, and the `NaN` and
/// `Infinity` that Python writes with null. Returns `None` if there is nothing to replace.
pub fn repair(record: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = String::from_utf8_lossy(record).into_owned().into_bytes();
    let escaped_unit = |bytes: &[u8], at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while let Some(escape) = bytes.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += escape;
        match (escaped_unit(&bytes, at), escaped_unit(&bytes, at + 6)) {
            // A valid pair is skipped whole, so that its second half is not taken for a lone one.
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => at += 10,
            (Some(0xd800..=0xdfff), _) => bytes[at + 2..at + 6].copy_from_slice(b"fffd"),
            _ => {}
        }
        at += 2;
    }
    if mentions(&bytes, "NaN") || mentions(&bytes, "Infinity") {
        bytes = without_non_numbers(&bytes)?;
    }
    (bytes != record).then_some(bytes)
}

fn without_non_numbers(record: &[u8]) -> Option<Vec<u8>> {
    static TOKEN: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"?|-?Infinity|NaN"#).ok());
    let mut repaired = Vec::new();
    let mut copied = 0;
    for token in TOKEN.as_ref()?.find_iter(record).filter(|token| !token.as_bytes().starts_with(b"\"")) {
        repaired.extend([&record[copied..token.start()], b"null"].concat());
        copied = token.end();
    }
    repaired.extend(&record[copied..]);
    Some(repaired)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::support::json::parse;

    #[test]
    fn repair_mends_lone_surrogates_and_leaves_pairs() {
        let broken = br#"["\ud83d", "\ud83d\ude00", "\\ud83d", "\ude00\ud83d\n"]"#;
        let repaired: Vec<String> = parse(&repair(broken).unwrap()).unwrap();
        assert_eq!(repaired, ["\u{fffd}", "😀", "\\ud83d", "\u{fffd}\u{fffd}\n"]);
        assert_eq!(repair(br#""\ud83d\ude00""#), None);
    }

    #[test]
    fn repair_makes_null_of_what_is_no_number() {
        assert_eq!(repair(br#"[NaN, "\"NaN\\", -Infinity]"#).unwrap(), br#"[null, "\"NaN\\", null]"#);
        assert_eq!(repair(br#"["NaN", "Infinity"#), None);
    }
}
