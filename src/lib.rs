//! Finds, reads and resumes the sessions of coding agents.
//!
//! Start with [`Sessions`], which lists, searches and reads them. [`session`] has the model that every agent's
//! transcripts are read into. To add an agent of your own, implement [`agents::Agent`] and pass it to
//! [`Sessions::with_agents`].

// The `internals` feature opens every module to this project's own integration tests and fuzzers.
#![cfg_attr(not(feature = "internals"), warn(missing_docs))]

pub mod agents;
mod ui;

#[cfg(feature = "internals")]
pub mod platform;
#[cfg(not(feature = "internals"))]
mod platform;

#[cfg(feature = "internals")]
pub mod model;
#[cfg(not(feature = "internals"))]
mod model;

#[cfg(feature = "internals")]
pub mod storage;
#[cfg(not(feature = "internals"))]
mod storage;

#[cfg(feature = "internals")]
pub mod index;
#[cfg(not(feature = "internals"))]
mod index;

#[cfg(feature = "internals")]
pub mod search;
#[cfg(not(feature = "internals"))]
mod search;

#[cfg(feature = "internals")]
pub mod features;
#[cfg(not(feature = "internals"))]
mod features;

pub use features::doctor::{AgentReport, Fault, StoreState};
pub use features::sessions::{Error, SearchResults, SessionInfo, Sessions};
pub use index::Field;
pub use search::Hit;
#[cfg(fuzzing)]
pub use ui::check_markdown;
#[doc(hidden)]
pub use ui::cli::main;

/// The home folder and the variables that say where each agent keeps its sessions.
pub mod environment {
    pub use crate::platform::environment::Environment;
}

/// The model of a session, whichever agent wrote it, and the [`Recorder`](session::Recorder) that builds one.
pub mod session {
    pub use crate::model::session::{
        Billing, Body, Branch, Call, Change, Commit, Conclusion, Edit, Excerpt, FileAccess, FileOperation, GitActivity,
        Inherited, Interruption, Operation, Origin, Parent, PullRequest, Recorder, Relation, Request, Session,
        SessionId, SessionMeta, Snapshot, SnapshotKind, Summary, Tier, Time, Tokens, ToolKind, Turn, TurnKind,
        absolute_path,
    };
}
