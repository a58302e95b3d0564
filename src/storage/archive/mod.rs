//! Copies of sessions, which outlast the agents' clean-ups. They never leave this machine.
//!
//! The [`Archive`] has one [`ArchiveStore`], a folder, for each store of an agent. There, each source has a `Manifest`,
//! which lists the source's files as compressed chunks. A session in a database is first copied into a small database
//! of its own, an *extract*, and is then one more file. The names of all of a source's files start with its *stem*,
//! which is a digest of its key.
//!
//! [`Archive::back_up`] finds the sources that have changed, and `copy` copies each. `versions` decides which earlier
//! copies stay. To read a copy, `restore` unpacks it into a temporary folder and gives that to the agent's own reader, so
//! the archive knows no agent's format. To resume a deleted session, the same files are linked back into the agent's
//! store.
//!
//! The index sees the archive twice. An [`ArchiveStore`] lists the sources that the agent has deleted. A [`LiveStore`]
//! wraps the agent's own store, and adds the parts that a source which is still there has lost.

mod archive_store;
mod backup;
mod chunks;
mod complete;
mod copy;
mod manifest;
mod remove;
mod restore;
mod skim;
mod store;
mod verify;
mod versions;

use std::path::PathBuf;

pub use archive_store::ArchiveStore;
pub use backup::BackupReport;
pub use restore::Restored;
pub use store::LiveStore;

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
    /// The archive in the user's data folder. It need not exist yet.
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
