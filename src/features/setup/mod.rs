//! Installs and removes the agents' plugins and the timer.
//!
//! A [`SetupPlan`] lists the files to write, so that the user can see them before anything changes. Carrying it out
//! records each file in [`Installed`], the manifest that [`uninstall`] and `doctor` read later. The timer runs through
//! a [`Scheduler`], which is launchd or systemd. An [`OldPluginLeftover`] is a piece of the earlier Everywhere plugin,
//! which `setup` replaces.

mod installed;
mod old_plugin;
mod timer;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

pub use installed::Installed;
pub use old_plugin::old_plugin_leftovers;
pub use timer::Scheduler;

use self::installed::PlannedFile;
use crate::agents::{self, Agent, AgentStore, PluginFiles};
use crate::features::history::History;
use crate::platform::environment::Environment;
use crate::platform::process;

/// The owner of the timer's files in the manifest. Every other file is owned by an agent.
pub(crate) const TIMER: &str = "timer";

/// What `setup` is going to write.
pub struct SetupPlan {
    /// The agents whose sessions are captured from now on.
    pub agents: Vec<&'static dyn Agent>,
    pub scheduler: Option<Scheduler>,
    /// Whether the user has just agreed that conversations go with their records.
    pub shares: bool,
    /// The stores that get the plugin too, although this environment does not name them.
    pub other_stores: Vec<AgentStore>,
    program: PathBuf,
    files: Vec<PlannedFile>,
}

impl SetupPlan {
    /// Plans the setup for the agents in `only`, or for all agents if it is empty.
    pub fn new(history: &History, only: &[String]) -> Result<Self> {
        let environment = &history.environment;
        let is_named = |agent: &&dyn Agent| only.is_empty() || only.iter().any(|name| name == agent.profile().name);
        let agents: Vec<_> = history.agents.iter().copied().filter(is_named).collect();
        let program = program(environment)?;
        let scheduler = Scheduler::find(environment);
        let mut files = timer::files(history, scheduler, &program)?;
        for agent in agents.iter().filter(|agent| !only.is_empty() || is_present(environment, **agent)) {
            if let Some(integration) = agent.integration() {
                files.extend(owned_by(*agent, integration.plugin_files(environment, &program.to_string_lossy())));
            }
        }
        let mut other_stores = other_stores(history);
        other_stores.retain(|store| is_named(&store.agent));
        Ok(Self { agents, scheduler, shares: false, other_stores, program, files })
    }

    /// Returns the paths of an agent's files, or with `None`, of the timer's.
    pub fn paths(&self, agent: Option<&str>) -> Vec<&Path> {
        self.files.iter().filter(|file| file.owner == agent.unwrap_or(TIMER)).map(|file| &*file.path).collect()
    }

    /// Writes the files and starts the timer. Returns the files that belong to the user, and so were left as they are.
    pub fn carry_out(&self, history: &History) -> Result<Vec<PathBuf>> {
        let environment = &history.environment;
        let mut installed = Installed::load(environment)?.unwrap_or_else(Installed::new);
        installed.agents.extend(self.agents.iter().map(|agent| agent.profile().name.to_owned()));
        installed.program.clone_from(&self.program);
        installed.share_conversations |= self.shares;
        installed.has_remote = crate::storage::memory::has_remote(&history.memory_root());
        let mut files = self.files.clone();
        for store in &self.other_stores {
            files.extend(owned_by(store.agent, plugin_in(store, &self.program.to_string_lossy())));
        }
        let user_owned = installed.write(environment, &files)?;
        if let Some(scheduler) = self.scheduler {
            scheduler.start(environment)?;
        }
        Ok(user_owned)
    }

    /// Returns a crontab line that runs the sweep, for a machine with neither launchd nor systemd.
    pub fn cron_line(history: &History) -> String {
        let command = Self::sweep_command(history).replace('%', "\\%");
        format!("*/{} * * * * {command}", history.config.capture.sweep_minutes.clamp(1, 59))
    }

    /// Returns the command that every scheduler runs.
    pub fn sweep_command(history: &History) -> String {
        format!("/bin/sh {}", process::quote(&timer::script(&history.environment).to_string_lossy()))
    }
}

fn owned_by(agent: &'static dyn Agent, files: PluginFiles) -> impl Iterator<Item = PlannedFile> {
    files.into_iter().map(|(path, text)| PlannedFile { owner: agent.profile().name, path, content: text.into() })
}

/// The stores that can take a plugin and that an agent was pointed at in another shell, as by `CLAUDE_CONFIG_DIR`.
/// A store from the config file is left alone, since it may be a backup or another user's.
fn other_stores(history: &History) -> Vec<AgentStore> {
    let mut stores = history.agents_stores(&history.archive().archive_stores());
    stores.retain(|store| {
        !store.configured
            && store.root.is_dir()
            && !store.agent.folders(&history.environment).contains(&store.root)
            && !plugin_in(store, "").is_empty()
    });
    stores
}

/// Returns those of the [`other_stores`] that `setup` has not put the plugin into.
pub fn stores_without_plugin(history: &History, installed: &Installed) -> Vec<AgentStore> {
    let has_plugin = |store: &AgentStore| plugin_in(store, "").iter().any(|(path, _)| path.exists());
    let mut stores = other_stores(history);
    stores.retain(|store| installed.captures(store.agent.profile().name) && !has_plugin(store));
    stores
}

pub fn is_present(environment: &Environment, agent: &dyn Agent) -> bool {
    environment.program(agent.profile().program).is_some() || agent.folders(environment).iter().any(|it| it.exists())
}

/// Removes what `setup` added for these agents, or with none named, all of it. Returns the files that the user has
/// edited, which stay.
pub fn uninstall(environment: &Environment, mut installed: Installed, only: &[String]) -> Result<Vec<PathBuf>> {
    if installed.is_emptied_by(only)
        && let Some(scheduler) = Scheduler::find(environment)
    {
        scheduler.stop(environment);
    }
    installed.remove(environment, only)
}

/// Returns this program's path. It prefers the one on `PATH`, because a package manager moves the file that it links
/// to.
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

/// The plugin's files for a store, if its agent loads plugins from there.
fn plugin_in(store: &AgentStore, program: &str) -> PluginFiles {
    store.agent.integration().map(|integration| integration.plugin_files_in(&store.root, program)).unwrap_or_default()
}
