//! The remote that a session pushed to. Most agents record no remote, and this tells the repository of a folder that
//! is gone.

use super::remote_identity;

/// Whether a command may print the remote of the checkout that it runs in.
pub fn may_name_remote(command: &str) -> bool {
    command.contains("git push") || command.contains("git remote")
}

/// Returns the identity of the remote in the output of `git push` or `git remote -v`.
pub fn remote_in(output: &str) -> Option<String> {
    let url = output.lines().find_map(|line| {
        let listed = line.strip_prefix("origin\t").and_then(|rest| rest.strip_suffix(" (fetch)"));
        let url = listed.or_else(|| line.strip_prefix("To "))?.trim_end();
        (url.contains(':') && url.contains('/') && !url.contains(' ')).then_some(url)
    })?;
    Some(remote_identity(url))
}
