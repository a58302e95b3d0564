//! Search by meaning. It is off until the user turns it on, and then runs on this machine alone.
//!
//! [`turn_on`] downloads a sentence model (`source`, `hub`). [`embed`] gives each session's passages a vector
//! (`passages` chooses which), usually in a process of its own that [`start_worker`] starts. [`MeaningSearch`] compares
//! a query with those vectors, and `search` mixes the result into its ranking.

mod embed;
mod hub;
mod passages;
mod query;
mod source;
mod worker;

use std::path::PathBuf;

use anyhow::{Context, Result};

pub use self::embed::{EmbedProgress, embed, remove_forgotten};
pub use self::query::{Comparison, MeaningSearch, add_meaning, add_meaning_during};
pub use self::source::ModelSource;
pub use self::worker::{Coverage, is_embedding, start_worker};

use crate::features::history::History;
use crate::index::VectorStore;
use crate::model::embedding::Workload;
use crate::platform::environment::Environment;
use crate::platform::files;

/// Search by meaning is on for as long as this file exists.
fn switch_file(environment: &Environment) -> PathBuf {
    environment.data_folder().join("semantic.json")
}

pub fn is_on(environment: &Environment) -> bool {
    switch_file(environment).exists()
}

/// Downloads the model if that is needed, and turns search by meaning on once the model is seen to work. The callbacks
/// are those of [`ModelSource::download`].
pub fn turn_on(history: &History, announce: impl FnOnce(&str), progress: impl FnMut(u64, u64)) -> Result<()> {
    let source = ModelSource::of(history)?;
    source.download(announce, progress)?;
    source.load(Workload::Queries)?;
    files::replace(&switch_file(&history.environment), b"{\"format_version\": 1}\n")
}

/// Turns search by meaning off, and deletes the vectors and the downloaded models.
pub fn turn_off(environment: &Environment) -> Result<()> {
    if is_on(environment) {
        let path = switch_file(environment);
        std::fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    // A running worker notices that the switch is gone, and ends.
    let _lock = worker::lock(environment, &mut || true)?;
    VectorStore::delete(&environment.cache_folder())?;
    source::remove_folder(&source::downloads_folder(environment))
}
