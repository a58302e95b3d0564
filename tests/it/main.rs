//! Tests of the real program, each in a home folder of its own.

#![allow(clippy::unwrap_used)]

mod bad_input;
mod browser;
mod claude;
mod codex;
mod commands;
mod exports;
mod fixtures;
mod gemini;
mod handoff;
mod home;
mod indexing;
mod memory;
mod opencode;
mod repo;
mod resume;
mod search;
mod summarizers;
mod sync;
mod terminal;
