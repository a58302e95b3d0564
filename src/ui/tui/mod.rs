//! The browser: a list of sessions, with a reader for the selected one.
//!
//! It runs as a loop of event, effect and view. The [`App`] holds all the state. It takes an [`Event`], such as a key
//! or a worker's answer, and returns [`Effect`]s, but does no I/O itself. This file carries the effects out, mostly by
//! passing them to the [`Workers`], whose threads search, read sessions and refresh the index. Their answers come back
//! as events. After each batch of events, `view` draws the `App`, which it only reads.
//!
//! `keys` has the one table that maps keys to actions. `blame` is the file that may take the list's place.
//! `reader` lays out a session and moves around in it. `menu` is
//! the box of choices that resuming, copying, help and stats all use. All text is drawn through `styled`, which strips
//! control characters.
//!
//! [`browse`] returns an [`Ending`]. The browser never starts an agent itself: its caller does, once the terminal is
//! restored.

mod app;
mod background;
mod blame;
mod chains;
mod clipboard;
mod event;
mod keys;
mod layout;
mod list;
mod menu;
mod menus;
mod notification;
mod palette;
mod picker;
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
use crate::features::annotate;
use crate::features::history::History;
use crate::features::resume::ResumeOptions;
use crate::index::Catalog;
use crate::model::session::SessionId;
use crate::search::Filter;
use anyhow::{Result, bail};
use crossbeam_channel::Receiver;
use ratatui::buffer::Buffer;

pub use blame::BlamedFile;
pub use keys::Keymap;
pub use picker::{Picked, pick_prompt};
#[cfg(fuzzing)]
pub use reader::checks::check as check_markdown;

use self::app::{App, Setup};
use self::background::BackgroundParser;
use self::event::{Effect, Event, Results, Status};
use self::terminal::{Screen, TerminalGuard};
use self::workers::Workers;

/// How long the first frame waits for search results, so that it is not drawn empty.
const FIRST_FRAME_TIMEOUT: Duration = Duration::from_millis(40);

/// What the browser opens with.
#[derive(Default)]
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

/// The session that the user chose to resume, with the agent and the directory for it.
pub struct Chosen {
    pub catalog: Arc<Catalog>,
    pub id: SessionId,
    pub agent: &'static dyn Agent,
    pub directory: PathBuf,
    pub options: ResumeOptions,
}

pub enum Ending {
    Quit,
    Resume(Chosen),
    /// Start again with the demo's history.
    Demo,
}

/// Runs the browser. The terminal is as it was when this returns.
pub fn browse(history: &Arc<History>, start: Start) -> Result<Ending> {
    run(history, start, None)
}

/// Runs the browser with a blamed file in place of the list.
pub fn browse_blame(history: &Arc<History>, file: BlamedFile) -> Result<Ending> {
    run(history, Start::default(), Some(file))
}

fn run(history: &Arc<History>, start: Start, blamed: Option<BlamedFile>) -> Result<Ending> {
    let Start { query, filter, filter_label, target, directory, demo } = start;
    let keymap = Keymap::new(&history.config)?;
    let history = Arc::clone(history);
    let (sender, events) = crossbeam_channel::bounded(1024);
    let (guard, signals) = TerminalGuard::new(history.config.mouse)?;
    let theme = terminal::likely_theme(&history);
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
    // The top of the list is drawn from the startup snapshot, before the index is opened or any thread is started.
    let mut first_rows = Buffer::default();
    if let Some(file) = blamed {
        app.show_blame(file);
    } else if query.is_empty()
        && filter == Filter::default()
        && let Some(snapshot) = history.index.startup_snapshot(history.agents, &history.annotations())
    {
        app.list.replace(Results::from_snapshot(snapshot), false);
        first_rows = view::list_alone(&app);
    }
    guard.draw_early(&first_rows)?;
    let timeout = guard.ask_background(&history, theme)?;
    let workers = Workers::start(&history, filter, &sender);
    workers.search(event::SearchRequest::first(query));
    if !query.is_empty() {
        workers.send(event::Work::Compare(event::SearchRequest::first(query)));
    }
    terminal::listen(signals, BackgroundParser::new(timeout.is_some()), &sender);
    let mut screen = Screen::new(guard, &first_rows)?;
    let mut browser =
        Browser { app, history, workers, events, background_deadline: timeout.map(|it| Instant::now() + it) };
    let mut first = browser.events.recv_timeout(FIRST_FRAME_TIMEOUT).ok();
    let mut refreshing = false;
    loop {
        if let Some(ending) = browser.handle(first, &mut screen)? {
            terminal::await_background(&browser.events, browser.background_deadline);
            return Ok(ending);
        }
        screen.draw(|frame| view::draw(frame, &browser.app))?;
        // Refreshing starts only after the first frame, which it would otherwise delay.
        if !refreshing {
            refreshing = true;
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
    /// Until when the terminal may still report its background color, if it was asked and has not answered.
    background_deadline: Option<Instant>,
}

impl Browser {
    /// Handles all that is waiting before anything is drawn, so that a held key never builds up a backlog.
    fn handle(&mut self, first: Option<Event>, screen: &mut Screen) -> Result<Option<Ending>> {
        let mut pending: VecDeque<Event> = first.into_iter().chain(self.events.try_iter().take(256)).collect();
        if pending.iter().any(|event| matches!(event, Event::Background { .. })) {
            self.background_deadline = None;
        }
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
                    Effect::Annotate { sessions, edits, done } => {
                        Some(Event::Annotated(match annotate::apply(&self.history, &sessions, &edits) {
                            Ok(()) => Status::Done(done.to_owned()),
                            Err(error) => Status::Problem(format!("{error:#}")),
                        }))
                    }
                    Effect::Notify(message) => {
                        if self.history.config.notify {
                            notification::send(&message)?;
                        }
                        None
                    }
                    Effect::Work(work) => {
                        self.workers.send(work);
                        None
                    }
                };
                if let Some(event) = answer {
                    pending.push_front(event);
                }
            }
        }
        Ok(None)
    }
}
