//! Installing and removing what captures sessions and gives agents their memory.

mod installed;
mod old_plugin;
mod timer;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

pub use installed::Installed;
pub use old_plugin::{Remnant, remnants};
pub use timer::Scheduler;

use self::installed::File;
use crate::agents::{self, Agent};
use crate::environment::Environment;
use crate::history::History;
use crate::process;

/// The owner of the timer's files, where the others' is an agent.
pub(crate) const TIMER: &str = "timer";

/// What `setup` is going to write.
pub struct Plan {
    /// Those whose sessions are captured from now on.
    pub agents: Vec<&'static dyn Agent>,
    pub scheduler: Option<Scheduler>,
    /// Whether the user has just agreed that conversations go with their records.
    pub shares: bool,
    program: PathBuf,
    files: Vec<File>,
}

impl Plan {
    /// With no agent named, it is for all.
    pub fn new(history: &History, only: &[String]) -> Result<Self> {
        let environment = &history.environment;
        let is_named = |agent: &&dyn Agent| only.is_empty() || only.iter().any(|name| name == agent.profile().name);
        let agents: Vec<_> = history.agents.iter().copied().filter(is_named).collect();
        let (program, scheduler) = (program(environment)?, Scheduler::find(environment));
        let mut files = timer::files(history, scheduler, &program)?;
        for agent in agents.iter().filter(|agent| !only.is_empty() || is_present(environment, **agent)) {
            let own = agent.extension(environment, &program.to_string_lossy()).into_iter();
            files.extend(own.map(|(path, text)| File { owner: agent.profile().name, path, content: text.into() }));
        }
        Ok(Self { agents, scheduler, shares: false, program, files })
    }

    /// The files of an agent's, or with `None`, of the timer's.
    pub fn paths(&self, agent: Option<&str>) -> Vec<&Path> {
        self.files.iter().filter(|file| file.owner == agent.unwrap_or(TIMER)).map(|file| &*file.path).collect()
    }

    /// Returns the files that are the user's, and so were left as they are.
    pub fn carry_out(&self, history: &History) -> Result<Vec<PathBuf>> {
        let environment = &history.environment;
        let mut installed = Installed::load(environment)?.unwrap_or_else(Installed::new);
        installed.agents.extend(self.agents.iter().map(|agent| agent.profile().name.to_owned()));
        installed.program.clone_from(&self.program);
        installed.share_conversations |= self.shares;
        installed.has_remote = crate::memory::has_remote(&history.memory_root());
        let kept = installed.write(environment, &self.files)?;
        self.scheduler.map_or(Ok(()), |scheduler| scheduler.start(environment)).map(|()| kept)
    }

    /// For a machine with no scheduler.
    pub fn cron_line(history: &History) -> String {
        let script = process::quote(&timer::script(&history.environment).to_string_lossy()).replace('%', "\\%");
        format!("*/{} * * * * /bin/sh {script}", history.config.capture.sweep_minutes.clamp(1, 59))
    }
}

pub fn is_present(environment: &Environment, agent: &dyn Agent) -> bool {
    environment.program(agent.profile().program).is_some() || agent.folders(environment).iter().any(|it| it.exists())
}

/// Removes what `setup` added for these agents, or with none named, all of it. Returns the files that the user has
/// edited, which stay.
pub fn uninstall(environment: &Environment, mut installed: Installed, only: &[String]) -> Result<Vec<PathBuf>> {
    if installed.ends_with(only) {
        Scheduler::find(environment).into_iter().for_each(|scheduler| scheduler.stop(environment));
    }
    installed.remove(environment, only)
}

/// This program, by its name on `PATH` if it has one, since a package manager moves the file behind that.
fn program(environment: &Environment) -> Result<PathBuf> {
    let running = std::env::current_exe().and_then(|path| path.canonicalize()).context("cannot find this program")?;
    let named = environment.program("everywhere").filter(|path| path.canonicalize().is_ok_and(|it| it == running));
    Ok(named.unwrap_or(running))
}

/// Runs another program, and returns what it printed.
pub fn run(environment: &Environment, name: &str, arguments: &[&str]) -> Result<String> {
    let program = environment.program(name).with_context(|| format!("`{name}` is not on PATH"))?;
    Ok(String::from_utf8_lossy(&agents::output(&program, arguments, Duration::from_secs(30))?).trim().to_owned())
}
