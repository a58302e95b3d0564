//! Ending a rebase, a merge or a stash that stopped at a conflict, when the user asks for that. The Everywhere plugin
//! left those, with its later commits on a detached head. Everything is merged into the branch, so no commit is lost.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use git2::BranchType;

use super::{Repo, checkout, merge};
use crate::platform::files;
use crate::platform::limits;

/// Does nothing if no operation is unfinished.
pub fn repair(root: &Path) -> Result<()> {
    if !root.join(".git").exists() {
        return Ok(());
    }
    let repo = Repo::lock(root)?;
    match repo.unfinished_operation()? {
        None => Ok(()),
        Some(operation) if !operation.is_repairable() => Err(operation.into()),
        Some(_) => merge_all_sides(&repo).with_context(|| format!("cannot repair the memory repo {}", root.display())),
    }
}

fn merge_all_sides(repo: &Repo) -> Result<()> {
    // Git keeps the state of an unfinished operation in small files, in one of three folders.
    let git_state = |name: &str| {
        let paths = ["rebase-merge", "rebase-apply", ""].map(|folder| repo.git.path().join(folder).join(name));
        paths.iter().find_map(|path| Some(fs::read_to_string(path).ok()?.lines().next()?.to_owned()))
    };
    let branch = match git_state("head-name").filter(|name| name.starts_with("refs/")) {
        Some(rebased) => rebased,
        None => last_branch(repo)?,
    };
    checkout::resume(repo)?;
    remove_markers(repo)?;
    repo.commit_edits(repo.edits()?)?;
    let tips = [Some(branch.clone()), git_state("orig-head"), git_state("MERGE_HEAD"), git_state("autostash")];
    for tip in tips.into_iter().flatten() {
        if let Ok(commit) = repo.git.revparse_single(&tip).and_then(|object| object.peel_to_commit()) {
            merge::merge(repo, &commit)?;
        }
    }
    repo.refresh_all_lists()?;
    repo.git.reference(&branch, repo.head_id()?, true, "everywhere: repaired")?;
    repo.git.set_head(&branch)?;
    repo.git.cleanup_state()?;
    repo.reset_index()
}

/// The full name of the current branch, or with a detached head, of the branch that it was detached from.
fn last_branch(repo: &Repo) -> Result<String> {
    if let Some(current) = repo.git.find_reference("HEAD")?.symbolic_target()? {
        return Ok(current.to_owned());
    }
    let mut candidates = Vec::new();
    for entry in repo.git.reflog("HEAD")?.iter() {
        let message = String::from_utf8_lossy(entry.message_bytes().unwrap_or_default());
        let left = message.strip_prefix("checkout: moving from ").and_then(|rest| rest.split(' ').next());
        candidates.extend(left.map(str::to_owned));
    }
    candidates.extend(["main", "master"].map(str::to_owned));
    for (branch, _) in repo.git.branches(Some(BranchType::Local))?.flatten() {
        candidates.extend(branch.name().ok().map(str::to_owned));
    }
    let existing = candidates.iter().find(|name| repo.git.find_branch(name, BranchType::Local).is_ok());
    Ok(format!("refs/heads/{}", existing.map_or("main", String::as_str)))
}

/// The plugin committed whatever was on disk, so conflict markers can be in any file.
fn remove_markers(repo: &Repo) -> Result<()> {
    let mut paths = repo.changed(&repo.tree_of(None)?, &repo.head_tree()?)?;
    paths.extend(repo.edits()?.written);
    for path in paths.iter().filter(|path| checkout::is_safe(path)).map(|path| repo.root.join(path)) {
        if let Ok(text) = limits::read_to_string(&path, limits::NOTE)
            && text.contains("<<<<<<< ")
            && !path.is_symlink()
        {
            files::replace(&path, without_markers(&text).as_bytes())?;
        }
    }
    Ok(())
}

/// Keeps both sides of each conflict, and drops the markers and the ancestor's version.
fn without_markers(text: &str) -> String {
    let mut kept = String::new();
    let mut depth = 0_usize;
    let mut in_ancestor = false;
    for line in text.split_inclusive('\n') {
        let marker = line.get(..7).filter(|_| line[7..].starts_with([' ', '\r', '\n']));
        match marker {
            Some("<<<<<<<") => depth += 1,
            Some("|||||||") if depth > 0 => in_ancestor = true,
            Some("=======") if depth > 0 => in_ancestor = false,
            Some(">>>>>>>") if depth > 0 => depth -= 1,
            _ if in_ancestor => {}
            _ => kept += line,
        }
    }
    kept
}
