//! Follows a session's calls while it is read, and works out its commits and pull requests at the end.
//!
//! Tool text is not kept when a session is indexed, so the tracker keeps the output of the few calls that matter.

use foldhash::{HashMap, HashSet};

use super::command::{Intent, PlannedCommit, ScratchRepositories};
use super::{Commit, GitActivity, PullRequest, output};
use crate::model::session::footprint::DIRECTORY_FIELDS;
use crate::model::session::{Call, Session, ToolKind, Turn, TurnKind, text};

/// How much of one output is kept. Hooks print before git's summary, and the list of files comes after it.
const MAX_OUTPUT_BYTES: usize = 48 << 10;
const MAX_SUBJECT_CHARS: usize = 300;
/// How many of the `git log` calls that follow a commit are searched for its hash.
const MAX_LOGS: usize = 2;
/// The input fields in which a call names the background job that it polls.
const JOB_FIELDS: [&str; 4] = ["session_id", "task_id", "bash_id", "shell_id"];

/// A call that tried to commit or to open a pull request.
#[derive(Default)]
struct Attempt {
    call: String,
    turn: usize,
    intent: Intent,
    is_mcp: bool,
    /// Its output, followed by that of the calls that polled it.
    output: Option<String>,
    /// The output of the next `git log` calls, which may show the hash of a quiet commit.
    later_logs: String,
    later_log_count: usize,
    failed: bool,
    is_running: bool,
}

/// What a call's output says about an attempt, which is given by its position.
#[derive(Clone, Copy)]
enum Awaited {
    Output(usize),
    Log(usize),
}

#[derive(Default)]
pub struct GitTracker {
    attempts: Vec<Attempt>,
    /// The calls whose output matters, by their id.
    awaited: HashMap<String, Awaited>,
    /// The position of the attempt that each background job belongs to.
    jobs: HashMap<String, usize>,
    scratch: ScratchRepositories,
}

impl GitTracker {
    pub fn add_call(&mut self, call: &Call, turn: usize) {
        // A gateway may use a call's id again.
        self.awaited.remove(&call.id);
        let intent = match call.kind {
            ToolKind::Shell | ToolKind::Script => self.read_command(call),
            _ if call.name.ends_with("create_pull_request") || call.name.ends_with("create_merge_request") => {
                Intent { pull_requests: vec![call.field(&["title"]).map(str::to_owned)], ..Intent::default() }
            }
            _ => Intent::default(),
        };
        if !intent.is_empty() {
            let is_mcp = !matches!(call.kind, ToolKind::Shell | ToolKind::Script);
            self.awaited.insert(call.id.clone(), Awaited::Output(self.attempts.len()));
            self.attempts.push(Attempt { call: call.id.clone(), turn, intent, is_mcp, ..Attempt::default() });
        } else if let Some(position) = self.polled_attempt(call) {
            self.awaited.insert(call.id.clone(), Awaited::Output(position));
        }
    }

    fn read_command(&mut self, call: &Call) -> Intent {
        let command = if call.kind == ToolKind::Script { call.subject() } else { call.command().unwrap_or_default() };
        if let Some(latest) = self.attempts.last_mut()
            && latest.later_log_count < MAX_LOGS
            && command.contains("git log")
        {
            latest.later_log_count += 1;
            self.awaited.insert(call.id.clone(), Awaited::Log(self.attempts.len() - 1));
        }
        Intent::of(&command, call.field(&DIRECTORY_FIELDS), &mut self.scratch)
    }

    fn polled_attempt(&self, call: &Call) -> Option<usize> {
        if self.jobs.is_empty() {
            return None;
        }
        // Codex's ids are numbers, and Claude Code's are strings.
        let job = JOB_FIELDS.iter().find_map(|field| call.input.get(field))?.to_string();
        self.jobs.get(job.trim_matches('"')).copied()
    }

    pub fn add_output(&mut self, call_id: &str, whole: &str, failed: bool) {
        let Some(&awaited) = self.awaited.get(call_id) else { return };
        let kept = text::strip_controls(&text::shortened(whole, MAX_OUTPUT_BYTES)).into_owned() + "\n";
        match awaited {
            Awaited::Log(position) => self.attempts[position].later_logs += &kept,
            Awaited::Output(position) => {
                let job = output::background_job(&kept);
                self.jobs.extend(job.map(|job| (job.to_owned(), position)));
                let attempt = &mut self.attempts[position];
                attempt.is_running = job.is_some();
                attempt.failed |= failed;
                attempt.output.get_or_insert_default().push_str(&kept);
            }
        }
    }

