//! The short way in for other programs: list, search and read, with your own agents beside the built-in ones.

use std::sync::Arc;

use anyhow::Result;
use chrono::Local;

use crate::agents::{self, Agent};
use crate::features::doctor::{self, AgentReport};
use crate::features::history::History;
use crate::index::{Catalog, Entry};
use crate::model::session::Session;
use crate::platform::environment::Environment;
use crate::search::{Hit, Query, Search};

/// Every agent's sessions, as they were when this was opened.
///
/// ```no_run
/// let sessions = everywhere::Sessions::open(everywhere::platform::environment::Environment::of_process()?)?;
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

impl Sessions {
    /// Brings the index up to date, which takes a while only the first time.
    pub fn open(environment: Environment) -> Result<Self> {
        Self::of(History::open(environment)?)
    }

    /// Like [`open`](Self::open), with further agents. Call it once: the list of agents is never freed.
    pub fn with_agents(environment: Environment, more: &[&'static dyn Agent]) -> Result<Self> {
        Self::of(History::with_agents(environment, [agents::ALL, more].concat().leak())?)
    }

    fn of(history: History) -> Result<Self> {
        Ok(Self { catalog: history.complete_catalog()?, history })
    }

    /// The latest first, with headless runs and without sub-agents.
    pub fn list(&self) -> impl Iterator<Item = &Entry> {
        self.catalog.top_level()
    }

    /// Up to `limit` sessions that match a query as the browser takes it, the best first.
    pub fn search(&self, query: &str, limit: usize) -> Result<Vec<(&Entry, Vec<Hit>)>> {
        let query = Query::parse(query, &self.history.environment, Local::now);
        let found = Search::new(&self.history, Arc::clone(&self.catalog), query)?.next_page(limit)?;
        Ok(found.into_iter().map(|found| (&self.catalog[found.entry], found.hits)).collect())
    }

    /// A session with all its turns, by its id, its agent's id for it, or the start of either.
    pub fn read(&self, id: &str) -> Result<Session> {
        self.history.read(&self.catalog, self.catalog.lookup(id)?)
    }

    /// The state of each agent and its stores, or of the one that is named.
    pub fn doctor(&self, only: Option<&str>) -> Result<Vec<AgentReport>> {
        doctor::examine(&self.history, &self.catalog, only)
    }
}
