//! `--hook` and `sweep`. Whatever happens they exit 0 and print nothing on stdout: to Claude Code, exit code 2 means
//! "go on", and any other is shown to the user on every turn.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::agents;
use crate::features::capture::{self, Caller};
use crate::features::setup::Installed;
use crate::platform::environment::Environment;
use crate::platform::{files, process};

/// A payload holds the last reply, and no reply comes near this.
const MAX_INPUT: u64 = 64 << 20;

/// Looks for `--hook` without clap, which would exit with code 2 if another argument were wrong.
pub fn is_hook(words: &[OsString]) -> bool {
    let mut flags =
        words.iter().skip(1).take_while(|word| !["--", "session", "recall", "resume"].iter().any(|it| word == it));
    flags.any(|word| word.as_encoded_bytes().split(|byte| *byte == b'=').next() == Some(b"--hook"))
}

pub fn hook() {
    let mut payload = Vec::new();
    if !io::stdin().is_terminal() {
        let _ = io::stdin().take(MAX_INPUT).read_to_end(&mut payload);
    }
    run_logged(|environment| {
        let text = String::from_utf8_lossy(&payload);
        let is_summarizer = environment.variable("EVERYWHERE_SUMMARIZING").is_some();
        ensure!(!text.trim().is_empty(), "--hook reads a Claude Code hook's payload on stdin");
        if !is_summarizer && capture::enqueue_hook(environment, agents::ALL, files::strip_bom(&text))? {
            process::spawn_detached(Command::new(std::env::current_exe()?).args(["sweep", "--jobs"]))?;
            tracing::debug!("a job is recorded, and a worker started");
        }
        Ok(())
    });
}

pub fn sweep(only_jobs: bool) {
    let caller = if only_jobs { Caller::Hook } else { Caller::Timer };
    run_logged(|environment| {
        capture::run_worker(environment, agents::ALL, caller)?;
        if only_jobs { Ok(()) } else { super::semantic::embed_in_sweep(environment) }
    });
}

/// Runs `work` if capture is set up, and writes its error to the capture log.
fn run_logged(work: impl FnOnce(&Environment) -> Result<()>) {
    match Environment::of_process() {
        Ok(environment) if Installed::exists(&environment) => {
            capture::start_log(&environment);
            if let Err(error) = work(&environment) {
                tracing::error!("{error:#}");
            }
        }
        Ok(_) if io::stderr().is_terminal() => super::output::tell("Nothing is captured before `everywhere setup`."),
        Ok(_) => {}
        Err(error) => super::output::tell(&format!("error: {error:#}")),
    }
}
