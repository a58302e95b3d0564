//! Copying what has changed. Chunks are written before the manifest that names them, and removed only after the one
//! that no longer does, so a kill or a full disk leaves the last copy whole.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use foldhash::HashSet;
use rayon::prelude::*;
use serde_json::Value;

use super::chunks::{self, Chunks, Unwritable};
use super::manifest::{self, Content, Manifest, TooNew};
use super::shelf::{self, MOST_EARLIER, SEEN};
use super::{Archive, FORMAT_VERSION, Shelf, restore};
use crate::agents::{Belongings, Scan, Source, Store};
use crate::environment::Environment;
use crate::files;
use crate::forgotten::Forgotten;
use crate::limits;
use crate::session::{About, Body, Recorder, Session, Sink, Spot, digest};

/// More than there are cores, since each waits for the disk much of the time.
const THREADS: usize = 6;

#[derive(Debug, Default)]
pub struct Kept {
    /// How many sources got a new copy.
    pub copied: usize,
    /// The keys of those that the archive now has more of than their store, with that store's root.
    pub completed: Vec<(PathBuf, String)>,
    /// Why others did not.
    pub failures: Vec<anyhow::Error>,
}

impl Archive {
    /// Brings the copies of these stores up to date. It fails only if the archive cannot be written.
    pub fn keep(&self, stores: &[Store], environment: &Environment, memory: &Path) -> Result<Kept> {
        let (_lock, mut kept) = (files::lock_folder(&self.root)?, Kept::default());
        // Read under the lock, so that what is forgotten in the meantime is removed after this.
        let forgotten = Forgotten::load(environment, memory).understood()?;
        restore::clear_leftovers(&self.root);
        // A store that is one file is a database.
        for store in stores.iter().filter(|store| store.root.is_dir()) {
            let shelf = self.shelf(store.agent.profile().name, &store.root);
            match (Keeper { store, shelf, forgotten: &forgotten }).keep_store(&mut kept) {
                Err(error) if !error.is::<Unwritable>() => kept.failures.push(error),
                outcome => outcome?,
            }
        }
        Ok(kept)
    }
}

#[derive(PartialEq)]
enum Copied {
    Nothing,
    AsItIs,
    /// The copy has more than the store.
    WithLostParts,
}

struct Keeper<'a> {
    store: &'a Store,
    shelf: Shelf,
    forgotten: &'a Forgotten,
}

