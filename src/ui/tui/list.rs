//! The list of sessions: what is in it, what is selected, and how far it is scrolled.

use foldhash::HashSet;

use crate::index::{Entry, Position};
use crate::model::session::SessionId;
use crate::search::SearchResult;

use super::event::Results;

#[derive(Default)]
pub struct List {
    pub results: Results,
    pub selected: usize,
    /// The first result on screen.
    pub offset: usize,
    vanished: Option<Vanished>,
    /// The heads of the hand-off chains that are unfolded.
    unfolded: HashSet<SessionId>,
}

/// A selected session that left the list, as one does while its file is rewritten. It is selected again if it comes
/// back before the user has moved the selection.
#[derive(Clone, Copy)]
struct Vanished {
    id: SessionId,
    /// The session that was selected in its place.
    stand_in: SessionId,
}

impl List {
    pub fn current(&self) -> Option<(&Entry, &SearchResult)> {
        self.results.found.get(self.selected).map(|found| (&self.results.catalog[found.entry], found))
    }

    /// Shows new results. With `keep`, the selected session stays selected. It also keeps its row on the screen, unless
    /// the list is scrolled to the top.
    pub fn replace(&mut self, mut results: Results, keep: bool) {
        if !keep {
            *self = Self { results, ..Self::default() };
            return;
        }
        let selected = self.current().map(|(entry, _)| entry.id);
        let wanted = match self.vanished {
            Some(vanished) if Some(vanished.stand_in) == selected => Some(vanished.id),
            _ => selected,
        };
        let mut unfolded = std::mem::take(&mut self.unfolded);
        unfolded.extend(wanted.and_then(|id| results.head_above(id)));
        results.unfold(&unfolded);
        let wanted_at = wanted.and_then(|id| results.position(id));
        let at = wanted_at.or_else(|| results.position(selected?)).unwrap_or(self.selected);
        let at = at.min(results.found.len().saturating_sub(1));
        let offset = if self.offset == 0 { 0 } else { at.saturating_sub(self.selected - self.offset) };
        *self = Self { results, selected: at, offset, vanished: None, unfolded };
        if wanted_at.is_none()
            && let Some(id) = wanted
            && let Some((stand_in, _)) = self.current()
        {
            self.vanished = Some(Vanished { id, stand_in: stand_in.id });
        }
    }

    pub fn is_unfolded(&self, head: Position) -> bool {
        self.unfolded.contains(&self.results.catalog[head].id)
    }

    /// Unfolds or folds the selected session's hand-off chain. Returns whether that changed anything.
    pub fn set_unfolded(&mut self, unfold: bool) -> bool {
        let Some((_, found)) = self.current() else { return false };
        let head = self.results.chains.head_of(found.entry);
        if self.results.chains.earlier(head).is_empty() || self.is_unfolded(head) == unfold {
            return false;
        }
        let id = self.results.catalog[head].id;
        if unfold {
            self.unfolded.insert(id);
        } else {
            self.unfolded.remove(&id);
        }
        self.results.unfold(&self.unfolded);
        self.select(id)
    }

    /// Returns the sessions that a row stands for, with its own first. There are several if it is a folded chain.
    pub fn sessions_in_row(&self, row: usize) -> Vec<&Entry> {
        let Results { found, catalog, chains, .. } = &self.results;
        match found.get(row).map(|found| found.entry) {
            Some(session) if self.is_unfolded(session) => vec![&catalog[session]],
            Some(session) => chains.members(session).map(|member| &catalog[member]).collect(),
            None => Vec::new(),
        }
    }

    /// Returns the title that the user gave to any of the sessions that a row stands for.
    pub fn given_title_in_row(&self, row: usize) -> Option<&str> {
        self.sessions_in_row(row).into_iter().find(|entry| entry.given_title().is_some()).map(Entry::title)
    }

    /// Returns the user's tags on any of the sessions that a row stands for.
    pub fn tags_in_row(&self, row: usize) -> Vec<String> {
        let mut tags: Vec<String> = self.sessions_in_row(row).into_iter().flat_map(Entry::tags).cloned().collect();
        tags.sort_unstable();
        tags.dedup();
        tags
    }

    /// Selects a session, and unfolds its chain if that is needed. Returns whether the session is in the list.
    pub fn select(&mut self, id: SessionId) -> bool {
        if let Some(head) = self.results.head_above(id) {
            self.unfolded.insert(head);
            self.results.unfold(&self.unfolded);
        }
        let Some(at) = self.results.position(id) else { return false };
        self.selected = at;
        true
    }

    /// A result with a snippet takes two rows.
    pub fn rows_each(&self) -> usize {
        let has_hits = self.results.found.first().is_some_and(|found| !found.hits.is_empty());
        if self.results.terms.is_empty() && !has_hits { 1 } else { 2 }
    }

    /// The rows above the results, which say how the query was corrected, and what was not found.
    pub fn remark_rows(&self) -> usize {
        self.results.remarks.len().min(2)
    }

    /// Returns the position of the result that the divider stands before, which is the first weak one from the top of
    /// the pane on.
    pub fn divider(&self) -> Option<usize> {
        let first_weak = self.results.found.partition_point(|found| !found.is_weak);
        (first_weak < self.results.found.len()).then_some(first_weak.max(self.offset))
    }

    /// How many results fit in so many rows.
    pub fn capacity(&self, rows: u16) -> usize {
        let other_rows = self.remark_rows() + usize::from(self.divider().is_some());
        (usize::from(rows).saturating_sub(other_rows) / self.rows_each()).max(1)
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
        let Some(mut row) = row.checked_sub(self.remark_rows()) else { return };
        if let Some(divider_row) = self.divider().map(|before| (before - self.offset) * self.rows_each()) {
            if row == divider_row {
                return;
            }
            row -= usize::from(row > divider_row);
        }
        let at = self.offset + row / self.rows_each();
        if at < self.results.found.len() {
            self.selected = at;
        }
    }
}
