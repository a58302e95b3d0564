//! Git's index. Our commits are built without it, but `git status` has to agree with them afterward.
//!
//! libgit2 keeps it up to date where it can. It cannot read a split or sparse index, nor compare a file that has a
//! filter, so those are left to the user's `git`.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use git2::{DiffOptions, Index, IndexEntry, IndexTime, ObjectType, Oid, Repository};

use super::trees::TreeItem;
use super::{Repo, command};
use crate::platform::limits;

/// Who reads and writes the index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IndexBackend {
    Libgit2,
    Git,
}

impl IndexBackend {
    pub fn choose(git: &Repository, is_sparse: bool) -> Result<Self> {
        if !is_sparse && git.index().is_ok() {
            return Ok(Self::Libgit2);
        }
        // libgit2 also opens the index to look up attributes, so it gets an empty one in memory.
        git.set_index(&mut Index::new_ext(git.object_format())?)?;
        Ok(Self::Git)
    }
}

impl Repo {
    pub(super) fn has_conflicts(&self) -> Result<bool> {
        match self.index_backend {
            IndexBackend::Libgit2 => Ok(self.git.index()?.has_conflicts()),
            IndexBackend::Git => Ok(!self.run_git(&["ls-files", "--unmerged"], b"")?.is_empty()),
        }
    }

    /// The paths at which the index or the working files may differ from the last commit, new files included.
    pub(super) fn status(&self) -> Result<Vec<String>> {
        if self.index_backend == IndexBackend::Git {
            let arguments = ["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files"];
            let output = self.run_git(&arguments, b"")?;
            // Each entry is two letters, a space and the path.
            let paths = output.split(|byte| *byte == 0).filter_map(|entry| str::from_utf8(entry.get(3..)?).ok());
            let mut paths: Vec<String> = paths.map(str::to_owned).collect();
            paths.sort_unstable();
            paths.dedup();
            return Ok(paths);
        }
        let mut options = DiffOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true);
        if !self.is_locked() {
            options.update_index(false);
        }
        let diff = self.git.diff_tree_to_workdir_with_index(Some(&self.head_tree()?), Some(&mut options))?;
        Ok(diff.deltas().filter_map(|delta| Some(delta.new_file().path()?.to_str()?.to_owned())).collect())
    }

    /// Makes the index agree with the last commit.
    pub(super) fn reset_index(&self) -> Result<()> {
        if self.index_backend == IndexBackend::Git {
            return self.run_git(&["reset", "--quiet"], b"").map(drop);
        }
        let mut index = self.git.index()?;
        index.read_tree(&self.head_tree()?)?;
        Ok(index.write()?)
    }

    /// Makes the index agree with the last commit at these paths.
    pub(super) fn stage(&self, paths: &[String]) -> Result<()> {
        let tree = self.head_tree()?;
        let items: Vec<_> = paths.iter().map(|path| (path.as_str(), TreeItem::at(&tree, path))).collect();
        let has_filter = |path: &String| self.filter_of(path).is_ok_and(|filter| filter.is_some());
        if self.index_backend == IndexBackend::Git || paths.iter().any(has_filter) {
            return self.stage_with_git(&items);
        }
        let mut index = self.git.index()?;
        // A hook or the user may have changed it since it was opened.
        index.read(false)?;
        for (path, item) in items {
            match item {
                Some(item) => index.add(&index_entry(path, item, self.stat_if_unchanged(path, item.id)))?,
                None => index.remove_path(Path::new(path))?,
            }
        }
        Ok(index.write()?)
    }

    fn stage_with_git(&self, items: &[(&str, Option<TreeItem>)]) -> Result<()> {
        // Mode 0 removes a path, and git then ignores the id.
        let removal = TreeItem { id: self.head_tree()?.id(), mode: 0 };
        let mut input = String::new();
        for (path, item) in items {
            let item = item.unwrap_or(removal);
            input += &format!("{:o} {}\t{path}\0", item.mode, item.id);
        }
        self.run_git(&["update-index", "-z", "--index-info"], input.as_bytes())?;
        self.run_git(&["update-index", "-q", "--unmerged", "--refresh"], b"")?;
        if self.index_backend == IndexBackend::Libgit2 {
            self.git.index()?.read(true)?;
        }
        Ok(())
    }

    /// The metadata of a file, if its content is this blob's. Git takes matching metadata as proof of that.
    fn stat_if_unchanged(&self, path: &str, blob: Oid) -> Option<Metadata> {
        let file = self.root.join(path);
        let metadata = file.symlink_metadata().ok().filter(Metadata::is_file)?;
        let content = limits::read(&file, limits::DOCUMENT).ok()?;
        let id = Oid::hash_object_ext(ObjectType::Blob, &content, self.git.object_format()).ok()?;
        (id == blob).then_some(metadata)
    }

    fn run_git(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        command::run(&mut command::git(&self.root, arguments), input)
    }
}

/// Git keeps the low 32 bits of each number. With zeros there, it compares the file's content.
fn index_entry(path: &str, item: TreeItem, file: Option<Metadata>) -> IndexEntry {
    let number = |get: fn(&Metadata) -> i64| file.as_ref().map_or(0, get);
    IndexEntry {
        ctime: IndexTime::new(number(Metadata::ctime) as i32, number(Metadata::ctime_nsec) as u32),
        mtime: IndexTime::new(number(Metadata::mtime) as i32, number(Metadata::mtime_nsec) as u32),
        dev: number(|file| file.dev() as i64) as u32,
        ino: number(|file| file.ino() as i64) as u32,
        mode: item.mode as u32,
        uid: number(|file| file.uid().into()) as u32,
        gid: number(|file| file.gid().into()) as u32,
        file_size: number(|file| file.len() as i64) as u32,
        id: item.id,
        flags: 0,
        flags_extended: 0,
        path: path.into(),
    }
}
