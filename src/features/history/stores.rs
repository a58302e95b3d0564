//! Finds the stores to read: from the environment, from the config file, and from what earlier runs found.

use std::path::PathBuf;

use anyhow::Result;
use toml::Spanned;

use super::History;
use crate::agents::{self, Agent, AgentStore, Registry, fetch};
use crate::index::Index;
use crate::model::config::Config;
use crate::model::store::Store;
use crate::platform::environment::Environment;
use crate::storage::archive::{Archive, ArchiveStore, BackupReport, LiveStore};
use crate::storage::memory::{self, MemoryStore};

impl History {
    /// Returns every store that the index reads: the agents' stores, their copies in the archive, and the memory repo.
    pub fn stores(&self) -> Vec<Box<dyn Store>> {
        let archive = self.archive();
        let archive_stores = archive.archive_stores();
        let mut stores = Vec::<Box<dyn Store>>::new();
        for store in self.agents_stores(&archive_stores) {
            stores.push(Box::new(LiveStore { store, archive: archive.clone() }));
        }
        for archive_store in archive_stores {
            stores.push(Box::new(archive_store));
        }
        stores.push(Box::new(MemoryStore { root: self.memory_root() }));
        stores
    }

    /// Returns the stores that the agents write to: those of this run, and those that an earlier run was pointed at.
    pub fn agents_stores(&self, archive_stores: &[ArchiveStore]) -> Vec<AgentStore> {
        agents_stores(&self.folders, self.agents, &self.index, archive_stores)
    }

    /// Like [`back_up`](Self::back_up), but also reads every copy back, and repairs the damaged ones.
    pub fn verify_copies(&self, wanted: impl Fn(&str) -> bool) -> Result<BackupReport> {
        let archive = self.archive();
        let mut stores = self.agents_stores(&archive.archive_stores());
        stores.retain(|store| wanted(store.agent.profile().name));
        let report = archive.verify_and_back_up(&stores, &self.environment, &self.memory_root())?;
        // A failure is harmless here, because an unusable index is rebuilt.
        let _ = self.index.invalidate(&report.completed);
        Ok(report)
    }

    /// Like [`back_up`](Self::back_up), for when an error in the config file keeps the history from being opened. The
    /// agents go on deleting sessions in the meantime, so this uses the settings that can be understood. It also backs
    /// up `folders`.
    pub fn back_up_despite_errors(
        environment: &Environment,
        agents: Registry,
        mut folders: Vec<AgentStore>,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<BackupReport> {
        let config = Config::salvage(environment)?;
        if !config.archive {
            return Ok(BackupReport::default());
        }
        folders.splice(..0, resolve_folders(environment, &config, agents).into_iter().flatten());
        let archive = Archive::of(environment, agents);
        let index = Index::at(&environment.cache_folder());
        let mut stores = agents_stores(&folders, agents, &index, &archive.archive_stores());
        stores.retain(|store| wanted(store.agent.profile().name));
        let report = archive.back_up(&stores, environment, &memory::root(environment, &config))?;
        let _ = index.invalidate(&report.completed);
        Ok(report)
    }

    /// The stores that hold copies of what is on a server.
    pub fn fetched_stores(&self) -> impl Iterator<Item = &AgentStore> {
        self.folders
            .iter()
            .filter(|store| store.configured && store.root == fetch::folder(&self.environment, store.agent))
    }
}

fn agents_stores(
    folders: &[AgentStore],
    agents: Registry,
    index: &Index,
    archive_stores: &[ArchiveStore],
) -> Vec<AgentStore> {
    let in_folders = folders.iter().flat_map(|folder| {
        folder.agent.stores(&folder.root).into_iter().map(|root| AgentStore { root, ..folder.clone() })
    });
    // A shell may have named a store in a variable that this run lacks. The index remembers it until it is gone.
    // An index that cannot be read is about to be rebuilt, and then lists no such store either.
    let remembered = index.remembered_stores().unwrap_or_default().into_iter().filter_map(|(name, root)| {
        let agent = agents::named(agents, &name)?;
        root.try_exists().unwrap_or(true).then_some(AgentStore { agent, root, configured: false })
    });
    let mut stores = Vec::<AgentStore>::new();
    for store in in_folders.chain(remembered) {
        let is_same =
            |other: &AgentStore| other.root == store.root && other.agent.profile().name == store.agent.profile().name;
        if !stores.iter().any(is_same) {
            stores.push(store);
        }
    }
    // The archive remembers a store permanently, but one that was removed from the config file stays out.
    for archive_store in archive_stores {
        if !stores.iter().any(|store| archive_store.is_of(store.agent.profile().name, &store.root)) {
            stores.extend(archive_store.store().ok().filter(|store| !store.configured));
        }
    }
    stores
}

pub(super) fn folders(environment: &Environment, config: &Config, agents: Registry) -> Result<Vec<AgentStore>> {
    resolve_folders(environment, config, agents).into_iter().collect()
}

/// Returns each folder to search, or the error in the setting that names it.
fn resolve_folders(environment: &Environment, config: &Config, agents: Registry) -> Vec<Result<AgentStore>> {
    let resolve = |path: &Spanned<PathBuf>| match path.get_ref() {
        written if written.is_absolute() || written.starts_with("~") => Ok(environment.resolve(written)),
        _ => Err(config.error_at(path.span(), "a folder must start with `/` or `~`")),
    };
    let require = |name: &Spanned<String>| {
        agents::require(agents, name.get_ref()).map_err(|cause| config.error_at(name.span(), &cause))
    };
    let mut folders = Vec::new();
    let mut homes = Vec::new();
    for home in &config.homes {
        match resolve(home) {
            Ok(home) => homes.push(Environment::at(home)),
            Err(error) => folders.push(Err(error)),
        }
    }
    for &agent in agents {
        let own = agent.folders(environment).into_iter().map(|root| (root, false));
        let others = homes.iter().flat_map(|home| agent.folders(home)).map(|root| (root, true));
        folders.extend(own.chain(others).map(|(root, configured)| Ok(AgentStore { agent, root, configured })));
    }
    for (name, roots) in &config.stores {
        match require(name) {
            Ok(agent) => folders
                .extend(roots.iter().map(|root| Ok(AgentStore { agent, root: resolve(root)?, configured: true }))),
            Err(error) => folders.push(Err(error)),
        }
    }
    folders.extend(config.fetch.iter().map(|name| {
        let agent = require(name)?;
        // The demo replaces the built-in agents with stand-ins that cannot fetch, and the same config file has to be
        // valid there.
        let built_in = agents::named(agents::ALL, name.get_ref());
        if agent.fetcher().is_none() && built_in.and_then(Agent::fetcher).is_none() {
            return Err(
                config.error_at(name.span(), &format!("{} has no server to fetch from", agent.profile().product))
            );
        }
        Ok(AgentStore { agent, root: fetch::folder(environment, agent), configured: true })
    }));
    folders
}
