//! What the [`App`](super::app::App) is told, and what it asks for.

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashSet;

use crate::agents::Agent;
use crate::features::forget::ForgetTarget;
use crate::features::semantic::{Comparison, Coverage};
use crate::features::status::Snapshot;
use crate::index::{Catalog, Position, StartupSnapshot};
use crate::model::session::SessionId;
use crate::search::{SearchResult, Term};
use crate::storage::annotations::Edit;

use super::Ending;
use super::chains::Chains;
use super::menu::Menu;
use super::reader::{Code, LoadedSession, Tokens, Transcript};
use super::theme::Theme;

pub enum Event {
    Input(crossterm::event::Event),
    /// The terminal has reported its background color.
    Background {
        light: bool,
    },
    Results(Results),
    /// The answer to [`Work::Compare`] for this query. It is `None` if search by meaning does not apply.
    Compared {
        query: String,
        comparison: Option<Comparison>,
    },
    Loaded {
        ticket: u64,
        outcome: Loaded,
    },
    Highlighted {
        key: u64,
        tokens: Tokens,
    },
    Indexing(Indexing),
    Embedding(Embedding),
    /// The index has changed.
    Indexed,
    /// The answer to [`Effect::Annotate`].
    Annotated(Status),
    /// What the agents are doing has changed.
    Statuses(Arc<Snapshot>),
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
    MemoryJobDone(Option<Status>),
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
    Copy {
        what: String,
        text: String,
    },
    /// Makes these edits to each of the sessions. `done` is what the status line then says.
    Annotate {
        sessions: Vec<SessionId>,
        edits: Vec<Edit>,
        done: &'static str,
    },
    /// Rings the terminal, with this message.
    Notify(String),
    Suspend,
    Redraw,
    End(Ending),
}

/// Work for a background thread. Newer work of a kind replaces older work that has not finished.
pub enum Work {
    Search(SearchRequest),
    /// Compares the query with the sessions by meaning.
    Compare(SearchRequest),
    Stats(SearchRequest, Theme),
    Load(LoadRequest),
    Highlight(Vec<Code>),
    Resume(ResumeJob),
    /// These jobs are queued instead, since none of them may be dropped.
    MemoryJob(MemoryJob),
    /// These are queued too.
    Embedding(EmbeddingJob),
}

/// Work that keeps search by meaning ready.
pub enum EmbeddingJob {
    /// Embeds the sessions that have changed.
    Update,
    /// Builds the menu that turns search by meaning on or off.
    Offer(Theme),
    TurnOn,
    TurnOff,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Embedding {
    /// The model is being downloaded. The numbers are bytes.
    Downloading {
        done: u64,
        total: u64,
    },
    Running(Coverage),
    Idle,
}

/// Work that changes the memory repo, or leads to that.
pub enum MemoryJob {
    Save {
        catalog: Arc<Catalog>,
        entry: Position,
    },
    Sync,
    /// Builds the menu that asks whether to forget a session.
    OfferToForget {
        catalog: Arc<Catalog>,
        entry: Position,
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
    pub document: Option<Arc<LoadedSession>>,
    /// The agent to select in the menu, if not the session's own.
    pub target: Option<&'static dyn Agent>,
    pub theme: Theme,
    pub demo: bool,
}

pub enum ResumeTask {
    /// Build the menu of agents, for this directory or else the session's own.
    Menu { directory: Option<PathBuf> },
    /// Go to the session if an agent has it open, or else build the menu.
    Open { directory: Option<PathBuf> },
    /// Build the menu, with another agent or store selected.
    Rescue { directory: Option<PathBuf> },
    /// Build the menu that forks the session at the prompt of this turn.
    Fork { directory: Option<PathBuf>, turn: usize },
    /// Find the shell command that resumes the session.
    Command,
}

pub enum ResumeAnswer {
    Menu(Menu),
    Command(String),
    /// The session's tmux pane is now in front. This says which.
    Jumped(String),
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
    /// Another process is indexing.
    Waiting,
    Reading {
        done: usize,
        total: usize,
    },
    Idle,
}

/// The filters that the user switches with keys.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Toggles {
    pub this_project: bool,
    pub agent: Option<&'static str>,
    pub headless: bool,
}

#[derive(Debug, Clone)]
pub struct SearchRequest {
    /// Rises with each new search. A request that only asks for more results keeps the generation of the last one.
    pub generation: u64,
    pub query: String,
    /// What search by meaning adds to this query, once that is known.
    pub meaning: Option<Comparison>,
    pub toggles: Toggles,
    pub wanted: usize,
    /// Rises whenever the index changes.
    pub revision: u64,
    /// The selected session, if this search only updates the list on screen. Partial results are then not sent.
    pub keep: Option<SessionId>,
}

impl SearchRequest {
    pub const PAGE_SIZE: usize = 30;

