//! Helpers that several adapters share.
//!
//! Most readers are built from two of them. `records` reads a file within size limits and passes each record to a
//! closure, and `json` parses that record into a struct that borrows from it. Both tolerate damage, so a bad record
//! loses only itself. `chat` has the message format of OpenAI's chat API, and `sqlite` opens a database that the agent
//! may be writing to. `user_words` finds what the user typed outside prompts.
//!
//! `paths` has the ways in which agents name folders, `file_cache` keeps a parsed file that many sessions need,
//! `program` runs an agent's executable, and `skills` has the files that `setup` installs.
//!
//! For a live status, `tail` reads a transcript from its end, and `usage_limit` finds when a limit resets.

pub mod chat;
pub mod edited_file;
pub mod file_cache;
pub mod json;
pub mod paths;
pub mod program;
pub mod records;
pub mod skills;
pub mod sqlite;
pub mod tail;
pub mod usage_limit;
pub mod user_words;
