//! Moving to a remote's rewritten history. What this machine did since it last synced becomes one commit on top of
//! it, and nothing that the rewrite took out comes back.

use std::collections::BTreeSet;

use anyhow::Result;
use git2::{Oid, Tree};

use super::lists::{self, List};
use super::markdown_merge::keep_both;
use super::record::{self, SUMMARY};
use super::trees::TreeItem;
use super::{Repo, checkout, decode, merge, naming, notes, withheld};
use crate::platform::environment::Environment;

const MESSAGE: &str = "sync: carry this machine's changes over to the new history";

/// `fork` is the latest commit of the old history that the remote had. If the remote is now empty, the files as they
/// are become its first commit. Returns how many records were set aside among the [`withheld`] ones.
pub fn adopt(repo: &Repo, environment: &Environment, fork: Oid, theirs: Option<Oid>) -> Result<usize> {
    let ours = repo.head_tree()?;
    let Some(theirs) = theirs else {
        checkout::check_out(repo, repo.create_commit(ours.id(), &[], MESSAGE)?)?;
        return Ok(0);
    };
    let theirs = repo.git.find_commit(theirs)?;
    let their_tree = theirs.tree()?;
    let base = repo.git.find_commit(fork)?.tree()?;
    let tree = merge::with_their_attributes(repo, &base, &their_tree, || carry_over(repo, &base, &ours, &their_tree))?;

    // A record is set aside if it is gone now, or if a change that only this machine had is lost.
    let changed_here = repo.changed(&base, &ours)?;
    let mut replaced = repo.changed(&ours, &tree)?;
    replaced.retain(|path| changed_here.contains(path) || TreeItem::at(&tree, path).is_none());
    let count = withheld::keep(repo, environment, merge::records_of(&replaced))?;

    let has_changes = tree.id() != their_tree.id();
    let target = if has_changes { repo.create_commit(tree.id(), &[&theirs], MESSAGE)? } else { theirs.id() };
    checkout::check_out(repo, target)?;
    Ok(count)
}

/// A usual merge keeps what one side removed and the other changed. Here the removal has to win.
fn carry_over<'a>(repo: &'a Repo, base: &Tree<'a>, ours: &Tree<'a>, theirs: &Tree<'a>) -> Result<Tree<'a>> {
    let our_paths = repo.changed(base, ours)?;
    let their_paths = repo.changed(base, theirs)?;
    let their_records = merge::records_of(&their_paths);
    let is_overruled = |path: &&String| {
        let folder = naming::record_of(path).filter(|_| record::is_file(path));
        folder.is_some_and(|folder| their_records.contains(folder) && TreeItem::at(base, folder).is_some())
    };
    let overruled = our_paths.iter().filter(is_overruled).map(|path| (path, TreeItem::at(base, path)));
    let ours = repo.graft(ours, overruled)?;
    let merged = merge::merge_trees(repo, base.clone(), [ours.clone(), theirs.clone()])?;

    // Of a note that the rewrite removed, only the lines that were added here stay.
    let mut files = Vec::new();
    for path in our_paths.intersection(&their_paths).filter(|path| TreeItem::at(theirs, path).is_none()) {
        if let Some(content) = repo.content(&merged, path)? {
            files.push((path.clone(), added_lines(path, &repo.content(base, path)?.unwrap_or_default(), &content)));
        }
    }
    let merged = repo.amend(&merged, files)?;
    without_stale_headlines(repo, merged, &our_paths, &their_records)
}

/// Returns `None` if the user added nothing.
fn added_lines(path: &str, old: &[u8], new: &[u8]) -> Option<Vec<u8>> {
    let added = decode(&keep_both(Some(old), new, b""));
    let added = match List::at(path) {
        Some(list) => list.fill(&added, &[]),
        None => added,
    };
    notes::written_in(path, &added).map(|_| added.into_bytes())
}

/// Takes our links to the records that the rewrite removed out of the lists.
fn without_stale_headlines<'a>(
    repo: &'a Repo,
    tree: Tree<'a>,
    our_paths: &BTreeSet<String>,
    their_records: &BTreeSet<&str>,
) -> Result<Tree<'a>> {
    let mut files = Vec::new();
    for path in our_paths.iter().filter(|path| List::at(path).is_some()) {
        let Some(project) = naming::project_of(path) else { continue };
        let Some(old) = repo.content(&tree, path)?.and_then(|content| String::from_utf8(content).ok()) else {
            continue;
        };
        let new = lists::without_headlines(&old, |link| {
            let folder = format!("{project}/sessions/{}", link.name);
            their_records.contains(folder.as_str()) && TreeItem::at(&tree, format!("{folder}/{SUMMARY}")).is_none()
        });
        if new != old {
            files.push((path.clone(), Some(new.into_bytes())));
        }
    }
    repo.amend(&tree, files)
}
