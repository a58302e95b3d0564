//! Where in the memory repo a session belongs.

use std::path::Path;

use anyhow::{Context, Result};

use crate::features::history::History;
use crate::index::{Catalog, Entry};
use crate::model::project::{Project, remote_identity};
use crate::model::redact;
use crate::model::session::Time;
use crate::storage::memory;

pub struct RecordLocation {
    /// The project's remote, in the form `host/owner/name`.
    pub remote: Option<String>,
    /// The main checkout, if the session was in a repository.
    pub checkout: Option<String>,
    /// The project's folder, below the repo's root.
    project: String,
}

impl RecordLocation {
    /// A project is known by its remote, or else by its path. If it already has a folder, that one is used.
    pub fn of(history: &History, catalog: &Catalog, entry: &Entry) -> Result<Self> {
        let directory = entry.about().project.as_deref().filter(|path| path.starts_with('/'));
        // A worktree that is gone may have been inside its checkout.
        let existing =
            directory.and_then(|path| Path::new(path).ancestors().find(|it| !matches!(it.try_exists(), Ok(false))));
        let found = existing.map(|folder| Project::try_containing(folder, &history.environment)).transpose();
        let project = found.as_ref().ok().cloned().flatten();
        let checkout =
            project.as_ref().and_then(Project::main_checkout).map(|path| path.to_string_lossy().into_owned());
        let recorded_remote = entry.about().remote.as_deref().map(remote_identity);
        let remote = project.as_ref().and_then(Project::remote).map(str::to_owned).or(recorded_remote);
        let paths: Vec<&str> = [checkout.as_deref(), directory].into_iter().flatten().collect();
        let records = || catalog.iter().filter_map(|other| Some(&*other.record.as_ref()?.workspace));
        let by_remote = records().filter(|record| remote.is_some() && record.remote == remote);
        // The same path on another machine may be another project.
        let by_path = records().filter(|it| {
            it.project.as_deref().is_some_and(|path| paths.contains(&path)) && (it.remote.is_none() || remote.is_none())
        });
        let by_remote = by_remote.map(|record| &*record.project_folder).min();
        let by_path = by_path.map(|record| &*record.project_folder).min();
        let known = by_remote.or(by_path);
        let nameless = format!("{}/unknown", entry.about().project_digest.as_deref().unwrap_or_default());
        let identity = remote.as_deref().or(paths.first().copied()).unwrap_or(&nameless);
        if known.is_none() && remote.is_none() {
            // Filing the record by its path now would make a second project of a checkout that has a remote.
            found.with_context(|| format!("cannot read {} to tell its project", directory.unwrap_or_default()))?;
        }
        let fresh = || memory::project_folder(&super::exchanges::start_of(&redact::clean(identity), 4096));
        Ok(Self { project: known.map_or_else(fresh, str::to_owned), remote, checkout })
    }

    /// The session's record, wherever that is, or else where it is to go.
    pub fn record_folder(&self, root: &Path, entry: &Entry) -> String {
        let known = entry.saved().map(|saved| saved.folder.clone()).filter(|folder| root.join(folder).is_dir());
        let started = entry.started.or(entry.ended).unwrap_or_else(Time::now);
        known.unwrap_or_else(|| memory::record_folder(root, &self.project, &entry.about().native_id, started))
    }
}
