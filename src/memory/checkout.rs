//! Moving the files on disk to another commit, so that neither a kill nor an open editor loses anything.
//!
//! Git's own checkout writes in place, and a file that a kill cut short would pass for the user's edit.

use std::fs;
use std::path::Path;

use anyhow::Result;
use git2::{DiffFile, Oid};

use super::Repo;
use super::both::keep_both;
use crate::files;
use crate::limits;

/// Holds the commit that is being checked out.
const JOURNAL: &str = "everywhere-checkout";

pub fn is_file(mode: i32) -> bool {
    mode & 0o170000 == 0o100000
}

/// A path from another machine is input like any other, and must stay inside the working tree.
pub fn is_safe(path: &str) -> bool {
    files::is_inside(path) && !path.contains('\\') && !path.split('/').any(|step| step.eq_ignore_ascii_case(".git"))
}

/// `target` has to descend from the current commit.
pub fn check_out(repo: &Repo, target: Oid) -> Result<()> {
    files::replace(&repo.git.path().join(JOURNAL), target.to_string().as_bytes())?;
    resume(repo)
}

/// Finishes a checkout, if one was begun.
pub fn resume(repo: &Repo) -> Result<()> {
    let journal = repo.git.path().join(JOURNAL);
    let Ok(target) = fs::read_to_string(&journal) else { return Ok(()) };
    let (target, head) = (repo.git.revparse_single(&target)?.peel_to_commit()?, repo.head());
    if head.as_ref().is_none_or(|head| repo.git.graph_descendant_of(target.id(), head.id()).unwrap_or(false)) {
        let (old, new, mut paths) = (repo.tree_of(head.as_ref())?, target.tree()?, Vec::new());
        let content = |file: DiffFile| {
            Some(repo.git.find_blob(file.id()).ok().filter(|_| is_file(file.mode().into()))?.content().to_vec())
        };
        for delta in repo.git.diff_tree_to_tree(Some(&old), Some(&new), None)?.deltas() {
            let Some(path) = delta.new_file().path().and_then(Path::to_str).filter(|path| is_safe(path)) else {
                continue;
            };
            if !files::has_link(&repo.root, path) {
                update(&repo.root.join(path), content(delta.old_file()), content(delta.new_file()))?;
                paths.push(path.to_owned());
            }
        }
        repo.advance(target.id(), &paths)?;
    }
    Ok(fs::remove_file(journal)?)
}

fn update(path: &Path, old: Option<Vec<u8>>, new: Option<Vec<u8>>) -> Result<()> {
    let found = limits::read(path, limits::DOCUMENT).ok();
    match (new, found) {
        (new, found) if new == found => {}
        (None, found) if found == old => {
            fs::remove_file(path)?;
            let _ = path.ancestors().skip(1).take(3).try_for_each(fs::remove_dir);
        }
        (None, _) => {}
        (Some(new), Some(found)) if Some(&found) != old.as_ref() => {
            files::replace(path, &keep_both(old.as_deref(), &found, &new))?
        }
        (Some(new), _) => files::replace(path, &new)?,
    }
    Ok(())
}
