//! Building the resume menu and the resume command. Both look at `PATH` and at directories, and may wait for an
//! agent's program to answer.

use std::path::{Path, PathBuf};

use crossbeam_channel::Receiver;
use ratatui::style::Style;

use crate::agents::{Agent, HandoffMode, NotResumable};
use crate::features::history::History;
use crate::features::present::human;
use crate::features::resume::{self, Deleted, Fit, Flags, Fork, LaunchPlan, ResumeOptions};
use crate::index::Entry;
use crate::model::session::Origin;
use crate::platform::process::quote;
use crate::ui::tui::event::{Event, ResumeAnswer, ResumeJob, ResumeTask};
use crate::ui::tui::menu::{Choice, Item, Menu};
use crate::ui::tui::styled::Styled;
use crate::ui::tui::theme::Theme;

pub fn serve(history: &History, jobs: &Receiver<ResumeJob>, tell: &mut dyn FnMut(Event)) {
    for job in jobs {
        let answer = match (job.catalog.require(job.id), &job.task) {
            (Ok(entry), ResumeTask::Menu { directory }) => {
                ResumeAnswer::Menu(menu(history, &job, entry, directory.as_deref()))
            }
            (Ok(entry), ResumeTask::Open { directory }) => {
                let wants_own_agent = job.target.is_none_or(|target| target.profile().name == entry.cli());
                match history.look_at_agents().open(entry.id) {
                    Some(live) if wants_own_agent => super::running::go_to(history, &job, entry, live),
                    _ => ResumeAnswer::Menu(menu(history, &job, entry, directory.as_deref())),
                }
            }
            (Ok(entry), ResumeTask::Rescue { directory }) => rescue_menu(history, &job, entry, directory.as_deref()),
            (Ok(entry), ResumeTask::Fork { directory, turn }) => {
                super::fork::menu(history, &job, entry, directory.as_deref(), *turn)
                    .map_or_else(|error| ResumeAnswer::Failed(format!("{error:#}")), ResumeAnswer::Menu)
            }
            (Ok(entry), ResumeTask::Command) => ResumeAnswer::Command(command(history, &job, entry)),
            (Err(error), _) => ResumeAnswer::Failed(format!("{error:#}")),
        };
        tell(Event::Resume { ticket: job.ticket, answer });
    }
}

/// Returns the agent's own command if that is enough to reopen the session, or else `everywhere resume`.
fn command(history: &History, job: &ResumeJob, entry: &Entry) -> String {
    let directory = resume::directory(history, &job.catalog, entry, None);
    let plan = directory.and_then(|directory| LaunchPlan::native(history, entry, &directory));
    match (plan, Flags::new(history, entry.agent, &[])) {
        (Ok(plan), Ok(flags)) if !plan.needs_preparing() => plan.with_arguments(&flags.arguments()).shell_line(),
        _ => format!("everywhere resume {}", job.id),
    }
}

/// Offers the agents, or if the directory cannot be used, other directories.
fn menu(history: &History, job: &ResumeJob, entry: &Entry, asked: Option<&Path>) -> Menu {
    // The demo's directories do not exist.
    if job.demo
        && let Some(project) = entry.about().project.as_deref()
    {
        return agent_menu(history, job, entry, Path::new(project));
    }
    match resume::directory(history, &job.catalog, entry, asked) {
        Ok(directory) => agent_menu(history, job, entry, &directory),
        Err(cause) => directory_menu(history, job, entry, &cause),
    }
}

/// Offers all but the session itself, which is the first item of the resume menu.
fn rescue_menu(history: &History, job: &ResumeJob, entry: &Entry, asked: Option<&Path>) -> ResumeAnswer {
    let mut menu = menu(history, job, entry, asked);
    if menu.items.iter().any(|item| matches!(item.choice, Some(Choice::ResumeIn { .. }))) {
        return ResumeAnswer::Menu(menu);
    }
    menu.items.remove(0);
    // A fork would meet the same limit.
    menu.items.retain(|item| !matches!(&item.choice, Some(Choice::Launch { options, .. }) if options.fork.is_some()));
    if !menu.has_choices() {
        return ResumeAnswer::Failed("No other agent is installed, and this one has no other store".to_owned());
    }
    menu.commands.remove(0);
    ResumeAnswer::Menu(Menu { commands: menu.commands, ..Menu::new("Continue elsewhere", menu.notes, menu.items) })
}

