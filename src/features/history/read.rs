//! Reads a session from its source, and adds what only the catalog knows about it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{History, SessionGone};
use crate::agents::Source;
use crate::index::{Catalog, Entry, Index};
use crate::model::session::{KeepBodies, Origin, Recorder, Session, Sink, ToolKind};
use crate::model::status::Status;
use crate::model::store::{Store, StoreKind};
use crate::search::Corpus;
use crate::storage::memory::{MemoryStore, Record};

impl History {
    /// Returns the root of the store that a session is in, and its source in that store.
    pub fn source(&self, entry: &Entry) -> Result<(PathBuf, Source)> {
        self.index.source(entry)?.ok_or_else(|| SessionGone(entry.id).into())
    }

    /// Returns the root of the agent's store that a session is in, or was deleted from.
    pub fn store_root(&self, entry: &Entry) -> Result<PathBuf> {
        let (root, _) = self.source(entry)?;
        if entry.store_kind == StoreKind::Archive { Ok(self.archive().store_at(root).store()?.root) } else { Ok(root) }
    }

    /// Reads a session whole, as it is now, and adds what only the catalog knows.
    pub fn read(&self, catalog: &Catalog, entry: &Entry) -> Result<Session> {
        self.read_until(catalog, entry, &|| false)
    }

    /// Like [`read`](Self::read), but ends early once `stop` returns true.
    pub fn read_until(&self, catalog: &Catalog, entry: &Entry, stop: &dyn Fn() -> bool) -> Result<Session> {
        let mut bodies = KeepBodies::new(self.index.path().parent().unwrap_or(Path::new("/")), stop);
        let is_wanted =
            |session: &Session| session.about.id() == entry.id || session.about.native_id == entry.id_in_agent();
        let found = self.read_into(entry, &mut bodies)?.into_iter().find(is_wanted);
        let mut session = found.ok_or(SessionGone(entry.id))?;
        let about = &mut session.about;
        about.native_id = entry.native_id().to_owned();
        about.parent = entry.parent;
        about.project = entry.workspace.project.clone();
        about.inherited = entry.inherited;
        about.origin = entry.origin;
        about.inherited.turns = about.inherited.turns.min(session.turns.len());
        about.git.drop_inherited(about.inherited.turns);
        session.summary = self.record(entry).map(|record| record.summary());
        link_subagents(&mut session, catalog, entry);
        Ok(session)
    }

    /// Reads the session's record from the memory repo, if it has been saved.
    pub fn record(&self, entry: &Entry) -> Option<Record> {
        entry.saved().map(|saved| Record::read(&self.memory_root().join(&saved.folder)))
    }
}

impl Corpus for History {
    fn index(&self) -> &Index {
        &self.index
    }

    fn status(&self, entry: &Entry) -> Option<Status> {
        self.statuses().status(entry.id)
    }

    fn is_running(&self, entry: &Entry) -> bool {
        self.statuses().open(entry.id).is_some()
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

/// Links each call that spawned a sub-agent to that sub-agent, where the transcript does not. A sub-agent that records
/// a call's id goes to that call. The other sub-agents are paired with the remaining calls in order.
fn link_subagents(session: &mut Session, catalog: &Catalog, entry: &Entry) {
    let linked: foldhash::HashSet<_> = session.calls().filter_map(|call| call.subagent).collect();
    let mut unlinked: Vec<&Entry> =
        entry.subagents.iter().map(|at| &catalog[*at]).filter(|subagent| !linked.contains(&subagent.id)).collect();
    unlinked.sort_by_key(|subagent| subagent.started);
    let (with_call_id, rest): (Vec<&Entry>, Vec<&Entry>) =
        unlinked.into_iter().partition(|subagent| subagent.about().started_by_call.is_some());
    let by_call_id: foldhash::HashMap<_, _> =
        with_call_id.iter().map(|subagent| (subagent.about().started_by_call.as_deref(), subagent.id)).collect();
    let mut rest = rest.into_iter().map(|subagent| subagent.id);
    let calls = session.turns.iter_mut().flat_map(|turn| &mut turn.calls);
    for call in calls.filter(|call| call.kind == ToolKind::Spawn && call.subagent.is_none()) {
        let next = || if call.failed { None } else { rest.next() };
        call.subagent = by_call_id.get(&Some(call.id.as_str())).copied().or_else(next);
    }
}
