//! Removing old data from the cache folder: other releases' indexes, drafts that a killed process left, and old pages.

use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::FILE_PREFIX;
use crate::index::Index;
use crate::index::catalog::startup;
use crate::platform::files;

/// Leftovers are normally kept this long, since another release may still be running beside this one.
pub const GRACE_PERIOD: Duration = Duration::from_secs(7 * 24 * 60 * 60);

impl Index {
    /// Removes every other file in the cache that may hold the text of sessions, however new it is.
    pub fn remove_copies(&self) {
        remove_beside(&self.path, Duration::ZERO);
        let _ = fs::remove_file(startup::path_beside(&self.path));
    }

    /// Moves the write-ahead log into the index file, which overwrites the pages that held deleted text. While a
    /// browser has the index open, SQLite would otherwise leave those pages there.
    pub fn overwrite_old_pages(&self) -> Result<()> {
        self.with_connection(|database| Ok(database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?))
    }
}

/// Removes the leftovers beside `index`. The files of one index are removed together, and only if all of them have been
/// unchanged for `min_age`.
pub fn remove_beside(index: &Path, min_age: Duration) {
    let Some(Ok(entries)) = index.parent().map(Path::read_dir) else { return };
    let mut leftovers: Vec<PathBuf> = entries.flatten().filter(is_index_or_draft).map(|entry| entry.path()).collect();
    leftovers.retain(|path| path.file_stem() != index.file_stem());
    leftovers.sort();
    for group in leftovers.chunk_by(|a, b| a.file_stem() == b.file_stem()) {
        if group.iter().all(|path| age(path).unwrap_or_default() >= min_age) {
            for path in group {
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn is_index_or_draft(entry: &DirEntry) -> bool {
    [FILE_PREFIX, files::DRAFT].iter().any(|prefix| entry.file_name().to_string_lossy().starts_with(prefix))
}

fn age(path: &Path) -> Option<Duration> {
    path.symlink_metadata().ok()?.modified().ok()?.elapsed().ok()
}
