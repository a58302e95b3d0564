//! Runs an agent's program with a timeout, to ask for its version, its help or its data.

use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::model::session::text;
use crate::platform::process;

const TIMEOUT: Duration = Duration::from_secs(10);

/// Runs a program and returns its standard output. An unsuccessful exit is an error.
pub fn output(program: &Path, arguments: &[&str], timeout: Duration) -> Result<Vec<u8>> {
    let finished = process::run(Command::new(program).args(arguments), b"", timeout)?;
    let name = program.file_name().unwrap_or_default().display();
    ensure!(finished.status.success(), "`{name} {}` failed with {}", arguments.join(" "), failure_message(&finished));
    Ok(finished.stdout)
}

/// Returns what a program prints for one flag, such as `--help`, or `None` if it fails or times out.
pub fn answer(program: &Path, flag: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&output(program, &[flag], TIMEOUT).ok()?).into_owned())
}

/// Returns the version number in the first line that `--version` prints.
pub fn version(program: &Path) -> Option<String> {
    let answer = answer(program, "--version")?;
    let mut words = answer.lines().next()?.split_whitespace().map(|word| word.trim_start_matches('v'));
    let number = words.find(|word| word.starts_with(|first: char| first.is_ascii_digit()))?;
    Some(number.trim_end_matches('.').to_owned())
}

/// Describes a failed run by its exit status and the last line that it printed.
pub fn failure_message(finished: &Output) -> String {
    format!("{}: {}", finished.status, text::one_line(&process::last_error_line(finished), 300))
}
