//! `resume`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use chrono::Local;
use clap::Args;
use serde::Serialize;

use super::args::{Output, agent_names};
use super::{NoSession, output, refresh, running};
use crate::agents::{self, Agent, NotResumable};
use crate::features::history::History;
use crate::features::present::human;
use crate::features::privacy::View;
use crate::features::resume::{self, Flags, Fork, LaunchPlan, NoDirectory, ResumeOptions};
use crate::features::semantic;
use crate::index::{Catalog, Entry};
use crate::model::project::Project;
use crate::model::redact;
use crate::model::session::{Origin, SessionId, text};
use crate::search::{Condition, Filter, Query};
use crate::ui::tui::{self, Chosen, Ending, Start};

#[derive(Args)]
pub struct ResumeArguments {
    /// A session's id, its agent's id for it, or the start of either [default: this project's latest session]
    id: Option<String>,
    /// Continue in this agent; naming the session's own reopens it
    #[arg(long, value_name = "AGENT", value_parser = agent_names(), ignore_case = true)]
    cli: Option<String>,
    /// Take the session that matches this query, or choose in the browser if several do
    #[arg(long, value_name = "QUERY", conflicts_with = "id", allow_hyphen_values = true)]
    filter: Option<String>,
    /// Continue in a copy in another account's store, given by its name or path
    #[arg(long, value_name = "NAME")]
    store: Option<String>,
    /// Branch off into a new session, and leave this one as it is
    #[arg(long)]
    fork: bool,
    /// With --fork, keep only what came before the prompt of this turn
    #[arg(long, value_name = "TURN", requires = "fork")]
    before: Option<usize>,
    /// Start the agent in this directory instead of the session's
    #[arg(long, value_name = "PATH")]
    dir: Option<PathBuf>,
    /// Do everything but start the agent, and print the command
    #[arg(long)]
    no_launch: bool,
    /// Open a session that is running already a second time, without asking
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    output: Output,
    /// Passed on to the agent
    #[arg(last = true, value_name = "AGENT ARGS")]
    agent_arguments: Vec<String>,
}

#[derive(Serialize)]
struct PlanOutput<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    native_id: Option<&'a str>,
    cli: &'a str,
    cwd: String,
    command: Vec<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    env: BTreeMap<&'a str, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unset: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stdin: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    brief: Option<String>,
}

pub fn run(history: &Arc<History>, arguments: &ResumeArguments) -> Result<()> {
    let target = arguments.cli.as_deref().and_then(|name| agents::named(history.agents, name));
    let can_choose = super::is_interactive() && !arguments.no_launch && !history.is_for_model;
    let (catalog, certain_id) = history.recovering(|| match (&arguments.id, &arguments.filter) {
        (Some(id), _) => refresh::lookup(history, id).map(|(catalog, id)| (catalog, Some(id))),
        (None, Some(query)) => best_match(history, query, can_choose),
        (None, None) => {
            let catalog = refresh::complete_catalog(history)?;
            let id = latest(&refresh::view_of(history, Arc::clone(&catalog))?, &Filter::default(), true)?;
            Ok((catalog, Some(id)))
        }
    })?;
    let mut chosen = match certain_id {
        None => {
            let start = Start {
                query: arguments.filter.as_deref().unwrap_or_default(),
                filter: Filter::default(),
                filter_label: String::new(),
                target,
                directory: arguments.dir.clone(),
                demo: false,
            };
            let Ending::Resume(chosen) = tui::browse(history, start)? else { return Ok(()) };
            chosen
        }
        Some(id) => choose(history, catalog, id, target, arguments)?,
    };
    // What was chosen in the browser's menu wins over the flags.
    if let Some(name) = arguments.store.as_deref().filter(|_| chosen.options.account.is_none()) {
        chosen.options.account = Some(resume::find_account(history, chosen.agent, name)?);
    }
    if arguments.fork {
        chosen.options.fork.get_or_insert(arguments.before.map_or(Fork::AtEnd, Fork::Before));
    }
    // The browser has asked already.
    let may_be_second_copy = certain_id.is_some() && !arguments.no_launch && !arguments.force && !arguments.fork;
    if may_be_second_copy
        && stays_in_store(history, &chosen, chosen.catalog.require(chosen.id)?)
        && !running::may_open(history, chosen.id, can_choose)?
    {
        return Ok(());
    }
    let plan = plan_with(history, &chosen, &arguments.agent_arguments, can_choose)?;
    if !arguments.no_launch {
        return Err(launch(plan, &chosen));
    }
    let mut command = plan.command();
    let mut line = plan.shell_line();
    if history.is_for_model {
        for secret in secret_arguments(history) {
            command = command.into_iter().map(|word| if word == secret { redact::MARK } else { word }).collect();
            line = line.replace(&*shlex::try_quote(secret)?, redact::MARK);
        }
    }
    let planned = PlanOutput {
        id: plan.id().map(|id| id.to_string()),
        native_id: plan.native_id.as_deref(),
        stdin: plan.input(),
        brief: plan.brief.as_ref().map(|path| path.to_string_lossy().into_owned()),
        cli: plan.agent.profile().name,
        cwd: plan.directory.to_string_lossy().into_owned(),
        command,
        env: plan.variables().iter().map(|(name, value)| (*name, value.to_string_lossy().into_owned())).collect(),
        unset: plan.unset_variables().to_vec(),
    };
    output::print(arguments.output.format, &planned, |out| writeln!(out, "{line}"))
}

