//! What the Everywhere plugin installed. Beside ours, it would summarize every session a second time.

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
    /// A file of settings with its hooks.
    Hooks(PathBuf),
    /// The program whose plugin it is.
    Plugin(&'static str),
    Job(PathBuf),
}

pub fn old_plugin_leftovers(history: &History) -> Vec<OldPluginLeftover> {
    let (environment, mut found) = (&history.environment, Vec::new());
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
    found.extend(Some(timer::plist(environment, LABEL)).filter(|path| path.exists()).map(OldPluginLeftover::Job));
    found
}

fn read(path: &Path) -> Option<Value> {
    serde_json::from_str(limits::read_to_string(path, limits::DOCUMENT).ok()?.trim_start_matches('\u{feff}')).ok()
}

fn is_theirs(hook: &Value) -> bool {
    let [command, message] = ["command", "statusMessage"].map(|key| hook[key].as_str().unwrap_or_default());
    let is_named = message.starts_with("Everywhere:") || command.to_lowercase().contains("everywhere");
    is_named && ["/hooks/snapshot.py", "/hooks/codex_hook.py"].iter().any(|script| command.contains(script))
}

/// Returns whether there were any.
fn remove_hooks(settings: &mut Value) -> bool {
    let before = settings.clone();
    let Some(events) = settings.get_mut("hooks").and_then(Value::as_object_mut) else { return false };
    // A list goes only if this emptied it.
    let prune = |list: Option<&mut Value>, keep: &dyn Fn(&mut Value) -> bool| {
        list.and_then(Value::as_array_mut).filter(|list| !list.is_empty()).is_none_or(|list| {
            list.retain_mut(keep);
            !list.is_empty()
        })
    };
    events.retain(|_, groups| prune(Some(groups), &|group| prune(group.get_mut("hooks"), &|hook| !is_theirs(hook))));
    *settings != before
}

impl OldPluginLeftover {
    pub fn describe(&self, environment: &Environment) -> String {
        match self {
            Self::Hooks(path) => format!("its hooks in {}", environment.abbreviate(path)),
            Self::Plugin(program) => format!("the plugin {PLUGIN} of `{program}`"),
            Self::Job(path) => format!("its launchd job {}", environment.abbreviate(path)),
        }
    }

    /// A copy of a file that changes is kept under `replaced` in the data folder.
    pub fn remove(&self, environment: &Environment) -> Result<()> {
        let back_up = |path: &Path| {
            let name = format!("replaced/{}-{}", Time::now().millis(), path.file_name().unwrap_or_default().display());
            files::replace(&environment.data_folder().join(name), &fs::read(path)?)
        };
        match self {
            Self::Hooks(path) => {
                // It is often a link into a repo of dotfiles.
                let path = path.canonicalize()?;
                let (mut settings, mode) =
                    (read(&path).context("it is no longer JSON")?, path.metadata()?.permissions());
                back_up(&path)?;
                remove_hooks(&mut settings);
                files::replace(&path, format!("{settings:#}\n").as_bytes())?;
                Ok(fs::set_permissions(&path, mode)?)
            }
            Self::Plugin(program) => run(environment, program, &["plugin", "uninstall", PLUGIN]).map(drop),
            Self::Job(path) => {
                let _ = run(environment, "launchctl", &["bootout", &format!("{}/{LABEL}", timer::domain())]);
                back_up(path).and_then(|()| Ok(fs::remove_file(path)?))
            }
        }
    }
}
