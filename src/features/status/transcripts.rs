//! What is read from transcripts for a status, and kept until they change.

use std::path::Path;

use foldhash::HashMap;

use crate::agents::{Activity, LiveStatus, Source, TranscriptEnd};
use crate::features::history::History;
use crate::index::{Catalog, Entry, RowId};
use crate::model::session::{Session, Time, TurnKind};
use crate::model::status::Quota;

/// Each map is by the session's row, which changes whenever the index reads the session again.
#[derive(Default)]
pub struct Transcripts {
    ends: HashMap<RowId, Option<TranscriptEnd>>,
    last_turns: HashMap<RowId, Option<TranscriptEnd>>,
    created: HashMap<RowId, Option<Time>>,
    quotas: HashMap<RowId, Vec<Quota>>,
}

fn ask<T>(history: &History, entry: &Entry, question: impl FnOnce(&dyn LiveStatus, &Path, &Source) -> T) -> Option<T> {
    let adapter = entry.agent.live_status()?;
    let (root, source) = history.source(entry).ok()?;
    Some(question(adapter, &root, &source))
}

fn read_end(history: &History, entry: &Entry) -> Option<TranscriptEnd> {
    ask(history, entry, |adapter, root, source| adapter.transcript_end(root, source))?
}

impl Transcripts {
    pub fn drop_outdated(&mut self, catalog: &Catalog) {
        let is_current = |row: &RowId| catalog.position_of_row(*row).is_some();
        self.ends.retain(|row, _| is_current(row));
        self.last_turns.retain(|row, _| is_current(row));
        self.created.retain(|row, _| is_current(row));
        self.quotas.retain(|row, _| is_current(row));
    }

    /// Reads the end of an open session as it is now, since the index may be behind.
    pub fn end_of_open(&mut self, history: &History, catalog: &Catalog, entry: &Entry) -> Option<TranscriptEnd> {
        let read_whole = || last_turn(&history.read(catalog, entry).ok()?);
        read_end(history, entry).or_else(|| *self.last_turns.entry(entry.row).or_insert_with(read_whole))
    }

    pub fn end_of_closed(&mut self, history: &History, entry: &Entry) -> Option<TranscriptEnd> {
        *self.ends.entry(entry.row).or_insert_with(|| read_end(history, entry))
    }

    pub fn created(&mut self, history: &History, entry: &Entry) -> Option<Time> {
        let read = || ask(history, entry, |adapter, root, source| adapter.created(root, source))?;
        self.created.entry(entry.row).or_insert_with(read).or(entry.started)
    }

    pub fn quotas(&mut self, history: &History, entry: &Entry) -> &[Quota] {
        let read = || ask(history, entry, |adapter, root, source| adapter.quotas(root, source)).unwrap_or_default();
        self.quotas.entry(entry.row).or_insert_with(read)
    }
}

/// Judges by the last turn, for an adapter that cannot read a transcript from its end.
fn last_turn(session: &Session) -> Option<TranscriptEnd> {
    let turn = session.turns.last()?;
    let activity = match turn.calls.iter().find(|call| call.output.is_none()) {
        Some(call) => Activity::Calling(call.kind),
        None if turn.kind == TurnKind::Prompt || turn.calls.last().is_some_and(|call| !call.failed) => {
            Activity::Working
        }
        None => Activity::Idle,
    };
    Some(TranscriptEnd { activity, time: turn.time })
}
