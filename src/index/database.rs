//! The index file: creating it, opening it, and throwing it away.

use std::convert::Infallible;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::{Connection, ErrorCode, OpenFlags, Row};
use serde::Deserialize;

use crate::platform::files;

/// Raise the number whenever the schema, a stored struct, or what a reader or the redactor makes of a file changes.
/// With the version in the name, two releases that run side by side each keep their own index.
const FILE_NAME: &str = "index-v7.db";

/// The prose table's rowid is its session's, times this, plus the [`Field`](super::Field).
pub const PLACES: i64 = 8;

/// How long a connection waits for another process to finish writing.
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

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
    CREATE TABLE secrets (id INTEGER PRIMARY KEY, record INTEGER NOT NULL, found BLOB NOT NULL);
    CREATE VIRTUAL TABLE prose USING fts5 (words, content = '', contentless_delete = 1, tokenize = ascii);
    INSERT INTO prose (prose, rank) VALUES ('hashsize', 4000000), ('automerge', 16), ('crisismerge', 32);
    CREATE VIRTUAL TABLE prose_words USING fts5vocab (prose, row);
    CREATE TABLE segments (id INTEGER PRIMARY KEY, base INTEGER NOT NULL, bytes INTEGER NOT NULL, rows BLOB NOT NULL);
    CREATE TABLE blocks (segment INTEGER NOT NULL, last TEXT NOT NULL, block BLOB NOT NULL);
    CREATE INDEX blocks_in_order ON blocks (segment, last);
    CREATE TABLE counter AS SELECT 1 AS next_row;
    COMMIT;
    PRAGMA journal_mode = WAL;
";

pub fn path_in(folder: &Path) -> PathBuf {
    folder.join(FILE_NAME)
}

pub fn open(path: &Path) -> Result<Connection> {
    if !path.metadata().is_ok_and(|file| file.len() > 0) {
        create(path)?;
    }
    let database =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    database.busy_timeout(BUSY_TIMEOUT)?;
    // A killed process loses nothing without syncing. A power cut may damage the file, which is then rebuilt. Readers
    // matter too, since the last to close moves the log into the file.
    database.execute_batch("PRAGMA synchronous = OFF")?;
    Ok(database)
}

/// A page is seldom read twice, and reusing a few buffers is quicker than touching new memory for each.
pub fn open_to_read(path: &Path) -> Result<Connection> {
    let database = open(path)?;
    database.execute_batch("PRAGMA cache_size = 24")?;
    Ok(database)
}

/// Builds the file under another name, so that no process ever sees half a schema.
fn create(path: &Path) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    files::create_folder(folder)?;
    let lock = fs::File::open(folder)?;
    lock.lock()?;
    if !path.metadata().is_ok_and(|file| file.len() > 0) {
        discard(path)?;
        let draft = tempfile::NamedTempFile::with_prefix_in(files::DRAFT, folder)?;
        Connection::open(draft.path())?.execute_batch(SCHEMA)?;
        draft.persist(path)?;
    }
    Ok(())
}

pub fn discard(path: &Path) -> Result<()> {
    for path in [path.with_extension("db-wal"), path.with_extension("db-shm"), path.to_owned()] {
        match fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => removed.with_context(|| format!("cannot remove {}", path.display()))?,
        }
    }
    Ok(())
}

/// A failure of the index itself, as opposed to one of an agent's database.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the index {}{}", .0.display(), if is_full(.0) { ", on a disk that is full" } else { "" })]
pub struct IndexFault(pub PathBuf);

/// SQLite often calls that an I/O error.
fn is_full(path: &Path) -> bool {
    rustix::fs::statvfs(path.parent().unwrap_or(path)).is_ok_and(|disk| disk.f_bavail < 16)
}

/// A stored value does not have the shape of its struct.
pub type DecodeError = postcard::DeserializerError<postcard::UnexpectedEnd, Infallible>;

#[derive(Debug, thiserror::Error)]
#[error("a stored value is missing, or does not match its checksum")]
pub struct DamagedValue;

/// Whether starting over with an empty index would cure this error.
pub fn is_corruption(error: &anyhow::Error) -> bool {
    let damaged = |cause: &rusqlite::Error| match cause.sqlite_error_code() {
        // `Unknown` is SQLite's code for a missing table or column.
        Some(code) => matches!(code, ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown),
        None => true,
    };
    let mut causes = error.chain();
    error.is::<IndexFault>()
        && causes.any(|cause| {
            cause.is::<DecodeError>() || cause.is::<DamagedValue>() || cause.downcast_ref().is_some_and(damaged)
        })
}

/// A column that holds a struct. `None` if it is null.
pub fn decode<'a, T: Deserialize<'a>>(row: &'a Row, column: usize) -> Result<Option<T>> {
    let bytes = row.get_ref(column)?.as_blob_or_null().map_err(rusqlite::Error::from)?;
    Ok(bytes.map(postcard::from_bytes).transpose()?)
}

pub fn decode_required<'a, T: Deserialize<'a>>(row: &'a Row, column: usize) -> Result<T> {
    Ok(decode(row, column)?.ok_or(DamagedValue)?)
}
