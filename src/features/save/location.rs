//! Where in the memory repo a session belongs.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::features::history::History;
use crate::index::{Catalog, Entry};
use crate::model::project::{Project, ProjectGroup};
use crate::model::redact;
use crate::model::session::Time;
use crate::platform::paths;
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
        let place = &entry.place;
        let group = &place.project;
        let remote = group.remotes.first().cloned();
        let known = folder_of_records(catalog.iter().filter(|it| Arc::ptr_eq(&it.place.project, group)), group);
        if known.is_none() && remote.is_none() && place.directory.starts_with('/') {
            // Filing the record by its path now would make a second project of a checkout that has a remote.
            let directory = Path::new(&place.directory);
            let existing = directory.ancestors().find(|it| !matches!(it.try_exists(), Ok(false))).unwrap_or(directory);
            Project::try_containing(existing, &history.environment)
                .with_context(|| format!("cannot read {} to tell its project", directory.display()))?;
        }
        let project = match known {
            Some(known) => known.to_owned(),
            None if remote.is_some() || paths::is_absolute(&group.path) => new_folder(group),
            None => {
                let digest = entry.about().project_digest.as_deref().unwrap_or_default();
                memory::project_folder(&format!("{digest}/unknown"))
            }
        };
        let around = group.main_checkouts.iter().find(|main| paths::below(&place.directory, main).is_some());
        let is_checkout = |main: &&String| Path::new(main).join(".git").exists();
        let checkout = around.or(group.main_checkouts.first().filter(is_checkout)).cloned();
        Ok(Self { remote, checkout, project })
    }

    /// The session's record, wherever that is, or else where it is to go.
    pub fn record_folder(&self, root: &Path, entry: &Entry) -> String {
        let known = entry.saved().map(|saved| saved.folder.clone()).filter(|folder| root.join(folder).is_dir());
        let started = entry.started.or(entry.ended).unwrap_or_else(Time::now);
        known.unwrap_or_else(|| memory::record_folder(root, &self.project, &entry.about().native_id, started))
    }
}

/// The folder that has the records of these sessions of a project. If several do, every machine picks the same one.
pub fn folder_of_records<'a>(entries: impl Iterator<Item = &'a Entry>, group: &ProjectGroup) -> Option<&'a str> {
    let records = entries.filter_map(|entry| Some(&*entry.record.as_ref()?.workspace));
    let fresh = new_folder(group);
    let best = records.min_by_key(|it| (it.project_folder != fresh, it.remote.is_none(), &it.project_folder))?;
    Some(&best.project_folder)
}

/// The folder that a project gets if it has none yet.
pub fn new_folder(group: &ProjectGroup) -> String {
    let identity = group.remotes.first().unwrap_or(&group.path);
    memory::project_folder(&super::exchanges::start_of(&redact::clean(identity), 4096))
}