impl Keeper<'_> {
    fn keep_store(&self, kept: &mut Kept) -> Result<()> {
        let (mut scan, path) = (Scan::default(), self.shelf.root.join(SEEN));
        self.store.agent.discover(&self.store.root, &mut scan);
        let known = limits::read(&path, limits::DOCUMENT).unwrap_or_default();
        let known: HashSet<&[u8; 8]> = known.as_chunks().0.iter().collect();
        let mark = |it: &Source| digest((&it.key, it.stamp.fingerprint, self.forgotten.stamp())).to_le_bytes();
        let (mut seen, changed): (Vec<&Source>, Vec<&Source>) =
            scan.sources.iter().partition(|source| known.contains(&mark(source)));
        if changed.is_empty() {
            return Ok(());
        }
        self.shelf.label(self.store)?;
        files::remove_drafts(&self.shelf.root);
        let keep = |source| match self.keep_source(source) {
            Err(error) if error.is::<Unwritable>() => Err(error),
            outcome => Ok((source, outcome)),
        };
        let threads = rayon::ThreadPoolBuilder::new().num_threads(THREADS.min(changed.len())).build()?;
        let outcomes =
            threads.install(|| changed.into_par_iter().with_max_len(1).map(keep).collect::<Result<Vec<_>>>());
        for (source, outcome) in outcomes? {
            match outcome {
                Ok(copy) => {
                    kept.copied += usize::from(copy != Copied::Nothing);
                    kept.completed
                        .extend((copy == Copied::WithLostParts).then(|| (self.store.root.clone(), source.key.clone())));
                    seen.push(source);
                }
                Err(error) => kept.failures.push(error),
            }
        }
        files::replace(&path, &seen.into_iter().flat_map(mark).collect::<Vec<_>>()).context(Unwritable)
    }

    fn keep_source(&self, source: &Source) -> Result<Copied> {
        let Store { agent, root, .. } = self.store;
        let Some(belongings) = agent.belongings(root, source).filter(|it| !it.own.is_empty()) else {
            return Ok(Copied::Nothing);
        };
        let stem = shelf::stem(&source.key);
        let old = match Manifest::load(&self.shelf.manifest(&stem, 0)) {
            Err(error) if error.is::<TooNew>() => return Err(error),
            old => old.unwrap_or_default(),
        };
        // If the agent has just deleted or moved it, the copy stays as it is.
        let Some(files) = present(root, &belongings) else { return Ok(Copied::Nothing) };
        let is_same = |old: &Manifest| {
            (&old.name, &old.lines) == (&source.name, &source.lines)
                && old.contents.iter().all(|it| it.side || belongings.own.contains(&it.path))
                && files.iter().all(|file| file.copy_in(old).is_some())
        };
        if old.as_ref().is_some_and(is_same) {
            return Ok(Copied::Nothing);
        }
        let (read, needs) = self.skim(source);
        let times = || read.iter().flat_map(|session| &session.turns).filter_map(|turn| turn.time);
        // A log that was edited, perhaps to take a secret out, overlaps its old copy in time, and is not joined to it.
        let is_sequel =
            belongings.piecemeal && old.as_ref().and_then(|old| old.ended).is_some_and(|end| times().min() > Some(end));
        let ended = times().max().or(old.as_ref().and_then(|old| old.ended));
        let sessions: Vec<About> =
            read.into_iter().map(|it| it.about).filter(|about| !about.native_id.is_empty()).collect();
        if sessions.iter().any(|about| self.forgotten.covering(about).is_some()) {
            return Ok(Copied::Nothing);
        }
        let (contents, is_rewritten) = self.copy_files(&stem, &files, old.as_ref(), is_sequel)?;
        let new = Manifest {
            format_version: FORMAT_VERSION,
            project: sessions.first().and_then(|about| about.project.clone()),
            subagent_of: sessions.first().filter(|it| it.is_subagent()).and_then(|it| Some(it.parent?.id.to_string())),
            sessions: sessions.into_iter().map(|about| about.native_id).collect(),
            key: source.key.clone(),
            files: source.files.iter().filter(|file| belongings.own.contains(file)).cloned().collect(),
            name: source.name.clone(),
            lines: source.lines.clone(),
            needs,
            incomplete: belongings.incomplete,
            piecemeal: belongings.piecemeal,
            ended,
            contents,
        };
        let fuller = old.filter(|old| is_rewritten || old.own_bytes() > new.own_bytes());
        self.publish(&stem, &new, fuller)?;
        Ok(if self.shelf.has_more(&new, root) { Copied::WithLostParts } else { Copied::AsItIs })
    }

    /// Copies the files' chunks. Also returns whether a log has been changed other than by adding to it.
    fn copy_files(
        &self,
        stem: &str,
        files: &[Present],
        old: Option<&Manifest>,
        is_sequel: bool,
    ) -> Result<(Vec<Content>, bool)> {
        let (mut contents, mut is_rewritten) = (Vec::new(), false);
        for file in files {
            let (mut content, goes_on) = file.copy(&self.store.root, &self.shelf.chunks(stem), old)?;
            content.before = match old.and_then(|old| old.content(file.path)).filter(|_| !file.side) {
                Some(old) if goes_on => old.before.clone(),
                Some(old) if is_sequel => old.all_chunks().cloned().collect(),
                _ => Vec::new(),
            };
            is_rewritten |= !goes_on && !file.side && file.path.ends_with(".jsonl");
            contents.push(content);
        }
        // Claude Code deletes old side files also beside a session that it spares.
        let listed: HashSet<&str> = files.iter().map(|file| file.path).collect();
        let vanished = old.iter().flat_map(|old| &old.contents).filter(|it| it.side && !listed.contains(&*it.path));
        contents.extend(vanished.cloned());
        Ok((contents, is_rewritten))
    }

    /// What the agent's reader makes of a source, and which others it needed. One that it fails on is copied too.
    fn skim(&self, source: &Source) -> (Vec<Session>, Vec<String>) {
        let mut sink = NoToolText;
        let mut recorder = Recorder::new(&mut sink);
        let _ = catch_unwind(AssertUnwindSafe(|| self.store.agent.read(&self.store.root, source, &mut recorder)));
        let (sessions, _, needs) = recorder.finish();
        (sessions, needs)
    }

    /// Makes `new` the latest copy. Where there are too many earlier ones, the smallest gives way to `fuller`.
    fn publish(&self, stem: &str, new: &Manifest, fuller: Option<Manifest>) -> Result<()> {
        let path = |number| self.shelf.manifest(stem, number);
        let mut earlier: Vec<Result<Option<Manifest>>> =
            (1..=MOST_EARLIER).map(|it| Manifest::load(&path(it))).collect();
        if let Some(fuller) = fuller {
            let sizes = earlier.iter().enumerate().filter_map(|(at, copy)| Some((copy.as_ref().ok()?, at)));
            let smallest = sizes.map(|(copy, at)| (copy.as_ref().map(Manifest::own_bytes), at)).min();
            if let Some((_, at)) = smallest.filter(|(size, _)| *size < Some(fuller.own_bytes())) {
                manifest::write(&path(at + 1), &fuller)?;
                earlier[at] = Ok(Some(fuller));
            }
        }
        manifest::write(&path(0), new)?;
        // One that cannot be read may need any chunk.
        if let Ok(earlier) = earlier.into_iter().collect::<Result<Vec<_>>>() {
            let contents = earlier.iter().flatten().chain([new]).flat_map(|copy| &copy.contents);
            let used: HashSet<&str> = contents.flat_map(Content::all_chunks).map(String::as_str).collect();
            self.shelf.chunks(stem).retain(|name| used.contains(name));
        }
        Ok(())
    }
}

