//! The capability to tell what a session is doing right now.

use std::path::{Path, PathBuf};

use crate::agents::Source;
use crate::model::session::{Time, ToolKind};
use crate::model::status::{Quota, Status};

/// The agent shows what its sessions are doing. Every method is optional, and is called about once a second while the
/// agent runs, so it has to be cheap.
///
/// An agent without this capability still gets a status. Its process is matched to a session by directory and time, and
/// the session's last turn tells whether it is working.
pub trait LiveStatus {
    /// Returns the sessions that a living process has open, or `None` if this store does not tell.
    fn open_sessions(&self, _root: &Path) -> Option<Vec<OpenSession>> {
        None
    }

    /// Returns the folder that changes when a session is opened, if its transcript may not.
    fn open_sessions_folder(&self, _root: &Path) -> Option<PathBuf> {
        None
    }

    /// Reads how a transcript ends, without reading all of it.
    fn transcript_end(&self, _root: &Path, _source: &Source) -> Option<TranscriptEnd> {
        None
    }

    /// Returns when a session was created, if that can be well before its first turn.
    fn created(&self, _root: &Path, _source: &Source) -> Option<Time> {
        None
    }

    /// Returns what the title of the agent's terminal says of it.
    fn activity_in_title(&self, _title: &str) -> Option<Activity> {
        None
    }

    /// Whether [`activity_on_screen`](Self::activity_on_screen) is worth capturing the screen for.
    fn reads_screen(&self) -> bool {
        false
    }

    /// Recognizes a dialog that the agent does not record. `bottom` has the last lines of its screen during a turn.
    fn activity_on_screen(&self, _bottom: &str) -> Option<Activity> {
        None
    }

    /// Returns the account's quotas, as the session last recorded them.
    fn quotas(&self, _root: &Path, _source: &Source) -> Vec<Quota> {
        Vec::new()
    }
}

/// A session that its agent says is open.
#[derive(Debug, Default, Clone)]
pub struct OpenSession {
    /// The id by which the agent knows the session.
    pub native_id: String,
    /// The id of the process that has it open, if the agent says.
    pub process: Option<i32>,
    /// What it is doing, if the agent says.
    pub status: Option<Status>,
    /// Whether a background server may keep it open after its terminal has closed.
    pub outlives_terminal: bool,
}

/// The last record of a transcript that says what the agent was doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TranscriptEnd {
    /// What the record says.
    pub activity: Activity,
    /// When it was written.
    pub time: Option<Time>,
}

/// What a transcript or a screen says that an agent is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    /// A turn is under way.
    Working,
    /// A tool of this kind was called and has no result yet. It may be running, or waiting for permission.
    Calling(ToolKind),
    /// The agent needs a permission or an answer.
    Waiting,
    /// The turn is over.
    Idle,
    /// The turn stopped at a usage limit.
    Limited {
        /// When the limit resets, if the agent says.
        resets_at: Option<Time>,
    },
}
