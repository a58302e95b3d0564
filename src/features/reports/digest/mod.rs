//! What was done in a period, and what is unfinished, by project. It comes from the index alone, and `markdown` turns it
//! into a note for a stand-up.

mod json;
mod markdown;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use chrono::{DateTime, Datelike, Local, Weekday};
use foldhash::HashSet;

use super::{Selection, activity};
use crate::features::privacy::View;
use crate::index::Entry;
use crate::model::pricing::Cost;
use crate::model::project::ProjectGroup;
use crate::model::session::{Commit, Conclusion, PullRequest, SessionId, Stretch, Summary, Time};
use crate::search::{Filter, When};

/// After more commits than this, the last reply is only about the last step, and the commits say more.
const MAX_COMMITS_WITH_REPORT: usize = 2;

/// The work of one period.
pub struct WorkDigest {
    pub since: Option<Time>,
    pub until: Time,
    /// The projects, with the one that took the most time first.
    pub projects: Vec<ProjectWork>,
    pub effort: Effort,
}

pub struct ProjectWork {
    pub name: String,
    pub path: String,
    group: Arc<ProjectGroup>,
    /// The sessions, in the order in which work on them began.
    pub sessions: Vec<SessionWork>,
    pub effort: Effort,
}

/// What one session and its sub-agents did in the period.
pub struct SessionWork {
    pub id: SessionId,
    pub cli: &'static str,
    pub title: String,
    /// Whether the user or the agent gave the title.
    is_named: bool,
    pub branch: Option<String>,
    /// The machine that saved the session, if it is here only as a record.
    pub machine: Option<String>,
    pub commits: Vec<Commit>,
    pub unconfirmed_commits: Vec<Commit>,
    pub pull_requests: Vec<PullRequest>,
    /// How the session ended. It is empty if the work went on after the period.
    pub conclusion: Conclusion,
    /// Whether the session is worth a line only if it made a commit or a pull request.
    pub is_minor: bool,
    stretches: Vec<Stretch>,
}

/// Time and cost. Time in which several sessions were active counts once.
#[derive(Default, Clone, Copy)]
pub struct Effort {
    pub millis: i64,
    pub cost: Cost,
}

impl Effort {
    fn of<'a>(sessions: impl IntoIterator<Item = &'a SessionWork>) -> Self {
        let stretches = activity::joined(sessions.into_iter().flat_map(|it| it.stretches.iter().copied()).collect());
        Self {
            millis: stretches.iter().map(Stretch::millis).fold(0, i64::saturating_add),
            cost: stretches.iter().map(|stretch| stretch.cost).sum(),
        }
    }
}

/// Returns when a digest starts by default: yesterday, or on Friday if yesterday was on a weekend.
pub fn previous_working_day(now: &DateTime<Local>) -> Option<Time> {
    let day = if matches!(now.weekday(), Weekday::Sun | Weekday::Mon) { "friday" } else { "yesterday" };
    When::parse(day, now).ok().map(|when| when.start)
}

impl WorkDigest {
    /// Collects the work of the sessions that pass a filter, between the filter's times.
    pub fn collect(view: &View, filter: &Filter) -> Result<Self> {
        let catalog = view.catalog();
        let selection = Selection::in_view(view, filter)?;
        let mut active = Vec::from_iter(activity::by_session(view.history, &selection)?);
        active.sort_by_key(|(position, stretches)| (stretches[0].start, *position));
        let mut by_path = BTreeMap::<&str, ProjectWork>::new();
        for (position, stretches) in active {
            let root = &catalog[position];
            let shown = view.entries(&catalog.with_subagents(root));
            let family: Vec<&Entry> = shown.iter().map(|entry| &**entry).collect();
            let path = root.place.project.path.as_str();
            let project = by_path.entry(path).or_insert_with(|| ProjectWork {
                name: family[0].project_name().to_owned(),
                path: view.text(root, path).into_owned(),
                group: Arc::clone(&root.place.project),
                sessions: Vec::new(),
                effort: Effort::default(),
            });
            project.sessions.push(SessionWork::new(&selection, &family, stretches));
        }
        let mut projects = Vec::from_iter(by_path.into_values());
        for project in &mut projects {
            drop_repeats(&mut project.sessions);
            project.effort = Effort::of(&project.sessions);
        }
        projects.sort_by_key(|project| Reverse(project.effort.millis));
        let effort = Effort::of(projects.iter().flat_map(|project| &project.sessions));
        Ok(Self { since: filter.since, until: filter.until.unwrap_or_else(Time::now), projects, effort })
    }
}

