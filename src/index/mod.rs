//! One cache over every store: a SQLite file. Deleting it loses nothing.

mod catalog;
mod changes;
mod copies;
mod database;
mod details;
mod document;
mod entry;
mod forks;
mod front;
mod harvest;
mod inversion;
mod leftovers;
mod lock;
mod lookup;
mod packed;
mod pipeline;
mod refresh;
mod row_id;
mod runs;
mod secrets;
mod segments;
mod withheld;
mod writer;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

pub use catalog::Catalog;
pub use database::is_corruption;
pub use details::Detail;
pub use document::{CallEntry, Facets, Field, Passage, SessionStats, SkillEntry, Timeline, start_mark};
pub use entry::{Entry, RecordEntry};
pub use front::StartupSnapshot;
pub use lookup::LookupError;
pub use packed::Workspace;
pub use refresh::{Freshness, Progress, Refresh};
pub use row_id::RowId;
pub use secrets::FoundSecrets;

use self::database::{IndexFault, PLACES, decode, decode_required};
use crate::agents::{Registry, Source};
use crate::model::pricing::Prices;
use crate::model::session::Problems;
use crate::model::store::{StoreId, StoreKind};

pub struct Index {
    path: PathBuf,
    database: Mutex<Option<Connection>>,
    /// The latest catalog, and the revision that it is of.
    loaded: Mutex<Option<(i64, Arc<Catalog>)>>,
}

/// The two ways in which text is indexed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Table {
    /// Titles and the text of turns, with positions.
    Prose,
    /// The distinct words of tool text.
    Tools,
}

/// One kind of text in one session that matches a full-text query.
#[derive(Debug, Clone, Copy)]
pub struct Posting {
    pub row: RowId,
    pub place: Field,
    /// Greater is better. Zero unless it was asked for.
    pub relevance: f64,
}

/// What went wrong in reading a source.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReadDiagnostics {
    /// Why it could not be read at all.
    pub error: Option<String>,
    pub problems: Problems,
}

/// A store that the index knows, and what could not be read in it.
#[derive(Debug)]
pub struct StoreReport {
    pub row: RowId,
    pub id: StoreId,
    pub unlisted: Vec<(PathBuf, String)>,
    pub troubles: Vec<(Source, ReadDiagnostics)>,
}

fn path_column(row: &rusqlite::Row, column: usize) -> rusqlite::Result<PathBuf> {
    Ok(OsStr::from_bytes(row.get_ref(column)?.as_blob()?).into())
}

/// Reads a row that starts with a store's kind, agent and root.
fn store_id_columns(row: &rusqlite::Row) -> rusqlite::Result<StoreId> {
    let number: i64 = row.get(0)?;
    let kinds = [StoreKind::Agent, StoreKind::Archive, StoreKind::Memory];
    let kind = kinds.into_iter().find(|kind| *kind as i64 == number);
    let kind = kind.ok_or(rusqlite::Error::IntegralValueOutOfRange(0, number))?;
    Ok(StoreId { kind, agent: row.get(1)?, root: path_column(row, 2)? })
}

impl Index {
    /// The index in this folder. It is opened, or created, on first use.
    pub fn at(folder: &Path) -> Self {
        Self { path: database::path_in(folder), database: Mutex::new(None), loaded: Mutex::new(None) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn with<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut held = self.database.lock().unwrap_or_else(PoisonError::into_inner);
        let attempt = || match &mut *held {
            Some(database) => work(database),
            empty => work(empty.insert(database::open_to_read(&self.path)?)),
        };
        attempt().with_context(|| IndexFault(self.path.clone()))
    }

    /// Deletes the file, for when it [is damaged](is_damage).
    pub fn discard(&self) -> Result<()> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        (*loaded, *self.database.lock().unwrap_or_else(PoisonError::into_inner)) = (None, None);
        database::discard(&self.path)
    }

    /// A number that differs after every commit.
    pub fn revision(&self) -> Result<i64> {
        self.with(|database| Ok(database.query_row("PRAGMA data_version", [], |row| row.get(0))?))
    }

