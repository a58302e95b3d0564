//! Running the user's own `git`, so that their keys, credential helpers, filters and hooks work.

use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::model::redact::Redactor;
use crate::model::session::text;
use crate::platform::process;

const TIMEOUT: Duration = Duration::from_secs(90);
const MAX_ERROR_LENGTH: usize = 600;
const NOT_INSTALLED: &str = "this needs `git`, which is not on PATH";

/// With these variables, whatever would ask for a password fails instead.
const NO_PROMPTS: [(&str, &str); 5] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", "false"),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("GCM_INTERACTIVE", "never"),
];

/// A `git` command that runs in `folder`.
pub fn git(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    // When we are called from a git hook, these name another repository.
    for name in ["GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"] {
        command.env_remove(name);
    }
    // Some of git's errors are recognized by their wording.
    command.env("LANGUAGE", "en").args(arguments).current_dir(folder);
    command
}

/// Runs a command that may not ask anything, and returns its output.
pub fn run(command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    run_within(command, input, TIMEOUT)
}

pub fn run_within(command: &mut Command, input: &[u8], timeout: Duration) -> Result<Vec<u8>> {
    which::which("git").ok().context(NOT_INSTALLED)?;
    let output = process::run(command.envs(NO_PROMPTS), input, timeout)?;
    check(command, output)
}

/// Runs a command that may ask its questions on the terminal, and may take any time.
pub fn run_interactively(command: &mut Command) -> Result<Vec<u8>> {
    which::which("git").ok().context(NOT_INSTALLED)?;
    let output = command.output().context("cannot run `git`")?;
    check(command, output)
}

/// Runs a command that prints one line, and returns that line.
pub fn run_for_line(command: &mut Command, input: &[u8]) -> Result<String> {
    Ok(String::from_utf8_lossy(&run(command, input)?).trim().to_owned())
}

fn check(command: &Command, output: Output) -> Result<Vec<u8>> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let is_subcommand = |word: &&str| !word.starts_with('-') && !word.contains('=');
    let subcommand = command.get_args().filter_map(|word| word.to_str()).find(is_subcommand).unwrap_or_default();
    let stderr = String::from_utf8_lossy(&output.stderr);
    bail!("`git {subcommand}` failed: {}", text::one_line(&Redactor::default().text(&stderr), MAX_ERROR_LENGTH))
}
