//! Making commits, whatever the user has staged.
//!
//! A commit is built in process. The user's `git` is run only for the steps that they have configured: a filter, the
//! `pre-commit` hook or a signature.

use std::io::ErrorKind;

use anyhow::{Context, Result};
use git2::{Commit, Oid, Signature};

use super::Repo;
use super::trees::TreeItem;
use crate::platform::limits;

pub const BY_HAND: &str = "notes: edited by hand";
pub const LISTS_REFRESHED: &str = "sync: refresh the lists";
/// How the message of a save starts. The project, the short id and the headline follow.
pub const SAVE_PREFIX: &str = "session: ";
/// The message for a record that goes through a filter. A filter may encrypt, and git never applies it to a message.
pub const SAVE_WITHOUT_HEADLINE: &str = "session: save a record";
/// What git's reflog says of each time that we move a reference.
pub const REFLOG_MESSAGE: &str = "everywhere";

/// Whether a commit was made by everywhere or by the old plugin, going by its message.
pub fn is_automatic(message: &str) -> bool {
    let prefixes =
        [SAVE_PREFIX, BY_HAND, "sync: ", "forget: ", "lineage: ", super::refile::REFILED, "init: everywhere"];
    prefixes.iter().any(|prefix| message.starts_with(prefix))
}

pub struct NewCommit<'a> {
    pub tree: Oid,
    pub parents: &'a [&'a Commit<'a>],
    pub message: &'a str,
    pub author: Signature<'a>,
    pub committer: Signature<'a>,
}

impl Repo {
    /// Makes a commit of ours that no branch points to yet.
    pub(super) fn create_commit(&self, tree: Oid, parents: &[&Commit], message: &str) -> Result<Oid> {
        let author = self.git.signature().or_else(|_| Signature::now("everywhere", "everywhere@localhost"))?;
        self.write_commit(&NewCommit { tree, parents, message, committer: author.clone(), author })
    }

    pub(super) fn write_commit(&self, commit: &NewCommit) -> Result<Oid> {
        if let Some(signed) = self.try_signing(commit) {
            return Ok(signed);
        }
        let tree = self.git.find_tree(commit.tree)?;
        Ok(self.git.commit(None, &commit.author, &commit.committer, commit.message, &tree, commit.parents)?)
    }

    /// Moves the current branch, and brings git's index in line for these paths. It fails if the user has moved the
    /// branch away from `from` in the meantime.
    pub(super) fn advance(&self, from: Option<Oid>, to: Oid, paths: &[String]) -> Result<()> {
        let head = self.git.find_reference("HEAD")?;
        let branch = head.symbolic_target()?.unwrap_or("HEAD");
        match from {
            Some(from) => self.git.reference_matching(branch, to, true, from, REFLOG_MESSAGE)?,
            None => self.git.reference(branch, to, false, REFLOG_MESSAGE)?,
        };
        self.stage(paths)
    }

    /// Commits these files as they are on disk, and the removal of those in `removed`. A file that is not on disk is
    /// removed only if it is in that list. Returns whether anything had changed.
    pub(super) fn commit(&self, paths: &[String], removed: &[String], message: &str) -> Result<bool> {
        let head = self.head();
        let old = self.tree_of(head.as_ref())?;
        let mut staged = removed.to_vec();
        let mut files: Vec<_> = removed.iter().map(|path| (path.clone(), None)).collect();
        for path in paths {
            let Some(content) = self.read_working_file(path)? else { continue };
            staged.push(path.clone());
            // Comparing the blobs would not do, since an encrypting filter may give another one each time.
            let committed = TreeItem::file_at(&old, path).map(|item| self.checked_out(path, item.id)).transpose()?;
            if committed.as_ref() != Some(&content) {
                files.push((path.clone(), Some(content)));
            }
        }
        let proposed = self.amend(&old, files)?;
        if proposed.id() == old.id() {
            return Ok(false);
        }
        let tree = self.run_pre_commit_hook(proposed.clone())?;
        if tree.id() != proposed.id() {
            staged.extend(self.changed(&proposed, &tree)?);
        }
        let commit = self.create_commit(tree.id(), &Vec::from_iter(&head), message)?;
        self.advance(head.map(|head| head.id()), commit, &staged)?;
        Ok(true)
    }

    /// Returns `None` if there is no regular file at the path.
    pub(super) fn read_working_file(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let file = self.root.join(path);
        let content = match file.symlink_metadata() {
            Ok(found) if found.is_file() => limits::read(&file, limits::DOCUMENT).map(Some),
            Ok(_) => Ok(None),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            Err(error) => Err(error),
        };
        content.with_context(|| format!("cannot read {}", file.display()))
    }
}
