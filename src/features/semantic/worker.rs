//! The process that embeds in the background, and how far it has got.

use std::fs::{File, TryLockError};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::features::history::History;
use crate::index::{Catalog, VectorStore};
use crate::platform::environment::Environment;
use crate::platform::{files, process};

/// How often a process that waits for the lock tries to take it.
const LOCK_POLL: Duration = Duration::from_millis(200);

/// How many sessions are embedded as they are now. Sub-agents are not counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Coverage {
    pub done: usize,
    pub total: usize,
}

impl Coverage {
    pub fn of(history: &History, catalog: &Catalog, checksum: &str) -> Result<Self> {
        let pending = VectorStore::open(&history.environment.cache_folder())?.pending(catalog, checksum)?;
        let unfinished: foldhash::HashSet<_> = pending.iter().map(|entry| entry.root).collect();
        let total = catalog.top_level().count();
        Ok(Self { done: total.saturating_sub(unfinished.len()), total })
    }

    pub fn is_complete(self) -> bool {
        self.done == self.total
    }
}

/// Takes the lock that lets one process embed at a time. While another has it, this waits for as long as `keep_waiting`
/// returns true, and then returns `None`.
pub(super) fn lock(environment: &Environment, keep_waiting: &mut dyn FnMut() -> bool) -> Result<Option<File>> {
    let folder = environment.cache_folder();
    files::create_folder(&folder)?;
    let file = VectorStore::lock_file(&folder)?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::WouldBlock) if keep_waiting() => std::thread::sleep(LOCK_POLL),
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the vectors"),
        }
    }
}

pub fn is_embedding(environment: &Environment) -> bool {
    matches!(lock(environment, &mut || false), Ok(None))
}

/// Starts this program's `embed` command, which outlives this process, unless one is running.
pub fn start_worker(environment: &Environment) -> Result<()> {
    if is_embedding(environment) {
        return Ok(());
    }
    let mut worker = Command::new(std::env::current_exe()?);
    let mut child = process::spawn_detached(worker.arg("embed")).context("cannot start embedding")?;
    // The browser and the MCP server run for long, and must not collect zombies.
    std::thread::spawn(move || child.wait());
    Ok(())
}
