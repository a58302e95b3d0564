//! Writing to the index, in batches.
//!
//! A source and its sessions change in one commit, and the source gets its fingerprint only once its terms are
//! written too. A store gets its stamp last of all. So a run that is killed leaves an incomplete index, which the next
//! run completes, and never a wrong one.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::{Connection, params};

use super::document::Document;
use super::forks;
use super::pipeline::{Job, JobOutput};
use crate::index::db::{self, leftovers};
use crate::index::terms;
use crate::index::{ReadDiagnostics, RowId, Table};
use crate::model::store::Store;

/// A connection that is always inside a write transaction. The caller must hold the [lock](db::lock).
pub struct Writer {
    database: Connection,
    /// How many sessions this writer has deleted in all.
    deleted: usize,
    /// The next row for a session. No row is used twice, since segments still name the sessions that are gone.
    next_row: Arc<AtomicI64>,
    /// For each reader thread, the sources whose terms it has not sent yet.
    unflushed: HashMap<usize, Vec<UnflushedSource>>,
}

struct UnflushedSource {
    row: RowId,
    fingerprint: u64,
}

/// A source as it was last read.
pub struct IndexedSource {
    pub row: RowId,
    /// The fingerprint is absent if the source has to be read again.
    pub fingerprint: Option<u64>,
    pub dependencies: Vec<String>,
}

impl Writer {
    pub fn open(path: &Path) -> Result<Self> {
        let database = db::open(path)?;
        leftovers::remove_beside(path, leftovers::GRACE_PERIOD);
        database.execute_batch("PRAGMA journal_size_limit = 0; BEGIN IMMEDIATE")?;
        let next_row = database.query_row("SELECT next_row FROM counter", [], |row| row.get(0))?;
        Ok(Self { database, deleted: 0, next_row: Arc::new(AtomicI64::new(next_row)), unflushed: HashMap::default() })
    }

    /// Returns the counter from which the reader threads take the rows of sessions.
    pub fn next_row(&self) -> Arc<AtomicI64> {
        Arc::clone(&self.next_row)
    }

    /// Empties the index in place, since other processes may have the file open.
    pub fn clear(&mut self) -> Result<()> {
        Ok(self.database.execute_batch(
            "DELETE FROM stores; DELETE FROM sources; DELETE FROM sessions; DELETE FROM details; DELETE FROM secrets;
             DELETE FROM lengths; DELETE FROM pairs; DELETE FROM segments; DELETE FROM blocks;
             DELETE FROM edits; COMMIT; VACUUM; BEGIN IMMEDIATE",
        )?)
    }

    /// Marks a store as unfinished, adding it if it is new, and returns its row.
    pub fn begin_store(
        &mut self,
        store: &dyn Store,
        row: Option<RowId>,
        failures: &[(PathBuf, String)],
    ) -> Result<RowId> {
        let failures: Vec<_> = failures.iter().map(|(path, cause)| (path.to_string_lossy(), cause)).collect();
        let id = store.id();
        let root = id.root.as_os_str().as_bytes();
        let values = params![row, id.kind as i64, id.agent, root, store.is_configured(), postcard::to_vec(&failures)?];
        self.database.execute("REPLACE INTO stores VALUES (?, ?, ?, ?, ?, NULL, ?)", values)?;
        Ok(RowId(self.database.last_insert_rowid()))
    }

    /// Records that the index has all that a store held when it had this stamp.
    pub fn finish_store(&mut self, row: RowId, stamp: u64) -> Result<()> {
        self.database.execute("UPDATE stores SET stamp = ? WHERE id = ?", params![stamp.cast_signed(), row])?;
        Ok(())
    }

    pub fn invalidate(&mut self, root: &Path, key: &str) -> Result<()> {
        self.database.execute("UPDATE stores SET stamp = NULL WHERE root = ?", [root.as_os_str().as_bytes()])?;
        self.database.execute("UPDATE sources SET fingerprint = NULL WHERE key = ?", [key])?;
        Ok(())
    }

    pub fn remove_store(&mut self, row: RowId) -> Result<()> {
        for source in self.indexed_sources(row)?.values() {
            self.remove_source(source.row)?;
        }
        self.database.execute("DELETE FROM stores WHERE id = ?", [row])?;
        Ok(())
    }

    /// Returns the sources of a store by their keys.
    pub fn indexed_sources(&self, store: RowId) -> Result<HashMap<String, IndexedSource>> {
        let mut query =
            self.database.prepare_cached("SELECT key, id, fingerprint, needs FROM sources WHERE store = ?")?;
        let sources = query.query_map([store], |row| {
            let dependencies = row.get_ref(3)?.as_str_or_null()?.unwrap_or_default();
            let source = IndexedSource {
                row: row.get(1)?,
                fingerprint: row.get::<_, Option<i64>>(2)?.map(i64::cast_unsigned),
                dependencies: dependencies.lines().map(str::to_owned).collect(),
            };
            Ok((row.get(0)?, source))
        })?;
        Ok(sources.collect::<rusqlite::Result<_>>()?)
    }

