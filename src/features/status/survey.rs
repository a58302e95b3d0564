//! One look at all agents.

use std::cell::OnceCell;
use std::path::Path;

use foldhash::HashMap;

use super::judge::Evidence;
use super::matching::{self, Candidate, TERMINAL_LAG_MILLIS, Terminal};
use super::panes::Panes;
use super::programs::{Program, Programs};
use super::{Live, MonitorState, Snapshot};
use crate::agents::{Activity, Agent, AgentStore, OpenSession};
use crate::features::history::History;
use crate::index::{Catalog, Entry};
use crate::model::session::{Origin, SessionId, Time};
use crate::model::status::Status;
use crate::platform::processes::Process;
use crate::platform::tmux::Pane;

/// Of the closed sessions, only this many of the latest are checked for a limit.
const MAX_CLOSED: usize = 20;
/// No limit or quota lasts longer than a week.
const LONGEST_LIMIT_MILLIS: i64 = 7 * 24 * 3_600_000;
/// Of the sessions in a terminal's directory, only this many of the latest are considered for it.
const MAX_CANDIDATES: usize = 50;

/// An open session whose status is not decided yet.
struct Found<'a> {
    entry: &'a Entry,
    evidence: Evidence,
    pane: Option<Pane>,
    outlives_terminal: bool,
}

pub struct Survey<'a> {
    history: &'a History,
    catalog: &'a Catalog,
    now: Time,
    /// Listing the processes takes milliseconds, so it is done only if an agent does not name its own.
    programs: OnceCell<Programs>,
}

fn is_local(entry: &&Entry) -> bool {
    entry.origin == Origin::Live
}

impl<'a> Survey<'a> {
    pub fn new(history: &'a History, catalog: &'a Catalog) -> Self {
        Self { history, catalog, now: Time::now(), programs: OnceCell::new() }
    }

    fn programs(&self) -> &Programs {
        self.programs.get_or_init(|| Programs::find(self.history.agents))
    }

    pub(super) fn run(&self, state: &mut MonitorState) -> Snapshot {
        let history = self.history;
        state.transcripts.drop_outdated(self.catalog);
        for (id, live) in &state.latest.sessions {
            if live.process.is_some_and(|process| Process::with_id(process).is_none()) {
                state.closed.insert(*id, self.now);
            }
        }
        let mut snapshot = Snapshot::default();
        let mut panes = Panes::new(&history.environment);
        let mut found = Vec::new();
        let stores = history.agents_stores(&[]);
        for &agent in history.agents {
            let is_own = |store: &&AgentStore| store.agent.profile().name == agent.profile().name;
            let roots: Vec<&Path> = stores.iter().filter(is_own).map(|store| &*store.root).collect();
            found.extend(self.open_sessions(agent, &roots, state, &mut panes, &mut snapshot));
        }
        for session in &mut found {
            session.evidence.end = state.transcripts.end_of_open(history, self.catalog, session.entry);
        }
        read_panes(&mut found, &panes);
        for Found { entry, evidence, outlives_terminal, .. } in found {
            let live =
                evidence.judge(self.now, |since| self.programs().runs_command(entry.cli(), evidence.process, since));
            let is_left_over = outlives_terminal && live.process.is_none();
            if !is_left_over || matches!(live.status, Status::Working | Status::Waiting) {
                // A session can be open twice, and then the copy that most needs the user counts.
                if snapshot.status(entry.id).is_none_or(|other| live.status < other) {
                    snapshot.sessions.insert(entry.id, live);
                }
            }
        }
        self.add_limits_and_quotas(state, &mut snapshot);
        snapshot
    }

