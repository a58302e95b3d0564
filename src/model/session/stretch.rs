//! A period of work on a session.

use serde::{Deserialize, Serialize};

use super::Time;
use crate::model::pricing::Cost;

/// A period in which a session was worked on without a break, and what that work cost.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    /// The time of its first turn.
    pub start: Time,
    /// The time of its last turn.
    pub end: Time,
    /// The cost of its requests.
    pub(crate) cost: Cost,
}

impl Stretch {
    /// Returns its length in milliseconds.
    pub fn millis(&self) -> i64 {
        self.end.millis().saturating_sub(self.start.millis())
    }
}
