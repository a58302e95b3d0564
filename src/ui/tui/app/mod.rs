//! The browser's state, and how events change it. Nothing here does I/O.
//!
//! [`App::update`] is the way in. Input first goes into a queue (`typeahead`), where it waits if the list or the menu
//! that it is meant for has not arrived yet. `input` then turns it into changes of state. The [`Preview`] keeps the
//! reader on the selected session, and `resume` talks to the worker that builds the resume menu.

mod annotate;
mod blame;
pub(super) mod input;
mod preview;
mod prompt;
mod resume;
mod statuses;
mod typeahead;

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use crate::agents::Agent;
use crate::features::semantic::Comparison;
use crate::features::status::Snapshot;
use crate::model::session::{SessionId, Time};
use crate::platform::environment::Environment;
use crossterm::event::Event as Input;
use ratatui::layout::Size;
use tui_textarea::TextArea;

pub use preview::Preview;

use self::resume::Awaited;
use super::Ending;
use super::blame::{BlamePanes, BlamedFile};
use super::event::{Effect, Embedding, EmbeddingJob, Event, Indexing, Results, SearchRequest, Status, Work};
use super::keys::{Context, Keymap};
use super::layout::Panes;
use super::list::List;
use super::menu::Menu;
use super::theme::Theme;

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
    pub request: SearchRequest,
    pub list: List,
    /// The file that is shown in place of the list. The list then has only the session that is being read.
    pub blamed: Option<BlamedFile>,
    pub preview: Preview,
    pub reading: bool,
    pub full_screen: bool,
    pub menu: Option<Menu>,
    /// The text to find in the session, while it is being typed.
    pub find: Option<TextArea<'static>>,
    pub indexing: Indexing,
    pub embedding: Embedding,
    pub status: Option<Status>,
    /// The labels of the memory jobs that are running or queued, the running one first.
    pub memory_jobs: VecDeque<&'static str>,
    pub unpushed: Option<usize>,
    pub failing: Option<&'static str>,
    pub expiring: usize,
    /// What the agents are doing.
    pub statuses: Arc<Snapshot>,
    /// Whether `statuses` has been filled in yet.
    has_statuses: bool,
    /// The generation of the latest request that the user made.
    user_generation: u64,
    /// The generation of the first request that has the latest pin, title or tag.
    annotated_generation: u64,
    /// Whether the selection stays on the first row as sessions arrive. It does until the user moves it or acts on it,
    /// and again after the query has changed.
    follows_top: bool,
    /// The session to select once the list has it.
    pending_selection: Option<SessionId>,
    /// Input that has to wait for the list or the session that it was meant for.
    deferred: VecDeque<Input>,
    /// What the resume worker has been asked for and has not answered yet.
    awaited: Option<Awaited>,
    /// The ticket of the latest job for the resume worker.
    resume_ticket: u64,
    effects: Vec<Effect>,
}

impl App {
    /// The caller has made the [first request](SearchRequest::first).
    pub fn new(setup: Setup, query: &str, size: Size) -> Self {
        let now = Time::now();
        let request = SearchRequest::first(query);
        Self {
            query: input::one_line_box(query, "Search every session", setup.theme),
            user_generation: request.generation,
            setup,
            size,
            now,
            request,
            list: List::default(),
            blamed: None,
            preview: Preview::default(),
            reading: false,
            full_screen: false,
            menu: None,
            find: None,
            indexing: Indexing::Starting,
            embedding: Embedding::Idle,
            status: None,
            memory_jobs: VecDeque::new(),
            unpushed: None,
            failing: None,
            expiring: 0,
            annotated_generation: 0,
            statuses: Arc::default(),
            has_statuses: false,
            follows_top: true,
            pending_selection: None,
            deferred: VecDeque::new(),
            awaited: None,
            resume_ticket: 0,
            effects: Vec::new(),
        }
    }

    pub fn panes(&self) -> Panes {
        let full_screen = self.full_screen || self.blamed.is_some();
        Panes::new(self.size, self.reading, full_screen, super::view::header_lines(self.preview.family()))
    }

    pub fn context(&self) -> Context {
        match (&self.menu, self.reading) {
            (Some(_), _) => Context::Menu,
            (None, true) => Context::Reader,
            (None, false) if self.blamed.is_some() => Context::Blame,
            (None, false) => Context::List,
        }
    }

