//! What works on this machine, and what does not.

mod agents;
mod capture;

pub use agents::{AgentReport, Fault, StoreState, damaged_records, examine};
pub use capture::{Check, check};
