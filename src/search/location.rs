//! Whether a path that an agent touched is the file or folder that the user means.

use std::path::{Path, PathBuf};

use crate::model::project::{Project, remote_identity};
use crate::model::session::SessionMeta;
use crate::platform::checkout::normalize;
use crate::platform::environment::Environment;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    /// It, in every checkout of its repository.
    paths: Vec<PathBuf>,
    /// Its repository, and its path in there.
    tracked: Option<(Project, PathBuf)>,
    /// A relative path that names nothing here, and so may be in any project.
    anywhere: Option<PathBuf>,
}

impl Location {
    pub fn parse(text: &str, environment: &Environment) -> Self {
        let path = normalize(&environment.resolve(text));
        let folder = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(&path);
        let followed = folder.canonicalize().ok().zip(path.strip_prefix(folder).ok());
        let real = followed.map_or_else(|| path.clone(), |(folder, rest)| folder.join(rest));
        let project = Project::containing(folder, environment);
        // A worktree may lie inside the main checkout.
        let inside = project.checkouts().iter().filter_map(|checkout| real.strip_prefix(checkout).ok());
        let inside = inside.min_by_key(|rest| rest.as_os_str().len()).map(Path::to_owned);
        let mut paths: Vec<_> =
            inside.iter().flat_map(|rest| project.checkouts().iter().map(move |it| it.join(rest))).collect();
        let is_loose = !path.exists() && !["/", "~", "./", "../"].iter().any(|start| text.starts_with(start));
        paths.extend([path, real]);
        Self { paths, tracked: inside.map(|rest| (project, rest)), anywhere: is_loose.then(|| text.into()) }
    }

    /// Whether a file that `session` touched is this one, or in this folder.
    pub fn holds(&self, session: &SessionMeta, file: &str) -> bool {
        let tidied = file.contains("..").then(|| normalize(Path::new(file)));
        let file = tidied.as_deref().unwrap_or(Path::new(file));
        self.paths.iter().any(|path| file.starts_with(path))
            || self.anywhere.as_ref().is_some_and(|name| file.ancestors().any(|path| path.ends_with(name)))
            || self.is_in_unlisted_checkout(session, file)
    }

    /// Git no longer lists a worktree that was removed, and never lists another clone.
    fn is_in_unlisted_checkout(&self, session: &SessionMeta, file: &Path) -> bool {
        let Some(((project, inside), directory)) = self.tracked.as_ref().zip(session.project.as_deref()) else {
            return false;
        };
        file.strip_prefix(directory).is_ok_and(|rest| rest.starts_with(inside))
            && if project.contains_directory(directory) {
                Path::new(directory).parent().is_some_and(|it| it.ends_with("worktrees") || it.ends_with(".worktrees"))
            } else {
                session.remote.as_deref().is_some_and(|url| Some(&*remote_identity(url)) == project.remote())
            }
    }
}
