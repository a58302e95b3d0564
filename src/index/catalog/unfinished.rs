//! Telling which sessions have something left open.

use super::Catalog;
use crate::index::{Entry, Position};

impl Entry {
    /// Whether the session left something open, and no fork or hand-off has taken up the work since.
    pub fn is_unfinished(&self) -> bool {
        !self.is_continued && self.own_turns() > 0 && self.stats().conclusion.is_unfinished()
    }
}

impl Catalog {
    /// Sets `is_continued` for each session whose fork or hand-off has turns that are later than all of its own.
    pub(super) fn mark_continued(&mut self) {
        let continued_parent = |child: &Entry| {
            let parent = self.position(child.parent?.id)?;
            (child.turns > child.inherited.turns && child.ended > self[parent].ended).then_some(parent)
        };
        let continued: Vec<Position> = self.top_level().filter_map(continued_parent).collect();
        for position in continued {
            self.entries[position].is_continued = true;
        }
    }
}
