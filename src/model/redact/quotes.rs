//! String literals in the languages and formats that a transcript quotes.

use super::randomness::looks_random;
use super::scan::first_line;

const QUOTES: [&str; 6] = ["\"\"\"", "'''", "\\\"", "\"", "'", "`"];

/// The text from its opening quote on, if it starts with a literal such as `"…"`, `b"…"` or `@"…"`.
pub fn without_prefix(text: &str) -> Option<&str> {
    let unprefixed =
        text.strip_prefix(['b', 'r', 'u', '@']).filter(|rest| rest.starts_with(['"', '\''])).unwrap_or(text);
    QUOTES.iter().any(|quote| unprefixed.starts_with(quote)).then_some(unprefixed)
}

/// The quote that `text` starts with, and what it encloses.
pub fn string(text: &str) -> Option<(&'static str, &str)> {
    let quote = QUOTES.into_iter().find(|quote| text.starts_with(quote))?;
    let inside = &text[quote.len()..];
    let inside = if quote.len() == 3 { inside } else { first_line(inside) };
    let mut closing = inside.match_indices(quote).map(|(offset, _)| &inside[..offset]);
    if let Some(value) = closing.find(|value| !value.ends_with('\\')) {
        return Some((quote, value));
    }
    // The text may have been cut before the closing quote.
    (looks_random(inside) && !inside.contains(' ')).then_some((quote, inside))
}
