//! The errors of the index, and which of them mean that the file has to be rebuilt.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

/// The context that marks an error as coming from the index, and not from an agent's own database.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the index {}{}", .0.display(), if is_disk_full(.0) { ", on a disk that is full" } else { "" })]
pub struct IndexFault(pub PathBuf);

/// SQLite often reports a full disk as a plain I/O error, so this asks the file system.
fn is_disk_full(path: &Path) -> bool {
    rustix::fs::statvfs(path.parent().unwrap_or(path)).is_ok_and(|disk| disk.f_bavail < 16)
}

/// A stored value does not have the shape of its struct.
pub type DecodeError = postcard::DeserializerError<postcard::UnexpectedEnd, Infallible>;

#[derive(Debug, thiserror::Error)]
#[error("a stored value is missing, or does not match its checksum")]
pub struct DamagedValue;

/// Whether the index file is damaged, so that starting over with an empty one would cure this error.
///
/// A mistake in a query, a busy database and a full disk are not corruption. Rebuilding would not help with them.
pub fn is_corruption(error: &anyhow::Error) -> bool {
    error.is::<IndexFault>()
        && error.chain().any(|cause| {
            cause.is::<DecodeError>() || cause.is::<DamagedValue>() || cause.downcast_ref().is_some_and(shows_damage)
        })
}

fn shows_damage(error: &rusqlite::Error) -> bool {
    use rusqlite::Error;
    match error {
        Error::SqliteFailure(failure, message) => match failure.code {
            ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase => true,
            // SQLite has one code for a broken schema and for a wrong query, so only the message tells them apart.
            ErrorCode::Unknown => message.as_deref().is_some_and(names_broken_schema),
            _ => false,
        },
        // This variant comes from preparing a statement.
        Error::SqlInputError { msg, .. } => msg.starts_with("no such column") || names_broken_schema(msg),
        // A column holds a value that the writer never stores there.
        Error::InvalidColumnType(..)
        | Error::FromSqlConversionFailure(..)
        | Error::IntegralValueOutOfRange(..)
        | Error::Utf8Error(..) => true,
        // The queries that require a row ask only for one that is always written.
        Error::QueryReturnedNoRows => true,
        _ => false,
    }
}

fn names_broken_schema(message: &str) -> bool {
    const SIGNS: [&str; 4] = ["no such table", "has no column named", "columns but", "unsupported file format"];
    SIGNS.iter().any(|sign| message.contains(sign))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::index::{Index, RowId, Table};

    /// Runs `sql` on a new index, and returns whether the error that `read` then meets counts as corruption.
    fn counts_as_corruption<T>(sql: &str, read: impl FnOnce(&Index) -> anyhow::Result<T>) -> bool {
        let folder = tempfile::tempdir().unwrap();
        let index = Index::at(folder.path());
        index.with_connection(|database| Ok(database.execute_batch(sql)?)).unwrap();
        is_corruption(&read(&index).err().expect("the read should fail"))
    }

    #[test]
    fn a_missing_table_or_column_is_corruption() {
        assert!(counts_as_corruption("DROP TABLE stores", Index::store_reports));
        assert!(counts_as_corruption("ALTER TABLE stores DROP COLUMN failures", Index::store_reports));
        assert!(counts_as_corruption("DROP TABLE segments", |index| index.for_each_word(
            Table::Prose,
            "cart",
            false,
            |_, _| ()
        )));
    }

    #[test]
    fn an_undecodable_value_is_corruption() {
        for passages in ["x'ff'", "7"] {
            let sql = format!("INSERT INTO details VALUES (1, x'', x'', {passages})");
            assert!(counts_as_corruption(&sql, |index| index.passages(RowId(1), |_| ())), "{passages}");
        }
    }

    #[test]
    fn a_mistake_in_a_query_is_not_corruption() {
        for sql in ["SELEC 1", "DELETE FROM stores WHERE id = ?"] {
            let run = |index: &Index| index.with_connection(|database| Ok(database.execute(sql, [])?));
            assert!(!counts_as_corruption("", run), "{sql}");
        }
    }
}
