//! The vectors of passages, for search by meaning. They have a SQLite file of their own, because they take minutes to
//! compute and so have to outlive a rebuild of the index.
//!
//! | Table | Holds |
//! |---|---|
//! | `model` | The checksum of the model that made the vectors |
//! | `vectors` | One vector for each distinct text, under that text's digest |
//! | `sessions` | Each session's list of [`EmbeddedPassage`]s, and once all of them have a vector, its [`stamp`] |

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior, params};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::db::errors::IndexFault;
use super::{Catalog, Entry, db};
use crate::model::embedding::Vector;
use crate::model::session::{SessionId, digest};

/// Raise the number whenever the schema or the form of a vector changes.
const FILE_NAME: &str = "vectors-v1.db";

const SCHEMA: &str = "
    PRAGMA page_size = 16384;
    BEGIN;
    CREATE TABLE model (checksum TEXT NOT NULL);
    CREATE TABLE vectors (digest INTEGER PRIMARY KEY, vector BLOB NOT NULL);
    CREATE TABLE sessions (id BLOB PRIMARY KEY, stamp INTEGER, passages BLOB NOT NULL);
    COMMIT;
    PRAGMA journal_mode = WAL;
";

/// Identifies a text, in every build of the program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TextDigest(i64);

impl TextDigest {
    pub fn of(text: &str) -> Self {
        Self(xxh3_64(text.as_bytes()).cast_signed())
    }
}

/// A passage that has been chosen for embedding.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct EmbeddedPassage {
    /// Whether it is in the session's record, and not in the session itself.
    pub in_record: bool,
    /// Its position among the passages of that row.
    pub number: usize,
    pub digest: TextDigest,
}

/// How close one session is to a query. It stays valid when the catalog changes.
#[derive(Debug, Clone, Copy)]
pub struct Similarity {
    pub session: SessionId,
    /// The passage that is closest.
    pub passage: EmbeddedPassage,
    /// The cosine of that passage.
    pub best: f32,
    /// The mean cosine of the session's passages.
    pub mean: f32,
}

pub struct VectorStore {
    path: PathBuf,
    database: Connection,
}

impl VectorStore {
    pub fn path_in(folder: &Path) -> PathBuf {
        folder.join(FILE_NAME)
    }

