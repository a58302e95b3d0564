//! The digest as Markdown that reads well as plain text too.

use std::collections::BTreeSet;

use pulldown_cmark::{Event, Parser, Tag};

use std::cmp::Reverse;

use foldhash::HashSet;

use super::{Effort, ProjectWork, SessionWork, WorkDigest};
use crate::features::present::{git, human};
use crate::model::session::{Commit, Interruption, PullRequest, Time, text};

/// A longer line is cut. The parts of a line are all much shorter, unless a record was edited.
const MAX_LINE_CHARS: usize = 1000;
const MAX_TITLE_CHARS: usize = 80;
const MAX_TODOS: usize = 6;

impl WorkDigest {
    pub fn markdown(&self) -> String {
        let mut blocks = vec![format!("# {}\n", self.period())];
        match self.projects.len() {
            0 => blocks.push("No session was active.\n".to_owned()),
            1 => {}
            _ => blocks.push(totals(self.projects.iter().flat_map(|project| &project.sessions), self.effort)),
        }
        for project in &self.projects {
            blocks.push(line("## ", &self.heading(project)));
            blocks.push(totals(&project.sessions, project.effort));
            for (heading, items) in [("Done", done(project)), ("Unfinished", unfinished(project))] {
                if !items.is_empty() {
                    blocks.push(format!("**{heading}**\n\n{items}"));
                }
            }
        }
        blocks.join("\n")
    }

    fn heading(&self, project: &ProjectWork) -> String {
        if project.name.is_empty() {
            "No project".to_owned()
        } else if self.projects.iter().any(|other| other.name == project.name && other.path != project.path) {
            format!("{} ({})", project.name, project.path)
        } else {
            project.name.clone()
        }
    }

    fn period(&self) -> String {
        let day = |time: Time| time.local().format("%a %-d %b %Y").to_string();
        match self.since.map(day) {
            Some(first) if first == day(self.until) => format!("Work on {first}"),
            Some(first) => format!("Work from {first} to {}", day(self.until)),
            None => format!("Work until {}", day(self.until)),
        }
    }
}

/// Returns one line of Markdown. Its text is escaped as a whole, because a code span may start in any part of it.
fn line(marker: &str, content: &str) -> String {
    format!("{marker}{}\n", escape_emphasis(&text::escape_markdown(&text::one_line(content, MAX_LINE_CHARS))))
}

/// Escapes what would be drawn as emphasis or as a rule, such as the underscores of `__init__.py`.
fn escape_emphasis(line: &str) -> String {
    let mut positions = BTreeSet::new();
    for (event, range) in Parser::new(line).into_offset_iter() {
        match event {
            Event::Start(Tag::Emphasis) => positions.extend([range.start, range.end - 1]),
            Event::Start(Tag::Strong) => positions.extend([range.start, range.start + 1, range.end - 2, range.end - 1]),
            Event::Rule => positions.extend([range.start]),
            _ => {}
        }
    }
    let mut escaped = line.to_owned();
    for position in positions.into_iter().rev() {
        escaped.insert(position, '\\');
    }
    escaped
}

fn totals<'a>(sessions: impl IntoIterator<Item = &'a SessionWork>, effort: Effort) -> String {
    let sessions = Vec::from_iter(sessions);
    let commits: usize = sessions.iter().map(|session| session.commits.len()).sum();
    let pull_requests: usize = sessions.iter().map(|session| session.pull_requests.len()).sum();
    let mut parts = Vec::new();
    for (number, noun) in [(pull_requests, "pull request"), (commits, "commit"), (sessions.len(), "session")] {
        if number > 0 {
            parts.push(human::count(number, noun));
        }
    }
    // Days would be mistaken for working days.
    parts.push(match effort.millis / 3_600_000 {
        hours @ 48.. => format!("{hours}h"),
        _ => human::duration(effort.millis),
    });
    parts.extend(human::cost(effort.cost).map(|cost| format!("{cost} at API prices")));
    parts.join(" · ") + "\n"
}

