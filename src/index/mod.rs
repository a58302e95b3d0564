//! The index: a cache of every session in every store, kept in one SQLite file. Deleting it loses nothing.
//!
//! [`Index`] is the handle to that file. Each submodule adds the methods for its own job:
//!
//! - `db/` has the schema, the structs that are stored in it, and the queries that read them back.
//! - `ingest/` writes. [`Index::refresh`] scans each [`Store`](crate::model::store::Store), compares its sources
//!   (usually one for each transcript file) with those in the index, and reads the changed ones again.
//! - `catalog/` loads one [`Entry`] for each session into memory, as the [`Catalog`]. Lists and filters work on that.
//! - `edits/` keeps a hash of each line that a session wrote to a file.
//! - `terms/` is the inverted index, which says where each word occurs.
//!
//! There are two kinds of text, which [`Table`] names. *Prose* is titles, summaries and the text of turns. It is indexed
//! by [`Passage`], and a copy is kept for snippets. *Tool text* is far larger, so only each session's distinct words are
//! kept, and a search reads the transcript itself to check a phrase.
//!
//! A session has two numbers. Its [`RowId`] names its rows in the database, and changes whenever it is read again. Its
//! [`Position`] is its offset in one catalog, and means nothing in another.

mod catalog;
mod db;
mod edits;
mod ingest;
mod passages;
mod terms;
mod vectors;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use rusqlite::Connection;

pub use self::catalog::Catalog;
pub use self::catalog::entry::{Entry, RecordEntry};
pub use self::catalog::lookup::LookupError;
pub use self::catalog::position::Position;
pub use self::catalog::startup::StartupSnapshot;
pub use self::db::errors::is_corruption;
pub use self::db::packed::Workspace;
pub use self::db::row_id::RowId;
pub use self::db::secrets::FoundSecrets;
pub use self::db::stored::{CallEntry, Facets, Field, ProseText, ReadDiagnostics, SessionStats, SkillEntry, Timeline};
pub use self::db::stores::StoreReport;
pub use self::edits::{EditKind, HashedLine, IndexedEdit, is_layout, line_hash};
pub use self::ingest::{Freshness, Progress, Refresh};
pub use self::passages::{Passage, cut_passages};
pub use self::terms::{Posting, Table};
pub use self::vectors::{EmbeddedPassage, Similarity, TextDigest, VectorStore};

use self::catalog::startup;
use self::db::errors::IndexFault;
use crate::agents::Registry;
use crate::model::pricing::Prices;
use crate::platform::environment::Environment;
use crate::storage::annotations::AnnotationStore;
use crate::storage::folders::Folders;

/// A handle to the index file. It can be shared between threads.
pub struct Index {
    path: PathBuf,
    /// The connection for reading, which is opened on first use. A refresh writes through one of its own.
    connection: Mutex<Option<Connection>>,
    cached: Mutex<Option<CachedCatalog>>,
}

struct CachedCatalog {
    /// The [revision](Index::revision) at which the catalog was loaded.
    revision: i64,
    /// The revision of what is remembered of folders, which decides how sessions are grouped into projects.
    folders_revision: u64,
    annotations_revision: u64,
    catalog: Arc<Catalog>,
}

impl Index {
    /// Returns the index in this folder. The file is opened, or created, on first use.
    pub fn at(folder: &Path) -> Self {
        Self { path: db::path_in(folder), connection: Mutex::new(None), cached: Mutex::new(None) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Runs `work` on the shared connection, and marks any error as an [`IndexFault`].
    fn with_connection<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = match &mut *connection {
            Some(open) => work(open),
            closed => db::open_to_read(&self.path).and_then(|open| work(closed.insert(open))),
        };
        outcome.with_context(|| IndexFault(self.path.clone()))
    }

    /// Deletes the file, so that the next refresh builds it again. Call this after an error that [`is_corruption`].
    pub fn discard(&self) -> Result<()> {
        let mut cached = self.cached.lock().unwrap_or_else(PoisonError::into_inner);
        *cached = None;
        *self.connection.lock().unwrap_or_else(PoisonError::into_inner) = None;
        db::delete(&self.path)
    }

    /// Returns a number that changes with every commit.
    pub fn revision(&self) -> Result<i64> {
        self.with_connection(|database| Ok(database.query_row("PRAGMA data_version", [], |row| row.get(0))?))
    }

    /// Returns the current catalog. It is cached until the next commit, so every call must pass the same
    /// arguments.
    pub fn catalog(
        &self,
        agents: Registry,
        prices: &Prices,
        environment: &Environment,
        annotations: &AnnotationStore,
    ) -> Result<Arc<Catalog>> {
        let mut cached = self.cached.lock().unwrap_or_else(PoisonError::into_inner);
        let revision = self.revision()?;
        let annotations_revision = annotations.revision();
        if let Some(cached) = &*cached
            && cached.revision == revision
            && cached.annotations_revision == annotations_revision
            && cached.folders_revision == Folders::revision(environment)
        {
            return Ok(Arc::clone(&cached.catalog));
        }
        let mut catalog = self.with_connection(|database| Catalog::load(database, agents, prices, environment))?;
        catalog.annotate(&annotations.load());
        let catalog = Arc::new(catalog);
        let folders_revision = Folders::revision(environment);
        // The snapshot only makes the browser start sooner, so a failure to save it is ignored.
        let _ = startup::save(&startup::path_beside(&self.path), &catalog);
        if let Some(outdated) = cached.replace(CachedCatalog {
            revision,
            folders_revision,
            annotations_revision,
            catalog: Arc::clone(&catalog),
        }) {
            // Freeing a large catalog takes a third as long as loading it, so another thread does that.
            rayon::spawn(|| drop(outdated));
        }
        Ok(catalog)
    }

    /// Returns the top of the session list without opening the database, if a catalog has ever been loaded.
    pub fn startup_snapshot(&self, agents: Registry, annotations: &AnnotationStore) -> Option<StartupSnapshot> {
        let mut snapshot = startup::load(&startup::path_beside(&self.path), agents)?;
        snapshot.catalog.annotate(&annotations.load());
        Some(snapshot)
    }
}
