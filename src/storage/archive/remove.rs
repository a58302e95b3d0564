//! Taking sessions out of the archive.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use foldhash::HashSet;

use super::archive_store::{self, MAX_EARLIER};
use super::manifest::{Manifest, TooNew};
use super::{Archive, ArchiveStore, restore};
use crate::agents::Scan;
use crate::model::session::SessionId;
use crate::platform::files;

impl Archive {
    /// Removes every copy of these sessions and of their sub-agents. Returns the number of sources removed.
    pub fn remove(&self, ids: &[SessionId]) -> Result<usize> {
        if !self.root.exists() {
            return Ok(0);
        }
        let _lock = files::lock_folder(&self.root)?;
        restore::clear_leftovers(&self.root);
        self.archive_stores().iter().map(|archive_store| archive_store.remove(ids.iter().copied().collect())).sum()
    }
}

impl ArchiveStore {
    fn remove(&self, mut ids: HashSet<SessionId>) -> Result<usize> {
        let mut remaining = Vec::new();
        for found in self.manifests(&mut Scan::default()) {
            match Manifest::load(&found.path()) {
                Ok(Some(manifest)) => remaining.push(manifest),
                Err(error) if error.is::<TooNew>() => return Err(error),
                Ok(None) | Err(_) => {}
            }
        }
        // Each match adds its sessions to `ids`, so that the sub-agents of sub-agents are found too.
        let mut stems = Vec::new();
        while let Some(position) = remaining.iter().position(|manifest| belongs_to_any(manifest, &ids)) {
            let manifest = remaining.swap_remove(position);
            ids.extend(manifest.sessions.iter().map(|id| SessionId::of(id)));
            stems.push(archive_store::stem(&manifest.key));
        }
        // The manifests go last, so that a run that is cut short can be repeated.
        for stem in stems.iter().rev() {
            remove_if_present(&self.chunks(stem).0)?;
            for number in (0..=MAX_EARLIER).rev() {
                remove_if_present(&self.manifest(stem, number))?;
            }
        }
        // A first copy that was cut short has no manifest to say whose it is.
        for found in Scan::default().list(&self.root.join(archive_store::CHUNKS)) {
            if (0..=MAX_EARLIER).all(|number| !self.manifest(&found.name, number).exists()) {
                fs::remove_dir_all(found.path())?;
            }
        }
        let _ = fs::remove_file(self.root.join(archive_store::SEEN));
        Ok(stems.iter().collect::<HashSet<_>>().len())
    }
}

/// Whether a copy has one of these sessions, or a sub-agent of one.
fn belongs_to_any(manifest: &Manifest, ids: &HashSet<SessionId>) -> bool {
    let parent = manifest.subagent_of.as_deref().and_then(SessionId::parse);
    manifest.sessions.iter().map(|id| SessionId::of(id)).chain(parent).any(|id| ids.contains(&id))
}

fn remove_if_present(path: &Path) -> Result<()> {
    let outcome = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome.with_context(|| format!("cannot remove {}", path.display())),
    }
}
