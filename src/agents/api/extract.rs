//! Copies one session out of an agent's database.
//!
//! The copy is a small SQLite database with the same table and column names, so the agent's usual reader can read it.
//! It holds only what the adapter's queries select. That keeps out other sessions, and the logins that several agents
//! store beside their sessions.

use std::path::Path;

use anyhow::{Context, Result};
use rusqlite::{Connection, params_from_iter};

use crate::agents::support::sqlite;

/// The rows of one table that belong to a session.
#[derive(Debug)]
pub struct TableRows {
    /// The table's name.
    pub table: &'static str,
    /// A `SELECT` of those rows. If it has the parameter `?1`, that is the key of the source.
    pub query: &'static str,
    /// The column by which the reader looks up rows one at a time, if it does.
    pub lookup_column: Option<&'static str>,
}

/// The part of a database that belongs to one source.
#[derive(Debug)]
pub struct Extract {
    /// The database's path below the store's root. If the store is the database itself, this is its file name.
    pub path: String,
    /// A table that the database lacks is skipped, so one list can cover all the layouts that an agent has had.
    pub tables: &'static [TableRows],
}

impl Extract {
    /// Writes the rows of the source `key` from the database at `original` to a new database at `copy`.
    /// The same rows always give the same bytes.
    pub(crate) fn write(&self, original: &Path, key: &str, copy: &Path) -> Result<()> {
        let write = || -> rusqlite::Result<()> {
            let original = sqlite::open(original)?;
            let copy = Connection::open(copy)?;
            // The file is temporary, so it needs no protection against a crash.
            copy.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")?;
            for rows in self.tables {
                if original.table_exists(None, rows.table)? {
                    rows.copy(&original, key, &copy)?;
                }
            }
            copy.execute_batch("COMMIT")
        };
        write().with_context(|| format!("cannot copy the session {key} out of {}", original.display()))
    }
}

impl TableRows {
    fn copy(&self, original: &Connection, key: &str, copy: &Connection) -> rusqlite::Result<()> {
        let table = self.table;
        let mut select = original.prepare(self.query)?;
        let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
        let columns: Vec<String> = select.column_names().map(quoted).collect();
        copy.execute(&format!("CREATE TABLE {table} ({})", columns.join(", ")), [])?;
        if let Some(column) = self.lookup_column {
            copy.execute(&format!("CREATE INDEX {table}_lookup ON {table} ({column})"), [])?;
        }
        let mut insert =
            copy.prepare(&format!("INSERT INTO {table} VALUES ({})", vec!["?"; columns.len()].join(", ")))?;
        let mut rows = if select.parameter_count() == 0 { select.query([])? } else { select.query([key])? };
        while let Some(row) = rows.next()? {
            let values = (0..columns.len()).map(|column| row.get_ref(column));
            insert.execute(params_from_iter(values.collect::<rusqlite::Result<Vec<_>>>()?))?;
        }
        Ok(())
    }
}
