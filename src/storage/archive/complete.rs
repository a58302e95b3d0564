//! Reading a source that its agent still has, together with the parts of it that only the archive has.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};

use super::archive_store::{manifest_name, stem};
use super::manifest::{Content, Manifest};
use super::restore::Unpacked;
use super::skim::{Skim, is_transient};
use super::{Archive, ArchiveStore};
use crate::agents::{Agent, Source};
use crate::model::session::{Origin, Recorder};
use crate::platform::files;
use crate::platform::limits;

impl Archive {
    /// Reads a source of any store. If it has lost its whole conversation, as when a crash fills the file with zeros,
    /// the last copy that has one is read instead, and its sessions get the origin [`Origin::Archive`].
    pub fn read(&self, agent: &dyn Agent, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        let archive_store = self.store_for(agent.profile().name, root);
        let outcome = archive_store.read_live(agent, root, source, recorder);
        if !recorder.found_nothing() || outcome.as_ref().is_err_and(is_transient) {
            return outcome;
        }
        let Some(name) = archive_store.last_with_conversation(&source.key) else { return outcome };
        recorder.restart();
        archive_store.read_copy(&name, recorder)?;
        recorder.set_origin(Origin::Archive);
        Ok(())
    }

    /// Reads the copy that stands in for a source which is known to have lost its conversation.
    pub fn read_emptied(&self, agent: &dyn Agent, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        let archive_store = self.store_for(agent.profile().name, root);
        match archive_store.last_with_conversation(&source.key) {
            Some(name) => archive_store.read_copy(&name, recorder),
            None => agent.read(root, source, recorder),
        }
    }
}

impl ArchiveStore {
    /// Reads a source with the parts that only its copy has. If the copy cannot be unpacked, the source is read alone.
    fn read_live(&self, agent: &dyn Agent, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        let Some(copy) = self.latest(&source.key).filter(|copy| self.has_more(copy, root)) else {
            return agent.read(root, source, recorder);
        };
        // Joined to the archived start of its log, an emptied file would pass for a whole conversation.
        if copy.has_earlier_start() && Skim::of(|recorder| agent.read(root, source, recorder)).is_empty {
            return agent.read(root, source, recorder);
        }
        match self.complete(agent, root, source, &copy) {
            Ok(whole) => {
                whole.report_damage(recorder);
                // The reader looks only at the databases that the source names.
                let mut source = source.clone();
                let deleted = copy.contents.iter().filter(|it| it.extract && copy.files.contains(&it.path));
                let deleted: Vec<String> =
                    deleted.map(|it| it.path.clone()).filter(|path| !source.files.contains(path)).collect();
                source.files.splice(..0, deleted);
                agent.read(&copy.store_root_in(whole.folder.path()), &source, recorder)
            }
            Err(error) => {
                recorder.damaged(|| format!("{error:#}"));
                agent.read(root, source, recorder)
            }
        }
    }

    /// Whether the store has lost the start of a source, a side file or a database of it, or a source that it continues.
    pub(super) fn has_more(&self, copy: &Manifest, root: &Path) -> bool {
        let folder = copy.folder_of(root);
        let is_separable = |content: &&Content| content.extract || (copy.piecemeal && content.side);
        let mut needed = copy.needs.iter().filter_map(|key| self.latest(key)).flat_map(|base| base.contents);
        copy.has_earlier_start()
            || copy.contents.iter().filter(is_separable).any(|content| !folder.join(&content.path).exists())
            || needed.any(|content| !content.side && has_lost_content(folder, &content))
    }

    /// Builds a folder with the source's present files, and with the archive's copies of those that it has lost.
    fn complete(&self, agent: &dyn Agent, root: &Path, source: &Source, copy: &Manifest) -> Result<Unpacked> {
        let unpacked = self.unpacking_folder()?;
        let stem = stem(&source.key);
        let folder = copy.folder_of(root);
        let session_files = agent.archiving().and_then(|it| it.session_files(root, source)).unwrap_or_default();
        let databases = session_files.databases.iter().map(|extract| &extract.path);
        let paths = session_files.own.iter().chain(&session_files.side).chain(databases);
        for path in paths.filter(|path| folder.join(path).is_file()) {
            let original = folder.join(path);
            let target = unpacked.folder.path().join(path);
            files::create_folder(target.parent().unwrap_or(&target))?;
            if target.exists() {
                continue;
            }
            let cannot_write = || format!("cannot write {}", target.display());
            if let Some(content) = copy.content(path).filter(|content| !content.before.is_empty()) {
                // The agent has begun this log anew, so its present content goes after the archived start.
                let mut file = self.unpack_start(&stem, content, &target)?;
                let (mut rest, _) = limits::open(&original).with_context(cannot_write)?;
                std::io::copy(&mut rest, &mut file).with_context(cannot_write)?;
            } else {
                std::os::unix::fs::symlink(&original, &target).with_context(cannot_write)?;
            }
        }
        self.unpack_into(unpacked, &[manifest_name(&stem, 0)], |_| true)
    }
}

/// Whether a log that only ever grows is gone, is shorter than its copy, or now starts with a zero byte.
fn has_lost_content(folder: &Path, copy: &Content) -> bool {
    let Ok((mut file, size)) = limits::open(&folder.join(&copy.path)) else { return true };
    let mut first = [0];
    size < copy.size || (file.read_exact(&mut first).is_ok() && first == [0])
}
