//! What search by meaning adds to a search. The similarities come with the query, so nothing here waits for a model.

use foldhash::HashMap;

use super::retrieve::PassageId;
use super::weights::WEIGHTS;
use crate::index::{Catalog, Position, Similarity};

/// How close in meaning each top-level session is to the query. It is empty in a search by words alone.
#[derive(Default)]
pub struct Meaning {
    sessions: HashMap<Position, Closeness>,
    /// The median [similarity](Closeness::similarity). Only what exceeds it tells sessions apart.
    typical: f32,
    highest: f32,
}

/// How close one session is, with its sub-agents.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Closeness {
    /// The closest passage.
    pub passage: PassageId,
    /// The cosine of that passage.
    pub best: f32,
    /// The mean cosine of the session's own passages.
    mean: f32,
}

impl Closeness {
    /// The closest passage finds the place that answers. The mean finds the session that is about it, and keeps a long
    /// session from winning because it has more passages to choose from.
    fn similarity(&self) -> f32 {
        self.best * WEIGHTS.closest_passage + self.mean * (1.0 - WEIGHTS.closest_passage)
    }

    /// Whether the session is a result even if it has no word of the query.
    pub fn is_related(&self) -> bool {
        self.best >= WEIGHTS.related_cosine
    }

    /// Whether the session is a good match, whichever words it has.
    pub fn is_strong(&self) -> bool {
        self.best >= WEIGHTS.strong_cosine
    }
}

impl Meaning {
    /// Only the catalog's sessions count, so an excluded one sways nothing that a model is shown.
    pub fn new(catalog: &Catalog, similarities: &[Similarity]) -> Self {
        let mut sessions = HashMap::<Position, Closeness>::default();
        for &Similarity { session, passage, best, mean } in similarities {
            let Some(entry) = catalog.entry(session) else { continue };
            let row = entry.record.as_ref().filter(|_| passage.in_record).map_or(entry.row, |record| record.row);
            let found = Closeness { passage: PassageId { row, number: passage.number as u32 }, best, mean };
            let closest = sessions.entry(entry.root).or_insert(found);
            if found.best > closest.best {
                *closest = Closeness { mean: closest.mean, ..found };
            }
            if !entry.is_subagent() {
                closest.mean = mean;
            }
        }
        let mut sorted: Vec<f32> = sessions.values().map(Closeness::similarity).collect();
        sorted.sort_by(f32::total_cmp);
        let typical = sorted.get(sorted.len().saturating_sub(1) / 2).copied().unwrap_or_default();
        Self { sessions, typical, highest: sorted.last().copied().unwrap_or_default() }
    }

    pub fn closeness(&self, root: Position) -> Option<Closeness> {
        self.sessions.get(&root).copied()
    }

    /// Returns by how much a session is closer to the query than a typical one.
    ///
    /// A session that is not embedded yet must not be buried for that. It is taken to be as close as the closest one,
    /// times the `coverage` of the query by its words.
    pub fn lead(&self, root: Position, coverage: f32) -> f32 {
        match self.sessions.get(&root) {
            None if self.sessions.is_empty() => 0.0,
            Some(closeness) => (closeness.similarity() - self.typical).max(0.0),
            None => (self.highest - self.typical) * coverage,
        }
    }
}