    /// Opens the store in this folder, and creates it if it is missing.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = Self::path_in(folder);
        let open = || -> Result<Connection> {
            let database = db::open_with_schema(&path, SCHEMA)?;
            // A deleted vector is overwritten, so that nothing of a forgotten session stays in the file.
            database.execute_batch("PRAGMA secure_delete = ON; PRAGMA cache_size = 24")?;
            Ok(database)
        };
        let database = open().with_context(|| IndexFault(path.clone()))?;
        Ok(Self { path, database })
    }

    pub fn delete(folder: &Path) -> Result<()> {
        db::delete(&Self::path_in(folder))
    }

    /// Opens the file whose lock lets one process embed at a time.
    pub fn lock_file(folder: &Path) -> Result<File> {
        db::lock::open(&Self::path_in(folder))
    }

    fn in_transaction<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        let run = || -> Result<T> {
            let transaction = Transaction::new_unchecked(&self.database, behavior)?;
            let outcome = work(&transaction)?;
            transaction.commit()?;
            Ok(outcome)
        };
        run().with_context(|| IndexFault(self.path.clone()))
    }

    fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.in_transaction(TransactionBehavior::Deferred, work)
    }

    fn write(&self, work: impl FnOnce(&Connection) -> Result<()>) -> Result<()> {
        self.in_transaction(TransactionBehavior::Immediate, work)
    }

    /// Empties the store, unless its vectors were made by the model with this checksum.
    pub fn use_model(&self, checksum: &str) -> Result<()> {
        self.write(|database| {
            if !has_model(database, checksum)? {
                database.execute_batch("DELETE FROM model; DELETE FROM vectors; DELETE FROM sessions")?;
                database.execute("INSERT INTO model VALUES (?)", [checksum])?;
            }
            Ok(())
        })
    }

    /// Returns the sessions that this model has not embedded as they are now, newest first.
    pub fn pending<'a>(&self, catalog: &'a Catalog, checksum: &str) -> Result<Vec<&'a Entry>> {
        let stamps: HashSet<i64> = self.read(|database| {
            let sql = "SELECT stamp FROM sessions, model WHERE stamp NOT NULL AND checksum = ?";
            Ok(database.prepare(sql)?.query_map([checksum], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
        })?;
        Ok(catalog.iter().filter(|entry| !stamps.contains(&stamp(entry))).collect())
    }

    /// Replaces the list of a session's passages. The session is pending until [`finish`](Self::finish) is called.
    pub fn begin(&self, entry: &Entry, passages: &[EmbeddedPassage]) -> Result<()> {
        let values = params![postcard::to_vec(&entry.id)?, postcard::to_vec(passages)?];
        self.write(|database| Ok(database.execute("REPLACE INTO sessions VALUES (?, NULL, ?)", values).map(drop)?))
    }

    pub fn has_vector(&self, digest: TextDigest) -> Result<bool> {
        self.read(|database| {
            Ok(database.prepare_cached("SELECT 1 FROM vectors WHERE digest = ?")?.exists([digest.0])?)
        })
    }

    pub fn add_vectors(&self, vectors: impl IntoIterator<Item = (TextDigest, Vector)>) -> Result<()> {
        self.write(|database| {
            let mut insert = database.prepare_cached("REPLACE INTO vectors VALUES (?, ?)")?;
            for (digest, vector) in vectors {
                insert.execute(params![digest.0, vector.as_bytes()])?;
            }
            Ok(())
        })
    }

    pub fn finish(&self, entry: &Entry) -> Result<()> {
        let values = params![stamp(entry), postcard::to_vec(&entry.id)?];
        self.write(|database| Ok(database.execute("UPDATE sessions SET stamp = ? WHERE id = ?", values).map(drop)?))
    }

    /// Removes the sessions that `keep` rejects, and overwrites every vector that no session uses any more.
    pub fn retain(&self, keep: impl Fn(SessionId) -> bool) -> Result<()> {
        self.write(|database| {
            let mut used = HashSet::default();
            let mut rejected = Vec::new();
            for_each_session(database, |id, passages| {
                if keep(id) {
                    used.extend(passages.iter().map(|passage| passage.digest));
                } else {
                    rejected.push(id);
                }
            })?;
            for id in rejected {
                database.execute("DELETE FROM sessions WHERE id = ?", [postcard::to_vec(&id)?])?;
            }
            let mut query = database.prepare("SELECT digest FROM vectors")?;
            let stored: Vec<i64> = query.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?;
            for digest in stored.into_iter().filter(|digest| !used.contains(&TextDigest(*digest))) {
                database.execute("DELETE FROM vectors WHERE digest = ?", [digest])?;
            }
            Ok(())
        })?;
        // The write-ahead log still has the old pages.
        self.database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").with_context(|| IndexFault(self.path.clone()))
    }

    /// Compares a query with every embedded session. There is no result if the vectors were made by another model than
    /// the one with this checksum.
    pub fn similarities(&self, checksum: &str, query: &Vector) -> Result<Vec<Similarity>> {
        self.read(|database| {
            let mut similarities = Vec::new();
            if !has_model(database, checksum)? {
                return Ok(similarities);
            }
            let cosine_to = query.cosine_to();
            let mut cosines = HashMap::default();
            let mut statement = database.prepare("SELECT digest, vector FROM vectors")?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                cosines.insert(TextDigest(row.get(0)?), cosine_to(db::blob(row, 1)?));
            }
            for_each_session(database, |session, passages| {
                let with_cosine = |passage: &EmbeddedPassage| Some((*passage, *cosines.get(&passage.digest)?));
                let compared: Vec<(EmbeddedPassage, f32)> = passages.iter().filter_map(with_cosine).collect();
                if let Some(&(passage, best)) = compared.iter().max_by(|a, b| a.1.total_cmp(&b.1)) {
                    let mean = compared.iter().map(|(_, cosine)| cosine).sum::<f32>() / compared.len() as f32;
                    similarities.push(Similarity { session, passage, best, mean });
                }
            })?;
            Ok(similarities)
        })
    }
}

/// Changes whenever a session is read again. A new index counts its rows from the start, so they are not enough.
fn stamp(entry: &Entry) -> i64 {
    digest((entry.id, entry.rows().collect::<Vec<_>>(), entry.turns, entry.ended)).cast_signed()
}

fn has_model(database: &Connection, checksum: &str) -> Result<bool> {
    let stored: Option<String> = database.query_row("SELECT checksum FROM model", [], |row| row.get(0)).optional()?;
    Ok(stored.as_deref() == Some(checksum))
}

fn for_each_session(database: &Connection, mut visit: impl FnMut(SessionId, Vec<EmbeddedPassage>)) -> Result<()> {
    let mut statement = database.prepare("SELECT id, passages FROM sessions")?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        visit(db::decode_required(row, 0)?, db::decode_required(row, 1)?);
    }
    Ok(())
}
