//! The worker, which decides which sessions are due and saves them within the user's limits.

use std::fs::{self, File};
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::jobs::{self, Job};
use super::lock;
use super::state::{Attempt, State};
use crate::agents::{AgentStore, Registry};
use crate::features::exclude::Exclusion;
use crate::features::history::History;
use crate::features::resume;
use crate::features::save::{self, SaveOptions, SummarizerChoice};
use crate::features::setup::Installed;
use crate::features::sync;
use crate::index::{Catalog, Entry};
use crate::model::session::{Origin, SessionId, Time};
use crate::platform::environment::Environment;
use crate::storage::archive::BackupReport;
use crate::storage::memory;

const MINUTE: i64 = 60_000;
const DAY: i64 = 24 * 60 * MINUTE;
/// At `Stop`, the last reply may take a tenth of a second to reach the transcript.
const TRANSCRIPT_DELAY: Duration = Duration::from_millis(300);
/// If a summarizer's error contains one of these words, the next call would fail too.
const PERSISTENT_ERROR_WORDS: [&str; 11] =
    ["limit", "quota", "credit", "billing", "logged in", "login", "log in", "auth", "api key", "401", "429"];

/// The user's own limit was reached. `doctor` does not report this as a fault.
#[derive(Debug, thiserror::Error)]
#[error("today's {0} model calls are used up (`capture.daily_calls`)")]
struct DailyLimitReached(usize);

/// What started the worker.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// A hook's worker handles only the queued jobs, because it inherits one agent's environment variables.
    Hook,
    /// The timer's worker also sweeps over all recent sessions.
    Timer,
}

/// Runs the worker until no new job is waiting. It does nothing before `setup`, or while another worker runs. Failures
/// go to the log and to the [`State`].
pub fn run_worker(environment: &Environment, agents: Registry, caller: Caller) -> Result<()> {
    let Some(mut installed) = Installed::load(environment)? else { return Ok(()) };
    installed.follow_clock(environment)?;
    let lock = lock::open(environment)?;
    // A hook that finds the lock taken leaves its job to the lock's holder, which checks the queue again after
    // unlocking.
    while lock.try_lock().is_ok() {
        let jobs = jobs::waiting(environment, agents);
        let state = State::load(environment);
        if jobs.iter().any(|job| !job.has_ended) {
            std::thread::sleep(TRANSCRIPT_DELAY);
        }
        let mut worker = Worker {
            environment,
            agents,
            installed: &installed,
            lock: &lock,
            caller,
            state: state.clone(),
            is_archived: false,
        };
        let outcome = worker.run(&jobs);
        worker.state.run_error = outcome.as_ref().err().map(|error| format!("{error:#}"));
        if worker.state != state {
            worker.state.store(environment)?;
        }
        outcome?;
        lock.unlock()?;
        if jobs::waiting(environment, agents).iter().all(|job| jobs.iter().any(|old| old.path == job.path)) {
            break;
        }
    }
    Ok(())
}

fn end_of_pause(history: &History) -> Time {
    Time::now().plus_millis(i64::from(history.config.capture.pause_minutes) * MINUTE)
}

struct Worker<'a> {
    environment: &'a Environment,
    agents: Registry,
    installed: &'a Installed,
    lock: &'a File,
    caller: Caller,
    state: State,
    /// Whether the archive is up to date. Until it is, no agent is started, because that can make it delete old
    /// sessions.
    is_archived: bool,
}

