//! Tells which release's tables have the current copy of a session.
//!
//! OpenCode 2 copies the sessions of 1.x once, at its first start, and never looks at the old tables again. OpenCode 1.x
//! still runs on that database, so either copy may go on, and either set of tables may gain sessions.

use rusqlite::{Connection, OptionalExtension};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    OnlyV1,
    OnlyV2,
    /// The session was copied, and has not been used since.
    Both,
    NewerInV1,
    NewerInV2,
}

impl Placement {
    /// Returns `None` if the database does not have the session.
    pub fn of(database: &Connection, id: &str) -> rusqlite::Result<Option<Self>> {
        let updated_in = |table| {
            if !database.table_exists(None, table)? {
                return Ok(None);
            }
            let sql = format!("SELECT ifnull(time_updated, 0) FROM {table} WHERE id = ?");
            database.query_row(&sql, [id], |row| row.get::<_, i64>(0)).optional()
        };
        Ok(match (updated_in("session")?, updated_in("session_v2")?) {
            (None, None) => None,
            (Some(_), None) if Migration::of(database)?.is_deleted(database, id)? => None,
            (Some(_), None) => Some(Self::OnlyV1),
            (None, Some(_)) => Some(Self::OnlyV2),
            (Some(old), Some(new)) if old == new => Some(Self::Both),
            _ if has_later_message_in_v1(database, id)? => Some(Self::NewerInV1),
            _ => Some(Self::NewerInV2),
        })
    }

    /// Whether the session is to be read from the tables of OpenCode 2.
    pub fn is_v2(self) -> bool {
        !matches!(self, Self::OnlyV1 | Self::NewerInV1)
    }
}

/// The messages decide, because a session's own time also moves when it is only renamed.
fn has_later_message_in_v1(database: &Connection, id: &str) -> rusqlite::Result<bool> {
    let sql = "SELECT (SELECT ifnull(max(time_created), 0) FROM message WHERE session_id = ?1)
        > (SELECT ifnull(max(time_updated), 0) FROM session_message WHERE session_id = ?1)";
    database.query_row(sql, [id], |row| row.get(0))
}

/// The copying of all sessions of 1.x into the tables of OpenCode 2.
pub struct Migration {
    /// When it was completed, if it was.
    completed: Option<i64>,
}

impl Migration {
    pub fn of(database: &Connection) -> rusqlite::Result<Self> {
        if !database.column_exists(None, "kv", "time_updated")? {
            return Ok(Self { completed: None });
        }
        let sql = "SELECT time_updated FROM kv WHERE key = 'migration.v1-v2' AND value LIKE '%\"completed\"%'";
        Ok(Self { completed: database.query_row(sql, [], |row| row.get(0)).optional()? })
    }

    /// Whether a session that only the old tables have was deleted in OpenCode 2, which leaves those rows behind. That is
    /// so if nothing of it was written after the migration.
    pub fn is_deleted(&self, database: &Connection, id: &str) -> rusqlite::Result<bool> {
        let Some(completed) = self.completed else { return Ok(false) };
        let sql = "SELECT NOT EXISTS (SELECT 1 FROM session WHERE id = ?1 AND time_updated > ?2)
            AND NOT EXISTS (SELECT 1 FROM part WHERE session_id = ?1 AND time_updated > ?2)";
        database.query_row(sql, (id, completed), |row| row.get(0))
    }
}
