//! Copying one source. Chunks are written before the manifest that names them, and removed only after the one that no
//! longer does, so a kill or a full disk leaves the last copy whole.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use foldhash::HashSet;

use super::archive_store::stem;
use super::chunks::{self, Unwritable};
use super::manifest::{Content, Manifest, TooNew};
use super::skim::{Skim, is_transient};
use super::{ArchiveStore, FORMAT_VERSION};
use crate::agents::{self, AgentStore, SessionFiles, Source};
use crate::model::session::SessionMeta;
use crate::platform::files;
use crate::storage::tombstones::Tombstones;

#[derive(Clone, Copy, PartialEq)]
pub enum Copied {
    Nothing,
    /// The copy is the same as the source.
    AsItIs,
    /// The copy has parts that the agent's store has lost.
    WithLostParts,
}

/// Copies one source into the archive.
pub struct Copier<'a> {
    pub store: &'a AgentStore,
    pub archive_store: &'a ArchiveStore,
    pub tombstones: &'a Tombstones,
    pub source: &'a Source,
    /// The existing copy may be damaged, so none of it is reused without being read back.
    pub is_repair: bool,
}

impl Copier<'_> {
    pub fn run(&self) -> Result<Copied> {
        let AgentStore { agent, root, .. } = self.store;
        let Some(session_files) = agent.archiving().and_then(|it| it.session_files(root, self.source)) else {
            return Ok(Copied::Nothing);
        };
        let stem = stem(&self.source.key);
        let old = match Manifest::load(&self.archive_store.manifest(&stem, 0)) {
            Err(error) if error.is::<TooNew>() => return Err(error),
            old => old.unwrap_or_default(),
        };
        let database = session_files.databases.first().filter(|_| root.is_file()).map(|extract| extract.path.clone());
        let folder = if database.is_some() { root.parent().unwrap_or(root) } else { root };
        // If the agent has just deleted or moved it, the copy stays as it is.
        let Some(mut files) = present_files(folder, &session_files) else { return Ok(Copied::Nothing) };
        if !self.is_repair && old.as_ref().is_some_and(|old| self.is_up_to_date(old, &session_files, &files)) {
            return Ok(Copied::Nothing);
        }

        let mut scratch = None;
        if !session_files.databases.is_empty() {
            let scratch = scratch.insert(self.archive_store.unpacking_folder().context(Unwritable)?);
            files.extend(self.write_extracts(&session_files, folder, scratch.folder.path())?);
        }
        if files.iter().all(|file| file.side) {
            return Ok(Copied::Nothing);
        }
        // The agent may change its database at any moment, so the manifest describes what was copied out of it.
        let extract = scratch.as_ref().zip(database.as_ref()).map(|(scratch, name)| scratch.folder.path().join(name));
        let mut skim = Skim::of(|recorder| agent.read(extract.as_ref().unwrap_or(root), self.source, recorder));
        // A source that the reader fails on for any other reason is copied too.
        if let Some(error) = skim.error.take().filter(|error| skim.is_empty && is_transient(error)) {
            let is_deleted = files.iter().any(|file| !file.side && !folder.join(file.path).exists());
            return if is_deleted { Ok(Copied::Nothing) } else { Err(error) };
        }
        let is_forgotten = identified(&skim).any(|about| self.tombstones.covering(about).is_some());
        if is_forgotten || (database.is_some() && skim.turns() == 0) {
            return Ok(Copied::Nothing);
        }

        if skim.is_empty && old.as_ref().is_some_and(Manifest::may_have_conversation) {
            let (contents, _) = self.copy_files(&stem, &files, None, false)?;
            self.archive_store.set_aside(&stem, &self.manifest(&session_files, database, &skim, contents))?;
            return Ok(Copied::WithLostParts);
        }
        // A log that was edited, perhaps to take a secret out, overlaps its old copy in time, and is not joined to it.
        let old_end = old.as_ref().and_then(|old| old.ended);
        let is_sequel = session_files.piecemeal && old_end.is_some_and(|end| skim.times().min() > Some(end));
        let (contents, is_rewritten) = self.copy_files(&stem, &files, old.as_ref(), is_sequel)?;
        let mut new = self.manifest(&session_files, database, &skim, contents);
        new.ended = new.ended.or(old_end);
        // The old copy stays as an earlier version if it may have something that the new one lacks.
        let fuller = old.filter(|old| is_rewritten || old.own_bytes() > new.own_bytes());
        self.archive_store.publish(&stem, &new, fuller)?;
        Ok(if self.archive_store.has_more(&new, root) { Copied::WithLostParts } else { Copied::AsItIs })
    }

    fn is_up_to_date(&self, old: &Manifest, session_files: &SessionFiles, files: &[SourceFile]) -> bool {
        old.name == self.source.name
            && old.lines == self.source.lines
            && old.fingerprint == self.database_fingerprint(session_files)
            && old.contents.iter().all(|it| it.side || it.extract || session_files.own.contains(&it.path))
            && files.iter().all(|file| file.current_copy_in(old).is_some())
    }

    /// The size and times of a database say nothing about one session in it, but the source's fingerprint does.
    fn database_fingerprint(&self, session_files: &SessionFiles) -> Option<u64> {
        if session_files.databases.is_empty() { None } else { Some(self.source.stamp.fingerprint) }
    }

    /// Copies the source's rows out of each of its databases in `folder`, into a file in `scratch`.
    fn write_extracts<'b>(
        &self,
        session_files: &'b SessionFiles,
        folder: &Path,
        scratch: &Path,
    ) -> Result<Vec<SourceFile<'b>>> {
        let mut written = Vec::new();
        for extract in &session_files.databases {
            let original = folder.join(&extract.path);
            let Ok(metadata) = original.metadata() else { continue };
            let location = scratch.join(&extract.path);
            files::create_folder(location.parent().unwrap_or(scratch)).context(Unwritable)?;
            match extract.write(&original, &self.source.key, &location) {
                // The transcript beside a ruined database is still worth keeping, and the index reports the damage.
                Err(error) if agents::is_corrupt_database(&error) && original != self.store.root => continue,
                outcome => outcome?,
            }
            written.push(SourceFile { path: &extract.path, location, side: false, extract: true, metadata });
        }
        Ok(written)
    }

    fn manifest(
        &self,
        session_files: &SessionFiles,
        database: Option<String>,
        skim: &Skim,
        contents: Vec<Content>,
    ) -> Manifest {
        let extracts = contents.iter().filter(|content| content.extract && database.is_none());
        let mut files: Vec<String> = extracts.map(|content| content.path.clone()).collect();
        // An extract lacks part of its database, so it is never put in that database's place.
        let incomplete = session_files.incomplete || !files.is_empty();
        files.extend(self.source.files.iter().filter(|file| session_files.own.contains(file)).cloned());
        let first = identified(skim).next();
        Manifest {
            format_version: FORMAT_VERSION,
            sessions: identified(skim).map(|about| about.native_id.clone()).collect(),
            subagent_of: first.filter(|it| it.is_subagent()).and_then(|it| Some(it.parent?.id.to_string())),
            project: first.and_then(|about| about.project.clone()),
            key: self.source.key.clone(),
            files,
            name: self.source.name.clone(),
            lines: self.source.lines.clone(),
            needs: skim.needs.clone(),
            incomplete,
            piecemeal: session_files.piecemeal,
            ended: skim.times().max(),
            turns: Some(if skim.is_empty { 0 } else { skim.turns() }),
            database,
            fingerprint: self.database_fingerprint(session_files),
            contents,
        }
    }

    /// Copies the files' chunks. Also returns whether a log has been changed other than by adding to it.
    fn copy_files(
        &self,
        stem: &str,
        files: &[SourceFile],
        old: Option<&Manifest>,
        is_sequel: bool,
    ) -> Result<(Vec<Content>, bool)> {
        let mut contents = Vec::new();
        let mut is_rewritten = false;
        for file in files {
            let (mut content, extends_old) = self.copy_file(stem, file, old)?;
            content.before = match old.and_then(|old| old.content(file.path)).filter(|_| !file.side && !file.extract) {
                Some(old) if extends_old => old.before.clone(),
                Some(old) if is_sequel => old.all_chunks().cloned().collect(),
                _ => Vec::new(),
            };
            is_rewritten |= !extends_old && !file.side && file.path.ends_with(".jsonl");
            contents.push(content);
        }
        // An agent may delete old side files, or a chat's database, and still keep the transcript.
        let listed: HashSet<&str> = files.iter().map(|file| file.path).collect();
        let has_vanished = |it: &&Content| (it.side || it.extract) && !listed.contains(&*it.path);
        contents.extend(old.iter().flat_map(|old| &old.contents).filter(has_vanished).cloned());
        Ok((contents, is_rewritten))
    }

    /// Copies one file's chunks. Also returns whether the file still starts with all that the old copy has.
    fn copy_file(&self, stem: &str, file: &SourceFile, old: Option<&Manifest>) -> Result<(Content, bool)> {
        if !self.is_repair
            && let Some(current) = old.and_then(|old| file.current_copy_in(old))
        {
            return Ok((current.clone(), true));
        }
        let old = old.and_then(|old| old.content(file.path));
        let old_size = old.map_or(0, |old| old.size);
        let stored = self.archive_store.chunks(stem);
        let mut content = Content {
            path: file.path.to_owned(),
            side: file.side,
            extract: file.extract,
            size: 0,
            modified: file.metadata.modified()?.into(),
            changed: file.changed(),
            chunks: Vec::new(),
            before: Vec::new(),
        };
        let mut extends_old = true;
        chunks::split(&file.location, |chunk| {
            if let Some(known) = old.and_then(|old| old.chunks.get(content.chunks.len())) {
                let old_length = chunk.len().min(old_size.saturating_sub(content.size) as usize);
                extends_old &= chunks::name(&chunk[..old_length]) == *known;
            }
            content.chunks.push(if self.is_repair { stored.repair(chunk)? } else { stored.put(chunk)? });
            content.size += chunk.len() as u64;
            Ok(())
        })?;
        let extends_old = extends_old && content.size >= old_size;
        Ok((content, extends_old))
    }
}

