//! Bringing the archive up to date: finding the sources that have changed, and copying them in parallel.

use std::hash::Hash;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use foldhash::HashSet;
use rayon::prelude::*;

use super::archive_store::{SEEN, stem};
use super::chunks::Unwritable;
use super::copy::{Copied, Copier};
use super::verify::Damage;
use super::{Archive, ArchiveStore, restore};
use crate::agents::{AgentStore, Scan, Source};
use crate::model::session::digest;
use crate::platform::environment::Environment;
use crate::platform::files;
use crate::platform::limits;
use crate::storage::tombstones::Tombstones;

/// This may be more threads than there are cores, since each waits for the disk much of the time.
const THREADS: usize = 6;
/// Raise this when the archive starts to keep more of a source, so that unchanged sources are looked at again.
const SEEN_VERSION: u32 = 2;

#[derive(Default)]
pub struct BackupReport {
    /// How many sources got a new copy.
    pub copied: usize,
    /// The sources whose copies now have parts that the agent's store has lost, each as its store's root and its key.
    pub completed: Vec<(PathBuf, String)>,
    /// Why other sources could not be copied.
    pub failures: Vec<anyhow::Error>,
    /// After a verification: how many copies were damaged and have been made again.
    pub repaired: usize,
    /// After a verification: the damaged copies that could not be made again.
    pub damaged: Vec<Damage>,
}

impl BackupReport {
    /// The first failure, and how many more there were.
    pub fn failure_summary(&self) -> Option<String> {
        match &self.failures[..] {
            [] => None,
            [only] => Some(format!("{only:#}")),
            [first, others @ ..] => Some(format!("{first:#}, and {} more", others.len())),
        }
    }
}

impl Archive {
    /// Brings the copies of these stores up to date. It fails only if the archive cannot be written.
    pub fn back_up(&self, stores: &[AgentStore], environment: &Environment, memory: &Path) -> Result<BackupReport> {
        let _lock = files::lock_folder(&self.root)?;
        self.update(stores, environment, memory, None)
    }

    /// Like [`back_up`](Self::back_up), but first reads back every copy, and makes the damaged ones again if it can.
    pub fn verify_and_back_up(
        &self,
        stores: &[AgentStore],
        environment: &Environment,
        memory: &Path,
    ) -> Result<BackupReport> {
        let _lock = files::lock_folder(&self.root)?;
        let damaged = self.find_damage();
        let mut report = self.update(stores, environment, memory, Some(&damaged))?;
        report.damaged = damaged.iter().filter_map(Damage::check_again).collect();
        report.repaired = damaged.len() - report.damaged.len();
        Ok(report)
    }

    /// The caller holds the archive's lock.
    fn update(
        &self,
        stores: &[AgentStore],
        environment: &Environment,
        memory: &Path,
        damaged: Option<&[Damage]>,
    ) -> Result<BackupReport> {
        // Read under the lock, so that what is forgotten in the meantime is removed after this.
        let tombstones = Tombstones::load(environment, memory).ensure_complete()?;
        restore::clear_leftovers(&self.root);
        let mut report = BackupReport::default();
        for store in stores.iter().filter(|store| store.root.try_exists().unwrap_or(true)) {
            let archive_store = self.store_for(store.agent.profile().name, &store.root);
            let damaged_stems =
                damaged.map(|all| all.iter().filter_map(|damage| damage.stem_in(&archive_store)).collect());
            let update = StoreUpdate { store, archive_store, tombstones: &tombstones, damaged_stems };
            match update.run(&mut report) {
                Err(error) if !error.is::<Unwritable>() => report.failures.push(error),
                outcome => outcome?,
            }
        }
        Ok(report)
    }
}

/// An entry of an archive store's `seen` file. It stands for a source, or a whole store, in a state that has been archived.
type SeenMark = [u8; 8];

struct StoreUpdate<'a> {
    store: &'a AgentStore,
    archive_store: ArchiveStore,
    tombstones: &'a Tombstones,
    /// The sources whose copies are damaged. `None` if the archive was not verified in this run.
    damaged_stems: Option<HashSet<&'a str>>,
}

