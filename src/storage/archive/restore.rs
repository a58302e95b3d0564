//! Unpacking copies into a private folder, to be read there or linked from there into the agent's store.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use tempfile::TempDir;

use super::archive_store::{manifest_name, stem, stem_of};
use super::chunks::UnreadableChunk;
use super::manifest::{Content, Manifest};
use super::{ArchiveStore, chunks};
use crate::agents::{AgentStore, Archiving, DatabaseCopy, NotResumable, Preparation, ReimportRequest, Scan, Source};
use crate::model::session::Recorder;
use crate::platform::environment::Environment;
use crate::platform::files::{self, NewFiles};

/// The folder for unpacked copies. Each process that has a folder inside it holds a shared lock on it.
const UNPACKED: &str = "unpacked";

/// Files in the layout of the agent's store. They are deleted when this is dropped.
pub(super) struct Unpacked {
    pub folder: TempDir,
    /// The manifests of the copies. Each comes before those of the sources that it continues.
    pub manifests: Vec<Manifest>,
    /// Why side files are missing. Those are no longer listed in `manifests`.
    damage: Vec<anyhow::Error>,
    _in_use: File,
}

impl Unpacked {
    pub fn report_damage(&self, recorder: &mut Recorder) {
        for error in &self.damage {
            recorder.damaged(|| format!("{error:#}"));
        }
    }
}

/// A session that is back in its store, and is taken out again unless its files are kept.
pub struct Restored {
    pub files: NewFiles,
    pub source: Source,
    /// For a session from a database, the runs of the agent's program that have yet to put it back, in order.
    pub imports: Vec<Preparation>,
}

/// Removes what killed processes had unpacked, unless the folder is in use.
pub(super) fn clear_leftovers(archive: &Path) {
    let all = archive.join(UNPACKED);
    if let Ok(folder) = File::open(&all)
        && folder.try_lock().is_ok()
    {
        for found in Scan::default().list(&all) {
            let _ = fs::remove_dir_all(found.path());
        }
    }
}

impl ArchiveStore {
    /// Unpacks the copies whose manifests have these names, with those that they need and that are `wanted`.
    pub(super) fn unpack(&self, names: &[String], wanted: impl Fn(&str) -> bool) -> Result<Unpacked> {
        self.unpack_into(self.unpacking_folder()?, names, wanted)
    }

    pub(super) fn unpacking_folder(&self) -> Result<Unpacked> {
        let all = self.archive().join(UNPACKED);
        clear_leftovers(self.archive());
        files::create_folder(&all)?;
        let in_use = File::open(&all)?;
        in_use.lock_shared()?;
        let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir_in(&all);
        let folder = folder.with_context(|| format!("cannot unpack into {}", all.display()))?;
        Ok(Unpacked { folder, manifests: Vec::new(), damage: Vec::new(), _in_use: in_use })
    }

