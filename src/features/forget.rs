//! Taking a session out of everything that we keep. The agent's own files are never touched.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use foldhash::{HashMap, HashSet};

use crate::features::history::History;
use crate::features::present::human;
use crate::features::privacy::View;
use crate::features::{resume, semantic};
use crate::index::{Catalog, Entry, LookupError};
use crate::model::session::{Origin, Relation, SessionId};
use crate::storage::lineage::Segment;
use crate::storage::memory;

/// A session that is about to be forgotten.
#[derive(Debug, Clone)]
pub struct ForgetTarget {
    pub id: SessionId,
    pub native_id: String,
    pub title: String,
    /// What would be lost for good.
    pub warnings: Vec<String>,
    /// The agent's own file or database.
    pub original: Option<PathBuf>,
    /// The sessions that hold a copy of it because it was handed off to them, directly or not.
    pub handoffs: Vec<ForgetTarget>,
    /// The ids that are forgotten with it: its sub-agents, its former id, and its copies that went on separately.
    related_ids: Vec<SessionId>,
    /// The folder of its record in the memory repo.
    record: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy)]
pub struct Removed {
    pub copies: usize,
    pub records: usize,
}

impl ForgetTarget {
    /// Describes a session with its hand-off copies. For a sub-agent, the target is the session that it worked for.
    pub fn of(history: &History, catalog: &Catalog, entry: &Entry) -> Self {
        let entry = &catalog[entry.root];
        // The copies of a session that went on separately have one id in their files, so they are forgotten together.
        let entry = catalog.entry(SessionId::of(entry.id_in_agent())).unwrap_or(entry);
        let mut target = Self::alone(history, catalog, entry);
        target.handoffs = handoffs_of(history, catalog, entry.id);
        if entry.parent.is_some_and(|of| of.relation == Relation::Handoff && catalog.entry(of.id).is_some()) {
            target.warnings.push("It is a hand-off copy. The session that it was copied from stays.".to_owned());
        }
        target
    }

    fn alone(history: &History, catalog: &Catalog, entry: &Entry) -> Self {
        let subagents = catalog.iter().filter(|it| it.root == entry.root && it.id != entry.id).map(|it| it.id);
        let is_fork = |it: &&Entry| it.parent.is_some_and(|of| (of.id, of.relation) == (entry.id, Relation::Fork));
        let is_copy = |it: &&Entry| it.id != entry.id && it.id_in_agent() == entry.native_id();
        let copies: Vec<SessionId> = catalog.iter().filter(is_fork).filter(is_copy).map(|it| it.id).collect();
        let forks = catalog.iter().filter(is_fork).count() - copies.len();
        let mut warnings = Vec::new();
        if !copies.is_empty() {
            warnings.push("It went on separately in more than one file, and all of those are forgotten.".to_owned());
        }
        if entry.origin == Origin::Archive {
            let product = entry.agent.profile().product;
            warnings.push(format!("{product} has deleted this session, so the archive holds the only copy."));
        }
        if forks > 0 {
            let forks = human::count(forks, "fork");
            warnings.push(format!(
                "It has {forks}. A fork keeps what it copied, and loses what it only points to once the agent deletes that."
            ));
        }
        let source = history.source(entry).ok().filter(|_| entry.origin == Origin::Live);
        let original = source.map(|(root, source)| {
            let file = root.join(source.files.first().unwrap_or(&source.key));
            if file.exists() { file } else { root }
        });
        Self {
            id: entry.id,
            native_id: entry.about().native_id.clone(),
            title: entry.title().to_owned(),
            warnings,
            original,
            handoffs: Vec::new(),
            related_ids: subagents.chain(entry.about().former_id).chain(copies).collect(),
            record: entry.saved().map(|saved| history.memory_root().join(&saved.folder)),
        }
    }

    /// A session that only a record of a hand-off knows of. Another machine may have it.
    fn recorded(id: SessionId, segment: &Segment) -> Self {
        Self {
            id,
            native_id: segment.native_id.clone(),
            title: format!("A {} session that is not on this machine", segment.cli),
            warnings: Vec::new(),
            original: None,
            handoffs: Vec::new(),
            related_ids: Vec::new(),
            record: None,
        }
    }

    /// Finds a session that is forgotten already, perhaps by another machine or by a run that was cut short.
    pub fn forgotten(history: &History, text: &str) -> Result<Self> {
        match history.tombstones().named(text)[..] {
            [] => bail!(LookupError::Unknown(text.to_owned())),
            [(id, tombstone)] => Ok(Self {
                id,
                native_id: tombstone.native_id.clone(),
                title: id.to_string(),
                warnings: vec![
                    "It is forgotten already. If the archive still has a copy, that may be the only one.".into(),
                ],
                original: None,
                handoffs: handoffs_of(history, &history.catalog().unwrap_or_default(), id),
                related_ids: tombstone.related_ids(),
                record: None,
            }),
            ref many => {
                bail!(LookupError::Ambiguous {
                    text: text.to_owned(),
                    candidates: many.iter().map(|it| it.0).collect()
                })
            }
        }
    }

