//! What a search needs from the layers above it.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use crate::index::{Entry, Index};
use crate::model::session::{Session, Sink};
use crate::model::status::Status;

/// The sessions that are searched.
pub trait Corpus: Sync {
    fn index(&self) -> &Index;

    /// Passes a session's transcript through `sink`. The index has only the words of tool text, so phrases and snippets
    /// in that text are found this way.
    fn read_into(&self, entry: &Entry, sink: &mut dyn Sink) -> Result<Vec<Session>>;

    /// Returns what a session is doing right now.
    fn status(&self, entry: &Entry) -> Option<Status>;

    /// Whether an agent has a session open right now.
    fn is_running(&self, entry: &Entry) -> bool;
}

/// Takes the secrets out of a session's texts, for a search whose results go to a model.
pub trait Redaction: Sync {
    fn redact_title(&self, entry: &Entry) -> String;

    fn redact_text<'t>(&self, entry: &Entry, text: &'t str) -> Cow<'t, str>;

    fn redact_input(&self, entry: &Entry, input: Value) -> Value;

    /// Returns all text that is taken out of a session and its sub-agents, or `None` if a transcript cannot be read.
    fn removed_text(&self, entry: &Entry) -> Option<Arc<str>>;
}
