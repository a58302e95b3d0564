//! Deciding whether a path that an agent touched is the file or folder that the user means, in any checkout.

use std::path::{Path, PathBuf};

use crate::model::project::{Project, remote_identity};
use crate::model::session::SessionMeta;
use crate::platform::checkout::normalize;
use crate::platform::environment::Environment;

/// A file or a folder that the user named.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    /// Its absolute path, with and without links resolved, and its path in every other checkout of its repository.
    paths: Vec<PathBuf>,
    /// Its repository, and its path relative to a checkout.
    in_repository: Option<(Project, PathBuf)>,
    /// The path as it was typed, if it is relative and names nothing here. It may then be in any project.
    anywhere: Option<PathBuf>,
}

impl Location {
    pub fn parse(text: &str, environment: &Environment) -> Self {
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
        let mut paths = Vec::new();
        if let Some(relative) = &relative {
            paths.extend(project.checkouts().iter().map(|checkout| checkout.join(relative)));
        }
        paths.extend([path, real_path]);
        Self {
            paths,
            in_repository: relative.map(|relative| (project, relative)),
            anywhere: if is_anchored { None } else { Some(text.into()) },
        }
    }

    /// Whether a file that `session` touched is this file, or is in this folder.
    pub fn contains(&self, session: &SessionMeta, file: &str) -> bool {
        let normalized = file.contains("..").then(|| normalize(Path::new(file)));
        let file = normalized.as_deref().unwrap_or(Path::new(file));
        self.paths.iter().any(|path| file.starts_with(path))
            || self.anywhere.as_ref().is_some_and(|name| file.ancestors().any(|path| path.ends_with(name)))
            || self.is_in_unlisted_checkout(session, file)
    }

    /// Git no longer lists a worktree that was removed, and never lists another clone.
    fn is_in_unlisted_checkout(&self, session: &SessionMeta, file: &Path) -> bool {
        let Some((project, relative)) = &self.in_repository else { return false };
        let Some(directory) = session.project.as_deref() else { return false };
        if !file.strip_prefix(directory).is_ok_and(|rest| rest.starts_with(relative)) {
            return false;
        }
        if project.contains_directory(directory) {
            let parent = Path::new(directory).parent();
            parent.is_some_and(|parent| parent.ends_with("worktrees") || parent.ends_with(".worktrees"))
        } else {
            session.remote.as_deref().is_some_and(|url| Some(&*remote_identity(url)) == project.remote())
        }
    }
}
