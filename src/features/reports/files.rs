//! The sessions that changed or read a file or folder.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Selection;
use crate::features::privacy::View;
use crate::features::projects;
use crate::index::{Entry, Facets};
use crate::model::session::FileAccess;
use crate::search::{Filter, Location};

pub struct Touched<'a> {
    pub entry: &'a Entry,
    /// The files at the location that was asked about, with the changed ones first.
    files: Vec<FileAccess>,
}

impl Touched<'_> {
    /// The files, with their paths as the view shows them.
    pub fn files(&self, view: &View) -> Vec<FileAccess> {
        let shown = |file: &FileAccess| FileAccess {
            path: view.text(self.entry, &file.path).into_owned(),
            changed: file.changed,
        };
        self.files.iter().map(shown).collect()
    }

    pub fn changed(&self) -> bool {
        self.files.iter().any(|file| file.changed)
    }
}

/// Returns the sessions that touched the location: first those that changed it, and within each group the latest first.
/// A sub-agent's accesses count for its root session.
pub fn find<'a>(view: &'a View, filter: &Filter, location: &Location) -> Result<Vec<Touched<'a>>> {
    let catalog = view.catalog();
    let roots = view.list(filter, true)?.0.into_iter().map(|entry| entry.root);
    let members = Selection::of_roots(catalog, roots).entries;
    let location = location.with_checkouts_in(catalog);
    let mut changed = BTreeMap::new();
    view.history.index.each_detail(&members, |member, Facets { files, .. }| {
        for file in files.into_iter().filter(|file| location.contains(member, &file.path)) {
            let paths: &mut BTreeMap<String, bool> = changed.entry(member.root).or_default();
            *paths.entry(file.path).or_default() |= file.changed;
        }
        Ok(())
    })?;
    let mut found = Vec::new();
    for (root, paths) in changed {
        let mut files: Vec<FileAccess> =
            paths.into_iter().map(|(path, changed)| FileAccess { path, changed }).collect();
        files.sort_by_key(|file| !file.changed);
        found.push(Touched { entry: &catalog[root], files });
    }
    found.sort_by_key(|touched| !touched.changed());
    Ok(found)
}

/// Returns a note on the sessions that [`find`] leaves out, although they touched the same path in a folder that is gone
/// and may have been this repository. If nothing was `found`, any such folder counts, whatever its name was.
pub fn missed_note(view: &View, filter: &Filter, location: &Location, found: &[Touched]) -> Result<Option<String>> {
    let Some(project) = location.project() else { return Ok(None) };
    let mut candidates = projects::possibly_missed(view, project);
    if found.is_empty() {
        candidates = projects::by_project(view.catalog().top_level().filter(|entry| !entry.is_in(project)));
        candidates.retain(|entries| projects::is_gone(&entries[0].place.project));
    }
    let mut admitted = Vec::new();
    for entry in candidates.into_iter().flatten() {
        if filter.admits(view.history, view.catalog(), entry)? {
            admitted.push(entry);
        }
    }
    let mut touching = Vec::new();
    view.history.index.each_detail(&admitted, |entry, Facets { files, .. }| {
        if files.iter().any(|file| location.has_same_relative_path(entry, &file.path)) {
            touching.push(entry.root);
        }
        Ok(())
    })?;
    let mut missed = projects::by_project(touching.into_iter().map(|root| &view.catalog()[root]));
    missed.sort_by_key(|entries| std::cmp::Reverse(entries.len()));
    Ok(projects::missed_note(view, project, &missed))
}
