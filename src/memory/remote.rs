//! The repo's remote. It is reached with the user's own `git`, so that their keys and credential helpers work.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use git2::Repository;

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
        let verb = arguments.iter().find(|word| word.chars().all(char::is_alphabetic)).unwrap_or(&"");
        bail!("`git {verb}` failed: {}", text::one_line(&Redactor::default().text(&said), 400));
    }
    Ok(())
}

/// Fails if anybody can read the remote, which is tried with none of the user's credentials or settings.
pub fn ensure_private(environment: &Environment, url: &str) -> Result<()> {
    let (Some(address), Some(git)) = (public_address(url), environment.program("git")) else { return Ok(()) };
    let (mut command, empty) = (Command::new(git), tempfile::tempdir()?);
    command.args(["ls-remote", "--", &address]).current_dir(empty.path()).envs(NO_QUESTIONS);
    command.envs(["HOME", "XDG_CONFIG_HOME"].map(|name| (name, empty.path())));
    command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_COUNT", "0")]);
    let is_public = process::run(&mut command, b"", Duration::from_secs(10)).is_ok_and(|done| done.status.success());
    ensure!(!is_public, "anybody can read {address}; make it private, or use another remote");
    Ok(())
}

/// Where a stranger would look for it. `None` for a folder.
fn public_address(url: &str) -> Option<String> {
    let (scheme, place) = match url.split_once("://") {
        Some(("file", _)) => return None,
        Some((scheme, rest)) => (scheme, rest.split_once('/')?),
        None => ("ssh", url.split_once(':').filter(|(host, _)| !host.contains('/'))?),
    };
    let (host, path) = (place.0.rsplit('@').next()?, place.1);
    Some(match scheme {
        "http" | "https" | "git" => format!("{scheme}://{host}/{path}"),
        _ => format!("https://{}/{path}", host.split(':').next()?),
    })
}

/// The repo for a look, without making or locking it.
fn existing(root: &Path) -> Option<Repository> {
    root.join(".git").exists().then(|| Repository::open(root).ok())?
}

fn with_remote(root: &Path) -> Option<Repository> {
    existing(root).filter(|git| git.remotes().is_ok_and(|remotes| !remotes.is_empty()))
}

pub fn has_remote(root: &Path) -> bool {
    with_remote(root).is_some()
}

/// How many commits the remote lacks. `None` if there is no repo or no remote.
pub fn unpushed(root: &Path) -> Option<usize> {
    let git = with_remote(root)?;
    let mut commits = git.revwalk().ok()?;
    commits.push_head().and_then(|()| commits.hide_glob("refs/remotes")).ok()?;
    Some(commits.count())
}

pub fn remote_url(root: &Path) -> Option<String> {
    Some(existing(root)?.find_remote("origin").ok()?.url().ok()?.to_owned())
}
