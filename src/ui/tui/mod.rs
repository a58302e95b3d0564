//! The browser. Events go to the [`App`], which does no I/O and answers with effects; this file carries them out.

mod app;
mod background;
mod clipboard;
mod event;
mod keys;
mod layout;
mod list;
mod menu;
mod menus;
mod reader;

mod stats;
mod styled;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod view;
mod workers;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::agents::Agent;
use crate::features::history::History;
use crate::index::Catalog;
use crate::model::session::SessionId;
use crate::search::Filter;
use anyhow::{Result, bail};
use crossbeam_channel::Receiver;
use ratatui::buffer::Buffer;

pub use keys::Keymap;
#[cfg(fuzzing)]
pub use reader::checks::check as check_markdown;

use self::app::{App, Setup};
use self::background::Sorter;
use self::event::{Effect, Event, Results};
use self::terminal::{Screen, Takeover};
use self::workers::Workers;

/// A first frame with rows in it is worth this wait.
const FIRST_ROWS: Duration = Duration::from_millis(40);

pub struct Start<'a> {
    pub query: &'a str,
    pub filter: Filter,
    /// The filter in a few words.
    pub filter_label: String,
    /// The agent and the directory that the resume menu opens with, if not the session's own.
    pub target: Option<&'static dyn Agent>,
    pub directory: Option<PathBuf>,
    pub demo: bool,
}

/// A session, and where to go on with it.
pub struct Chosen {
    pub catalog: Arc<Catalog>,
    pub id: SessionId,
    pub agent: &'static dyn Agent,
    pub directory: PathBuf,
}

pub enum Ending {
    Quit,
    Resume(Chosen),
    /// Start again with the demo's history.
    Demo,
}

/// Runs the browser. The terminal is as it was when this returns.
pub fn browse(
    history: &Arc<History>,
    Start { query, filter, filter_label, target, directory, demo }: Start,
) -> Result<Ending> {
    let (keymap, history) = (Keymap::new(&history.config)?, Arc::clone(history));
    let (sender, events) = crossbeam_channel::bounded(1024);
    let ((takeover, signals), theme) = (Takeover::new(history.config.mouse)?, terminal::likely_theme(&history));
    let folders = history.folders.iter().map(|it| (it.agent, history.environment.abbreviate(&it.root))).collect();
    let setup = Setup {
        keymap,
        theme,
        environment: history.environment.clone(),
        folders,
        filter_label,
        target,
        directory,
        demo,
    };
    let mut app = App::new(setup, query, crossterm::terminal::size()?.into());
    // Nothing else is done until these rows are on the screen.
    let front =
        (query.is_empty() && filter == Filter::default()).then(|| history.index.startup_snapshot(history.agents));
    let sketched = front.flatten().map_or_else(Buffer::default, |front| {
        app.list.replace(Results::ahead(front), false);
        view::list_alone(&app)
    });
    takeover.sketch(&sketched)?;
    let timeout = takeover.ask_background(&history, theme)?;
    let workers = Workers::start(&history, filter, &sender);
    workers.search(event::Request::first(query));
    terminal::listen(signals, Sorter::new(timeout.is_some()), &sender);
    let mut screen = Screen::new(takeover, &sketched)?;
    let mut browser = Browser { app, history, workers, events, answer_due: timeout.map(|it| Instant::now() + it) };
    let mut first = browser.events.recv_timeout(FIRST_ROWS).ok();
    let mut refreshing = false;
    loop {
        if let Some(ending) = browser.handle(first, &mut screen)? {
            browser.await_answer();
            return Ok(ending);
        }
        screen.draw(|frame| view::draw(frame, &browser.app))?;
        if !std::mem::replace(&mut refreshing, true) {
            browser.workers.refresh();
        }
        first = Some(browser.events.recv()?);
    }
}

struct Browser {
    app: App,
    history: Arc<History>,
    workers: Workers,
    events: Receiver<Event>,
    /// Until when the terminal may still tell its background.
    answer_due: Option<Instant>,
}

impl Browser {
    /// An answer that came after the browser has gone would be typed into the shell or the agent.
    fn await_answer(&self) {
        let mut events = std::iter::from_fn(|| self.events.recv_deadline(self.answer_due?).ok());
        events.any(|event| matches!(event, Event::Background { .. }));
    }

    /// Handles all that is waiting before anything is drawn, so that a held key never builds up a backlog.
    fn handle(&mut self, first: Option<Event>, screen: &mut Screen) -> Result<Option<Ending>> {
        let mut pending: VecDeque<Event> = first.into_iter().chain(self.events.try_iter().take(256)).collect();
        self.answer_due.take_if(|_| pending.iter().any(|event| matches!(event, Event::Background { .. })));
        while let Some(event) = pending.pop_front() {
            if let Event::Failed(cause) = event {
                bail!(cause);
            }
            for effect in self.app.update(event) {
                let answer = match effect {
                    Effect::End(ending) => return Ok(Some(ending)),
                    Effect::Suspend => Some(screen.suspend()?),
                    Effect::Redraw => Some(screen.clear()?),
                    Effect::Copy { what, text } => Some(clipboard::copy(&self.history.environment, &what, &text)),

                    Effect::Work(work) => {
                        self.workers.send(work);
                        None
                    }
                };
                answer.into_iter().for_each(|event| pending.push_front(event));
            }
        }
        Ok(None)
    }
}