    pub fn remove_source(&mut self, row: RowId) -> Result<()> {
        self.remove_sessions(row)?;
        self.database.prepare_cached("DELETE FROM sources WHERE id = ?")?.execute([row])?;
        Ok(())
    }

    fn remove_sessions(&mut self, source: RowId) -> Result<()> {
        let mut query = self.database.prepare_cached("SELECT id FROM sessions WHERE source = ?")?;
        let rows: Vec<RowId> = query.query_map([source], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?;
        for row in rows {
            for table in ["sessions", "details", "edits", "secrets", "lengths", "pairs"] {
                self.database.prepare_cached(&format!("DELETE FROM {table} WHERE id = ?"))?.execute([row])?;
            }
            self.deleted += 1;
        }
        Ok(())
    }

    /// Replaces a source and its sessions. If the source could not be read, its sessions are left as they were.
    pub fn write(&mut self, job: &Job, output: &JobOutput, fingerprint: u64) -> Result<()> {
        if let Some(row) = job.source_row
            && output.diagnostics.error.is_none()
        {
            self.remove_sessions(row)?;
        }
        let source = self.write_source(job, output)?;
        for document in &output.documents {
            self.write_session(job.store_row, source, document)?;
        }
        for segment in &output.segments {
            terms::table::insert(&self.database, segment)?;
        }
        let unflushed = self.unflushed.entry(output.reader).or_default();
        if !output.should_retry {
            unflushed.push(UnflushedSource { row: source, fingerprint });
        }
        if output.is_flushed {
            let mut update = self.database.prepare_cached("UPDATE sources SET fingerprint = ? WHERE id = ?")?;
            for source in unflushed.drain(..) {
                update.execute(params![source.fingerprint.cast_signed(), source.row])?;
            }
        }
        Ok(())
    }

    /// Writes a source without its fingerprint, and returns its row.
    fn write_source(&self, job: &Job, output: &JobOutput) -> Result<RowId> {
        let dependencies = Some(output.dependencies.join("\n")).filter(|joined| !joined.is_empty());
        let is_clean = output.diagnostics == ReadDiagnostics::default();
        let diagnostics = if is_clean { None } else { Some(postcard::to_vec(&output.diagnostics)?) };
        let source = postcard::to_vec(job.source)?;
        let values = params![job.source_row, job.store_row, job.source.key, dependencies, source, diagnostics];
        self.database.prepare_cached("REPLACE INTO sources VALUES (?, ?, ?, NULL, ?, ?, ?)")?.execute(values)?;
        Ok(RowId(self.database.last_insert_rowid()))
    }

    fn write_session(&self, store: RowId, source: RowId, document: &Document) -> Result<()> {
        let row = document.row;
        let values = params![row, store, source, document.part as i64, document.stats.bytes(), document.marks];
        self.database.prepare_cached("INSERT INTO sessions VALUES (?, ?, ?, ?, ?, NULL, ?)")?.execute(values)?;
        let values = params![row, document.facets, document.timeline, document.passages];
        self.database.prepare_cached("INSERT INTO details VALUES (?, ?, ?, ?)")?.execute(values)?;
        if let Some(edits) = &document.edits {
            self.database.prepare_cached("INSERT INTO edits VALUES (?, ?)")?.execute(params![row, edits])?;
        }
        self.database.prepare_cached("INSERT INTO lengths VALUES (?, ?)")?.execute(params![row, document.length])?;
        let values = params![row, document.prose_pairs, document.tool_pairs];
        self.database.prepare_cached("INSERT INTO pairs VALUES (?, ?, ?)")?.execute(values)?;
        Ok(())
    }

    /// Commits, and begins the next batch.
    pub fn commit(&mut self) -> Result<()> {
        self.end_batch()?;
        Ok(self.database.execute_batch("COMMIT; BEGIN IMMEDIATE")?)
    }

    /// Does the work that needs the whole index, and commits the last batch.
    pub fn finish(mut self) -> Result<()> {
        self.end_batch()?;
        forks::detect(&self.database)?;
        // The words of a deleted session stay in their segment at first, and every search would step over them.
        let should_purge = self.has_deleted_much()?;
        for table in Table::ALL {
            terms::table::compact(&self.database, table, should_purge)?;
        }
        Ok(self.database.execute_batch("COMMIT")?)
    }

    fn has_deleted_much(&self) -> Result<bool> {
        const MIN_DELETED: usize = 100;
        Ok(self.deleted >= MIN_DELETED && self.deleted * 4 >= db::count_sessions(&self.database)?)
    }

    fn end_batch(&mut self) -> Result<()> {
        self.database.execute("UPDATE counter SET next_row = ?", [self.next_row.load(Ordering::Relaxed)])?;
        Ok(())
    }
}
