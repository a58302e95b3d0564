//! What the index reads: stores, the sources in them, and the fingerprints that tell when a source has changed.
//!
//! A [`Store`] lists its [`Source`]s into a [`Scan`] without opening them. Each source carries a [`Stamp`]. The index
//! compares that with the stamp that it stored, and asks the store to read only the sources that differ.

use std::fs::{self, DirEntry, Metadata};
use std::hash::Hash;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::model::session::{Recorder, digest};

/// A place that holds sessions: an agent's folder, its copies in the archive, or the memory repo.
pub trait Store: Sync {
    /// Returns what identifies this store in the index.
    fn id(&self) -> StoreId;

    /// Returns whether the config file names this store. Such a store leaves the index as soon as it leaves the config
    /// file.
    fn is_configured(&self) -> bool {
        false
    }

    /// Returns a fingerprint of the whole store, if that is cheaper than [`discover`](Self::discover).
    fn fingerprint(&self) -> Option<u64> {
        None
    }

    /// Lists the sources without reading them.
    fn discover(&self, scan: &mut Scan);

    /// Reads one whole source into the recorder.
    fn read(&self, source: &Source, recorder: &mut Recorder) -> Result<()>;

    /// Returns the folders that change when a session does, each with whether to watch its subfolders too.
    fn watched(&self) -> Vec<(PathBuf, bool)>;

    /// Returns this store as a backup, if its sources are the ones that another store has lost.
    fn as_backup(&self) -> Option<&dyn BackupStore> {
        None
    }
}

/// A store that supplies the sources that another store has lost. It is given the index's scan of that other store, so
/// that the store is not listed twice.
pub trait BackupStore {
    /// Returns whether this store holds copies from `original`.
    fn backs_up(&self, original: &StoreId) -> bool;

    /// Lists the sources that this store has a copy of and that the scan of the original lacks.
    fn discover_missing(&self, original: &Scan, scan: &mut Scan);
}

/// The identity of a store, which stays the same from run to run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoreId {
    /// What sort of store it is.
    pub kind: StoreKind,
    /// The name of the agent whose sessions it holds. It is empty for the memory repo, which holds those of all agents.
    pub agent: String,
    /// The store's folder.
    pub root: PathBuf,
}

/// The sorts of store. The index stores these numbers, so they must not change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StoreKind {
    /// An agent's own folder.
    Agent = 0,
    /// The archive's copies from one agent folder.
    Archive = 1,
    /// The memory repo.
    Memory = 2,
}

/// The unit that a store reads at once. It is usually one file that holds one session.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Source {
    /// A key that is unique in the store. For a source that is one file, it is the file's path below the store's root.
    pub key: String,
    /// The source's files below the store's root, if the key does not name them.
    pub files: Vec<String>,
    /// The session's name, if the store keeps names apart from transcripts.
    pub name: Option<String>,
    /// This source's lines from a file that all sources share, so that the file is not read again for each.
    pub lines: Vec<String>,
    /// The state of the source's files when it was discovered.
    #[serde(skip)]
    pub stamp: Stamp,
}

/// A cheap summary of everything that a source is read from.
#[derive(Debug, Default, Clone, Copy)]
pub struct Stamp {
    /// A hash that changes whenever the source has to be read again.
    pub fingerprint: u64,
    /// The latest modification time, in Unix seconds. It only decides which source is read first.
    pub modified: i64,
    /// The total size of the files.
    pub bytes: u64,
}

impl Stamp {
    /// Returns the stamp of one file.
    pub fn of(file: &Metadata) -> Self {
        let mut stamp = Self::default();
        stamp.add_file(file);
        stamp
    }

    /// Adds a file's size and times. The inode change time catches a rewrite that keeps the size and restores the
    /// modification time.
    pub fn add_file(&mut self, file: &Metadata) {
        self.add((file.len(), file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()));
        self.modified = self.modified.max(file.mtime());
        self.bytes += file.len();
    }

    /// Adds a file that may not exist.
    pub fn add_path(&mut self, path: &Path) {
        if let Ok(file) = path.metadata() {
            self.add_file(&file);
        }
    }

    /// Adds everything that another stamp covers.
    pub fn merge(&mut self, other: Self) {
        self.add(other.fingerprint);
        self.modified = self.modified.max(other.modified);
        self.bytes += other.bytes;
    }

