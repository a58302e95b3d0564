//! Getting out of a rebase, a merge or a stash that stopped at a conflict. The Everywhere plugin left those, with its
//! later commits on a detached head. Everything is merged into the branch, so no commit is lost.

use std::fs;

use anyhow::Result;
use git2::RepositoryState;

use super::{Repo, merge};
use crate::files;
use crate::limits;

pub fn rescue(repo: &Repo) -> Result<()> {
    if repo.git.state() == RepositoryState::Clean && !repo.git.head_detached()? && !repo.git.index()?.has_conflicts() {
        return Ok(());
    }
    let noted = |name: &str| {
        let places = ["rebase-merge", "rebase-apply", ""].map(|folder| repo.git.path().join(folder).join(name));
        places.iter().find_map(|path| Some(fs::read_to_string(path).ok()?.lines().next()?.to_owned()))
    };
    let current = || Some(repo.git.find_reference("HEAD").ok()?.symbolic_target().ok()??.to_owned());
    let branch = noted("head-name")
        .filter(|name| name.starts_with("refs/"))
        .or_else(current)
        .unwrap_or_else(|| "refs/heads/main".to_owned());
    remove_markers(repo)?;
    repo.commit_edits()?;
    for tip in [Some(branch.clone()), noted("orig-head"), noted("MERGE_HEAD"), noted("autostash")].into_iter().flatten()
    {
        if let Ok(commit) = repo.git.revparse_single(&tip).and_then(|object| object.peel_to_commit()) {
            merge::merge(repo, &commit)?;
        }
    }
    merge::refresh_lists(repo)?;
    let Some(head) = repo.head() else { return Ok(()) };
    repo.git.reference(&branch, head.id(), true, "everywhere: rescued")?;
    repo.git.set_head(&branch)?;
    repo.reset_index()?;
    Ok(repo.git.cleanup_state()?)
}

/// The plugin committed whatever lay on disk, so markers can be in any file. Both sides stay.
fn remove_markers(repo: &Repo) -> Result<()> {
    for path in
        repo.git.index()?.iter().filter_map(|entry| String::from_utf8(entry.path).ok()).map(|path| repo.root.join(path))
    {
        let Some(text) = limits::read_to_string(&path, limits::NOTE)
            .ok()
            .filter(|text| text.contains("<<<<<<< ") && !path.is_symlink())
        else {
            continue;
        };
        let (mut depth, mut in_ancestor) = (0_usize, false);
        let kept = text.split_inclusive('\n').filter(|line| {
            match line.get(..7).filter(|_| line[7..].starts_with([' ', '\r', '\n'])) {
                Some("<<<<<<<") => depth += 1,
                Some("|||||||") if depth > 0 => in_ancestor = true,
                Some("=======") if depth > 0 => in_ancestor = false,
                Some(">>>>>>>") if depth > 0 => depth -= 1,
                _ => return !in_ancestor,
            }
            false
        });
        files::replace(&path, kept.collect::<String>().as_bytes())?;
    }
    Ok(())
}
