//! The argument and the result of importing another agent's conversation as a new session.
//!
//! The adapter only describes the files. `features::resume` writes them, so that
//! every agent's files are written atomically and removed again on failure.

use std::path::{Path, PathBuf};

use crate::agents::Launch;
use crate::model::session::handoff::Handoff;
use crate::platform::environment::Environment;

/// A conversation that is to become a session of this agent.
pub struct ImportRequest<'a> {
    /// The user's folders and variables.
    pub environment: &'a Environment,
    /// The directory in which the agent will be started, with no symbolic link in it.
    pub directory: &'a Path,
    /// The conversation to write.
    pub handoff: &'a Handoff,
}

/// A new session in the agent's format, which has not been written yet.
#[derive(Debug, Default)]
pub struct ImportedSession {
    /// The id by which the agent will know the session.
    pub native_id: String,
    /// New files, in the order in which they should appear. None may exist already.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// A line to append to one of the agent's lists of sessions. The session works without it.
    pub append: Option<(PathBuf, String)>,
    /// How to open the session once its files exist.
    pub launch: Launch,
}
