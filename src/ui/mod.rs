//! The three interfaces: the commands (`cli`), the browser (`tui`) and the MCP server (`mcp`).
//!
//! Each is thin. It turns its input into a call of something in `features`, and formats the result. The program starts
//! in [`cli::main`], which opens the `History` and then runs a command, the browser or the server.
//!
//! The commands and the server accept the same filters. Both put them into a [`scope::Scope`], which makes the `Filter`
//! that searching and listing take.

pub mod cli;
mod mcp;
mod scope;
mod tui;

#[cfg(fuzzing)]
pub use tui::check_markdown;
