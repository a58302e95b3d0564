//! Reading a source without its tool text, to learn which sessions it holds and whether it holds any conversation.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};
use serde_json::Value;

use crate::agents;
use crate::model::session::{Body, CallLocation, Recorder, Session, Sink, Time};

pub struct Skim {
    pub sessions: Vec<Session>,
    /// The keys of the sources that it continues.
    pub needs: Vec<String>,
    /// See [`Recorder::found_nothing`].
    pub is_empty: bool,
    /// Why the reader stopped early, if it did.
    pub error: Option<anyhow::Error>,
}

impl Skim {
    pub fn of(read: impl FnOnce(&mut Recorder) -> Result<()>) -> Self {
        let mut sink = NoToolText;
        let mut recorder = Recorder::new(&mut sink);
        let outcome = catch_unwind(AssertUnwindSafe(|| read(&mut recorder)));
        let error = outcome.unwrap_or_else(|_| Err(anyhow!("the reader crashed"))).err();
        let is_empty = recorder.found_nothing();
        let (sessions, _, needs) = recorder.finish();
        Self { sessions, needs, is_empty, error }
    }

    pub fn times(&self) -> impl Iterator<Item = Time> {
        self.sessions.iter().flat_map(|session| &session.turns).filter_map(|turn| turn.time)
    }

    pub fn turns(&self) -> usize {
        self.sessions.iter().map(|session| session.turns.len()).sum()
    }
}

/// Whether a reader failed because of the system or a lock. Such a failure says nothing about the source's content.
pub fn is_transient(error: &anyhow::Error) -> bool {
    let is_from_system = |cause: &std::io::Error| cause.raw_os_error().is_some();
    let is_from_sqlite = matches!(error.downcast_ref(), Some(rusqlite::Error::SqliteFailure(..)));
    error.chain().any(|cause| cause.downcast_ref().is_some_and(is_from_system))
        || (is_from_sqlite && !agents::is_corrupt_database(error))
}

struct NoToolText;

impl Sink for NoToolText {
    fn input(&mut self, _: CallLocation, _: Value) -> Value {
        Value::Null
    }

    fn output(&mut self, _: CallLocation, _: &str) -> Body {
        "".into()
    }
}
