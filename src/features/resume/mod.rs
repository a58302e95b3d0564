//! Going back into a session, in its own agent or in another.

mod arrival;
mod brief;
mod fit;
mod handoff;
mod place;
mod prepare;
mod reopen;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

pub use arrival::notices;
pub use brief::{remove_briefs_of, remove_old_briefs};
pub use fit::Fit;
pub use handoff::{hand_off, history_budget};
pub use place::{NoDirectory, directory, other_directories, running_notice};
pub use prepare::HandoffReport;
pub use reopen::{Deleted, reopen};

use crate::agents::{Agent, Launch, Preparation};
use crate::model::session::{SessionId, text};
use crate::platform::environment::Environment;
use crate::platform::process::quote;

/// Everything needed to start an agent in a session.
#[derive(Clone)]
pub struct LaunchPlan {
    /// Absent if the agent is to start a new session, whose id it alone will choose.
    pub native_id: Option<String>,
    /// The file that its first prompt points to, if that is how it gets the conversation.
    pub brief: Option<PathBuf>,
    pub agent: &'static dyn Agent,
    pub directory: PathBuf,
    executable: PathBuf,
    launch: Launch,
}

/// Where an agent's program is.
pub fn installed(environment: &Environment, agent: &dyn Agent) -> Result<PathBuf> {
    let profile = agent.profile();
    ensure!(
        agent.resumer().is_some() || agent.handoff().is_some(),
        "{} has no command that resumes or starts a conversation; its sessions can only go on in another agent",
        profile.product
    );
    environment.program(profile.program).with_context(|| {
        format!(
            "{} is not installed: there is no `{}` on PATH; {} installs it",
            profile.product, profile.program, profile.install
        )
    })
}

impl LaunchPlan {
    pub fn id(&self) -> Option<SessionId> {
        self.native_id.as_deref().map(SessionId::of)
    }

    /// A line for the agent's standard input.
    pub fn input(&self) -> Option<&str> {
        self.launch.input.as_deref()
    }

    /// What the user has to do once the agent has started.
    pub fn advice(&self) -> Option<&str> {
        self.launch.advice.as_deref()
    }

    pub fn with_arguments(mut self, arguments: &[String]) -> Self {
        self.launch.arguments.extend_from_slice(arguments);
        self
    }

    /// The program and its arguments.
    pub fn command(&self) -> Vec<&str> {
        [self.agent.profile().program].into_iter().chain(self.launch.arguments.iter().map(String::as_str)).collect()
    }

    pub fn variables(&self) -> &[(&'static str, OsString)] {
        &self.launch.variables
    }

    /// The variables that the agent must not inherit.
    pub fn unset_variables(&self) -> &[&'static str] {
        &self.launch.unset
    }

    /// A line to paste into a shell.
    pub fn shell_line(&self) -> String {
        let variables =
            self.variables().iter().map(|(name, value)| format!("{name}={} ", quote(&value.to_string_lossy())));
        let command: Vec<String> = self.command().into_iter().map(quote).collect();
        let input = self.input().map(|line| format!("printf '%s\\n' {} | ", quote(line))).unwrap_or_default();
        let unset: String = self.unset_variables().iter().map(|name| format!("env -u {name} ")).collect();
        format!(
            "cd {} && {input}{unset}{}{}",
            quote(&self.directory.to_string_lossy()),
            variables.collect::<String>(),
            command.join(" ")
        )
    }

    fn process(&self, arguments: &[String]) -> Command {
        let mut command = Command::new(&self.executable);
        command
            .args(arguments)
            .current_dir(&self.directory)
            .env("PWD", &self.directory)
            .envs(self.variables().iter().cloned());
        for name in self.unset_variables() {
            command.env_remove(name);
        }
        command
    }

    pub fn needs_preparing(&self) -> bool {
        self.launch.preparation.is_some()
    }

    /// Does what the agent needs before it can open the session.
    pub fn prepare(&mut self) -> Result<()> {
        let Some(Preparation { arguments, file, undo }) = self.launch.preparation.take() else { return Ok(()) };
        let name = format!("`{} {}`", self.agent.profile().program, arguments.join(" "));
        let mut command = self.process(&arguments);
        let mut held = None;
        if let Some(content) = file {
            let file = held.insert(tempfile::Builder::new().suffix(".json").tempfile()?);
            file.write_all(&content).with_context(|| format!("cannot write the file for {name}"))?;
            command.arg(file.path());
        }
        let done = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {name}"))?;
        if !done.status.success() {
            let _ = (!undo.is_empty()).then(|| self.process(&undo).stdin(Stdio::null()).output());
            let said =
                String::from_utf8_lossy(if done.stderr.is_empty() { &done.stdout } else { &done.stderr }).into_owned();
            bail!("{name} failed ({}): {}", done.status, text::one_line(&said, 400));
        }
        Ok(())
    }

    /// Replaces this process with the agent. Returns only if that fails.
    pub fn launch(self) -> anyhow::Error {
        let mut command = self.process(&self.launch.arguments);
        let error = match self.input().map(piped).transpose() {
            Ok(Some(input)) => command.stdin(input).exec(),
            Ok(None) => command.exec(),
            Err(error) => error,
        };
        anyhow::Error::new(error).context(format!("cannot start {}", self.executable.display()))
    }
}

/// A pipe that holds one line, and then ends.
fn piped(line: &str) -> std::io::Result<std::io::PipeReader> {
    let (reader, mut writer) = std::io::pipe()?;
    writeln!(writer, "{line}")?;
    Ok(reader)
}
