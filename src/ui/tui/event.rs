//! What the [`App`](super::app::App) is told, and what it asks for.

use std::path::PathBuf;
use std::sync::Arc;

use crate::agents::Agent;
use crate::features::forget::ForgetTarget;
use crate::index::{Catalog, StartupSnapshot};
use crate::model::session::SessionId;
use crate::search::{SearchResult, Term};

use super::Ending;
use super::menu::Menu;
use super::reader::{Code, Document, Tokens, Transcript};
use super::theme::Theme;

pub enum Event {
    Input(crossterm::event::Event),
    /// The terminal has told its color.
    Background {
        light: bool,
    },
    Results(Results),
    Loaded {
        ticket: u64,
        outcome: Loaded,
    },
    Highlighted {
        key: u64,
        tokens: Tokens,
    },
    Indexing(Indexing),
    /// The index has changed.
    Indexed,
    Menu(Menu),
    /// The answer to the [`ResumeJob`] with this ticket.
    Resume {
        ticket: u64,
        answer: ResumeAnswer,
    },
    /// The stats screen, and the query that it was made for.
    Stats {
        query: String,
        menu: Menu,
    },

    Status(Status),
    ChoreDone(Option<Status>),
    /// How many sessions their agents are about to delete, with no archive to keep them.
    Expiring(usize),
    /// How many commits of the memory repo its remote lacks, if it has one.
    Unpushed(Option<usize>),
    /// What keeps failing in the background, if anything.
    Failing(Option<&'static str>),
    Quit,
    /// The browser cannot go on.
    Failed(String),
}

pub enum Effect {
    Work(Work),
    Copy { what: String, text: String },
    Suspend,
    Redraw,
    End(Ending),
}

/// What is done behind the screen. Newer work of a kind replaces older.
pub enum Work {
    Search(Request),
    Stats(Request, Theme),
    Load(Load),
    Highlight(Vec<Code>),
    Resume(ResumeJob),
    /// These wait their turn instead.
    Chore(Chore),
}

pub enum Chore {
    Save {
        catalog: Arc<Catalog>,
        entry: usize,
    },
    Sync,
    /// Asks whether to forget it.
    OfferToForget {
        catalog: Arc<Catalog>,
        entry: usize,
        theme: Theme,
    },
    Forget {
        target: ForgetTarget,
        with_handoffs: bool,
    },
}

/// Work for resuming a session. It may run the agent's program, which can take seconds.
pub struct ResumeJob {
    pub ticket: u64,
    pub id: SessionId,
    pub task: ResumeTask,
    pub catalog: Arc<Catalog>,
    /// The session that the preview has read. If it is this one, the menu can say what a hand-off would lose.
    pub document: Option<Arc<Document>>,
    /// The agent to select in the menu, if not the session's own.
    pub target: Option<&'static dyn Agent>,
    pub theme: Theme,
    pub demo: bool,
}

pub enum ResumeTask {
    /// Build the menu of agents, for this directory or else the session's own.
    Menu { directory: Option<PathBuf> },
    /// Find the shell command that resumes the session.
    Command,
}

pub enum ResumeAnswer {
    Menu(Menu),
    Command(String),
    Failed(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Status {
    Done(String),
    Problem(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Indexing {
    Starting,
    /// Another process is at it.
    Waiting,
    Reading {
        done: usize,
        total: usize,
    },
    Idle,
}

/// What keys have narrowed the list to.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Scope {
    pub this_project: bool,
    pub agent: Option<&'static str>,
    pub headless: bool,
}

#[derive(Debug, Clone)]
pub struct Request {
    /// The same as the last one's when it only asks for more results.
    pub generation: u64,
    pub query: String,
    pub scope: Scope,
    pub wanted: usize,
    /// Rises whenever the index changes.
    pub revision: u64,
    /// The list is on screen already, with this session selected, so only a whole answer is of use.
    pub keep: Option<SessionId>,
}

impl Request {
    pub const PAGE: usize = 30;

    pub fn first(query: &str) -> Self {
        Self {
            generation: 1,
            query: query.to_owned(),
            scope: Scope::default(),
            wanted: Self::PAGE,
            revision: 0,
            keep: None,
        }
    }
}

#[derive(Default, Clone)]
pub struct Results {
    pub generation: u64,
    pub catalog: Arc<Catalog>,
    /// How many there are in all, and the length of the longest name among their agents.
    pub sessions: usize,
    pub agent_width: usize,
    pub found: Vec<SearchResult>,
    /// How many more there may be.
    pub remaining: usize,
    /// More are on their way.
    pub searching: bool,
    pub terms: Vec<Term>,
    pub remarks: Vec<String>,
    pub hidden_headless: usize,
    /// The name of the project that the list is narrowed to.
    pub project: Option<String>,
}

impl Results {
    /// None found, so far.
    pub fn of(generation: u64, catalog: Arc<Catalog>) -> Self {
        let (sessions, agent_width) =
            catalog.top_level().fold((0, 0), |(count, width), entry| (count + 1, entry.cli().len().max(width)));
        Self { generation, catalog, sessions, agent_width, ..Self::default() }
    }

    /// What stands in for the answer to an empty query. It is older than any request.
    pub fn ahead(StartupSnapshot { catalog, sessions, headless }: StartupSnapshot) -> Self {
        let found = (0..catalog.len()).map(|entry| SearchResult { entry, hits: Vec::new() }).collect();
        Self { found, sessions, hidden_headless: headless, ..Self::of(0, Arc::new(catalog)) }
    }

    pub fn is_ahead(&self) -> bool {
        self.generation == 0
    }

    pub fn position(&self, id: SessionId) -> Option<usize> {
        self.found.iter().position(|found| self.catalog[found.entry].id == id)
    }
}

pub struct Load {
    pub ticket: u64,
    pub catalog: Arc<Catalog>,
    pub entry: usize,
    /// A sub-agent that has to be there from the start.
    pub subagent: Option<SessionId>,
}

pub enum Loaded {
    /// It is taking long enough to say so.
    Slow,
    /// It comes again once its sub-agents have been read.
    Ready(Transcript),
    Failed(String),
}
