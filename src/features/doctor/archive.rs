//! Checks that the archive has an intact copy of every session.

use super::Check;
use super::privacy::screen_text;
use crate::features::capture::State;
use crate::features::history::History;
use crate::features::present::human;
use crate::features::setup::Installed;

/// The most damaged copies that are named one by one.
const MAX_DAMAGED_SHOWN: usize = 10;
const TRY_AGAIN: &str = "fix that error; each sweep tries again";

/// Reads every copy back. Whatever is damaged or missing is copied again at once, while the agent still has it.
pub(super) fn check(history: &History, installed: &Installed, state: &State) -> Vec<Check> {
    if !history.config.archive {
        return vec![Check::passed("archive", "off, by `archive` in the config file")];
    }
    let report = match history.verify_copies(|agent| installed.captures(agent)) {
        Ok(report) => report,
        Err(error) => return vec![Check::failed("archive", format!("{error:#}"), TRY_AGAIN)],
    };
    // A timer may lack a permission that this shell has, so its failure counts even if this run had none.
    let mut checks = vec![match report.failure_summary().or_else(|| state.archive_error.clone()) {
        Some(error) => Check::failed("archive", screen_text(history, &error), TRY_AGAIN),
        None => Check::passed("archive", describe(history, installed)),
    }];
    if report.repaired > 0 {
        let sessions = human::count(report.repaired, "session");
        checks.push(Check::passed("archive", format!("found damaged or missing chunks, and copied {sessions} again")));
    }
    let fix = "the agent no longer has that data, so restore the archive from a backup; otherwise save what \
               `everywhere session show` still prints, and delete that .json file to give the copy up";
    for damage in report.damaged.iter().take(MAX_DAMAGED_SHOWN) {
        checks.push(Check::failed("archive", screen_text(history, &damage.to_string()), fix));
    }
    if report.damaged.len() > MAX_DAMAGED_SHOWN {
        let finding = format!("and {} more", report.damaged.len() - MAX_DAMAGED_SHOWN);
        checks.push(Check::failed("archive", finding, "run `everywhere doctor` again after those"));
    }
    checks
}

fn describe(history: &History, installed: &Installed) -> String {
    let archive = history.archive();
    let size = format!("{} in {}", human::size(archive.bytes()), history.environment.abbreviate(&archive.root));
    let (chosen, others): (Vec<&str>, Vec<&str>) =
        history.agents.iter().map(|agent| agent.profile().name).partition(|name| installed.captures(name));
    if others.is_empty() {
        size
    } else {
        format!("{size}, only for {}; `everywhere setup` adds the rest", chosen.join(", "))
    }
}
