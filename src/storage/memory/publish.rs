//! Putting this machine's annotations into the memory repo.
//!
//! They go into a commit that is made just for one push, and the branch takes that commit only once the remote has it.
//! So a failed push leaves nothing behind that a later `exclude` or `forget` would have to take out again.

use anyhow::Result;
use git2::Oid;

use super::Repo;
use crate::model::session::SessionId;
use crate::platform::environment::Environment;
use crate::storage::annotations::{Edit, FILE, Log};
use crate::storage::tombstones::Tombstones;

/// Returns an edit of a session as it may leave this machine, or `None` if it has to stay.
pub type SharingRule<'a> = &'a dyn Fn(SessionId, &Edit) -> Result<Option<Edit>>;

/// Makes a commit on top of the current one with the changes that the repo lacks, if there are any. No branch points to
/// it.
pub fn commit_annotations(repo: &Repo, environment: &Environment, share: SharingRule) -> Result<Option<Oid>> {
    let local = Log::local(environment)?;
    let tree = repo.head_tree()?;
    let mut published = Log::parse(&repo.text(&tree, FILE)?);
    let unpublished = local.newer_than(&published);
    if unpublished.is_empty() {
        return Ok(None);
    }
    let forgotten = Tombstones::load(environment, &repo.root).ensure_complete()?;
    let mut has_changed = false;
    for (session, change) in unpublished {
        if !forgotten.has(session)
            && let Some(edit) = share(session, &change.edit)?
        {
            let mut shared = change.clone();
            shared.edit = edit;
            published.add(session, shared);
            has_changed = true;
        }
    }
    if !has_changed {
        return Ok(None);
    }
    let tree = repo.amend(&tree, [(FILE.to_owned(), Some(published.to_text()?.into_bytes()))])?;
    let tree = repo.run_pre_commit_hook(tree)?;
    let head = repo.git.find_commit(repo.head_id()?)?;
    repo.create_commit(tree.id(), &[&head], "sync: update titles, pins and tags").map(Some)
}
