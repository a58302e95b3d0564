//! Finds the records in a line that has more than one. A crash, or two writers at once, can leave a record without its
//! newline, or cut it short, and the next record then starts on the same line.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::de::IgnoredAny;

/// A quote in a string is escaped, so apart from a string that ends in a brace, this is the start of an object.
static OBJECT_START: LazyLock<Finder> = LazyLock::new(|| Finder::new("{\""));

/// Returns where a second record starts: at an object in a place where JSON allows none.
pub fn second_record(line: &[u8]) -> Option<usize> {
    OBJECT_START.find_iter(line).find(|&start| {
        let before = line[..start].trim_ascii_end().last();
        let has_key = || line.get(start + 2).is_some_and(|byte| byte.is_ascii_alphabetic() || b"$_".contains(byte));
        !matches!(before, None | Some(b':' | b',' | b'[')) && has_key()
    })
}

/// Returns the whole record that a damaged line starts or ends with, where [`second_record`] sees no boundary.
///
/// A record that follows one which was cut off before a value looks like that value. It is recognized by its first key,
/// which is the same as that of the line, or the one in `usual_opening`.
pub fn whole_record<'a>(line: &'a [u8], usual_opening: &[u8]) -> Option<&'a [u8]> {
    let mut values = serde_json::Deserializer::from_slice(line).into_iter::<IgnoredAny>();
    if line.starts_with(b"{") && values.next()?.is_ok() {
        return Some(&line[..values.byte_offset()]).filter(|first| first.len() < line.len());
    }
    let last = &line[last_object(line)?..];
    let is_record = opening(last) == opening(line) || opening(last) == usual_opening;
    (is_record && last.len() < line.len()).then_some(last)
}

/// Returns a record up to the end of its first key.
pub fn opening(record: &[u8]) -> &[u8] {
    &record[..memchr::memchr(b':', record).unwrap_or_default()]
}

/// Returns where the object that ends the line starts.
fn last_object(line: &[u8]) -> Option<usize> {
    let mut depth = 0_usize;
    let mut is_in_string = false;
    for (at, byte) in line.iter().enumerate().rev() {
        match byte {
            b'"' => is_in_string ^= line[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0,
            b'}' if !is_in_string => depth += 1,
            b'{' if !is_in_string => depth = depth.checked_sub(1)?,
            _ => {}
        }
        if depth == 0 {
            return (*byte == b'{').then_some(at);
        }
    }
    None
}
