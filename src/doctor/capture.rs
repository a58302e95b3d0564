//! Whether what was set up still works.

use anyhow::Result;

use crate::capture::{self, State};
use crate::history::History;
use crate::memory;
use crate::present::human;
use crate::setup::{Installed, Plan, Scheduler, TIMER, remnants};

const AGAIN: &str = "run `everywhere setup` again";

pub struct Check {
    pub name: &'static str,
    pub finding: String,
    /// What to do, if it is a fault.
    pub fix: Option<String>,
}

/// Empty before `setup`.
pub fn check(history: &History) -> Result<Vec<Check>> {
    let (environment, root) = (&history.environment, history.memory_root());
    let Some(installed) = Installed::load(environment)? else { return Ok(Vec::new()) };
    let (state, mut checks) = (State::load(environment), Vec::new());
    let mut add = |name, finding: Result<String, (String, &str)>| {
        let (finding, fix) = finding.map_or_else(|(fault, fix)| (fault, Some(fix.to_owned())), |fine| (fine, None));
        checks.push(Check { name, finding, fix });
    };
    let missing = |of_timer: bool| {
        let lost = installed.files.iter().find(|(path, file)| (file.owner == TIMER) == of_timer && !path.exists());
        let program = Some(&installed.program).filter(|program| !program.exists());
        let lost = lost.map(|(path, _)| path).or(program);
        lost.map_or(Ok(()), |path| Err((format!("{} is missing", environment.abbreviate(path)), AGAIN)))
    };
    let mut owners: Vec<&str> = installed.files.values().map(|file| &*file.owner).filter(|it| *it != TIMER).collect();
    owners.dedup();
    let owners = if owners.is_empty() { "no agent".to_owned() } else { owners.join(", ") };
    add("hooks", missing(false).map(|()| format!("plugin or skills installed for {owners}")));
    let timer = || match Scheduler::find(environment) {
        Some(scheduler) if scheduler.is_running(environment) => Ok("running".to_owned()),
        Some(_) => Err(("not running".to_owned(), AGAIN)),
        None => Ok(format!("no scheduler; for cron: {}", Plan::cron_line(history))),
    };
    add("timer", missing(true).and_then(|()| timer()));
    let place = environment.abbreviate(&root);
    add(
        "repo",
        git2::Repository::open(&root).map(|_| place.clone()).map_err(|_| (format!("{place} is no repo"), AGAIN)),
    );
    let remote = memory::unpushed(&root).map(|commits| format!("{} not pushed", human::count(commits, "commit")));
    let remote = match (state.sync_error.clone(), remote) {
        (_, None) if installed.has_remote => Err(("it is gone".to_owned(), "run `everywhere setup --remote URL`")),
        (_, None) => Ok("none; `everywhere setup --remote URL` sets one".to_owned()),
        (Some(error), _) => Err((error, "mend that, and run `everywhere sync`")),
        (None, Some(standing)) => Ok(standing),
    };
    add("remote", remote);
    let archive = history.archive();
    let size = || format!("{} in {}", human::size(archive.bytes()), environment.abbreviate(&archive.root));
    let kept = if history.config.archive { size() } else { "off, by `archive` in the config file".to_owned() };
    add(
        "archive",
        state.archive_error.clone().map_or(Ok(kept), |error| Err((error, "mend that; each sweep tries again"))),
    );
    let shares = Installed::shares(Some(&installed), &history.config);
    add("shares", Ok(if shares { "summaries and conversations" } else { "summaries only" }.to_owned()));
    add("captured", Ok(state.last_capture.map_or("nothing yet".to_owned(), human::date)));
    let (calls, most) = (state.calls_today(), history.config.capture.daily_calls);
    add("calls", Ok(format!("{calls} of {most} today")));
    let fix = format!(
        "mend that; it is tried again, and {} has more",
        environment.abbreviate(capture::log_file(environment))
    );
    add("last error", state.capture_error().map_or(Ok("none".to_owned()), |error| Err((error.to_owned(), &*fix))));
    for remnant in remnants(history) {
        add("old plugin", Ok(format!("still has {}; `everywhere setup` replaces it", remnant.describe(environment))));
    }
    Ok(checks)
}
