//! An agent's names, its color, and the kinds of its tools.

use serde_json::Value;

use crate::agents::{ALL, named};
use crate::model::session::{Call, ToolKind};

/// The constants that describe an agent.
pub struct Profile {
    /// The name that users type after `--cli`.
    pub name: &'static str,
    /// The product name that its makers use.
    pub product: &'static str,
    /// The name of its executable.
    pub program: &'static str,
    /// How to install it: a command in backticks, or a few words.
    pub install: &'static str,
    /// Its color in the browser, as a position in the 256-color palette, on a dark and on a light background.
    pub color: (u8, u8),
    /// The names of its tools, by kind.
    pub tools: &'static [(ToolKind, &'static [&'static str])],
}

impl Profile {
    /// Makes the profile of an agent whose executable is also called `name`, and whose tools have no known kinds.
    pub const fn new(name: &'static str, product: &'static str) -> Self {
        Self { name, product, program: name, install: "its own installer", color: (245, 242), tools: &[] }
    }

    /// Makes a tool call, with the kind that belongs to the tool's name.
    pub fn call(&self, id: impl Into<String>, name: &str, input: Value) -> Call {
        Call::new(id, name, self.tool_kind(name), input)
    }

    pub(crate) fn own_tool_kind(&self, name: &str) -> Option<ToolKind> {
        self.tools.iter().find(|(_, names)| names.contains(&name)).map(|(kind, _)| *kind)
    }

    /// Returns the kind of the tool `name`, which may be another agent's.
    ///
    /// A conversation that was handed over has other agents' tools, under their names or as `mcp__<agent>__<name>`.
    pub fn tool_kind(&self, name: &str) -> ToolKind {
        if let Some(kind) = self.own_tool_kind(name) {
            return kind;
        }
        let foreign = match name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__")) {
            Some((agent, tool)) => named(ALL, agent).and_then(|agent| agent.profile().own_tool_kind(tool)),
            None => ALL.iter().find_map(|agent| agent.profile().own_tool_kind(name)),
        };
        foreign.unwrap_or(if name.starts_with("mcp_") { ToolKind::Mcp } else { ToolKind::Other })
    }
}
