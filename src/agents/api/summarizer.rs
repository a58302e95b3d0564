//! Asks an agent's model for a summary, with no tools, hooks or saved session.

use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use crate::model::session::SessionMeta;
use crate::platform::environment::Environment;
use crate::platform::process;

/// The agent's program can ask its model for a summary.
pub trait Summarizer: Sync {
    /// Explains why a request would not go to the provider and the account that saw this session. Returns `None` if it
    /// would.
    fn provider_mismatch(&self, environment: &Environment, root: &Path, session: &SessionMeta) -> Option<String>;

    /// Returns the model's answer, which should fit the schema but has not been checked.
    fn ask(&self, request: &SummaryRequest) -> Result<Value>;
}

/// One request to an agent's model.
pub struct SummaryRequest<'a> {
    /// The user's folders and variables.
    pub environment: &'a Environment,
    /// The path of the agent's executable.
    pub program: &'a Path,
    /// The root of the store whose account is to be used, and the session. It is `None` for another agent's session.
    pub own_session: Option<(&'a Path, &'a SessionMeta)>,
    /// The model that the user chose. Without one, the adapter picks a cheap model.
    pub model: Option<&'a str>,
    /// An empty folder in which to run the program.
    pub directory: &'a Path,
    /// A private folder for any files that the program needs.
    pub scratch: &'a Path,
    /// The system prompt.
    pub instructions: &'a str,
    /// The JSON Schema that the answer should fit.
    pub schema: &'a Value,
    /// The text to summarize. It always starts with our own words, never with the session's.
    pub input: &'a str,
    /// How long one run of the program may take.
    pub timeout: Duration,
}

impl SummaryRequest<'_> {
    /// Returns a command that runs the agent's program in the empty folder, marked so that our hooks ignore it.
    pub fn command(&self) -> Command {
        let mut command = Command::new(self.program);
        command.current_dir(self.directory).env("PWD", self.directory).env("EVERYWHERE_SUMMARIZING", "1");
        command
    }

    /// Runs `command` with `input` on its standard input, and fails if it takes longer than the timeout.
    pub fn run(&self, command: &mut Command, input: &str) -> Result<Output> {
        process::run(command, input.as_bytes(), self.timeout)
    }
}