    /// Adds what the calls show to what the store states outright. A rewind does not undo a commit, so rewound calls count too.
    pub fn finish(mut self, session: &Session) -> GitActivity {
        let turns = &session.turns;
        let stated = session.about.git.clone();
        self.settle_attempts(session);
        self.add_typed_commands(turns);
        // Some stores keep no tool output at all. In the others, a call without output was cut short.
        let keeps_output = turns.iter().flat_map(Turn::actions).any(|call| call.output.is_some());
        let mut commits = CommitList::default();
        let mut pull_requests = Vec::new();
        let mut unconfirmed = CommitList::default();
        let last_message = turns.iter().rposition(|turn| turn.kind == TurnKind::Reply || turn.kind.is_prompt());
        for attempt in &self.attempts {
            if attempt.output.is_some() || !keeps_output {
                attempt.add_commits(&mut commits);
                pull_requests.extend(attempt.pull_requests());
            } else if Some(attempt.turn) == last_message {
                attempt.add_commits(&mut unconfirmed);
            }
        }
        pull_requests.extend(stated.pull_requests);
        let mut seen = HashSet::default();
        pull_requests.retain(|pull_request| seen.insert(pull_request.url.clone()));
        let commits = if stated.commits.is_empty() { commits.commits } else { stated.commits };

        let mut activity = GitActivity { commits, pull_requests, unconfirmed_commits: unconfirmed.commits };
        let last_turn = turns.len().saturating_sub(1);
        // Some agents date only a few turns. A record has the times already, and not all the turns.
        let time_of = |turn: usize| turns.get(..=turn)?.iter().rev().find_map(|turn| turn.time);
        for commit in activity.commits.iter_mut().chain(&mut activity.unconfirmed_commits) {
            commit.turn = commit.turn.min(last_turn);
            commit.time = commit.time.or_else(|| time_of(commit.turn));
        }
        for pull_request in &mut activity.pull_requests {
            pull_request.turn = pull_request.turn.min(last_turn);
            pull_request.time = pull_request.time.or_else(|| time_of(pull_request.turn));
        }
        activity.pull_requests.sort_by_key(|pull_request| pull_request.turn);
        activity
    }

    /// Takes over what an adapter learned about a call after its output: whether it failed, and which steps it ran.
    fn settle_attempts(&mut self, session: &Session) {
        if self.attempts.is_empty() {
            return;
        }
        for (number, turn) in session.all_turns().enumerate() {
            // A commit on another branch of the conversation counts for the turn that the branch leaves from.
            let number = session.branch_of(number).map_or(number, |at| session.branches[at].after.saturating_sub(1));
            for call in turn.calls.iter().flat_map(|call| std::iter::once(call).chain(&call.steps)) {
                let Some(&Awaited::Output(position)) = self.awaited.get(&call.id) else { continue };
                let attempt = &mut self.attempts[position];
                if attempt.call == call.id {
                    attempt.turn = number;
                    attempt.failed |= call.failed;
                    // The steps of a script are attempts of their own.
                    if !call.steps.is_empty() {
                        attempt.intent = Intent::default();
                    }
                }
            }
        }
    }

    /// Adds the user's own `!` commands.
    fn add_typed_commands(&mut self, turns: &[Turn]) {
        for (number, turn) in turns.iter().enumerate().filter(|(_, turn)| turn.kind == TurnKind::Shell) {
            let (command, output) = turn.text.split_once('\n').unwrap_or((&turn.text, ""));
            let intent = Intent::of(command, None, &mut self.scratch);
            if !intent.is_empty() {
                let output = Some(text::strip_controls(&text::shortened(output, MAX_OUTPUT_BYTES)).into_owned());
                self.attempts.push(Attempt { turn: number, intent, output, ..Attempt::default() });
            }
        }
        self.attempts.sort_by_key(|attempt| attempt.turn);
    }
}

