//! Taking secrets out of text before it goes anywhere else. Hashes, UUIDs and ordinary code stay as they are.

mod assignments;
mod bare;
mod commands;
mod fields;
mod names;
mod private_keys;
mod prose;
mod shapes;
#[cfg(test)]
mod tests;
mod values;

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use crate::session::text;

pub const MARK: &str = "[REDACTED]";

/// Counts the secrets that it removes.
#[derive(Debug, Default)]
pub struct Redactor {
    pub removed: usize,
}

impl Redactor {
    pub fn text<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        self.excerpt(text, 0..text.len())
    }

    /// A part of a text. A secret is removed even if only some of it is in that part.
    pub fn excerpt<'a>(&mut self, text: &'a str, part: Range<usize>) -> Cow<'a, str> {
        let mut secrets = [shapes::find, private_keys::find, assignments::find, commands::find, prose::find]
            .map(|find| find(text))
            .concat();
        secrets.retain(|secret| {
            secret.start < part.end && secret.end > part.start && !text[secret.start..].starts_with(MARK)
        });
        if secrets.is_empty() {
            return Cow::Borrowed(&text[part]);
        }
        secrets.sort_by_key(|secret| secret.start);
        let (mut clean, mut done) = (String::with_capacity(part.len()), part.start);
        for secret in secrets {
            if secret.start > done || clean.is_empty() {
                clean.extend([&text[done..secret.start.max(done)], MARK]);
                self.removed += 1;
            }
            done = done.max(secret.end).min(part.end);
        }
        Cow::Owned(clean + &text[done..part.end])
    }

    /// A text of about `limit` bytes at most. It keeps the start and the end, where a command's verdict usually is.
    pub fn shortened(&mut self, whole: &str, limit: usize) -> String {
        /// Secrets are looked for this far beyond a cut, so that none is split and half kept.
        const MARGIN: usize = 4096;
        let whole = text::plain(whole);
        if whole.len() <= limit {
            return self.text(&whole).into_owned();
        }
        let (head, tail) =
            (whole.floor_char_boundary(limit * 2 / 3), whole.ceil_char_boundary(whole.len() - limit / 3));
        let start = self.excerpt(&whole[..whole.floor_char_boundary(head + MARGIN)], 0..head);
        let lead = whole.floor_char_boundary(tail.saturating_sub(MARGIN));
        let end = self.excerpt(&whole[lead..], tail - lead..whole.len() - lead);
        format!("{start}\n[… {} bytes left out …]\n{end}", tail - head)
    }

    /// A tool's input with each string [shortened](Self::shortened). If many short ones add up, it becomes one text.
    pub fn shortened_fields(&mut self, input: &Value, limit: usize) -> Value {
        let input = self.fields(input, &mut |redactor, leaf| redactor.shortened(leaf, limit));
        let written = (limit < usize::MAX).then(|| input.to_string()).filter(|it| it.len() > limit.saturating_mul(3));
        written.map_or(input, |written| self.shortened(&written, limit).into())
    }

    /// Redacts each string of a tool's input with `redact`, and those of secret-named fields altogether.
    pub fn fields(&mut self, value: &Value, redact: &mut impl FnMut(&mut Self, &str) -> String) -> Value {
        fields::Walk { redactor: self, redact }.value(value, None)
    }
}

/// Without control characters and secrets.
pub fn clean(raw: &str) -> String {
    Redactor::default().text(&text::plain(raw)).into_owned()
}

/// As one line, which is cut only after it is [clean].
pub fn line(raw: &str, most: usize) -> String {
    text::one_line(&clean(raw), most)
}

/// Like [`line`], for a title that may have been cut already. Its last word goes, since that may be half of a secret,
/// which would not be recognized.
pub fn title(raw: &str, most: usize) -> String {
    let Some(cut) = raw.strip_suffix('…') else { return line(raw, most) };
    // Chinese and Japanese have no spaces.
    let whole_words =
        cut.rfind(' ').map_or_else(|| cut.trim_end_matches(|it: char| it.is_ascii_graphic()), |space| &cut[..=space]);
    line(&format!("{whole_words}…"), most)
}

/// Compiles the patterns, which takes some milliseconds that another thread may have to spare.
pub fn warm_up() {
    Redactor::default().text("warm");
}
