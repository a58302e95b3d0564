//! The menu that forks a session from the prompt under the reader's cursor.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ratatui::style::Style;

use super::resume::{command_of, warning};
use crate::features::history::History;
use crate::features::resume::{self, Fork, ResumeOptions};
use crate::index::Entry;
use crate::model::session::text;
use crate::ui::tui::event::ResumeJob;
use crate::ui::tui::menu::{Choice, Item, Menu};
use crate::ui::tui::styled::Styled;

/// Offers to fork before the prompt that `turn` belongs to, or after the answer to it.
pub fn menu(history: &History, job: &ResumeJob, entry: &Entry, asked: Option<&Path>, turn: usize) -> Result<Menu> {
    let theme = job.theme;
    let turns = &job.document.as_ref().context("The session has not been read yet")?.session.turns;
    let next_prompt = |from: usize| (from..turns.len()).find(|at| turns[*at].kind.is_prompt());
    let prompt = resume::prompt_of(turns, turn).or_else(|| next_prompt(0)).context("The session has no prompt")?;
    let mut notes = vec![Styled::new(&text::one_line(&turns[prompt].text, 72), Style::new().bold())];
    let directory = match resume::directory(history, &job.catalog, entry, asked) {
        Ok(directory) => directory,
        Err(_) if job.demo => PathBuf::from(entry.about().project.as_deref().unwrap_or_default()),
        Err(cause) => {
            notes.push(warning(theme, &cause));
            resume::other_directories(&history.environment, &job.catalog, entry).into_iter().next().ok_or(cause)?.1
        }
    };
    let place = format!("in {}, whose files stay as they are now", history.environment.abbreviate(&directory));
    notes.push(Styled::new(&place, theme.faint()));

    let item = |label: &str, detail: &str, fork: Fork| {
        let options = Box::new(ResumeOptions { account: None, fork: Some(fork) });
        let launch = Choice::Launch { id: entry.id, agent: entry.agent, directory: directory.clone(), options };
        Item { label: label.to_owned(), detail: detail.to_owned(), choice: Some(launch), ..Item::default() }
    };
    let mut items = Vec::new();
    if Fork::Before(prompt).kept(turns).is_ok() {
        items.push(item("Before this prompt", "to ask something else in its place", Fork::Before(prompt)));
    }
    let after = next_prompt(prompt + 1).map_or(Fork::AtEnd, Fork::Before);
    items.push(item("After its answer", "to go on from there", after));
    let commands = items.iter().map(|item| command_of(history, job, entry, item)).collect();
    Ok(Menu { commands, ..Menu::new("Fork", notes, items) })
}
