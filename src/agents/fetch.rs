//! Keeps a local copy of the sessions that an agent has only on its maker's server. It is off unless asked for.

use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Context;

use super::support::records;
use super::{Agent, AgentStore};
use crate::platform::environment::Environment;
use crate::platform::files;

/// The least time between two fetches. Every command refreshes, and few should wait for a server.
pub const MIN_INTERVAL: Duration = Duration::from_secs(300);
/// This file holds the error of the latest fetch, if it had one. Its modification time is that of the fetch.
const OUTCOME: &str = "last-fetch";

/// Returns the store that an agent's sessions are fetched into.
pub fn folder(environment: &Environment, agent: &dyn Agent) -> PathBuf {
    environment.data_folder().join("fetched").join(agent.profile().name)
}

/// Fetches, unless that was tried within `pause`. A failure leaves the copy as it is, and is kept for `doctor`.
pub fn run(environment: &Environment, store: &AgentStore, pause: Duration, timeout: Duration) {
    let Some(fetch) = store.agent.fetcher() else { return };
    let outcome = store.root.join(OUTCOME);
    let age = outcome.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
    if age.is_some_and(|age| age < pause) || files::create_folder(&store.root).is_err() {
        return;
    }
    let Some(_lock) = File::open(&store.root).ok().filter(|folder| folder.try_lock().is_ok()) else { return };
    let name = store.agent.profile().program;
    let program = environment.program(name).with_context(|| format!("there is no `{name}` on PATH"));
    let fetched = program.and_then(|program| fetch(&program, &store.root, Instant::now() + timeout));
    let error = fetched.err().map(|error| format!("{error:#}")).unwrap_or_default();
    let _ = files::replace(&outcome, error.as_bytes());
}

/// Describes how the latest fetch went.
pub fn status(store: &AgentStore) -> String {
    let outcome = store.root.join(OUTCOME);
    match (records::modified(&outcome), records::settings(&outcome)) {
        (Some(time), Ok(error)) if error.is_empty() => format!("sessions were last fetched from its server at {time}"),
        (Some(time), Ok(error)) => format!("the fetch from its server at {time} is incomplete: {error}"),
        _ => format!("nothing has been fetched from its server into {}", store.root.display()),
    }
}

/// Explains how to turn fetching on, for an agent that has it.
pub fn how_to_enable(agent: &dyn Agent) -> Option<String> {
    let name = agent.profile().name;
    let program = agent.profile().program;
    let setting = format!("`fetch = [\"{name}\"]` in the config file");
    agent.fetcher().map(|_| format!("new sessions are only on its server; {setting} copies them with `{program}`"))
}
