//! Comparing a query with the embedded sessions.

use anyhow::Result;

use super::source::{LoadedModel, ModelSource};
use super::worker::Coverage;
use crate::features::history::History;
use crate::index::{self, Catalog, Similarity, VectorStore};
use crate::model::embedding::Workload;

/// A loaded model, which can answer any number of queries.
pub struct MeaningSearch<'a> {
    history: &'a History,
    model: LoadedModel,
}

impl<'a> MeaningSearch<'a> {
    pub fn load(history: &'a History) -> Result<Self> {
        Ok(Self { history, model: ModelSource::of(history)?.load(Workload::Queries)? })
    }

    pub fn similarities(&self, text: &str) -> Result<Vec<Similarity>> {
        let query = self.model.encoder.encode(text)?;
        let folder = self.history.environment.cache_folder();
        match VectorStore::open(&folder).and_then(|store| store.similarities(&self.model.checksum, &query)) {
            // Every session is then pending again.
            Err(error) if index::is_corruption(&error) => VectorStore::delete(&folder).map(|()| Vec::new()),
            outcome => outcome,
        }
    }

    pub fn coverage(&self, catalog: &Catalog) -> Result<Coverage> {
        Coverage::of(self.history, catalog, &self.model.checksum)
    }
}
