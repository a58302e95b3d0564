//! Checks that what `setup` installed still works.

use anyhow::Result;

use super::privacy::screen_text;
use super::{Check, archive};
use crate::features::capture::{self, State};
use crate::features::history::History;
use crate::features::present::human;
use crate::features::setup::{self, Installed, Scheduler, SetupPlan, TIMER, old_plugin_leftovers};
use crate::model::session::Time;
use crate::storage::memory;

const RERUN_SETUP: &str = "run `everywhere setup` again";
/// Sweeps count as stopped after this many intervals without one, but never in less than `MIN_SILENT_MINUTES`.
const MAX_MISSED_SWEEPS: i64 = 3;
const MIN_SILENT_MINUTES: i64 = 15;

/// Runs all the checks. Before `setup`, there are none.
pub fn check(history: &History) -> Result<Vec<Check>> {
    let environment = &history.environment;
    let Some(installed) = Installed::load(environment)? else { return Ok(Vec::new()) };
    let state = State::load(environment);
    let scheduler = Scheduler::find(environment);
    let mut checks =
        vec![hooks(history, &installed), timer(history, &installed, scheduler), sweeps(history, &installed, scheduler)];
    checks.extend(repo(history));
    checks.push(remote(history, &installed, &state));
    checks.extend(archive::check(history, &installed, &state));
    let shares = Installed::shares(Some(&installed), &history.config);
    checks.push(Check::passed("shares", if shares { "summaries and conversations" } else { "summaries only" }));
    checks.push(Check::passed("captured", state.last_capture.map_or("nothing yet".to_owned(), human::date)));
    let max_calls = history.config.capture.daily_calls;
    checks.push(Check::passed("calls", format!("{} of {max_calls} today", state.calls_today())));
    checks.push(match state.capture_error() {
        None => Check::passed("last error", "none"),
        Some(error) => {
            let log = environment.abbreviate(capture::log_file(environment));
            let fix = format!("fix that error; capture tries again, and {log} has more");
            Check::failed("last error", screen_text(history, error), fix)
        }
    });
    for leftover in old_plugin_leftovers(history) {
        let finding = format!("still has {}; `everywhere setup` replaces it", leftover.describe(environment));
        checks.push(Check::passed("old plugin", finding));
    }
    Ok(checks)
}

/// Names a missing file of the timer, or with `of_timer` false, of the agents' plugins. Our own program counts for
/// both.
fn missing_file(history: &History, installed: &Installed, of_timer: bool) -> Option<String> {
    let own = installed.files.iter().filter(|(_, file)| (file.owner == TIMER) == of_timer).map(|(path, _)| path);
    let missing = own.chain([&installed.program]).find(|path| !path.exists())?;
    Some(format!("{} is missing", history.environment.abbreviate(missing)))
}

fn hooks(history: &History, installed: &Installed) -> Check {
    if let Some(missing) = missing_file(history, installed, false) {
        return Check::failed("hooks", missing, RERUN_SETUP);
    }
    let mut owners: Vec<&str> = installed.files.values().map(|file| &*file.owner).filter(|it| *it != TIMER).collect();
    owners.sort_unstable();
    owners.dedup();
    let owners = if owners.is_empty() { "no agent".to_owned() } else { owners.join(", ") };
    let mut finding = format!("plugin or skills installed for {owners}");
    // This is not a fault, because sweeps cover such a store.
    for store in setup::stores_without_plugin(history, installed) {
        let root = history.environment.abbreviate(&store.root);
        finding += &format!("; not in {root}, where `everywhere setup` adds it");
    }
    Check::passed("hooks", finding)
}

fn timer(history: &History, installed: &Installed, scheduler: Option<Scheduler>) -> Check {
    if let Some(missing) = missing_file(history, installed, true) {
        return Check::failed("timer", missing, RERUN_SETUP);
    }
    match scheduler {
        Some(scheduler) if scheduler.is_running(&history.environment) => Check::passed("timer", "running"),
        Some(_) => Check::failed("timer", "not running", RERUN_SETUP),
        None => Check::passed("timer", format!("no scheduler; for cron: {}", SetupPlan::cron_line(history))),
    }
}

/// A timer that is loaded proves nothing, since its script may fail before our program starts.
fn sweeps(history: &History, installed: &Installed, scheduler: Option<Scheduler>) -> Check {
    let interval = i64::from(history.config.capture.sweep_minutes.max(1));
    let max_silent_millis = (interval * MAX_MISSED_SWEEPS).max(MIN_SILENT_MINUTES) * 60_000;
    // After the clock was set back, the next sweep corrects a time in the future. One that stays there is just as stale.
    let is_recent = |time: Time| (Time::now().millis() - time.millis()).abs() <= max_silent_millis;
    let fix = match scheduler {
        Some(_) => {
            format!("run `{}` to see whether it fails, and then {RERUN_SETUP}", SetupPlan::sweep_command(history))
        }
        None => format!("add this line with `crontab -e`, and check that cron runs: {}", SetupPlan::cron_line(history)),
    };
    match capture::last_sweep(&history.environment) {
        Some(time) if is_recent(time) => Check::passed("sweeps", format!("the last was at {}", human::date(time))),
        Some(time) => {
            let fix = format!("after sleep or a change of the clock, wait {interval} minutes; otherwise {fix}");
            Check::failed("sweeps", format!("none has run since {}", human::date(time)), fix)
        }
        None if scheduler.is_some() && is_recent(installed.since) => Check::passed("sweeps", "the first is due soon"),
        None => Check::failed("sweeps", "none has ever run", fix),
    }
}

fn repo(history: &History) -> Vec<Check> {
    let root = history.memory_root();
    let location = history.environment.abbreviate(&root);
    if git2::Repository::open(&root).is_err() {
        return vec![Check::failed("repo", format!("{location} is not a git repository"), RERUN_SETUP)];
    }
    let failed = |finding: &str, fix: &str| Check::failed("repo", screen_text(history, finding), fix);
    match memory::problems(&root) {
        Ok(problems) if problems.is_empty() => vec![Check::passed("repo", location)],
        Ok(problems) => problems.iter().map(|problem| failed(&problem.finding, &problem.fix)).collect(),
        Err(error) => vec![failed(&format!("{error:#}"), "fix that error, and run `everywhere sync`")],
    }
}

fn remote(history: &History, installed: &Installed, state: &State) -> Check {
    match (memory::unpushed(&history.memory_root()), &state.sync_error) {
        (None, _) if installed.has_remote => {
            Check::failed("remote", "it is gone", "run `everywhere setup --remote URL`")
        }
        (None, _) => Check::passed("remote", "none; `everywhere setup --remote URL` sets one"),
        (Some(_), Some(error)) => {
            Check::failed("remote", screen_text(history, error), "fix that error, and run `everywhere sync`")
        }
        (Some(commits), None) => Check::passed("remote", format!("{} not pushed", human::count(commits, "commit"))),
    }
}
