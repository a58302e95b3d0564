//! Remembering what the remote had, in order to notice when history is rewritten on either side.
//!
//! People rewrite history to take something out of it. Merging the old history with the new would bring that back.

use anyhow::Result;
use foldhash::HashSet;
use git2::{Oid, Repository, Sort};

use super::commit::REFLOG_MESSAGE;
use super::{Repo, remote};

/// Below this, each local branch has a reference to the latest commit that it is known to share with the remote. Git's
/// own remote-tracking branch cannot serve, since any `git fetch` moves it.
const SYNCED_REFS: &str = "refs/everywhere/synced";
/// The git setting that has the URL of the last remote that was synced with.
const SYNCED_URL: &str = "everywhere.syncedUrl";
/// How many of a branch's earlier positions are looked at.
const MAX_REFLOG_ENTRIES: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Rewrite {
    /// `fork` is the latest commit of ours that the remote had and has dropped.
    #[error("the remote's history was rewritten, and this machine still has the old one")]
    Remote { fork: Oid },
    #[error("commits that the remote has were dropped or changed on this machine")]
    Local,
}

impl Rewrite {
    pub fn fix(self) -> &'static str {
        match self {
            Self::Remote { .. } => {
                "run `everywhere sync --adopt-remote`, which takes the new history and keeps what was never pushed"
            }
            Self::Local => {
                "publish that with `git push --force-with-lease` in the memory repo, or take them back with \
                 `everywhere sync --adopt-remote`"
            }
        }
    }
}

/// The remote's branch that the current branch is synced with, as of the last fetch.
pub struct Upstream<'a> {
    repo: &'a Repo,
    remote: &'a str,
    pub branch: String,
    /// `None` if the remote does not have the branch.
    pub tip: Option<Oid>,
    synced_ref: String,
}

impl<'a> Upstream<'a> {
    pub fn of(repo: &'a Repo, remote: &'a str) -> Result<Self> {
        let (branch, tip) = remote::their_branch(&repo.git, remote)?;
        let synced_ref = synced_ref(repo.git.head()?.name()?);
        Ok(Self { repo, remote, branch, tip, synced_ref })
    }

    fn last_synced(&self) -> Option<Oid> {
        self.repo.git.refname_to_id(&self.synced_ref).ok()
    }

    /// Records that both sides have this commit.
    pub fn mark_synced(&self, commit: Oid) -> Result<()> {
        mark_synced(self.repo, self.remote, self.repo.git.head()?.name()?, commit)
    }

    /// Lets go of the old history, so that git can prune it.
    pub fn forget_last_sync(&self) -> Result<()> {
        if let Ok(mut reference) = self.repo.git.find_reference(&self.synced_ref) {
            reference.delete()?;
        }
        Ok(())
    }

    /// Takes note of what the user, or an earlier release, has pushed or pulled. The next fetch may erase the evidence.
    pub fn catch_up(&self) -> Result<()> {
        let Some(tip) = self.tip.filter(|tip| Some(*tip) != self.last_synced()) else { return Ok(()) };
        let Ok(shared) = self.repo.git.merge_base(self.repo.head_id()?, tip) else { return Ok(()) };
        let is_later = self.last_synced().map_or(Ok(true), |last| self.repo.contains(shared, last))?;
        if is_later {
            self.repo.git.reference(&self.synced_ref, shared, true, REFLOG_MESSAGE)?;
        }
        Ok(())
    }

    /// Whether the user has pointed the repo at another URL since the last sync.
    pub fn has_moved(&self) -> bool {
        synced_url(&self.repo.git).is_some_and(|url| Some(url) != remote::url(&self.repo.git, self.remote))
    }

    /// The commits whose history has left this machine. A side branch may have merged what the main one has pushed.
    pub fn published(&self) -> Result<Vec<Oid>> {
        let mut tips = tips_below(&self.repo.git, &format!("refs/remotes/{}", self.remote))?;
        tips.extend(self.last_synced());
        Ok(tips)
    }

