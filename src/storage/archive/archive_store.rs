//! The copies from one store, and the names of their files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::chunks::Chunks;
use super::manifest::{self, Manifest};
use super::{Archive, FORMAT_VERSION};
use crate::agents::{self, Agent, AgentStore, Registry, Scan, ScanEntry};
use crate::model::session::path_digest;

const LABEL: &str = "store.json";
pub(super) const CHUNKS: &str = "chunks";
/// The file that caches the fingerprints of what has been archived, so that a store with no change costs only its listing.
pub(super) const SEEN: &str = "seen";
/// How many earlier copies of a source are kept beside the latest.
pub(super) const MAX_EARLIER: usize = 8;

/// The copies from one store of an agent, in the folder `<agent>-<digest of the store's root>`.
#[derive(Clone)]
pub struct ArchiveStore {
    pub root: PathBuf,
    agents: Registry,
}

/// The content of `store.json`, which says which store the copies are from.
#[derive(PartialEq, Serialize, Deserialize)]
struct Label {
    format_version: u32,
    root: PathBuf,
    configured: bool,
}

fn folder_name(agent: &str, root: &Path) -> String {
    format!("{agent}-{}", &path_digest(&root.to_string_lossy())[..12])
}

/// What the names of a source's files start with.
pub(super) fn stem(key: &str) -> String {
    path_digest(key)[..24].to_owned()
}

/// The latest copy is number 0.
pub(super) fn manifest_name(stem: &str, number: usize) -> String {
    if number == 0 { format!("{stem}.json") } else { format!("{stem}.{number}.json") }
}

/// The stem of a manifest's name.
pub(super) fn stem_of(manifest: &str) -> &str {
    manifest.split('.').next().unwrap_or(manifest)
}

impl Archive {
    /// The archive store for an agent's store. It need not exist yet.
    pub fn store_for(&self, agent: &str, root: &Path) -> ArchiveStore {
        self.store_at(self.root.join(folder_name(agent, root)))
    }

    /// The archive store whose own folder this is.
    pub fn store_at(&self, root: PathBuf) -> ArchiveStore {
        ArchiveStore { root, agents: self.agents }
    }
}

impl ArchiveStore {
    fn name(&self) -> &str {
        self.root.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub(super) fn archive(&self) -> &Path {
        self.root.parent().unwrap_or(&self.root)
    }

    pub fn agent(&self) -> &str {
        self.name().rsplit_once('-').map_or("", |(agent, _)| agent)
    }

    /// Whether it holds the copies from this agent's store at `root`.
    pub fn is_of(&self, agent: &str, root: &Path) -> bool {
        self.agent() == agent && self.name() == folder_name(agent, root)
    }

    pub(super) fn adapter(&self) -> Result<&'static dyn Agent> {
        agents::require(self.agents, self.agent()).map_err(anyhow::Error::msg)
    }

    /// The store that its copies were made from.
    pub fn store(&self) -> Result<AgentStore> {
        let path = self.root.join(LABEL);
        let label: Label = manifest::read(&path)?.with_context(|| format!("{} is missing", path.display()))?;
        Ok(AgentStore { agent: self.adapter()?, root: label.root, configured: label.configured })
    }

    /// Creates or updates `store.json`. It fails if a later release wrote that file.
    pub(super) fn label(&self, store: &AgentStore) -> Result<()> {
        let label = Label { format_version: FORMAT_VERSION, root: store.root.clone(), configured: store.configured };
        match manifest::read::<Label>(&self.root.join(LABEL)) {
            Ok(Some(known)) if known == label => Ok(()),
            Err(error) if error.is::<manifest::TooNew>() => Err(error),
            _ => manifest::write(&self.root.join(LABEL), &label),
        }
    }

    pub(super) fn manifest(&self, stem: &str, number: usize) -> PathBuf {
        self.root.join(manifest_name(stem, number))
    }

    /// The latest copy of the source with this key, if there is one that can be read.
    pub(super) fn latest(&self, key: &str) -> Option<Manifest> {
        Manifest::load(&self.manifest(&stem(key), 0)).ok()?
    }

    /// The name of the manifest of the latest copy of the source with this key, if there is one that can be read.
    pub fn latest_name(&self, key: &str) -> Option<String> {
        self.latest(key).map(|_| manifest_name(&stem(key), 0))
    }

    /// Whether the copy whose manifest has this name is from a store that is one database.
    pub fn is_from_database(&self, name: &str) -> bool {
        Manifest::load(&self.root.join(name)).ok().flatten().is_some_and(|copy| copy.database.is_some())
    }

    pub(super) fn chunks(&self, stem: &str) -> Chunks {
        Chunks(self.root.join(CHUNKS).join(stem))
    }

    pub(super) fn manifests(&self, scan: &mut Scan) -> Vec<ScanEntry> {
        scan.list(&self.root).into_iter().filter(|found| found.name.ends_with(".json") && found.name != LABEL).collect()
    }
}
