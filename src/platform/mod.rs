//! The user's surroundings: bounded reads, atomic writes, child processes, folders, variables and git checkouts.

pub mod checkout;
pub mod environment;
pub mod files;
pub mod limits;
pub mod process;