impl StoreUpdate<'_> {
    fn run(&self, report: &mut BackupReport) -> Result<()> {
        let AgentStore { agent, root, .. } = self.store;
        let seen_path = self.archive_store.root.join(SEEN);
        let seen_file = limits::read(&seen_path, limits::DOCUMENT).unwrap_or_default();
        let seen: HashSet<&SeenMark> = seen_file.as_chunks().0.iter().collect();
        // Listing the sessions of a large database is slow, and its own fingerprint tells whether any has changed.
        let store_mark = agent.stamp(root).map(|fingerprint| self.mark(fingerprint));
        let is_verifying = self.damaged_stems.is_some();
        if !is_verifying && store_mark.is_some_and(|mark| seen.contains(&mark)) {
            return Ok(());
        }

        let mut scan = Scan::default();
        agent.discover(root, &mut scan);
        let earlier_failures = report.failures.len();
        let unlisted = scan.failures.iter().map(|(path, cause)| anyhow!("cannot list {}: {cause}", path.display()));
        report.failures.extend(unlisted);
        let is_archived = |source: &&Source| seen.contains(&self.source_mark(source)) && !self.needs_repair(source);
        let (mut archived, changed): (Vec<&Source>, Vec<&Source>) = scan.sources.iter().partition(is_archived);
        if scan.sources.is_empty() || (changed.is_empty() && store_mark.is_none() && !is_verifying) {
            return Ok(());
        }
        self.archive_store.label(self.store)?;
        if !changed.is_empty() {
            archived.extend(self.copy_all(changed, report)?);
        }

        let mut marks: Vec<SeenMark> = archived.into_iter().map(|source| self.source_mark(source)).collect();
        if report.failures.len() == earlier_failures {
            marks.extend(store_mark);
        }
        if marks.as_flattened() == seen_file {
            return Ok(());
        }
        files::replace_cache(&seen_path, marks.as_flattened()).context(Unwritable)
    }

    /// Returns the sources that did not fail.
    fn copy_all<'s>(&self, sources: Vec<&'s Source>, report: &mut BackupReport) -> Result<Vec<&'s Source>> {
        files::remove_drafts(&self.archive_store.root);
        let copy = |source: &'s Source| {
            let copier = Copier {
                store: self.store,
                archive_store: &self.archive_store,
                tombstones: self.tombstones,
                source,
                is_repair: self.needs_repair(source),
            };
            match copier.run() {
                Err(error) if error.is::<Unwritable>() => Err(error),
                outcome => Ok((source, outcome)),
            }
        };
        let threads = rayon::ThreadPoolBuilder::new().num_threads(THREADS.min(sources.len())).build()?;
        let outcomes: Result<Vec<_>> = threads.install(|| sources.into_par_iter().with_max_len(1).map(copy).collect());
        let mut archived = Vec::new();
        for (source, outcome) in outcomes? {
            match outcome {
                Ok(copied) => {
                    if copied != Copied::Nothing {
                        report.copied += 1;
                    }
                    if copied == Copied::WithLostParts {
                        report.completed.push((self.store.root.clone(), source.key.clone()));
                    }
                    archived.push(source);
                }
                Err(error) => report.failures.push(error),
            }
        }
        Ok(archived)
    }

    /// Whether the verification found this source's copy damaged, or found no copy.
    fn needs_repair(&self, source: &Source) -> bool {
        let Some(damaged_stems) = &self.damaged_stems else { return false };
        let stem = stem(&source.key);
        damaged_stems.contains(stem.as_str()) || !self.archive_store.manifest(&stem, 0).exists()
    }

    fn source_mark(&self, source: &Source) -> SeenMark {
        self.mark((&source.key, source.stamp.fingerprint))
    }

    fn mark(&self, state: impl Hash) -> SeenMark {
        digest((SEEN_VERSION, state, self.tombstones.stamp())).to_le_bytes()
    }
}