    /// Mixes any value into the fingerprint. The order of additions does not matter, so folders need no sorting.
    pub fn add(&mut self, value: impl Hash) {
        self.fingerprint = self.fingerprint.wrapping_add(digest(value));
    }
}

/// What discovery found in a store.
#[derive(Debug, Default)]
pub struct Scan {
    /// The sources that were found.
    pub sources: Vec<Source>,
    /// The paths that could not be listed, each with its error. If there are any, a missing source may not have been
    /// deleted.
    pub failures: Vec<(PathBuf, String)>,
}

/// An entry of a folder.
pub struct ScanEntry {
    /// The entry's file name.
    pub name: String,
    entry: DirEntry,
}

impl ScanEntry {
    /// Returns the entry's full path.
    pub fn path(&self) -> PathBuf {
        self.entry.path()
    }

    fn is_link(&self) -> bool {
        self.entry.file_type().is_ok_and(|kind| kind.is_symlink())
    }

    /// Returns whether the entry is a folder, and not a link to one.
    pub fn is_real_folder(&self) -> bool {
        self.entry.file_type().is_ok_and(|kind| kind.is_dir())
    }

    /// Returns whether the entry is a folder or a link to one.
    pub fn is_folder(&self) -> bool {
        self.entry.file_type().is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && self.path().is_dir()))
    }
}

impl Scan {
    /// How far below a store's own folders discovery goes.
    const MAX_DEPTH: usize = 6;

    /// Adds a source that needs only a key and a stamp.
    pub fn add(&mut self, key: String, stamp: Stamp) {
        self.sources.push(Source { key, stamp, ..Source::default() });
    }

    /// Adds each file in `root/folder` whose name is `wanted` as a source.
    pub fn add_files(&mut self, root: &Path, folder: &str, wanted: impl Fn(&str) -> bool) {
        for found in self.list(&root.join(folder)) {
            if wanted(&found.name)
                && let Some(file) = self.file(&found)
            {
                self.add(format!("{folder}/{}", found.name), Stamp::of(&file));
            }
        }
    }

    /// Returns the stamp of the regular file at `path`, if there is one.
    pub fn stamp(&mut self, path: &Path) -> Option<Stamp> {
        let file = self.ok_or_record(|| path.to_owned(), path.metadata())?;
        file.is_file().then(|| Stamp::of(&file))
    }

    /// Calls `visit` for each item in parallel, and collects the results in order. A `stat` takes a microsecond or two,
    /// and a store may have 50,000 files.
    pub fn each<T: Sync>(&mut self, items: &[T], visit: impl Fn(&mut Self, &T) + Sync) {
        let parts = items.par_iter().with_max_len(1).map(|item| {
            let mut part = Self::default();
            visit(&mut part, item);
            part
        });
        let parts: Vec<Self> = parts.collect();
        self.sources.reserve(parts.iter().map(|part| part.sources.len()).sum());
        for part in parts {
            self.sources.extend(part.sources);
            self.failures.extend(part.failures);
        }
    }

    /// Records that a path could not be listed.
    pub fn fail(&mut self, path: &Path, error: impl ToString) {
        self.failures.push((path.to_owned(), error.to_string()));
    }

    /// Records an error as a failure. A missing file is not one, because it may have been deleted a moment ago.
    fn ok_or_record<T>(&mut self, path: impl FnOnce() -> PathBuf, outcome: io::Result<T>) -> Option<T> {
        let absent = |error: &io::Error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
        if let Some(error) = outcome.as_ref().err().filter(|error| !absent(error)) {
            self.fail(&path(), error);
        }
        outcome.ok()
    }

    /// Lists a folder, without the names that are not UTF-8. A missing folder is empty, and any other error is recorded
    /// as a failure.
    pub fn list(&mut self, folder: &Path) -> Vec<ScanEntry> {
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = self.ok_or_record(|| folder.to_owned(), entries).unwrap_or_default();
        let found = |entry: DirEntry| Some(ScanEntry { name: entry.file_name().into_string().ok()?, entry });
        entries.into_iter().filter_map(found).collect()
    }

    /// Returns the entry's metadata if it is a regular file. Anything else, such as a named pipe, could block its
    /// reader.
    pub fn file(&mut self, found: &ScanEntry) -> Option<Metadata> {
        let metadata = if found.is_link() { found.path().metadata().ok() } else { self.stat(found) };
        metadata.filter(Metadata::is_file)
    }

