//! Finds, reads and resumes the sessions of coding agents.
//!
//! Start with [`Sessions`], which lists, searches and reads them, and takes agents of your own.

pub mod agents;
pub mod features;
pub mod index;
pub mod model;
pub mod platform;
pub mod search;
pub mod storage;
mod ui;

pub use features::sessions::Sessions;
#[doc(hidden)]
pub use ui::cli::main;
