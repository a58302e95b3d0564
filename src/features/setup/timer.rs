//! The timer. Every scheduler runs one script, which sets the variables that its bare environment lacks.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{PlannedFile, TIMER, run};
use crate::features::history::History;
use crate::platform::environment::Environment;
use crate::platform::process::quote;

const UNIT: &str = "everywhere-sweep.timer";
const LABEL: &str = "dev.everywhere.sweep";
/// The variables that the script sets. No agent's key or token is among them.
const VARIABLES: &str = "PATH XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME XDG_STATE_HOME EVERYWHERE_MEMORY_REPO \
    EVERYWHERE_MACHINE EVERYWHERE_SUMMARIZER EVERYWHERE_CODEX_MODEL";
/// macOS keeps launchd's jobs out of these folders, so a program in one of them is copied elsewhere.
const PROTECTED_FOLDERS: [&str; 5] = ["Documents", "Desktop", "Downloads", "Library/Mobile Documents", "/Volumes"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scheduler {
    Launchd,
    Systemd,
}

pub(super) fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

pub(super) fn plist(environment: &Environment, label: &str) -> PathBuf {
    environment.home.join(format!("Library/LaunchAgents/{label}.plist"))
}

pub(super) fn script(environment: &Environment) -> PathBuf {
    environment.data_folder().join("sweep.sh")
}

impl Scheduler {
    pub(crate) fn find(environment: &Environment) -> Option<Self> {
        if environment.program("launchctl").is_some() {
            Some(Self::Launchd)
        } else if run(environment, "systemctl", &["--user", "show-environment"]).is_ok() {
            Some(Self::Systemd)
        } else {
            None
        }
    }

    pub(super) fn start(self, environment: &Environment) -> Result<()> {
        match self {
            Self::Launchd => {
                // A job that is loaded cannot be loaded again.
                self.stop(environment);
                run(environment, "launchctl", &["bootstrap", &domain(), &plist(environment, LABEL).to_string_lossy()])?;
            }
            Self::Systemd => {
                run(environment, "systemctl", &["--user", "daemon-reload"])?;
                run(environment, "systemctl", &["--user", "enable", "--now", UNIT])?;
            }
        }
        Ok(())
    }

    /// Stops the timer. Errors are ignored, because it may not be running.
    pub(super) fn stop(self, environment: &Environment) {
        let _ = match self {
            Self::Launchd => run(environment, "launchctl", &["bootout", &format!("{}/{LABEL}", domain())]),
            Self::Systemd => run(environment, "systemctl", &["--user", "disable", "--now", UNIT]),
        };
    }

    pub(crate) fn is_running(self, environment: &Environment) -> bool {
        match self {
            Self::Launchd => run(environment, "launchctl", &["print", &format!("{}/{LABEL}", domain())]).is_ok(),
            Self::Systemd => run(environment, "systemctl", &["--user", "is-active", UNIT]).is_ok(),
        }
    }
}

/// Returns the script, and the files that make the scheduler run it.
pub(super) fn files(history: &History, scheduler: Option<Scheduler>, program: &Path) -> Result<Vec<PlannedFile>> {
    let environment = &history.environment;
    let minutes = u32::from(history.config.capture.sweep_minutes.max(1));
    let file = |path: PathBuf, text: String| PlannedFile { owner: TIMER, path, content: text.into() };
    let mut files = Vec::new();
    let mut command = format!("exec {} sweep", quote(&program.to_string_lossy()));
    let path = script(environment).to_string_lossy().into_owned();
    let fill = |template: &str, path: &str| {
        template.replace("SECONDS", &(minutes * 60).to_string()).replace("LABEL", LABEL).replace("SCRIPT", path)
    };
    match scheduler {
        Some(Scheduler::Launchd) => {
            let path = path.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            files.push(file(plist(environment, LABEL), fill(include_str!("../../../assets/timer/sweep.plist"), &path)));
            if PROTECTED_FOLDERS.iter().any(|folder| program.starts_with(environment.home.join(folder))) {
                let copy = environment.data_folder().join("everywhere");
                command = format!("chmod u+x {0} && exec {0} sweep", quote(&copy.to_string_lossy()));
                files.push(PlannedFile { owner: TIMER, path: copy, content: std::fs::read(program)? });
            }
        }
        Some(Scheduler::Systemd) => {
            let path = path.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%").replace('$', "$$");
            let timer = environment.config_home().join("systemd/user").join(UNIT);
            let service = fill(include_str!("../../../assets/timer/sweep.service"), &path);
            files.push(file(timer.with_extension("service"), service));
            files.push(file(timer, fill(include_str!("../../../assets/timer/sweep.timer"), "")));
        }
        None => {}
    }
    files.push(file(script(environment), script_text(history, &command)));
    Ok(files)
}

fn script_text(history: &History, command: &str) -> String {
    let environment = &history.environment;
    let own = VARIABLES.split_whitespace().filter_map(|name| Some((name, environment.variable(name)?.to_owned())));
    let stores = history.agents.iter().flat_map(|agent| agent.store_variables(environment));
    let mut lines = String::new();
    for (name, value) in [("HOME", environment.home.clone().into())].into_iter().chain(own).chain(stores) {
        lines += &format!("export {name}={}\n", quote(&value.to_string_lossy()));
    }
    if let Some(socket) = environment.variable("SSH_AUTH_SOCK") {
        lines += &format!("[ -S \"$SSH_AUTH_SOCK\" ] || export SSH_AUTH_SOCK={}\n", quote(&socket.to_string_lossy()));
    }
    format!("#!/bin/sh\n# Written by `everywhere setup`. Run that again to refresh it.\n{lines}{command}\n")
}
