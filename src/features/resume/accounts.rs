//! The stores of one agent that a session can continue in. Each has a login of its own, which we never read or change.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::agents::{Agent, HandoffMode};
use crate::features::history::History;
use crate::index::Entry;
use crate::platform::environment::Environment;

/// A store that its agent can be pointed at.
#[derive(Clone)]
pub struct Account {
    /// What `--store` calls it.
    pub name: String,
    pub root: PathBuf,
    /// The user's environment, changed so that the agent uses this store.
    pub environment: Box<Environment>,
}

impl Account {
    /// Whether the session is in this store.
    pub fn has(&self, history: &History, entry: &Entry) -> bool {
        history.store_root(entry).is_ok_and(|root| is_same_folder(&root, &self.root))
    }

    fn is_called(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
            || folder_name(&self.root).eq_ignore_ascii_case(name.trim_start_matches('.'))
    }
}

/// Returns the agent's usual store, and every other one that the config file or a variable has named.
pub fn accounts(history: &History, agent: &dyn Agent) -> Vec<Account> {
    let Some(HandoffMode::Session(writer)) = agent.handoff() else { return Vec::new() };
    let cli = agent.profile().name;
    let usual = agent.folders(&Environment::at(&history.environment.home)).into_iter().next();
    let known = history.agents_stores(&[]).into_iter().filter(|store| store.agent.profile().name == cli);
    let mut accounts = Vec::<Account>::new();
    for root in usual.clone().into_iter().chain(known.map(|store| store.root)) {
        if root.is_dir()
            && !accounts.iter().any(|account| is_same_folder(&account.root, &root))
            && let Some(environment) = writer.in_store(&history.environment, &root)
        {
            let name = if Some(&root) == usual.as_ref() { "default".to_owned() } else { short_name(cli, &root) };
            accounts.push(Account { name, root, environment: Box::new(environment) });
        }
    }
    accounts
}

/// Finds the store that `--store` means, which is given by its name, its folder's name or its path.
pub fn find_account(history: &History, agent: &dyn Agent, name: &str) -> Result<Account> {
    let environment = &history.environment;
    let profile = agent.profile();
    let can_switch = matches!(agent.handoff(), Some(HandoffMode::Session(writer))
        if agent.folders(environment).iter().any(|root| writer.in_store(environment, root).is_some()));
    if !can_switch {
        bail!("{} cannot be given a session in another store", profile.product);
    }
    let all = accounts(history, agent);
    let is_meant = |account: &&Account| {
        if name.contains('/') {
            is_same_folder(&account.root, &environment.resolve(name))
        } else {
            account.is_called(name)
        }
    };
    let meant: Vec<&Account> = all.iter().filter(is_meant).collect();
    let line = |account: &Account| format!("\n  {}  ({})", account.name, environment.abbreviate(&account.root));
    match meant[..] {
        [account] => Ok(account.clone()),
        [] => bail!(
            "{} has no store named {name:?}; add its folder, which has to exist, to `stores.{}` in {}{}",
            profile.product,
            profile.name,
            environment.abbreviate(environment.config_file()),
            all.iter().map(line).collect::<String>()
        ),
        _ => bail!(
            "several stores are named {name:?}; give the path of one:{}",
            meant.iter().copied().map(line).collect::<String>()
        ),
    }
}

/// Both `~/.claude-work` and `/home/work/.claude` are called `work`.
fn short_name(cli: &str, root: &Path) -> String {
    let folder = folder_name(root);
    match folder.strip_prefix(cli) {
        Some("") => folder_name(root.parent().unwrap_or(root)),
        Some(rest) if rest.len() > 1 && rest.starts_with(['-', '_', '.']) => rest[1..].to_owned(),
        _ => folder,
    }
}

fn folder_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().trim_start_matches('.').to_owned()
}

fn is_same_folder(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|real| other.canonicalize().is_ok_and(|other| real == other))
}