/// Returns the arguments in `[resume.args]` that hold a secret. The flag before a value can show that it is one.
fn secret_arguments(history: &History) -> Vec<&str> {
    let mut secrets = Vec::new();
    for arguments in history.config.resume.args.values() {
        let mut redactor = redact::Redactor::default();
        let line = arguments.join(" ");
        let redacted = redactor.text(&line);
        secrets.extend(arguments.iter().map(String::as_str).filter(|argument| !redacted.contains(argument)));
    }
    secrets
}

/// Decides which agent and directory a session is resumed in.
fn choose(
    history: &History,
    catalog: Arc<Catalog>,
    id: SessionId,
    target: Option<&'static dyn Agent>,
    arguments: &ResumeArguments,
) -> Result<Chosen> {
    let named = catalog.require(id)?;
    // A sub-agent cannot be reopened, but the session that it worked for can.
    let is_own_agent = target.is_none_or(|agent| agent.profile().name == named.cli());
    let entry = if is_own_agent && arguments.before.is_none() { &catalog[named.root] } else { named };
    let agent = target.unwrap_or(entry.agent);
    resume::find_program(&history.environment, agent)?;
    let directory =
        resume::directory(history, &catalog, entry, arguments.dir.as_deref()).or_else(|error| {
            match error.downcast_ref() {
                Some(cause) => ask_for_directory(history, &catalog, entry, cause),
                None => Err(error),
            }
        })?;
    if let Some(notice) = resume::running_notice(history, entry) {
        output::tell(&notice);
    }
    let id = entry.id;
    Ok(Chosen { catalog, id, agent, directory, options: ResumeOptions::default() })
}

/// Does everything but start the agent, for a choice that was made in the browser.
pub fn plan(history: &History, chosen: &Chosen) -> Result<LaunchPlan> {
    plan_with(history, chosen, &[], true)
}

/// Reopens or forks the session in its own agent if it can, or else makes a copy. `typed` are arguments for the agent.
fn plan_with(history: &History, chosen: &Chosen, typed: &[String], can_ask: bool) -> Result<LaunchPlan> {
    let entry = chosen.catalog.require(chosen.id)?;
    let flags = Flags::new(history, chosen.agent, typed)?;
    let plan = match reopen(history, chosen, entry)? {
        Some(plan) if chosen.options.fork.is_none() => return Ok(plan.with_arguments(&flags.arguments())),
        Some(fork) => fork,
        None => hand_off(history, chosen, entry)?,
    };
    let mut flags = flags.restoring(history, &chosen.catalog, entry);
    let product = chosen.agent.profile().product;
    if let Some(restored) = flags.restored() {
        output::tell(&format!("{product} starts with `{restored}`, as it last ran in this conversation."));
    }
    if let Some(withheld) = flags.withheld() {
        let fact = format!("{product} last ran with `{withheld}`, which skips permissions.");
        if !can_ask {
            output::tell(&format!("{fact} That is not restored; add `-- {withheld}` to have it."));
        } else if output::confirm(&format!("{fact} Do so again?"))? {
            flags.allow_withheld();
        }
    }
    Ok(plan.with_arguments(&flags.arguments()))
}

