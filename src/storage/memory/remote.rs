//! The repo's remote: its address, and which of its branches we sync with.

use std::path::Path;

use anyhow::{Result, bail};
use git2::{BranchType, Oid, Repository};

pub const ORIGIN: &str = "origin";

/// Opens the repo for reading, without creating or locking it.
pub fn existing(root: &Path) -> Option<Repository> {
    if root.join(".git").exists() { Repository::open(root).ok() } else { None }
}

/// The remote that is synced with: `origin`, or else the first.
pub fn name(git: &Repository) -> Option<String> {
    let remotes = git.remotes().ok()?;
    let names: Vec<&str> = remotes.iter().flatten().collect();
    names.iter().find(|name| **name == ORIGIN).or(names.first()).map(|name| (*name).to_owned())
}

/// A remote's URL as the user wrote it. libgit2's `Remote::url` has `url.*.insteadOf` applied.
pub fn url(git: &Repository, name: &str) -> Option<String> {
    git.config().ok()?.get_string(&format!("remote.{name}.url")).ok()
}

pub fn has_remote(root: &Path) -> bool {
    existing(root).is_some_and(|git| name(&git).is_some())
}

/// How many commits the remote lacks. `None` if there is no repo or no remote.
pub fn unpushed(root: &Path) -> Option<usize> {
    let git = existing(root).filter(|git| name(git).is_some())?;
    let mut commits = git.revwalk().ok()?;
    commits.push_head().and_then(|()| commits.hide_glob("refs/remotes")).ok()?;
    Some(commits.count())
}

pub fn remote_url(root: &Path) -> Option<String> {
    url(&existing(root)?, ORIGIN)
}

/// Returns the name of the remote branch to sync with, and its tip if it exists.
///
/// That is the branch with the same name as ours, or else the remote's main branch. It is an error to sync a local
/// side branch with the remote's main branch.
pub fn their_branch(git: &Repository, remote: &str) -> Result<(String, Option<Oid>)> {
    let ours = git.head()?.shorthand()?.to_owned();
    let prefix = format!("refs/remotes/{remote}/");
    let references = git.references_glob(&format!("{prefix}*"))?.flatten();
    let branches: Vec<(String, Oid)> =
        references.filter_map(|it| Some((it.name().ok()?.strip_prefix(&prefix)?.to_owned(), it.target()?))).collect();
    let usual =
        [ours.as_str(), "main", "master"].into_iter().find_map(|name| branches.iter().find(|(known, _)| known == name));
    let found = usual.or(branches.first().filter(|_| branches.len() == 1));
    let is_main = ["main", "master"].contains(&&*ours) || git.branches(Some(BranchType::Local))?.count() == 1;
    if let Some((theirs, _)) = found.filter(|(theirs, _)| *theirs != ours && !is_main) {
        bail!(
            "the memory repo is on the branch `{ours}`, which the remote does not have; switch back to sync with \
             `{theirs}`, or publish it with `git push {remote} {ours}`"
        );
    }
    Ok(found.map_or((ours.clone(), None), |(name, tip)| (name.clone(), Some(*tip))))
}
