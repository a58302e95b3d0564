//! The user's `pre-commit` hook, which is where secret scanners sit.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result};
use git2::Tree;

use super::{Repo, command};
use crate::platform::files;

impl Repo {
    /// Shows the hook the tree that is about to be committed. Returns the tree with whatever the hook staged.
    pub(super) fn run_pre_commit_hook<'a>(&'a self, tree: Tree<'a>) -> Result<Tree<'a>> {
        if !self.has_pre_commit_hook() {
            return Ok(tree);
        }
        // The hook gets an index of its own, so what the user has staged is neither checked nor changed. Starting
        // from a copy spares git from reading every file again.
        let folder = tempfile::TempDir::with_prefix_in(files::DRAFT, self.git.path())?;
        let index = folder.path().join("index");
        let users_index = self.git.path().join("index");
        if users_index.exists() {
            fs::copy(&users_index, &index).with_context(|| format!("cannot write {}", index.display()))?;
        }
        let git = |arguments: &[&str]| {
            command::run_for_line(command::git(&self.root, arguments).env("GIT_INDEX_FILE", &index), b"")
        };
        git(&["read-tree", "--reset", &tree.id().to_string()]).context("cannot run the pre-commit hook")?;
        git(&["hook", "run", "--ignore-missing", "pre-commit"])
            .with_context(|| format!("the pre-commit hook of {} refused the commit", self.root.display()))?;
        let staged = self.parse_id(&git(&["write-tree"])?)?;
        Ok(self.git.find_tree(staged)?)
    }

    fn has_pre_commit_hook(&self) -> bool {
        let folder = match self.settings.get_path("core.hooksPath") {
            Ok(configured) => self.root.join(configured),
            Err(_) => self.git.commondir().join("hooks"),
        };
        let hook = folder.join("pre-commit").metadata();
        let is_executable = hook.is_ok_and(|hook| hook.is_file() && hook.permissions().mode() & 0o111 != 0);
        // Recent releases of git also take hooks from the config.
        is_executable || self.has_settings(r"^hook\..*\.event$")
    }
}
