//! The built-in agents, and looking up an agent by its name.

use std::path::PathBuf;

use super::{
    Agent, amp, antigravity, claude, codex, copilot, cursor, gemini, kimi, opencode, qwen, tabnine, vibe, windsurf,
};

/// A list of agents, in the order in which they are shown.
pub type Registry = &'static [&'static dyn Agent];

/// The built-in agents.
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

/// Finds the agent with this name, ignoring case.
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

/// One folder or database in which one agent keeps sessions.
#[derive(Clone)]
pub struct AgentStore {
    /// The adapter that reads the store.
    pub agent: &'static dyn Agent,
    /// The path of the folder or database.
    pub root: PathBuf,
    /// Whether the store comes from the config file instead of the environment.
    pub configured: bool,
}
