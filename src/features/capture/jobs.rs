//! The job queue. Each job is a symbolic link, because a link appears atomically and needs no `fsync`. Its name holds
//! the event and the session id, and its target is the agent's store. A job stays until its session is saved.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::agents::{Agent, AgentStore, Registry};
use crate::model::session::SessionId;
use crate::platform::environment::Environment;
use crate::platform::files;

pub(super) struct Job {
    pub path: PathBuf,
    pub session: SessionId,
    pub has_ended: bool,
    /// The store that the hook saw. The worker may have been started with other environment variables.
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

/// Returns the agent whose hooks create jobs.
fn hook_agent(agents: Registry) -> Option<&'static dyn Agent> {
    agents.iter().copied().find(|agent| agent.integration().is_some_and(|integration| integration.sends_hooks()))
}

/// Records a job if the hook's payload is a `Stop` or `SessionEnd` event. Returns whether it recorded one.
pub fn enqueue_hook(environment: &Environment, agents: Registry, payload: &str) -> Result<bool> {
    let payload: Payload = serde_json::from_str(payload).context("the input is not a hook's payload")?;
    let event = payload.hook_event_name;
    let store = hook_agent(agents).and_then(|agent| agent.folders(environment).into_iter().next());
    let Some(store) = store.filter(|_| event == "Stop" || event == "SessionEnd") else { return Ok(false) };
    files::create_folder(&folder(environment))?;
    let name = format!("{event}.{}.{}", SessionId::of(&payload.session_id), uuid::Uuid::new_v4());
    std::os::unix::fs::symlink(store, folder(environment).join(name)).context("cannot record the job")?;
    Ok(true)
}

pub(super) fn waiting(environment: &Environment, agents: Registry) -> Vec<Job> {
    let job = |path: PathBuf| {
        let mut name = path.file_name()?.to_str()?.split('.');
        let has_ended = name.next()? == "SessionEnd";
        let session = SessionId::parse(name.next()?)?;
        let store = AgentStore { agent: hook_agent(agents)?, root: fs::read_link(&path).ok()?, configured: false };
        Some(Job { path, session, has_ended, store })
    };
    fs::read_dir(folder(environment)).into_iter().flatten().flatten().filter_map(|entry| job(entry.path())).collect()
}
