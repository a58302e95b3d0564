//! The resume menu. It looks at `PATH` and at directories, so it is made outside the [`App`].

use std::path::Path;

use anyhow::{Context, Result};
use everywhere::history::History;
use everywhere::index::Entry;
use everywhere::resume::{self, Plan};
use ratatui::style::Style;

use super::app::App;
use super::clipboard;
use super::event::{Event, ResumeStep, Status};
use super::menu::{Choice, Item, Menu};
use super::styled::Styled;

pub fn carry_out(history: &History, app: &App, step: ResumeStep) -> Event {
    let entry = |id| app.list.results.catalog.entry(id).context("the session has just been deleted");
    let attempt = || -> Result<Event> {
        Ok(match step {
            ResumeStep::Offer { id, directory } => Event::Menu(offer(history, app, entry(id)?, directory.as_deref())),
            ResumeStep::Start { .. } if app.setup.demo => {
                Event::Status(Status::Done("With a real session, its agent would start now".into()))
            }
            ResumeStep::Start { id, directory, .. } => {
                let entry = entry(id)?;
                let asked = Some(&*directory)
                    .filter(|directory| entry.about.project.as_deref().map(Path::new) != Some(directory));
                Event::Planned(Box::new(Plan::native(history, entry, asked)?))
            }
            ResumeStep::CopyCommand(id) => {
                let plan = Plan::native(history, entry(id)?, None).ok().filter(|plan| !plan.needs_preparing());
                let command = plan.map_or_else(|| format!("everywhere resume {id}"), |plan| plan.shell_line());
                clipboard::copy(&history.environment, "resume command", &command)
            }
        })
    };
    attempt().unwrap_or_else(|error| Event::Status(Status::Problem(format!("{error:#}"))))
}

fn offer(history: &History, app: &App, entry: &Entry, asked: Option<&Path>) -> Menu {
    let (environment, theme) = (&history.environment, app.setup.theme);
    let pretend = || entry.about.project.as_deref().map(Into::into).filter(|_| app.setup.demo);
    let directory = match pretend().map_or_else(|| resume::directory(environment, entry, asked), Ok) {
        Ok(directory) => directory,
        Err(cause) => {
            let item = |(label, directory): (&str, std::path::PathBuf)| Item {
                label: label.to_owned(),
                detail: environment.abbreviate(&directory),
                choice: Some(Choice::Resume(ResumeStep::Offer { id: entry.id, directory: Some(directory) })),
                ..Item::default()
            };
            let note = Styled::new(&format!("{}.", capitalized(&cause.to_string())), theme.warning());
            return Menu::new(
                "Resume where?",
                vec![note],
                [("the current directory", environment.cwd.clone())].map(item).into(),
            );
        }
    };
    let mut notes = vec![
        Styled::new(&entry.title, Style::new().bold()).cut(72),
        Styled::new(&format!("in {}", environment.abbreviate(&directory)), theme.faint()),
    ];
    let mut items = Vec::new();
    match resume::installed(environment, entry.agent) {
        Err(cause) if !app.setup.demo => notes.push(Styled::new(&format!("{cause}."), theme.warning())),
        _ => items.push(Item {
            label: entry.agent.profile().product.to_owned(),
            style: theme.agent(entry.agent),
            detail: "the session itself".to_owned(),
            choice: Some(Choice::Resume(ResumeStep::Start { id: entry.id, agent: entry.agent, directory })),
            key: None,
        }),
    }
    Menu::new("Resume", notes, items)
}

fn capitalized(sentence: &str) -> String {
    let mut characters = sentence.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}
