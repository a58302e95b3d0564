//! The index file: its schema, and how it is created, opened and deleted.
//!
//! | Table | Holds |
//! |---|---|
//! | `stores` | Each store, with a `stamp` of its contents when it was last indexed in full |
//! | `sources` | Each source of a store, with its `fingerprint` and the keys of the other sources that it `needs` |
//! | `sessions` | What the catalog loads: [`packed::PackedStats`] in `facts`, and a [`stored::ForkAdjustment`] in `settled` |
//! | `details` | What is read on demand: [`stored::Facets`], a [`stored::Timeline`] in `ledger`, and [`stored::ProseText`]s |
//! | `edits` | The [`IndexedEdit`](super::IndexedEdit)s of each session that has any |
//! | `secrets` | The cache of [`secrets::FoundSecrets`] |
//! | `lengths` | How many passages each session has |
//! | `segments`, `blocks` | The [inverted index](super::terms) of prose and of tool text |
//! | `pairs` | Each session's two [filters of word pairs](super::terms::pairs) |
//! | `counter` | The next unused row id for a session |
//!
//! Structs are stored in postcard's encoding, which has neither field names nor defaults. There are no migrations: a
//! new layout gets a new file name, and is built from the stores.

pub mod details;
pub mod errors;
#[cfg(test)]
mod layout_test;
pub mod leftovers;
mod lengths;
pub mod lock;
pub mod packed;
pub mod row_id;
pub mod secrets;
pub mod stored;
pub mod stores;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::{Connection, OpenFlags, Row};
use serde::Deserialize;

use self::errors::DamagedValue;
use crate::platform::files;

/// Raise the number whenever the schema, a stored struct, or what a reader or the redactor makes of a file changes.
/// With the version in the name, two releases that run side by side each keep their own index.
const FILE_NAME: &str = "index-v8.db";

/// The file names of every release's index start with this.
pub const FILE_PREFIX: &str = "index-v";

/// How long a connection waits for another process to finish writing.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

const SCHEMA: &str = "
    PRAGMA synchronous = OFF;
    PRAGMA page_size = 8192;
    BEGIN;
    CREATE TABLE stores (
        id INTEGER PRIMARY KEY, kind INTEGER NOT NULL, agent TEXT NOT NULL, root BLOB NOT NULL,
        configured INTEGER NOT NULL, stamp INTEGER, failures BLOB);
    CREATE TABLE sources (
        id INTEGER PRIMARY KEY, store INTEGER NOT NULL, key TEXT NOT NULL, fingerprint INTEGER, needs TEXT,
        source BLOB NOT NULL, trouble BLOB);
    CREATE TABLE sessions (
        id INTEGER PRIMARY KEY, store INTEGER NOT NULL, source INTEGER NOT NULL, part INTEGER NOT NULL,
        facts BLOB NOT NULL, settled BLOB, marks BLOB);
    CREATE INDEX sessions_of_source ON sessions (source);
    CREATE TABLE details (id INTEGER PRIMARY KEY, facets BLOB NOT NULL, ledger BLOB NOT NULL, passages BLOB NOT NULL);
    CREATE TABLE edits (id INTEGER PRIMARY KEY, edits BLOB NOT NULL);
    CREATE TABLE secrets (id INTEGER PRIMARY KEY, record INTEGER NOT NULL, found BLOB NOT NULL);
    CREATE TABLE lengths (id INTEGER PRIMARY KEY, passages INTEGER NOT NULL);
    CREATE TABLE pairs (id INTEGER PRIMARY KEY, prose BLOB NOT NULL, tools BLOB NOT NULL);
    CREATE TABLE segments (
        id INTEGER PRIMARY KEY, kind INTEGER NOT NULL, base INTEGER NOT NULL, bytes INTEGER NOT NULL,
        rows BLOB NOT NULL);
    CREATE TABLE blocks (segment INTEGER NOT NULL, last TEXT NOT NULL, block BLOB NOT NULL);
    CREATE INDEX blocks_in_order ON blocks (segment, last);
    CREATE TABLE counter AS SELECT 1 AS next_row;
    COMMIT;
    PRAGMA journal_mode = WAL;
";

pub fn path_in(folder: &Path) -> PathBuf {
    folder.join(FILE_NAME)
}

/// Opens the index, and creates it first if it is missing or empty.
pub fn open(path: &Path) -> Result<Connection> {
    open_with_schema(path, SCHEMA)
}

/// Like [`open`], for any database in the cache.
pub fn open_with_schema(path: &Path, schema: &str) -> Result<Connection> {
    if !has_contents(path) {
        create(path, schema)?;
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let database = Connection::open_with_flags(path, flags)?;
    database.busy_timeout(BUSY_TIMEOUT)?;
    // A killed process loses nothing without syncing. A power cut may damage the file, which is then rebuilt. Readers
    // need this setting too, since the last connection to close moves the write-ahead log into the file.
    database.execute_batch("PRAGMA synchronous = OFF")?;
    Ok(database)
}

/// Opens the index with a small page cache. A page is seldom read twice, and reusing a few buffers is faster than
/// touching new memory for each page.
pub fn open_to_read(path: &Path) -> Result<Connection> {
    let database = open(path)?;
    database.execute_batch("PRAGMA cache_size = 24")?;
    Ok(database)
}

fn has_contents(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.len() > 0)
}

/// Builds the file under another name and renames it, so that no process ever sees half a schema.
fn create(path: &Path, schema: &str) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    files::create_folder(folder)?;
    let lock = fs::File::open(folder)?;
    lock.lock()?;
    // Another process may have created the file while this one waited for the lock.
    if !has_contents(path) {
        delete(path)?;
        let draft = tempfile::NamedTempFile::with_prefix_in(files::DRAFT, folder)?;
        Connection::open(draft.path())?.execute_batch(schema)?;
        draft.persist(path)?;
    }
    Ok(())
}

/// Deletes the index file and SQLite's files beside it.
pub fn delete(path: &Path) -> Result<()> {
    for path in [path.with_extension("db-wal"), path.with_extension("db-shm"), path.to_owned()] {
        match fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => removed.with_context(|| format!("cannot remove {}", path.display()))?,
        }
    }
    Ok(())
}

/// Decodes a column that holds a struct. Returns `None` if the column is null.
pub fn decode<'a, T: Deserialize<'a>>(row: &'a Row, column: usize) -> Result<Option<T>> {
    let bytes = row.get_ref(column)?.as_blob_or_null().map_err(rusqlite::Error::from)?;
    Ok(bytes.map(postcard::from_bytes).transpose()?)
}

/// Decodes a column that holds a struct, and is null only in a damaged index.
pub fn decode_required<'a, T: Deserialize<'a>>(row: &'a Row, column: usize) -> Result<T> {
    Ok(decode(row, column)?.ok_or(DamagedValue)?)
}

/// Borrows the bytes of a column.
pub fn blob<'a>(row: &'a Row, column: usize) -> rusqlite::Result<&'a [u8]> {
    Ok(row.get_ref(column)?.as_blob()?)
}

/// Counts the indexed sessions, with sub-agents, records and duplicates.
pub fn count_sessions(database: &Connection) -> Result<usize> {
    let count: u32 = database.query_row("SELECT count(*) FROM sessions", [], |row| row.get(0))?;
    Ok(count as usize)
}
