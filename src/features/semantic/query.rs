//! Comparing a query with the embedded sessions.

use std::sync::Arc;

use anyhow::Result;

use super::source::{LoadedModel, ModelSource};
use super::worker::{self, Coverage};
use crate::features::history::History;
use crate::index::{self, Catalog, Similarity, VectorStore};
use crate::model::embedding::Workload;
use crate::search::Query;

/// The user is told if fewer sessions than this share have vectors. A few new sessions are not worth a note.
const MIN_SILENT_SHARE: f32 = 0.9;

/// What search by meaning has to say about one query.
#[derive(Debug, Default, Clone)]
pub struct Comparison {
    similarities: Arc<[Similarity]>,
    /// Why the results are by words alone.
    note: Option<String>,
}

impl Comparison {
    pub fn add_to(&self, query: &mut Query) {
        query.similarities = Arc::clone(&self.similarities);
        query.remarks.extend(self.note.clone());
    }

    fn failed(error: &anyhow::Error) -> Self {
        Self { note: Some(format!("searched by words alone: {error:#}")), ..Self::default() }
    }
}

/// Adds the similarities to the query of a command, if search by meaning is on. Returns a note for the user if the
/// results will be wholly or partly by words alone. Only the program may call this, since it may start a worker.
pub fn add_meaning(history: &History, catalog: &Catalog, query: &mut Query) -> Option<String> {
    let mut search = MeaningSearch::new(history);
    let comparison = search.compare(query)?;
    search.finish(comparison, catalog, query)
}

/// Like [`add_meaning`], but runs the model while `refresh` brings the catalog up to date. The note becomes a remark.
pub fn add_meaning_during(
    history: &History,
    query: &mut Query,
    refresh: impl FnOnce() -> Result<Arc<Catalog>>,
) -> Result<Arc<Catalog>> {
    let mut search = MeaningSearch::new(history);
    if !search.applies_to(query) {
        return refresh();
    }
    let mut comparison = None;
    let catalog = std::thread::scope(|scope| {
        scope.spawn(|| comparison = search.compare(query));
        refresh()
    })?;
    let note = comparison.and_then(|comparison| search.finish(comparison, &catalog, query));
    query.remarks.extend(note);
    Ok(catalog)
}

/// Compares queries with the sessions. It loads the model for the first one.
pub struct MeaningSearch<'a> {
    history: &'a History,
    model: Option<LoadedModel>,
}

impl<'a> MeaningSearch<'a> {
    pub fn new(history: &'a History) -> Self {
        Self { history, model: None }
    }

    /// Returns `None` if search by meaning is off, or does not apply to the query. A failure becomes a note.
    pub fn compare(&mut self, query: &Query) -> Option<Comparison> {
        if !self.applies_to(query) {
            return None;
        }
        Some(match self.similarities(&query.subject) {
            Ok(similarities) => Comparison { similarities: similarities.into(), note: None },
            Err(error) => Comparison::failed(&error),
        })
    }

    fn applies_to(&self, query: &Query) -> bool {
        query.has_meaning() && !is_identifier(&query.subject) && super::is_on(&self.history.environment)
    }

    /// Puts the similarities into a command's query, and returns any note for the user.
    fn finish(&mut self, comparison: Comparison, catalog: &Catalog, query: &mut Query) -> Option<String> {
        query.similarities = comparison.similarities;
        comparison.note.or_else(|| self.catch_up(catalog).unwrap_or_else(|error| Some(format!("{error:#}"))))
    }

    /// Has new sessions embedded in the background. Returns a note if they are many.
    fn catch_up(&mut self, catalog: &Catalog) -> Result<Option<String>> {
        let history = self.history;
        let coverage = Coverage::of(history, catalog, &self.model()?.checksum)?;
        if !coverage.is_complete() {
            worker::start_worker(&history.environment)?;
        }
        let Coverage { done, total } = coverage;
        let is_partial = (done as f32) < total as f32 * MIN_SILENT_SHARE;
        Ok(is_partial.then(|| format!("only {done} of {total} sessions are ready for search by meaning so far")))
    }

    fn model(&mut self) -> Result<&LoadedModel> {
        match &mut self.model {
            Some(model) => Ok(model),
            unloaded => Ok(unloaded.insert(ModelSource::of(self.history)?.load(Workload::Queries)?)),
        }
    }

    fn similarities(&mut self, subject: &str) -> Result<Vec<Similarity>> {
        let folder = self.history.environment.cache_folder();
        let model = self.model()?;
        let query = model.encoder.encode(subject)?;
        let mut similarities = match VectorStore::open(&folder).and_then(|it| it.similarities(&model.checksum, &query))
        {
            // Every session is then embedded again.
            Err(error) if index::is_corruption(&error) => VectorStore::delete(&folder).map(|()| Vec::new())?,
            outcome => outcome?,
        };
        for similarity in &mut similarities {
            similarity.best = model.rescale(similarity.best);
            similarity.mean = model.rescale(similarity.mean);
        }
        Ok(similarities)
    }
}

/// Whether a query is one name from code, such as `parseConfig` or `cart.py`. The user wants that very name, and names
/// that look alike would only push it down.
fn is_identifier(subject: &str) -> bool {
    let has_code_mark = subject.chars().skip(1).any(|letter| letter.is_ascii_uppercase() || "_./:(".contains(letter));
    has_code_mark && !subject.contains(char::is_whitespace)
}
