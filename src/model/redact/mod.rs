//! Taking secrets out of text before it goes anywhere else. Hashes, UUIDs and ordinary code stay as they are.
//!
//! There are two steps. The patterns, which `scan` lists, find what one text gives away by itself: a provider's key, a
//! value with a secret's name, a password on a command line. Then `learning` reads a whole session, where it also knows
//! who wrote a text and which command printed it, and `known` finds the values that it collected wherever they stand.

mod assignments;
mod bare;
mod commands;
mod fields;
mod files;
mod headers;
mod known;
mod learning;
mod names;
mod operators;
mod outputs;
mod private_keys;
mod prose;
mod providers;
mod quotes;
mod randomness;
mod scan;
mod shell;
mod sources;
mod tables;
#[cfg(test)]
mod tests;
mod tokens;
mod typed;
mod urls;
mod values;
mod word_list;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use self::known::KnownValues;
use self::learning::{Learned, UnmatchedTexts};
use crate::model::session::{Session, text};

pub const MARK: &str = "[REDACTED]";

/// Replaces secrets with [`MARK`]. The default one goes by patterns alone, for text that belongs to no session.
///
/// A clone is cheap, because it shares the known values.
#[derive(Clone, Default)]
pub struct Redactor {
    /// How many marks it has written.
    pub removed: usize,
    known: Option<Arc<KnownValues>>,
    /// From the session that was learned last.
    unmatched: Option<Arc<UnmatchedTexts>>,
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
        let mut redactor = Self::default();
        redactor.learn(session);
        redactor
    }

    /// Collects the values that a session shows to be secret. From then on they are removed wherever they stand.
    pub fn learn(&mut self, session: &Session) {
        let Learned { mut entries, unmatched } = learning::learn(session);
        self.unmatched = Some(Arc::new(unmatched));
        if entries.iter().any(|entry| self.known_values().binary_search(entry).is_err()) {
            entries.extend_from_slice(self.known_values());
            self.known = KnownValues::new(entries).map(Arc::new);
        }
    }

    /// What it has learned, sorted. These entries hold the secrets themselves, in plain text.
    pub fn known_values(&self) -> &[String] {
        self.known.as_deref().map_or(&[], KnownValues::entries)
    }

    /// A redactor that works like the one whose [`known_values`](Self::known_values) these are.
    pub fn with_known_values(values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let values = values.into_iter().map(Into::into).collect();
        Self { removed: 0, known: KnownValues::new(values).map(Arc::new), unmatched: None }
    }

    /// Whether a text has one of the values that were learned. Patterns are not applied.
    pub fn has_known_value(&self, text: &str) -> bool {
        let mut secrets = Vec::new();
        if let Some(known) = &self.known {
            known.find(text, &mut secrets);
        }
        secrets.iter().any(|secret| !text[secret.start..].starts_with(MARK))
    }

    /// Where the secrets of a text are, in order. No two ranges touch.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut secrets = Vec::new();
        if !self.unmatched.as_ref().is_some_and(|unmatched| unmatched.contains(text)) {
            secrets.extend(scan::find(text).into_iter().map(|secret| scan::range_of(text, secret)));
        }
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
        let secrets = self.find(text);
        if secrets.is_empty() {
            return Cow::Borrowed(text);
        }
        self.removed += secrets.len();
        let mut clean = String::with_capacity(text.len());
        let mut done = 0;
        for secret in secrets {
            clean.extend([&text[done..secret.start], MARK]);
            done = secret.end;
        }
        Cow::Owned(clean + &text[done..])
    }

    /// Redacts each string of a tool's input with `redact`, and those of secret-named fields altogether.
    pub fn fields(&mut self, value: &Value, redact: &mut impl FnMut(&mut Self, &str) -> String) -> Value {
        fields::redact(self, value, redact)
    }
}

/// Without control characters and secrets.
pub fn clean(raw: &str) -> String {
    Redactor::default().text(&text::strip_controls(raw)).into_owned()
}

/// As one line, which is cut only after it is [clean].
pub fn line(raw: &str, most: usize) -> String {
    text::one_line(&clean(raw), most)
}

/// Builds the searchers, which takes a moment that another thread may have to spare.
pub fn warm_up() {
    Redactor::default().text("warm up");
}
