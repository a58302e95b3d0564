//! What a session is doing right now, and how much of an account's quota is used.

use serde::{Deserialize, Serialize};

use crate::model::session::Time;

/// What a session is doing right now. Most sessions have no status, because no agent has them open.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// The agent needs a permission or an answer.
    Waiting,
    /// The last turn stopped at a usage limit.
    Limited,
    /// The agent is in the middle of a turn.
    Working,
    /// The session is open, and its turn is finished.
    Idle,
}

impl Status {
    /// Every status, starting with the one that most needs the user.
    pub const ALL: [Self; 4] = [Self::Waiting, Self::Limited, Self::Working, Self::Idle];

    /// Returns its name in JSON and in `is:`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Limited => "limited",
            Self::Working => "working",
            Self::Idle => "idle",
        }
    }
}

/// How much of an account's quota is used in one window of time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Quota {
    /// The share that is used, from 0 to 100.
    pub used_percent: f64,
    /// The length of the window.
    pub window_minutes: Option<i64>,
    /// When the window ends.
    pub resets_at: Time,
}
