//! Going back into a session, in its own agent or in another.
//!
//! Both ways end in a [`LaunchPlan`], which has the program, its arguments and its directory. [`directory()`] picks that
//! directory. [`reopen()`] makes the plan for a session's own agent, after restoring from the archive whatever the agent
//! has deleted.
//!
//! [`hand_off`] makes the plan for another agent. [`Fit`] decides how much of the redacted conversation fits in that
//! agent's context window, and `prepare` turns it into plain messages. The agent's adapter writes those as a new session
//! of its own. An agent that cannot import a session gets a Markdown file instead, called a *brief*.
//!
//! [`ResumeOptions`] can ask for another [`Account`] or a [`Fork`]. Both are copies that are made like a hand-off,
//! unless the agent can fork by itself. `reuse` finds a copy that has been written already, and `unfinished` describes a
//! last prompt that was cut off. [`Flags`] has the arguments that are added to any plan.
//!
//! `remote_session` handles a session that this machine has only as a record in the memory repo.

mod accounts;
mod brief;
mod fit;
mod flags;
mod fork;
mod handoff;
mod location;
mod prepare;
mod remote_session;
mod reopen;
mod reuse;
mod unfinished;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

pub use accounts::{Account, accounts, find_account};
pub use brief::{remove_briefs_of, remove_old_briefs};
pub use fit::Fit;
pub use flags::Flags;
pub use fork::{Fork, prompt_of};
pub use handoff::{hand_off, history_budget};
pub use location::{NoDirectory, directory, other_directories, running_notice};
pub use prepare::HandoffReport;
pub use remote_session::notices;
pub use reopen::{Deleted, reopen};
pub use reuse::is_unused_copy;

use crate::agents::{Agent, Launch, Preparation};
use crate::model::session::{SessionId, text};
use crate::platform::environment::Environment;
use crate::platform::process::quote;

/// How to go on with a session, besides in which agent and directory.
#[derive(Clone, Default)]
pub struct ResumeOptions {
    /// The store to continue in, if not the session's own or the agent's current one.
    pub account: Option<Account>,
    pub fork: Option<Fork>,
}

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

/// Returns the path of an agent's program, or an error that says how to install it.
pub fn find_program(environment: &Environment, agent: &dyn Agent) -> Result<PathBuf> {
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

    /// Turns a plan that reopens a session into one that forks it, if the agent can do that by itself.
    pub fn forked(self) -> Option<Self> {
        let launch = self.agent.resumer()?.fork(&self.launch)?;
        Some(Self { native_id: None, launch, ..self })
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
        // The temporary file has to exist until the command has run.
        let mut temporary = None;
        if let Some(content) = file {
            let file = temporary.insert(tempfile::Builder::new().suffix(".json").tempfile()?);
            file.write_all(&content).with_context(|| format!("cannot write the file for {name}"))?;
            command.arg(file.path());
        }
        let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {name}"))?;
        if !output.status.success() {
            if !undo.is_empty() {
                let _ = self.process(&undo).stdin(Stdio::null()).output();
            }
            let message =
                String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
            bail!("{name} failed ({}): {}", output.status, text::one_line(&message, 400));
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
