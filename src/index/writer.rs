//! Writing to the index, in batches. A source and its sessions change in one commit, and it counts as read only once its
//! tool words are in too. So a run that is killed leaves a smaller index, never a wrong one.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::{Connection, params};

use super::database::{self, PLACES};
use super::pipeline::{Job, Reading};
use super::{Field, ReadDiagnostics, forks, leftovers, segments};
use crate::model::store::Store;

pub struct Writer {
    database: Connection,
    /// Sessions whose text is still to be deleted. FTS5 flushes whenever rowids go down, so this waits for the commit.
    replaced: Vec<i64>,
    /// How many of those there have been in all.
    deleted: usize,
    /// The next row for a session. None is used twice, since segments still name those that are gone.
    rows: Arc<AtomicI64>,
    /// For each reader, the fingerprints and rows of the sources whose tool words it still holds.
    unsealed: HashMap<usize, Vec<(i64, i64)>>,
}

/// A source as it was last read.
pub struct KnownSource {
    pub row: i64,
    /// Absent if it has to be read again.
    pub fingerprint: Option<u64>,
    pub needs: Vec<String>,
}

impl Writer {
    pub fn open(path: &Path) -> Result<Self> {
        let database = database::open(path)?;
        leftovers::remove_beside(path, leftovers::WEEK);
        database.execute_batch("PRAGMA journal_size_limit = 0; BEGIN IMMEDIATE")?;
        let rows = Arc::new(AtomicI64::new(database.query_row("SELECT next_row FROM counter", [], |row| row.get(0))?));
        Ok(Self { database, replaced: Vec::new(), deleted: 0, rows, unsealed: HashMap::default() })
    }

    pub fn rows(&self) -> Arc<AtomicI64> {
        Arc::clone(&self.rows)
    }

    /// Empties the index in place, since other processes may have it open.
    pub fn clear(&mut self) -> Result<()> {
        Ok(self.database.execute_batch(
            "DELETE FROM stores; DELETE FROM sources; DELETE FROM sessions; DELETE FROM details; DELETE FROM secrets;
             INSERT INTO prose (prose) VALUES ('delete-all'); DELETE FROM segments; DELETE FROM blocks;
             COMMIT; VACUUM; BEGIN IMMEDIATE",
        )?)
    }

    /// Marks a store as unfinished, adding it if it is new, and returns its row.
    pub fn begin_store(&mut self, store: &dyn Store, row: Option<i64>, failures: &[(PathBuf, String)]) -> Result<i64> {
        let failures: Vec<_> = failures.iter().map(|(path, cause)| (path.to_string_lossy(), cause)).collect();
        let id = store.id();
        let root = id.root.as_os_str().as_bytes();
        let values = params![row, id.kind as i64, id.agent, root, store.is_configured(), postcard::to_vec(&failures)?];
        self.database.execute("REPLACE INTO stores VALUES (?, ?, ?, ?, ?, NULL, ?)", values)?;
        Ok(self.database.last_insert_rowid())
    }

    pub fn finish_store(&mut self, row: i64, stamp: u64) -> Result<()> {
        self.database.execute("UPDATE stores SET stamp = ? WHERE id = ?", [stamp as i64, row])?;
        Ok(())
    }

    pub fn invalidate(&mut self, root: &Path, key: &str) -> Result<()> {
        self.database.execute("UPDATE stores SET stamp = NULL WHERE root = ?", [root.as_os_str().as_bytes()])?;
        self.database.execute("UPDATE sources SET fingerprint = NULL WHERE key = ?", [key])?;
        Ok(())
    }

    pub fn remove_store(&mut self, row: i64) -> Result<()> {
        self.known_sources(row)?.values().try_for_each(|source| self.remove_source(source.row))?;
        self.database.execute("DELETE FROM stores WHERE id = ?", [row])?;
        Ok(())
    }

    pub fn known_sources(&self, store: i64) -> Result<HashMap<String, KnownSource>> {
        let mut query =
            self.database.prepare_cached("SELECT key, id, fingerprint, needs FROM sources WHERE store = ?")?;
        let sources = query.query_map([store], |row| {
            let needs = row.get_ref(3)?.as_str_or_null()?.unwrap_or_default().lines().map(str::to_owned).collect();
            let fingerprint = row.get::<_, Option<i64>>(2)?.map(|fingerprint| fingerprint as u64);
            Ok((row.get(0)?, KnownSource { row: row.get(1)?, fingerprint, needs }))
        })?;
        Ok(sources.collect::<rusqlite::Result<_>>()?)
    }

