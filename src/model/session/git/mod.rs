//! The commits and pull requests that a session made.
//!
//! They are read from its calls and their output, so they are known for every agent, and without the repository.
//! `command` says what a command line sets out to do, `output` reads what git and `gh` print, and `tracker` puts the
//! two together while a session is read.

mod command;
mod output;
mod tracker;

use serde::{Deserialize, Serialize};

use super::Time;

pub(super) use tracker::GitTracker;

/// The commits and pull requests of one session, oldest first.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct GitActivity {
    /// The commits that it made. A commit that it amended is listed once, as it was in the end.
    pub commits: Vec<Commit>,
    /// The pull requests that it opened or worked on. Those that it only mentioned or listed are not here.
    pub pull_requests: Vec<PullRequest>,
    /// The commits that it was making where its transcript ends, so that no output shows whether they were made.
    pub unconfirmed_commits: Vec<Commit>,
}

/// A commit that a session made.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Commit {
    /// The hash as git printed it, which is usually abbreviated. A quiet commit may have none.
    pub hash: Option<String>,
    /// The hashes that the commit had before the session amended it.
    pub former_hashes: Vec<String>,
    /// The first paragraph of the message, as one line.
    pub subject: String,
    /// The rest of the message. The index does not keep it.
    pub body: String,
    /// The branch that git reported.
    pub branch: Option<String>,
    /// The number of the turn that made the commit.
    pub turn: usize,
    /// The time of that turn.
    pub time: Option<Time>,
}

/// A pull request, or a GitLab merge request.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PullRequest {
    /// Its number in its repository.
    pub number: u64,
    /// Its web address, which ends in the number.
    pub url: String,
    /// The title that the session gave it.
    pub title: Option<String>,
    /// Whether the session opened it. Otherwise the agent linked the session to it, as Claude Code does after a push
    /// to its branch or a checkout of it.
    pub opened: bool,
    /// The number of the turn that opened it, or at which it was linked.
    pub turn: usize,
    /// The time of that turn.
    pub time: Option<Time>,
}

impl GitActivity {
    /// Returns whether there is neither a commit nor a pull request.
    pub fn is_empty(&self) -> bool {
        self.commits.is_empty() && self.pull_requests.is_empty()
    }

    /// Drops what happened in the first `turns` turns, which belongs to the session that they were copied from.
    pub(crate) fn drop_inherited(&mut self, turns: usize) {
        self.commits.retain(|commit| commit.turn >= turns);
        self.unconfirmed_commits.retain(|commit| commit.turn >= turns);
        self.pull_requests.retain(|pull_request| pull_request.turn >= turns);
    }

    /// Adds what the session's sub-agents made. Their turns are not the session's, so each counts for its last turn.
    pub(crate) fn add_delegated(&mut self, delegated: Self, last_turn: usize) {
        self.commits.extend(delegated.commits.into_iter().map(|commit| Commit { turn: last_turn, ..commit }));
        let requests = delegated.pull_requests.into_iter();
        self.pull_requests.extend(requests.map(|request| PullRequest { turn: last_turn, ..request }));
    }

    /// Empties the subjects and titles, which may hold a secret.
    pub(crate) fn clear_titles(&mut self) {
        for commit in self.commits.iter_mut().chain(&mut self.unconfirmed_commits) {
            commit.subject.clear();
        }
        for pull_request in &mut self.pull_requests {
            pull_request.title = None;
        }
    }

    /// Returns every free text, for redaction.
    pub(crate) fn texts_mut(&mut self) -> Vec<&mut String> {
        let mut texts = Vec::new();
        for commit in self.commits.iter_mut().chain(&mut self.unconfirmed_commits) {
            texts.extend([&mut commit.subject, &mut commit.body]);
            texts.extend(&mut commit.branch);
        }
        for pull_request in &mut self.pull_requests {
            texts.push(&mut pull_request.url);
            texts.extend(&mut pull_request.title);
        }
        texts
    }
}

impl Commit {
    /// Returns the subject and the body.
    pub fn message(&self) -> String {
        if self.body.is_empty() { self.subject.clone() } else { format!("{}\n\n{}", self.subject, self.body) }
    }

    /// Returns whether this is the commit's hash, or was before an amend. Either side may be abbreviated.
    pub fn has_hash(&self, hash: &str) -> bool {
        let agrees = |known: &String| known.bytes().zip(hash.bytes()).all(|(a, b)| a.eq_ignore_ascii_case(&b));
        !hash.is_empty() && self.hash.iter().chain(&self.former_hashes).any(agrees)
    }
}

impl PullRequest {
    /// Reads the address of a pull request on GitHub, GitLab, Bitbucket or Gitea. Whatever follows the number, such as
    /// `/files` or an anchor, is dropped.
    pub fn from_url(url: &str) -> Option<Self> {
        const MARKERS: [&str; 4] = ["/pull/", "/merge_requests/", "/pull-requests/", "/pulls/"];
        if !url.starts_with("https://") && !url.starts_with("http://") {
            return None;
        }
        MARKERS.into_iter().find_map(|marker| {
            let (repository, rest) = url.rsplit_once(marker)?;
            let number = rest.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()?;
            let is_plain = !repository.contains(|character: char| character.is_whitespace() || character.is_control());
            is_plain.then(|| Self { number, url: format!("{repository}{marker}{number}"), ..Self::default() })
        })
    }
}
