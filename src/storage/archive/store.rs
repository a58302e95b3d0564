//! The two stores that the archive gives the index: an agent's own store, with what the archive can add to its
//! sources, and an archive store, whose sources are the copies of what the agent has deleted.

use std::path::PathBuf;

use anyhow::Result;
use foldhash::HashSet;

use super::archive_store::{manifest_name, stem, stem_of};
use super::manifest::Manifest;
use super::{Archive, ArchiveStore};
use crate::agents::AgentStore;
use crate::model::session::Recorder;
use crate::model::store::{BackupStore, Scan, Source, Stamp, Store, StoreId, StoreKind};

/// An agent's own store. The archive supplies the side files that the agent deleted while a transcript still exists.
pub struct LiveStore {
    pub store: AgentStore,
    pub archive: Archive,
}

impl Store for LiveStore {
    fn id(&self) -> StoreId {
        let agent = self.store.agent.profile().name.to_owned();
        StoreId { kind: StoreKind::Agent, agent, root: self.store.root.clone() }
    }

    fn is_configured(&self) -> bool {
        self.store.configured
    }

    fn fingerprint(&self) -> Option<u64> {
        self.store.agent.stamp(&self.store.root)
    }

    fn discover(&self, scan: &mut Scan) {
        self.store.agent.discover(&self.store.root, scan);
    }

    fn read(&self, source: &Source, recorder: &mut Recorder) -> Result<()> {
        self.archive.read(self.store.agent, &self.store.root, source, recorder)
    }

    fn watched(&self) -> Vec<(PathBuf, bool)> {
        self.store.agent.watched(&self.store.root)
    }
}

impl BackupStore for ArchiveStore {
    fn backs_up(&self, original: &StoreId) -> bool {
        original.kind == StoreKind::Agent && self.is_of(&original.agent, &original.root)
    }

    fn discover_missing(&self, original: &Scan, scan: &mut Scan) {
        let present: HashSet<String> = original.sources.iter().map(|source| stem(&source.key)).collect();
        for found in self.manifests(scan) {
            if !present.contains(stem_of(&found.name))
                && let Some(file) = scan.file(&found)
            {
                scan.add(found.name, Stamp::of(&file));
            }
        }
    }
}

impl Store for ArchiveStore {
    fn id(&self) -> StoreId {
        StoreId { kind: StoreKind::Archive, agent: self.agent().to_owned(), root: self.root.clone() }
    }

    fn as_backup(&self) -> Option<&dyn BackupStore> {
        Some(self)
    }

    fn watched(&self) -> Vec<(PathBuf, bool)> {
        vec![(self.root.clone(), false)]
    }

    fn discover(&self, scan: &mut Scan) {
        match self.store() {
            Ok(store) => {
                let mut original = Scan::default();
                store.agent.discover(&store.root, &mut original);
                self.discover_missing(&original, scan);
            }
            Err(error) => scan.fail(&self.root, format!("{error:#}")),
        }
    }

    fn read(&self, source: &Source, recorder: &mut Recorder) -> Result<()> {
        let latest_name = manifest_name(stem_of(&source.key), 0);
        if source.key != latest_name
            && let Some(earlier) = Manifest::load(&self.root.join(&source.key))?
        {
            recorder.need(&latest_name);
            if self.latest(&earlier.key).is_some_and(|latest| latest.supersedes(&earlier)) {
                return Ok(());
            }
            if !earlier.may_have_conversation() {
                // It could not be read when it was set aside, so a failure now is not reported.
                return self.read_copy(&source.key, recorder).or(Ok(()));
            }
        }
        self.read_copy(&source.key, recorder)
    }
}

impl ArchiveStore {
    /// Reads the copy whose manifest has this name. The agent's own reader gets the files as they were.
    pub(super) fn read_copy(&self, name: &str, recorder: &mut Recorder) -> Result<()> {
        let agent = self.adapter()?;
        let unpacked = self.unpack(&[name.to_owned()], |_| true)?;
        unpacked.report_damage(recorder);
        let manifest = &unpacked.manifests[0];
        agent.read(&manifest.store_root_in(unpacked.folder.path()), &manifest.source(), recorder)?;
        recorder.enter(0);
        let about = recorder.about();
        if about.project.is_none() && manifest.project.is_some() {
            about.project.clone_from(&manifest.project);
            about.project_digest = None;
        }
        Ok(())
    }
}