    /// It is loaded again only after a commit, so `agents` and `prices` must always be the same.
    pub fn catalog(&self, agents: Registry, prices: &Prices) -> Result<Arc<Catalog>> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let revision = self.revision()?;
        if let Some((_, catalog)) = loaded.as_ref().filter(|(of, _)| *of == revision) {
            return Ok(Arc::clone(catalog));
        }
        let catalog = Arc::new(self.with(|database| Catalog::load(database, agents, prices))?);
        front::keep(&front::path_beside(&self.path), &catalog);
        // Freeing a large one takes a third as long as loading it.
        if let Some(outdated) = loaded.replace((revision, Arc::clone(&catalog))) {
            rayon::spawn(|| drop(outdated));
        }
        Ok(catalog)
    }

    /// The top of the list without opening the index, if a catalog has ever been loaded.
    pub fn startup_snapshot(&self, agents: Registry) -> Option<StartupSnapshot> {
        front::load(&front::path_beside(&self.path), agents)
    }

    /// The root of the store that an entry was read from, and its source there. `None` if it has since been removed.
    pub fn source(&self, entry: &Entry) -> Result<Option<(PathBuf, Source)>> {
        self.with(|database| {
            let sql = "SELECT root, source FROM sources JOIN stores ON stores.id = store WHERE sources.id = ?";
            let mut query = database.prepare_cached(sql)?;
            let mut rows = query.query([entry.source])?;
            rows.next()?.map(|row| Ok((path_column(row, 0)?, decode_required(row, 1)?))).transpose()
        })
    }

    /// Lends out the text of a session's turns, or of a record, by its row.
    pub fn passages<T>(&self, row: RowId, read: impl FnOnce(&[Passage]) -> T) -> Result<T> {
        let stored: Option<Vec<u8>> = self.with(|database| {
            let mut query = database.prepare_cached("SELECT passages FROM details WHERE id = ?")?;
            Ok(query.query_row([row], |row| row.get(0)).optional()?)
        })?;
        let passages = stored.as_deref().map(postcard::from_bytes::<Vec<Passage>>).transpose();
        Ok(read(&passages.with_context(|| IndexFault(self.path.clone()))?.unwrap_or_default()))
    }

    /// Searches prose with a query in FTS5's syntax, over [folded](crate::model::session::words::fold) words.
    pub fn postings(&self, query: &str, with_relevance: bool) -> Result<Vec<Posting>> {
        let relevance = if with_relevance { "-bm25(prose)" } else { "0.0" };
        self.with(|database| {
            let mut statement = database.prepare_cached(&format!("SELECT rowid, {relevance} FROM prose(?)"))?;
            let postings = statement.query_map([query], |row| {
                let key: i64 = row.get(0)?;
                let place = Field::ALL.get((key % PLACES) as usize).copied().unwrap_or(Field::Output);
                Ok(Posting { row: RowId(key / PLACES), place, relevance: row.get(1)? })
            })?;
            Ok(postings.collect::<rusqlite::Result<_>>()?)
        })
    }

    /// The tool inputs and tool outputs that have all of these folded words. With `longer`, the last may go on.
    pub fn tool_postings(&self, words: &[String], longer: bool) -> Result<Vec<Posting>> {
        let mut common = foldhash::HashSet::default();
        for (at, word) in words.iter().enumerate() {
            let mut having = foldhash::HashSet::default();
            self.with(|database| {
                segments::for_each_word(database, word, longer && at + 1 == words.len(), |_, keys| {
                    having.extend(keys.filter(|key| at == 0 || common.contains(key)));
                })
            })?;
            common = having;
            if common.is_empty() {
                break;
            }
        }
        let posting = |(row, output)| Posting {
            row: RowId(row),
            place: if output { Field::Output } else { Field::Input },
            relevance: 0.0,
        };
        Ok(common.into_iter().map(segments::text_of).map(posting).collect())
    }

    /// Visits the indexed words that start with `start`, each with the number of places that have it. A word of tool
    /// text may come several times, each with a share of that number.
    pub fn words_starting(&self, table: Table, start: &str, mut visit: impl FnMut(&str, i64)) -> Result<()> {
        self.with(|database| {
            if table == Table::Tools {
                return segments::for_each_word(database, start, true, |word, keys| visit(word, keys.count() as i64));
            }
            let sql = "SELECT term, doc FROM prose_words WHERE term >= ?1 AND term < ?1 || char(1114111)";
            let mut statement = database.prepare_cached(sql)?;
            let mut rows = statement.query([start])?;
            while let Some(row) = rows.next()? {
                visit(row.get_ref(0)?.as_str().unwrap_or_default(), row.get(1)?);
            }
            Ok(())
        })
    }

    pub fn store_reports(&self) -> Result<Vec<StoreReport>> {
        self.with(|database| {
            let mut troubled = database
                .prepare("SELECT source, trouble FROM sources WHERE trouble NOTNULL AND store = ? ORDER BY key")?;
            let mut stores = database.prepare("SELECT kind, agent, root, id, failures FROM stores")?;
            let reports = stores.query_and_then([], |store| {
                let row: RowId = store.get(3)?;
                let troubles = troubled
                    .query_and_then([row], |source| Ok((decode_required(source, 0)?, decode_required(source, 1)?)))?;
                Ok(StoreReport {
                    row,
                    id: store_id_columns(store)?,
                    unlisted: decode(store, 4)?.unwrap_or_default(),
                    troubles: troubles.collect::<Result<_>>()?,
                })
            })?;
            reports.collect()
        })
    }
}
