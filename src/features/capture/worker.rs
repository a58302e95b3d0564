//! Deciding which sessions are due, and saving them within the limits.

use std::fs::{self, File};
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::jobs::{self, Job};
use super::state::{Attempt, State};
use super::{lock, log};
use crate::agents::AgentStore;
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
const SETTLE: Duration = Duration::from_millis(300);
/// In a summarizer's complaint, these mean that the next call would fail too.
const LASTING: [&str; 11] =
    ["limit", "quota", "credit", "billing", "logged in", "login", "log in", "auth", "api key", "401", "429"];

/// The user's own limit, which is no fault.
#[derive(Debug, thiserror::Error)]
#[error("today's {0} model calls are used up (`capture.daily_calls`)")]
struct UsedUp(usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// Serves only the jobs, since its variables are one agent's.
    Hook,
    Timer,
}

/// Does nothing before `setup`, or while another worker runs. Failures go to the log and to the [`State`].
pub fn work(environment: &Environment, caller: Caller) -> Result<()> {
    let Some(mut installed) = Installed::load(environment)? else { return Ok(()) };
    installed.follow_clock(environment)?;
    let lock = lock::open(environment)?;
    // A hook that finds the lock taken leaves its job to the holder, who looks again after letting go.
    while lock.try_lock().is_ok() {
        let (jobs, state) = (jobs::waiting(environment), State::load(environment));
        if jobs.iter().any(|job| !job.has_ended) {
            std::thread::sleep(SETTLE);
        }
        let mut worker = Worker {
            environment,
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
        if jobs::waiting(environment).iter().all(|job| jobs.iter().any(|old| old.path == job.path)) {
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
    installed: &'a Installed,
    lock: &'a File,
    caller: Caller,
    state: State,
    /// Until then no agent is started, since that can set off its clean-up.
    is_archived: bool,
}

impl Worker<'_> {
    fn run(&mut self, jobs: &[Job]) -> Result<()> {
        self.show_progress()?;
        let hook_stores: Vec<AgentStore> = jobs.iter().map(|job| job.store.clone()).collect();
        let mut history = match History::open(self.environment.clone()) {
            Ok(history) => history,
            Err(error) => {
                // The error may be a mistyped `exclude`, so nothing is summarized or synced. Copies stay on this machine.
                let is_captured = |agent: &str| self.installed.captures(agent);
                let outcome = History::back_up_despite_errors(self.environment, hook_stores, is_captured);
                self.record_archiving(outcome);
                return Err(error);
            }
        };
        history.folders.extend(hook_stores);
        self.archive(&history);
        history.tombstones().understood()?;
        let catalog = history.complete_catalog()?;
        self.remember_worktrees(&history, &catalog);
        let oldest = Time::now().plus_millis(-i64::from(history.config.capture.days) * DAY);
        self.state.sessions.retain(|_, attempt| attempt.seen >= Some(oldest));
        self.state.skipped.retain(|id, _| SessionId::parse(id).is_some_and(|id| catalog.entry(id).is_some()));
        let skipped: Vec<SessionId> = self.state.skipped.keys().filter_map(|id| SessionId::parse(id)).collect();
        let mut unsaved = Vec::new();
        for entry in catalog.top_level() {
            let asked = jobs.iter().filter(|job| job.session == entry.id).map(|job| job.has_ended).max();
            let is_swept = entry.ended >= Some(oldest) || skipped.contains(&entry.id);
            let is_in_view = asked.is_some() || (self.caller == Caller::Timer && is_swept);
            if is_in_view && !self.capture(&history, &catalog, entry, asked == Some(true))? {
                unsaved.push(entry.id);
            }
        }
        let root = history.memory_root();
        let is_time = self.caller == Caller::Timer || jobs.iter().any(|job| job.has_ended);
        if is_time && memory::has_remote(&root) {
            let synced = sync::unattended(&history).map_err(|error| format!("{error:#}"));
            log(self.environment, synced.is_err(), &synced.as_ref().map_or_else(String::clone, |it| it.to_string()));
            self.state.sync_error = synced.err();
        }
        jobs.iter().filter(|job| !unsaved.contains(&job.session)).for_each(|job| _ = fs::remove_file(&job.path));
        resume::remove_old_briefs(self.environment);
        memory::pack(self.environment, &root)
    }

    /// Lets `doctor` see that sweeps are running, also during a long one.
    fn show_progress(&self) -> Result<()> {
        if self.caller == Caller::Timer { lock::record_sweep(self.lock) } else { Ok(()) }
    }

    /// Once a day, a sweep also reads all copies back, since damage can be repaired only while the agent has the original.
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
            Ok(kept) => {
                kept.damaged.iter().for_each(|damage| log(self.environment, true, &damage.to_string()));
                kept.failure_summary()
            }
            Err(error) => Some(format!("{error:#}")),
        };
        self.state.archive_error.iter().for_each(|error| log(self.environment, true, error));
    }

    /// A folder may be added to `exclude` after its worktrees have been removed, so they are recorded while they exist.
    fn remember_worktrees(&self, history: &History, catalog: &Catalog) {
        // If `exclude` has entries, refreshing the index has just done this.
        if history.exclusions.is_empty()
            && let Err(error) = history.exclusions.survey(catalog)
        {
            log(self.environment, true, &format!("{error:#}"));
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
                    log(self.environment, true, &reason);
                }
                self.state.skipped.insert(id, reason);
                Ok(false)
            }
            (None, Some(is_final)) => self.save(history, catalog, entry, is_final),
        }
    }

    fn is_wanted(&self, history: &History, entry: &Entry) -> bool {
        let (limits, about) = (&history.config.capture, entry.about());
        about.origin != Origin::Record
            // An offline summary would be no better than the one that it has.
            && (entry.ended >= Some(self.installed.since) || entry.record.is_none())
            && self.installed.captures(entry.cli())
            && entry.stats().prompts >= limits.min_prompts
            && entry.turns > about.inherited.turns
            && (limits.headless || !about.headless)
    }

    /// `Some` if it is to be saved now, with whether finally.
    fn due(&self, history: &History, entry: &Entry, has_ended: bool) -> Option<bool> {
        let limits = &history.config.capture;
        // After a clock was set back, waiting for it to catch up could take long.
        let is_past = |time: Time, minutes: i64| (Time::now().millis() - time.millis()).abs() >= minutes * MINUTE;
        let is_final = has_ended || entry.ended.is_none_or(|ended| is_past(ended, limits.idle_minutes.into()));
        let Some(last) = self.state.sessions.get(&entry.id.to_string()) else { return Some(is_final) };
        let has_grown = last.seen != entry.ended || last.turns.is_some_and(|turns| turns != entry.turns);
        let wait = i64::from(limits.snapshot_minutes) << last.failures.saturating_sub(1).min(5);
        let is_due = has_ended
            || (is_final && (has_grown || !last.is_final))
            || ((has_grown || last.failures > 0) && is_past(last.at, wait));
        is_due.then_some(is_final)
    }

    /// Returns whether a record was written, with a new summary or not.
    fn save(&mut self, history: &History, catalog: &Catalog, entry: &Entry, is_final: bool) -> Result<bool> {
        self.show_progress()?;
        let (id, mut was_asked, mut is_used_up) = (entry.id.to_string(), None, false);
        let outcome = SummarizerChoice::for_session(history, entry).and_then(|summarizer| {
            let (since, shares) =
                (Some(self.installed.since), Installed::shares(Some(self.installed), &history.config));
            // A login that a timer lacks, a hook may have.
            let route = format!("{} from a {:?}", summarizer.name(), self.caller).to_lowercase();
            let permit = &mut || {
                let spent = self.spend(history, &route).inspect_err(|refusal| is_used_up = refusal.is::<UsedUp>());
                spent.map(|()| was_asked = Some(route.clone()))
            };
            save::save(history, catalog, entry, SaveOptions { summarizer, is_final, since, shares, permit })
        });
        let error = outcome.as_ref().map_or_else(|error| Some(format!("{error:#}")), |saving| saving.failure.clone());
        if let Some((route, cause)) = was_asked.clone().zip(error.clone())
            && LASTING.iter().any(|word| cause.to_lowercase().contains(word))
        {
            self.state.pauses.insert(route, (end_of_pause(history), cause));
        }
        let said = error.as_deref().unwrap_or(if is_final { "saved" } else { "snapshot taken" });
        log(self.environment, error.is_some(), &format!("{id}: {said}"));
        let failures = error.as_ref().map_or(0, |_| self.state.sessions.get(&id).map_or(0, |last| last.failures) + 1);
        let error = error.filter(|_| !is_used_up || outcome.is_err());
        let (seen, turns) = (entry.ended, Some(entry.turns));
        self.state.sessions.insert(id, Attempt { at: Time::now(), seen, turns, is_final, failures, error });
        if outcome.as_ref().is_ok_and(|saving| !saving.unchanged) {
            self.state.last_capture = Some(Time::now());
        }
        self.state.store(self.environment).map(|()| outcome.is_ok())
    }

    /// Counts a model call before it is made, so that one that is killed counts too.
    fn spend(&mut self, history: &History, route: &str) -> Result<()> {
        ensure!(self.is_archived, "no summarizer is started until the archive can be written");
        // One that ends later than a new one would is from before the clock was set back.
        self.state.pauses.retain(|_, (until, _)| (Time::now()..=end_of_pause(history)).contains(until));
        if let Some((until, cause)) = self.state.pauses.get(route) {
            bail!("model calls are paused until {}, after: {cause}", until.local().format("%H:%M"));
        }
        let most = history.config.capture.daily_calls;
        ensure!(self.state.calls_today() < most, UsedUp(most));
        self.state.calls = (State::today(), self.state.calls_today() + 1);
        self.state.store(self.environment)
    }
}
