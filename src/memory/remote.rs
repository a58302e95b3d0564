//! Fetching and pushing, with the user's own `git`, so that their keys and credential helpers work.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::environment::Environment;
use crate::process;
use crate::redact::Redactor;
use crate::session::text;

const PATIENCE: Duration = Duration::from_secs(90);
/// With nobody to answer, whatever would ask for a password has to fail instead.
const NO_QUESTIONS: [(&str, &str); 5] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", "false"),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("GCM_INTERACTIVE", "never"),
];

/// `attended` lets git ask its questions on the terminal.
pub fn git(environment: &Environment, root: &Path, attended: bool, arguments: &[&str]) -> Result<()> {
    let mut command = Command::new(environment.program("git").context("syncing needs `git`, which is not on PATH")?);
    // Inside a git hook, these would name another repository.
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"].iter().for_each(|name| _ = command.env_remove(name));
    command.args(arguments).current_dir(root);
    let done = if attended { command.output()? } else { process::run(command.envs(NO_QUESTIONS), b"", PATIENCE)? };
    if !done.status.success() {
        let said = String::from_utf8_lossy(&done.stderr);
        bail!("`git {}` failed: {}", arguments[0], text::one_line(&Redactor::default().text(&said), 400));
    }
    Ok(())
}
