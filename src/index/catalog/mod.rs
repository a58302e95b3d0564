//! The catalog: one [`Entry`] in memory for each indexed session.
//!
//! The database has a row for every copy of a session, each written without regard to the others. Loading the catalog
//! works out what only the whole set can tell: which copy of a session is used (`duplicates`), and which sessions are
//! sub-agents of which (`subagents`). A catalog never changes. After a commit, the index loads a new one.

mod annotations;
mod diverged;
mod duplicates;
pub mod entry;
mod load;
pub mod lookup;
pub mod position;
mod projects;
pub mod startup;
mod subagents;
mod unfinished;

use std::cmp::Reverse;
use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashMapExt, HashSet};

use self::position::Position;
use super::{Entry, RowId};
use crate::model::session::SessionId;

/// All indexed sessions, with the most recently active first. It derefs to a slice, and is indexed by [`Position`].
#[derive(Default)]
pub struct Catalog {
    entries: Vec<Entry>,
    by_id: HashMap<SessionId, Position>,
    by_row: HashMap<RowId, Position>,
}

impl Deref for Catalog {
    type Target = [Entry];

    fn deref(&self) -> &[Entry] {
        &self.entries
    }
}

impl Catalog {
    fn new(mut entries: Vec<Entry>) -> Self {
        duplicates::keep_best_copies(&mut entries);
        let renamed = duplicates::follow_changed_ids(&mut entries);
        entries.sort_by_cached_key(|entry| (Reverse(entry.ended), entry.id));
        let mut by_id = HashMap::with_capacity(entries.len());
        let mut by_row = HashMap::with_capacity(entries.len() * 2);
        for (position, entry) in entries.iter().enumerate() {
            by_id.insert(entry.id, Position(position));
            for row in entry.rows() {
                by_row.insert(row, Position(position));
            }
        }
        for (former, current) in renamed {
            if let Some(&position) = by_id.get(&current) {
                by_id.insert(former, position);
            }
        }
        let mut catalog = Self { entries, by_id, by_row };
        catalog.resolve_project_digests();
        catalog.link_subagents();
        catalog.mark_continued();
        catalog
    }

    /// Some agents store only a hash of the project's directory. This fills in the path, if another session has it.
    fn resolve_project_digests(&mut self) {
        if self.iter().all(|entry| entry.workspace.project_digest.is_none()) {
            return;
        }
        let projects: HashSet<&String> = self.iter().filter_map(|entry| entry.workspace.project.as_ref()).collect();
        let projects: Vec<String> = projects.into_iter().cloned().collect();
        // Each agent hashes paths in its own way.
        let mut by_agent = HashMap::<&str, HashMap<String, &String>>::default();
        for entry in &mut self.entries {
            let Some(digest) = &entry.workspace.project_digest else { continue };
            let by_digest = by_agent.entry(entry.cli()).or_insert_with(|| {
                let digests = |path| entry.agent.project_digests(path).into_iter();
                projects.iter().flat_map(|path| digests(path).map(move |digest| (digest, path))).collect()
            });
            if let Some(&project) = by_digest.get(digest) {
                Arc::make_mut(&mut entry.workspace).project = Some(project.clone());
            }
        }
    }

    /// Returns a catalog of the entries whose positions `keep` accepts, with empty titles. A sub-agent is kept only if
    /// its top-level session is.
    pub(crate) fn without_titles(&self, keep: impl Fn(Position) -> bool) -> Self {
        let mut entries = Vec::new();
        let mut new_positions = vec![None; self.len()];
        for (position, entry) in self.with_positions() {
            if keep(position) && keep(entry.root) {
                new_positions[position] = Some(Position(entries.len()));
                entries.push(entry.untitled());
            }
        }
        for (position, entry) in entries.iter_mut().enumerate() {
            entry.root = new_positions[entry.root].unwrap_or(Position(position));
            entry.subagents = entry.subagents.iter().filter_map(|subagent| new_positions[*subagent]).collect();
        }
        let by_id = self.by_id.iter().filter_map(|(id, old)| Some((*id, new_positions[*old]?))).collect();
        let by_row = self.by_row.iter().filter_map(|(row, old)| Some((*row, new_positions[*old]?))).collect();
        Self { entries, by_id, by_row }
    }

    pub fn position(&self, id: SessionId) -> Option<Position> {
        self.by_id.get(&id).copied()
    }

    /// Returns the position of the session that has this row, or whose record has it.
    pub fn position_of_row(&self, row: RowId) -> Option<Position> {
        self.by_row.get(&row).copied()
    }

    pub fn entry(&self, id: SessionId) -> Option<&Entry> {
        self.position(id).map(|position| &self[position])
    }

    /// Like [`entry`](Self::entry), but fails if there is none. Use it for an id that an earlier catalog had.
    pub fn require(&self, id: SessionId) -> Result<&Entry> {
        self.entry(id).context("the session has just been deleted")
    }

    /// Returns the sessions that are not sub-agents.
    pub fn top_level(&self) -> impl Iterator<Item = &Entry> {
        self.iter().filter(|entry| !entry.is_subagent())
    }
}
