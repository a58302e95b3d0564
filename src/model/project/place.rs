//! The result of grouping: each session's [`Place`] in a [`ProjectGroup`].

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashSet;
use serde::Serialize;

use super::layout;
use crate::platform::paths;

/// One project: a repository with all its checkouts, or a folder that is in none. All paths are comparable ones.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct ProjectGroup {
    pub name: String,
    /// The folder that stands for the project. It is a main checkout if one is known, and one that exists if any does.
    pub path: String,
    /// The identities of its remotes, with the one that new records get first. A repository that was transferred has
    /// several.
    pub remotes: Vec<String>,
    pub root_commit: Option<String>,
    /// The top folders of its checkouts and worktrees, past and present.
    pub checkouts: HashSet<String>,
    /// Those of them that are not worktrees.
    pub main_checkouts: Vec<String>,
}

/// Why a folder counts for its project. The surest reason is first.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    /// The user said so with `project move`.
    Moved,
    /// The folder is, or once was, seen in a checkout of the repository.
    Git,
    /// A session recorded the remote, or pushed to it.
    Remote,
    /// The folder is inside a checkout, or lies where its worktrees usually do.
    Layout,
    /// The checkout in the working directory has a commit that a session made.
    Commit,
    /// The checkout beside the folder has the branch that a session was on.
    Branch,
    /// Sessions touched the same unusual paths here as in another checkout.
    Files,
    /// Nothing is known but its path.
    #[default]
    Path,
}

/// Where in which project a session took place.
#[derive(Debug, Default, Clone)]
pub struct Place {
    pub project: Arc<ProjectGroup>,
    /// The comparable form of the directory that the session began in. It is empty if that is unknown.
    pub directory: String,
    /// That directory, relative to the top of its checkout.
    pub subdirectory: String,
    /// Where the directory is now, if it was moved or is spelled differently on this machine.
    pub moved_to: Option<PathBuf>,
    /// Whether another repository has since taken the directory's path.
    pub is_replaced: bool,
    pub evidence: Evidence,
}

impl ProjectGroup {
    /// Returns the innermost checkout that a comparable path is in.
    fn checkout_of<'a>(&self, file: &'a str) -> Option<&'a str> {
        paths::ancestors(file).find(|folder| self.checkouts.contains(*folder))
    }

    /// Returns a comparable path relative to the top of the checkout or worktree that it is in.
    pub fn relative_path<'a>(&self, file: &'a str) -> Option<&'a str> {
        let relative = paths::below(file, self.checkout_of(file)?)?;
        Some(layout::strip_inner_worktrees(relative, None))
    }
}

impl Place {
    /// The top folder of the session's checkout or worktree, as it was named at the time.
    pub fn checkout(&self) -> &str {
        let above = self.directory.strip_suffix(&self.subdirectory).and_then(|above| above.strip_suffix('/'));
        above.filter(|above| !above.is_empty()).unwrap_or(&self.directory)
    }

    /// Returns a path that the session named, relative to the top of whichever checkout of its project holds it.
    pub fn relative_path(&self, file: &str) -> Option<String> {
        let file = paths::comparable(file);
        let is_in_inner_checkout = self.project.checkout_of(&file).is_some_and(|it| it.len() > self.directory.len());
        match paths::below(&file, &self.directory) {
            Some(rest) if !is_in_inner_checkout && !self.directory.is_empty() => {
                Some(paths::join(&self.subdirectory, layout::strip_inner_worktrees(rest, None)))
            }
            _ => self.project.relative_path(&file).map(str::to_owned),
        }
    }

    /// If the session's directory was moved, returns where a comparable path in it is now.
    pub fn moved_path(&self, file: &str) -> Option<String> {
        let directory = paths::comparable_path(self.moved_to.as_ref()?);
        Some(paths::join(&directory, paths::below(file, &self.directory)?))
    }
}