    fn open_sessions(
        &self,
        agent: &'static dyn Agent,
        roots: &[&Path],
        state: &mut MonitorState,
        panes: &mut Panes,
        snapshot: &mut Snapshot,
    ) -> Vec<Found<'a>> {
        let answers: Vec<Vec<OpenSession>> =
            roots.iter().filter_map(|root| agent.live_status()?.open_sessions(root)).collect();
        let agent_tells = !answers.is_empty();
        let names_processes = agent_tells && answers.iter().flatten().all(|open| open.process.is_some());
        let mut found = Vec::new();
        for open in answers.into_iter().flatten() {
            snapshot.has_agents = true;
            let Some(entry) = self.catalog.entry(SessionId::of(&open.native_id)) else {
                snapshot.expects_session |= open.status == Some(Status::Working);
                continue;
            };
            if !entry.is_subagent() {
                let started = open.process.and_then(Process::with_id).map(|process| process.started.into());
                let evidence =
                    Evidence { reported: open.status, process: open.process, started, ..Evidence::default() };
                found.push(Found { entry, evidence, pane: None, outlives_terminal: open.outlives_terminal });
            }
        }
        let is_unused = !agent_tells && !roots.iter().any(|root| root.exists());
        if names_processes || is_unused {
            return found;
        }
        let cli = agent.profile().name;
        let possible: Vec<&Entry> = if agent_tells {
            found.iter().map(|session| session.entry).collect()
        } else {
            self.catalog.top_level().filter(|entry| entry.cli() == cli).filter(is_local).collect()
        };
        for (Terminal { program, pane }, entry) in self.pair_terminals(cli, &possible, agent_tells, state, panes) {
            let Some(entry) = entry else {
                let typed = program.process.last_input().map(Time::from);
                let is_in_use = typed > Some(self.now.plus_millis(-2 * TERMINAL_LAG_MILLIS));
                snapshot.expects_session |= is_in_use && self.shares_our_home(program);
                continue;
            };
            if !agent_tells {
                found.push(Found { entry, evidence: Evidence::default(), pane: None, outlives_terminal: false });
            }
            if let Some(session) = found.iter_mut().find(|session| session.entry.id == entry.id) {
                session.evidence.process = Some(program.process.id);
                session.evidence.started = Some(program.started());
                session.pane = pane;
            }
        }
        snapshot.has_agents |= !found.is_empty() || self.programs().of(cli).any(|it| self.shares_our_home(it));
        found
    }

    /// Returns each terminal that runs the agent, with the one of the `possible` sessions that it has open.
    fn pair_terminals(
        &self,
        cli: &'static str,
        possible: &[&'a Entry],
        are_open: bool,
        state: &mut MonitorState,
        panes: &mut Panes,
    ) -> Vec<(Terminal<'_>, Option<&'a Entry>)> {
        let mut terminals = Vec::new();
        let mut entries: Vec<&'a Entry> = Vec::new();
        for program in self.programs().of(cli).filter(|program| program.process.terminal.is_some()) {
            let known = entries.len();
            let in_directory = possible.iter().copied().filter(|entry| matching::is_in_directory(program, entry));
            entries.extend(in_directory.take(MAX_CANDIDATES));
            entries.extend(possible.iter().copied().find(|entry| matching::is_named(program, entry)));
            let pane = if entries.len() > known { panes.of(&program.process) } else { None };
            terminals.push(Terminal { program, pane });
        }
        entries.sort_by_key(|entry| std::cmp::Reverse((entry.ended, entry.id)));
        entries.dedup_by_key(|entry| entry.id);
        let mut candidates = Vec::new();
        for entry in entries {
            let created = state.transcripts.created(self.history, entry);
            candidates.push(Candidate {
                entry,
                created,
                is_open: are_open,
                closed: state.closed.get(&entry.id).copied(),
            });
        }
        let pairs = matching::pair(&terminals, &candidates);
        terminals.into_iter().zip(pairs).map(|(terminal, at)| (terminal, at.map(|at| candidates[at].entry))).collect()
    }

    fn shares_our_home(&self, program: &Program) -> bool {
        program.process.variable("HOME").is_some_and(|home| Path::new(&home) == self.history.environment.home)
    }

    /// Adds the closed sessions whose limit has not reset yet, and the quotas from the latest session of each store.
    fn add_limits_and_quotas(&self, state: &mut MonitorState, snapshot: &mut Snapshot) {
        let oldest = Some(self.now.plus_millis(-LONGEST_LIMIT_MILLIS));
        let recent = || self.catalog.top_level().take_while(|entry| entry.ended >= oldest).filter(is_local);
        let closed: Vec<&Entry> =
            recent().filter(|entry| snapshot.status(entry.id).is_none()).take(MAX_CLOSED).collect();
        for entry in closed {
            if let Some(end) = state.transcripts.end_of_closed(self.history, entry)
                && let Activity::Limited { resets_at } = end.activity
                && resets_at > Some(self.now)
            {
                let live = Live { status: Status::Limited, resets_at, is_open: false, process: None, since: end.time };
                snapshot.sessions.insert(entry.id, live);
            }
        }
        // The very latest session may not have had an answer yet.
        const SESSIONS_PER_STORE: usize = 3;
        let mut tried = HashMap::<_, usize>::default();
        for entry in recent() {
            let count = tried.entry(entry.store).or_default();
            *count += 1;
            if *count <= SESSIONS_PER_STORE && !snapshot.quotas.contains_key(&entry.store) {
                let mut quotas = state.transcripts.quotas(self.history, entry).to_vec();
                quotas.retain(|quota| quota.resets_at > self.now);
                if !quotas.is_empty() {
                    snapshot.quotas.insert(entry.store, quotas);
                }
            }
        }
    }
}

/// Notes what each pane's title says, and for a turn that is under way, what its screen says.
fn read_panes(found: &mut [Found], panes: &Panes) {
    let mut to_capture = Vec::new();
    let mut readers = Vec::new();
    for Found { entry, evidence, pane, .. } in found {
        let Some((adapter, pane)) = entry.agent.live_status().zip(pane.as_ref()) else { continue };
        evidence.shown = adapter.activity_in_title(&pane.title);
        if adapter.reads_screen() && matches!(evidence.recorded(), Activity::Working | Activity::Calling(_)) {
            to_capture.push(pane);
            readers.push((adapter, evidence));
        }
    }
    for ((adapter, evidence), bottom) in readers.into_iter().zip(panes.bottoms(&to_capture)) {
        evidence.shown = adapter.activity_on_screen(&bottom).or(evidence.shown);
    }
}
