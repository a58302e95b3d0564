//! What an adapter says so that its sessions can outlive it: which files make one up, and when it deletes them.

use std::path::Path;

use super::{Extract, Scan, Source, TableRows};

/// The files of a source, below the store's root. If the store is one database, they are below its folder.
#[derive(Debug, Default)]
pub struct SessionFiles {
    /// The conversation itself. If these shrink, something was lost.
    pub own: Vec<String>,
    /// What goes with it, if it is there. Several sources may name one such file.
    pub side: Vec<String>,
    /// The databases that hold part or all of the conversation. Only the source's own rows are copied.
    pub databases: Vec<Extract>,
    /// The agent cannot reopen it from the archive's copy.
    pub incomplete: bool,
    /// The agent may delete side files before the session, and may begin a deleted log anew and go on in it.
    pub piecemeal: bool,
}

/// When an agent deletes a session by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Retention {
    pub hours: u32,
    /// Otherwise it goes by the time of the last turn.
    pub by_file_time: bool,
}

impl SessionFiles {
    /// The files that the source names, but for databases.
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

    /// For a source in a store that is the one database `root`.
    pub fn in_database(root: &Path, tables: &'static [TableRows]) -> Option<Self> {
        let path = root.file_name()?.to_str()?.to_owned();
        Some(Self { databases: vec![Extract { path, tables }], ..Self::default() })
    }

    pub fn with(mut self, side: impl IntoIterator<Item = String>) -> Self {
        self.side.extend(side);
        self
    }
}

/// A database may hold other sessions or a login, and a lock would outlive its holder.
fn is_document(file: &str) -> bool {
    let ending = file.rsplit_once('.').map_or("", |(_, ending)| ending);
    !["db", "vscdb", "sqlite", "sqlite3", "lock"].contains(&ending.split('-').next().unwrap_or(ending))
}

/// The documents in a folder and below it. Links are left out, since they could lead anywhere.
pub fn files_in(root: &Path, folder: &str) -> Vec<String> {
    let (mut files, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = pending.pop().filter(|folder| !root.join(folder).is_symlink()) {
        for found in Scan::default().list(&root.join(&folder)) {
            let path = format!("{folder}/{}", found.name);
            if found.is_real_folder() {
                pending.push(path);
            } else if is_document(&found.name) {
                files.push(path);
            }
        }
    }
    files
}
