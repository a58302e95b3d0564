//! Keeping the reader on the selected session.

use std::sync::Arc;

use crate::model::session::{SessionId, digest};
use crate::search::{Hit, Member, Term};

use crate::ui::tui::event::{Load, Loaded, Work};
use crate::ui::tui::list::List;
use crate::ui::tui::reader::{Needle, Reader};
use crate::ui::tui::theme::Theme;

#[derive(Default)]
pub struct Preview {
    /// For a moment after the selection moves, it still has the session before.
    pub reader: Option<Reader>,
    /// What stands in for the reader.
    pub notice: Option<String>,
    wanted: Option<Wanted>,
    ticket: u64,
    /// The reader has yet to open on the hit.
    arriving: bool,
    highlighting: Vec<u64>,
}

struct Wanted {
    id: SessionId,
    /// Differs whenever the session or a sub-agent has been indexed again.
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
        self.arriving
    }

    /// Asks for the selected session if it is not the one here, and for the highlighting that the screen lacks.
    pub fn follow(&mut self, list: &List, size: (usize, usize)) -> Vec<Work> {
        let Some((entry, found)) = list.current() else {
            self.clear();
            return Vec::new();
        };
        let (catalog, terms, mut work) = (&list.results.catalog, &list.results.terms, Vec::new());
        let version = digest(catalog.with_subagents(entry).iter().flat_map(|entry| entry.rows()).collect::<Vec<_>>());
        let same = self.wanted.as_ref().filter(|wanted| wanted.id == entry.id);
        let (changed, asked_anew) =
            (same.is_none_or(|it| it.version != version), same.is_none_or(|it| it.terms != *terms));
        if changed || asked_anew {
            let hit = found.hits.first().cloned();
            let subagent = hit.as_ref().and_then(|hit| hit.subagent).filter(|id| *id != entry.id);
            self.wanted = Some(Wanted { id: entry.id, version, terms: terms.clone(), hit });
            if changed || self.arriving || subagent.is_some() {
                (self.ticket, self.arriving) = (self.ticket + 1, self.arriving || asked_anew);
                work.push(Work::Load(Load {
                    ticket: self.ticket,
                    catalog: Arc::clone(catalog),
                    entry: found.entry,
                    subagent,
                }));
            } else {
                self.open_on_hit();
            }
        }
        if let Some(reader) = &mut self.reader {
            reader.resize(size);
            if reader.wanted.iter().any(|code| !self.highlighting.contains(&code.key)) {
                work.push(Work::Highlight(reader.wanted.clone()));
            }
            self.highlighting = reader.wanted.iter().map(|code| code.key).collect();
        }
        work
    }

    pub fn loaded(&mut self, ticket: u64, outcome: Loaded, theme: Theme, size: (usize, usize)) {
        match (outcome, &mut self.reader) {
            _ if ticket != self.ticket => {}
            (Loaded::Ready(transcript), Some(reader)) if !self.arriving => reader.update(transcript),
            (Loaded::Ready(transcript), _) => {
                (self.reader, self.notice, self.arriving) = (Some(Reader::new(transcript, theme, size)), None, false);
                self.open_on_hit();
            }
            (Loaded::Slow, _) if !self.arriving => {}
            (Loaded::Slow, _) => (self.reader, self.notice) = (None, Some("Reading…".to_owned())),
            (Loaded::Failed(cause), _) => (self.reader, self.notice, self.arriving) = (None, Some(cause), false),
        }
    }

    fn open_on_hit(&mut self) {
        let (Some(reader), Some(wanted)) = (&mut self.reader, &self.wanted) else { return };
        reader.start_over(Needle::terms(&wanted.terms));
        wanted.hit.iter().for_each(|hit| reader.go_to_hit(hit));
    }

    /// Goes back to marking the query's words.
    pub fn end_find(&mut self) {
        if let (Some(reader), Some(wanted)) = (&mut self.reader, &self.wanted) {
            reader.set_needle(Needle::terms(&wanted.terms));
        }
    }
}
