//! The resume menu. It looks at `PATH` and at directories, so it is made outside the [`App`].

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::agents::{Agent, HandoffMode, NotResumable};
use crate::features::history::History;
use crate::features::present::human;
use crate::features::resume::{self, Deleted, Fit, LaunchPlan};
use crate::index::Entry;
use anyhow::Result;
use ratatui::style::Style;

use super::app::App;
use super::event::{Event, ResumeStep, Status};
use super::menu::{Choice, Item, Menu};
use super::styled::Styled;
use super::{Chosen, clipboard};

pub fn carry_out(history: &History, app: &App, step: ResumeStep) -> Event {
    let catalog = &app.list.results.catalog;
    let entry = |id| catalog.require(id);
    let attempt = || -> Result<Event> {
        Ok(match step {
            ResumeStep::Offer { id, directory } => Event::Menu(offer(history, app, entry(id)?, directory.as_deref())),
            ResumeStep::Start { .. } if app.setup.demo => {
                Event::Status(Status::Done("With a real session, the agent would start now".into()))
            }
            ResumeStep::Start { id, agent, directory } => {
                Event::Chosen(Chosen { catalog: Arc::clone(catalog), id, agent, directory })
            }
            ResumeStep::CopyCommand(id) => {
                let entry = entry(id)?;
                let plan = resume::directory(history, catalog, entry, None)
                    .and_then(|own| LaunchPlan::native(history, entry, &own));
                let line = plan.ok().filter(|plan| !plan.needs_preparing()).map(|plan| plan.shell_line());
                clipboard::copy(
                    &history.environment,
                    "resume command",
                    &line.unwrap_or_else(|| format!("everywhere resume {id}")),
                )
            }
        })
    };
    attempt().unwrap_or_else(|error| Event::Status(Status::Problem(format!("{error:#}"))))
}

fn warning(app: &App, cause: &anyhow::Error) -> Styled {
    let cause = cause.to_string();
    let mut characters = cause.chars();
    let sentence: String =
        characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).chain(['.']).collect();
    Styled::new(&sentence, app.setup.theme.warning())
}

fn offer(history: &History, app: &App, entry: &Entry, asked: Option<&Path>) -> Menu {
    let (environment, theme, demo) = (&history.environment, app.setup.theme, app.setup.demo);
    let pretended = entry.about().project.as_deref().map(PathBuf::from).filter(|_| demo);
    let directory = match pretended.map_or_else(
        || resume::directory(history, &app.list.results.catalog, entry, asked.or(app.setup.directory.as_deref())),
        Ok,
    ) {
        Ok(directory) => directory,
        Err(cause) => return offer_directories(history, app, entry, &cause),
    };
    let place = Styled::new(&format!("in {}", environment.abbreviate(&directory)), theme.faint());
    let mut notes = vec![Styled::new(entry.title(), Style::new().bold()).cut(72), place];
    let notices = resume::running_notice(history, entry).into_iter().chain(resume::notices(entry, &directory));
    notes.extend(notices.map(|notice| Styled::new(&notice, theme.warning())));
    let item = |agent: &'static dyn Agent, detail: String| {
        let choice = Some(Choice::Resume(ResumeStep::Start { id: entry.id, agent, directory: directory.clone() }));
        Item { label: agent.profile().product.to_owned(), style: theme.agent(agent), detail, choice, key: None }
    };
    let own = item(entry.agent, "the session itself".to_owned());
    let mut items = match LaunchPlan::native(history, entry, &directory) {
        Err(cause) if cause.is::<Deleted>() => vec![Item { detail: "restored from the archive".to_owned(), ..own }],
        Err(cause) if cause.is::<NotResumable>() => {
            notes.push(warning(app, &cause));
            vec![Item { detail: "a copy of the session".to_owned(), ..own }]
        }
        Err(cause) if !demo => {
            notes.push(warning(app, &cause));
            // It stays first, so that Enter twice never sends a session to another vendor.
            vec![Item { choice: None, style: theme.faint(), detail: "not available".to_owned(), ..own }]
        }
        _ => vec![own],
    };
    let others = history.agents.iter().filter(|agent| agent.profile().name != entry.cli());
    let others = others.filter(|agent| demo || resume::installed(environment, **agent).is_ok());
    items.extend(others.filter_map(|&agent| {
        let how = if matches!(agent.handoff(), Some(HandoffMode::Brief(_))) { "as a brief: " } else { "" };
        Some(item(agent, format!("{how}{}", carried(app, entry, resume::history_budget(history, agent)?))))
    }));
    let is_asked_for = |item: &Item| app.setup.target.is_some_and(|target| target.profile().product == item.label);
    let selected = items.iter().position(is_asked_for).unwrap_or_default();
    if items.len() > 1 {
        notes.push(Styled::new("Another agent gets a copy, without reasoning and secrets.", theme.faint()));
    }
    Menu { selected, ..Menu::new("Resume", notes, items) }
}

/// What a hand-off would carry over.
fn carried(app: &App, entry: &Entry, room: usize) -> String {
    if entry.is_summary_only() {
        return "its summary and excerpts".to_owned();
    }
    let all =
        format!("{}, {}", human::count(entry.stats().prompts, "prompt"), human::count(entry.stats().calls, "call"));
    let read =
        app.preview.reader.as_ref().map(|reader| &reader.transcript().main).filter(|main| main.entry.id == entry.id);
    match read.map(|main| Fit::new(&main.session, room).losses()) {
        None => format!("{all}, as far as they fit"),
        Some(losses) if losses.is_empty() => format!("{all}, in full"),
        Some(losses) => format!("{all}; {losses}"),
    }
}

fn offer_directories(history: &History, app: &App, entry: &Entry, cause: &anyhow::Error) -> Menu {
    let item = |(label, directory): (&str, PathBuf)| Item {
        label: label.to_owned(),
        detail: history.environment.abbreviate(&directory),
        choice: Some(Choice::Resume(ResumeStep::Offer { id: entry.id, directory: Some(directory) })),
        ..Item::default()
    };
    let choices = resume::other_directories(&history.environment, &app.list.results.catalog, entry);
    Menu::new("Resume where?", vec![warning(app, cause)], choices.into_iter().map(item).collect())
}
