//! Asking an agent's model one question, with no tools, hooks or saved session.

use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use crate::model::session::{SessionMeta, text};
use crate::platform::environment::Environment;
use crate::platform::process;

pub trait Summarizer: Sync {
    /// Why a question would not go to the provider and the account that saw this session. `None` if it would.
    fn provider_mismatch(&self, environment: &Environment, root: &Path, session: &SessionMeta) -> Option<String>;

    /// The answer, which should fit the schema but has not been checked.
    fn ask(&self, question: &SummaryRequest) -> Result<Value>;
}

pub struct SummaryRequest<'a> {
    pub environment: &'a Environment,
    pub program: &'a Path,
    /// The store whose account is to be used, and its session, if the session is this agent's own.
    pub own: Option<(&'a Path, &'a SessionMeta)>,
    /// The user's choice, in place of the cheap one.
    pub model: Option<&'a str>,
    /// An empty folder to run in, and a private one for files.
    pub directory: &'a Path,
    pub scratch: &'a Path,
    pub instructions: &'a str,
    pub schema: &'a Value,
    /// It starts with text of ours.
    pub input: &'a str,
    pub timeout: Duration,
}

impl SummaryRequest<'_> {
    pub fn command(&self) -> Command {
        let mut command = Command::new(self.program);
        command.current_dir(self.directory).env("PWD", self.directory).env("EVERYWHERE_SUMMARIZING", "1");
        command
    }

    pub fn run(&self, command: &mut Command, input: &str) -> Result<Output> {
        process::run(command, input.as_bytes(), self.timeout)
    }
}

/// The end of what a program that failed had to say.
pub fn failure_message(done: &Output) -> String {
    let said = String::from_utf8_lossy(if done.stderr.trim_ascii().is_empty() { &done.stdout } else { &done.stderr });
    format!(
        "{}: {}",
        done.status,
        text::one_line(said.trim_end().lines().next_back().unwrap_or("it printed nothing"), 300)
    )
}