    pub fn first(query: &str) -> Self {
        Self {
            generation: 1,
            query: query.to_owned(),
            meaning: None,
            toggles: Toggles::default(),
            wanted: Self::PAGE_SIZE,
            revision: 0,
            keep: None,
        }
    }
}

#[derive(Default, Clone)]
pub struct Results {
    pub generation: u64,
    pub catalog: Arc<Catalog>,
    /// How many sessions the catalog has, not counting sub-agents.
    pub sessions: usize,
    /// The length of the longest name among their agents.
    pub agent_width: usize,
    pub found: Vec<SearchResult>,
    /// The hand-off chains of a list. Search results have none.
    pub chains: Arc<Chains>,
    /// How many sessions are not in `found`, because their chains are folded.
    pub folded: usize,
    /// How many more results there may be.
    pub remaining: usize,
    /// Whether more results are on their way.
    pub searching: bool,
    pub terms: Vec<Term>,
    pub remarks: Vec<String>,
    pub hidden_headless: usize,
    /// The name of the project that the list is narrowed to.
    pub project: Option<String>,
}

impl Results {
    /// Makes results in which nothing is found yet.
    pub fn empty(generation: u64, catalog: Arc<Catalog>) -> Self {
        let mut sessions = 0;
        let mut agent_width = 0;
        for entry in catalog.top_level() {
            sessions += 1;
            agent_width = agent_width.max(entry.cli().len());
        }
        Self { generation, catalog, sessions, agent_width, ..Self::default() }
    }

    /// Makes the results that stand in for the empty query's until the index is open. Their generation, 0, is older
    /// than any request's.
    pub fn from_snapshot(StartupSnapshot { catalog, sessions, headless }: StartupSnapshot) -> Self {
        let listed: Vec<Position> = catalog.positions().filter(|at| !catalog[*at].is_hidden()).collect();
        Self { sessions, hidden_headless: headless, ..Self::empty(0, Arc::new(catalog)) }.listing(listed)
    }

    /// Fills the results with sessions that are listed without a search, and are given with the latest first.
    pub fn listing(self, sessions: impl IntoIterator<Item = Position>) -> Self {
        let (rows, chains) = Chains::fold(&self.catalog, sessions);
        let found = rows.into_iter().map(SearchResult::listed).collect();
        Self { found, folded: chains.earlier_count(), chains: Arc::new(chains), ..self }
    }

    /// Unfolds the chains with these heads, and folds all others.
    pub fn unfold(&mut self, heads: &HashSet<SessionId>) {
        self.folded = self.chains.earlier_count();
        for found in std::mem::take(&mut self.found) {
            let session = found.entry;
            if self.chains.head_of(session) != session {
                continue;
            }
            self.found.push(found);
            if heads.contains(&self.catalog[session].id) {
                let earlier = self.chains.earlier(session);
                self.found.extend(earlier.iter().copied().map(SearchResult::listed));
                self.folded -= earlier.len();
            }
        }
    }

    /// Returns the head of the chain that has to be unfolded for this session to have a row, if there is one.
    pub fn head_above(&self, id: SessionId) -> Option<SessionId> {
        let session = self.catalog.position(id)?;
        let head = self.chains.head_of(session);
        (head != session).then(|| self.catalog[head].id)
    }

    pub fn is_snapshot(&self) -> bool {
        self.generation == 0
    }

    pub fn position(&self, id: SessionId) -> Option<usize> {
        self.found.iter().position(|found| self.catalog[found.entry].id == id)
    }
}

pub struct LoadRequest {
    pub ticket: u64,
    pub catalog: Arc<Catalog>,
    pub entry: Position,
    /// A sub-agent that the first answer must include, because the search hit is in it.
    pub subagent: Option<SessionId>,
    /// Whether the session's diff is wanted in place of its conversation.
    pub is_diff: bool,
}

pub enum Loaded {
    /// Reading is taking long enough to tell the user.
    Slow,
    /// The session is read. This is sent a second time once its sub-agents have been read too.
    Ready(Transcript),
    Failed(String),
}