    fn stat(&mut self, found: &ScanEntry) -> Option<Metadata> {
        self.ok_or_record(|| found.path(), found.entry.metadata())
    }

    /// Visits everything but folders in `root/folder` and its subfolders. `visit` also gets the path, below `root`, of
    /// the folder that holds the entry.
    pub fn walk(&mut self, root: &Path, folder: &str, visit: &mut impl FnMut(&mut Self, &str, &ScanEntry)) {
        let mut pending = vec![(folder.to_owned(), 0)];
        let mut visited_targets = Vec::new();
        while let Some((folder, depth)) = pending.pop() {
            for found in self.list(&root.join(&folder)) {
                if !found.is_folder() {
                    visit(self, &folder, &found);
                } else if depth < Self::MAX_DEPTH
                    && (!found.is_link() || should_follow(&found.path(), &mut visited_targets))
                {
                    pending.push((format!("{folder}/{}", found.name), depth + 1));
                }
            }
        }
    }

    /// Returns the regular files in `root/folder` and its subfolders whose names are `wanted`, each with its path below
    /// `root`. It finds what [`walk`](Self::walk) does, but lists the folders of each level in parallel.
    pub fn files_below(
        &mut self,
        root: &Path,
        folder: &str,
        wanted: impl Fn(&str) -> bool + Sync,
    ) -> Vec<(String, Metadata)> {
        let mut files = Vec::new();
        let mut level = vec![folder.to_owned()];
        let mut visited_targets = Vec::new();
        for _ in 0..=Self::MAX_DEPTH {
            let listings: Vec<Listing> = level.par_iter().map(|folder| Listing::of(root, folder, &wanted)).collect();
            level.clear();
            for listing in listings {
                files.extend(listing.files);
                self.failures.extend(listing.scan.failures);
                level.extend(listing.folders);
                for link in listing.linked_folders {
                    if should_follow(&root.join(&link), &mut visited_targets) {
                        level.push(link);
                    }
                }
            }
        }
        files
    }
}

/// The contents of one folder, as paths below the store's root.
#[derive(Default)]
struct Listing {
    files: Vec<(String, Metadata)>,
    folders: Vec<String>,
    linked_folders: Vec<String>,
    /// This collects the failures.
    scan: Scan,
}

impl Listing {
    fn of(root: &Path, folder: &str, wanted: impl Fn(&str) -> bool) -> Self {
        let mut listing = Self::default();
        for found in listing.scan.list(&root.join(folder)) {
            let path = [folder, &found.name].join("/");
            if found.is_real_folder() {
                listing.folders.push(path);
            } else if found.is_folder() {
                listing.linked_folders.push(path);
            } else if wanted(&found.name)
                && let Some(file) = listing.scan.file(&found)
            {
                listing.files.push((path, file));
            }
        }
        listing
    }
}

/// Returns whether to follow a link to a folder. Each target is entered once, and an ancestor never, so that a loop of
/// links ends.
fn should_follow(path: &Path, visited_targets: &mut Vec<PathBuf>) -> bool {
    let Ok(target) = path.canonicalize() else { return false };
    let Some(Ok(parent)) = path.parent().map(Path::canonicalize) else { return false };
    let new = !parent.starts_with(&target) && !visited_targets.contains(&target);
    visited_targets.push(target);
    new
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn files_below_follows_each_link_once_and_stops_at_the_depth_limit() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path();
        for file in
            ["store/a.log", "store/1/skip.txt", "store/1/2/3/4/5/6/b.log", "store/1/2/3/4/5/6/7/c.log", "out/d.log"]
        {
            fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs::write(root.join(file), "").unwrap();
        }
        symlink(root.join("store"), root.join("store/1/loop")).unwrap();
        symlink(root.join("out"), root.join("store/link")).unwrap();
        symlink(root.join("out"), root.join("store/1/second-link")).unwrap();

        let files = Scan::default().files_below(root, "store", |name| name.ends_with(".log"));
        let paths: Vec<&str> = files.iter().map(|(path, _)| path.as_str()).collect();
        assert_eq!(paths, ["store/a.log", "store/link/d.log", "store/1/2/3/4/5/6/b.log"]);
    }
}