impl SessionWork {
    /// `family` is the session, followed by its sub-agents.
    fn new(selection: &Selection, family: &[&Entry], stretches: Vec<Stretch>) -> Self {
        let root = family[0];
        let mut commits = Vec::new();
        let mut pull_requests = Vec::new();
        let mut unconfirmed_commits = Vec::new();
        for member in family {
            let git = &member.about().git;
            let is_in_period = |time: Option<Time>| selection.covers(time.or(member.ended));
            commits.extend(git.commits.iter().filter(|commit| is_in_period(commit.time)).cloned());
            unconfirmed_commits
                .extend(git.unconfirmed_commits.iter().filter(|commit| is_in_period(commit.time)).cloned());
            pull_requests.extend(git.pull_requests.iter().filter(|request| is_in_period(request.time)).cloned());
        }
        commits.sort_by_key(|commit| commit.time);
        if let Some(earlier) = continued_pull_request(selection, root, &commits, &pull_requests) {
            pull_requests.insert(0, PullRequest { opened: false, ..earlier.clone() });
        }
        let has_ended = selection.until.is_none_or(|until| root.ended <= Some(until));
        let stats = root.stats();
        let is_small_talk = !root.is_summary_only() && stats.calls == 0 && stats.prompts <= 1;
        let conclusion = if has_ended { conclusion(root, commits.len()) } else { Conclusion::default() };
        Self {
            id: root.id,
            cli: root.cli(),
            title: root.title().to_owned(),
            is_named: root.given_title().is_some() || root.about().name.is_some(),
            branch: root.about().topic_branch().map(str::to_owned),
            machine: root.machine().map(str::to_owned),
            commits,
            unconfirmed_commits,
            pull_requests,
            is_minor: root.headless
                || root.is_subagent()
                || root.is_hidden()
                || (is_small_talk && conclusion == Conclusion::default()),
            conclusion,
            stretches,
        }
    }
}

/// Returns the session's last pull request from before the period, if it committed more before it turned to another.
fn continued_pull_request<'a>(
    selection: &Selection,
    entry: &'a Entry,
    commits: &[Commit],
    later_requests: &[PullRequest],
) -> Option<&'a PullRequest> {
    let first_commit = commits.first()?;
    if later_requests.iter().any(|request| request.time <= first_commit.time) {
        return None;
    }
    entry.about().git.pull_requests.iter().rfind(|request| request.time.is_some() && request.time < selection.since)
}

fn conclusion(entry: &Entry, commit_count: usize) -> Conclusion {
    let recorded = &entry.stats().conclusion;
    let mut conclusion = if entry.is_unfinished() { recorded.clone() } else { Conclusion::default() };
    let last_report = recorded.outcome.clone().filter(|_| commit_count <= MAX_COMMITS_WITH_REPORT);
    conclusion.outcome = written_headline(entry).or(last_report);
    conclusion
}

/// Returns the headline of an up-to-date record, if a model or the user wrote it. An offline summary only starts with
/// the session's name or its first prompt.
fn written_headline(entry: &Entry) -> Option<String> {
    let record = entry.record.as_ref().filter(|record| record.ended >= entry.ended)?;
    let headline = &record.saved().headline;
    let name = entry.about().name.as_deref().unwrap_or_default();
    let repeats_name = name.starts_with(headline.trim_end_matches(['.', '…']));
    (!repeats_name && !headline.starts_with(Summary::ASKED)).then(|| headline.clone())
}

/// Leaves each commit and pull request in one session. A pull request stays with the one that opened it.
fn drop_repeats(sessions: &mut [SessionWork]) {
    let all = sessions.iter().flat_map(|session| &session.pull_requests);
    let opened: HashSet<String> = all.filter(|request| request.opened).map(|request| request.url.clone()).collect();
    let mut urls = HashSet::default();
    let mut hashes = HashSet::default();
    for session in sessions {
        let requests = &mut session.pull_requests;
        requests.retain(|request| request.opened == opened.contains(&request.url) && urls.insert(request.url.clone()));
        session.commits.retain(|commit| commit.hash.as_ref().is_none_or(|hash| hashes.insert(format!("{hash:.7}"))));
    }
}