    /// Like [`unpack`](Self::unpack), but into an existing folder. Files that are already there are not replaced.
    pub(super) fn unpack_into(
        &self,
        mut unpacked: Unpacked,
        names: &[String],
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Unpacked> {
        let Unpacked { folder, manifests, damage, .. } = &mut unpacked;
        let mut names = names.to_vec();
        let mut next = 0;
        while let Some(name) = names.get(next).cloned() {
            next += 1;
            let path = self.root.join(&name);
            let mut manifest = Manifest::load(&path)?.with_context(|| format!("{} is gone", path.display()))?;
            for content in std::mem::take(&mut manifest.contents) {
                let target = folder.path().join(&content.path);
                let written =
                    if target.exists() { Ok(()) } else { self.unpack_file(stem_of(&name), &content, &target) };
                match written {
                    Ok(()) => manifest.contents.push(content),
                    // A damaged side file must not cost the conversation.
                    Err(error) if content.side && error.is::<UnreadableChunk>() => {
                        fs::remove_file(&target)?;
                        damage.push(error);
                    }
                    Err(error) => return Err(error),
                }
            }
            for name in self.latest_copies(&manifest.needs, &wanted) {
                if names.iter().all(|known| stem_of(known) != stem_of(&name)) {
                    names.push(name);
                }
            }
            manifests.push(manifest);
        }
        Ok(unpacked)
    }

    /// For each of these keys that is wanted and has a copy, the name of the latest copy's manifest.
    fn latest_copies(&self, keys: &[String], wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let names = keys.iter().filter(|key| wanted(key)).map(|key| manifest_name(&stem(key), 0));
        names.filter(|name| self.root.join(name).exists()).collect()
    }

    /// Creates a file, and writes the chunks of [`Content::before`] to it. The caller appends the rest.
    pub(super) fn unpack_start(&self, stem: &str, content: &Content, path: &Path) -> Result<File> {
        let cannot_write = || format!("cannot write {}", path.display());
        files::create_folder(path.parent().unwrap_or(path))?;
        let mut file =
            File::options().write(true).create_new(true).mode(0o600).open(path).with_context(cannot_write)?;
        for (at, name) in content.before.iter().enumerate() {
            let mut chunk = self.chunks(stem).get(name)?;
            // A chunk that is not full ended a file, perhaps in the middle of a line.
            if (chunk.len() < chunks::SIZE || at + 1 == content.before.len()) && !chunk.ends_with(b"\n") {
                chunk.push(b'\n');
            }
            file.write_all(&chunk).with_context(cannot_write)?;
        }
        Ok(file)
    }

    fn unpack_file(&self, stem: &str, content: &Content, path: &Path) -> Result<()> {
        let cannot_write = || format!("cannot write {}", path.display());
        let mut file = self.unpack_start(stem, content, path)?;
        for name in &content.chunks {
            file.write_all(&self.chunks(stem).get(name)?).with_context(cannot_write)?;
        }
        // In some stores, the file's time is the only time that a session has.
        file.set_modified(content.modified.utc().into()).with_context(cannot_write)
    }

    /// Puts copies back into a store, by the names of their manifests: a session's first, then its sub-agents'.
    pub fn restore(&self, names: &[String], store: &AgentStore, environment: &Environment) -> Result<Restored> {
        if names.first().is_some_and(|name| self.is_from_database(name)) {
            return self.restore_to_database(names, store, environment);
        }
        let live = live_keys(store);
        let unpacked = self.unpack(names, |key| !live.contains(key))?;
        let session = unpacked.manifests.first().context("there is nothing to restore")?;
        ensure!(
            !session.incomplete,
            NotResumable("the agent needs its whole database, and the archive has only the conversation")
        );
        let (files, moved) = put_back(&unpacked, store)?;
        let mut source = session.source();
        source.key = moved.unwrap_or(source.key);
        Ok(Restored { files, source, imports: Vec::new() })
    }

    /// Only the agent writes to its database, so this restores the side files and prepares the imports.
    fn restore_to_database(&self, names: &[String], store: &AgentStore, environment: &Environment) -> Result<Restored> {
        let mut live = Scan::default();
        store.agent.discover(&store.root, &mut live);
        // A failed import is undone by deleting the session, so we have to be sure that the database lacks it.
        if let Some((path, cause)) = live.failures.first() {
            anyhow::bail!("cannot restore the session, because {} cannot be read: {cause}", path.display());
        }
        let mut restored = Restored { files: NewFiles::default(), source: Source::default(), imports: Vec::new() };
        let mut copies = Vec::new();
        // The copies exist only as long as their folders do.
        let mut folders = Vec::new();
        for (position, name) in names.iter().enumerate().rev() {
            let unpacked = self.unpack(std::slice::from_ref(name), |_| false)?;
            let copy = &unpacked.manifests[0];
            restored.source = copy.source();
            if live.sources.iter().any(|source| source.key == copy.key) {
                ensure!(position > 0, NotResumable("the agent's database has another session with this id"));
                continue;
            }
            copies.push(DatabaseCopy { path: copy.store_root_in(unpacked.folder.path()), source: copy.source() });
            for content in copy.contents.iter().filter(|content| content.side) {
                let target = copy.folder_of(&store.root).join(&content.path);
                if target.symlink_metadata().is_err() {
                    restored.files.link(&unpacked.folder.path().join(&content.path), &target)?;
                }
            }
            folders.push(unpacked);
        }
        let request = ReimportRequest { environment, root: &store.root, copies: &copies };
        restored.imports = archiving(store)?.reimport_all(&request)?;
        Ok(restored)
    }

    /// Puts back the deleted sources that one in the store continues.
    pub fn restore_needs(&self, source: &Source, store: &AgentStore) -> Result<NewFiles> {
        let Some(Manifest { needs, .. }) = self.latest(&source.key).filter(|copy| !copy.needs.is_empty()) else {
            return Ok(NewFiles::default());
        };
        let live = live_keys(store);
        let is_missing = |key: &str| !live.contains(key);
        let unpacked = self.unpack(&self.latest_copies(&needs, is_missing), is_missing)?;
        let (files, _) = put_back(&unpacked, store)?;
        Ok(files)
    }
}

fn live_keys(store: &AgentStore) -> HashSet<String> {
    let mut scan = Scan::default();
    store.agent.discover(&store.root, &mut scan);
    scan.sources.into_iter().map(|source| source.key).collect()
}

/// Links unpacked files into the agent's store. Also returns the session's new key, if its key is the path of a file.
///
/// All files are flushed to disk before the first appears in the store, and the session's own files appear last.
fn put_back(unpacked: &Unpacked, store: &AgentStore) -> Result<(NewFiles, Option<String>)> {
    let folder = unpacked.folder.path();
    let mut moves = Vec::new();
    let mut seen = HashSet::default();
    for content in unpacked.manifests.iter().flat_map(|copy| &copy.contents).filter(|it| seen.insert(&it.path)) {
        let target = archiving(store)?.prepare_restore(folder, &store.root, &content.path)?;
        let file = File::open(folder.join(&content.path))?;
        file.set_modified(SystemTime::now()).and_then(|()| file.sync_all())?;
        moves.push((content, target));
    }
    let mut files = NewFiles::default();
    let session = unpacked.manifests.first();
    for (content, target) in moves.iter().rev() {
        if target.symlink_metadata().is_err() {
            files.link(&folder.join(&content.path), target)?;
        } else if !content.side && session.is_some_and(|session| session.content(&content.path).is_some()) {
            anyhow::bail!(NotResumable("another file is in this session's place in the agent's store"));
        }
    }
    let keyed = moves.iter().find(|(content, _)| session.is_some_and(|session| session.key == content.path));
    let new_key = keyed.and_then(|(_, target)| target.strip_prefix(&store.root).ok()?.to_str());
    Ok((files, new_key.map(str::to_owned)))
}

fn archiving(store: &AgentStore) -> Result<&'static dyn Archiving> {
    store.agent.archiving().with_context(|| format!("sessions of {} cannot be restored", store.agent.profile().product))
}
