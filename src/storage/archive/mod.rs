//! Copies of sessions, which outlast the agents' clean-ups. They never leave this machine.
//!
//! The archive has a [`ArchiveStore`] for each store. On it, each source has a manifest that lists its files as chunks. A
//! session in a database is first copied into a small database of its own, an *extract*, and is then one more file.

mod chunks;
mod complete;
mod copy;
mod keep;
mod manifest;
mod remove;
mod restore;
mod shelf;
mod skim;
mod store;
mod verify;
mod versions;

use std::path::PathBuf;

pub use keep::BackupReport;
pub use restore::Restored;
pub use shelf::ArchiveStore;
pub use store::LiveStore;
pub use verify::Damage;

use crate::agents::{Registry, Scan};
use crate::platform::environment::Environment;

const FORMAT_VERSION: u32 = 1;

#[derive(Clone)]
pub struct Archive {
    pub root: PathBuf,
    /// The agents whose readers can read the copies.
    agents: Registry,
}

impl Archive {
    /// It need not exist.
    pub fn of(environment: &Environment, agents: Registry) -> Self {
        Self { root: environment.data_folder().join("archive"), agents }
    }

    pub fn archive_stores(&self) -> Vec<ArchiveStore> {
        let folders = Scan::default().list(&self.root).into_iter().filter(|found| found.name.contains('-'));
        folders.map(|found| self.store_at(found.path())).collect()
    }

    /// The size of all its files.
    pub fn bytes(&self) -> u64 {
        let mut bytes = 0;
        Scan::default().walk(&self.root, ".", &mut |scan, _, found| bytes += scan.file(found).map_or(0, |it| it.len()));
        bytes
    }
}