    pub fn remove_source(&mut self, row: i64) -> Result<()> {
        self.remove_sessions(row)?;
        self.database.prepare_cached("DELETE FROM sources WHERE id = ?")?.execute([row])?;
        Ok(())
    }

    fn remove_sessions(&mut self, source: i64) -> Result<()> {
        let mut query = self.database.prepare_cached("SELECT id FROM sessions WHERE source = ?")?;
        for row in query.query_map([source], |row| row.get(0))?.collect::<rusqlite::Result<Vec<i64>>>()? {
            self.database.prepare_cached("DELETE FROM sessions WHERE id = ?")?.execute([row])?;
            self.replaced.push(row);
        }
        Ok(())
    }

    /// A reading that failed leaves the source's sessions as they were.
    pub fn write(&mut self, job: &Job, reading: &Reading, fingerprint: u64) -> Result<()> {
        if let Some(row) = job.known.filter(|_| reading.trouble.error.is_none()) {
            self.remove_sessions(row)?;
        }
        let database = &self.database;
        let needs = Some(reading.needs.join("\n")).filter(|needs| !needs.is_empty());
        let trouble =
            (reading.trouble != ReadDiagnostics::default()).then(|| postcard::to_vec(&reading.trouble)).transpose()?;
        let values = params![job.known, job.store_row, job.source.key, needs, postcard::to_vec(job.source)?, trouble];
        database.prepare_cached("REPLACE INTO sources VALUES (?, ?, ?, NULL, ?, ?, ?)")?.execute(values)?;
        let source = database.last_insert_rowid();
        for document in &reading.documents {
            let row = document.row;
            let values =
                params![row, job.store_row, source, document.part as i64, document.stats.bytes(), document.marks];
            database.prepare_cached("INSERT INTO sessions VALUES (?, ?, ?, ?, ?, NULL, ?)")?.execute(values)?;
            let values = params![row, document.facets, document.timeline, document.passages];
            database.prepare_cached("INSERT INTO details VALUES (?, ?, ?, ?)")?.execute(values)?;
            let mut insert = database.prepare_cached("INSERT INTO prose (rowid, words) VALUES (?, ?)")?;
            for (place, words) in Field::ALL.iter().zip(&document.prose).filter(|(_, words)| !words.is_empty()) {
                insert.execute(params![row * PLACES + *place as i64, words])?;
            }
        }
        reading.segments.iter().try_for_each(|segment| segment.write(database))?;
        let unsealed = self.unsealed.entry(reading.reader).or_default();
        unsealed.extend((!reading.retry).then_some((fingerprint as i64, source)));
        if reading.sealed {
            let mut update = database.prepare_cached("UPDATE sources SET fingerprint = ? WHERE id = ?")?;
            unsealed.drain(..).try_for_each(|values| update.execute(values).map(drop))?;
        }
        Ok(())
    }

    /// Commits, and begins the next batch.
    pub fn commit(&mut self) -> Result<()> {
        self.end_batch()?;
        Ok(self.database.execute_batch("COMMIT; BEGIN IMMEDIATE")?)
    }

    pub fn finish(mut self) -> Result<()> {
        self.end_batch()?;
        let clears = self.has_deleted_much()?;
        if clears {
            self.database.execute("INSERT INTO prose (prose) VALUES ('optimize')", [])?;
        }
        forks::settle(&self.database)?;
        segments::tidy(&self.database, clears)?;
        Ok(self.database.execute_batch("COMMIT")?)
    }

    /// What is deleted is at first only marked. Every search would step over it, and a later write stall to clear it.
    fn has_deleted_much(&self) -> Result<bool> {
        const MANY: usize = 100;
        let left = || self.database.query_row("SELECT count(*) FROM sessions", [], |row| row.get::<_, u32>(0));
        Ok(self.deleted >= MANY && self.deleted * 4 >= left()? as usize)
    }

    fn end_batch(&mut self) -> Result<()> {
        self.database.execute("UPDATE counter SET next_row = ?", [self.rows.load(Ordering::Relaxed)])?;
        self.replaced.sort_unstable();
        self.deleted += self.replaced.len();
        for row in self.replaced.drain(..) {
            self.database.prepare_cached("DELETE FROM details WHERE id = ?")?.execute([row])?;
            self.database.prepare_cached("DELETE FROM secrets WHERE id = ?")?.execute([row])?;
            let mut delete = self.database.prepare_cached("DELETE FROM prose WHERE rowid = ?")?;
            Field::ALL.iter().try_for_each(|place| delete.execute([row * PLACES + *place as i64]).map(drop))?;
        }
        Ok(())
    }
}
