//! What the worker remembers between runs, in `capture.json`. Losing the file is harmless.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::session::{SessionId, Time};
use crate::platform::environment::Environment;
use crate::platform::files;
use crate::platform::limits;

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub last_capture: Option<Time>,
    pub sync_error: Option<String>,
    /// Why the last run left something out of the archive.
    pub archive_error: Option<String>,
    /// When a sweep last read the whole archive back.
    pub(super) archive_verified: Option<Time>,
    /// What stopped the last run as a whole.
    pub(super) run_error: Option<String>,
    /// The local date, and the number of model calls made on that date.
    pub(super) calls: (String, usize),
    /// For each paused summarizer, when the pause ends and which error caused it.
    pub(super) pauses: BTreeMap<String, (Time, String)>,
    /// The latest attempt for each session id.
    pub(super) sessions: BTreeMap<String, Attempt>,
    /// The sessions that are held back because it cannot be told whether `exclude` covers them, each with the reason.
    pub(super) skipped: BTreeMap<String, String>,
}

/// The latest attempt to save a session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Attempt {
    pub at: Time,
    /// The time of the session's last turn at this attempt.
    pub seen: Option<Time>,
    /// The session's number of turns. It reveals a new turn whose time is earlier because the clock was set back.
    pub turns: Option<usize>,
    pub is_final: bool,
    pub failures: u32,
    pub error: Option<String>,
}

impl State {
    fn path(environment: &Environment) -> PathBuf {
        environment.state_folder().join("capture.json")
    }

    pub fn load(environment: &Environment) -> Self {
        let bytes = limits::read(&Self::path(environment), limits::DOCUMENT).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    pub(super) fn store(&self, environment: &Environment) -> Result<()> {
        files::replace(&Self::path(environment), &serde_json::to_vec(self)?)
    }

    /// Clears the sync error after a manual sync has succeeded.
    pub fn forget_sync_error(environment: &Environment) -> Result<()> {
        Self::update(environment, |state| state.sync_error = None)
    }

    /// Clears a session's failure after a manual save has succeeded. That also shows that the summarizer works again.
    pub(super) fn forget_failure(environment: &Environment, session: SessionId) -> Result<()> {
        Self::update(environment, |state| {
            state.skipped.remove(&session.to_string());
            if state.sessions.remove(&session.to_string()).is_some_and(|attempt| attempt.failures > 0) {
                state.pauses.clear();
            }
        })
    }

    fn update(environment: &Environment, change: impl FnOnce(&mut Self)) -> Result<()> {
        let old = Self::load(environment);
        let mut new = old.clone();
        change(&mut new);
        if new == old { Ok(()) } else { new.store(environment) }
    }

    pub(super) fn today() -> String {
        Time::now().local().date_naive().to_string()
    }

    pub fn calls_today(&self) -> usize {
        if self.calls.0 == Self::today() { self.calls.1 } else { 0 }
    }

    /// Returns the latest failure that no later run has resolved.
    pub fn capture_error(&self) -> Option<&str> {
        let failed = self.sessions.values().filter(|attempt| attempt.error.is_some());
        let last_failure = failed.max_by_key(|attempt| attempt.at).and_then(|attempt| attempt.error.as_deref());
        let skipped = self.skipped.values().next().map(String::as_str);
        self.run_error.as_deref().or(last_failure).or(skipped)
    }
}
