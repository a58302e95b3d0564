//! Syncing with the remote: fetch, merge, push. The repo is not locked while we wait for the network.

use std::fmt;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use git2::{Oid, Repository, Tree};

use super::guard::Guard;
use super::lists::INDEX;
use super::outgoing::{self, ExclusionRule};
use super::publish::{self, SharingRule};
use super::remote::{self, ORIGIN};
use super::report::{Arrivals, Synced};
use super::upstream::{self, Rewrite, Upstream};
use super::visibility::check_visibility;
use super::{Repo, adopt, command, merge, object_format, purge};
use crate::platform::environment::Environment;
use crate::storage::tombstones::Tombstones;

/// Another machine may push between our fetch and our push.
const ATTEMPTS: usize = 6;

/// The default suits a sweep: it asks nothing, deletes nothing, and stops at whatever needs a decision.
#[derive(Debug, Default, Clone, Copy)]
pub struct SyncOptions<'a> {
    /// The URL of a remote to use from now on, if this sync works.
    pub join: Option<&'a str>,
    /// Somebody can answer git's questions on the terminal.
    pub is_attended: bool,
    pub on_missing: OnMissing,
    /// Move to the remote's history if that was rewritten.
    pub adopt_remote: bool,
    /// Go on if it cannot be found out whether a new remote is private.
    pub assume_private: bool,
}

/// What to do about committed files that are no longer on disk.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum OnMissing {
    #[default]
    Restore,
    Delete,
    /// Fail with [`MissingFiles`], so that the caller can ask.
    Stop,
}

#[derive(Debug, thiserror::Error)]
pub struct MissingFiles(pub Vec<String>);

impl fmt::Display for MissingFiles {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0[..] {
            [] => write!(out, "no file is missing"),
            [path] => write!(out, "{path} is missing"),
            [path, ..] => write!(out, "{} files are missing, such as {path}", self.0.len()),
        }
    }
}

/// Syncs the repo at `root`. `is_excluded` is `None` if the user excludes nothing.
pub fn sync(
    environment: &Environment,
    root: &Path,
    options: SyncOptions,
    is_excluded: Option<ExclusionRule>,
    share: SharingRule,
) -> Result<Synced> {
    if options.join.is_none() && !root.exists() {
        return Ok(Synced::default());
    }
    check_visibility(environment, root, options.join, options.assume_private)?;
    let is_joining = options.join.is_some() && remote::remote_url(root).is_none();
    let new_run = || SyncRun {
        environment,
        root,
        options,
        is_excluded,
        share,
        is_joining,
        arrivals: Arrivals::default(),
        restored: 0,
        withheld: 0,
    };
    let mut outcome = new_run().run();
    if outcome.as_ref().is_err_and(object_format::is_mismatch) {
        ensure!(
            options.join.is_some(),
            "one of the memory repo and its remote uses SHA-1, and the other SHA-256; `everywhere sync --remote URL` \
             converts the repo"
        );
        outcome = Repo::open(root).and_then(object_format::convert).and_then(|()| new_run().run());
    }
    if outcome.is_err()
        && is_joining
        && let Ok(git) = Repository::open(root)
    {
        let _ = git.remote_delete(ORIGIN);
    }
    outcome
}

/// The state of one run of [`sync`].
struct SyncRun<'a> {
    environment: &'a Environment,
    root: &'a Path,
    options: SyncOptions<'a>,
    is_excluded: Option<ExclusionRule<'a>>,
    share: SharingRule<'a>,
    /// The repo had no `origin` before.
    is_joining: bool,
    arrivals: Arrivals,
    restored: usize,
    withheld: usize,
}

