//! One session in the catalog.

use std::sync::{Arc, LazyLock, OnceLock};

use crate::agents::Agent;
use crate::index::db::packed::{Header, PackedStats};
use crate::index::{Position, RowId, SessionStats, Workspace};
use crate::model::pricing::Cost;
use crate::model::project::{Landmarks, Place, Project};
use crate::model::session::{Inherited, Origin, Parent, Relation, Saved, SessionId, SessionMeta, Time, Tokens};
use crate::model::store::StoreKind;
use crate::storage::annotations::{Annotations, Edit};

/// The place of every entry until the catalog has grouped them.
static NOWHERE: LazyLock<Arc<Place>> = LazyLock::new(Arc::default);

/// One session in the catalog.
///
/// Its fields are cheap enough to read for every session. [`stats`](Self::stats) and [`about`](Self::about) decode the
/// rest on first use.
#[derive(Clone)]
pub struct Entry {
    pub id: SessionId,
    pub agent: &'static dyn Agent,
    /// The kind of store that the session is read from.
    pub store_kind: StoreKind,
    pub origin: Origin,
    pub parent: Option<Parent>,
    pub started: Option<Time>,
    pub ended: Option<Time>,
    pub inherited: Inherited,
    /// The number of turns, including inherited ones, but not those of sub-agents.
    pub turns: usize,
    pub headless: bool,
    /// Whether the user or the agent chose the title.
    pub is_named: bool,
    pub workspace: Arc<Workspace>,
    /// The project that the session belongs to, and where in it the session began.
    pub place: Arc<Place>,
    pub(super) landmarks: Landmarks,
    /// The session's record in the memory repo.
    pub record: Option<RecordEntry>,
    /// What the user has said about the session, if anything.
    pub(super) annotations: Option<Arc<Annotations>>,
    /// The tokens of the session and all of its sub-agents.
    pub total_tokens: Option<Tokens>,
    /// The cost of the session and all of its sub-agents.
    pub total_cost: Cost,
    /// The number of sub-agents at any depth, including those that left no transcript.
    pub subagent_count: usize,
    /// Whether one of its calls names a sub-agent that left no transcript, so that some usage is unknown.
    pub lacks_subagents: bool,
    /// The catalog position of the top-level session that this one belongs to. For a top-level session, it is its own.
    pub root: Position,
    /// The catalog positions of the direct sub-agents.
    pub subagents: Vec<Position>,
    /// The session's row in the index, which changes whenever the session is read again.
    pub row: RowId,
    pub store: RowId,
    pub(in crate::index) source: RowId,
    /// The session's position among those of its source, since one source can hold several.
    pub part: usize,
    pub(super) former_id: Option<SessionId>,
    pub(super) precedence: i64,
    /// Whether one of the session's own calls started a sub-agent.
    pub(super) has_spawned: bool,
    /// Whether a fork or a hand-off went on after this session ended.
    pub(super) is_continued: bool,
    pub(super) packed: PackedStats,
    /// Whether the title and the name read as empty. See [`untitled`](Self::untitled).
    is_untitled: bool,
    stats: OnceLock<Box<SessionStats>>,
}

/// A session's record in the memory repo.
#[derive(Clone)]
pub struct RecordEntry {
    pub row: RowId,
    /// The time of the session's last turn when the record was saved.
    pub ended: Option<Time>,
    pub workspace: Arc<Workspace>,
    pub(super) packed: PackedStats,
    /// Whether the user has edited the title in the record, which then names the session on its own machine too.
    has_edited_title: bool,
    /// Whether the headline reads as empty.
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
        self.packed.unpack().about.saved.unwrap_or_default()
    }
}

impl Entry {
    /// Returns the session's metadata. The first call decodes it.
    pub fn about(&self) -> &SessionMeta {
        &self.stats().about
    }

    /// Returns the session's counts and totals. The first call decodes them.
    pub fn stats(&self) -> &SessionStats {
        self.stats.get_or_init(|| {
            let mut stats = self.unpack();
            if self.is_untitled {
                stats.title.clear();
                stats.about.name = None;
                stats.about.git.clear_titles();
                stats.conclusion.texts_mut().for_each(String::clear);
            }
            stats
        })
    }

    /// Builds the entry from the packed stats alone. The catalog then fills in its store, its cost and its sub-agents.
    pub(super) fn new(
        agent: &'static dyn Agent,
        row: RowId,
        packed: &PackedStats,
        header: &Header,
        workspace: Arc<Workspace>,
    ) -> Self {
        let record = header.recorded_agent.map(|_| RecordEntry {
            row,
            ended: header.ended,
            workspace: Arc::clone(&workspace),
            packed: packed.clone(),
            has_edited_title: header.has_edited_title,
            is_untitled: false,
            saved: OnceLock::new(),
        });
        Self {
            id: header.id,
            agent,
            store_kind: StoreKind::Agent,
            origin: header.origin,
            parent: header.parent,
            started: header.started,
            ended: header.ended,
            inherited: header.inherited,
            turns: header.turns,
            headless: header.headless,
            is_named: header.is_named,
            workspace,
            place: Arc::clone(&NOWHERE),
            landmarks: header.landmarks,
            record,
            annotations: None,
            total_tokens: header.tokens,
            total_cost: Cost::default(),
            subagent_count: 0,
            lacks_subagents: false,
            root: Position::default(),
            subagents: Vec::new(),
            row,
            store: RowId::default(),
            source: RowId::default(),
            part: 0,
            former_id: header.former_id,
            precedence: header.precedence,
            has_spawned: !header.spawned.is_empty() || header.unnamed_spawns > 0,
            is_continued: false,
            packed: packed.clone(),
            is_untitled: false,
            stats: OnceLock::new(),
        }
    }

