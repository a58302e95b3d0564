//! What works on this machine, and what does not.

mod agents;
mod archive;
mod capture;
mod privacy;

pub use agents::{AgentReport, Fault, StoreState, damaged_records, examine};
pub use capture::check;
pub use privacy::{WITHHELD, screen_faults};

/// One line of the report on automatic capture.
pub struct Check {
    pub name: &'static str,
    pub finding: String,
    /// What to do, if it is a fault.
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
