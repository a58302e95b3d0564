//! Reads a SQLite database that an agent may be writing to.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, Row};

use crate::agents::Stamp;

/// How long to wait for a writer. With a write-ahead log that is rare, and the next run tries again.
const TIMEOUT: Duration = Duration::from_millis(1500);

fn wal_path(path: &Path) -> std::path::PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push("-wal");
    name.into()
}

/// Returns the stamp of a database together with its write-ahead log, or `None` if there is no database at `path`.
pub fn stamp(path: &Path) -> Option<Stamp> {
    let mut stamp = Stamp::of(&path.metadata().ok().filter(|file| file.is_file())?);
    // Merely reading leaves an empty log behind. As root it also resets the log's owner, and so its change time.
    if let Some(log) = wal_path(path).metadata().ok().filter(|log| log.len() > 0) {
        stamp.add((log.len(), log.modified().ok()));
        stamp.modified = stamp.modified.max(log.mtime());
    }
    Some(stamp)
}

/// Opens the database inside a transaction, so that all that is read belongs together.
pub fn open(path: &Path) -> rusqlite::Result<Connection> {
    let begin = |name: &Path, flags| {
        let database = Connection::open_with_flags(name, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        database.busy_timeout(TIMEOUT)?;
        database.execute_batch("BEGIN")?;
        database.query_row("SELECT count(*) FROM sqlite_master", [], |_| Ok(()))?;
        Ok(database)
    };
    begin(path, OpenFlags::SQLITE_OPEN_READ_ONLY).or_else(|error: rusqlite::Error| {
        // A read-only folder has no room for the shared-memory file. Doing without would hide what is in a log.
        if wal_path(path).exists() || error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy) {
            return Err(error);
        }
        let escaped = path.to_string_lossy().replace('%', "%25").replace('?', "%3f").replace('#', "%23");
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        begin(Path::new(&format!("file:{escaped}?immutable=1")), flags)
    })
}

/// Returns the bytes of a text or blob column. A value of any other type counts as empty.
pub fn bytes<'a>(row: &'a Row, column: usize) -> rusqlite::Result<&'a [u8]> {
    Ok(row.get_ref(column)?.as_bytes().unwrap_or_default())
}

/// Whether a failure is only that the agent holds a lock.
pub fn is_busy(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code);
    code == Some(rusqlite::ErrorCode::DatabaseBusy)
}

/// Whether a failure means that the file is not a valid database, so that trying again will not help.
pub fn is_corrupt(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code);
    matches!(code, Some(rusqlite::ErrorCode::NotADatabase | rusqlite::ErrorCode::DatabaseCorrupt))
}
