//! `setup` and `uninstall`: say what will change, ask, and do it.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use super::args::{Format, agent_names};
use super::output::{self, confirm};
use super::{is_interactive, refresh};
use crate::features::history::History;
use crate::features::present::human;
use crate::features::setup::{self, Installed, SetupPlan};
use crate::model::session::text;
use crate::platform::environment::Environment;
use crate::storage::memory;

const GITHUB_REPO: &str = "everywhere-memory";

#[derive(Args)]
pub struct Choices {
    /// Only for this agent; may be repeated
    #[arg(long, value_name = "AGENT", value_parser = agent_names(), ignore_case = true, value_delimiter = ',')]
    cli: Vec<String>,
    /// Go on without asking
    #[arg(long, short)]
    yes: bool,
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
}

impl Choices {
    fn agents(&self) -> Vec<String> {
        self.cli.iter().map(|name| name.to_lowercase()).collect()
    }

    /// Prints the plan. Returns whether to carry it out.
    fn approve(&self, lines: &[String]) -> Result<bool> {
        print_lines(lines)?;
        ensure!(self.dry_run || self.yes || confirm("Go on?")?, "nothing was changed; --yes goes on without asking");
        Ok(!self.dry_run)
    }
}

fn print_lines(lines: &[String]) -> Result<()> {
    output::print(Format::Table, &(), |out| {
        for line in lines {
            writeln!(out, "{}", text::strip_controls(line))?;
        }
        Ok(())
    })
}

fn tell_kept(environment: &Environment, kept: &[PathBuf]) {
    for path in kept {
        output::tell(&format!("{} is yours, and stays as it is.", environment.abbreviate(path)));
    }
}

pub fn setup(history: &History, choices: &Choices, remote: Option<&str>, share: bool) -> Result<()> {
    let environment = &history.environment;
    let root = history.memory_root();
    let is_refused = history.config.share_conversations == Some(false);
    ensure!(
        !(share && is_refused),
        "{} has `share_conversations = false`; change that line",
        environment.config_file().display()
    );
    let earlier = Installed::load(environment)?;
    let shares = share || Installed::shares(earlier.as_ref(), &history.config);
    let mut plan = SetupPlan::new(history, &choices.agents())?;
    let old_plugin_leftovers = setup::old_plugin_leftovers(history);
    let mut remote = remote.map(str::to_owned).or_else(|| memory::remote_url(&root));
    let mut lines = describe(history, &plan, remote.as_deref(), shares);
    lines.extend(
        old_plugin_leftovers
            .iter()
            .map(|it| format!("The old Everywhere plugin is here: setup removes {}.", it.describe(environment))),
    );
    if !choices.approve(&lines)? {
        return Ok(());
    }
    let may_ask = is_interactive() && !choices.yes;
    if remote.is_none() && may_ask && environment.program("gh").is_some() {
        let wanted =
            confirm(&format!("Sync through a private GitHub repo, {GITHUB_REPO}, made with `gh` if missing?"))?;
        if wanted {
            remote = Some(github_repo(environment)?);
        }
    }
    let question =
        "Share whole conversations too, redacted, so that other machines can read and continue them in full?";
    plan.shares = share || (may_ask && !shares && !is_refused && confirm(question)?);
    super::sync::offer_repair(history, choices.yes)?;
    for store in std::mem::take(&mut plan.other_stores) {
        if !may_ask || confirm(&format!("Add the plugin to {} too?", environment.abbreviate(&store.root)))? {
            plan.other_stores.push(store);
        }
    }
    super::sync::set_up_repo(history, remote.as_deref())?;
    let sessions = history.recovering(|| refresh::complete_catalog(history))?.top_level().count();
    if !old_plugin_leftovers.is_empty() && (choices.yes || confirm("Replace the old plugin?")?) {
        for leftover in old_plugin_leftovers.iter() {
            leftover.remove(environment)?;
        }
    }
    tell_kept(environment, &plan.carry_out(history)?);
    let mut lines =
        vec![format!("Set up, with {} indexed. Restart running agents.", human::count(sessions, "session"))];
    if let Some(installed) = Installed::load(environment)?.filter(|_| history.config.archive) {
        let failures = installed.archive(history)?.failures;
        let archive = history.archive();
        for error in failures.iter() {
            output::tell(&format!("Warning: not archived: {error:#}"));
        }
        lines.push(format!(
            "The archive takes {} in {}.",
            human::size(archive.bytes()),
            environment.abbreviate(&archive.root)
        ));
    }
    if plan.scheduler.is_none() {
        lines.push(format!("Add this with `crontab -e`:\n{}", SetupPlan::cron_line(history)));
    }
    if environment.program("everywhere").is_none() {
        lines.push("Put `everywhere` on your PATH, since the skills call it by that name.".to_owned());
    }
    print_lines(&lines)?;
    if may_ask {
        super::semantic::offer(history);
    }
    Ok(())
}

