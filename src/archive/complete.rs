//! Reading a session that its agent still has, together with the parts of it that only the archive has.

use std::path::Path;

use anyhow::{Context, Result};

use super::manifest::Manifest;
use super::restore::Unpacked;
use super::shelf::{manifest_name, stem};
use super::{Archive, Shelf};
use crate::agents::{Agent, Source};
use crate::session::Recorder;
use crate::{files, limits};

impl Archive {
    /// Reads a source of any store. A copy that cannot be unpacked costs only what it would have added.
    pub fn read(&self, agent: &dyn Agent, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        let shelf = self.shelf(agent.profile().name, root);
        let copy = shelf.latest(&source.key).filter(|copy| shelf.has_more(copy, root));
        match copy.map(|copy| shelf.complete(agent, root, source, &copy)) {
            Some(Ok(whole)) => return agent.read(whole.folder.path(), source, recorder),
            Some(Err(error)) => recorder.damaged(|| format!("{error:#}")),
            None => {}
        }
        agent.read(root, source, recorder)
    }
}

impl Shelf {
    /// Whether the store has lost the start of a source, a side file of it, or a source that it continues.
    pub(super) fn has_more(&self, copy: &Manifest, root: &Path) -> bool {
        let is_gone = |path: &String| !root.join(path).exists();
        let mut needed = copy.needs.iter().filter_map(|key| self.latest(key)).flat_map(|base| base.contents);
        copy.contents.iter().any(|it| !it.before.is_empty() || (copy.piecemeal && it.side && is_gone(&it.path)))
            || needed.any(|content| !content.side && is_gone(&content.path))
    }

    /// The source's files as they are now, among the archive's copies of the rest.
    fn complete(&self, agent: &dyn Agent, root: &Path, source: &Source, copy: &Manifest) -> Result<Unpacked> {
        let (unpacked, stem) = (self.unpacking_folder()?, stem(&source.key));
        let belongings = agent.belongings(root, source).unwrap_or_default();
        for path in belongings.own.iter().chain(&belongings.side).filter(|path| root.join(path).is_file()) {
            let place = unpacked.folder.path().join(path);
            files::create_folder(place.parent().unwrap_or(&place))?;
            let written = match copy.content(path).filter(|content| !content.before.is_empty()) {
                _ if place.exists() => Ok(()),
                Some(content) => {
                    let mut file = self.unpack_start(&stem, content, &place)?;
                    limits::open(&root.join(path))
                        .and_then(|(mut rest, _)| std::io::copy(&mut rest, &mut file))
                        .map(drop)
                }
                None => std::os::unix::fs::symlink(root.join(path), &place),
            };
            written.with_context(|| format!("cannot write {}", place.display()))?;
        }
        self.unpack_into(unpacked, &[manifest_name(&stem, 0)], |_| true)
    }
}