/// What the reader learned about each session whose id it found.
fn identified(skim: &Skim) -> impl Iterator<Item = &SessionMeta> {
    skim.sessions.iter().map(|session| &session.about).filter(|about| !about.native_id.is_empty())
}

/// A file that is about to be copied.
struct SourceFile<'a> {
    /// Its path in the store.
    path: &'a str,
    /// Where its content is read from. For an extract, that is a temporary file.
    location: PathBuf,
    side: bool,
    extract: bool,
    /// The metadata of the file in the store, even for an extract.
    metadata: Metadata,
}

/// Lists a source's files that exist, each once. Returns `None` if a file is missing that is not a side file.
fn present_files<'a>(folder: &Path, session_files: &'a SessionFiles) -> Option<Vec<SourceFile<'a>>> {
    let mut files = Vec::new();
    let mut seen = HashSet::default();
    let named =
        session_files.own.iter().map(|path| (path, false)).chain(session_files.side.iter().map(|path| (path, true)));
    for (path, side) in named.filter(|(path, _)| seen.insert(*path)) {
        let location = folder.join(path);
        let metadata = if side { location.symlink_metadata() } else { location.metadata() };
        match metadata.ok().filter(Metadata::is_file) {
            Some(metadata) => files.push(SourceFile { path, location, side, extract: false, metadata }),
            None if side => {}
            None => return None,
        }
    }
    Some(files)
}

impl SourceFile<'_> {
    fn changed(&self) -> (i64, i64) {
        (self.metadata.ctime(), self.metadata.ctime_nsec())
    }

    /// Its copy, if its size and change time show that to be up to date.
    fn current_copy_in<'a>(&self, manifest: &'a Manifest) -> Option<&'a Content> {
        let copy = manifest.content(self.path)?;
        let is_current = !self.extract && copy.size == self.metadata.len() && copy.changed == self.changed();
        is_current.then_some(copy)
    }
}
