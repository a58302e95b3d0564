//! Checking that a remote is private, by trying to read it as a stranger would.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};

use super::{command, remote, upstream};
use crate::platform::environment::Environment;
use crate::platform::process;

const TIMEOUT: Duration = Duration::from_secs(10);

/// What git says when a server has turned a stranger away. Any other failure shows nothing about the remote.
const REFUSALS: [&str; 9] = [
    "could not read username",
    "authentication failed",
    "returned error: 401",
    "returned error: 403",
    "returned error: 404",
    "' not found",
    "repository not found",
    "access denied",
    "not exported",
];

/// Hosts that serve only SSH, and where the same repos are on the web.
const SSH_HOSTS: [(&str, &str); 3] =
    [("ssh.github.com", "github.com"), ("altssh.gitlab.com", "gitlab.com"), ("altssh.bitbucket.org", "bitbucket.org")];

/// The check got no answer, so the remote may be public.
#[derive(Debug, thiserror::Error)]
#[error(
    "cannot tell whether {address} is private: {cause}. Try again, or if you know that it is, run `everywhere sync \
     --remote URL --assume-private`"
)]
pub struct Unverified {
    pub address: String,
    pub cause: String,
}

/// Fails if anybody can read the remote, and with [`Unverified`] if it is new and that cannot be found out. A remote is
/// checked before its first sync, also if the user has set it with git, and whenever `join` names it. `root` is the
/// memory repo, which need not exist yet.
pub fn check_visibility(
    environment: &Environment,
    root: &Path,
    join: Option<&str>,
    assume_private: bool,
) -> Result<()> {
    let git = remote::existing(root);
    let configured = git.as_ref().and_then(|git| remote::url(git, &remote::name(git)?));
    let Some(url) = join.or(configured.as_deref()) else { return Ok(()) };
    let synced_url = git.as_ref().and_then(upstream::synced_url);
    if join.is_none() && synced_url.as_deref() == Some(url) {
        return Ok(());
    }
    // A remote that is in use already must keep working where the check cannot reach it.
    let is_in_use = match (&git, synced_url) {
        (_, Some(synced)) => synced == url,
        (Some(git), None) => configured.as_deref() == Some(url) && !upstream::published_tips(git)?.is_empty(),
        (None, None) => false,
    };
    match ensure_private(environment, root, url) {
        Err(error) if error.is::<Unverified>() && (is_in_use || assume_private) => Ok(()),
        outcome => outcome,
    }
}

fn ensure_private(environment: &Environment, root: &Path, url: &str) -> Result<()> {
    let empty = tempfile::tempdir()?;
    let folder = if root.join(".git").exists() { root } else { empty.path() };
    for url in effective_urls(folder, url) {
        let Some(address) = public_address(&url, |host| real_ssh_host(environment, folder, host)) else { continue };
        // The request has none of the user's credentials or settings.
        let mut git = command::git(empty.path(), &["ls-remote", "--", &address]);
        git.envs(["HOME", "XDG_CONFIG_HOME"].map(|name| (name, empty.path())));
        git.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_COUNT", "0")]);
        git.env_remove("GIT_CONFIG_PARAMETERS");
        let cause = match command::run_within(&mut git, b"", TIMEOUT) {
            Ok(_) => bail!("anybody can read {address}; make it private, or use another remote"),
            Err(error) => format!("{error:#}"),
        };
        if !REFUSALS.iter().any(|refusal| cause.to_lowercase().contains(refusal)) {
            bail!(Unverified { address, cause });
        }
    }
    Ok(())
}

/// Where a push to this URL would go, after `url.*.insteadOf` and the remote's `pushurl`.
fn effective_urls(folder: &Path, url: &str) -> Vec<String> {
    let name = remote::existing(folder)
        .and_then(|git| remote::name(&git).filter(|name| remote::url(&git, name).as_deref() == Some(url)));
    let arguments = match &name {
        Some(name) => vec!["remote", "get-url", "--push", "--all", "--", name],
        None => vec!["ls-remote", "--get-url", "--", url],
    };
    let urls = command::run_for_line(&mut command::git(folder, &arguments), b"").unwrap_or_default();
    if urls.is_empty() { vec![url.to_owned()] } else { urls.lines().map(str::to_owned).collect() }
}

/// The host that an alias in the user's SSH config stands for. `ssh -G` prints its settings without connecting.
fn real_ssh_host(environment: &Environment, folder: &Path, alias: &str) -> Option<String> {
    let variable = |name| environment.variable(name)?.to_str().map(str::to_owned);
    let configured = || command::run_for_line(&mut command::git(folder, &["config", "core.sshCommand"]), b"").ok();
    let ssh = variable("GIT_SSH_COMMAND").or_else(configured).or_else(|| Some(process::quote(&variable("GIT_SSH")?)));
    let script = format!("{} -G -- \"$0\"", ssh.as_deref().unwrap_or("ssh"));
    let output = process::run(Command::new("/bin/sh").args(["-c", &script, alias]), b"", TIMEOUT).ok()?;
    let settings = String::from_utf8_lossy(&output.stdout);
    settings.lines().find_map(|line| line.strip_prefix("hostname ")).map(str::to_owned)
}

/// Where a stranger would look for a remote. `None` for a folder.
fn public_address(url: &str, resolve_alias: impl Fn(&str) -> Option<String>) -> Option<String> {
    let (scheme, (authority, path)) = match url.split_once("://") {
        Some(("file", _)) => return None,
        Some((scheme, rest)) => (scheme, rest.split_once('/').unwrap_or((rest, ""))),
        None => ("ssh", url.split_once(':').filter(|(host, _)| !host.contains('/'))?),
    };
    let host = authority.rsplit('@').next()?;
    if matches!(scheme, "http" | "https" | "git") {
        return Some(format!("{scheme}://{host}/{path}"));
    }
    let alias = host.split(':').next()?;
    let host = resolve_alias(alias).unwrap_or_else(|| alias.to_owned());
    let host = SSH_HOSTS.iter().find(|(ssh, _)| *ssh == host).map_or(host.as_str(), |(_, web)| web);
    Some(format!("https://{host}/{}", path.trim_start_matches('/')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_no_credentials_and_no_alias() {
        let resolve = |alias: &str| (alias == "work").then(|| "ssh.github.com".to_owned());
        for (url, address) in [
            ("git@work:me/memory.git", Some("https://github.com/me/memory.git")),
            ("ssh://git@example.com:2222/me/memory", Some("https://example.com/me/memory")),
            ("https://me:secret@example.com:8443/memory", Some("https://example.com:8443/memory")),
            ("file:///srv/memory.git", None),
            ("/srv/a:b/memory.git", None),
        ] {
            assert_eq!(public_address(url, resolve).as_deref(), address);
        }
    }
}
