//! Asking an agent's program a question, without ever waiting long for the answer.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use rustix::process::{Pid, test_kill_process};

use super::failure_message;
use crate::platform::process;

const TIMEOUT: Duration = Duration::from_secs(10);

/// What a run prints, if it succeeds.
pub fn output(program: &Path, arguments: &[&str], timeout: Duration) -> Result<Vec<u8>> {
    let done = process::run(Command::new(program).args(arguments), b"", timeout)?;
    let name = program.file_name().unwrap_or_default().display();
    ensure!(done.status.success(), "`{name} {}` failed with {}", arguments.join(" "), failure_message(&done));
    Ok(done.stdout)
}

/// What a program says to one flag, such as `--help`. `None` if it does not say within a few seconds.
pub fn answer(program: &Path, flag: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&output(program, &[flag], TIMEOUT).ok()?).into_owned())
}

pub fn version(program: &Path) -> Option<String> {
    let answer = answer(program, "--version")?;
    let mut words = answer.lines().next()?.split_whitespace().map(|word| word.trim_start_matches('v'));
    let number = words.find(|word| word.starts_with(|first: char| first.is_ascii_digit()))?;
    Some(number.trim_end_matches('.').to_owned())
}

pub fn is_alive(pid: i32) -> bool {
    pid > 0 && Pid::from_raw(pid).is_some_and(|pid| test_kill_process(pid).is_ok())
}
