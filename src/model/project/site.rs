//! The input of grouping: what the disk and the sessions say about one directory.

use std::path::PathBuf;

use super::layout::{self, Owner, Worktree};
use crate::model::session::Commit;

/// A repository that was seen on this machine.
#[derive(Debug, Clone)]
pub struct SeenRepository {
    /// The comparable path at which its main checkout is, or was last.
    pub main: String,
    pub exists: bool,
    /// What stays the same when it is renamed.
    pub identity: String,
    pub remote: Option<String>,
    pub root_commit: Option<String>,
}

/// A directory in which sessions began. Sessions that recorded different remotes there have a site each.
#[derive(Debug, Default)]
pub struct Site {
    /// The comparable path that the sessions recorded.
    pub recorded: String,
    /// The same, after the moves that are known.
    pub directory: String,
    pub moved_to: Option<PathBuf>,
    /// Whether the user has moved it with `project move`.
    pub is_assigned: bool,
    pub is_replaced: bool,
    pub exists: bool,
    pub repository: Option<SeenRepository>,
    /// The directory, relative to the top of the checkout or worktree that it seems to be in.
    pub subdirectory: String,
    pub worktree: Option<Worktree>,
    pub sessions: usize,
    /// The identity of the remote that the sessions recorded.
    pub remote: Option<String>,
    /// The identity of the remote that each session pushed to.
    pub pushed_to: Vec<String>,
    pub branches: Vec<String>,
    pub landmarks: Vec<u32>,
    /// A few commits that its latest sessions made, if nothing else tells its repository.
    pub commits: Vec<Commit>,
}

impl Site {
    pub(super) fn is_named_after_branch(&self) -> bool {
        self.branches.iter().any(|branch| layout::is_named_after(&self.directory, branch))
    }

    /// The folder that it shares with other worktrees of its repository, and the name that this gives the repository.
    pub(super) fn shared_folder(&self) -> Option<(&str, &str)> {
        match &self.worktree.as_ref()?.owner {
            Owner::Named { name, folder } => Some((folder, name)),
            Owner::Checkout(_) | Owner::Unknown => None,
        }
    }
}
