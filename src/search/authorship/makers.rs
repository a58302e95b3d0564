//! Finding the sessions that made a commit or a pull request.

use std::path::Path;

use anyhow::Result;
use foldhash::HashSet;
use git2::{Commit, Repository};

use super::Commitment;
use super::commit::{Contribution, contributions};
use crate::index::{Catalog, Entry, Index, Timeline};
use crate::model::project::Project;
use crate::model::session::{PullRequest, Time};
use crate::platform::environment::Environment;
use crate::search::Hit;
use crate::search::query::reference::{SHORT_HASH_DIGITS, is_hash, repository_of};

/// A call may start this long before its commit is made, while it waits for the user's permission or for tests.
const MAX_COMMIT_DELAY_MILLIS: i64 = 30 * 60_000;
/// A hash that is not in the current checkout is looked for in the folders of this many of the latest projects.
const MAX_OTHER_FOLDERS: usize = 30;

/// A session or a sub-agent that made a commit or a pull request, with a hit that says how.
pub struct Maker<'a> {
    pub entry: &'a Entry,
    pub hit: Hit,
}

/// What is known of a revision.
pub struct Revision<'a> {
    /// The hash, if a checkout has the commit or a session made it. Only a checkout is sure to have all of it.
    pub hash: Option<String>,
    /// The best comes first. A session may be here twice, as the writer and as the committer.
    pub makers: Vec<Maker<'a>>,
}

/// Finds the sessions that wrote a commit's lines, and then those that only ran `git commit`.
pub fn of_commit<'a>(
    index: &Index,
    catalog: &'a Catalog,
    environment: &Environment,
    revision: &str,
) -> Result<Revision<'a>> {
    let Some(repository) = repository_with(catalog, environment, revision) else {
        return Ok(by_hash(catalog, revision));
    };
    let commit = repository.revparse_single(revision)?.peel_to_commit()?;
    let hash = commit.id().to_string();
    let mut committers = by_hash(catalog, &hash).makers;
    if committers.is_empty() {
        committers = by_subject(index, catalog, &commit)?;
    }
    let project = Project::containing(repository.workdir().unwrap_or(repository.path()), environment);
    let mut writers = contributions(index, catalog, &repository, &project, &commit)?;
    // Several sessions may have written the same lines, but only those of the committer surely went into the commit.
    writers.sort_by_key(|writer| committers.iter().all(|it| it.entry.root != writer.largest.entry.root));
    let makers = writers.iter().map(writer).chain(committers).collect();
    Ok(Revision { hash: Some(hash), makers })
}

/// Returns the checkout that the user is in if it has the revision, or else that of a recent session.
fn repository_with(catalog: &Catalog, environment: &Environment, revision: &str) -> Option<Repository> {
    let mut folders = vec![environment.cwd.as_path()];
    if is_hash(revision) && revision.len() >= SHORT_HASH_DIGITS {
        let mut seen = HashSet::default();
        let projects = catalog.top_level().filter_map(|entry| entry.workspace.project.as_deref().map(Path::new));
        folders.extend(projects.filter(|folder| seen.insert(*folder) && folder.is_dir()).take(MAX_OTHER_FOLDERS));
    }
    let mut repositories = folders.into_iter().filter_map(|folder| Repository::discover(folder).ok());
    repositories.find(|repository| repository.revparse_single(revision).and_then(|it| it.peel_to_commit()).is_ok())
}

fn writer<'a>(Contribution { largest, lines, .. }: &Contribution<'a>) -> Maker<'a> {
    let snippet = format!("wrote {lines} of the commit's changed lines");
    let hit = Hit::at_turn(largest.entry, largest.edit.turn, Some(largest.edit.call), snippet);
    Maker { entry: largest.entry, hit }
}

fn committer(entry: &Entry, turn: usize, snippet: String) -> Maker<'_> {
    Maker { entry, hit: Hit::at_turn(entry, turn, None, snippet) }
}

/// Finds the sessions in which git printed this hash for a new commit.
fn by_hash<'a>(catalog: &'a Catalog, hash: &str) -> Revision<'a> {
    let mut found = Revision { hash: None, makers: Vec::new() };
    for entry in catalog.iter() {
        if let Some(commit) = entry.about().git.commits.iter().find(|commit| is_hash(hash) && commit.has_hash(hash)) {
            let printed = commit.hash.as_deref().unwrap_or(hash);
            found.hash = Some(if hash.len() < SHORT_HASH_DIGITS { printed } else { hash }.to_owned());
            found.makers.push(committer(entry, commit.turn, format!("made the commit {printed}")));
        }
    }
    found
}

/// Finds the sessions that committed with this subject when the commit was first made or last rewritten. A rebase
/// changes the hash, and a quiet commit does not print it.
fn by_subject<'a>(index: &Index, catalog: &'a Catalog, commit: &Commit) -> Result<Vec<Maker<'a>>> {
    let subject = String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default());
    let Commitment { authored, committed } = Commitment::of(commit);
    let is_just_before = |time: Option<Time>, made: Time| {
        Commitment { authored, committed: made }.may_include(time)
            && time >= Some(made.plus_millis(-MAX_COMMIT_DELAY_MILLIS))
    };
    let mut makers = Vec::new();
    for entry in catalog.iter().filter(|entry| entry.ended >= Some(authored.plus_millis(-MAX_COMMIT_DELAY_MILLIS))) {
        for turn in entry.turns_that_committed(&subject) {
            let timeline: Timeline = index.detail(entry)?;
            let time = timeline.turn_times.get(turn).copied().flatten();
            if is_just_before(time, authored) || is_just_before(time, committed) {
                makers.push(committer(entry, turn, "made a commit with the same subject and time".to_owned()));
            }
        }
    }
    Ok(makers)
}

/// Finds the sessions that opened a pull request, and then those that worked on it. Every repository has its own
/// numbers, so those of the current project come first.
pub fn of_pull_request<'a>(
    catalog: &'a Catalog,
    environment: &Environment,
    number: u64,
    repository: Option<&str>,
) -> Vec<Maker<'a>> {
    let is_wanted = |pull_request: &&PullRequest| {
        pull_request.number == number
            && repository.is_none_or(|name| Path::new(&repository_of(pull_request)).ends_with(name))
    };
    let mut found = Vec::new();
    for entry in catalog.iter() {
        found.extend(entry.about().git.pull_requests.iter().filter(is_wanted).map(|it| (entry, it)));
    }
    let project = Project::containing(&environment.cwd, environment);
    found.sort_by_cached_key(|(entry, pull_request)| {
        let is_here = entry.is_in(&project) || project.remote() == Some(&repository_of(pull_request));
        (!is_here, !pull_request.opened)
    });
    let maker = |(entry, pull_request): (&'a Entry, &PullRequest)| {
        let verb = if pull_request.opened { "opened" } else { "worked on" };
        // Unlike the whole address, this cannot hold a password.
        let name = repository_of(pull_request).split_once('/').map_or(String::new(), |(_, name)| name.to_owned());
        Maker { entry, hit: Hit::at_turn(entry, pull_request.turn, None, format!("{verb} {name}#{number}")) }
    };
    found.into_iter().map(maker).collect()
}
