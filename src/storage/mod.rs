//! What everywhere keeps for the user. Unlike the index, none of it can be rebuilt from the agents' files.
//!
//! The [`archive`] holds compressed copies of the agents' own files, so that a session outlasts its agent's clean-up.
//! It never leaves this machine. The [`memory`] repo is a git repository with a summary of each saved session, called a
//! *record*, and the user's notes. It is synced between machines. Both implement
//! [`Store`](crate::model::store::Store), which is how the index reads them.
//!
//! Three smaller things are kept both in the data folder and in the memory repo. [`lineage`] records say which session
//! was handed off to which. [`tombstones`] name the sessions that the user has forgotten, and the index, the archive and
//! the memory repo all consult them before they take a session in. [`annotations`] are the user's own titles, pins and
//! tags.
//!
//! [`folders`] remembers which repository each folder was in, and its other names, for when it is gone.
//!
//! Writes are ordered so that killing the process at any point loses nothing. Every format carries a
//! [`format_version`], so that an older release does not overwrite what it cannot read.

pub mod annotations;
pub mod archive;
pub mod folders;
pub mod format_version;
pub mod lineage;
pub mod memory;
pub mod tombstones;
