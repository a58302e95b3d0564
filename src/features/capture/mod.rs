//! Saving sessions with nobody asking. A hook leaves a job, a timer leaves none, and one worker serves both.

mod by_hand;
mod jobs;
mod lock;
mod state;
mod worker;

pub use by_hand::Saver;
pub use jobs::enqueue;
pub use lock::last_sweep;
pub use state::{State, log, log_file};
pub use worker::{Caller, work};
