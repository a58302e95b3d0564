//! What the archive knows of one copy of a source.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::FORMAT_VERSION;
use super::chunks::Unwritable;
use crate::agents::Source;
use crate::model::session::Time;
use crate::platform::files;
use crate::platform::limits;
use crate::storage::format_version;

#[derive(Debug, thiserror::Error)]
#[error("it has format version {0}, and this release knows only {FORMAT_VERSION}; upgrade everywhere")]
pub struct TooNew(u32);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    /// The agent's ids of the sessions in it.
    pub sessions: Vec<String>,
    /// For a sub-agent, our id of the session that it worked for.
    pub subagent_of: Option<String>,
    /// The project is kept here because some stores name it only in a file that all sessions share.
    pub project: Option<String>,
    /// This field and the next three are those of the [`Source`].
    pub key: String,
    pub files: Vec<String>,
    pub name: Option<String>,
    pub lines: Vec<String>,
    /// The keys of the sources that it continues.
    pub needs: Vec<String>,
    /// The agent cannot reopen it from these files alone.
    pub incomplete: bool,
    /// See [`SessionFiles::piecemeal`](crate::agents::SessionFiles::piecemeal).
    pub piecemeal: bool,
    /// The time of its last turn.
    pub ended: Option<Time>,
    /// How many turns were read in it, or 0 if it has no conversation of its own. Release 0.2.1 did not write this.
    pub turns: Option<usize>,
    /// If the store is one database, its file name. The paths in `contents` are then below that database's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub database: Option<String>,
    /// The source's fingerprint, if part of it is in a database. Another build may compute another, and copy it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<u64>,
    pub contents: Vec<Content>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Content {
    /// The file's path, relative to the store's root.
    pub path: String,
    /// Whether it is a side file, which belongs to the session but does not hold the conversation.
    pub side: bool,
    /// It is not the file at `path`, but this source's rows of that database.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub extract: bool,
    pub size: u64,
    pub modified: Time,
    /// The file's change time, in seconds and nanoseconds.
    pub changed: (i64, i64),
    pub chunks: Vec<String>,
    /// The chunks of what a log held before the agent deleted it and began it anew.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<String>,
}

impl Content {
    pub fn all_chunks(&self) -> impl Iterator<Item = &String> {
        self.before.iter().chain(&self.chunks)
    }
}

/// Reads one of the archive's JSON files. Returns `None` if it does not exist.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let cannot_read = || format!("cannot read {}", path.display());
    let bytes = match limits::read(path, limits::DOCUMENT) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        outcome => outcome.with_context(cannot_read)?,
    };
    parse(files::strip_bom_bytes(&bytes)).map(Some).with_context(cannot_read)
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    if let Some(version) = format_version::newer_than(FORMAT_VERSION, json) {
        bail!(TooNew(version));
    }
    Ok(serde_json::from_slice(json)?)
}

pub fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    files::replace(path, &serde_json::to_vec(value)?).context(Unwritable)
}

impl Manifest {
    pub fn load(path: &Path) -> Result<Option<Self>> {
        let Some(manifest) = read::<Self>(path)? else { return Ok(None) };
        let contents = manifest.contents.iter().flat_map(|content| content.all_chunks().chain([&content.path]));
        let names = manifest.files.iter().chain(&manifest.database).chain([&manifest.key]);
        let is_safe = contents.chain(names).all(|path| files::is_inside(path));
        ensure!(is_safe, "{} names a file outside its store", path.display());
        Ok(Some(manifest))
    }

    pub fn source(&self) -> Source {
        let Self { key, files, name, lines, .. } = self.clone();
        Source { key, files, name, lines, ..Source::default() }
    }

    pub fn content(&self, path: &str) -> Option<&Content> {
        self.contents.iter().find(|content| content.path == path)
    }

    /// The folder that the paths in `contents` are relative to, for the store at `root`.
    pub fn folder_of<'a>(&self, root: &'a Path) -> &'a Path {
        if self.database.is_some() { root.parent().unwrap_or(root) } else { root }
    }

    /// The root to give to the agent's reader, once the contents have been unpacked into `folder`.
    pub fn store_root_in(&self, folder: &Path) -> PathBuf {
        self.database.as_ref().map_or_else(|| folder.to_owned(), |name| folder.join(name))
    }

    pub fn may_have_conversation(&self) -> bool {
        self.turns != Some(0)
    }

    /// Whether it has the start of a log that the agent deleted and began anew.
    pub fn has_earlier_start(&self) -> bool {
        self.contents.iter().any(|content| !content.before.is_empty())
    }

    /// Whether `earlier` is another version of the same turns, as after an edit that took a secret out.
    pub fn supersedes(&self, earlier: &Self) -> bool {
        earlier.turns.is_some_and(|turns| turns > 0) && self.turns >= earlier.turns && self.ended >= earlier.ended
    }

    /// The size of the conversation, without its side files.
    pub fn own_bytes(&self) -> u64 {
        self.contents.iter().filter(|content| !content.side).map(|content| content.size).sum()
    }
}
