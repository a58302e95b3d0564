//! The repo on this machine: making it, locking it, and reading its git settings.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::{Commit, Config, ConfigLevel, Oid, Repository, RepositoryInitOptions};

use super::checkout;
use super::guard::Guard;
use super::lists::INDEX;
use super::saving::Snapshot;
use super::staging::IndexBackend;
use crate::agents::Scan;
use crate::platform::files;

pub(super) const INSIGHTS: InitialFile = InitialFile {
    path: "global/cross-session-insights.md",
    text: "# Cross-Session Insights\n\n> What holds across projects. This file is yours to write.\n",
};
pub(super) const IGNORE: InitialFile = InitialFile { path: ".gitignore", text: ".snapshots/\n.DS_Store\n" };

/// A file that every new repo starts with.
pub(super) struct InitialFile {
    pub path: &'static str,
    pub text: &'static str,
}

/// The memory repo. A `Repo` from [`open`](Self::open) holds the write lock until it is dropped.
pub struct Repo {
    pub root: PathBuf,
    pub(super) git: Repository,
    /// Git's settings as they were when the repo was opened.
    pub(super) settings: Config,
    /// Whether the user has git leave some files out of the working tree.
    pub(super) is_sparse: bool,
    pub(super) index_backend: IndexBackend,
    /// The record that is being saved, as it was before.
    pub(super) before_save: RefCell<Option<Snapshot>>,
    guard: Option<Guard>,
}

impl Repo {
    /// Makes the repo if it is missing, and finishes what a kill of ours left half done in it. It fails while the user
    /// is in the middle of a git operation.
    pub fn open(root: &Path) -> Result<Self> {
        Self::try_open(root).with_context(|| format!("cannot use the memory repo {}", root.display()))
    }

    fn try_open(root: &Path) -> Result<Self> {
        let repo = Self::lock(root)?;
        if let Some(operation) = repo.unfinished_operation()? {
            return Err(operation.into());
        }
        repo.ensure_unlocked()?;
        checkout::resume(&repo)?;
        // A kill between a commit and its staging leaves git's index behind.
        if repo.guard.as_ref().is_some_and(|guard| guard.last_holder_died) {
            repo.reset_index()?;
        }
        if repo.head().is_none() {
            repo.make_first_commit()?;
        }
        Ok(repo)
    }

    /// Locks the repo in whatever state it is.
    pub(super) fn lock(root: &Path) -> Result<Self> {
        let dot_git = root.join(".git");
        let folder = if dot_git.is_file() {
            Repository::open(root)?.path().to_owned()
        } else {
            files::create_folder(&dot_git)?;
            dot_git
        };
        let guard = Guard::for_writing(&folder)?;
        if guard.last_holder_died {
            files::remove_drafts(&folder);
            files::remove_drafts(root);
            Scan::default().walk(root, ".", &mut |_, _, found| {
                if found.name.starts_with(files::DRAFT) {
                    let _ = fs::remove_file(found.path());
                }
            });
        }
        let git = Repository::open(root)
            .or_else(|_| Repository::init_opts(root, RepositoryInitOptions::new().initial_head("main")?))?;
        Self::new(root, git, Some(guard))
    }

    /// Opens the repo only to look at it, without making or locking it.
    pub(super) fn inspect(root: &Path) -> Result<Option<Self>> {
        if !root.join(".git").exists() {
            return Ok(None);
        }
        Self::new(root, Repository::open(root)?, None).map(Some)
    }

    fn new(root: &Path, git: Repository, guard: Option<Guard>) -> Result<Self> {
        let mut config = git.config()?;
        // libgit2 reads these variables only together with GIT_DIR and others that could name another repository.
        for (variable, level) in
            [("GIT_CONFIG_SYSTEM", ConfigLevel::System), ("GIT_CONFIG_GLOBAL", ConfigLevel::Global)]
        {
            if let Some(file) = std::env::var_os(variable).map(PathBuf::from).filter(|file| file.is_file()) {
                config.add_file(&file, level, true)?;
            }
        }
        let settings = config.snapshot()?;
        let is_sparse = settings.get_bool("core.sparseCheckout").unwrap_or(false);
        let index_backend = IndexBackend::choose(&git, is_sparse)?;
        let before_save = RefCell::default();
        Ok(Self { root: root.to_owned(), git, settings, is_sparse, index_backend, before_save, guard })
    }

    fn make_first_commit(&self) -> Result<()> {
        files::create_folder(&self.root.join(".snapshots"))?;
        for InitialFile { path, text } in [IGNORE, INSIGHTS] {
            let path = self.root.join(path);
            if !path.exists() {
                files::replace(&path, text.as_bytes())?;
            }
        }
        if !self.root.join(INDEX).exists() {
            self.refresh_lists([])?;
        }
        self.commit(&self.edits()?.written, &[], "init: everywhere memory repo").map(drop)
    }

    pub(super) fn is_locked(&self) -> bool {
        self.guard.is_some()
    }

    pub(super) fn head(&self) -> Option<Commit<'_>> {
        self.git.head().ok()?.peel_to_commit().ok()
    }

    pub(super) fn head_id(&self) -> Result<Oid> {
        Ok(self.head().context("the memory repo has no commit")?.id())
    }

    /// Whether `ancestor` is `commit` or in its history.
    pub(super) fn contains(&self, commit: Oid, ancestor: Oid) -> Result<bool> {
        Ok(commit == ancestor || self.git.graph_descendant_of(commit, ancestor)?)
    }

    pub(super) fn parse_id(&self, text: &str) -> Result<Oid> {
        Ok(Oid::from_str_ext(text, self.git.object_format())?)
    }

    /// The value of a git setting, unless it is empty.
    pub(super) fn setting(&self, name: &str) -> Option<String> {
        self.settings.get_string(name).ok().filter(|value| !value.is_empty())
    }

    /// Whether the name of any git setting matches a regular expression.
    pub(super) fn has_settings(&self, pattern: &str) -> bool {
        self.settings.entries(Some(pattern)).is_ok_and(|mut entries| entries.next().is_some())
    }
}
