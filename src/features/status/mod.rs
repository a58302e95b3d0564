//! Which sessions are running right now, where, and what they are doing.
//!
//! [`History::look_at_agents`] makes a [`Snapshot`] in three steps. It asks each adapter which sessions are open. For
//! those that do not say in which process, `matching` pairs the running agents (`programs`) with sessions. Then `judge`
//! decides each status from what the agent says of itself, its tmux pane (`panes`), the end of its transcript and its
//! child processes. `place` says where a session runs, and jumps there.
//!
//! Nothing is stored, so a status cannot outlive the process that it describes.

mod judge;
mod matching;
mod panes;
mod place;
mod programs;
mod survey;
mod transcripts;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use foldhash::HashMap;

pub use self::place::Place;
use self::survey::Survey;
use self::transcripts::Transcripts;
use crate::features::history::History;
use crate::index::RowId;
use crate::model::session::{SessionId, Time};
use crate::model::status::{Quota, Status};

/// How long a snapshot is used again.
const MAX_AGE: Duration = Duration::from_secs(1);

/// A session that has a status.
#[derive(Debug, Clone, PartialEq)]
pub struct Live {
    pub status: Status,
    /// When the limit resets, if the status is `Limited` and the agent says.
    pub resets_at: Option<Time>,
    /// Whether an agent has the session open. A closed session is still `Limited` until its limit resets.
    pub is_open: bool,
    /// The id of the agent's process, if that is known.
    pub process: Option<i32>,
    /// The time of the record that the status was read from.
    pub since: Option<Time>,
}

/// What the agents were doing at one moment.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Snapshot {
    pub sessions: HashMap<SessionId, Live>,
    /// The quotas of each store's account, for the stores that record any.
    pub quotas: HashMap<RowId, Vec<Quota>>,
    /// Whether any agent runs, even if it has no session yet.
    pub has_agents: bool,
    /// Whether an agent seems to be starting a session that the index does not have yet.
    pub expects_session: bool,
}

impl Snapshot {
    pub fn status(&self, id: SessionId) -> Option<Status> {
        self.sessions.get(&id).map(|live| live.status)
    }

    pub fn get(&self, id: SessionId) -> Option<&Live> {
        self.sessions.get(&id)
    }

    /// Returns the session's state if an agent has it open.
    pub fn open(&self, id: SessionId) -> Option<&Live> {
        self.sessions.get(&id).filter(|live| live.is_open)
    }

    /// Returns the sessions that are waiting, and were not in an `earlier` snapshot.
    pub fn newly_waiting(&self, earlier: &Self) -> impl Iterator<Item = SessionId> {
        let is_new =
            |id: &SessionId| self.status(*id) == Some(Status::Waiting) && earlier.status(*id) != Some(Status::Waiting);
        self.sessions.keys().copied().filter(is_new)
    }

    /// Returns the next time at which a limit or a quota resets.
    pub fn next_reset(&self) -> Option<Time> {
        let quotas = self.quotas.values().flatten().map(|quota| quota.resets_at);
        self.sessions.values().filter_map(|live| live.resets_at).chain(quotas).min()
    }
}

/// What one look at the agents leaves for the next.
#[derive(Default)]
pub struct Monitor(Mutex<MonitorState>);

#[derive(Default)]
struct MonitorState {
    latest: Arc<Snapshot>,
    taken: Option<Instant>,
    transcripts: Transcripts,
    /// When each session lost its process. Another agent in the same directory must not be taken for its owner.
    closed: HashMap<SessionId, Time>,
}

impl History {
    /// Returns what the agents are doing, as of the last second.
    pub fn statuses(&self) -> Arc<Snapshot> {
        self.snapshot(MAX_AGE)
    }

    /// Returns what the agents are doing now.
    pub fn look_at_agents(&self) -> Arc<Snapshot> {
        self.snapshot(Duration::ZERO)
    }

    fn snapshot(&self, max_age: Duration) -> Arc<Snapshot> {
        let mut state = self.monitor.0.lock().unwrap_or_else(PoisonError::into_inner);
        // Whoever lists the sessions reports an index that cannot be read.
        if state.taken.is_none_or(|taken| taken.elapsed() >= max_age)
            && let Ok(catalog) = self.catalog()
        {
            state.latest = Arc::new(Survey::new(self, &catalog).run(&mut state));
            state.taken = Some(Instant::now());
        }
        Arc::clone(&state.latest)
    }
}
