//! `project move`: telling which project the sessions of a folder belong to. No file of an agent's is touched.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::by_project;
use crate::features::history::History;
use crate::features::privacy::View;
use crate::features::save;
use crate::index::{Catalog, Entry};
use crate::model::project::{ProjectGroup, layout};
use crate::model::redact;
use crate::model::session::SessionId;
use crate::platform::checkout::normalize;
use crate::platform::paths;
use crate::storage::folders::Folders;
use crate::storage::memory::{Destination, Repo};

/// What a move did.
#[derive(Serialize)]
pub struct Moved {
    pub old: String,
    pub new: String,
    /// The name of the project that the sessions are in now.
    pub project: String,
    pub sessions: usize,
    /// How many records were moved to another folder of the memory repo.
    pub records: usize,
    /// Whether `exclude` covers any of the sessions now.
    pub excluded: bool,
}

/// Makes the sessions in and below the folder `old` count as if they had been in `new`, and gathers the records of the
/// resulting project in one folder. Each is a path, or the name of a project. Moving a folder to itself takes back its
/// earlier moves.
pub fn move_project(view: &View, old: &str, new: &str) -> Result<Moved> {
    let history = view.history;
    let environment = &history.environment;
    let catalog = view.catalog();
    let old = folder_named(view, old)?;
    let new = folder_named(view, new)?;
    let is_in = |entry: &&Entry, folder: &str| {
        let moved = entry.place.moved_to.as_deref().map(paths::comparable_path);
        paths::below(&entry.place.directory, folder).is_some()
            || moved.is_some_and(|moved| paths::below(&moved, folder).is_some())
    };
    ensure!(
        !layout::is_home(&old, &paths::comparable_path(&environment.home)),
        "{old} holds all projects, so it cannot be moved; name one project's folder"
    );
    let mut sources = BTreeSet::from([old.as_str()]);
    // A project takes along its worktrees and clones that are gone, since they were grouped by its old path.
    for place in catalog.iter().filter(|entry| entry.place.project.path == old).map(|entry| &entry.place) {
        let checkout = place.checkout();
        if !checkout.is_empty() && paths::below(checkout, &old).is_none() && !paths::on_disk(checkout).exists() {
            sources.insert(checkout);
        }
    }
    let sessions: Vec<&Entry> =
        catalog.top_level().filter(|entry| sources.iter().any(|source| is_in(entry, source))).collect();
    ensure!(!sessions.is_empty(), "no session began in {old}; `everywhere project list` shows the folders");
    let is_known = |entry: &Entry| entry.place.project.path == new || entry.place.directory == new;
    ensure!(
        paths::on_disk(&new).is_dir() || catalog.iter().any(is_known),
        "{new} is neither a folder nor a project that `everywhere project list` shows"
    );

    let mut folders = Folders::load(environment)?;
    for source in &sources {
        let target = if old == new { source } else { new.as_str() };
        folders.assign(PathBuf::from(source), paths::on_disk(target));
    }
    folders.save(environment).context("cannot record the move")?;

    let ids: Vec<SessionId> = sessions.iter().map(|entry| entry.id).collect();
    let catalog = history.complete_catalog()?;
    let moved: Vec<&Entry> = ids.iter().filter_map(|id| catalog.entry(*id)).collect();
    let projects = by_project(moved.iter().copied());
    let mut records = 0;
    for entries in &projects {
        records += gather_records(history, &catalog, &entries[0].place.project)
            .context("the sessions were moved, but not their records; run this again to finish")?;
    }
    let project = projects.first().map(|entries| entries[0].project_name().to_owned()).unwrap_or_default();
    let excluded = moved.iter().any(|entry| history.is_excluded(&catalog, entry));
    Ok(Moved { old, new, project, sessions: moved.len(), records, excluded })
}

/// Returns the comparable path that an argument means. A bare word is a folder here if there is one, and otherwise the
/// name of a project.
fn folder_named(view: &View, text: &str) -> Result<String> {
    ensure!(!text.trim().is_empty(), "a folder's name cannot be empty");
    let path = normalize(&view.environment().resolve(&*paths::from_windows(text)));
    let written = paths::comparable_path(&path).into_owned();
    let places = || view.catalog().iter().map(|entry| &entry.place);
    if places().any(|place| paths::below(&place.directory, &written).is_some()) {
        return Ok(written);
    }
    if let Ok(real) = paths::on_disk(&written).canonicalize() {
        return Ok(paths::comparable_path(&real).into_owned());
    }
    let name = paths::comparable(text).to_lowercase();
    let named = places().filter(|place| place.project.name.to_lowercase() == name);
    let candidates = Vec::from_iter(named.map(|place| place.project.path.as_str()).collect::<BTreeSet<_>>());
    match candidates[..] {
        [] => Ok(written),
        [only] => Ok(only.to_owned()),
        _ => bail!("several projects are called {text}; name one by its path:\n  {}", candidates.join("\n  ")),
    }
}

/// Moves a project's records into the folder that its name calls for. Returns how many were moved.
fn gather_records(history: &History, catalog: &Catalog, group: &Arc<ProjectGroup>) -> Result<usize> {
    let own = || catalog.iter().filter(|entry| Arc::ptr_eq(&entry.place.project, group));
    // The user may have renamed the folder of the project that stays where it is.
    let others = catalog.iter().filter(|entry| !Arc::ptr_eq(&entry.place.project, group));
    let taken: BTreeSet<&str> = others.filter_map(Entry::memory_folder).collect();
    let staying =
        own().filter(|it| it.place.moved_to.is_none() && it.memory_folder().is_some_and(|it| !taken.contains(it)));
    let folder = save::folder_of_records(staying, group).map_or_else(|| save::new_folder(group), str::to_owned);
    // The record of an excluded session stays untouched, so that no commit mentions it again.
    let saved = own().filter(|entry| entry.record.is_some() && history.exclusion(catalog, entry).is_none());
    let mut records: Vec<&str> = saved.filter_map(|entry| Some(entry.saved()?.folder.as_str())).collect();
    records.retain(|record| !Path::new(record).starts_with(&folder));
    if !records.is_empty() {
        let path = redact::clean(&group.path);
        let remote = group.remotes.first().map(|remote| redact::clean(remote));
        let destination = Destination { folder: &folder, path: &path, remote: remote.as_deref() };
        Repo::open(&history.memory_root())?.refile(&records, &destination)?;
    }
    Ok(records.len())
}