    /// How history was rewritten since the last sync, if it was.
    pub fn rewrite(&self) -> Result<Option<Rewrite>> {
        let ours = self.repo.head_id()?;
        // An empty remote at a new URL is a move to another host.
        if self.tip == Some(ours) || (self.tip.is_none() && self.has_moved()) {
            return Ok(None);
        }
        let tracking_ref = format!("refs/remotes/{}/{}", self.remote, self.branch);
        if let Some(fork) = self.latest_dropped(&tracking_ref, self.tip, ours)? {
            return Ok(Some(Rewrite::Remote { fork }));
        }
        let Some(theirs) = self.tip else { return Ok(None) };
        let dropped_here = self.latest_dropped(self.repo.git.head()?.name()?, Some(ours), theirs)?;
        Ok(dropped_here.map(|_| Rewrite::Local))
    }

    /// The latest commit in the history of `other` that a branch once had, and no longer has now that it is at `tip`.
    fn latest_dropped(&self, branch: &str, tip: Option<Oid>, other: Oid) -> Result<Option<Oid>> {
        let dropped: HashSet<Oid> = self.repo.commits_between(tip, self.former_tips(branch))?.into_iter().collect();
        if dropped.is_empty() {
            return Ok(None);
        }
        Ok(self.repo.commits_between(tip, [other])?.into_iter().rfind(|commit| dropped.contains(commit)))
    }

    /// Where a branch was at the last sync, and before each of the latest times that git moved it.
    fn former_tips(&self, branch: &str) -> Vec<Oid> {
        let mut tips = Vec::from_iter(self.last_synced());
        if let Ok(reflog) = self.repo.git.reflog(branch) {
            let moves = reflog.iter().filter(|entry| entry.message_bytes() != Some(REFLOG_MESSAGE.as_bytes()));
            tips.extend(moves.take(MAX_REFLOG_ENTRIES).map(|entry| entry.id_old()));
        }
        tips.retain(|tip| !tip.is_zero() && self.repo.git.find_commit(*tip).is_ok());
        tips
    }
}

fn synced_ref(branch: &str) -> String {
    format!("{SYNCED_REFS}/{}", branch.trim_start_matches("refs/heads/"))
}

/// Records that a local branch and the remote both have this commit.
pub fn mark_synced(repo: &Repo, remote: &str, branch: &str, commit: Oid) -> Result<()> {
    let reference = synced_ref(branch);
    if repo.git.refname_to_id(&reference).ok() != Some(commit) {
        repo.git.reference(&reference, commit, true, REFLOG_MESSAGE)?;
    }
    if let Some(url) = remote::url(&repo.git, remote).filter(|url| synced_url(&repo.git).as_ref() != Some(url)) {
        repo.git.config()?.set_str(SYNCED_URL, &url)?;
    }
    Ok(())
}

/// The URL of the last remote that was synced with. Releases up to 0.2.1 did not record it.
pub fn synced_url(git: &Repository) -> Option<String> {
    git.config().ok()?.get_string(SYNCED_URL).ok()
}

/// The tips of all that any remote is known to have.
pub fn published_tips(git: &Repository) -> Result<Vec<Oid>> {
    Ok([tips_below(git, "refs/remotes")?, tips_below(git, SYNCED_REFS)?].concat())
}

fn tips_below(git: &Repository, folder: &str) -> Result<Vec<Oid>> {
    Ok(git.references_glob(&format!("{folder}/*"))?.flatten().filter_map(|reference| reference.target()).collect())
}

impl Repo {
    /// The commits in the history of `tips` that are not in that of `hidden`, each after its parents.
    pub(super) fn commits_between(
        &self,
        hidden: impl IntoIterator<Item = Oid>,
        tips: impl IntoIterator<Item = Oid>,
    ) -> Result<Vec<Oid>> {
        let mut walk = self.git.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
        for commit in tips {
            walk.push(commit)?;
        }
        for commit in hidden {
            walk.hide(commit)?;
        }
        Ok(walk.collect::<Result<_, _>>()?)
    }
}
