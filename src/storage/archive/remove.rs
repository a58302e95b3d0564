//! Taking sessions out of the archive.

use std::fs;
use std::io::ErrorKind;

use anyhow::{Context, Result};
use foldhash::HashSet;

use super::manifest::{Manifest, TooNew};
use super::shelf::{self, MAX_EARLIER};
use super::{Archive, ArchiveStore, restore};
use crate::agents::Scan;
use crate::model::session::SessionId;
use crate::platform::files;

impl Archive {
    /// Removes every copy of these sessions and of their sub-agents. Returns how many sources that were.
    pub fn remove(&self, ids: &[SessionId]) -> Result<usize> {
        if !self.root.exists() {
            return Ok(0);
        }
        let _lock = files::lock_folder(&self.root)?;
        restore::clear_leftovers(&self.root);
        self.archive_stores().iter().map(|shelf| shelf.remove(ids.iter().copied().collect())).sum()
    }
}

impl ArchiveStore {
    fn remove(&self, mut ids: HashSet<SessionId>) -> Result<usize> {
        let (mut others, mut stems) = (Vec::new(), Vec::new());
        for found in self.manifests(&mut Scan::default()) {
            match Manifest::load(&found.path()) {
                Err(error) if error.is::<TooNew>() => return Err(error),
                loaded => others.extend(loaded.unwrap_or_default().map(|it| (it.key, it.sessions, it.subagent_of))),
            }
        }
        while let Some(at) = others.iter().position(|(_, sessions, owner)| {
            let owner = owner.as_deref().and_then(SessionId::parse);
            sessions.iter().map(|id| SessionId::of(id)).chain(owner).any(|id| ids.contains(&id))
        }) {
            let (key, sessions, _) = others.swap_remove(at);
            ids.extend(sessions.iter().map(|id| SessionId::of(id)));
            stems.push(shelf::stem(&key));
        }
        // The manifests go last, so that a run that is cut short can be repeated.
        for stem in stems.iter().rev() {
            let manifests = (0..=MAX_EARLIER).rev().map(|number| self.manifest(stem, number));
            for path in [self.chunks(stem).0].into_iter().chain(manifests) {
                match if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) } {
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    removed => removed.with_context(|| format!("cannot remove {}", path.display()))?,
                }
            }
        }
        // A first copy that was cut short has no manifest to say whose it is.
        for found in Scan::default().list(&self.root.join(shelf::CHUNKS)) {
            if (0..=MAX_EARLIER).all(|number| !self.manifest(&found.name, number).exists()) {
                fs::remove_dir_all(found.path())?;
            }
        }
        let _ = fs::remove_file(self.root.join(shelf::SEEN));
        Ok(stems.iter().collect::<HashSet<_>>().len())
    }
}
