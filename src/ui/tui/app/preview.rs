//! Keeping the reader on the selected session.

use std::sync::Arc;

use crate::model::session::{SessionId, digest};
use crate::search::{Hit, Member, Term};

use crate::ui::tui::event::{LoadRequest, Loaded, Work};
use crate::ui::tui::list::List;
use crate::ui::tui::reader::{Needle, Reader};
use crate::ui::tui::theme::Theme;

#[derive(Default)]
pub struct Preview {
    /// Just after the selection moves, this still shows the previous session.
    pub reader: Option<Reader>,
    /// The text that is shown while there is no reader, such as an error.
    pub notice: Option<String>,
    /// While the reader shows the session's diff, this keeps the place in its conversation.
    conversation: Option<Reader>,
    selected: Option<Selected>,
    ticket: u64,
    /// Whether the selected session is being read, and has yet to open on its hit.
    is_loading: bool,
    /// The keys of the code whose highlighting has been asked for.
    highlighting: Vec<u64>,
}

/// The session that the reader should show.
struct Selected {
    id: SessionId,
    /// This changes whenever the session or a sub-agent has been indexed again, and when the session is renamed.
    version: u64,
    terms: Vec<Term>,
    hit: Option<Hit>,
}

impl Preview {
    pub fn family(&self) -> &[Member] {
        self.reader.as_ref().map_or(&[], |reader| &reader.transcript().family)
    }

    pub fn clear(&mut self) {
        *self = Self { ticket: self.ticket + 1, ..Self::default() };
    }

    pub fn is_loading(&self) -> bool {
        self.is_loading
    }

    pub fn shows_diff(&self) -> bool {
        self.conversation.is_some()
    }

    /// Switches between the selected session's conversation and its diff.
    pub fn toggle_diff(&mut self) {
        if self.shows_diff() {
            self.reader = self.conversation.take();
            self.notice = None;
            self.is_loading = false;
        } else if self.reader.is_some() && !self.is_loading {
            self.conversation = self.reader.take();
            self.notice = Some("Comparing…".to_owned());
            self.is_loading = true;
        }
        // This makes `follow` ask again.
        if let Some(selected) = &mut self.selected {
            selected.version = 0;
        }
    }

    /// Asks for the selected session if it is not the one here, and for the highlighting that the screen lacks.
    pub fn follow(&mut self, list: &List, size: (usize, usize)) -> Vec<Work> {
        let Some((entry, found)) = list.current() else {
            self.clear();
            return Vec::new();
        };
        let catalog = &list.results.catalog;
        let terms = &list.results.terms;
        let mut work = Vec::new();
        let rows: Vec<_> = catalog.with_subagents(entry).iter().flat_map(|entry| entry.rows()).collect();
        let version = digest((rows, entry.title()));
        let same = self.selected.as_ref().filter(|selected| selected.id == entry.id);
        let changed = same.is_none_or(|it| it.version != version);
        let is_new_query = same.is_none_or(|it| it.terms != *terms);
        if is_new_query && self.conversation.is_some() {
            self.reader = self.conversation.take();
        }
        if changed || is_new_query {
            let hit = found.hits.first().cloned();
            let subagent = hit.as_ref().and_then(|hit| hit.subagent).filter(|id| *id != entry.id);
            self.selected = Some(Selected { id: entry.id, version, terms: terms.clone(), hit });
            if changed || self.is_loading || subagent.is_some() {
                self.ticket += 1;
                self.is_loading |= is_new_query;
                work.push(Work::Load(LoadRequest {
                    ticket: self.ticket,
                    catalog: Arc::clone(catalog),
                    entry: found.entry,
                    subagent,
                    is_diff: self.conversation.is_some(),
                }));
            } else {
                self.open_on_hit();
            }
        }
        if let Some(reader) = &mut self.reader {
            reader.resize(size);
            if reader.unhighlighted.iter().any(|code| !self.highlighting.contains(&code.key)) {
                work.push(Work::Highlight(reader.unhighlighted.clone()));
            }
            self.highlighting = reader.unhighlighted.iter().map(|code| code.key).collect();
        }
        work
    }

    pub fn loaded(&mut self, ticket: u64, outcome: Loaded, theme: Theme, size: (usize, usize)) {
        if ticket != self.ticket {
            return;
        }
        match outcome {
            Loaded::Ready(transcript) => {
                if !self.is_loading
                    && let Some(reader) = &mut self.reader
                {
                    reader.update(transcript);
                } else {
                    self.reader = Some(Reader::new(transcript, theme, size));
                    self.notice = None;
                    self.is_loading = false;
                    self.open_on_hit();
                }
            }
            Loaded::Slow if self.is_loading => {
                self.reader = None;
                self.notice = Some("Reading…".to_owned());
            }
            // The session on screen is only being read again, so it stays.
            Loaded::Slow => {}
            Loaded::Failed(cause) => {
                self.reader = None;
                self.notice = Some(cause);
                self.is_loading = false;
            }
        }
    }

    fn open_on_hit(&mut self) {
        let Some(reader) = &mut self.reader else { return };
        let Some(selected) = &self.selected else { return };
        reader.start_over(Needle::terms(&selected.terms));
        if self.conversation.is_some() {
            reader.fold_all();
        } else if let Some(hit) = &selected.hit {
            reader.go_to_hit(hit);
        }
    }

    /// Goes back to marking the query's words.
    pub fn end_find(&mut self) {
        if let Some(reader) = &mut self.reader
            && let Some(selected) = &self.selected
        {
            reader.set_needle(Needle::terms(&selected.terms));
        }
    }
}
