//! The queue. A job is a symbolic link, which appears whole without waiting for the disk: its name has the event and
//! the session, and it points to the store. It stays until its session is saved.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::agents::{self, Agent, AgentStore};
use crate::model::session::SessionId;
use crate::platform::environment::Environment;
use crate::platform::files;

pub(super) struct Job {
    pub path: PathBuf,
    pub session: SessionId,
    pub has_ended: bool,
    /// The worker may have been started under other variables than the hook.
    pub store: AgentStore,
}

#[derive(Deserialize)]
struct Payload {
    session_id: String,
    hook_event_name: String,
}

fn folder(environment: &Environment) -> PathBuf {
    environment.state_folder().join("jobs")
}

fn sender() -> Option<&'static dyn Agent> {
    agents::ALL.iter().copied().find(|agent| agent.integration().is_some_and(|integration| integration.sends_hooks()))
}

/// Records what a hook's payload asks for. Returns whether it asked for anything.
pub fn enqueue(environment: &Environment, payload: &str) -> Result<bool> {
    let payload: Payload = serde_json::from_str(payload).context("the input is not a hook's payload")?;
    let event = payload.hook_event_name;
    let store = sender().and_then(|agent| agent.folders(environment).into_iter().next());
    let Some(store) = store.filter(|_| event == "Stop" || event == "SessionEnd") else { return Ok(false) };
    files::create_folder(&folder(environment))?;
    let name = format!("{event}.{}.{}", SessionId::of(&payload.session_id), uuid::Uuid::new_v4());
    std::os::unix::fs::symlink(store, folder(environment).join(name)).context("cannot record the job")?;
    Ok(true)
}

pub(super) fn waiting(environment: &Environment) -> Vec<Job> {
    let job = |path: PathBuf| {
        let mut name = path.file_name()?.to_str()?.split('.');
        let (has_ended, session) = (name.next()? == "SessionEnd", SessionId::parse(name.next()?)?);
        let store = AgentStore { agent: sender()?, root: fs::read_link(&path).ok()?, configured: false };
        Some(Job { path, session, has_ended, store })
    };
    fs::read_dir(folder(environment)).into_iter().flatten().flatten().filter_map(|entry| job(entry.path())).collect()
}
