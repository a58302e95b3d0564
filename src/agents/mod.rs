//! The agents. All that is particular to one is in its module, behind the [`Agent`] trait.

mod adoption;
mod amp;
mod antigravity;
mod asking;
mod capabilities;
mod chat;
mod claude;
mod codex;
mod copilot;
mod cursor;
pub mod demo;
mod extension;
mod extract;
pub mod fetch;
mod gemini;
mod json;
mod keeping;
mod kimi;
mod launch;
mod opencode;
mod paths;
mod program;
mod qwen;
mod records;
mod shared;
mod sqlite;
mod tabnine;
mod unknown;
mod vibe;
mod windsurf;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use serde_json::Value;

pub use adoption::{ImportRequest, ImportedSession};
pub use asking::{Summarizer, SummaryRequest, failure_message};
pub use capabilities::{Archiving, BriefHandoff, HandoffMode, Integration, LiveStatus, Resume, SessionHandoff};
pub use extension::PluginFiles;
pub use extract::{Extract, TableRows};
pub use keeping::{Retention, SessionFiles};
pub use launch::{Launch, NotResumable, Preparation, ResumeRequest};
pub use program::{output, version};
pub use sqlite::is_corrupt as is_corrupt_database;
pub use unknown::UNKNOWN;

use self::adoption::json_lines;
use crate::model::session::{Call, Recorder, ToolKind, path_digest};
pub use crate::model::store::{Scan, ScanEntry, Source, Stamp};
use crate::platform::environment::Environment;

/// A list of agents, in the order in which they are shown.
pub type Registry = &'static [&'static dyn Agent];

pub const ALL: Registry = &[
    &claude::Claude,
    &codex::Codex,
    &gemini::Gemini,
    &opencode::OpenCode,
    &copilot::Copilot,
    &qwen::Qwen,
    &kimi::Kimi,
    &vibe::Vibe,
    &cursor::Cursor,
    &amp::Amp,
    &antigravity::Antigravity,
    &windsurf::Windsurf,
    &tabnine::Tabnine,
];

pub fn named(registry: Registry, name: &str) -> Option<&'static dyn Agent> {
    registry.iter().copied().find(|agent| agent.profile().name.eq_ignore_ascii_case(name))
}

/// Like [`named`], with an error that lists the choices.
pub fn require(registry: Registry, name: &str) -> Result<&'static dyn Agent, String> {
    named(registry, name).ok_or_else(|| {
        let names: Vec<_> = registry.iter().map(|agent| agent.profile().name).collect();
        format!("there is no agent named {name:?}; the agents are {}", names.join(", "))
    })
}

/// The plain facts about an agent.
pub struct Profile {
    /// What users type after `--cli`.
    pub name: &'static str,
    /// What its makers call it.
    pub product: &'static str,
    /// Its executable.
    pub program: &'static str,
    /// What installs it: a command in backticks, or a few words.
    pub install: &'static str,
    /// Its color in the browser, as a position in the 256-color palette, on a dark and on a light background.
    pub color: (u8, u8),
    /// The names of its tools, by kind.
    pub tools: &'static [(ToolKind, &'static [&'static str])],
}

/// One place in which one agent keeps sessions.
#[derive(Clone)]
pub struct AgentStore {
    pub agent: &'static dyn Agent,
    pub root: PathBuf,
    /// It is named in the config file, not by the environment.
    pub configured: bool,
}

impl Profile {
    /// The profile of an agent whose program has the same name, and whose tools are not told apart.
    pub const fn new(name: &'static str, product: &'static str) -> Self {
        Self { name, product, program: name, install: "its own installer", color: (245, 242), tools: &[] }
    }

    fn call(&self, id: impl Into<String>, name: &str, input: Value) -> Call {
        Call::new(id, name, self.tool_kind(name), input)
    }

    fn own_tool_kind(&self, name: &str) -> Option<ToolKind> {
        self.tools.iter().find(|(_, names)| names.contains(&name)).map(|(kind, _)| *kind)
    }

    /// A conversation that was handed over has other agents' tools, under their names or as `mcp__<agent>__<name>`.
    pub fn tool_kind(&self, name: &str) -> ToolKind {
        let foreign = || match name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__")) {
            Some((agent, tool)) => named(ALL, agent)?.profile().own_tool_kind(tool),
            None => ALL.iter().find_map(|agent| agent.profile().own_tool_kind(name)),
        };
        self.own_tool_kind(name).or_else(foreign).unwrap_or(if name.starts_with("mcp_") {
            ToolKind::Mcp
        } else {
            ToolKind::Other
        })
    }
}

/// An adapter for one coding agent. It only has to find and read sessions. Everything else is an optional capability,
/// which the adapter offers by implementing that trait and returning itself from the method of the same name.
pub trait Agent: Sync {
    fn profile(&self) -> &Profile;

    /// The folders in which the agent keeps sessions under this environment. They need not exist.
    fn folders(&self, environment: &Environment) -> Vec<PathBuf>;

    /// The variables of this environment that say where its store is. One that names the default counts too, since an
    /// agent may look for its settings elsewhere once it is set.
    fn store_variables(&self, _environment: &Environment) -> Vec<(&'static str, OsString)> {
        Vec::new()
    }

    /// The roots of the stores in one such folder, for agents that keep several.
    fn stores(&self, folder: &Path) -> Vec<PathBuf> {
        vec![folder.to_owned()]
    }

    /// A fingerprint of a whole store, where that is cheaper than [`discover`](Self::discover).
    fn stamp(&self, _root: &Path) -> Option<u64> {
        None
    }

    /// The folders that change when a session does, each with whether its subfolders count.
    fn watched(&self, root: &Path) -> Vec<(PathBuf, bool)> {
        vec![(root.to_owned(), true)]
    }

    /// Lists a store's sources without reading them.
    fn discover(&self, root: &Path, scan: &mut Scan);

    /// Reads one source, whole.
    fn read(&self, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()>;

    /// Its name in the memory repo.
    fn recorded_as(&self) -> &'static str {
        self.profile().name
    }

    /// What stands for a directory in a store that does not name it. See `SessionMeta::project_digest`.
    fn project_digests(&self, directory: &str) -> Vec<String> {
        vec![path_digest(directory)]
    }

    /// What `doctor` should explain about a store, such as sessions that cannot be read.
    fn notes(&self, _root: &Path) -> Vec<String> {
        Vec::new()
    }

    /// How to reopen one of its sessions.
    fn resumer(&self) -> Option<&dyn Resume> {
        None
    }

    /// How to give it another agent's conversation.
    fn handoff(&self) -> Option<HandoffMode<'_>> {
        None
    }

    /// How to archive its sessions and put them back.
    fn archiving(&self) -> Option<&dyn Archiving> {
        None
    }

    /// How to ask its model for a summary, if there is a safe way.
    fn summarizer(&self) -> Option<&dyn Summarizer> {
        None
    }

    /// The plugin, skills and hooks that `setup` gives it.
    fn integration(&self) -> Option<&dyn Integration> {
        None
    }

    /// How to tell whether a session is open right now.
    fn live_status(&self) -> Option<&dyn LiveStatus> {
        None
    }

    /// For an agent that keeps sessions on its maker's server, what copies them into a store.
    fn fetcher(&self) -> Option<Fetcher> {
        None
    }
}

/// Runs the agent's `program` to bring the store at `root` up to date, and gives up at `deadline`.
pub type Fetcher = fn(program: &Path, root: &Path, deadline: Instant) -> Result<()>;
