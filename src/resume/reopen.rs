//! Reopening a session in its own agent, after putting back what the agent has deleted.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Plan, installed};
use crate::agents::{OnlyAsCopy, Resuming, Source, Store};
use crate::archive::{Restored, Shelf};
use crate::history::History;
use crate::index::{Catalog, Entry};
use crate::session::Origin;

/// Why there is no plan for a session until it is [reopened](reopen).
#[derive(Debug, thiserror::Error)]
#[error("the agent has deleted this session")]
pub struct Deleted;

fn check(history: &History, entry: &Entry) -> Result<()> {
    let about = &entry.about;
    installed(&history.environment, entry.agent)?;
    ensure!(about.origin != Origin::Record, OnlyAsCopy("the agent on this machine does not have this session"));
    ensure!(!about.is_subagent(), "a sub-agent cannot be reopened, and the session that it worked for is not here");
    // The id comes from a file, and must not turn into an option of the agent's.
    ensure!(!about.native_id.starts_with('-'), "the session's id {:?} cannot be passed to an agent", about.native_id);
    Ok(())
}

impl Plan {
    /// Checks that a session can be reopened in its own agent, and changes nothing.
    pub fn native(history: &History, entry: &Entry, directory: &Path) -> Result<Self> {
        check(history, entry)?;
        ensure!(entry.origin != Origin::Archive, Deleted);
        let (root, source) = history.source(entry)?;
        Self::for_source(history, entry, directory, &root, &source)
    }

    fn for_source(history: &History, entry: &Entry, directory: &Path, root: &Path, source: &Source) -> Result<Self> {
        let (environment, native_id, agent) = (&history.environment, &entry.about.native_id, entry.agent);
        let own = entry.about.project.as_deref();
        let moved = own.is_none_or(|own| Path::new(own).canonicalize().ok() != directory.canonicalize().ok());
        let launch = agent.resume(&Resuming { environment, root, source, native_id, directory, moved })?;
        let (executable, launch) = (installed(environment, agent)?, launch.in_any_shell(agent, environment));
        let (native_id, directory) = (Some(native_id.clone()), directory.to_owned());
        Ok(Self { native_id, brief: None, agent, directory, executable, launch })
    }
}

/// Does all that the agent needs, or on any failure, nothing. Also returns whether anything came from the archive.
pub fn reopen(history: &History, catalog: &Catalog, entry: &Entry, directory: &Path) -> Result<(Plan, bool)> {
    check(history, entry)?;
    let (root, source) = history.source(entry)?;
    let (store, Restored { files, source }) = if entry.origin == Origin::Archive {
        let (shelf, mut names) = (Shelf { root }, vec![source.key]);
        let below = catalog.iter().filter(|it| (it.root, it.store) == (entry.root, entry.store));
        for (_, Source { key, .. }) in below.filter_map(|it| history.source(it).ok()) {
            names.extend(Some(key).filter(|key| !names.contains(key)));
        }
        let store = home_of(history, shelf.store()?);
        let restored = shelf.restore(&names, &store)?;
        (store, restored)
    } else {
        let store = Store { agent: entry.agent, root, configured: false };
        let files = history.archive().shelf(entry.cli(), &store.root).restore_needs(&source, &store)?;
        (store, Restored { files, source })
    };
    let mut plan = Plan::for_source(history, entry, directory, &store.root, &source)?;
    plan.prepare()?;
    let is_restored = !files.is_empty();
    files.keep();
    Ok((plan, is_restored))
}

/// Where it came from, unless that is gone and is no place in which the agent looks, as after a move to a new machine.
fn home_of(history: &History, store: Store) -> Store {
    let is_usable = store.root.exists() || history.folders.iter().any(|folder| folder.root == store.root);
    let usual = store.agent.folders(&history.environment).into_iter().next().filter(|_| !is_usable);
    Store { root: usual.unwrap_or(store.root), ..store }
}
