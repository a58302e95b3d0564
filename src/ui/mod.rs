//! The three interfaces: the commands, the browser and the MCP server.

pub mod cli;
mod mcp;
mod tui;
