//! Taking a session out of everything that we keep. The agent's own files are never touched.

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::history::History;
use crate::index::{Catalog, Entry, LookupError};
use crate::memory::{self, Repo};
use crate::present::human;
use crate::resume;
use crate::session::{Origin, Relation, SessionId};

/// A session that is about to be forgotten.
#[derive(Debug, Clone)]
pub struct Target {
    pub id: SessionId,
    pub native_id: String,
    pub title: String,
    /// What would be lost for good.
    pub warnings: Vec<String>,
    /// The agent's own file or database.
    pub original: Option<PathBuf>,
    with: Vec<SessionId>,
    record: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy)]
pub struct Removed {
    pub copies: usize,
    pub records: usize,
}

impl Target {
    /// For a sub-agent, it is the session that it worked for.
    pub fn of(history: &History, catalog: &Catalog, entry: &Entry) -> Self {
        let entry = &catalog[entry.root];
        let below = catalog.iter().filter(|it| it.root == entry.root && it.id != entry.id).map(|it| it.id);
        let is_fork = |it: &&Entry| it.parent.is_some_and(|of| (of.id, of.relation) == (entry.id, Relation::Fork));
        let forks = catalog.iter().filter(is_fork).count();
        let warnings = [
            (entry.origin == Origin::Archive).then(|| {
                format!("{} has deleted this session, so the archive holds the only copy.", entry.agent.profile().product)
            }),
            (forks > 0).then(|| {
                let forks = human::count(forks, "fork");
                format!("It has {forks}. A fork keeps what it copied, and loses what it only points to once the agent deletes that.")
            }),
        ];
        let source = history.source(entry).ok().filter(|_| entry.origin == Origin::Live);
        let original = source.map(|(root, source)| {
            Some(root.join(source.files.first().unwrap_or(&source.key))).filter(|path| path.exists()).unwrap_or(root)
        });
        Self {
            id: entry.id,
            native_id: entry.about.native_id.clone(),
            title: entry.title.clone(),
            warnings: warnings.into_iter().flatten().collect(),
            original,
            with: below.chain(entry.about.former_id).collect(),
            record: entry.saved().map(|saved| history.memory_root().join(&saved.folder)),
        }
    }

    /// One that is forgotten already, perhaps by another machine or by a run that was cut short.
    pub fn forgotten(history: &History, text: &str) -> Result<Self> {
        match history.forgotten().named(text)[..] {
            [] => bail!(LookupError::Unknown(text.to_owned())),
            [(id, verdict)] => Ok(Self {
                id,
                native_id: verdict.native_id.clone(),
                title: id.to_string(),
                warnings: vec![
                    "It is forgotten already. If the archive still has a copy, that may be the only one.".into(),
                ],
                original: None,
                with: verdict.with(),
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

    /// The verdict comes first, so that nothing copies the session again while the rest is removed.
    pub fn forget(&self, history: &History) -> Result<Removed> {
        let records = self.judge(history, true)?;
        let ids: Vec<SessionId> = self.with.iter().copied().chain([self.id]).collect();
        let copies = history.archive().remove(&ids)?;
        resume::remove_briefs_of(&history.environment, &ids);
        history.recovering(|| history.scrub_index())?;
        Ok(Removed { copies, records })
    }

    /// Lets it be indexed and captured again. What was removed comes back only from the agent's own file.
    pub fn allow(&self, history: &History) -> Result<()> {
        self.judge(history, false).map(drop)
    }

    /// Returns how many records that removed.
    fn judge(&self, history: &History, forgotten: bool) -> Result<usize> {
        history.forgotten().understood()?.add(&history.environment, &self.native_id, &self.with, forgotten)?;
        let root = history.memory_root();
        if root.exists() { memory::purge(&Repo::open(&root)?, &history.environment) } else { Ok(0) }
    }

    /// What forgetting leaves, in sentences.
    pub fn remains(&self, history: &History) -> Vec<String> {
        let own = self.original.as_ref().map(|it| history.environment.abbreviate(it));
        let remains = [
            own.map(|path| format!("The agent's own file stays: {path}")),
            self.record
                .as_ref()
                .filter(|it| it.exists())
                .map(|it| format!("Your own files stay in {}", history.environment.abbreviate(it))),
            history.memory_root().exists().then(|| {
                "Whatever was saved of it stays in the git history of the memory repo and of its remote.".to_owned()
            }),
            memory::has_remote(&history.memory_root()).then(|| {
                "Other machines forget it after a sync, but keep their own files and archived copies.".to_owned()
            }),
        ];
        remains.into_iter().flatten().collect()
    }
}