/// Whether the session's own agent and store were chosen.
fn stays_in_store(history: &History, chosen: &Chosen, entry: &Entry) -> bool {
    chosen.agent.profile().name == entry.cli()
        && chosen.options.account.as_ref().is_none_or(|account| account.has(history, entry))
}

/// Returns `None` if the agent cannot do what was chosen with the session itself, and so needs a copy.
fn reopen(history: &History, chosen: &Chosen, entry: &Entry) -> Result<Option<LaunchPlan>> {
    let Chosen { catalog, agent, directory, options, .. } = chosen;
    if !stays_in_store(history, chosen, entry) || matches!(options.fork, Some(Fork::Before(_))) {
        return Ok(None);
    }
    let (plan, is_restored) = match resume::reopen(history, catalog, entry, directory) {
        Err(cause) if cause.is::<NotResumable>() => {
            output::tell(&format!("Note: {cause}, so it gets a copy."));
            return Ok(None);
        }
        reopened => reopened?,
    };
    if is_restored {
        output::tell(&format!("Restored from the archive what {} had deleted.", agent.profile().product));
    }
    let plan = if options.fork.is_some() { plan.forked() } else { Some(plan) };
    if let Some(advice) = plan.as_ref().and_then(LaunchPlan::advice) {
        output::tell(advice);
    }
    Ok(plan)
}

/// Writes a copy of the session for the chosen agent, and tells the user what it holds.
fn hand_off(history: &History, chosen: &Chosen, entry: &Entry) -> Result<LaunchPlan> {
    let Chosen { catalog, agent, directory, options, .. } = chosen;
    let from = entry.agent.profile().product;
    let to = agent.profile().product;
    let machine = entry.machine().map(|name| format!(" on {}", text::one_line(name, 40))).unwrap_or_default();
    let store = options.account.as_ref().map(|account| history.environment.abbreviate(&account.root));
    let store = store.map(|root| format!(" in {root}")).unwrap_or_default();
    let title = text::one_line(refresh::view_of(history, Arc::clone(catalog))?.entry(entry).title(), 60);
    if options.fork.is_some() {
        output::tell(&format!(
            "Forking \"{title}\"{machine} into a new session of {to}{store}. Files stay as they are now."
        ));
    } else {
        output::tell(&format!("Handing \"{title}\" from {from}{machine} to {to}{store}."));
    }
    for notice in resume::notices(entry, directory).iter() {
        output::tell(notice);
    }
    let (plan, carried) = resume::hand_off(history, catalog, entry, *agent, directory, options)?;
    let secrets = if carried.secrets > 0 {
        format!(", with {} redacted", human::count(carried.secrets, "secret"))
    } else {
        String::new()
    };
    output::tell(&format!(
        "Carried over {} and {}{secrets}.",
        human::count(carried.prompts, "prompt"),
        human::count(carried.calls, "tool call")
    ));
    if carried.is_reused {
        output::tell("The same copy was made before and never used, so that one is opened.");
    }
    if let Some(unfinished) = carried.unfinished {
        output::tell(&unfinished.for_user());
    }
    if carried.is_excluded {
        output::tell("This session is under `exclude`, so the new one is never saved or recalled either.");
    }
    if !carried.losses.is_empty() {
        output::tell(&format!("To fit its window: {}.", carried.losses));
    }
    if let Some(brief) = &plan.brief {
        output::tell(&format!("{to} is asked to read them from {}.", history.environment.abbreviate(brief)));
    }
    if let Some(advice) = plan.advice() {
        output::tell(advice);
    }
    Ok(plan)
}

