//! Taking secrets out of text before it goes anywhere else. Hashes, UUIDs and ordinary code stay as they are.

mod assignments;
mod bare;
mod commands;
mod fields;
mod known;
mod learning;
mod names;
mod private_keys;
mod prose;
mod shapes;
#[cfg(test)]
mod tests;
mod values;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use self::known::KnownValues;
use crate::session::{Session, text};

pub const MARK: &str = "[REDACTED]";

/// Replaces secrets with [`MARK`]. The default one goes by patterns alone, for text that belongs to no session.
///
/// A clone is cheap, because it shares the known values.
#[derive(Clone, Default)]
pub struct Redactor {
    /// How many marks it has written.
    pub removed: usize,
    known: Option<Arc<KnownValues>>,
}

/// Leaves out the known values, which are secrets.
impl fmt::Debug for Redactor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Redactor").field("removed", &self.removed).finish_non_exhaustive()
    }
}

impl Redactor {
    /// A redactor that has [learned](Self::learn) the secrets of this session.
    pub fn for_session(session: &Session) -> Self {
        Self::with_known_values(learning::secret_values(session))
    }

    /// Collects the values that a session shows to be secret. From then on they are removed wherever they stand.
    pub fn learn(&mut self, session: &Session) {
        let mut values = learning::secret_values(session);
        if values.iter().any(|value| self.known_values().binary_search(value).is_err()) {
            values.extend_from_slice(self.known_values());
            self.known = KnownValues::new(values).map(Arc::new);
        }
    }

    /// What it has learned, sorted. These are the secrets themselves, in plain text.
    pub fn known_values(&self) -> &[String] {
        self.known.as_deref().map_or(&[], KnownValues::values)
    }

    /// A redactor that works like the one whose [`known_values`](Self::known_values) these are.
    pub fn with_known_values(values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let values = values.into_iter().map(Into::into).collect();
        Self { removed: 0, known: KnownValues::new(values).map(Arc::new) }
    }

    /// Where the secrets of a text are, in order. No two ranges touch.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut secrets = find_by_pattern(text);
        if let Some(known) = &self.known {
            known.find(text, &mut secrets);
        }
        secrets.retain(|secret| !secret.is_empty() && !text[secret.start..].starts_with(MARK));
        secrets.sort_unstable_by_key(|secret| secret.start);
        let mut merged = Vec::<Range<usize>>::new();
        for secret in secrets {
            match merged.last_mut() {
                Some(last) if secret.start <= last.end => last.end = last.end.max(secret.end),
                _ => merged.push(secret),
            }
        }
        merged
    }

    pub fn text<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        self.excerpt(text, 0..text.len())
    }

    /// A part of a text. A secret is removed even if only some of it is in that part.
    pub fn excerpt<'a>(&mut self, text: &'a str, part: Range<usize>) -> Cow<'a, str> {
        let mut secrets = self.find(text);
        secrets.retain(|secret| secret.start < part.end && secret.end > part.start);
        if secrets.is_empty() {
            return Cow::Borrowed(&text[part]);
        }
        self.removed += secrets.len();
        let mut clean = String::with_capacity(part.len());
        let mut done = part.start;
        for secret in secrets {
            clean.extend([&text[done..secret.start.max(done)], MARK]);
            done = secret.end.min(part.end);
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

/// The secrets that a text gives away by itself, in no order.
fn find_by_pattern(text: &str) -> Vec<Range<usize>> {
    [shapes::find, private_keys::find, assignments::find, commands::find, prose::find].map(|find| find(text)).concat()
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
