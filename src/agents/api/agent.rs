//! The trait that every adapter implements.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;

use crate::agents::{Archiving, HandoffMode, Integration, LiveStatus, Profile, Resume, Scan, Source, Summarizer};
use crate::model::session::{Recorder, path_digest};
use crate::platform::environment::Environment;

/// An adapter for one coding agent. It only has to find and read sessions. Everything else is an optional capability,
/// which the adapter offers by implementing its trait and returning `Some(self)` from the matching method.
pub trait Agent: Sync {
    /// Returns the agent's names and the kinds of its tools.
    fn profile(&self) -> &Profile;

    /// Returns the folders in which the agent keeps sessions under this environment. They need not exist.
    fn folders(&self, environment: &Environment) -> Vec<PathBuf>;

    /// Returns the environment variables that select its store. One that names the default counts too, since an
    /// agent may look for its settings elsewhere once it is set.
    fn store_variables(&self, _environment: &Environment) -> Vec<(&'static str, OsString)> {
        Vec::new()
    }

    /// Returns the roots of the stores in one of those folders. Override this if the agent keeps several in a folder.
    fn stores(&self, folder: &Path) -> Vec<PathBuf> {
        vec![folder.to_owned()]
    }

    /// Returns a fingerprint of a whole store, where that is cheaper than [`discover`](Self::discover).
    fn stamp(&self, _root: &Path) -> Option<u64> {
        None
    }

    /// Returns the folders to watch for changed sessions, each with whether to watch its subfolders too.
    fn watched(&self, root: &Path) -> Vec<(PathBuf, bool)> {
        vec![(root.to_owned(), true)]
    }

    /// Lists a store's sources without reading them.
    fn discover(&self, root: &Path, scan: &mut Scan);

    /// Reads a whole source, and passes its metadata and turns to `recorder`.
    fn read(&self, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()>;

    /// Returns the agent's name in the memory repo's records.
    fn recorded_as(&self) -> &'static str {
        self.profile().name
    }

    /// Returns the hashes or folder names by which the agent refers to `directory`. They identify the project of a
    /// session whose store does not have the path. See `SessionMeta::project_digest`.
    fn project_digests(&self, directory: &str) -> Vec<String> {
        vec![path_digest(directory)]
    }

    /// Returns what `doctor` should explain about a store, such as sessions that cannot be read.
    fn notes(&self, _root: &Path) -> Vec<String> {
        Vec::new()
    }

    /// For a store that is one database, returns the tables that the adapter reads, and those that it knows to hold no
    /// conversation. `doctor` reports a database that seems to keep sessions in any other table.
    fn known_tables(&self) -> &[&str] {
        &[]
    }

    /// Returns the capability to reopen one of its sessions.
    fn resumer(&self) -> Option<&dyn Resume> {
        None
    }

    /// Returns the way in which it takes over another agent's conversation.
    fn handoff(&self) -> Option<HandoffMode<'_>> {
        None
    }

    /// Returns the capability to archive its sessions and restore them.
    fn archiving(&self) -> Option<&dyn Archiving> {
        None
    }

    /// Returns the capability to ask its model for a summary, if there is a safe way.
    fn summarizer(&self) -> Option<&dyn Summarizer> {
        None
    }

    /// Returns the plugin, skills and hooks that `setup` gives it.
    fn integration(&self) -> Option<&dyn Integration> {
        None
    }

    /// Returns the capability to tell what a session is doing right now.
    fn live_status(&self) -> Option<&dyn LiveStatus> {
        None
    }

    /// Returns the function that downloads sessions into a store, if the agent keeps them on its maker's server.
    fn fetcher(&self) -> Option<Fetcher> {
        None
    }
}

/// Runs the agent's `program` to bring the store at `root` up to date, and gives up at `deadline`.
pub type Fetcher = fn(program: &Path, root: &Path, deadline: Instant) -> Result<()>;