/// Lists what setup will do, for the user to approve.
fn describe(history: &History, plan: &SetupPlan, remote: Option<&str>, shares: bool) -> Vec<String> {
    let environment = &history.environment;
    let limits = &history.config.capture;
    let common_folder = |paths: Vec<&Path>| {
        let folder = paths.first()?.ancestors().find(|folder| paths.iter().all(|path| path.starts_with(folder)));
        Some(environment.abbreviate(folder?))
    };
    let found = plan.agents.iter().filter(|agent| setup::is_present(environment, **agent));
    let found = found.map(|agent| agent.profile().product).collect::<Vec<_>>().join(", ");
    let remote = remote.map(|url| format!("push them to {}", crate::model::redact::Redactor::default().text(url)));
    let mut lines = vec![
        format!("Agents found: {}.\n\nSetup will:", if found.is_empty() { "none" } else { &found }),
        format!(
            "- save {} of sessions to {}, and {}",
            if shares { "summaries and redacted conversations" } else { "summaries" },
            environment.abbreviate(history.memory_root()),
            remote.as_deref().unwrap_or("keep them on this machine (--remote URL syncs them)")
        ),
    ];
    if history.config.archive {
        let folder = environment.abbreviate(history.archive().root);
        let products: Vec<&str> = plan.agents.iter().map(|agent| agent.profile().product).collect();
        let whose = if products.len() == history.agents.len() {
            String::new()
        } else {
            format!(" of {}", products.join(" and "))
        };
        lines.push(format!(
            "- keep a compressed copy of every session{whose} in {folder}, which never leaves this machine"
        ));
    }
    for profile in plan.agents.iter().map(|agent| agent.profile()) {
        let folder = common_folder(plan.paths(Some(profile.name)));
        lines.extend(folder.map(|folder| format!("- add its plugin or skills for {} to {folder}", profile.product)));
    }
    for store in &plan.other_stores {
        let product = store.agent.profile().product;
        let folder = environment.abbreviate(&store.root);
        lines.push(format!("- add the plugin for {product} to {folder} too, which was its store in another shell"));
    }
    let timer: Vec<String> = plan.paths(None).into_iter().map(|path| environment.abbreviate(path)).collect();
    lines.push(match plan.scheduler {
        Some(_) => format!("- look for new turns every {} minutes: {}", limits.sweep_minutes, timer.join(", ")),
        None => format!("- write {} for cron, since there is no launchd or systemd user session", timer.join(", ")),
    });
    lines.push(match history.config.summarizer.trim().to_lowercase().as_str() {
        "offline" => "\nSummaries are made offline, and cost nothing.".to_owned(),
        name => format!(
            "\nFrom now on, summaries cost up to {} model calls a day of {} characters at most, through {}. The past {} \
             days are summarized offline.",
            limits.daily_calls,
            history.config.summarizer_input,
            if matches!(name, "auto" | "") { "your Claude Code or Codex account, each for its own sessions" } else { "your summarizer" },
            limits.days
        ),
    });
    lines.push(format!(
        "Recall shows any agent's sessions, redacted, to the agent that asks, and so to its vendor. `exclude` in {} keeps \
         folders out.",
        environment.abbreviate(environment.config_file())
    ));
    lines
}

/// Returns the URL of the user's memory repo on GitHub, which is created if it is missing.
fn github_repo(environment: &Environment) -> Result<String> {
    let gh = |arguments: &[&str]| setup::run(environment, "gh", arguments);
    let field = if gh(&["config", "get", "git_protocol"]).is_ok_and(|it| it == "ssh") { "sshUrl" } else { "url" };
    let url = || gh(&["repo", "view", GITHUB_REPO, "--json", field, "--jq", &format!(".{field}")]);
    url().or_else(|_| gh(&["repo", "create", GITHUB_REPO, "--private"]).and_then(|_| url()))
}

pub fn uninstall(environment: &Environment, choices: &Choices) -> Result<()> {
    let Some(installed) = Installed::load(environment)? else { return print_lines(&["Nothing is set up.".to_owned()]) };
    let only = choices.agents();
    let whose = if installed.is_emptied_by(&only) { "all".to_owned() } else { only.join(" and ") };
    let mut lines =
        vec![format!("This stops capturing {whose} sessions, and keeps the archive and the memory repo. It removes:")];
    lines.extend(installed.paths(&only).iter().map(|path| format!("- {}", environment.abbreviate(path))));
    if choices.approve(&lines)? {
        tell_kept(environment, &setup::uninstall(environment, installed, &only)?);
        print_lines(&["Removed. If you added a line to your crontab, it is still there.".to_owned()])?;
    }
    Ok(())
}