impl Worker<'_> {
    fn run(&mut self, jobs: &[Job]) -> Result<()> {
        self.record_heartbeat()?;
        let hook_stores: Vec<AgentStore> = jobs.iter().map(|job| job.store.clone()).collect();
        let mut history = match History::with_agents(self.environment.clone(), self.agents) {
            Ok(history) => history,
            Err(error) => {
                // The error may be a mistyped `exclude`, so nothing is summarized or synced. Copies stay on this machine.
                let is_captured = |agent: &str| self.installed.captures(agent);
                let outcome = History::back_up_despite_errors(self.environment, self.agents, hook_stores, is_captured);
                self.record_archiving(outcome);
                return Err(error);
            }
        };
        history.folders.extend(hook_stores);
        self.archive(&history);
        history.tombstones().ensure_complete()?;
        let catalog = history.complete_catalog()?;
        self.remember_worktrees(&history, &catalog);
        let oldest = Time::now().plus_millis(-i64::from(history.config.capture.days) * DAY);
        self.state.sessions.retain(|_, attempt| attempt.seen >= Some(oldest));
        self.state.skipped.retain(|id, _| SessionId::parse(id).is_some_and(|id| catalog.entry(id).is_some()));
        let skipped: Vec<SessionId> = self.state.skipped.keys().filter_map(|id| SessionId::parse(id)).collect();
        let mut unsaved = Vec::new();
        for entry in catalog.top_level() {
            let has_job = jobs.iter().any(|job| job.session == entry.id);
            let has_ended = jobs.iter().any(|job| job.session == entry.id && job.has_ended);
            let is_swept = self.caller == Caller::Timer && (entry.ended >= Some(oldest) || skipped.contains(&entry.id));
            if (has_job || is_swept) && !self.capture(&history, &catalog, entry, has_ended)? {
                unsaved.push(entry.id);
            }
        }
        let root = history.memory_root();
        let should_sync = self.caller == Caller::Timer || jobs.iter().any(|job| job.has_ended);
        if should_sync && memory::has_remote(&root) {
            self.sync(&history);
        }
        for job in jobs {
            if !unsaved.contains(&job.session) {
                let _ = fs::remove_file(&job.path);
            }
        }
        resume::remove_old_briefs(self.environment);
        memory::pack(self.environment, &root)
    }

    fn sync(&mut self, history: &History) {
        match sync::unattended(history) {
            Ok(report) => {
                tracing::debug!("{report}");
                self.state.sync_error = None;
            }
            Err(error) => {
                tracing::error!("{error:#}");
                self.state.sync_error = Some(format!("{error:#}"));
            }
        }
    }

    /// Lets `doctor` see that sweeps are running, also during a long one.
    fn record_heartbeat(&self) -> Result<()> {
        if self.caller == Caller::Timer { lock::record_sweep(self.lock) } else { Ok(()) }
    }

    /// Updates the archive. Once a day, a sweep also verifies all copies, because a damaged copy can be repaired only
    /// while the agent still has the original.
    fn archive(&mut self, history: &History) {
        let last_verified = self.state.archive_verified.unwrap_or(self.installed.since);
        let is_due = (Time::now().millis() - last_verified.millis()).abs() >= DAY;
        let outcome = if is_due && self.caller == Caller::Timer && history.config.archive {
            self.state.archive_verified = Some(Time::now());
            history.verify_copies(|agent| self.installed.captures(agent))
        } else {
            self.installed.archive(history)
        };
        self.record_archiving(outcome);
    }

    fn record_archiving(&mut self, outcome: Result<BackupReport>) {
        self.is_archived = outcome.is_ok();
        self.state.archive_error = match outcome {
            Ok(report) => {
                for damage in &report.damaged {
                    tracing::error!("{damage}");
                }
                report.failure_summary()
            }
            Err(error) => Some(format!("{error:#}")),
        };
        if let Some(error) = &self.state.archive_error {
            tracing::error!("{error}");
        }
    }

    /// A folder may be added to `exclude` after its worktrees have been removed, so they are recorded while they exist.
    fn remember_worktrees(&self, history: &History, catalog: &Catalog) {
        // If `exclude` has entries, refreshing the index has just done this.
        if history.exclusions.is_empty()
            && let Err(error) = history.exclusions.observe_folders(catalog)
        {
            tracing::error!("{error:#}");
        }
    }

    /// Saves a session if it is wanted and due. Returns false if it has to be tried again.
    fn capture(&mut self, history: &History, catalog: &Catalog, entry: &Entry, has_ended: bool) -> Result<bool> {
        let id = entry.id.to_string();
        let earlier_reason = self.state.skipped.remove(&id);
        if !self.is_wanted(history, entry) {
            self.state.sessions.remove(&id);
            return Ok(true);
        }
        match (history.exclusion(catalog, entry), self.due(history, entry, has_ended)) {
            (Some(Exclusion::Excluded(_)), _) => {
                self.state.sessions.remove(&id);
                Ok(true)
            }
            (_, None) => Ok(true),
            // This does not count as a failed attempt, so that no waiting time applies once the folder can be read.
            (Some(unknown), Some(_)) => {
                let reason = format!("{id} was skipped: {unknown}");
                if earlier_reason.as_ref() != Some(&reason) {
                    tracing::error!("{reason}");
                }
                self.state.skipped.insert(id, reason);
                Ok(false)
            }
            (None, Some(is_final)) => {
                // This is not a failed attempt either: `doctor` reports the git operation itself, and the first run
                // after it ends should save at once.
                if let Ok(Some(operation)) = memory::unfinished_operation(&history.memory_root()) {
                    tracing::debug!("{id}: {operation}");
                    return Ok(false);
                }
                self.save(history, catalog, entry, is_final)
            }
        }
    }

    fn is_wanted(&self, history: &History, entry: &Entry) -> bool {
        let limits = &history.config.capture;
        let about = entry.about();
        about.origin != Origin::Record
            // A session from before `setup` would get an offline summary, which is no better than a record that it
            // already has.
            && (entry.ended >= Some(self.installed.since) || entry.record.is_none())
            && self.installed.captures(entry.cli())
            && entry.stats().prompts >= limits.min_prompts
            && entry.turns > about.inherited.turns
            && (limits.headless || !about.headless)
    }

    /// Returns `None` if the session is not due. Otherwise it returns whether the save is final rather than a snapshot.
    fn due(&self, history: &History, entry: &Entry, has_ended: bool) -> Option<bool> {
        let limits = &history.config.capture;
        // The distance counts in both directions, because after the clock was set back it could take long to catch up.
        let is_past = |time: Time, minutes: i64| (Time::now().millis() - time.millis()).abs() >= minutes * MINUTE;
        let is_final = has_ended || entry.ended.is_none_or(|ended| is_past(ended, limits.idle_minutes.into()));
        let Some(last) = self.state.sessions.get(&entry.id.to_string()) else { return Some(is_final) };
        let has_grown = last.seen != entry.ended || last.turns.is_some_and(|turns| turns != entry.turns);
        // The wait doubles with each failure after the first, up to 32 times the usual one.
        let wait = i64::from(limits.snapshot_minutes) << last.failures.saturating_sub(1).min(5);
        let is_due = has_ended
            || (is_final && (has_grown || !last.is_final))
            || ((has_grown || last.failures > 0) && is_past(last.at, wait));
        is_due.then_some(is_final)
    }

    /// Saves a session and records the attempt. Returns whether a record was written, with or without a new summary.
    fn save(&mut self, history: &History, catalog: &Catalog, entry: &Entry, is_final: bool) -> Result<bool> {
        self.record_heartbeat()?;
        let id = entry.id.to_string();
        let mut called_route = None;
        let mut hit_daily_limit = false;
        let outcome = SummarizerChoice::for_session(history, entry).and_then(|summarizer| {
            let since = Some(self.installed.since);
            let shares = Installed::shares(Some(self.installed), &history.config);
            // Pauses are kept for each summarizer and caller, because a hook may have a login that the timer lacks.
            let route = format!("{} from a {:?}", summarizer.name(), self.caller).to_lowercase();
            let permit = &mut || {
                let reserved = self.reserve_model_call(history, &route);
                match &reserved {
                    Ok(()) => called_route = Some(route.clone()),
                    Err(refusal) => hit_daily_limit = refusal.is::<DailyLimitReached>(),
                }
                reserved
            };
            save::save(history, catalog, entry, SaveOptions { summarizer, is_final, since, shares, permit })
        });
        let mut error = match &outcome {
            Ok(saved) => saved.failure.clone(),
            Err(error) => Some(format!("{error:#}")),
        };
        let mut failures = 0;
        if let Some(cause) = &error {
            if let Some(route) = called_route
                && PERSISTENT_ERROR_WORDS.iter().any(|word| cause.to_lowercase().contains(word))
            {
                self.state.pauses.insert(route, (end_of_pause(history), cause.clone()));
            }
            tracing::error!("{id}: {cause}");
            failures = self.state.sessions.get(&id).map_or(0, |last| last.failures) + 1;
        } else {
            tracing::debug!("{id}: {}", if is_final { "saved" } else { "snapshot taken" });
        }
        if hit_daily_limit && outcome.is_ok() {
            error = None;
        }
        let attempt =
            Attempt { at: Time::now(), seen: entry.ended, turns: Some(entry.turns), is_final, failures, error };
        self.state.sessions.insert(id, attempt);
        if outcome.as_ref().is_ok_and(|saved| !saved.unchanged) {
            self.state.last_capture = Some(Time::now());
        }
        self.state.store(self.environment)?;
        Ok(outcome.is_ok())
    }

    /// Checks the limits, and counts a model call before it is made, so that a call that is killed counts too.
    fn reserve_model_call(&mut self, history: &History, route: &str) -> Result<()> {
        ensure!(self.is_archived, "no summarizer is started until the archive can be written");
        // A pause that ends later than a new one would dates from before the clock was set back, so it is dropped too.
        self.state.pauses.retain(|_, (until, _)| (Time::now()..=end_of_pause(history)).contains(until));
        if let Some((until, cause)) = self.state.pauses.get(route) {
            bail!("model calls are paused until {}, after: {cause}", until.local().format("%H:%M"));
        }
        let max_calls = history.config.capture.daily_calls;
        ensure!(self.state.calls_today() < max_calls, DailyLimitReached(max_calls));
        self.state.calls = (State::today(), self.state.calls_today() + 1);
        self.state.store(self.environment)
    }
}
