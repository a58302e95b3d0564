//! What the index reads: stores, the sources in them, and the fingerprints that tell when a source has changed.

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
    fn id(&self) -> StoreId;

    /// Whether the config file names it. Such a store leaves the index as soon as it leaves the config file.
    fn is_configured(&self) -> bool {
        false
    }

    /// A fingerprint of the whole store, where that is cheaper than [`discover`](Self::discover).
    fn fingerprint(&self) -> Option<u64> {
        None
    }

    /// Lists the sources without reading them.
    fn discover(&self, scan: &mut Scan);

    /// Reads one source, whole.
    fn read(&self, source: &Source, recorder: &mut Recorder) -> Result<()>;

    /// The folders that change when a session does, each with whether its subfolders count.
    fn watched(&self) -> Vec<(PathBuf, bool)>;

    /// Itself, if its sources are the ones that another store has lost.
    fn as_backup(&self) -> Option<&dyn BackupStore> {
        None
    }
}

/// A store that stands in for the sources that another store has lost. The index lists that other store anyway, so
/// this spares listing it twice.
pub trait BackupStore {
    fn backs_up(&self, original: &StoreId) -> bool;

    /// Lists the sources of which it has a copy, and which the scan of the original lacks.
    fn discover_missing(&self, original: &Scan, scan: &mut Scan);
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoreId {
    pub kind: StoreKind,
    /// The name of the agent whose sessions it holds. It is empty for the memory repo, which holds those of all agents.
    pub agent: String,
    pub root: PathBuf,
}

/// The index stores these numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StoreKind {
    Agent = 0,
    Archive = 1,
    Memory = 2,
}

/// What is read in one go: usually one file and one session.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Source {
    /// Unique in its store. For a source that is one file, the file's path below the store's root.
    pub key: String,
    /// Its files below the store's root, where the key does not tell.
    pub files: Vec<String>,
    /// Its name, where the store keeps names apart from transcripts.
    pub name: Option<String>,
    /// Its lines of a file that all sources share, so that the file is not read again for each.
    pub lines: Vec<String>,
    #[serde(skip)]
    pub stamp: Stamp,
}

/// A cheap summary of everything that a source is read from.
#[derive(Debug, Default, Clone, Copy)]
pub struct Stamp {
    pub fingerprint: u64,
    /// In Unix seconds. It decides what is read first, and nothing else.
    pub modified: i64,
    pub bytes: u64,
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        let mut stamp = Self::default();
        stamp.add_file(file);
        stamp
    }

    /// The change time catches a rewrite that keeps the size and restores the modification time.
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

    pub fn merge(&mut self, other: Self) {
        self.add(other.fingerprint);
        self.modified = self.modified.max(other.modified);
        self.bytes += other.bytes;
    }

    /// The order of additions does not matter, so folders need no sorting.
    pub fn add(&mut self, fact: impl Hash) {
        self.fingerprint = self.fingerprint.wrapping_add(digest(fact));
    }
}

/// What discovery found in a store.
#[derive(Debug, Default)]
pub struct Scan {
    pub sources: Vec<Source>,
    /// Places that could not be listed, and why. With any of these, a missing source is no proof of deletion.
    pub failures: Vec<(PathBuf, String)>,
}

/// An entry of a folder.
pub struct ScanEntry {
    pub name: String,
    entry: DirEntry,
}

impl ScanEntry {
    pub fn path(&self) -> PathBuf {
        self.entry.path()
    }

    fn is_link(&self) -> bool {
        self.entry.file_type().is_ok_and(|kind| kind.is_symlink())
    }

    /// A folder, and no link to one.
    pub fn is_real_folder(&self) -> bool {
        self.entry.file_type().is_ok_and(|kind| kind.is_dir())
    }

    pub fn is_folder(&self) -> bool {
        self.entry.file_type().is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && self.path().is_dir()))
    }
}

impl Scan {
    /// How far below a store's own folders discovery goes.
    const DEPTH: usize = 6;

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

    /// The stamp of the regular file at `path`, if there is one.
    pub fn stamp(&mut self, path: &Path) -> Option<Stamp> {
        let file = self.note(|| path.to_owned(), path.metadata())?;
        file.is_file().then(|| Stamp::of(&file))
    }

    /// Looks at each item on all cores. The system takes a microsecond or two for each file, and there may be 50,000.
    pub fn each<T: Sync>(&mut self, items: &[T], look: impl Fn(&mut Self, &T) + Sync) {
        let parts = items.par_iter().with_max_len(1).map(|item| {
            let mut part = Self::default();
            look(&mut part, item);
            part
        });
        let parts: Vec<Self> = parts.collect();
        self.sources.reserve(parts.iter().map(|part| part.sources.len()).sum());
        for part in parts {
            self.sources.extend(part.sources);
            self.failures.extend(part.failures);
        }
    }

    pub fn fail(&mut self, path: &Path, error: impl ToString) {
        self.failures.push((path.to_owned(), error.to_string()));
    }

    /// What is missing is no failure: it may have been deleted a moment ago.
    fn note<T>(&mut self, path: impl FnOnce() -> PathBuf, outcome: io::Result<T>) -> Option<T> {
        let absent = |error: &io::Error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
        if let Some(error) = outcome.as_ref().err().filter(|error| !absent(error)) {
            self.fail(&path(), error);
        }
        outcome.ok()
    }

    pub fn list(&mut self, folder: &Path) -> Vec<ScanEntry> {
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = self.note(|| folder.to_owned(), entries).unwrap_or_default();
        let found = |entry: DirEntry| Some(ScanEntry { name: entry.file_name().into_string().ok()?, entry });
        entries.into_iter().filter_map(found).collect()
    }

    /// The metadata of a regular file. Anything else, such as a named pipe, could block whoever opened it.
    pub fn file(&mut self, found: &ScanEntry) -> Option<Metadata> {
        let metadata = if found.is_link() { found.path().metadata().ok() } else { self.stat(found) };
        metadata.filter(Metadata::is_file)
    }

    fn stat(&mut self, found: &ScanEntry) -> Option<Metadata> {
        self.note(|| found.path(), found.entry.metadata())
    }

    /// Visits what is in `root/folder` and in its subfolders, with the path below `root` of the folder that holds it.
    pub fn walk(&mut self, root: &Path, folder: &str, visit: &mut impl FnMut(&mut Self, &str, &ScanEntry)) {
        let mut pending = vec![(folder.to_owned(), 0)];
        let mut linked = Vec::new();
        while let Some((folder, depth)) = pending.pop() {
            for found in self.list(&root.join(&folder)) {
                if !found.is_folder() {
                    visit(self, &folder, &found);
                } else if depth < Self::DEPTH && is_new(&found, &mut linked) {
                    pending.push((format!("{folder}/{}", found.name), depth + 1));
                }
            }
        }
    }
}

/// Follows each link once, and none that leads back up, so that a loop ends.
fn is_new(folder: &ScanEntry, linked: &mut Vec<PathBuf>) -> bool {
    if !folder.is_link() {
        return true;
    }
    let path = folder.path();
    let (Ok(target), Some(Ok(parent))) = (path.canonicalize(), path.parent().map(Path::canonicalize)) else {
        return false;
    };
    let new = !parent.starts_with(&target) && !linked.contains(&target);
    linked.push(target);
    new
}
