//! Where sessions are looked for: by the environment, by the config file, and by what the archive remembers.

use std::path::PathBuf;

use anyhow::Result;

use super::History;
use crate::agents::{self, Agent, Registry, Store, fetch};
use crate::archive::{ARCHIVE, Shelf};
use crate::config::Config;
use crate::environment::Environment;
use crate::memory;

impl History {
    /// All that the index reads: the agents' stores, their shelves in the archive, and the memory repo.
    pub fn stores(&self) -> Vec<Store> {
        let shelves = self.archive().shelves();
        let mut stores = self.agents_stores(&shelves);
        stores.extend(shelves.into_iter().map(|Shelf { root }| Store { agent: ARCHIVE, root, configured: false }));
        stores.push(Store { agent: memory::MEMORY, root: self.memory_root(), configured: false });
        stores
    }

    pub(super) fn agents_stores(&self, shelves: &[Shelf]) -> Vec<Store> {
        let mut stores = Vec::<Store>::new();
        for folder in self.folders.iter() {
            for store in folder.agent.stores(&folder.root).into_iter().map(|root| Store { root, ..folder.clone() }) {
                let same = |other: &Store| {
                    other.root == store.root && other.agent.profile().name == store.agent.profile().name
                };
                if !stores.iter().any(same) {
                    stores.push(store);
                }
            }
        }
        // A hook may have seen a store that this run's variables do not name. One that left the config file stays out.
        for shelf in shelves {
            if !stores.iter().any(|store| shelf.is_of(store)) {
                stores.extend(shelf.store().ok().filter(|store| !store.configured));
            }
        }
        stores
    }

    /// The stores that hold copies of what is on a server.
    pub fn fetched_stores(&self) -> impl Iterator<Item = &Store> {
        self.folders
            .iter()
            .filter(|store| store.configured && store.root == fetch::folder(&self.environment, store.agent))
    }
}

pub(super) fn folders(environment: &Environment, config: &Config, agents: Registry) -> Result<Vec<Store>> {
    let resolve = |path: &toml::Spanned<PathBuf>| match path.get_ref() {
        written if written.is_absolute() || written.starts_with("~") => Ok(environment.resolve(written)),
        _ => Err(config.fault(path.span(), "a folder must start with `/` or `~`")),
    };
    let homes = config.homes.iter().map(|home| resolve(home).map(Environment::at)).collect::<Result<Vec<_>>>()?;
    let mut folders = Vec::new();
    for &agent in agents {
        let own = agent.folders(environment).into_iter().map(|root| (root, false));
        let others = homes.iter().flat_map(|home| agent.folders(home)).map(|root| (root, true));
        folders.extend(own.chain(others).map(|(root, configured)| Store { agent, root, configured }));
    }
    for (name, roots) in &config.stores {
        let agent = agents::require(agents, name.get_ref()).map_err(|cause| config.fault(name.span(), &cause))?;
        for root in roots {
            folders.push(Store { agent, root: resolve(root)?, configured: true });
        }
    }
    for name in &config.fetch {
        let agent = agents::require(agents, name.get_ref()).map_err(|cause| config.fault(name.span(), &cause))?;
        // The demo's stand-ins fetch nothing, but the setting is right or wrong whoever reads it.
        if agents::named(agents::ALL, name.get_ref()).and_then(Agent::fetcher).is_none() {
            return Err(config.fault(name.span(), &format!("{} has no server to fetch from", agent.profile().product)));
        }
        folders.push(Store { agent, root: fetch::folder(environment, agent), configured: true });
    }
    Ok(folders)
}
