//! Syncing the memory repo of a history, without pushing what the user has excluded.

use std::cell::OnceCell;

use anyhow::{Result, bail};

use crate::features::exclude::Exclusion;
use crate::features::history::History;
use crate::index::Catalog;
use crate::model::session::SessionId;
use crate::storage::memory::{self, Meta, SyncOptions, Synced};

/// Syncs when nobody can answer a question: from a sweep, a hook or the browser.
pub fn unattended(history: &History) -> Result<Synced> {
    run(history, SyncOptions::default())
}

/// Syncs, and leaves the records of excluded sessions out of what it pushes.
pub fn run(history: &History, options: SyncOptions) -> Result<Synced> {
    let root = history.memory_root();
    if history.exclusions.is_empty() {
        return memory::sync(&history.environment, &root, options, None);
    }
    // The catalog is loaded only if there is a record to push.
    let loaded = OnceCell::new();
    let rule = |session: SessionId, meta: Option<&Meta>| {
        let catalog = match loaded.get() {
            Some(catalog) => catalog,
            None => {
                let catalog = history.complete_catalog()?;
                loaded.get_or_init(|| catalog)
            }
        };
        is_excluded(history, catalog, session, meta)
    };
    memory::sync(&history.environment, &root, options, Some(&rule))
}

/// It fails if that cannot be told, which holds back the push.
fn is_excluded(history: &History, catalog: &Catalog, session: SessionId, meta: Option<&Meta>) -> Result<bool> {
    let Some(entry) = catalog.entry(session) else {
        // Nothing is left of this session but a record in an earlier commit.
        return match meta.and_then(|meta| meta.text("project_path")) {
            Some(directory) => history.exclusions.has_directory(catalog, &directory),
            None => Ok(false),
        };
    };
    match history.exclusion(catalog, entry) {
        None => Ok(false),
        Some(Exclusion::Excluded(_)) => Ok(true),
        Some(Exclusion::Unknown(reason)) => bail!(
            "nothing was pushed, because {session} may be under `exclude` and {reason}; sync again once that is \
             fixed, or run `everywhere forget {session}`"
        ),
    }
}
