//! A session's commits and pull requests, as lines of a header and as JSON.

use serde::Serialize;

use super::human;
use crate::model::project::{ProjectGroup, is_namesake};
use crate::model::session::{Commit, GitActivity, PullRequest};
use crate::platform::paths;
use crate::search::repository_of;

/// A header lists only the last commits, so that the conversation stays in sight.
const MAX_HEADER_COMMITS: usize = 8;

/// Returns a labelled line for each pull request and commit.
pub fn details(git: &GitActivity, project: &ProjectGroup) -> Vec<(&'static str, String)> {
    let mut lines: Vec<_> =
        git.pull_requests.iter().map(|request| ("PR", pull_request_line(request, project))).collect();
    let mut commits = &git.commits[..];
    if commits.len() > MAX_HEADER_COMMITS {
        let (earlier, latest) = commits.split_at(commits.len() + 1 - MAX_HEADER_COMMITS);
        lines.push(("Commit", format!("… {}", human::count(earlier.len(), "earlier commit"))));
        commits = latest;
    }
    lines.extend(commits.iter().map(|commit| ("Commit", commit_line(commit))));
    lines
}

/// Returns the same in a few words, such as `PR #65, 3 commits to 1a2b3c4`. It is empty if there is nothing to say.
pub fn brief(git: &GitActivity, project: &ProjectGroup) -> String {
    let mut parts = Vec::new();
    if !git.pull_requests.is_empty() {
        let names: Vec<String> = git.pull_requests.iter().map(|request| pull_request_name(request, project)).collect();
        parts.push(format!("PR {}", names.join(" ")));
    }
    if let Some(latest) = git.commits.last() {
        parts.push(match (git.commits.len(), &latest.hash) {
            (1, Some(hash)) => format!("commit {hash:.7}"),
            (count, Some(hash)) => format!("{count} commits to {hash:.7}"),
            (count, None) => human::count(count, "commit"),
        });
    }
    parts.join(", ")
}

pub fn commit_line(commit: &Commit) -> String {
    match &commit.hash {
        Some(hash) => format!("{hash:.10} {}", commit.subject),
        None => commit.subject.clone(),
    }
}

/// Returns `#65` for a pull request of the project itself, and `cart#65` for one of another repository.
pub fn pull_request_name(request: &PullRequest, project: &ProjectGroup) -> String {
    let repository = repository_of(request);
    let is_own = project.remotes.iter().chain([&project.name]).any(|own| is_namesake(own, &repository));
    let prefix = if is_own { "" } else { paths::name(&repository) };
    format!("{prefix}#{}", request.number)
}

pub fn pull_request_line(request: &PullRequest, project: &ProjectGroup) -> String {
    let name = pull_request_name(request, project);
    let url = &request.url;
    match &request.title {
        Some(title) => format!("{name} {title} ({url})"),
        None if request.opened => format!("{name} ({url})"),
        None => format!("{name}, opened elsewhere ({url})"),
    }
}

#[derive(Serialize)]
pub struct CommitItem<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    hash: Option<&'a str>,
    subject: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    branch: Option<&'a str>,
    turn: usize,
}

impl<'a> CommitItem<'a> {
    pub fn of(commit: &'a Commit) -> Self {
        Self {
            hash: commit.hash.as_deref(),
            subject: &commit.subject,
            message: None,
            branch: commit.branch.as_deref(),
            turn: commit.turn,
        }
    }

    /// The commit has to be from a session that was read, since the index has only subjects.
    pub fn with_message(commit: &'a Commit) -> Self {
        Self { message: Some(commit.message()), ..Self::of(commit) }
    }
}

#[derive(Serialize)]
pub struct PullRequestItem<'a> {
    number: u64,
    url: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<&'a str>,
    opened: bool,
    turn: usize,
}

impl<'a> PullRequestItem<'a> {
    pub fn of(request: &'a PullRequest) -> Self {
        let PullRequest { number, url, title, opened, turn, .. } = request;
        Self { number: *number, url, title: title.as_deref(), opened: *opened, turn: *turn }
    }
}
