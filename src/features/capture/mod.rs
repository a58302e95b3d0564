//! Automatic capture: saving sessions in the background.
//!
//! There are two triggers. An agent's hook calls [`enqueue_hook`], which records a job for one session, and then starts
//! a worker process. The timer starts a worker with no job, which sweeps over all recent sessions. Both call
//! [`run_worker`], and a file lock lets only one worker run at a time.
//!
//! The worker updates the archive, saves the sessions that are due, and syncs the memory repo. Between runs it keeps a
//! [`State`] with its failures and its count of model calls, which `doctor` reports. Its diagnostics are `tracing`
//! events, which [`start_log`] sends to a file. [`Saver`] does a save that the user asks for, and keeps that state in
//! step.

mod jobs;
mod lock;
mod log;
mod manual;
mod state;
mod worker;

pub use jobs::enqueue_hook;
pub use lock::last_sweep;
pub use log::{log_file, start_log};
pub use manual::Saver;
pub use state::State;
pub use worker::{Caller, run_worker};
