//! Moving the files on disk to another commit, so that neither a kill nor an open editor loses anything.
//!
//! Git's own checkout writes in place, and a file that a kill cut short would pass for the user's edit.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use git2::{FileMode, Oid, Tree};

use super::Repo;
use super::markdown_merge::keep_both;
use super::trees::TreeItem;
use crate::platform::files;
use crate::platform::limits;

/// A file in `.git` with the commit that is being checked out and, after a space, the commit that was current.
const JOURNAL: &str = "everywhere-checkout";

/// Whether a git file mode is that of a regular file.
pub fn is_file(mode: i32) -> bool {
    mode & 0o170000 == 0o100000
}

/// A path from another machine is input like any other, and must stay inside the working tree.
pub fn is_safe(path: &str) -> bool {
    files::is_inside(path) && !path.contains('\\') && !path.split('/').any(|step| step.eq_ignore_ascii_case(".git"))
}

/// Moves the current branch and the working files to `target`.
pub fn check_out(repo: &Repo, target: Oid) -> Result<()> {
    let journal = format!("{target} {}", repo.head_id()?);
    files::replace(&repo.git.path().join(JOURNAL), journal.as_bytes())?;
    resume(repo)
}

/// Finishes a checkout, if one was begun and the branch has not moved since.
pub fn resume(repo: &Repo) -> Result<()> {
    let journal = repo.git.path().join(JOURNAL);
    let Ok(text) = fs::read_to_string(&journal) else { return Ok(()) };
    let mut ids = text.split_whitespace().map(|id| repo.parse_id(id));
    let target = ids.next().transpose()?.and_then(|id| repo.git.find_commit(id).ok());
    let start = ids.next().transpose()?;
    if let Some((target, head)) = target.zip(repo.head()) {
        // Up to 0.2.1 the journal had only the target, which always descended from the current commit.
        let is_current = match start {
            Some(start) => start == head.id(),
            None => repo.git.graph_descendant_of(target.id(), head.id())?,
        };
        if is_current {
            let old = head.tree()?;
            let new = target.tree()?;
            let mut paths = Vec::from_iter(repo.changed(&old, &new)?);
            paths.retain(|path| is_safe(path) && !files::has_link(&repo.root, path));
            for path in &paths {
                update(repo, path, &old, &new)?;
            }
            repo.advance(Some(head.id()), target.id(), &paths)?;
        }
    }
    Ok(fs::remove_file(journal)?)
}

/// Moves one working file from its version in `old` to its version in `new`, without losing an uncommitted edit.
fn update(repo: &Repo, path: &str, old: &Tree, new: &Tree) -> Result<()> {
    let content = |tree| TreeItem::file_at(tree, path).map(|item| repo.checked_out(path, item.id)).transpose();
    let file = repo.root.join(path);
    let on_disk = limits::read(&file, limits::DOCUMENT).ok();
    let old_content = if on_disk.is_some() { content(old)? } else { None };
    let new_content = content(new)?;
    if new_content != on_disk {
        let edited = on_disk.filter(|on_disk| Some(on_disk) != old_content.as_ref());
        match (new_content, edited) {
            (Some(new), None) => files::replace(&file, &new)?,
            (Some(new), Some(edited)) => files::replace(&file, &keep_both(old_content.as_deref(), &edited, &new))?,
            (None, None) => {
                fs::remove_file(&file)?;
                remove_empty_folders(&repo.root, path);
            }
            // The user has edited a file that the new commit deletes, so it stays.
            (None, Some(_)) => {}
        }
    }
    if let Some(item) = TreeItem::file_at(new, path) {
        set_mode(&file, item)?;
    }
    Ok(())
}

/// Makes a file executable if it was committed so. Git passes over a hook that is not.
pub fn set_mode(file: &Path, item: TreeItem) -> Result<()> {
    if item.file_mode() == FileMode::BlobExecutable {
        fs::set_permissions(file, Permissions::from_mode(0o700))?;
    }
    Ok(())
}

/// Removes the folders above a removed file, for as long as they are empty.
pub fn remove_empty_folders(root: &Path, path: &str) {
    for folder in Path::new(path).ancestors().skip(1) {
        if folder.as_os_str().is_empty() || fs::remove_dir(root.join(folder)).is_err() {
            break;
        }
    }
}
