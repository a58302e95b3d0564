//! Access to the operating system. Nothing here knows about sessions.
//!
//! [`Environment`](environment::Environment) holds the home folder, the working directory and the environment
//! variables. It is read once and passed to whatever needs it, so that tests can supply their own.
//!
//! Files are read through [`limits`], which bounds their size, and written through [`files`], which makes each write
//! atomic and private. [`process`] runs a child process with a timeout, and [`checkout`] finds git checkouts and their
//! worktrees. [`paths`] compares paths that other systems wrote, and [`ssh`] reads the user's host aliases.
//! [`download`] fetches the embedding model. [`processes`] lists what runs on the machine, and [`tmux`] finds its panes.

pub mod checkout;
pub mod download;
pub mod environment;
pub mod files;
pub mod limits;
pub mod paths;
pub mod process;
pub mod processes;
pub mod ssh;
pub mod tmux;
