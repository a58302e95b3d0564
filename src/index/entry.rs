//! One session as the catalog has it.

use std::sync::{Arc, OnceLock};

use super::RowId;
use super::document::SessionStats;
use super::packed::{Head, Packed, Workspace};
use crate::agents::Agent;
use crate::model::pricing::Cost;
use crate::model::project::Project;
use crate::model::session::{Inherited, Origin, Parent, Relation, Saved, SessionId, SessionMeta, Time, Tokens};
use crate::model::store::StoreKind;

/// Its own fields and methods are cheap enough to ask of every session. [`stats`](Self::stats) and
/// [`about`](Self::about) decode the rest on first use.
#[derive(Clone)]
pub struct Entry {
    pub id: SessionId,
    pub agent: &'static dyn Agent,
    /// The kind of store that it is read from.
    pub store_kind: StoreKind,
    pub origin: Origin,
    pub parent: Option<Parent>,
    pub started: Option<Time>,
    pub ended: Option<Time>,
    pub inherited: Inherited,
    pub turns: usize,
    pub headless: bool,
    /// The user or the agent chose its title.
    pub is_named: bool,
    pub workspace: Arc<Workspace>,
    /// Its record in the memory repo.
    pub record: Option<RecordEntry>,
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
    pub row: RowId,
    pub store: RowId,
    pub(super) source: RowId,
    /// Which of its source's sessions it is.
    pub part: usize,
    pub(super) former_id: Option<SessionId>,
    pub(super) precedence: i64,
    /// Some call of its own started a sub-agent.
    pub(super) has_spawned: bool,
    pub(super) packed: Packed,
    /// Its title and name read as empty.
    is_untitled: bool,
    stats: OnceLock<Box<SessionStats>>,
}

#[derive(Clone)]
pub struct RecordEntry {
    pub row: RowId,
    /// As they were when it was saved.
    pub ended: Option<Time>,
    pub workspace: Arc<Workspace>,
    pub(super) packed: Packed,
    /// Its headline reads as empty.
    is_untitled: bool,
    saved: OnceLock<Box<Saved>>,
}

impl RecordEntry {
    pub fn saved(&self) -> &Saved {
        self.saved.get_or_init(|| {
            let mut saved = self.unpack();
            if self.is_untitled {
                saved.headline.clear();
            }
            saved
        })
    }

    fn unpack(&self) -> Box<Saved> {
        self.packed.stats().about.saved.unwrap_or_default()
    }
}

impl Entry {
    /// What the store says about the session. The first call decodes it.
    pub fn about(&self) -> &SessionMeta {
        &self.stats().about
    }

    /// Its counts and totals. The first call decodes them.
    pub fn stats(&self) -> &SessionStats {
        self.stats.get_or_init(|| {
            let mut stats = self.unpack();
            if self.is_untitled {
                stats.title.clear();
                stats.about.name = None;
            }
            stats
        })
    }

    /// As if it were the only session, in no store.
    pub(super) fn new(
        agent: &'static dyn Agent,
        row: RowId,
        packed: &Packed,
        head: &Head,
        workspace: Arc<Workspace>,
    ) -> Self {
        let record = head.recorded_agent.map(|_| RecordEntry {
            row,
            ended: head.ended,
            workspace: Arc::clone(&workspace),
            packed: packed.clone(),
            is_untitled: false,
            saved: OnceLock::new(),
        });
        Self {
            id: head.id,
            agent,
            store_kind: StoreKind::Agent,
            origin: head.origin,
            parent: head.parent,
            started: head.started,
            ended: head.ended,
            inherited: head.inherited,
            turns: head.turns,
            headless: head.headless,
            is_named: head.is_named,
            workspace,
            record,
            total_tokens: head.tokens,
            total_cost: Cost::default(),
            subagent_count: 0,
            root: 0,
            subagents: Vec::new(),
            row,
            store: RowId::default(),
            source: RowId::default(),
            part: 0,
            former_id: head.former_id,
            precedence: head.precedence,
            has_spawned: !head.spawned.is_empty() || head.unnamed_spawns > 0,
            packed: packed.clone(),
            is_untitled: false,
            stats: OnceLock::new(),
        }
    }