    pub(super) fn annotate(&mut self, edit: &Edit) {
        Arc::make_mut(self.annotations.get_or_insert_default()).apply(edit);
        self.stats.take();
    }

    fn unpack(&self) -> Box<SessionStats> {
        let mut stats = self.packed.unpack();
        if let Some(title) = self.edited_title() {
            stats.title = title.to_owned();
        }
        let about = &mut stats.about;
        // The catalog may have changed these since the session was stored.
        about.origin = self.origin;
        about.parent = self.parent;
        about.project = self.workspace.project.clone();
        about.remote = self.remote().map(str::to_owned);
        about.saved = None;
        about.git.drop_inherited(self.inherited.turns);
        Box::new(stats)
    }

    /// Returns a copy whose title, name and headline are empty, until [`map_text`](Self::map_text) brings them back.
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

    /// Returns a copy in which every free text has gone through `map`.
    pub(crate) fn map_text(&self, mut map: impl FnMut(&str) -> String) -> Self {
        let mut entry = self.clone();
        let workspace = Arc::make_mut(&mut entry.workspace);
        for text in [&mut workspace.project, &mut workspace.branch, &mut workspace.remote].into_iter().flatten() {
            *text = map(text);
        }
        let project_name = map(self.project_name());
        if project_name != self.project_name() {
            entry.set_project_name(project_name);
        }
        let mut stats = entry.unpack();
        stats.about.branch.clone_from(&entry.workspace.branch);
        stats.title = map(&stats.title);
        if let Some(name) = &mut stats.about.name {
            *name = map(name);
        }
        for text in stats.about.git.texts_mut().into_iter().chain(stats.conclusion.texts_mut()) {
            *text = map(text);
        }
        entry.stats = stats.into();
        entry.map_tags(&mut map);
        if let Some(record) = &mut entry.record {
            let mut saved = record.unpack();
            saved.headline = map(&saved.headline);
            for tag in &mut saved.tags {
                *tag = map(tag);
            }
            record.saved = saved.into();
        }
        entry
    }

    /// Returns the turns in which the session made a commit with this subject, even if its titles read as empty.
    pub fn turns_that_committed(&self, subject: &str) -> Vec<usize> {
        let commits = self.unpack().about.git.commits;
        commits.iter().filter(|commit| commit.subject == subject).map(|commit| commit.turn).collect()
    }

    /// Returns the agent's name, as the `cli:` filter takes it.
    pub fn cli(&self) -> &'static str {
        self.agent.profile().name
    }

    pub fn title(&self) -> &str {
        match self.stats.get() {
            Some(stats) => &stats.title,
            None if self.is_untitled => "",
            None => self.edited_title().unwrap_or_else(|| self.packed.title_and_native_id().0),
        }
    }

    /// Returns the title that the user gave by renaming the session, or else by editing its record.
    fn edited_title(&self) -> Option<&str> {
        if let Some(title) = self.given_title() {
            return Some(title);
        }
        let record = self.record.as_ref().filter(|record| record.has_edited_title)?;
        Some(record.packed.title_and_native_id().0)
    }

    pub fn has_edited_title(&self) -> bool {
        self.edited_title().is_some()
    }

    pub fn native_id(&self) -> &str {
        self.packed.title_and_native_id().1
    }

    pub fn is_subagent(&self) -> bool {
        self.parent.is_some_and(|parent| parent.relation == Relation::Subagent)
    }

    /// Returns the git remote that the transcript names, or else the one that the record names.
    pub fn remote(&self) -> Option<&str> {
        self.workspace.remote.as_deref().or_else(|| self.record.as_ref()?.workspace.remote.as_deref())
    }

    /// Whether the session is of this project, in any of its checkouts, past or present.
    pub fn is_in(&self, project: &Project) -> bool {
        project.contains(&self.place)
    }

    /// Returns a path that the session named, relative to the top of whichever checkout of its project holds it.
    pub fn relative_path(&self, file: &str) -> Option<String> {
        self.place.relative_path(file)
    }

    /// Returns the project folder of the memory repo that the session's record is filed under.
    pub fn memory_folder(&self) -> Option<&str> {
        Some(&self.record.as_ref()?.workspace.project_folder)
    }

    pub fn saved(&self) -> Option<&Saved> {
        self.record.as_ref().map(RecordEntry::saved)
    }

    /// Returns the session's own row, and that of its record.
    pub fn rows(&self) -> impl Iterator<Item = RowId> + use<> {
        [self.row].into_iter().chain(self.record.as_ref().map(|record| record.row))
    }

    /// Whether this machine has only a summary, with neither a transcript nor a shared conversation.
    pub fn is_summary_only(&self) -> bool {
        self.origin == Origin::Record && !self.saved().is_some_and(|saved| saved.is_shared)
    }

    /// Returns the machine that saved the session, if it is here only as a record.
    pub fn machine(&self) -> Option<&str> {
        self.about().machine.as_deref()
    }

    /// Counts the turns that were not inherited. A record holds only excerpts, but has the count for the whole session.
    pub fn own_turns(&self) -> usize {
        if self.origin == Origin::Record
            && let Some(turns) = self.saved().and_then(|saved| saved.turns)
        {
            return turns as usize;
        }
        self.turns.saturating_sub(self.inherited.turns)
    }

    /// Returns the name of the session's project, which is the same in all worktrees of a repository.
    pub fn project_name(&self) -> &str {
        &self.place.project.name
    }

    /// Changes the name that this entry shows. The entry is then good only for display.
    pub(super) fn set_project_name(&mut self, name: String) {
        Arc::make_mut(&mut Arc::make_mut(&mut self.place).project).name = name;
    }
}
