//! The list of sessions: what is in it, what is selected, and how far it is scrolled.

use crate::index::Entry;
use crate::model::session::SessionId;
use crate::search::SearchResult;

use super::event::Results;

#[derive(Default)]
pub struct List {
    pub results: Results,
    pub selected: usize,
    /// The first result on screen.
    pub offset: usize,
    /// The selected session if it has vanished, as one does while its file is rewritten, and the one in its place.
    vanished: Option<(SessionId, SessionId)>,
}

impl List {
    pub fn current(&self) -> Option<(&Entry, &SearchResult)> {
        self.results.found.get(self.selected).map(|found| (&self.results.catalog[found.entry], found))
    }

    /// With `keep`, the selected session stays selected, and unless the list is at its top, where it is on screen.
    pub fn replace(&mut self, results: Results, keep: bool) {
        let selected = self.current().map(|(entry, _)| entry.id).filter(|_| keep);
        let wanted = self.vanished.filter(|(_, stand_in)| Some(*stand_in) == selected).map(|(id, _)| id).or(selected);
        let back = wanted.and_then(|id| results.position(id));
        let found = back.or_else(|| results.position(selected?));
        let at = found.unwrap_or(if keep { self.selected } else { 0 }).min(results.found.len().saturating_sub(1));
        let offset = if self.offset == 0 || !keep { 0 } else { at.saturating_sub(self.selected - self.offset) };
        *self = Self { results, selected: at, offset, vanished: None };
        self.vanished = wanted.filter(|_| back.is_none()).zip(self.current().map(|(entry, _)| entry.id));
    }

    /// Returns whether the session is in the list.
    pub fn select(&mut self, id: SessionId) -> bool {
        self.results.position(id).map(|at| self.selected = at).is_some()
    }

    /// A result with a snippet takes two rows.
    pub fn rows_each(&self) -> usize {
        if self.results.terms.is_empty() { 1 } else { 2 }
    }

    /// The rows above the results, which say how the query was taken.
    pub fn remark_rows(&self) -> usize {
        self.results.remarks.len().min(2)
    }

    /// How many results fit in so many rows.
    pub fn capacity(&self, rows: u16) -> usize {
        (usize::from(rows).saturating_sub(self.remark_rows()) / self.rows_each()).max(1)
    }

    pub fn step(&mut self, by: isize) {
        self.selected = self.selected.saturating_add_signed(by).min(self.results.found.len().saturating_sub(1));
    }

    pub fn scroll_to_selection(&mut self, rows: u16) {
        let capacity = self.capacity(rows);
        let offset = self.offset.min(self.results.found.len().saturating_sub(capacity));
        self.offset = offset.clamp((self.selected + 1).saturating_sub(capacity), self.selected);
    }

    /// Selects the result in a row of the pane.
    pub fn click(&mut self, row: usize) {
        let at = row.checked_sub(self.remark_rows()).map(|row| self.offset + row / self.rows_each());
        self.selected = at.filter(|at| *at < self.results.found.len()).unwrap_or(self.selected);
    }
}
