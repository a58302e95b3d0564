//! Syncing the memory repo of a history.

use anyhow::Result;

use crate::history::History;
use crate::memory::{self, Synced};

/// Syncs when nobody can answer a question: from a sweep, a hook or the browser.
pub fn unattended(history: &History) -> Result<Synced> {
    memory::sync(&history.environment, &history.memory_root(), None, false)
}