struct Present<'a> {
    path: &'a str,
    side: bool,
    metadata: Metadata,
}

/// The files that are there, each once. `None` if one of the source's own is not.
fn present<'a>(root: &Path, belongings: &'a Belongings) -> Option<Vec<Present<'a>>> {
    let (mut files, mut seen) = (Vec::new(), HashSet::default());
    let named = belongings.own.iter().map(|path| (path, false)).chain(belongings.side.iter().map(|path| (path, true)));
    for (path, side) in named.filter(|(path, _)| seen.insert(*path)) {
        let metadata = if side { root.join(path).symlink_metadata() } else { root.join(path).metadata() };
        match metadata.ok().filter(Metadata::is_file) {
            Some(metadata) => files.push(Present { path, side, metadata }),
            None if side => {}
            None => return None,
        }
    }
    Some(files)
}

impl Present<'_> {
    fn changed(&self) -> (i64, i64) {
        (self.metadata.ctime(), self.metadata.ctime_nsec())
    }

    /// Its copy, if that is up to date.
    fn copy_in<'a>(&self, manifest: &'a Manifest) -> Option<&'a Content> {
        manifest.content(self.path).filter(|copy| (copy.size, copy.changed) == (self.metadata.len(), self.changed()))
    }

    /// Also tells whether the file still starts with all that the old copy has.
    fn copy(&self, root: &Path, store: &Chunks, old: Option<&Manifest>) -> Result<(Content, bool)> {
        if let Some(current) = old.and_then(|old| self.copy_in(old)) {
            return Ok((current.clone(), true));
        }
        let (old_size, old_chunks) =
            old.and_then(|old| old.content(self.path)).map_or((0, &[][..]), |old| (old.size, &old.chunks));
        let (mut names, mut size, mut goes_on) = (Vec::new(), 0, true);
        chunks::split(&root.join(self.path), |chunk| {
            if let Some(known) = old_chunks.get(names.len()) {
                goes_on &= chunks::name(&chunk[..chunk.len().min(old_size.saturating_sub(size) as usize)]) == *known;
            }
            names.push(store.put(chunk)?);
            size += chunk.len() as u64;
            Ok(())
        })?;
        let (path, modified) = (self.path.to_owned(), self.metadata.modified()?.into());
        let content = Content {
            path,
            side: self.side,
            size,
            modified,
            changed: self.changed(),
            chunks: names,
            before: Vec::new(),
        };
        Ok((content, goes_on && size >= old_size))
    }
}

struct NoToolText;

impl Sink for NoToolText {
    fn input(&mut self, _: Spot, _: Value) -> Value {
        Value::Null
    }

    fn output(&mut self, _: Spot, _: &str) -> Body {
        "".into()
    }
}