    /// Leaves only what a view shows of this session and of its copies.
    pub fn restrict_to(&mut self, view: &View) {
        match view.catalog().entry(self.id) {
            Some(entry) => self.title = view.entry(entry).title().to_owned(),
            None => {
                self.title = self.id.to_string();
                self.original = None;
                self.record = None;
            }
        }
        for copy in &mut self.handoffs {
            copy.restrict_to(view);
        }
    }

    /// This session, and if they are wanted, its hand-off copies.
    pub fn sessions(&self, with_handoffs: bool) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.handoffs.iter().filter(move |_| with_handoffs))
    }

    /// Forgets the session. The tombstones are written first, so that nothing copies a session again while the rest is removed.
    pub fn forget(&self, history: &History, with_handoffs: bool) -> Result<Removed> {
        let mut ids = Vec::new();
        for session in self.sessions(with_handoffs) {
            session.add_tombstone(history, true)?;
            ids.extend(session.related_ids.iter().copied().chain([session.id]));
        }
        let catalog = history.catalog().unwrap_or_default();
        // A memory repo that is busy must not keep the session in the archive and the index.
        let records = memory::forget(&history.environment, &history.memory_root());
        let copies = history.archive().remove(&ids)?;
        resume::remove_briefs_of(&history.environment, &ids);
        history.recovering(|| history.scrub_index())?;
        super::projects::forget_folders(history, &catalog, &ids)?;
        semantic::remove_forgotten(history)?;
        let records =
            records.context("the session is forgotten, but its record stays until `everywhere sync` works")?;
        Ok(Removed { copies, records })
    }

    /// Lets it be indexed and captured again. What was removed comes back only from the agent's own file.
    pub fn allow(&self, history: &History) -> Result<()> {
        self.add_tombstone(history, false)?;
        memory::forget(&history.environment, &history.memory_root()).map(drop)
    }

    fn add_tombstone(&self, history: &History, forgotten: bool) -> Result<()> {
        history.tombstones().ensure_complete()?.add(&history.environment, &self.native_id, &self.related_ids, forgotten)
    }

    /// What forgetting leaves, in sentences.
    pub fn remains(&self, history: &History, with_handoffs: bool) -> Vec<String> {
        let environment = &history.environment;
        let mut remains = Vec::new();
        for session in self.sessions(with_handoffs) {
            if let Some(original) = &session.original {
                remains.push(format!("The agent's own file stays: {}", environment.abbreviate(original)));
            }
            if let Some(record) = session.record.as_ref().filter(|record| record.exists()) {
                remains.push(format!("Your own files stay in {}", environment.abbreviate(record)));
            }
        }
        if memory::has_remote(&history.memory_root()) {
            remains.push("What was already pushed of it stays in the git history. The rest is never pushed.".into());
            remains.push("Other machines forget it after a sync, but keep their own files and archived copies.".into());
        }
        remains
    }
}

/// The sessions that `source` was handed off to, with their own hand-offs and forks. Those that are forgotten already
/// are left out.
fn handoffs_of(history: &History, catalog: &Catalog, source: SessionId) -> Vec<ForgetTarget> {
    let segments = history.lineage();
    let mut recorded = HashMap::default();
    let mut children = HashMap::<SessionId, Vec<(SessionId, Relation)>>::default();
    for entry in catalog.top_level() {
        if let Some(parent) = entry.parent {
            children.entry(parent.id).or_default().push((entry.id, parent.relation));
        }
    }
    for segment in &segments {
        if let Some(id) = SessionId::parse(&segment.id)
            && let Some(link) = &segment.parent
            && let Some(parent) = SessionId::parse(&link.id)
        {
            recorded.insert(id, segment);
            children.entry(parent).or_default().push((id, link.relation));
        }
    }

    let tombstones = history.tombstones();
    let mut seen = HashSet::from_iter([source]);
    let mut pending = vec![source];
    let mut handoffs = Vec::new();
    while let Some(parent) = pending.pop() {
        for (id, relation) in children.remove(&parent).unwrap_or_default() {
            let is_copy = relation == Relation::Handoff || (relation == Relation::Fork && parent != source);
            if !is_copy || !seen.insert(id) {
                continue;
            }
            pending.push(id);
            if tombstones.has(id) {
                continue;
            }
            if let Some(entry) = catalog.entry(id) {
                handoffs.push(ForgetTarget::alone(history, catalog, entry));
            } else if let Some(segment) = recorded.get(&id) {
                handoffs.push(ForgetTarget::recorded(id, segment));
            }
        }
    }
    handoffs
}
