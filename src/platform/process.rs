//! Runs another program, with a timeout or in the background, and quotes arguments for a shell.

use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process_group};
use wait_timeout::ChildExt;

/// This is more than any output that we ask for. The largest is a whole session.
const MAX_OUTPUT: u64 = 256 << 20;

/// Runs a program to its end. After `timeout`, its whole process group is killed. Its standard streams are unnamed
/// temporary files, so a child that outlives it cannot keep us waiting on a pipe.
pub fn run(command: &mut Command, input: &[u8], timeout: Duration) -> Result<Output> {
    let name =
        std::path::Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut stdin = tempfile::tempfile()?;
    let stdout = tempfile::tempfile()?;
    let stderr = tempfile::tempfile()?;
    stdin.write_all(input)?;
    stdin.rewind()?;
    command.stdin(Stdio::from(stdin)).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).process_group(0);
    let mut child = command.spawn().with_context(|| format!("cannot run `{name}`"))?;
    let Some(status) = child.wait_timeout(timeout)? else {
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        let _ = child.wait();
        bail!("`{name}` did not finish within {:.0} s", timeout.as_secs_f32());
    };
    let read = |mut file: std::fs::File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.take(MAX_OUTPUT).read_to_end(&mut bytes)).map(|_| bytes)
    };
    Ok(Output { status, stdout: read(stdout)?, stderr: read(stderr)? })
}

/// Starts a program that has no terminal, and so goes on after this process has ended or was interrupted.
pub fn spawn_detached(command: &mut Command) -> std::io::Result<Child> {
    // SAFETY: `setsid` is one system call, which may be made between fork and exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

/// Lets other programs have the CPU first. On Linux this holds only for the calling thread and those that it starts.
pub fn lower_priority() {
    const NICENESS: i32 = 10;
    // This fails only if the priority is lower already.
    let _ = rustix::process::setpriority_process(None, NICENESS);
}

/// Returns the line that most likely says why a program failed: the last line of stderr, or of stdout if stderr is
/// blank. If both are blank, it returns "it printed nothing". The line is neither shortened nor sanitized.
pub fn last_error_line(output: &Output) -> String {
    let stream = if output.stderr.trim_ascii().is_empty() { &output.stdout } else { &output.stderr };
    let text = String::from_utf8_lossy(stream);
    text.trim_end().lines().next_back().unwrap_or("it printed nothing").to_owned()
}

/// Quotes a word for a shell. Control characters, which a terminal would act on, are written as escapes.
pub fn quote(word: &str) -> String {
    match shlex::try_quote(word) {
        Ok(quoted) if !word.contains(char::is_control) => quoted.into_owned(),
        _ => format!("$'{}'", word.as_bytes().escape_ascii()),
    }
}
