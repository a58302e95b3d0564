//! Telling whether two spellings name one git remote.

use std::cell::RefCell;
use std::net::IpAddr;
use std::path::Path;

use foldhash::HashMap;

use crate::platform::paths;
use crate::platform::ssh::HostAliases;

/// Returns `host/owner/name`, which is the same for every way of writing one remote and holds no credentials.
pub fn remote_identity(url: &str) -> String {
    let rest = url.split_once("://").map_or_else(|| url.replacen(':', "/", 1), |(_, rest)| rest.to_owned());
    let (authority, path) = rest.split_once('/').unwrap_or((&rest, ""));
    let host = authority.rsplit('@').next().and_then(|host| host.split(':').next()).unwrap_or_default();
    format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git")).to_lowercase()
}

/// Whether an identity names a server, rather than a folder on this machine.
pub fn is_hosted(identity: &str) -> bool {
    !identity.starts_with(['/', '.'])
}

/// Returns a name without the letter case, hyphens and underscores in which `git-sync` and `GitSync` differ.
pub fn loose_name(name: &str) -> String {
    name.to_lowercase().replace(['-', '_'], "")
}

/// Whether two remotes or folders end in the same [`loose_name`], as those of a fork or a transferred repository do.
pub fn is_namesake(one: &str, other: &str) -> bool {
    loose_name(paths::name(one)) == loose_name(paths::name(other))
}

/// Makes identities of remotes in which the user's SSH host aliases are replaced by the real hosts.
#[derive(Default)]
pub struct Remotes {
    aliases: HostAliases,
    /// The real name of each host that was asked about.
    hosts: RefCell<HashMap<String, String>>,
}

impl Remotes {
    pub fn load(home: &Path) -> Self {
        Self { aliases: HostAliases::load(home), hosts: RefCell::default() }
    }

    /// Like [`remote_identity`]. It takes a URL or an identity.
    pub fn identity(&self, url: &str) -> String {
        let identity = remote_identity(url);
        let Some((host, path)) = identity.split_once('/').filter(|_| is_hosted(&identity)) else { return identity };
        let mut hosts = self.hosts.borrow_mut();
        let real_host = hosts.entry(host.to_owned()).or_insert_with(|| self.real_host(host));
        format!("{real_host}/{path}")
    }

    fn real_host(&self, host: &str) -> String {
        // An address or a tunnel is only this machine's way to a host, which other machines know by its name.
        let is_name = |name: &String| name != "localhost" && name.parse::<IpAddr>().is_err();
        let name = self.aliases.host_name(host).filter(is_name).unwrap_or_else(|| host.to_owned());
        // These three serve SSH on port 443 under a name of its own.
        match name.as_str() {
            "ssh.github.com" => "github.com".to_owned(),
            "altssh.gitlab.com" => "gitlab.com".to_owned(),
            "altssh.bitbucket.org" => "bitbucket.org".to_owned(),
            _ => name,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_is_one_identity() {
        for url in [
            "git@example.com:Dev/shop.git",
            "https://me:secret@example.com/dev/shop/",
            "ssh://git@example.com:22/dev/shop.git",
        ] {
            assert_eq!(remote_identity(url), "example.com/dev/shop");
        }
    }
}