fn agent_menu(history: &History, job: &ResumeJob, entry: &Entry, directory: &Path) -> Menu {
    let environment = &history.environment;
    let theme = job.theme;
    let mut notes = vec![
        Styled::new(entry.title(), Style::new().bold()).cut(72),
        Styled::new(&format!("in {}", environment.abbreviate(directory)), theme.faint()),
    ];
    let notices = resume::running_notice(history, entry).into_iter().chain(resume::notices(entry, directory));
    notes.extend(notices.map(|notice| Styled::new(&notice, theme.warning())));

    notes.extend(
        Flags::new(history, entry.agent, &[]).err().map(|cause| Styled::new(&cause.to_string(), theme.warning())),
    );

    let item_with = |agent: &'static dyn Agent, detail: &str, options: ResumeOptions| Item {
        key: None,
        label: agent.profile().product.to_owned(),
        style: theme.agent(agent),
        detail: detail.to_owned(),
        choice: Some(Choice::Launch {
            id: entry.id,
            agent,
            directory: directory.to_owned(),
            options: Box::new(options),
        }),
    };
    let item = |agent: &'static dyn Agent, detail: &str| item_with(agent, detail, ResumeOptions::default());
    let own = match LaunchPlan::native(history, entry, directory) {
        Err(cause) if cause.is::<Deleted>() => item(entry.agent, "restored from the archive"),
        Err(cause) if cause.is::<NotResumable>() => {
            notes.push(warning(theme, &cause));
            item(entry.agent, "a copy of the session")
        }
        Err(cause) if !job.demo => {
            notes.push(warning(theme, &cause));
            // The session's own agent stays first, so that Enter twice never sends a session to another vendor.
            Item { choice: None, style: theme.faint(), ..item(entry.agent, "not available") }
        }
        _ => item(entry.agent, "the session itself"),
    };
    let is_available = own.choice.is_some();
    let mut items = vec![own];
    if is_available
        && !job.demo
        && let Some(budget) = resume::history_budget(history, entry.agent)
    {
        // Another machine's session is in no store here, and its first item leads to the current one.
        let current = entry.agent.folders(environment);
        for account in resume::accounts(history, entry.agent) {
            let is_offered = if entry.origin == Origin::Record {
                current.contains(&account.root)
            } else {
                account.has(history, entry)
            };
            if !is_offered {
                let label = format!("{} ({})", entry.agent.profile().product, account.name);
                let detail =
                    format!("in {}: {}", environment.abbreviate(&account.root), describe_handoff(job, entry, budget));
                let options = ResumeOptions { account: Some(account), fork: None };
                items.push(Item { label, ..item_with(entry.agent, &detail, options) });
            }
        }
    }
    for &agent in history.agents {
        if agent.profile().name != entry.cli()
            && (job.demo || resume::find_program(environment, agent).is_ok())
            && let Some(budget) = resume::history_budget(history, agent)
        {
            let mode = if matches!(agent.handoff(), Some(HandoffMode::Brief(_))) { "as a brief: " } else { "" };
            items.push(item(agent, &format!("{mode}{}", describe_handoff(job, entry, budget))));
        }
    }
    if items.len() > 1 {
        notes.push(Styled::new("Another agent gets a copy, without reasoning and secrets.", theme.faint()));
    }
    if is_available && entry.agent.handoff().is_some() {
        let options = ResumeOptions { account: None, fork: Some(Fork::AtEnd) };
        items.push(Item {
            label: "Fork".to_owned(),
            ..item_with(entry.agent, "a new session that branches off here", options)
        });
    }
    let is_target = |item: &Item| job.target.is_some_and(|target| target.profile().product == item.label);
    let selected = items.iter().position(is_target).unwrap_or_default();
    let commands = items.iter().map(|item| command_of(history, job, entry, item)).collect();
    Menu { selected, commands, ..Menu::new("Resume", notes, items) }
}

/// Returns the command that an item runs. A copy has no id yet, so an ellipsis stands for the arguments that name it.
pub(super) fn command_of(history: &History, job: &ResumeJob, entry: &Entry, item: &Item) -> Styled {
    let Some(Choice::Launch { agent, directory, options, .. }) = &item.choice else { return Styled::default() };
    let Ok(mut flags) = Flags::new(history, *agent, &[]) else { return Styled::default() };
    let stays = agent.profile().name == entry.cli() && options.account.is_none();
    let reopening = || LaunchPlan::native(history, entry, directory);
    let own_plan = match options.fork {
        None if stays => Some(reopening()),
        Some(Fork::AtEnd) if stays => reopening().map(LaunchPlan::forked).transpose(),
        _ => None,
    };
    let is_copy = own_plan.as_ref().is_none_or(|plan| plan.as_ref().is_err_and(|cause| cause.is::<NotResumable>()));
    if is_copy || options.fork.is_some() {
        flags = flags.restoring(history, &job.catalog, entry);
    }
    let mut words: Vec<String> = match own_plan {
        Some(Ok(plan)) => plan.command().into_iter().map(quote).collect(),
        _ => vec![agent.profile().program.to_owned(), "…".to_owned()],
    };
    words.extend(flags.arguments().iter().map(|argument| quote(argument)));
    Styled::new(&format!("$ {}", words.join(" ")), job.theme.accent())
}

/// Says what a hand-off would carry over within a budget of tokens.
fn describe_handoff(job: &ResumeJob, entry: &Entry, budget: usize) -> String {
    if entry.is_summary_only() {
        return "its summary and excerpts".to_owned();
    }
    let stats = entry.stats();
    let counts = format!("{}, {}", human::count(stats.prompts, "prompt"), human::count(stats.calls, "call"));
    let document = job.document.as_ref().filter(|document| document.entry.id == entry.id);
    match document.map(|document| Fit::new(&document.session.turns, budget).losses()) {
        None => format!("{counts}, as far as they fit"),
        Some(losses) if losses.is_empty() => format!("{counts}, in full"),
        Some(losses) => format!("{counts}; {losses}"),
    }
}

fn directory_menu(history: &History, job: &ResumeJob, entry: &Entry, cause: &anyhow::Error) -> Menu {
    let item = |(label, directory): (&str, PathBuf)| Item {
        label: label.to_owned(),
        detail: history.environment.abbreviate(&directory),
        choice: Some(Choice::ResumeIn { id: entry.id, directory }),
        ..Item::default()
    };
    let choices = resume::other_directories(&history.environment, &job.catalog, entry);
    Menu::new("Resume where?", vec![warning(job.theme, cause)], choices.into_iter().map(item).collect())
}

/// Turns an error into a sentence, with a capital and a full stop.
pub(super) fn warning(theme: Theme, cause: &anyhow::Error) -> Styled {
    let cause = cause.to_string();
    let (first, rest) = cause.split_at(cause.ceil_char_boundary(1));
    Styled::new(&format!("{}{rest}.", first.to_uppercase()), theme.warning())
}
