//! Reading every copy back, to find damage while the agent may still have the original.

use anyhow::Result;
use rayon::prelude::*;

use super::archive_store::stem_of;
use super::manifest::{Content, Manifest};
use super::{Archive, ArchiveStore};
use crate::agents::Scan;

/// A copy whose manifest, or one of whose chunks, is missing or does not hold what it should.
pub struct Damage {
    archive_store: ArchiveStore,
    /// The name of the copy's manifest.
    name: String,
    cause: anyhow::Error,
}

impl Damage {
    fn check(archive_store: &ArchiveStore, name: &str) -> Option<Self> {
        let cause = archive_store.verify(name).err()?;
        Some(Self { archive_store: archive_store.clone(), name: name.to_owned(), cause })
    }

    /// Verifies the copy again. Returns `None` if it is sound now.
    pub(super) fn check_again(&self) -> Option<Self> {
        Self::check(&self.archive_store, &self.name)
    }

    /// The stem of the damaged source, if it is in this archive store.
    pub(super) fn stem_in(&self, archive_store: &ArchiveStore) -> Option<&str> {
        (self.archive_store.root == archive_store.root).then(|| stem_of(&self.name))
    }
}

impl std::fmt::Display for Damage {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let path = self.archive_store.root.join(&self.name);
        write!(out, "the copy {}", path.display())?;
        if let Some(session) = Manifest::load(&path).ok().flatten().and_then(|copy| copy.sessions.into_iter().next()) {
            write!(out, " of the session {session}")?;
        }
        write!(out, " is not whole ({:#})", self.cause)
    }
}

impl Archive {
    /// The caller holds the archive's lock, so that no chunk is replaced during the check.
    pub(super) fn find_damage(&self) -> Vec<Damage> {
        let mut damaged = Vec::new();
        for archive_store in self.archive_stores() {
            let manifests = archive_store.manifests(&mut Scan::default());
            damaged.par_extend(manifests.par_iter().filter_map(|found| Damage::check(&archive_store, &found.name)));
        }
        damaged
    }
}

impl ArchiveStore {
    fn verify(&self, name: &str) -> Result<()> {
        let Some(manifest) = Manifest::load(&self.root.join(name))? else { return Ok(()) };
        let chunks = self.chunks(stem_of(name));
        for chunk in manifest.contents.iter().flat_map(Content::all_chunks) {
            chunks.get(chunk)?;
        }
        Ok(())
    }
}