impl Attempt {
    fn add_commits(&self, commits: &mut CommitList) {
        /// A script that commits more often than this is not searched for the hashes of quiet commits.
        const MAX_PLANNED: usize = 100;
        let plans = &self.intent.commits;
        if plans.is_empty() {
            return;
        }
        let mut summaries = output::summaries(self.output.as_deref().unwrap_or_default());
        let has_all_summaries = summaries.len() == plans.len();
        for (position, plan) in plans.iter().enumerate().take(MAX_PLANNED) {
            let planned = commit_with_message(&plan.message);
            let is_match =
                |summary: &Commit| has_all_summaries || plan.message.is_empty() || summary.subject == planned.subject;
            let commit = match summaries.iter().position(is_match) {
                Some(found) => Some(Commit { body: planned.body, ..summaries.remove(found) }),
                None => self.unreported_commit(plan, planned, position + 1 == plans.len()),
            };
            if let Some(commit) = commit {
                commits.add(Commit { turn: self.turn, ..commit }, plan.amends);
            }
        }
        // A loop, or a cherry-pick of a range, makes several commits with one command.
        for summary in summaries {
            commits.add(Commit { turn: self.turn, ..summary }, false);
        }
    }

    /// Returns a commit for which git's summary is not in the output, if it was made all the same.
    fn unreported_commit(&self, plan: &PlannedCommit, planned: Commit, is_last: bool) -> Option<Commit> {
        let printed = self.output.as_deref().unwrap_or_default();
        if !plan.is_quiet && !self.is_running && !printed.trim().is_empty() {
            return None;
        }
        let logged = |log| if planned.subject.is_empty() { None } else { output::logged_hash(log, &planned.subject) };
        let has_error = self.failed || output::shows_refusal(printed, self.intent.shows_status);
        // The error may be that of another command on the line, and then the log shows the commit.
        let mut hash = logged(printed);
        if has_error && (hash.is_none() || plan.amends) {
            return None;
        }
        if hash.is_none() && is_last && self.intent.shows_head {
            hash = output::head_hash(printed);
        }
        let hash = hash.or_else(|| logged(&self.later_logs)).map(str::to_owned);
        Some(Commit { hash, ..planned })
    }

    fn pull_requests(&self) -> Vec<PullRequest> {
        let titles = &self.intent.pull_requests;
        let printed = self.output.as_deref().unwrap_or_default();
        let created = if titles.is_empty() || (self.is_mcp && self.failed) {
            Vec::new()
        } else if self.is_mcp {
            Vec::from_iter(output::answered_pull_request(printed))
        } else {
            output::created_pull_requests(printed)
        };
        let describe = |(created, title): (PullRequest, &Option<String>)| {
            let title = title.as_deref().map(|title| text::one_line(title, MAX_SUBJECT_CHARS));
            PullRequest { title, opened: true, turn: self.turn, ..created }
        };
        created.into_iter().zip(titles).map(describe).collect()
    }
}

/// Splits a message as git does: the subject is the first paragraph, on one line.
fn commit_with_message(message: &str) -> Commit {
    let message = text::strip_controls(message.trim());
    let (subject, body) = message.split_once("\n\n").unwrap_or((&message, ""));
    Commit { subject: subject.replace('\n', " "), body: body.trim().to_owned(), ..Commit::default() }
}

/// The commits so far, each once.
#[derive(Default)]
struct CommitList {
    commits: Vec<Commit>,
    /// The start of each known hash. A store may repeat a call, and a script may print a summary twice.
    hashes: HashSet<String>,
}

impl CommitList {
    fn add(&mut self, mut commit: Commit, amends: bool) {
        if let Some(hash) = &commit.hash
            && !self.hashes.insert(hash[..7].to_owned())
        {
            return;
        }
        commit.subject = text::one_line(&commit.subject, MAX_SUBJECT_CHARS);
        let is_replaced = |previous: &mut Commit| {
            let is_same_branch =
                previous.branch.is_none() || commit.branch.is_none() || previous.branch == commit.branch;
            let is_retry = previous.hash.is_none() && previous.subject == commit.subject;
            is_retry || (amends && is_same_branch)
        };
        if let Some(previous) = self.commits.pop_if(is_replaced) {
            commit.former_hashes = previous.former_hashes;
            commit.former_hashes.extend(previous.hash);
            commit.branch = commit.branch.or(previous.branch);
            if commit.subject.is_empty() {
                commit.subject.clone_from(&previous.subject);
            }
            if commit.body.is_empty() && commit.subject == previous.subject {
                commit.body = previous.body;
            }
        }
        if commit.hash.is_some() || !commit.subject.is_empty() {
            self.commits.push(commit);
        }
    }
}
