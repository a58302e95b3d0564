//! Reading and changing git trees, without touching the working files.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::build::TreeUpdateBuilder;
use git2::{Commit, FileMode, ObjectType, Oid, Tree, TreeEntry};

use super::record::META;
use super::{Meta, Repo, checkout, decode};
use crate::model::session::SessionId;

/// What a tree has at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TreeItem {
    pub id: Oid,
    pub mode: i32,
}

impl TreeItem {
    pub fn at(tree: &Tree, path: impl AsRef<Path>) -> Option<Self> {
        let entry = tree.get_path(path.as_ref()).ok()?;
        Some(Self { id: entry.id(), mode: entry.filemode() })
    }

    /// Like [`at`](Self::at), but only for a regular file.
    pub fn file_at(tree: &Tree, path: &str) -> Option<Self> {
        Self::at(tree, path).filter(|item| checkout::is_file(item.mode))
    }

    fn is_folder(&self) -> bool {
        self.file_mode() == FileMode::Tree
    }

    pub fn file_mode(self) -> FileMode {
        let others = [FileMode::Tree, FileMode::BlobExecutable, FileMode::Link, FileMode::Commit];
        others.into_iter().find(|mode| i32::from(*mode) == self.mode).unwrap_or(FileMode::Blob)
    }
}

impl Repo {
    /// The tree of a commit, or the empty tree.
    pub(super) fn tree_of(&self, commit: Option<&Commit>) -> Result<Tree<'_>> {
        let id = match commit {
            Some(commit) => commit.tree_id(),
            None => self.git.treebuilder(None)?.write()?,
        };
        Ok(self.git.find_tree(id)?)
    }

    pub(super) fn head_tree(&self) -> Result<Tree<'_>> {
        self.tree_of(self.head().as_ref())
    }

    /// A file of a tree, as it would be on disk.
    pub(super) fn content(&self, tree: &Tree, path: &str) -> Result<Option<Vec<u8>>> {
        TreeItem::file_at(tree, path).map(|item| self.smudge(path, item.id)).transpose()
    }

    /// The text of a file of a tree. It is empty if there is no such file.
    pub(super) fn text(&self, tree: &Tree, path: &str) -> Result<String> {
        Ok(decode(&self.content(tree, path)?.unwrap_or_default()))
    }

    pub(super) fn meta_in(&self, tree: &Tree, folder: &str) -> Result<Meta> {
        Ok(Meta::parse(&self.text(tree, &format!("{folder}/{META}"))?))
    }

    /// The paths of the files that are directly in a folder.
    pub(super) fn files_in(&self, tree: &Tree, folder: &str) -> Vec<String> {
        self.children(tree, folder, |entry| checkout::is_file(entry.filemode()))
    }

    /// The paths of the folders that are directly in a folder, in order.
    pub(super) fn folders_in(&self, tree: &Tree, folder: &str) -> Vec<String> {
        self.children(tree, folder, |entry| entry.kind() == Some(ObjectType::Tree))
    }

    /// The paths of the files in a folder, at any depth.
    pub(super) fn files_below(&self, tree: &Tree, folder: &str) -> Vec<String> {
        let mut files = Vec::new();
        let mut pending = vec![folder.to_owned()];
        while let Some(folder) = pending.pop() {
            files.extend(self.files_in(tree, &folder));
            pending.extend(self.folders_in(tree, &folder));
        }
        files
    }

    fn children(&self, tree: &Tree, folder: &str, is_wanted: fn(&TreeEntry) -> bool) -> Vec<String> {
        let Ok(tree) = tree.get_path(Path::new(folder)).and_then(|entry| self.git.find_tree(entry.id())) else {
            return Vec::new();
        };
        let paths = tree.iter().filter(is_wanted).filter_map(|entry| Some(format!("{folder}/{}", entry.name().ok()?)));
        paths.filter(|path| checkout::is_safe(path)).collect()
    }

    /// The paths of the files in which two trees differ. libgit2's own diff also walks the folders that are the same in
    /// both, which is too slow to do for each of thousands of commits.
    pub(super) fn differences(&self, old: &Tree, new: &Tree) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        let mut pending = vec![(PathBuf::new(), [Some(old.id()), Some(new.id())])];
        while let Some((folder, ids)) = pending.pop() {
            let [old, new] = ids.map(|id| id.map(|id| self.git.find_tree(id)).transpose());
            for (name, items) in differing_entries([old?, new?]) {
                let path = folder.join(OsStr::from_bytes(&name));
                if items.iter().flatten().any(|item| !item.is_folder()) {
                    paths.push(path.clone());
                }
                let folders = items.map(|item| item.filter(TreeItem::is_folder).map(|item| item.id));
                if folders.iter().any(Option::is_some) {
                    pending.push((path, folders));
                }
            }
        }
        Ok(paths)
    }

    /// The [`differences`](Self::differences) whose paths are UTF-8, as those of all our files are.
    pub(super) fn changed(&self, old: &Tree, new: &Tree) -> Result<BTreeSet<String>> {
        let paths = self.differences(old, new)?.into_iter();
        Ok(paths.filter_map(|path| path.into_os_string().into_string().ok()).collect())
    }

    /// A tree with these items put in, or removed.
    pub(super) fn graft<P: AsRef<Path>>(
        &self,
        tree: &Tree,
        items: impl IntoIterator<Item = (P, Option<TreeItem>)>,
    ) -> Result<Tree<'_>> {
        let mut builder = TreeUpdateBuilder::new();
        let mut has_changed = false;
        for (path, item) in items {
            let path = path.as_ref();
            if TreeItem::at(tree, path) == item {
                continue;
            }
            has_changed = true;
            match item {
                Some(item) => builder.upsert(path, item.id, item.file_mode())?,
                None => builder.remove(path)?,
            };
        }
        let id = if has_changed { builder.create_updated(&self.git, tree)? } else { tree.id() };
        Ok(self.git.find_tree(id)?)
    }

    /// A tree with these files changed, or removed. Their content is given as it would be on disk.
    pub(super) fn amend(
        &self,
        tree: &Tree,
        files: impl IntoIterator<Item = (String, Option<Vec<u8>>)>,
    ) -> Result<Tree<'_>> {
        let mut items = Vec::new();
        for (path, content) in files {
            let mode = TreeItem::file_at(tree, &path).map_or(FileMode::Blob.into(), |old| old.mode);
            let item = match content {
                Some(content) => Some(TreeItem { id: self.clean(&path, &content)?, mode }),
                None => None,
            };
            items.push((path, item));
        }
        self.graft(tree, items)
    }
}

/// The names at which two folders differ, with what each has there.
fn differing_entries(trees: [Option<Tree>; 2]) -> BTreeMap<Vec<u8>, [Option<TreeItem>; 2]> {
    let item_of = |entry: &TreeEntry| TreeItem { id: entry.id(), mode: entry.filemode() };
    let mut entries = BTreeMap::new();
    for side in 0..2 {
        for entry in trees[side].iter().flat_map(Tree::iter) {
            let other = trees[1 - side].as_ref().and_then(|tree| tree.get_name_bytes(entry.name_bytes()));
            if other.as_ref().map(item_of) != Some(item_of(&entry)) {
                entries.entry(entry.name_bytes().to_vec()).or_insert([None; 2])[side] = Some(item_of(&entry));
            }
        }
    }
    entries
}

/// The session of the record in a folder. A record that has lost its id is known by the folder's name.
pub fn session_of(meta: &Meta, folder: &str) -> SessionId {
    let name = folder.rsplit('/').next().unwrap_or(folder);
    SessionId::of(meta.session_id().as_deref().unwrap_or(name))
}
