//! Committing what belongs in the repo, byte for byte and whatever the user has staged.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};
use git2::build::TreeUpdateBuilder;
use git2::{Commit, DiffOptions, FileMode, IndexEntry, IndexTime, Oid, Signature, Tree};

use super::lists::INDEX;
use super::record::META;
use super::repo::IGNORE;
use super::{Repo, checkout, conversation};
use crate::{forgotten, limits, lineage};

pub const BY_HAND: &str = "notes: edited by hand";

impl Repo {
    /// The paths that differ from the last commit, of those that are tracked or belong in the repo.
    pub(super) fn changes(&self) -> Result<Vec<String>> {
        let tree = self.tree_of(self.head().as_ref())?;
        let mut options = DiffOptions::new();
        let diff = self.git.diff_tree_to_workdir_with_index(
            Some(&tree),
            Some(options.include_untracked(true).recurse_untracked_dirs(true)),
        )?;
        let paths = diff.deltas().filter_map(|delta| Some(delta.new_file().path()?.to_str()?.to_owned()));
        let is_plain = |path: &str| tree.get_path(Path::new(path)).map(|entry| checkout::is_file(entry.filemode()));
        Ok(paths.filter(|path| checkout::is_safe(path) && is_plain(path).unwrap_or_else(|_| belongs(path))).collect())
    }

    /// A tree with these files changed, or removed.
    pub(super) fn amend(&self, tree: &Tree, files: impl IntoIterator<Item = (String, Option<Vec<u8>>)>) -> Result<Oid> {
        let mut builder = TreeUpdateBuilder::new();
        for (path, content) in files {
            match content {
                Some(content) => _ = builder.upsert(&*path, self.git.blob(&content)?, FileMode::Blob)?,
                None if tree.get_path(Path::new(&path)).is_ok() => _ = builder.remove(&*path)?,
                None => {}
            }
        }
        Ok(builder.create_updated(&self.git, tree)?)
    }

    /// A commit that no branch points to yet.
    pub(super) fn create_commit(&self, tree: Oid, parents: &[&Commit], message: &str) -> Result<Oid> {
        let author = self.git.signature().or_else(|_| Signature::now("everywhere", "everywhere@localhost"))?;
        Ok(self.git.commit(None, &author, &author, message, &self.git.find_tree(tree)?, parents)?)
    }

    /// Moves the current branch, and brings git's index in line for these paths.
    pub(super) fn advance(&self, commit: Oid, paths: &[String]) -> Result<()> {
        let head = self.git.find_reference("HEAD")?;
        self.git.reference(head.symbolic_target()?.unwrap_or("HEAD"), commit, true, "everywhere")?;
        self.stage(paths)
    }

    pub(super) fn reset_index(&self) -> Result<()> {
        let mut index = self.git.index()?;
        index.read_tree(&self.tree_of(self.head().as_ref())?)?;
        Ok(index.write()?)
    }

    fn stage(&self, paths: &[String]) -> Result<()> {
        let mut index = self.git.index()?;
        for path in paths {
            let file = self.root.join(path);
            // As they are committed. `add_path` would convert line ends, or with `core.safecrlf`, refuse.
            match file.symlink_metadata().ok().filter(Metadata::is_file) {
                Some(found) => index.add_frombuffer(&index_entry(path, &found), &read(&file)?)?,
                None => index.remove_path(Path::new(path))?,
            }
        }
        Ok(index.write()?)
    }

    /// Commits these paths as they are on disk, and nothing else, whatever is staged. Returns whether any had changed.
    pub(super) fn commit(&self, paths: &[String], message: &str) -> Result<bool> {
        let (head, mut files) = (self.head(), Vec::new());
        for path in paths {
            let file = self.root.join(path);
            match file.symlink_metadata() {
                Ok(found) if found.is_file() => files.push((path.clone(), Some(read(&file)?))),
                Ok(_) => {}
                Err(_) => files.push((path.clone(), None)),
            }
        }
        let (old, paths) =
            (self.tree_of(head.as_ref())?, files.iter().map(|(path, _)| path.clone()).collect::<Vec<_>>());
        let tree = self.amend(&old, files)?;
        if tree != old.id() {
            self.advance(self.create_commit(tree, &Vec::from_iter(&head), message)?, &paths)?;
        }
        Ok(tree != old.id())
    }

    /// Commits what the user has written or deleted.
    pub(super) fn commit_edits(&self) -> Result<()> {
        let paths = self.changes()?;
        // What was staged and then changed back differs only in the index.
        if !paths.is_empty() && !self.commit(&paths, BY_HAND)? {
            self.stage(&paths.into_iter().filter(|path| !self.root.join(path).is_symlink()).collect::<Vec<_>>())?;
        }
        Ok(())
    }
}

fn read(file: &Path) -> Result<Vec<u8>> {
    limits::read(file, limits::DOCUMENT).with_context(|| format!("cannot read {}", file.display()))
}

/// Git keeps the low 32 bits of each number.
fn index_entry(path: &str, file: &Metadata) -> IndexEntry {
    IndexEntry {
        ctime: IndexTime::new(file.ctime() as i32, file.ctime_nsec() as u32),
        mtime: IndexTime::new(file.mtime() as i32, file.mtime_nsec() as u32),
        dev: file.dev() as u32,
        ino: file.ino() as u32,
        mode: FileMode::Blob.into(),
        uid: file.uid(),
        gid: file.gid(),
        file_size: file.len() as u32,
        id: Oid::ZERO_SHA1,
        flags: 0,
        flags_extended: 0,
        path: path.into(),
    }
}

/// Whether a new file is committed. Editors' backups and whatever else strays in are not.
fn belongs(path: &str) -> bool {
    let is_text = path.ends_with(".md") || path.ends_with(&format!("/{META}")) || conversation::is_file(path);
    let is_lineage =
        path.strip_prefix(lineage::FOLDER).is_some_and(|it| it.starts_with("/sess_") && it.ends_with(".json"));
    let is_placed =
        path == INDEX || path == "README.md" || path.starts_with("global/") || path.starts_with("projects/");
    [IGNORE.0, forgotten::FILE].contains(&path)
        || is_lineage
        || (is_text && is_placed && !path.split('/').any(|step| step.starts_with('.')))
}