    /// Whether the list is not yet the answer to what the user asked.
    pub fn is_searching(&self) -> bool {
        let results = &self.list.results;
        results.generation < self.user_generation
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
                if let Some(file) = self.blamed.as_mut().filter(|file| file.code_key() == key) {
                    file.tokens = tokens;
                } else if let Some(reader) = &mut self.preview.reader {
                    reader.add_highlighted(key, tokens);
                }
            }
            Event::Indexing(indexing) => {
                self.indexing = indexing;
                if indexing == Indexing::Idle {
                    self.start_embedding_job(EmbeddingJob::Update);
                }
            }
            Event::Embedding(embedding) => {
                self.embedding = embedding;
                if embedding == Embedding::Idle {
                    self.compare();
                }
            }
            Event::Compared { query, comparison } => {
                if query == self.request.query {
                    self.rank_by_meaning(comparison);
                }
            }
            Event::Indexed => {
                self.request.revision += 1;
                self.search_in_place();
            }
            Event::Annotated(status) => self.show_annotated(status),
            Event::Statuses(statuses) => self.receive_statuses(statuses),
            Event::Menu(menu) => self.menu = Some(menu),
            Event::Stats { query, menu } => {
                // The user may have gone on to something else.
                if self.context() == Context::List && query == self.request.query {
                    self.menu = Some(menu);
                }
            }
            Event::Resume { ticket, answer } => self.receive_resume_answer(ticket, answer),
            Event::MemoryJobDone(status) => {
                self.memory_jobs.pop_front();
                self.status = status;
            }
            Event::Expiring(count) => self.expiring = count,
            Event::Failing(what) => self.failing = what,
            Event::Unpushed(commits) => self.unpushed = commits,
            Event::Status(status) => self.status = Some(status),
            Event::Quit | Event::Failed(_) => self.effects.push(Effect::End(Ending::Quit)),
        }
        self.sync_panes();
        self.replay();
        mem::take(&mut self.effects)
    }

    fn start_embedding_job(&mut self, job: EmbeddingJob) {
        self.effects.push(Effect::Work(Work::Embedding(job)));
    }

    fn search(&mut self) {
        self.request.generation += 1;
        self.effects.push(Effect::Work(Work::Search(self.request.clone())));
    }

    /// Searches again, and keeps the selected session selected.
    fn search_in_place(&mut self) {
        let is_current = self.list.results.generation >= self.user_generation;
        self.request.keep = self.list.current().map(|(entry, _)| entry.id).filter(|_| is_current);
        self.search();
    }

    fn compare(&mut self) {
        self.effects.push(Effect::Work(Work::Compare(self.request.clone())));
    }

    /// The best result may change. It is selected, unless the user has already turned to a session.
    fn rank_by_meaning(&mut self, comparison: Option<Comparison>) {
        let is_first_answer = self.request.meaning.is_none();
        self.request.meaning = comparison;
        if is_first_answer && self.list.selected == 0 && self.context() == Context::List && self.awaited.is_none() {
            self.search_for_user();
        } else {
            self.search_in_place();
        }
    }

    /// Searches again because the user changed the query or the scope.
    fn search_for_user(&mut self) {
        let query = self.query.lines().concat();
        if query != self.request.query {
            self.request.query = query;
            self.request.meaning = None;
            self.compare();
        }
        self.request.wanted = SearchRequest::PAGE_SIZE;
        self.request.keep = None;
        self.follows_top = true;
        self.search();
        self.user_generation = self.request.generation;
    }

    /// Puts results in the list, unless the user has changed the query since they were asked for.
    fn show(&mut self, results: Results) {
        if results.generation < self.user_generation || self.blamed.is_some() {
            return;
        }
        let is_same_query = self.list.results.generation >= self.user_generation;
        self.list.replace(results, is_same_query && !self.follows_top);
        if let Some(id) = self.pending_selection.take() {
            self.follows_top = false;
            self.list.select(id);
        }
    }

    /// Brings the panes in line with the selection and the size, and asks for what they lack.
    fn sync_panes(&mut self) {
        if self.list.current().is_none() {
            self.reading = false;
        }
        if let Some(file) = &mut self.blamed {
            file.scroll_to_cursor(BlamePanes::new(self.size).code.height.into());
        }
        let panes = self.panes();
        if !panes.list.is_empty() {
            self.list.scroll_to_selection(panes.list.height);
        }
        let results = &self.list.results;
        let needed = self.list.selected + self.list.capacity(panes.list.height) + 2;
        if results.remaining > 0 && self.request.wanted < needed && results.generation == self.request.generation {
            self.request.wanted = needed + SearchRequest::PAGE_SIZE;
            self.effects.push(Effect::Work(Work::Search(self.request.clone())));
        }
        if !self.list.results.is_snapshot() {
            self.effects.extend(self.preview.follow(&self.list, panes.text_size()).into_iter().map(Effect::Work));
        }
        if let Some(menu) = &mut self.menu {
            // A step of zero only scrolls the selection into view.
            menu.step(0, self.size);
        }
    }
}