    fn unpack(&self) -> Box<SessionStats> {
        let mut stats = self.packed.stats();
        let about = &mut stats.about;
        (about.origin, about.parent, about.saved) = (self.origin, self.parent, None);
        (about.project, about.remote) = (self.workspace.project.clone(), self.remote().map(str::to_owned));
        Box::new(stats)
    }

    /// A copy whose title, name and headline are empty, until [`map_text`](Self::map_text) brings them back.
    pub(super) fn untitled(&self) -> Self {
        let mut entry = self.clone();
        entry.is_untitled = true;
        entry.stats.take();
        if let Some(record) = &mut entry.record {
            record.is_untitled = true;
            record.saved.take();
        }
        entry
    }

    /// A copy in which every free text has gone through `map`.
    pub(crate) fn map_text(&self, mut map: impl FnMut(&str) -> String) -> Self {
        let mut entry = self.clone();
        let workspace = Arc::make_mut(&mut entry.workspace);
        for text in [&mut workspace.project, &mut workspace.branch, &mut workspace.remote].into_iter().flatten() {
            *text = map(text);
        }
        let mut stats = entry.unpack();
        stats.about.branch.clone_from(&entry.workspace.branch);
        for text in [&mut stats.title].into_iter().chain(&mut stats.about.name) {
            *text = map(text);
        }
        entry.stats = stats.into();
        if let Some(record) = &mut entry.record {
            let mut saved = record.unpack();
            for text in [&mut saved.headline].into_iter().chain(&mut saved.tags) {
                *text = map(text);
            }
            record.saved = saved.into();
        }
        entry
    }

    pub fn cli(&self) -> &'static str {
        self.agent.profile().name
    }

    pub fn title(&self) -> &str {
        match self.stats.get() {
            Some(stats) => &stats.title,
            None if self.is_untitled => "",
            None => self.packed.names().0,
        }
    }

    pub fn native_id(&self) -> &str {
        self.packed.names().1
    }

    pub fn is_subagent(&self) -> bool {
        self.parent.is_some_and(|parent| parent.relation == Relation::Subagent)
    }

    /// What its transcript names, or else its record.
    pub fn remote(&self) -> Option<&str> {
        self.workspace.remote.as_deref().or_else(|| self.record.as_ref()?.workspace.remote.as_deref())
    }

    pub fn is_in(&self, project: &Project) -> bool {
        project.contains(self.workspace.project.as_deref(), self.remote())
    }

    pub fn saved(&self) -> Option<&Saved> {
        self.record.as_ref().map(RecordEntry::saved)
    }

    /// Its own row, and its record's.
    pub fn rows(&self) -> impl Iterator<Item = RowId> + use<> {
        [self.row].into_iter().chain(self.record.as_ref().map(|record| record.row))
    }

    /// Neither a transcript nor a shared conversation is here.
    pub fn is_summary_only(&self) -> bool {
        self.origin == Origin::Record && !self.saved().is_some_and(|saved| saved.is_shared)
    }

    /// The machine that saved it, if it is here only as a record.
    pub fn machine(&self) -> Option<&str> {
        self.about().machine.as_deref()
    }

    /// How many turns it did not inherit. A record knows that of the whole session.
    pub fn own_turns(&self) -> usize {
        let recorded = (self.origin == Origin::Record).then(|| self.saved()?.turns).flatten();
        recorded.map_or_else(|| self.turns.saturating_sub(self.inherited.turns), |turns| turns as usize)
    }

    /// The last step of the project's path.
    pub fn project_name(&self) -> &str {
        let project = self.workspace.project.as_deref().unwrap_or_default();
        let (bytes, is_slash) = (project.as_bytes(), |byte: &u8| matches!(byte, b'/' | b'\\'));
        let end = bytes.iter().rposition(|byte| !is_slash(byte)).map_or(0, |last| last + 1);
        let start = bytes[..end].iter().rposition(is_slash).map_or(0, |slash| slash + 1);
        if end == 0 { project } else { &project[start..end] }
    }
}
