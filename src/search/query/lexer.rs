//! Splitting the text of a query into items.

const QUOTES: [char; 3] = ['"', '“', '”'];

/// A word, a quoted phrase or a `key:value` pair.
pub struct Item<'a> {
    /// Whether the item has a leading `-`.
    pub is_negated: bool,
    pub key: Option<&'a str>,
    /// The text after the key, without quotes.
    pub value: &'a str,
    /// Whether the value has both an opening and a closing quote.
    pub is_quoted: bool,
    /// The whole item, without the leading `-`.
    pub text: &'a str,
}

pub fn items(text: &str) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let (item, after) = split_item(rest);
        items.push(item);
        rest = after.trim_start();
    }
    items
}

/// Returns the first item of a text, and the text after it.
fn split_item(text: &str) -> (Item<'_>, &str) {
    // `--force` is a flag that the user remembers, and `->` is an arrow. Neither excludes anything.
    let after_minus =
        text.strip_prefix('-').filter(|rest| rest.starts_with(char::is_alphanumeric) || rest.starts_with(QUOTES));
    let text = after_minus.unwrap_or(text);
    let (key, after_key) = split_key(text);
    let mut is_quoted = false;
    let (value, rest) = match after_key.strip_prefix(QUOTES) {
        Some(inside) => {
            is_quoted = inside.contains(QUOTES);
            inside.split_once(QUOTES).unwrap_or((inside, ""))
        }
        None => after_key.split_once(char::is_whitespace).unwrap_or((after_key, "")),
    };
    let text = text[..text.len() - rest.len()].trim_end();
    (Item { is_negated: after_minus.is_some(), key, value, is_quoted, text }, rest)
}

/// Splits off a key, which is ASCII letters followed by a colon.
fn split_key(text: &str) -> (Option<&str>, &str) {
    let (letters, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count());
    match rest.strip_prefix(':') {
        Some(value) if !letters.is_empty() => (Some(letters), value),
        _ => (None, text),
    }
}
