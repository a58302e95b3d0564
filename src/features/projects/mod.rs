//! Showing how sessions are grouped into projects, and correcting that with [`move_project`].

mod moving;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use serde::Serialize;

pub use self::moving::move_project;
use crate::features::history::History;
use crate::features::present::human;
use crate::features::privacy::View;
use crate::index::{Catalog, Entry};
use crate::model::project::{Evidence, Project, ProjectGroup, is_namesake};
use crate::model::session::{SessionId, Time};
use crate::platform::{paths, process};
use crate::storage::folders::Folders;

/// One project, as `project list` prints it.
#[derive(Serialize)]
pub struct ProjectSummary {
    pub name: String,
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root_commit: Option<String>,
    pub sessions: usize,
    #[serde(skip)]
    pub latest: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<String>,
    pub folders: Vec<FolderSummary>,
    /// The folders of the memory repo that hold its records.
    pub memory_folders: BTreeSet<String>,
}

/// A directory in which sessions of a project began.
#[derive(Serialize)]
pub struct FolderSummary {
    pub path: String,
    pub sessions: usize,
    pub exists: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<String>,
    pub grouped_by: Evidence,
}

/// Sorts sessions by their projects. The projects come in the order of their first sessions.
pub fn by_project<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Vec<Vec<&'a Entry>> {
    let mut projects = Vec::<Vec<&Entry>>::new();
    let mut positions = HashMap::default();
    for entry in entries {
        let position = *positions.entry(Arc::as_ptr(&entry.place.project)).or_insert(projects.len());
        if position == projects.len() {
            projects.push(Vec::new());
        }
        projects[position].push(entry);
    }
    projects
}

/// Describes the project of these sessions, of which there has to be at least one.
pub fn summarize(view: &View, entries: &[&Entry]) -> ProjectSummary {
    let latest = entries[0];
    let group = &latest.place.project;
    let shown = |text: &str| view.text(latest, text).into_owned();
    let mut folders = BTreeMap::<&str, FolderSummary>::new();
    for entry in entries {
        let place = &entry.place;
        let folder = folders.entry(&place.directory).or_insert_with(|| FolderSummary {
            path: view.text(entry, entry.workspace.project.as_deref().unwrap_or_default()).into_owned(),
            sessions: 0,
            exists: paths::on_disk(&place.directory).is_dir(),
            moved_to: place.moved_to.as_ref().map(|path| shown(&path.to_string_lossy())),
            grouped_by: place.evidence,
        });
        folder.sessions += 1;
        folder.grouped_by = folder.grouped_by.min(place.evidence);
    }
    ProjectSummary {
        name: shown(&group.name),
        path: shown(&group.path),
        remote: group.remotes.first().map(|remote| shown(remote)),
        root_commit: group.root_commit.clone(),
        sessions: entries.len(),
        latest: latest.ended,
        ended_at: latest.ended.map(Time::precise),
        folders: folders.into_values().collect(),
        memory_folders: entries.iter().filter_map(|entry| entry.memory_folder()).map(str::to_owned).collect(),
    }
}

/// Returns the sessions that a project leaves out, although they may be its own, by their projects.
///
/// Their folder is gone, and had the project's name. If the project has no session at all, it may have been renamed, so
/// any folder that is gone from beside it counts too.
pub fn possibly_missed<'a>(view: &'a View, project: &Project) -> Vec<Vec<&'a Entry>> {
    let Some(folder) = project.folder().map(paths::comparable_path) else { return Vec::new() };
    let (own, others): (Vec<_>, Vec<_>) = view.catalog().top_level().partition(|entry| entry.is_in(project));
    let mut missed = by_project(others);
    missed.retain(|entries| {
        let other = &entries[0].place.project;
        let has_same_name =
            is_namesake(&other.name, &folder) || project.remote().is_some_and(|it| is_namesake(&other.name, it));
        let was_beside = paths::parent(&other.path) == paths::parent(&folder);
        (has_same_name || (own.is_empty() && was_beside)) && is_gone(other)
    });
    missed
}

/// Removes what is remembered of the folders in which only these sessions have been, since they are being forgotten.
/// With an `exclude` list, all of it stays, because it may be what keeps other sessions excluded.
pub fn forget_folders(history: &History, catalog: &Catalog, sessions: &[SessionId]) -> Result<()> {
    if !history.exclusions.is_empty() {
        return Ok(());
    }
    let (forgotten, kept): (Vec<&Entry>, Vec<&Entry>) = catalog.iter().partition(|entry| sessions.contains(&entry.id));
    let mut seen = HashSet::default();
    let mut needed = HashSet::default();
    for place in kept.iter().map(|entry| &entry.place) {
        if seen.insert(Arc::as_ptr(place)) {
            needed.extend(paths::ancestors(&place.directory));
            needed.extend(place.project.main_checkouts.iter().flat_map(|main| paths::ancestors(main)));
        }
    }
    let visited = forgotten.iter().flat_map(|entry| paths::ancestors(&entry.place.directory));
    let unneeded: Vec<PathBuf> = visited.filter(|folder| !needed.contains(folder)).map(paths::on_disk).collect();
    Folders::forget(&history.environment, &unneeded)
}

/// Whether the folder that stands for a project does not exist on this machine.
pub fn is_gone(group: &ProjectGroup) -> bool {
    !group.path.is_empty() && !paths::on_disk(&group.path).exists()
}

/// Returns a note that names the projects of sessions that were left out, and says how to include them.
pub fn missed_note(view: &View, project: &Project, missed: &[Vec<&Entry>]) -> Option<String> {
    const MAX_NAMED: usize = 3;
    let environment = view.environment();
    let target = process::quote(&project.folder()?.to_string_lossy());
    let mut note = String::new();
    for entries in missed.iter().take(MAX_NAMED) {
        let path = view.text(entries[0], &entries[0].place.project.path);
        note += &format!(
            "Not included: {} in {}, which is gone. If that was this project, run:\n  everywhere project move {} {target}\n",
            human::count(entries.len(), "session"),
            environment.abbreviate(&*path),
            process::quote(&path),
        );
    }
    if missed.len() > MAX_NAMED {
        note += &format!("`everywhere project list` shows {} more such folders.", missed.len() - MAX_NAMED);
    }
    (!note.is_empty()).then(|| note.trim_end().to_owned())
}
