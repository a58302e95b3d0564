//! Fetch, merge, push. The repo is not locked while the network is waited for.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use git2::{BranchType, Oid, Repository, Tree};

use super::guard::Guard;
use super::lists::INDEX;
use super::{Repo, decode, merge, naming, notes, purge, read_text, remote};
use crate::environment::Environment;
use crate::forgotten::Forgotten;

/// Another machine may push between our fetch and our push.
const ATTEMPTS: usize = 6;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub struct Synced {
    pub has_remote: bool,
    /// Records that came in or changed.
    pub received: usize,
    /// Files of the user's own that did.
    pub notes_received: usize,
    /// Commits that went out.
    pub pushed: usize,
}

impl std::fmt::Display for Synced {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self { has_remote: false, .. } => {
                write!(out, "The memory repo has no remote; `everywhere sync --remote URL` sets one")
            }
            Self { received: 0, notes_received: 0, pushed: 0, .. } => write!(out, "In sync"),
            Self { received, notes_received, pushed, .. } => {
                let notes =
                    if *notes_received > 0 { format!(", notes received: {notes_received}") } else { String::new() };
                write!(out, "Synced (records received: {received}{notes}, commits pushed: {pushed})")
            }
        }
    }
}

/// `join` is the URL of a remote to use from now on, if this works. `attended` says that somebody can answer git's
/// questions.
pub fn sync(environment: &Environment, root: &Path, join: Option<&str>, attended: bool) -> Result<Synced> {
    let is_new = join.is_some() && super::remote_url(root).is_none();
    exchange(environment, root, join, attended).inspect_err(|_| {
        if is_new && let Ok(git) = Repository::open(root) {
            let _ = git.remote_delete("origin");
        }
    })
}

/// Has git pack the objects of our commits, once there are many. Looking costs only one small listing.
pub fn pack(environment: &Environment, root: &Path) -> Result<()> {
    const MOST_LOOSE: usize = 1024;
    // Git estimates their number from this one of its 256 folders too.
    let loose = root.join(".git/objects/17").read_dir().map_or(0, Iterator::count) * 256;
    if loose <= MOST_LOOSE || environment.program("git").is_none() {
        return Ok(());
    }
    let (_locked, limit) = (Repo::open(root)?, format!("gc.auto={MOST_LOOSE}"));
    remote::git(environment, root, false, &["-c", &limit, "-c", "gc.autoDetach=false", "gc", "--auto", "--quiet"])
}

/// A wrong URL must not put summaries into a repo of code. A new repo often has a README and a license.
fn is_memory(tree: &Tree) -> bool {
    let is_usual = |name: &str| ["README", "LICENSE", ".git", "global"].iter().any(|start| name.starts_with(start));
    tree.get_name(INDEX).is_some() || tree.iter().all(|entry| entry.name().is_ok_and(is_usual))
}

