//! The entry point for other programs: list, search and read, with your own agents beside the built-in ones.

use std::sync::Arc;

use chrono::Local;

use crate::agents::{self, Agent};
use crate::features::doctor::{self, AgentReport};
use crate::features::history::History;
use crate::features::semantic::MeaningSearch;
use crate::index::{Catalog, Entry, LookupError};
use crate::model::session::{Session, SessionId, Time};
use crate::platform::environment::Environment;
use crate::search::{self, Hit, Query};

/// Every agent's sessions, as they were when this was opened.
///
/// This is the owner's view: it does not redact secrets, and it includes the sessions under `exclude`.
///
/// ```no_run
/// let sessions = everywhere::Sessions::open(everywhere::environment::Environment::of_process()?)?;
/// for (entry, hits) in sessions.search("refresh token cli:codex", 5)? {
///     let session = sessions.read(&entry.id.to_string())?;
///     println!("{}: {} hits in {} turns", entry.title, hits.len(), session.turns.len());
/// }
/// # anyhow::Ok(())
/// ```
pub struct Sessions {
    history: History,
    catalog: Arc<Catalog>,
}

/// What a list shows of a session. [`Sessions::read`] gives the rest.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct SessionInfo {
    /// The id that is the same on every machine.
    pub id: SessionId,
    /// The agent's own id for the session.
    pub native_id: String,
    /// The name that the user or the agent gave it, or else the start of its first prompt.
    pub title: String,
    /// The directory that it began in.
    pub project: Option<String>,
    /// The time of its first turn that it did not inherit.
    pub started: Option<Time>,
    /// The time of its last turn.
    pub ended: Option<Time>,
    /// How many turns it has.
    pub turns: usize,
    /// Whether a script ran it, with nobody at the keyboard.
    pub headless: bool,
    cli: &'static str,
}

impl SessionInfo {
    fn of(entry: &Entry) -> Self {
        Self {
            id: entry.id,
            native_id: entry.native_id().to_owned(),
            title: entry.title().to_owned(),
            project: entry.workspace.project.clone(),
            started: entry.started,
            ended: entry.ended,
            turns: entry.turns,
            headless: entry.headless,
            cli: entry.cli(),
        }
    }

    /// The name of its agent, as one gives it to `--cli`.
    pub fn cli(&self) -> &'static str {
        self.cli
    }
}

/// The answer to a query. Iterating over it gives the [`matches`](Self::matches).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct SearchResults {
    /// The sessions with their snippets, the best first.
    pub matches: Vec<(SessionInfo, Vec<Hit>)>,
    /// How many of the matches are good ones. The rest are weak: they lack telling words of the query.
    pub strong_count: usize,
    /// How the query was changed, such as a corrected spelling, and which words were not found. Show these to the user.
    pub notes: Vec<String>,
}

impl IntoIterator for SearchResults {
    type Item = (SessionInfo, Vec<Hit>);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.matches.into_iter()
    }
}

/// Why a call to [`Sessions`] failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The config file cannot be read, or has a mistake.
    #[error(transparent)]
    Config(Box<dyn std::error::Error + Send + Sync>),
    /// No session has this id.
    #[error("no session has the id {0:?}")]
    UnknownSession(String),
    /// Several ids start with the given text.
    #[error("{text:?} is the start of {} ids; give more of it", .candidates.len())]
    AmbiguousId {
        /// The text that was given.
        text: String,
        /// The sessions that it could mean.
        candidates: Vec<SessionId>,
    },
    /// The index or a transcript cannot be read or written.
    #[error(transparent)]
    Storage(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    fn storage(error: anyhow::Error) -> Self {
        Self::Storage(error.into())
    }
}

impl Sessions {
    /// Brings the index up to date, which takes a while only the first time.
    pub fn open(environment: Environment) -> Result<Self, Error> {
        Self::of(History::open(environment))
    }

    /// Like [`open`](Self::open), with further agents. Call it once: the list of agents is never freed.
    pub fn with_agents(environment: Environment, more: &[&'static dyn Agent]) -> Result<Self, Error> {
        Self::of(History::with_agents(environment, [agents::ALL, more].concat().leak()))
    }

    fn of(history: anyhow::Result<History>) -> Result<Self, Error> {
        let history = history.map_err(|error| Error::Config(error.into()))?;
        let catalog = history.complete_catalog().map_err(Error::storage)?;
        Ok(Self { history, catalog })
    }

    /// All sessions, the latest first. Headless runs are included, and sub-agents are not.
    pub fn list(&self) -> impl Iterator<Item = SessionInfo> {
        self.catalog.top_level().map(SessionInfo::of)
    }

    /// Finds up to `limit` sessions. The query is written as in the browser.
    pub fn search(&self, query: &str, limit: usize) -> Result<SearchResults, Error> {
        let mut query = Query::parse(query, self.history.agents, &self.history.environment, Local::now);
        if let Some(comparison) = MeaningSearch::new(&self.history).compare(&query) {
            comparison.add_to(&mut query);
        }
        let results = search::find(&self.history, &self.catalog, None, &query, limit).map_err(Error::storage)?;
        let strong_count = results.found.iter().filter(|found| !found.is_weak).count();
        let matches = results.found.into_iter().map(|found| (SessionInfo::of(&self.catalog[found.entry]), found.hits));
        Ok(SearchResults { matches: matches.collect(), strong_count, notes: results.remarks })
    }

    /// Reads a session with all its turns, by its id, its agent's id for it, or the start of either.
    pub fn read(&self, id: &str) -> Result<Session, Error> {
        let entry = self.catalog.lookup(id).map_err(|error| match error {
            LookupError::Unknown(id) => Error::UnknownSession(id),
            LookupError::Ambiguous { text, candidates } => Error::AmbiguousId { text, candidates },
        })?;
        self.history.read(&self.catalog, entry).map_err(Error::storage)
    }

    /// Reports the state of each agent and its stores, or only of the one that is named.
    pub fn doctor(&self, only: Option<&str>) -> Result<Vec<AgentReport>, Error> {
        doctor::examine(&self.history, &self.catalog, only).map_err(Error::storage)
    }
}
