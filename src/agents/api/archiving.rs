//! The types with which an adapter tells the archive which files make up a session, and when the agent deletes them.

use std::path::{Path, PathBuf};

use crate::agents::support::paths::is_document;
use crate::agents::{Extract, Source, TableRows};
use crate::platform::environment::Environment;

/// The files of a source, below the store's root. If the store is one database, they are below its folder.
#[derive(Debug, Default)]
pub struct SessionFiles {
    /// The files that hold the conversation itself. If these shrink, something was lost.
    pub own: Vec<String>,
    /// Side files, such as long tool outputs. They need not exist, and several sources may name the same one.
    pub side: Vec<String>,
    /// The databases that hold part or all of the conversation. Only the source's own rows are copied.
    pub databases: Vec<Extract>,
    /// Whether the archive's copy lacks something that the agent needs to reopen the session.
    pub incomplete: bool,
    /// Whether the agent may delete side files before the session, or recreate a deleted log and continue in it.
    pub piecemeal: bool,
}

/// A deleted session and its sub-agents, which are to go back into an agent's database.
pub struct ReimportRequest<'a> {
    /// The user's folders and variables.
    pub environment: &'a Environment,
    /// The agent's database, which need not exist.
    pub root: &'a Path,
    /// The copies of the sub-agents that the database lacks, and last that of the session itself.
    pub copies: &'a [DatabaseCopy],
}

/// The database that the archive made of one source, from [`SessionFiles::databases`].
pub struct DatabaseCopy {
    /// Where the database is unpacked.
    pub path: PathBuf,
    /// The source that it holds.
    pub source: Source,
}

/// When an agent deletes a session by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Retention {
    /// The age, in hours, at which a session is deleted.
    pub hours: u32,
    /// Whether the age is counted from the file's modification time. Otherwise it is counted from the last turn.
    pub by_file_time: bool,
}

impl SessionFiles {
    /// Lists the files that the source names, except for databases and locks.
    pub fn of(source: &Source) -> Self {
        let named = if source.files.is_empty() { std::slice::from_ref(&source.key) } else { &source.files };
        let own: Vec<String> = named.iter().filter(|file| is_document(file)).cloned().collect();
        Self { incomplete: own.len() < named.len(), own, ..Self::default() }
    }

    /// Adds the given tables of each `.db` file that the source names.
    pub fn with_databases(mut self, source: &Source, tables: &'static [TableRows]) -> Self {
        let paths = source.files.iter().filter(|file| file.ends_with(".db"));
        self.databases.extend(paths.map(|path| Extract { path: path.clone(), tables }));
        self
    }

    /// Describes a source in a store that is the single database `root`. Returns `None` if that path has no UTF-8 file
    /// name.
    pub fn in_database(root: &Path, tables: &'static [TableRows]) -> Option<Self> {
        let path = root.file_name()?.to_str()?.to_owned();
        Some(Self { databases: vec![Extract { path, tables }], ..Self::default() })
    }

    /// Adds side files.
    pub fn with(mut self, side: impl IntoIterator<Item = String>) -> Self {
        self.side.extend(side);
        self
    }
}
