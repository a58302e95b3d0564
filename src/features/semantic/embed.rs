//! Computing the vectors that are missing.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashSet;

use super::passages::{self, PassageText};
use super::source::{LoadedModel, ModelSource};
use super::worker::{self, Coverage};
use crate::features::history::History;
use crate::features::privacy::View;
use crate::index::{self, Catalog, Entry, VectorStore};
use crate::model::embedding::Workload;
use crate::platform::process;

/// How many passages are committed together. A run that is killed loses no more than this.
const BATCH_SIZE: usize = 32;
/// Sessions that change during a run are embedded in another pass, but a busy agent must not keep the run going forever.
const MAX_PASSES: usize = 3;

#[derive(Debug, Clone, Copy)]
pub enum EmbedProgress {
    /// Another process is embedding.
    Waiting(Coverage),
    Embedding(Coverage),
}

/// Embeds what has no vector yet, newest session first, and returns how many passages that was. It stops early if
/// `report` returns false. It lowers the priority of the calling thread for good.
pub fn embed(history: &History, report: &mut dyn FnMut(EmbedProgress) -> bool) -> Result<usize> {
    let source = ModelSource::of(history)?;
    let checksum = source.verify()?;
    let mut keep_waiting = || {
        let coverage = history.catalog().and_then(|catalog| Coverage::of(history, &catalog, &checksum));
        report(EmbedProgress::Waiting(coverage.unwrap_or(Coverage { done: 0, total: 0 })))
    };
    let Some(_lock) = worker::lock(&history.environment, &mut keep_waiting)? else { return Ok(0) };
    process::lower_priority();
    let mut run = Run { history, source, checksum, report, model: None, embedded: 0 };
    match run.embed_pending() {
        Err(error) if index::is_corruption(&error) => {
            VectorStore::delete(&history.environment.cache_folder())?;
            run.embed_pending()?;
        }
        outcome => outcome?,
    }
    Ok(run.embedded)
}

/// Removes the vectors of forgotten sessions.
pub fn remove_forgotten(history: &History) -> Result<()> {
    let folder = history.environment.cache_folder();
    if !VectorStore::path_in(&folder).exists() {
        return Ok(());
    }
    let tombstones = history.tombstones();
    match VectorStore::open(&folder).and_then(|store| store.retain(|id| !tombstones.has(id))) {
        Err(error) if index::is_corruption(&error) => VectorStore::delete(&folder),
        outcome => outcome,
    }
}

struct Run<'a> {
    history: &'a History,
    source: ModelSource<'a>,
    checksum: String,
    report: &'a mut dyn FnMut(EmbedProgress) -> bool,
    /// It is loaded only if some passage is new.
    model: Option<LoadedModel>,
    embedded: usize,
}

impl Run<'_> {
    fn embed_pending(&mut self) -> Result<()> {
        if !super::is_on(&self.history.environment) {
            return Ok(());
        }
        let store = VectorStore::open(&self.history.environment.cache_folder())?;
        store.use_model(&self.checksum)?;
        let mut catalog = self.history.complete_catalog()?;
        for _ in 0..MAX_PASSES {
            let pending = store.pending(&catalog, &self.checksum)?;
            if pending.is_empty() {
                break;
            }
            if !self.embed_sessions(&store, &catalog, pending)? {
                return Ok(());
            }
            catalog = self.history.complete_catalog()?;
        }
        store.retain(|id| catalog.position(id).is_some())
    }

    /// Returns whether the run may go on.
    fn embed_sessions(
        &mut self,
        store: &VectorStore,
        catalog: &Arc<Catalog>,
        mut pending: Vec<&Entry>,
    ) -> Result<bool> {
        pending.sort_by_key(|entry| entry.root);
        let families: Vec<&[&Entry]> = pending.chunk_by(|a, b| a.root == b.root).collect();
        let total = catalog.top_level().count();
        let mut coverage = Coverage { done: total.saturating_sub(families.len()), total };
        for family in families {
            // A view keeps the secrets of each session that it has seen, so each family gets a new one.
            let view = View::raw(self.history, Arc::clone(catalog)).redacting();
            for entry in family {
                let passages = passages::to_embed(&view, entry)?;
                // If the session has been read again meanwhile, its text is gone from this row. Its vectors have to stay.
                if self.history.catalog()?.position_of_row(entry.row).is_none() {
                    continue;
                }
                if !self.embed_session(store, entry, &passages, coverage)? {
                    return Ok(false);
                }
            }
            coverage.done += 1;
        }
        Ok(true)
    }

    /// Returns whether the run may go on.
    fn embed_session(
        &mut self,
        store: &VectorStore,
        entry: &Entry,
        passages: &[PassageText],
        coverage: Coverage,
    ) -> Result<bool> {
        if !self.may_go_on(coverage) {
            return Ok(false);
        }
        store.begin(entry, &passages.iter().map(|passage| passage.key).collect::<Vec<_>>())?;
        let mut seen = HashSet::default();
        let mut missing = Vec::new();
        for passage in passages {
            if seen.insert(passage.key.digest) && !store.has_vector(passage.key.digest)? {
                missing.push(passage);
            }
        }
        for batch in missing.chunks(BATCH_SIZE) {
            let model = match &mut self.model {
                Some(model) => model,
                unloaded => unloaded.insert(self.source.load(Workload::Passages)?),
            };
            let vectors =
                model.encoder.encode_all(&batch.iter().map(|passage| passage.text.as_str()).collect::<Vec<_>>())?;
            store.add_vectors(batch.iter().map(|passage| passage.key.digest).zip(vectors))?;
            self.embedded += batch.len();
            // `forget` may have cleaned the store just before this batch was added.
            if self.history.tombstones().has(entry.id) {
                return remove_forgotten(self.history).map(|()| true);
            }
            if !self.may_go_on(coverage) {
                return Ok(false);
            }
        }
        store.finish(entry)?;
        Ok(true)
    }

    fn may_go_on(&mut self, coverage: Coverage) -> bool {
        super::is_on(&self.history.environment) && (self.report)(EmbedProgress::Embedding(coverage))
    }
}
