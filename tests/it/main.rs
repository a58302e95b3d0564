//! Tests of the real program, each in a home folder of its own.

#![allow(clippy::unwrap_used)]

mod amp;
mod antigravity;
mod archive;
mod bad_input;
mod browser;
mod capture;
mod claude;
mod codex;
mod commands;
mod copilot;
mod ctxt;
mod cursor;
mod exports;
mod fixtures;
mod forget;
mod gemini;
mod handoff;
mod home;
mod indexing;
mod kimi;
mod mcp;
mod memory;
mod opencode;
mod questions;
mod qwen;
mod repo;
mod resume;
mod search;
mod setup;
mod summarizers;
mod sync;
mod tabnine;
mod targets;
mod terminal;
mod travel;
mod vibe;
mod windsurf;
