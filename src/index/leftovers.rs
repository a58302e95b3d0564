//! Clearing the cache folder of other releases' indexes, and of the drafts that a kill left.

use std::fs::{self, DirEntry};
use std::path::Path;
use std::time::Duration;

use super::{Index, front};
use crate::platform::files;

/// Another release may still be running beside this one.
pub const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);

impl Index {
    /// Removes whatever else in the cache may hold the text of sessions, however new it is.
    pub fn remove_copies(&self) {
        remove_beside(&self.path, Duration::ZERO);
        let _ = fs::remove_file(front::path_beside(&self.path));
    }
}

/// An index's files go together, and only when none of them has been touched for so long.
pub fn remove_beside(index: &Path, untouched_for: Duration) {
    let entries = index.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let is_ours = |entry: &DirEntry| {
        ["index-v", files::DRAFT].iter().any(|start| entry.file_name().to_string_lossy().starts_with(start))
    };
    let mut others: Vec<_> = entries
        .filter(is_ours)
        .map(|entry| entry.path())
        .filter(|path| path.file_stem() != index.file_stem())
        .collect();
    others.sort();
    let age = |path: &Path| path.symlink_metadata().ok()?.modified().ok()?.elapsed().ok();
    for group in others.chunk_by(|a, b| a.file_stem() == b.file_stem()) {
        if group.iter().all(|path| age(path).unwrap_or_default() >= untouched_for) {
            group.iter().for_each(|path| _ = fs::remove_file(path));
        }
    }
}
