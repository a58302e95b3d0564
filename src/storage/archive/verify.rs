//! Reading every copy back, to find damage while the agent may still have the original.

use anyhow::Result;
use rayon::prelude::*;

use super::manifest::{Content, Manifest};
use super::shelf::stem_of;
use super::{Archive, ArchiveStore};
use crate::agents::Scan;

/// A copy whose manifest, or one of whose chunks, is missing or does not hold what it should.
pub struct Damage {
    shelf: ArchiveStore,
    /// The name of the copy's manifest.
    name: String,
    cause: anyhow::Error,
}

impl Damage {
    fn check(shelf: &ArchiveStore, name: &str) -> Option<Self> {
        let cause = shelf.verify(name).err()?;
        Some(Self { shelf: shelf.clone(), name: name.to_owned(), cause })
    }

    /// `None` if the copy is sound now.
    pub(super) fn check_again(&self) -> Option<Self> {
        Self::check(&self.shelf, &self.name)
    }

    /// The stem of the damaged source, if it is on this shelf.
    pub(super) fn stem_on(&self, shelf: &ArchiveStore) -> Option<&str> {
        (self.shelf.root == shelf.root).then(|| stem_of(&self.name))
    }
}

impl std::fmt::Display for Damage {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let path = self.shelf.root.join(&self.name);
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
        for shelf in self.archive_stores() {
            let manifests = shelf.manifests(&mut Scan::default());
            damaged.par_extend(manifests.par_iter().filter_map(|found| Damage::check(&shelf, &found.name)));
        }
        damaged
    }
}

impl ArchiveStore {
    fn verify(&self, name: &str) -> Result<()> {
        let Some(manifest) = Manifest::load(&self.root.join(name))? else { return Ok(()) };
        let chunks = self.chunks(stem_of(name));
        manifest.contents.iter().flat_map(Content::all_chunks).try_for_each(|chunk| chunks.get(chunk).map(drop))
    }
}
