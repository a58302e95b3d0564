//! The repo on this machine: making it, locking it, and putting records into it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::{Commit, Repository, RepositoryInitOptions, RepositoryState, Tree};

use super::commit::BY_HAND;
use super::conversation::{self, Conversation};
use super::guard::Guard;
use super::lists::{self, INDEX, PROJECT};
use super::record::{FILES, META};
use super::{Record, checkout, naming, rescue};
use crate::agents::Scan;
use crate::environment::Environment;
use crate::limits;
use crate::session::SessionId;
use crate::{files, lineage};

pub(super) const INSIGHTS: (&str, &str) = (
    "global/cross-session-insights.md",
    "# Cross-Session Insights\n\n> What holds across projects. This file is yours to write.\n",
);
pub(super) const IGNORE: (&str, &str) = (".gitignore", ".snapshots/\n.DS_Store\n");

/// The repo, locked for as long as this lives.
pub struct Repo {
    pub root: PathBuf,
    pub(super) git: Repository,
    guard: Guard,
}

impl Repo {
    /// Makes the repo if it is missing, and finishes whatever was left half done in it.
    pub fn open(root: &Path) -> Result<Self> {
        Self::try_open(root).with_context(|| format!("cannot use the memory repo {}", root.display()))
    }

    fn try_open(root: &Path) -> Result<Self> {
        let usual = root.join(".git");
        let folder = if usual.is_file() {
            Repository::open(root)?.path().to_owned()
        } else {
            files::create_folder(&usual).map(|()| usual)?
        };
        let guard = Guard::take(&folder, "everywhere-writing", &["index", "HEAD", "config", "refs/heads"])?;
        if guard.follows_a_kill {
            files::remove_drafts(&folder);
            Scan::default().walk(root, ".", &mut |_, _, found| {
                _ = found.name.starts_with(files::DRAFT).then(|| fs::remove_file(found.path()))
            });
        }
        let git = Repository::open(root)
            .or_else(|_| Repository::init_opts(root, RepositoryInitOptions::new().initial_head("main")?))?;
        let repo = Self { root: root.to_owned(), git, guard };
        checkout::resume(&repo)?;
        // A kill between a commit and its staging leaves git's index behind.
        if repo.guard.follows_a_kill && repo.git.state() == RepositoryState::Clean {
            repo.reset_index()?;
        }
        rescue::rescue(&repo)?;
        if repo.head().is_none() {
            files::create_folder(&root.join(".snapshots"))?;
            for (path, text) in [IGNORE, INSIGHTS].into_iter().filter(|(path, _)| !root.join(path).exists()) {
                files::replace(&root.join(path), text.as_bytes())?;
            }
            if !root.join(INDEX).exists() {
                lists::refresh(root, [])?;
            }
            repo.commit(&repo.changes()?, "init: everywhere memory repo")?;
        }
        Ok(repo)
    }

