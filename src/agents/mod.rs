//! The agents. All that is particular to one is in its module, behind the [`Agent`] trait.

mod adoption;
mod amp;
mod antigravity;
mod asking;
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
mod store;
mod tabnine;
mod vibe;
mod windsurf;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use serde_json::Value;

pub use adoption::{Adopting, Adoption};
pub use asking::{Oracle, Question, complaint};
pub use extension::Extension;
pub use extract::{Extract, TableRows};
pub use keeping::{Belongings, Retention};
pub use launch::{Launch, OnlyAsCopy, Preparation, Resuming};
pub use program::{output, version};
pub use sqlite::is_corrupt as is_corrupt_database;
pub use store::{Found, Scan, Source, Stamp, Store};

use self::adoption::json_lines;
use crate::environment::Environment;
use crate::session::{Call, Recorder, ToolKind, path_digest};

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
    pub intake: Intake,
    /// The names of its tools, by kind.
    pub tools: &'static [(ToolKind, &'static [&'static str])],
}

/// How an agent can be handed another's conversation. A `window` is how many tokens its model can take in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intake {
    /// As a session of its own, which [`Agent::adopt`] describes.
    Session { window: usize },
    /// As a file that the prompt of [`Agent::open_with`] points to.
    Brief { window: usize },
    /// No command starts it in a conversation, not even in one of its own.
    Closed,
}

impl Profile {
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

    /// The files that the archive keeps of a source. `None` keeps nothing.
    fn belongings(&self, _root: &Path, _source: &Source) -> Option<Belongings> {
        None
    }

    /// When it deletes the sessions of a store by itself, if it does.
    fn retention(&self, _root: &Path) -> Option<Retention> {
        None
    }

    /// Readies an archived file, which lies below `unpacked`, for its return to the store at `root`, and says where it
    /// goes. Every file gets a fresh time anyway.
    fn revive(&self, _unpacked: &Path, root: &Path, file: &str) -> Result<PathBuf> {
        Ok(root.join(file))
    }

    /// For a store that is one database: the run of the agent's program that takes a deleted session back. `copy` is
    /// the database that the archive made from [`Belongings::databases`]. We never write to an agent's database.
    fn import(&self, _copy: &Path, _source: &Source) -> Result<Preparation> {
        anyhow::bail!(OnlyAsCopy("the agent has no command that puts a session back into its database"))
    }

    /// Another agent's conversation as a new session of this one's. This goes with [`Intake::Session`].
    fn adopt(&self, _adopting: &Adopting) -> Result<Adoption> {
        anyhow::bail!("{} cannot be handed a conversation", self.profile().product)
    }

    /// Its name in the memory repo.
    fn recorded_as(&self) -> &'static str {
        self.profile().name
    }

    /// The variable that tells the commands that it runs which session they are in.
    fn session_variable(&self) -> Option<&'static str> {
        None
    }

    /// The plugin or the skills that `setup` installs. `program` is the path of ours.
    fn extension(&self, _environment: &Environment, _program: &str) -> Extension {
        Vec::new()
    }

    /// The plugin for a store that this environment does not name, if the agent loads its plugins from its store.
    fn extension_in(&self, _root: &Path, _program: &str) -> Extension {
        Vec::new()
    }

    /// Whether that plugin runs `--hook`.
    fn sends_hooks(&self) -> bool {
        false
    }

    /// The JSON files in which the Everywhere plugin registered itself.
    fn old_plugin_files(&self, _environment: &Environment) -> Vec<PathBuf> {
        Vec::new()
    }

    /// How to ask its model for a summary, if there is a safe way.
    fn oracle(&self) -> Option<&dyn Oracle> {
        None
    }

    /// How to start a new session whose first prompt points to the file `brief`. This goes with [`Intake::Brief`].
    fn open_with(&self, _environment: &Environment, _prompt: &str, _brief: &Path) -> Result<Launch> {
        anyhow::bail!("{} cannot be started with a prompt", self.profile().product)
    }

    /// What stands for a directory in a store that does not name it. See `About::project_digest`.
    fn project_digests(&self, directory: &str) -> Vec<String> {
        vec![path_digest(directory)]
    }

    /// For an agent that keeps sessions on its maker's server, what copies them into a store.
    fn fetcher(&self) -> Option<Fetcher> {
        None
    }

    /// What `doctor` should explain about a store, such as sessions that cannot be read.
    fn notes(&self, _root: &Path) -> Vec<String> {
        Vec::new()
    }

    /// Whether a session is open in a running agent. `None` if the store does not tell.
    fn is_running(&self, _root: &Path, _native_id: &str) -> Option<bool> {
        None
    }

    /// How to reopen a session in this agent. It changes nothing; the error says why the session cannot be reopened.
    fn resume(&self, session: &Resuming) -> Result<Launch>;
}

/// Runs the agent's `program` to bring the store at `root` up to date, and gives up at `deadline`.
pub type Fetcher = fn(program: &Path, root: &Path, deadline: Instant) -> Result<()>;
