//! Reading a session from its source, with what only the catalog knows of it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Gone, History};
use crate::agents::Source;
use crate::index::{Catalog, Entry, Index};
use crate::model::session::{KeepBodies, Origin, Recorder, Session, Sink, ToolKind};
use crate::model::store::{Store, StoreKind};
use crate::search::Corpus;
use crate::storage::memory::{MemoryStore, Record};

impl History {
    /// The root of the store that a session is in, and its source there.
    pub fn source(&self, entry: &Entry) -> Result<(PathBuf, Source)> {
        self.index.source(entry)?.ok_or_else(|| Gone(entry.id).into())
    }

    /// The root of the agent's store that a session is in, or was deleted from.
    pub fn store_root(&self, entry: &Entry) -> Result<PathBuf> {
        let (root, _) = self.source(entry)?;
        if entry.store_kind == StoreKind::Archive { Ok(self.archive().store_at(root).store()?.root) } else { Ok(root) }
    }

    /// Reads a session whole, as it is now, and adds what only the catalog knows.
    pub fn read(&self, catalog: &Catalog, entry: &Entry) -> Result<Session> {
        self.read_until(catalog, entry, &|| false)
    }

    /// Like [`read`](Self::read), but leaves off as soon as `stop` says that the result is no longer wanted.
    pub fn read_until(&self, catalog: &Catalog, entry: &Entry, stop: &dyn Fn() -> bool) -> Result<Session> {
        let mut bodies = KeepBodies::new(self.index.path().parent().unwrap_or(Path::new("/")), stop);
        let found = self.read_into(entry, &mut bodies)?.into_iter().find(|session| session.about.id() == entry.id);
        let mut session = found.ok_or(Gone(entry.id))?;
        let about = &mut session.about;
        (about.parent, about.project) = (entry.parent, entry.workspace.project.clone());
        (about.inherited, about.origin) = (entry.inherited, entry.origin);
        about.inherited.turns = about.inherited.turns.min(session.turns.len());
        session.summary = self.record(entry).map(|record| record.summary());
        link_subagents(&mut session, catalog, entry);
        Ok(session)
    }

    /// Its record as that is on the disk now, if it has been saved.
    pub fn record(&self, entry: &Entry) -> Option<Record> {
        entry.saved().map(|saved| Record::read(&self.memory_root().join(&saved.folder)))
    }
}

impl Corpus for History {
    fn index(&self) -> &Index {
        &self.index
    }

    fn read_into(&self, entry: &Entry, sink: &mut dyn Sink) -> Result<Vec<Session>> {
        let (root, source) = self.source(entry)?;
        let mut recorder = Recorder::new(sink);
        let archive = self.archive();
        match entry.store_kind {
            // The agent's file was emptied, and the archive has what it held.
            StoreKind::Agent if entry.origin == Origin::Archive => {
                archive.read_emptied(entry.agent, &root, &source, &mut recorder)?
            }
            StoreKind::Agent => archive.read(entry.agent, &root, &source, &mut recorder)?,
            StoreKind::Archive => archive.store_at(root).read(&source, &mut recorder)?,
            StoreKind::Memory => MemoryStore { root }.read(&source, &mut recorder)?,
        }
        Ok(recorder.finish().0)
    }
}

/// Gives calls the sub-agents that name them. Those that are left are paired with the calls that are left, in order.
fn link_subagents(session: &mut Session, catalog: &Catalog, entry: &Entry) {
    let named: foldhash::HashSet<_> = session.calls().filter_map(|call| call.subagent).collect();
    let mut unnamed: Vec<&Entry> =
        entry.subagents.iter().map(|at| &catalog[*at]).filter(|it| !named.contains(&it.id)).collect();
    unnamed.sort_by_key(|subagent| subagent.started);
    let (claiming, rest): (Vec<&Entry>, Vec<&Entry>) =
        unnamed.into_iter().partition(|it| it.about().started_by_call.is_some());
    let claims: foldhash::HashMap<_, _> =
        claiming.iter().map(|it| (it.about().started_by_call.as_deref(), it.id)).collect();
    let mut rest = rest.into_iter().map(|subagent| subagent.id);
    let calls = session.turns.iter_mut().flat_map(|turn| &mut turn.calls);
    for call in calls.filter(|call| call.kind == ToolKind::Spawn && call.subagent.is_none()) {
        let next = || if call.failed { None } else { rest.next() };
        call.subagent = claims.get(&Some(call.id.as_str())).copied().or_else(next);
    }
}