impl SyncRun<'_> {
    fn run(mut self) -> Result<Synced> {
        let repo = Repo::open(self.root)?;
        if let Some(url) = self.options.join {
            match remote::url(&repo.git, ORIGIN) {
                Some(known) => {
                    ensure!(
                        known == url,
                        "the memory repo has another remote already; change it with `git remote set-url`"
                    )
                }
                None => {
                    repo.git.remote(ORIGIN, url)?;
                }
            }
        }
        self.commit_edits(&repo, self.options.on_missing)?;
        let Some(name) = remote::name(&repo.git) else {
            // A `forget` may have found the repo busy, or have been killed.
            purge::purge(&repo, self.environment)?;
            repo.refresh_all_lists()?;
            return Ok(Synced { restored: self.restored, ..Synced::default() });
        };
        if let Ok(upstream) = Upstream::of(&repo, &name) {
            upstream.catch_up()?;
        }
        let git_folder = repo.git.path().to_owned();
        drop(repo);
        let _one_at_a_time = Guard::for_syncing(&git_folder)?;
        let pushed = self.fetch_and_push(&name)?;
        Ok(Synced {
            has_remote: true,
            received: self.arrivals.records.len(),
            removed: self.arrivals.removed_records.len(),
            notes_received: self.arrivals.notes.len(),
            annotations_received: self.arrivals.annotated_sessions.len(),
            restored: self.restored,
            withheld: self.withheld,
            pushed,
        })
    }

    fn commit_edits(&mut self, repo: &Repo, on_missing: OnMissing) -> Result<()> {
        let mut edits = repo.edits()?;
        match on_missing {
            OnMissing::Stop if !edits.missing.is_empty() => bail!(MissingFiles(edits.missing)),
            OnMissing::Delete => edits.confirm_deletions(),
            _ => {}
        }
        self.restored += repo.commit_edits(edits)?;
        Ok(())
    }

    /// Returns how many commits it pushed.
    fn fetch_and_push(&mut self, name: &str) -> Result<usize> {
        let refspec = format!("+refs/heads/*:refs/remotes/{name}/*");
        let fetch = ["fetch", "--quiet", "--prune", "--", name, &refspec];
        let mut refused: Option<(Option<Oid>, anyhow::Error)> = None;
        let mut attempt = 0;
        loop {
            attempt += 1;
            match self.git(&fetch) {
                // The `git` of a sync that was killed may still be fetching.
                Err(error) if error.to_string().contains("lock") => self.git(&fetch)?,
                fetched => fetched?,
            }
            let repo = Repo::open(self.root)?;
            let upstream = Upstream::of(&repo, name)?;
            if let Some((their_tip, error)) = refused.take() {
                // If the remote has not moved, the push did not fail because of another machine's push.
                if (their_tip == upstream.tip && attempt > 2) || attempt > ATTEMPTS {
                    return Err(with_advice(error));
                }
            }
            self.integrate(&repo, &upstream)?;
            let annotations = publish::commit_annotations(&repo, self.environment, self.share)?;
            let ours = annotations.unwrap_or(repo.head_id()?);
            let count = repo.commits_between(upstream.tip, [ours])?.len();
            if count == 0 {
                return Ok(0);
            }
            let Upstream { branch, tip, .. } = upstream;
            let local_branch = repo.git.head()?.name()?.to_owned();
            drop(repo);
            match self.git(&["push", "--quiet", "--", name, &format!("{ours}:refs/heads/{branch}")]) {
                Ok(()) => {
                    if let Some(commit) = annotations {
                        let repo = Repo::open(self.root)?;
                        merge::merge(&repo, &repo.git.find_commit(commit)?)?;
                    }
                    upstream::mark_synced(&Repo::lock(self.root)?, name, &local_branch, ours)?;
                    return Ok(count);
                }
                Err(error) => refused = Some((tip, error)),
            }
        }
    }

    /// Merges what was fetched, and leaves the branch ready to be pushed.
    fn integrate(&mut self, repo: &Repo, upstream: &Upstream) -> Result<()> {
        let was_in_sync = upstream.tip == Some(repo.head_id()?);
        if !was_in_sync {
            self.merge_upstream(repo, upstream)?;
        }
        if let Some(tip) = upstream.tip {
            upstream.mark_synced(tip)?;
        }
        if !was_in_sync || Tombstones::load(self.environment, self.root).is_unpublished(self.root) {
            purge::purge(repo, self.environment)?;
        }
        if upstream.tip != Some(repo.head_id()?) {
            if self.is_excluded.is_some() {
                // A file that was edited during the fetch would stay behind when its record is withheld.
                self.commit_edits(repo, OnMissing::Restore)?;
            }
            self.withheld += outgoing::scrub(repo, self.environment, upstream.published()?, self.is_excluded)?;
        }
        repo.refresh_all_lists()
    }

    fn merge_upstream(&mut self, repo: &Repo, upstream: &Upstream) -> Result<()> {
        // A user who switches to another remote wants to bring the whole history along.
        let rewrite = if self.is_joining && upstream.has_moved() { None } else { upstream.rewrite()? };
        if let Some(rewrite) = rewrite.filter(|_| !self.options.adopt_remote) {
            bail!("{rewrite}, so nothing was synced; {}", rewrite.fix());
        }
        let ours = repo.head_id()?;
        let base = upstream.tip.and_then(|theirs| repo.git.merge_base(ours, theirs).ok());
        if rewrite.is_none() && base == upstream.tip {
            return Ok(());
        }
        let theirs = upstream.tip.map(|theirs| repo.git.find_commit(theirs)).transpose()?;
        ensure!(
            base.is_some() || is_memory(&repo.tree_of(theirs.as_ref())?),
            "the remote holds something other than a memory repo"
        );
        // Files may have been edited during the fetch.
        self.commit_edits(repo, OnMissing::Restore)?;
        let before = repo.head_tree()?;
        if let Some(Rewrite::Remote { fork }) = rewrite {
            self.withheld += adopt::adopt(repo, self.environment, fork, upstream.tip)?;
            upstream.forget_last_sync()?;
        } else if let Some(theirs) = &theirs {
            merge::merge(repo, theirs)?;
        }
        // The other machine may just have turned on encryption.
        repo.ensure_unlocked()?;
        self.arrivals.add(repo, &before)
    }

    fn git(&self, arguments: &[&str]) -> Result<()> {
        let git = &mut command::git(self.root, arguments);
        if self.options.is_attended {
            command::run_interactively(git)?;
        } else {
            command::run(git, b"")?;
        }
        Ok(())
    }
}

/// Whether a tree is that of a memory repo or of a new repo, which often has a README and a license.
///
/// This keeps a wrong URL from putting summaries into a repo of code.
fn is_memory(tree: &Tree) -> bool {
    let is_usual = |name: &str| ["README", "LICENSE", ".git", "global"].iter().any(|start| name.starts_with(start));
    tree.get_name(INDEX).is_some() || tree.iter().all(|entry| entry.name().is_ok_and(is_usual))
}

/// A host that scans for secrets refuses every push until the commit with the secret is gone.
fn with_advice(error: anyhow::Error) -> anyhow::Error {
    if !error.to_string().contains("remote: ") {
        return error;
    }
    anyhow::anyhow!("{error}. If the host objects to a record, `everywhere forget ID` takes it out of these commits")
}