/// Lists the sessions with pull requests first, then those with commits, and then the others.
fn done(project: &ProjectWork) -> String {
    let mut sessions = Vec::from_iter(&project.sessions);
    sessions.sort_by_key(|session| Reverse((!session.pull_requests.is_empty(), !session.commits.is_empty())));
    let mut list = String::new();
    let mut labels = HashSet::default();
    for session in sessions {
        let label = label(session);
        let is_new = labels.insert(label.clone());
        let mut results =
            String::from_iter(session.pull_requests.iter().map(|request| pull_request_line(request, project)));
        results.extend(session.commits.iter().map(commit_line));
        for commit in &session.unconfirmed_commits {
            results += &line("  - ", &format!("{} (unconfirmed)", commit.subject));
        }
        let outcome = session.conclusion.outcome.as_deref();
        let has_done_something = outcome.is_some() || !session.conclusion.is_unfinished();
        if !results.is_empty() || (is_new && !session.is_minor && has_done_something) {
            list += &line("- ", &with_detail(label, outcome));
            list += &results;
        }
    }
    list
}

fn unfinished(project: &ProjectWork) -> String {
    let mut list = String::new();
    let mut labels = HashSet::default();
    // Of several attempts at one task, only the last says where it stands.
    let latest = project.sessions.iter().rev().filter(|session| !session.is_minor && labels.insert(label(session)));
    for session in latest.filter(|session| session.conclusion.is_unfinished()) {
        let conclusion = &session.conclusion;
        let state = match (&conclusion.question, conclusion.interruption) {
            (Some(question), _) => Some(format!("open question: “{question}”")),
            (None, Some(Interruption::ByUser)) => Some("interrupted".to_owned()),
            (None, Some(Interruption::NoReply)) => Some("the last prompt got no reply".to_owned()),
            (None, Some(Interruption::MidWork)) => Some("in the middle of the work".to_owned()),
            (None, None) => None,
        };
        list += &line("- ", &with_detail(label(session), state.as_deref()));
        list.extend(conclusion.open_todos.iter().take(MAX_TODOS).map(|item| line("  - [ ] ", item)));
        if conclusion.open_todos.len() > MAX_TODOS {
            list += &format!("  - … and {} more\n", conclusion.open_todos.len() - MAX_TODOS);
        }
    }
    list
}

/// Returns the title, followed by the branch and the machine where they add anything.
fn label(session: &SessionWork) -> String {
    let title = text::whole_words(short_title(session).trim_end_matches(['.', ':']), MAX_TITLE_CHARS);
    let branch = session.branch.clone().filter(|branch| !title.contains(branch.as_str()));
    let machine = session.machine.as_ref().map(|machine| format!("on {machine}"));
    let context: Vec<String> = branch.into_iter().chain(machine).collect();
    if context.is_empty() { title } else { format!("{title} ({})", context.join(", ")) }
}

/// Half a prompt tells a team little, so a pull request's title or a commit's subject takes the place of a long one.
fn short_title(session: &SessionWork) -> &str {
    if session.is_named || session.title.chars().count() <= MAX_TITLE_CHARS {
        return &session.title;
    }
    let request_titles = session.pull_requests.iter().filter_map(|request| request.title.as_ref());
    let subjects = session.commits.iter().map(|commit| &commit.subject);
    let mut results = request_titles.chain(subjects);
    results.find(|result| !result.is_empty() && !result.starts_with("Merge ")).unwrap_or(&session.title)
}

fn with_detail(label: String, detail: Option<&str>) -> String {
    match detail {
        Some(detail) => format!("{label} — {detail}"),
        None => label,
    }
}

fn pull_request_line(request: &PullRequest, project: &ProjectWork) -> String {
    let verb = if request.opened { "Opened" } else { "Worked on" };
    let title = request.title.as_ref().map(|title| format!(": {title}")).unwrap_or_default();
    let name = git::pull_request_name(request, &project.group);
    line("  - ", &format!("{verb} PR {name}{title} ({})", request.url))
}

fn commit_line(commit: &Commit) -> String {
    match &commit.hash {
        Some(hash) => line("  - ", &format!("`{hash:.10}` {}", commit.subject)),
        None => line("  - ", &commit.subject),
    }
}