    pub(super) fn head(&self) -> Option<Commit<'_>> {
        self.git.head().ok()?.peel_to_commit().ok()
    }

    pub(super) fn tree_of(&self, commit: Option<&Commit>) -> Result<Tree<'_>> {
        Ok(self
            .git
            .find_tree(commit.map_or_else(|| self.git.treebuilder(None)?.write(), |commit| Ok(commit.tree_id()))?)?)
    }

    pub(super) fn content(&self, tree: &Tree, path: &str) -> Option<Vec<u8>> {
        Some(self.git.find_blob(tree.get_path(Path::new(path)).ok()?.id()).ok()?.content().to_vec())
    }

    /// Commits the user's edits in a record and in its lists, of which some parts are about to be made anew.
    pub fn commit_edits_around(&self, folder: &str) -> Result<()> {
        let (tree, project) = (self.tree_of(self.head().as_ref())?, naming::project_of(folder).unwrap_or_default());
        let mut paths = vec![INDEX.to_owned(), format!("{project}/{PROJECT}"), format!("{folder}/{META}")];
        let on_disk = |path: &str| limits::read(&self.root.join(path), limits::NOTE).ok();
        paths.retain(|path| self.content(&tree, path).zip(on_disk(path)).is_some_and(|(old, new)| old != new));
        if paths.is_empty() { Ok(()) } else { self.commit(&paths, BY_HAND).map(drop) }
    }

    /// Writes a record, keeping what the user has edited in it.
    pub fn write_record(
        &self,
        folder: &str,
        record: Record,
        old: Option<&Record>,
        shared: Option<&Conversation>,
    ) -> Result<Record> {
        let edited = |old: &Record| {
            if old.has_digests() { old.edited() } else { FILES.map(|name| self.was_edited(folder, name)) }
        };
        record.write(&self.root.join(folder), self.git.path(), old.map(|old| (old, edited(old))), shared)
    }

    /// For a record of the plugin's, history has to tell. The plugin changed a file only in a commit that names it.
    fn was_edited(&self, folder: &str, name: &str) -> bool {
        let path = format!("{folder}/{name}");
        let version = |commit: &Commit| Some(commit.tree().ok()?.get_path(Path::new(&path)).ok()?.id());
        let Some((head, current)) = self.head().and_then(|head| version(&head).map(|current| (head, current))) else {
            return false;
        };
        if limits::read(&self.root.join(&path), limits::NOTE)
            .is_ok_and(|text| self.git.find_blob(current).is_ok_and(|blob| blob.content() != text))
        {
            return true;
        }
        let same = |commit: &Commit| {
            commit
                .parents()
                .map(|parent| parent.id())
                .find(|id| self.git.find_commit(*id).is_ok_and(|it| version(&it) == Some(current)))
        };
        let author = std::iter::successors(Some(head), |commit| self.git.find_commit(same(commit)?).ok()).last();
        let short = folder.rsplit('-').next().and_then(|short| short.get(..6)).unwrap_or(folder);
        author.is_some_and(|commit| {
            commit.parents().any(|parent| version(&parent).is_some())
                && !commit.message().is_ok_and(|it| it.contains(short))
        })
    }

    /// Remakes the lists that a record is in, and commits it with them.
    pub fn commit_record(&self, folder: &str, message: &str) -> Result<()> {
        let mut paths = lists::refresh(&self.root, naming::project_of(folder))?;
        paths.extend(self.files_of_record(folder));
        self.commit(&paths, message).map(drop)
    }

    /// The paths of all that a save may have written in a folder, with `meta.yaml` last.
    pub(super) fn files_of_record(&self, folder: &str) -> Vec<String> {
        let written =
            Scan::default().list(&self.root.join(folder)).into_iter().map(|it| format!("{folder}/{}", it.name));
        let shared: BTreeSet<String> =
            written.chain(self.tracked(folder)).filter(|it| conversation::is_file(it)).collect();
        shared.into_iter().chain(FILES.into_iter().chain([META]).map(|name| format!("{folder}/{name}"))).collect()
    }

    /// Commits this machine's records of the hand-offs that a session is part of.
    pub fn add_lineage(&self, environment: &Environment, session: SessionId) -> Result<()> {
        let mut paths = Vec::new();
        for (path, text) in lineage::naming(environment, session) {
            if !self.root.join(&path).exists() && !files::has_link(&self.root, &path) {
                files::replace(&self.root.join(&path), text.as_bytes())?;
                paths.push(path);
            }
        }
        if paths.is_empty() { Ok(()) } else { self.commit(&paths, "lineage: record a hand-off").map(drop) }
    }

    /// The paths of what the last commit has in a folder.
    fn tracked(&self, folder: &str) -> Vec<String> {
        self.head().and_then(|head| head.tree().ok()).map(|tree| self.files_in(&tree, folder)).unwrap_or_default()
    }

    pub(super) fn files_in(&self, tree: &Tree, folder: &str) -> Vec<String> {
        let Ok(tree) = tree.get_path(Path::new(folder)).and_then(|it| self.git.find_tree(it.id())) else {
            return Vec::new();
        };
        let files = tree.iter().filter(|entry| checkout::is_file(entry.filemode()));
        let paths = files.filter_map(|entry| Some(format!("{folder}/{}", entry.name().ok()?)));
        paths.filter(|path| checkout::is_safe(path)).collect()
    }
}