/// Returns only if the agent cannot be started.
pub fn launch(plan: LaunchPlan, chosen: &Chosen) -> anyhow::Error {
    let written = plan.id().is_some_and(|id| id != chosen.id).then(|| plan.shell_line());
    match (plan.launch(), written) {
        (error, Some(line)) => anyhow!("{error:#}\nThe new session was written all the same. To resume it:\n  {line}"),
        (error, None) => error,
    }
}

fn ask_for_directory(history: &History, catalog: &Catalog, entry: &Entry, cause: &NoDirectory) -> Result<PathBuf> {
    let mut choices = resume::other_directories(&history.environment, catalog, entry);
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        let ways: String =
            choices.iter().map(|(what, path)| format!("\n  --dir {}  ({what})", path.display())).collect();
        bail!("{cause}; name another:{ways}");
    }
    let lines: String =
        (1..).zip(&choices).map(|(number, (what, path))| format!("\n  {number}  {what}, {}", path.display())).collect();
    output::tell(&format!("Warning: {cause}. Go on in:{lines}\nType a number, or just Enter to stop."));
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    match answer.trim().parse::<usize>() {
        Ok(number) if (1..=choices.len()).contains(&number) => Ok(choices.swap_remove(number - 1).1),
        _ => bail!("nothing was resumed; --dir names any other directory"),
    }
}

/// Finds the session for `--filter`, or returns `None` if the user should choose in the browser. Where nobody can
/// choose, a weak match or a match of a corrected query is an error.
fn best_match(history: &History, text: &str, can_choose: bool) -> Result<(Arc<Catalog>, Option<SessionId>)> {
    let catalog = refresh::complete_catalog(history)?;
    let mut query = Query::parse(text, history.agents, &history.environment, Local::now);
    let mut doubts: Vec<String> = query.unfinished.iter().map(|key| format!("{key}: has no value")).collect();
    let view = refresh::view_of(history, Arc::clone(&catalog))?;
    // A model that cannot be used is no reason to doubt a match by words.
    if let Some(note) = semantic::add_meaning(history, view.catalog(), &mut query) {
        output::tell(&format!("Note: {note}."));
    }
    let results = view.find(&query, 2)?;
    let is_weak = results.found.first().is_some_and(|best| best.is_weak);
    // A weak match is no rival to a good one.
    let rivals = results.found.iter().filter(|found| found.is_weak == is_weak);
    let ids: Vec<SessionId> = rivals.map(|found| view.catalog()[found.entry].id).collect();
    doubts.extend(results.remarks);
    if is_weak {
        doubts.push("there are only weak matches".to_owned());
    }
    if ids.is_empty() || (!doubts.is_empty() && !can_choose) {
        for doubt in &doubts {
            output::tell(&format!("Note: {doubt}."));
        }
        let rest = if ids.is_empty() { "" } else { " as it was typed; change the query, or name a session by its id" };
        bail!(NoSession(format!("no session matches {text:?}{rest}")));
    }
    let is_sure = !can_choose || (ids.len() == 1 && doubts.is_empty());
    Ok((catalog, is_sure.then_some(ids[0])))
}

/// This project's latest session. A copy that was never used counts only if there is nothing else, and so does a
/// headless run that is not part of a chain.
pub fn latest(view: &View, filter: &Filter, with_records: bool) -> Result<SessionId> {
    let environment = view.environment();
    let mut filter = filter.clone();
    if !filter.names_project() {
        filter.require(vec![Condition::Project(Project::containing(&environment.cwd, environment))]);
    }
    let here = view.list(&filter, true)?.0.into_iter().filter(|entry| with_records || entry.origin != Origin::Record);
    let latest = here
        .filter(|entry| !filter.hides(entry))
        .min_by_key(|entry| (resume::is_unused_copy(view.catalog(), entry), entry.headless && entry.parent.is_none()));
    let Some(latest) = latest else {
        super::project::tell_missed(view, &filter);
        let folder = environment.abbreviate(&environment.cwd);
        bail!(NoSession(format!("there is no session of the project at {folder}; `everywhere` shows all")));
    };
    Ok(latest.id)
}