fn exchange(environment: &Environment, root: &Path, join: Option<&str>, attended: bool) -> Result<Synced> {
    if join.is_none() && !root.exists() {
        return Ok(Synced::default());
    }
    join.map_or(Ok(()), |url| remote::ensure_private(environment, url))?;
    let repo = Repo::open(root)?;
    if let Some(url) = join {
        let known = repo.git.find_remote("origin").or_else(|_| repo.git.remote("origin", url))?;
        ensure!(known.url()? == url, "the memory repo has another remote already; change it with `git remote set-url`");
    }
    repo.commit_edits()?;
    let names: Vec<String> = repo.git.remotes()?.iter().flatten().map(str::to_owned).collect();
    let Some(name) = names.iter().find(|name| *name == "origin").or(names.first()) else {
        return merge::refresh_lists(&repo).map(|()| Synced::default());
    };
    let git_folder = repo.git.path().to_owned();
    drop(repo);
    let _one_at_a_time = Guard::take(&git_folder, "everywhere-syncing", &["refs/remotes"])?;
    let git = |arguments: &[&str]| remote::git(environment, root, attended, arguments);
    let fetch = || git(&["fetch", "--quiet", "--prune", "--", name, &format!("+refs/heads/*:refs/remotes/{name}/*")]);
    let (mut received, mut notes, mut refused, mut attempt) = (BTreeSet::new(), BTreeSet::new(), None, 0);
    loop {
        // The `git` of a sync that was killed may still be fetching.
        fetch().or_else(|error| if error.to_string().contains("lock") { fetch() } else { Err(error) })?;
        let repo = Repo::open(root)?;
        let (branch, theirs) = their_branch(&repo.git, name)?;
        attempt += 1;
        // If the remote has not moved, it was no race.
        if let Some((_, error)) =
            refused.take().filter(|(before, _)| *before == theirs && attempt > 2 || attempt > ATTEMPTS)
        {
            return Err(error);
        }
        let ours = repo.head().map(|ours| ours.id());
        let base = ours.zip(theirs).and_then(|(ours, theirs)| repo.git.merge_base(ours, theirs).ok());
        if let Some(theirs) = theirs.filter(|_| base != theirs) {
            // What was edited during the fetch.
            repo.commit_edits()?;
            let theirs = repo.git.find_commit(theirs)?;
            ensure!(
                base.is_some() || is_memory(&theirs.tree()?),
                "the remote holds something other than a memory repo"
            );
            let before = repo.tree_of(repo.head().as_ref())?;
            for path in merge::merge(&repo, &theirs)? {
                match naming::record_of(&path) {
                    Some(record) => _ = received.insert(record.to_owned()),
                    None if has_other_notes(&repo, &before, &path) => _ = notes.insert(path),
                    None => {}
                }
            }
        }
        if ours != theirs || Forgotten::load(environment, root).is_unpublished(root) {
            purge(&repo, environment)?;
        }
        merge::refresh_lists(&repo)?;
        let ours = repo.head().context("the memory repo has no commit")?.id();
        let mut outgoing = repo.git.revwalk()?;
        outgoing.push(ours)?;
        theirs.map(|theirs| outgoing.hide(theirs)).transpose()?;
        let synced = Synced {
            has_remote: true,
            received: received.len(),
            notes_received: notes.len(),
            pushed: outgoing.count(),
        };
        drop(repo);
        match if synced.pushed == 0 {
            Ok(())
        } else {
            git(&["push", "--quiet", "--", name, &format!("{ours}:refs/heads/{branch}")])
        } {
            Ok(()) => return Ok(synced),
            Err(error) => refused = Some((theirs, error)),
        }
    }
}

/// Whether the user's part of a file differs from what it was `before`.
fn has_other_notes(repo: &Repo, before: &Tree, path: &str) -> bool {
    let versions = || [decode(&repo.content(before, path).unwrap_or_default()), read_text(&repo.root.join(path))];
    path.ends_with(".md") && matches!(versions().map(|file| notes::written_in(path, &file)), [old, new] if old != new)
}

/// The remote's branch of our name, or else its main one, and where that is. A side branch never goes to that.
fn their_branch(git: &Repository, remote: &str) -> Result<(String, Option<Oid>)> {
    let (ours, prefix) = (git.head()?.shorthand()?.to_owned(), format!("refs/remotes/{remote}/"));
    let references = git.references_glob(&format!("{prefix}*"))?.flatten();
    let branches: Vec<(String, Oid)> =
        references.filter_map(|it| Some((it.name().ok()?.strip_prefix(&prefix)?.to_owned(), it.target()?))).collect();
    let usual =
        [ours.as_str(), "main", "master"].into_iter().find_map(|name| branches.iter().find(|(known, _)| known == name));
    let found = usual.or(branches.first().filter(|_| branches.len() == 1));
    let is_main = ["main", "master"].contains(&&*ours) || git.branches(Some(BranchType::Local))?.count() == 1;
    if let Some((theirs, _)) = found.filter(|(theirs, _)| *theirs != ours && !is_main) {
        bail!(
            "the memory repo is on the branch `{ours}`, which the remote does not have; switch back to sync with \
             `{theirs}`, or publish it with `git push {remote} {ours}`"
        );
    }
    Ok(found.map_or((ours.clone(), None), |(name, tip)| (name.clone(), Some(*tip))))
}
