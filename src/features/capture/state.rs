//! What the worker remembers between runs, and its log. Losing either is harmless.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::session::{SessionId, Time, text};
use crate::platform::environment::Environment;
use crate::platform::files;
use crate::platform::limits;

const MAX_LOG_BYTES: u64 = 256 << 10;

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
    /// The local day, and the model calls made on it.
    pub(super) calls: (String, usize),
    /// Until when a summarizer is left alone, and why.
    pub(super) pauses: BTreeMap<String, (Time, String)>,
    pub(super) sessions: BTreeMap<String, Attempt>,
    /// The sessions that are held back because it cannot be told whether `exclude` covers them, each with the reason.
    pub(super) skipped: BTreeMap<String, String>,
}

/// The last try at saving a session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Attempt {
    pub at: Time,
    /// The session's last turn at that time.
    pub seen: Option<Time>,
    /// How many it had, since a turn that is added after the clock was set back is not the last by its time.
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

    /// For after a sync by hand that worked.
    pub fn forget_sync_error(environment: &Environment) -> Result<()> {
        Self::amend(environment, |state| state.sync_error = None)
    }

    /// For after a save by hand that worked, which also shows that the summarizer is back.
    pub(super) fn forget_failure(environment: &Environment, session: SessionId) -> Result<()> {
        Self::amend(environment, |state| {
            state.skipped.remove(&session.to_string());
            if state.sessions.remove(&session.to_string()).is_some_and(|attempt| attempt.failures > 0) {
                state.pauses.clear();
            }
        })
    }

    fn amend(environment: &Environment, change: impl FnOnce(&mut Self)) -> Result<()> {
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

    /// The latest failure that no later run has mended.
    pub fn capture_error(&self) -> Option<&str> {
        let failed = self.sessions.values().filter(|attempt| attempt.error.is_some());
        let last_failure = failed.max_by_key(|attempt| attempt.at).and_then(|attempt| attempt.error.as_deref());
        let skipped = self.skipped.values().next().map(String::as_str);
        self.run_error.as_deref().or(last_failure).or(skipped)
    }
}

pub fn log_file(environment: &Environment) -> PathBuf {
    environment.state_folder().join("log")
}

/// Writes a line to the log, and to stderr if it is an error or `EVERYWHERE_DEBUG` is 1. It cannot fail.
pub fn log(environment: &Environment, is_error: bool, message: &str) {
    let (path, message) = (log_file(environment), text::one_line(message, 1000));
    if !is_error && environment.variable("EVERYWHERE_DEBUG").is_none_or(|value| value != "1") {
        return;
    }
    let _ = writeln!(std::io::stderr(), "everywhere: {message}");
    if path.metadata().is_ok_and(|file| file.len() > MAX_LOG_BYTES) {
        let _ = fs::rename(&path, path.with_extension("old"));
    }
    let _ = files::create_folder(&environment.state_folder());
    let file = File::options().create(true).append(true).mode(0o600).open(&path);
    let _ = file.and_then(|mut file| file.write_all(format!("{} {message}\n", Time::now().precise()).as_bytes()));
}
