//! One session as the catalog has it.

use std::ops::Deref;

use super::document::Facts;
use crate::agents::Agent;
use crate::pricing::Cost;
use crate::session::{Origin, Saved, Time, Tokens};

#[derive(Clone)]
pub struct Entry {
    pub agent: &'static dyn Agent,
    /// The adapter of the store that it is in: its agent's, the archive's or the memory repo's.
    pub reader: &'static dyn Agent,
    pub facts: Facts,
    /// Its record in the memory repo.
    pub record: Option<Box<RecordEntry>>,
    /// Its own and its sub-agents'.
    pub total_tokens: Option<Tokens>,
    pub total_cost: Cost,
    /// All descendants, also those that left no transcript.
    pub subagent_count: usize,
    /// The position in the catalog of the session that it is a sub-agent of, at whatever depth, or else its own.
    pub root: usize,
    /// The positions of its direct sub-agents.
    pub subagents: Vec<usize>,
    /// Its row in the index, which changes whenever it is read again.
    pub row: i64,
    pub store: i64,
    pub(super) source: i64,
    /// Which of its source's sessions it is.
    pub part: usize,
}

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct RecordEntry {
    pub saved: Saved,
    pub row: i64,
    /// As they were when it was saved.
    pub ended: Option<Time>,
    pub project: Option<String>,
    pub remote: Option<String>,
}

impl Deref for Entry {
    type Target = Facts;

    fn deref(&self) -> &Facts {
        &self.facts
    }
}

impl Entry {
    pub fn cli(&self) -> &'static str {
        self.agent.profile().name
    }

    /// Its own row, and its record's.
    pub fn rows(&self) -> impl Iterator<Item = i64> + use<> {
        [self.row].into_iter().chain(self.record.as_ref().map(|record| record.row))
    }

    /// Neither a transcript nor a shared conversation is here.
    pub fn is_summary_only(&self) -> bool {
        self.about.origin == Origin::Record && !self.record.as_ref().is_some_and(|record| record.saved.is_shared)
    }

    /// The machine that saved it, if it is here only as a record.
    pub fn machine(&self) -> Option<&str> {
        self.about.machine.as_deref()
    }

    /// How many turns it did not inherit. A record knows that of the whole session.
    pub fn own_turns(&self) -> usize {
        let record = self.record.as_ref().filter(|_| self.about.origin == Origin::Record);
        let recorded = record.and_then(|record| record.saved.turns).map(|turns| turns as usize);
        recorded.unwrap_or(self.turns.saturating_sub(self.about.inherited.turns))
    }

    /// The last step of the project's path.
    pub fn project_name(&self) -> &str {
        let project = self.about.project.as_deref().unwrap_or_default();
        let (bytes, is_slash) = (project.as_bytes(), |byte: &u8| matches!(byte, b'/' | b'\\'));
        let end = bytes.iter().rposition(|byte| !is_slash(byte)).map_or(0, |last| last + 1);
        let start = bytes[..end].iter().rposition(is_slash).map_or(0, |slash| slash + 1);
        if end == 0 { project } else { &project[start..end] }
    }
}
