//! Deciding whether a path that an agent touched is the file or folder that the user means, in any checkout.

use std::path::Path;
use std::sync::Arc;

use crate::index::{Catalog, Entry};
use crate::model::project::{Project, ProjectGroup};
use crate::platform::checkout::normalize;
use crate::platform::environment::Environment;
use crate::platform::paths;

/// A file or a folder that the user named. All its paths are comparable ones.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    /// Its absolute path, with and without links resolved, and its path in every other checkout of its repository.
    paths: Vec<String>,
    /// Its repository, and its path relative to a checkout.
    in_repository: Option<(Project, String)>,
    /// The sessions of that repository, once [`with_checkouts_in`](Self::with_checkouts_in) has looked them up.
    group: Option<Arc<ProjectGroup>>,
    /// The path as it was typed, if it is relative and names nothing here. It may then be in any project.
    anywhere: Option<String>,
}

impl Location {
    pub fn parse(text: &str, environment: &Environment) -> Self {
        let text = &*paths::from_windows(text);
        let path = normalize(&environment.resolve(text));
        // The path may no longer exist, so links are resolved only in the part of it that does.
        let folder = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(&path);
        let real_path = match (folder.canonicalize(), path.strip_prefix(folder)) {
            (Ok(real_folder), Ok(rest)) => real_folder.join(rest),
            _ => path.clone(),
        };
        let project = Project::containing(folder, environment);
        // A worktree may lie inside the main checkout, so the innermost checkout is the one that counts.
        let relative_paths = project.checkouts().iter().filter_map(|checkout| real_path.strip_prefix(checkout).ok());
        let relative = relative_paths.min_by_key(|relative| relative.as_os_str().len()).map(Path::to_owned);
        let is_anchored = path.exists() || ["/", "~", "./", "../"].iter().any(|prefix| text.starts_with(prefix));
        let mut spellings = Vec::new();
        if let Some(relative) = &relative {
            spellings.extend(project.checkouts().iter().map(|checkout| checkout.join(relative)));
        }
        spellings.extend([path, real_path]);
        let comparable = |path: &Path| paths::comparable_path(path).into_owned();
        Self {
            paths: spellings.iter().map(|path| comparable(path)).collect(),
            in_repository: relative.map(|relative| (project, comparable(&relative))),
            group: None,
            anywhere: if is_anchored { None } else { Some(paths::comparable(text).into_owned()) },
        }
    }

    /// Returns a location that also covers what sessions of other projects did in this repository's former checkouts.
    pub fn with_checkouts_in(&self, catalog: &Catalog) -> Self {
        let group = self.project().and_then(|project| catalog.project_group(project)).cloned();
        Self { group, ..self.clone() }
    }

    /// The repository that the location is in.
    pub fn project(&self) -> Option<&Project> {
        self.in_repository.as_ref().map(|(project, _)| project)
    }

    /// Whether a file that a session touched is this file, or is in this folder.
    pub fn contains(&self, entry: &Entry, file: &str) -> bool {
        let mut file = paths::comparable(file);
        if file.contains("..") {
            file = normalize(Path::new(&*file)).to_string_lossy().into_owned().into();
        }
        let is_here = |file: &str| self.paths.iter().any(|path| paths::below(file, path).is_some());
        is_here(&file)
            || self.anywhere.as_ref().is_some_and(|name| Path::new(&*file).ancestors().any(|it| it.ends_with(name)))
            || entry.place.moved_path(&file).is_some_and(|moved| is_here(&moved))
            || self.is_in_unlisted_checkout(entry, &file)
    }

    /// Whether a file has this location's path within the session's own project, whichever project that is.
    pub fn has_same_relative_path(&self, entry: &Entry, file: &str) -> bool {
        entry.relative_path(file).is_some_and(|relative| self.contains_relative(&relative))
    }

    /// Git no longer lists a worktree that was removed, and never lists another clone.
    fn is_in_unlisted_checkout(&self, entry: &Entry, file: &str) -> bool {
        if self.project().is_some_and(|project| project.is(&entry.place.project)) {
            return self.has_same_relative_path(entry, file);
        }
        // The folders of another project may lie inside a checkout of this one.
        let in_group = self.group.as_ref().and_then(|group| group.relative_path(file));
        in_group.is_some_and(|relative| self.contains_relative(relative)) && entry.relative_path(file).is_none()
    }

    fn contains_relative(&self, relative: &str) -> bool {
        self.in_repository.as_ref().is_some_and(|(_, own)| paths::below(relative, own).is_some())
    }
}
