//! The checks behind `everywhere doctor`.
//!
//! [`examine`] returns an [`AgentReport`] for each agent: whether it is installed, where its sessions are, and which
//! files could not be read. [`check`] returns a [`Check`] for each thing that `setup` installed: the hooks, the timer,
//! the memory repo and the archive. When a model reads the report, paths and errors are redacted or withheld.

mod agents;
mod archive;
mod capture;
mod privacy;
mod semantic;

pub use agents::{AgentReport, Fault, StoreState, damaged_records, examine};
pub use capture::check;
pub use privacy::{WITHHELD, screen_faults};
pub use semantic::check_semantic;

/// One line of the report on automatic capture, or on search by meaning.
pub struct Check {
    pub name: &'static str,
    pub finding: String,
    /// What the user should do, or `None` if the check passed.
    pub fix: Option<String>,
}

impl Check {
    fn passed(name: &'static str, finding: impl Into<String>) -> Self {
        Self { name, finding: finding.into(), fix: None }
    }

    fn failed(name: &'static str, finding: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { name, finding: finding.into(), fix: Some(fix.into()) }
    }
}
