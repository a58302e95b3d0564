//! Adapters for coding agents, and the traits that a new adapter implements.
//!
//! An adapter implements [`Agent`]. It names the folders in which the agent keeps sessions, which are called *stores*.
//! [`Agent::discover`] lists the [`Source`]s of a store in a [`Scan`], without reading them. A source is the files or
//! database rows that hold one session, and its [`Stamp`] changes whenever they do. [`Agent::read`] then passes the
//! turns of one source to a `Recorder`. That one reader serves indexing, display and search.
//! [`for_each_record`] does most of the work for a transcript in JSON Lines.
//!
//! Everything else is an optional capability with a trait of its own: [`Resume`], [`SessionHandoff`] or
//! [`BriefHandoff`], [`Archiving`], [`Summarizer`], [`Integration`] and [`LiveStatus`]. Most capabilities only
//! describe what to do, as a [`Launch`], an [`ImportedSession`] or [`SessionFiles`], and the caller carries it out.
//!
//! In the source tree, `api/` has the traits and their argument types, and `support/` has the helpers that adapters
//! share. Each built-in agent has a folder, and is listed in `registry.rs`. In such a folder, `mod.rs` implements the
//! traits, `read.rs` reads a session, and `write.rs` writes another agent's conversation in this agent's format.

mod api;
#[doc(hidden)]
pub mod demo;
pub(crate) mod fetch;
pub(crate) mod layout;
mod registry;
mod support;
mod unknown;

mod amp;
mod antigravity;
mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod kimi;
mod opencode;
mod qwen;
mod tabnine;
mod vibe;
mod windsurf;

pub use api::agent::{Agent, Fetcher};
pub use api::archiving::{DatabaseCopy, ReimportRequest, Retention, SessionFiles};
pub use api::capabilities::{Archiving, BriefHandoff, HandoffMode, Integration, PluginFiles, Resume, SessionHandoff};
pub use api::extract::{Extract, TableRows};
pub use api::import::{ImportRequest, ImportedSession};
pub use api::launch::{Launch, NotResumable, Preparation, ResumeRequest};
pub use api::live::{Activity, LiveStatus, OpenSession, TranscriptEnd};
pub use api::profile::Profile;
pub use api::setting::Setting;
pub use api::summarizer::{Summarizer, SummaryRequest};
pub use registry::Registry;
#[doc(hidden)]
pub use registry::{ALL, AgentStore};
pub(crate) use registry::{named, require};
pub(crate) use support::program::{failure_message, output, version};
pub use support::records::for_each_record;
pub(crate) use support::sqlite::is_corrupt as is_corrupt_database;
pub(crate) use unknown::UNKNOWN;

pub use crate::model::status::{Quota, Status};
pub use crate::model::store::{Scan, ScanEntry, Source, Stamp};
