//! The browser's state, and how events change it. Nothing here does I/O.

mod input;
mod preview;
mod resume;
mod typeahead;

use std::collections::VecDeque;
use std::mem;

use crate::agents::Agent;
use crate::model::session::{SessionId, Time};
use crate::platform::environment::Environment;
use crossterm::event::Event as Input;
use ratatui::layout::Size;
use tui_textarea::TextArea;

pub use preview::Preview;

use self::resume::Awaited;
use super::Ending;
use super::event::{Effect, Event, Indexing, Request, Results, Status, Work};
use super::keys::{Context, Keymap};
use super::layout::Panes;
use super::list::List;
use super::menu::Menu;
use super::theme::Theme;

/// For this many milliseconds the selection stays on the top row, so that a session that ended just now is selected.
const OPENING: i64 = 250;

/// What does not change while the browser is open.
pub struct Setup {
    pub keymap: Keymap,
    pub theme: Theme,
    pub environment: Environment,
    /// Where sessions are looked for.
    pub folders: Vec<(&'static dyn Agent, String)>,
    /// How the command line narrowed the list, in a few words.
    pub filter_label: String,
    pub target: Option<&'static dyn Agent>,
    pub directory: Option<std::path::PathBuf>,
    pub demo: bool,
}

pub struct App {
    pub setup: Setup,
    pub size: Size,
    pub now: Time,
    pub query: TextArea<'static>,
    pub request: Request,
    pub list: List,
    pub preview: Preview,
    pub reading: bool,
    pub full_screen: bool,
    pub menu: Option<Menu>,
    /// The text to find in the session, while it is being typed.
    pub find: Option<TextArea<'static>>,
    pub indexing: Indexing,
    pub status: Option<Status>,
    /// What is being done behind the screen, and waiting to be.
    pub chores: VecDeque<&'static str>,
    pub unpushed: Option<usize>,
    pub failing: Option<&'static str>,
    pub expiring: usize,
    /// The generation of the latest request that the user made.
    asked: u64,
    opened: Option<Time>,
    /// The session to select once the list has it.
    goal: Option<SessionId>,
    /// Input that has to wait for the list or the session that it was meant for.
    deferred: VecDeque<Input>,
    /// What the resume worker has been asked for and has not answered yet.
    awaited: Option<Awaited>,
    /// The ticket of the latest job for the resume worker.
    resume_ticket: u64,
    effects: Vec<Effect>,
}

impl App {
    /// The caller has made the [first request](Request::first).
    pub fn new(setup: Setup, query: &str, size: Size) -> Self {
        let now = Time::now();
        let request = Request::first(query);
        Self {
            query: input::one_line_box(query, "Search every session", setup.theme),
            asked: request.generation,
            setup,
            size,
            now,
            request,
            list: List::default(),
            preview: Preview::default(),
            reading: false,
            full_screen: false,
            menu: None,
            find: None,
            indexing: Indexing::Starting,
            status: None,
            chores: VecDeque::new(),
            unpushed: None,
            failing: None,
            expiring: 0,
            opened: Some(now),
            goal: None,
            deferred: VecDeque::new(),
            awaited: None,
            resume_ticket: 0,
            effects: Vec::new(),
        }
    }

    pub fn panes(&self) -> Panes {
        Panes::new(self.size, self.reading, self.full_screen, super::view::header_lines(self.preview.family()))
    }

    pub fn context(&self) -> Context {
        match (&self.menu, self.reading) {
            (Some(_), _) => Context::Menu,
            (None, true) => Context::Reader,
            (None, false) => Context::List,
        }
    }

    /// Whether the list is not yet the answer to what the user asked.
    pub fn is_searching(&self) -> bool {
        let results = &self.list.results;
        results.generation < self.asked
            || (results.found.is_empty() && (results.searching || results.generation < self.request.generation))
    }

    /// Whether there is no session at all.
    pub fn is_empty(&self) -> bool {
        self.list.results.catalog.is_empty() && self.indexing == Indexing::Idle && !self.is_searching()
    }

    pub fn update(&mut self, event: Event) -> Vec<Effect> {
        self.now = Time::now();
        match event {
            Event::Input(Input::Resize(width, height)) => self.size = Size::new(width, height),
            Event::Input(input) => self.receive(input),
            Event::Background { light } if light != self.setup.theme.light => {
                self.setup.theme.light = light;
                self.query.set_placeholder_style(self.setup.theme.faint());
                self.preview.clear();
            }
            Event::Background { .. } => {}
            Event::Results(results) => self.show(results),
            Event::Loaded { ticket, outcome } => {
                self.preview.loaded(ticket, outcome, self.setup.theme, self.panes().text_size())
            }
            Event::Highlighted { key, tokens } => {
                self.preview.reader.iter_mut().for_each(|reader| reader.add_highlighted(key, tokens.clone()))
            }
            Event::Indexing(indexing) => self.indexing = indexing,
            Event::Indexed => {
                self.request.revision += 1;
                let is_current = self.list.results.generation >= self.asked;
                self.request.keep = self.list.current().map(|(entry, _)| entry.id).filter(|_| is_current);
                self.search();
            }
            Event::Menu(menu) => self.menu = Some(menu),
            Event::Stats { query, menu } => {
                // The user may have gone on to something else.
                if self.context() == Context::List && query == self.request.query {
                    self.menu = Some(menu);
                }
            }
            Event::Resume { ticket, answer } => self.receive_resume_answer(ticket, answer),
            Event::ChoreDone(status) => (_, self.status) = (self.chores.pop_front(), status),
            Event::Expiring(count) => self.expiring = count,
            Event::Failing(what) => self.failing = what,
            Event::Unpushed(commits) => self.unpushed = commits,
            Event::Status(status) => self.status = Some(status),
            Event::Quit | Event::Failed(_) => self.effects.push(Effect::End(Ending::Quit)),
        }
        self.settle();
        self.replay();
        mem::take(&mut self.effects)
    }

    fn search(&mut self) {
        self.request.generation += 1;
        self.effects.push(Effect::Work(Work::Search(self.request.clone())));
    }

    /// Searches again because the user changed the query or the scope.
    fn ask(&mut self) {
        (self.request.query, self.request.wanted, self.request.keep) =
            (self.query.lines().concat(), Request::PAGE, None);
        self.search();
        self.asked = self.request.generation;
    }

    fn show(&mut self, results: Results) {
        if results.generation >= self.asked {
            self.opened = self.opened.filter(|opened| (*opened..opened.plus_millis(OPENING)).contains(&self.now));
            let same_question = self.list.results.generation >= self.asked;
            self.list.replace(results, same_question && self.opened.is_none());
            self.goal.take().into_iter().for_each(|id| _ = self.list.select(id));
        }
    }

    /// Brings the panes in line with the selection and the size, and asks for what they lack.
    fn settle(&mut self) {
        self.reading &= self.list.current().is_some();
        let panes = self.panes();
        if !panes.list.is_empty() {
            self.list.scroll_to_selection(panes.list.height);
        }
        let (results, needed) = (&self.list.results, self.list.selected + self.list.capacity(panes.list.height) + 2);
        if results.remaining > 0 && self.request.wanted < needed && results.generation == self.request.generation {
            self.request.wanted = needed + Request::PAGE;
            self.effects.push(Effect::Work(Work::Search(self.request.clone())));
        }
        if !self.list.results.is_ahead() {
            self.effects.extend(self.preview.follow(&self.list, panes.text_size()).into_iter().map(Effect::Work));
        }
        self.menu.iter_mut().for_each(|menu| menu.step(0, self.size));
    }
}
