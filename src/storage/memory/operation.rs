//! Noticing that the user is in the middle of a git operation. Nothing is written to the repo until it is over.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use git2::RepositoryState;

use super::{Repo, guard};

/// Editors and prompts run `git status` all the time, which locks the index for a moment.
const INDEX_LOCK_TIMEOUT: Duration = Duration::from_secs(2);
/// The old plugin's command, as git's reflog names it.
const PLUGIN_PULL: &str = "pull --rebase --autostash origin main";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// The name of the git command that has stopped.
    Command(&'static str),
    Bisect,
    /// Conflicts that belong to no operation, as after `git stash pop`.
    Conflicts,
    DetachedHead,
    IndexLocked,
}

/// A git operation that somebody has begun in the memory repo and not finished.
#[derive(Debug, Clone, thiserror::Error)]
pub struct Unfinished {
    kind: Kind,
    root: PathBuf,
    /// Whether it was begun by the very command that the old Everywhere plugin ran and never cleaned up after.
    pub is_from_plugin: bool,
}

impl Unfinished {
    pub fn finding(&self) -> String {
        match self.kind {
            Kind::Command(name) => format!("`git {name}` is in progress"),
            Kind::Bisect => "`git bisect` is in progress".to_owned(),
            Kind::Conflicts => "there are unresolved conflicts".to_owned(),
            Kind::DetachedHead => "HEAD is detached".to_owned(),
            Kind::IndexLocked => "another git command has locked the index".to_owned(),
        }
    }

    pub fn fix(&self) -> String {
        let root = self.root.display();
        let own = match self.kind {
            Kind::Command(name) => format!("run `git {name} --continue` or `git {name} --abort` in {root}"),
            Kind::Bisect => return format!("run `git bisect reset` in {root}"),
            Kind::Conflicts => format!("resolve them in {root}, and `git add` the files"),
            Kind::DetachedHead => format!("run `git switch BRANCH` in {root}"),
            Kind::IndexLocked => return format!("let it finish, or if none is running, delete {root}/.git/index.lock"),
        };
        if self.is_from_plugin {
            // Aborting would drop the commits that the plugin went on to make.
            format!("run `everywhere sync --repair`, which keeps every commit; or if the pull is your own, {own}")
        } else {
            format!("{own}; or have `everywhere sync --repair` merge all sides, with any commit that you dropped")
        }
    }

    /// Whether [`repair`](super::repair) can end it.
    pub fn is_repairable(&self) -> bool {
        !matches!(self.kind, Kind::Bisect | Kind::IndexLocked)
    }
}

impl fmt::Display for Unfinished {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}, so nothing is saved or synced; {}", self.finding(), self.fix())
    }
}

/// The operation that keeps the repo from being written, if there is one. It takes no lock.
pub fn unfinished_operation(root: &Path) -> Result<Option<Unfinished>> {
    let Some(repo) = Repo::inspect(root)? else { return Ok(None) };
    repo.unfinished_operation()
}

impl Repo {
    pub(super) fn unfinished_operation(&self) -> Result<Option<Unfinished>> {
        use RepositoryState as State;
        let kind = match self.git.state() {
            State::Merge => Kind::Command("merge"),
            State::Revert | State::RevertSequence => Kind::Command("revert"),
            State::CherryPick | State::CherryPickSequence => Kind::Command("cherry-pick"),
            State::Rebase | State::RebaseInteractive | State::RebaseMerge | State::ApplyMailboxOrRebase => {
                Kind::Command("rebase")
            }
            State::ApplyMailbox => Kind::Command("am"),
            State::Bisect => Kind::Bisect,
            // The user has committed one step of several by hand.
            State::Clean if self.git.path().join("sequencer").exists() => Kind::Command("cherry-pick"),
            State::Clean if self.git.head_detached()? => Kind::DetachedHead,
            State::Clean if self.has_conflicts()? => Kind::Conflicts,
            State::Clean if self.is_index_locked() => Kind::IndexLocked,
            State::Clean => return Ok(None),
        };
        let is_from_plugin = matches!(kind, Kind::Command("rebase") | Kind::Conflicts) && self.follows_plugin_pull();
        Ok(Some(Unfinished { kind, root: self.root.clone(), is_from_plugin }))
    }

    /// `git commit --all` holds this lock while its editor is open. Without our own lock, the holder may be one of us.
    fn is_index_locked(&self) -> bool {
        self.is_locked() && guard::outlasts(&self.git.path().join("index.lock"), INDEX_LOCK_TIMEOUT)
    }

    /// Whether the last thing that moved HEAD, other than a commit, was the old plugin's `git pull`.
    fn follows_plugin_pull(&self) -> bool {
        let Ok(reflog) = self.git.reflog("HEAD") else { return false };
        let mut actions = reflog.iter().map(|entry| {
            let message = String::from_utf8_lossy(entry.message_bytes().unwrap_or_default());
            message.split(':').next().unwrap_or_default().to_owned()
        });
        actions.find(|action| !action.starts_with("commit")).is_some_and(|action| action.starts_with(PLUGIN_PULL))
    }
}
