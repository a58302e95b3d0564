//! Finds and removes what the earlier Everywhere plugin installed. Left beside ours, it would summarize every session a
//! second time.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::{run, timer};
use crate::features::history::History;
use crate::model::session::Time;
use crate::platform::environment::Environment;
use crate::platform::files;
use crate::platform::limits;

const LABEL: &str = "dev.everywhere.codex-sweeper";
const PLUGIN: &str = "everywhere@Everywhere";

pub enum OldPluginLeftover {
    /// A settings file that contains the plugin's hooks.
    Hooks(PathBuf),
    /// The plugin itself, installed in the agent with this program name.
    Plugin(&'static str),
    /// The plugin's launchd job.
    Job(PathBuf),
}

pub fn old_plugin_leftovers(history: &History) -> Vec<OldPluginLeftover> {
    let environment = &history.environment;
    let mut found = Vec::new();
    for agent in history.agents {
        for path in agent.integration().map(|it| it.old_plugin_files(environment)).unwrap_or_default() {
            let Some(mut settings) = read(&path) else { continue };
            if settings["plugins"].get(PLUGIN).is_some() {
                found.push(OldPluginLeftover::Plugin(agent.profile().program));
            } else if remove_hooks(&mut settings) {
                found.push(OldPluginLeftover::Hooks(path));
            }
        }
    }
    let job = timer::plist(environment, LABEL);
    if job.exists() {
        found.push(OldPluginLeftover::Job(job));
    }
    found
}

fn read(path: &Path) -> Option<Value> {
    let text = limits::read_to_string(path, limits::DOCUMENT).ok()?;
    serde_json::from_str(files::strip_bom(&text)).ok()
}

fn is_old_hook(hook: &Value) -> bool {
    let command = hook["command"].as_str().unwrap_or_default();
    let message = hook["statusMessage"].as_str().unwrap_or_default();
    let is_named = message.starts_with("Everywhere:") || command.to_lowercase().contains("everywhere");
    is_named && ["/hooks/snapshot.py", "/hooks/codex_hook.py"].iter().any(|script| command.contains(script))
}

/// Removes the old plugin's hooks from an agent's settings. Returns whether there were any.
fn remove_hooks(settings: &mut Value) -> bool {
    let before = settings.clone();
    let Some(events) = settings.get_mut("hooks").and_then(Value::as_object_mut) else { return false };
    events.retain(|_, groups| {
        prune(groups, |group| group.get_mut("hooks").is_none_or(|hooks| prune(hooks, |hook| !is_old_hook(hook))))
    });
    *settings != before
}

/// Filters a JSON array, and returns whether to keep the array itself. It is dropped only if this emptied it.
fn prune(list: &mut Value, keep: impl FnMut(&mut Value) -> bool) -> bool {
    match list {
        Value::Array(items) if !items.is_empty() => {
            items.retain_mut(keep);
            !items.is_empty()
        }
        _ => true,
    }
}

impl OldPluginLeftover {
    pub fn describe(&self, environment: &Environment) -> String {
        match self {
            Self::Hooks(path) => format!("its hooks in {}", environment.abbreviate(path)),
            Self::Plugin(program) => format!("the plugin {PLUGIN} of `{program}`"),
            Self::Job(path) => format!("its launchd job {}", environment.abbreviate(path)),
        }
    }

    /// Removes the leftover. A copy of any file that changes is kept under `replaced` in the data folder.
    pub fn remove(&self, environment: &Environment) -> Result<()> {
        let back_up = |path: &Path| {
            let name = format!("replaced/{}-{}", Time::now().millis(), path.file_name().unwrap_or_default().display());
            files::replace(&environment.data_folder().join(name), &fs::read(path)?)
        };
        match self {
            Self::Hooks(path) => {
                // The settings file is often a link into a repo of dotfiles, and that link has to stay.
                let path = path.canonicalize()?;
                let mut settings = read(&path).context("it is no longer JSON")?;
                let mode = path.metadata()?.permissions();
                back_up(&path)?;
                remove_hooks(&mut settings);
                files::replace(&path, format!("{settings:#}\n").as_bytes())?;
                Ok(fs::set_permissions(&path, mode)?)
            }
            Self::Plugin(program) => run(environment, program, &["plugin", "uninstall", PLUGIN]).map(drop),
            Self::Job(path) => {
                let _ = run(environment, "launchctl", &["bootout", &format!("{}/{LABEL}", timer::domain())]);
                back_up(path)?;
                Ok(fs::remove_file(path)?)
            }
        }
    }
}
