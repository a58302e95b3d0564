//! Reopening a session in its own agent, after putting back what the agent has deleted.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{LaunchPlan, find_program};
use crate::agents::{AgentStore, NotResumable, ResumeRequest, Scan, Source};
use crate::features::history::History;
use crate::index::{Catalog, Entry};
use crate::model::session::Origin;
use crate::model::store::StoreKind;
use crate::storage::archive::Restored;

/// Why there is no plan for a session until it is [reopened](reopen).
#[derive(Debug, thiserror::Error)]
#[error("the agent has deleted this session")]
pub struct Deleted;

fn ensure_reopenable(history: &History, entry: &Entry) -> Result<()> {
    let about = entry.about();
    find_program(&history.environment, entry.agent)?;
    ensure!(about.origin != Origin::Record, NotResumable("the agent on this machine does not have this session"));
    ensure!(!about.is_subagent(), "a sub-agent cannot be reopened, and the session that it worked for is not here");
    // The id comes from a file, and must not turn into an option of the agent's.
    ensure!(!about.native_id.starts_with('-'), "the session's id {:?} cannot be passed to an agent", about.native_id);
    let is_emptied = entry.origin == Origin::Archive && entry.store_kind == StoreKind::Agent;
    ensure!(!is_emptied, NotResumable("the agent's own file of this session was emptied, and is never replaced"));
    Ok(())
}

impl LaunchPlan {
    /// Checks that a session can be reopened in its own agent, and changes nothing.
    pub fn native(history: &History, entry: &Entry, directory: &Path) -> Result<Self> {
        ensure_reopenable(history, entry)?;
        ensure!(entry.origin != Origin::Archive, Deleted);
        let (root, source) = history.source(entry)?;
        Self::for_source(history, entry, directory, &root, &source)
    }

    fn for_source(history: &History, entry: &Entry, directory: &Path, root: &Path, source: &Source) -> Result<Self> {
        let environment = &history.environment;
        let native_id = entry.id_in_agent();
        let agent = entry.agent;
        let own = entry.about().project.as_deref();
        let moved = own.is_none_or(|own| Path::new(own).canonicalize().ok() != directory.canonicalize().ok());
        let resumer = agent.resumer().ok_or(NotResumable("the agent has no command that reopens a session"))?;
        let launch = resumer.resume(&ResumeRequest { environment, root, source, native_id, directory, moved })?;
        Ok(Self {
            native_id: Some(native_id.to_owned()),
            brief: None,
            agent,
            directory: directory.to_owned(),
            executable: find_program(environment, agent)?,
            launch: launch.in_any_shell(agent, environment),
        })
    }
}

/// Restores and prepares all that the agent needs to reopen a session. On any failure, it leaves nothing behind.
///
/// Also returns whether anything came from the archive.
pub fn reopen(history: &History, catalog: &Catalog, entry: &Entry, directory: &Path) -> Result<(LaunchPlan, bool)> {
    ensure_reopenable(history, entry)?;
    let (store, Restored { files, source, imports }) = restore(history, catalog, entry)?;
    let mut plan = LaunchPlan::for_source(history, entry, directory, &store.root, &source)?;
    plan.prepare()?;
    let is_restored = !files.is_empty() || !imports.is_empty();
    for import in imports {
        plan.launch.preparation = Some(import);
        plan.prepare()?;
    }
    files.keep();
    Ok((plan, is_restored))
}

/// Puts back whatever the agent has deleted of a session, and returns the store that it is in.
fn restore(history: &History, catalog: &Catalog, entry: &Entry) -> Result<(AgentStore, Restored)> {
    let (root, source) = history.source(entry)?;
    let subagents = catalog.iter().filter(|it| it.root == entry.root && it.store == entry.store);
    let subagent_keys = subagents.filter_map(|it| history.source(it).ok()).map(|(_, source)| source.key);
    let mut keys = vec![source.key.clone()];
    for key in subagent_keys {
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    if entry.store_kind == StoreKind::Archive {
        // The keys of an archive store's sources are the names of their manifests.
        let archive_store = history.archive().store_at(root);
        let store = restore_target(history, archive_store.store()?, archive_store.is_from_database(&source.key));
        let restored = archive_store.restore(&keys, &store, &history.environment)?;
        return Ok((store, restored));
    }

    let store = AgentStore { agent: entry.agent, root, configured: false };
    let archive_store = history.archive().store_for(entry.cli(), &store.root);
    if !is_gone(&store, &source) {
        let files = archive_store.restore_needs(&source, &store)?;
        return Ok((store, Restored { files, source, imports: Vec::new() }));
    }
    // The index has not noticed the deletion yet, or keeps the session because part of its store cannot be listed.
    ensure!(
        archive_store.latest_name(&source.key).is_some(),
        "this session is no longer in {}, and the archive has no copy of it, so it cannot be resumed; \
         `everywhere doctor` shows whether other sessions are being archived",
        history.environment.abbreviate(&store.root)
    );
    let names: Vec<String> = keys.iter().filter_map(|key| archive_store.latest_name(key)).collect();
    let restored = archive_store.restore(&names, &store, &history.environment)?;
    Ok((store, restored))
}

/// Whether the store no longer has this source.
fn is_gone(store: &AgentStore, source: &Source) -> bool {
    let path = store.root.join(source.files.first().unwrap_or(&source.key));
    if path.exists() {
        return false;
    }
    // The key may be an id in a database, or the agent may have moved the file.
    let mut scan = Scan::default();
    store.agent.discover(&store.root, &mut scan);
    let may_be_hidden = scan.failures.iter().any(|(unlisted, _)| path.starts_with(unlisted));
    !may_be_hidden && scan.sources.iter().all(|live| live.key != source.key)
}

/// Picks the store to restore into. That is the original store, unless it is gone and the agent no longer looks there,
/// as after a move to a new machine.
fn restore_target(history: &History, store: AgentStore, is_database: bool) -> AgentStore {
    // An agent creates its database if only the folder is there.
    let folder = if is_database { store.root.parent().unwrap_or(&store.root) } else { &store.root };
    if folder.exists() || history.folders.iter().any(|known| known.root == folder) {
        return store;
    }
    let Some(mut root) = store.agent.folders(&history.environment).into_iter().next() else { return store };
    if is_database {
        root.extend(store.root.file_name());
    }
    AgentStore { root, ..store }
}
