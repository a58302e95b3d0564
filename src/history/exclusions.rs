//! The folders whose sessions are never saved, nor given to an agent.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use foldhash::HashMap;

use crate::environment::Environment;
use crate::index::{Catalog, Entry};
use crate::project::Project;

pub struct Exclusions {
    home: Environment,
    /// As they are written, and with their links followed.
    folders: Vec<PathBuf>,
    /// Those that are checkouts, whose sessions on other machines are known by their remote.
    checkouts: OnceLock<Vec<Project>>,
    verdicts: Mutex<HashMap<String, bool>>,
}

impl Exclusions {
    pub fn new(environment: &Environment, named: &[PathBuf]) -> Self {
        let home = Environment::at(&environment.home);
        let named = named.iter().map(|path| home.resolve(path));
        let folders = named.flat_map(|path| path.canonicalize().into_iter().chain([path])).collect();
        Self { home, folders, checkouts: OnceLock::new(), verdicts: Mutex::default() }
    }

    pub fn has_session(&self, entry: &Entry) -> bool {
        let site = &entry.site;
        let has_digest = |folder: &PathBuf| {
            let digest = site.project_digest.as_ref();
            digest.is_some_and(|digest| entry.agent.project_digests(&folder.to_string_lossy()).contains(digest))
        };
        let checkouts = self.checkouts.get_or_init(|| {
            let checkouts =
                self.folders.iter().filter(|folder| folder.join(".git").is_dir() && **folder != self.home.home);
            checkouts.map(|folder| Project::containing(folder, &self.home)).collect()
        });
        site.project.as_deref().map_or_else(|| self.folders.iter().any(has_digest), |it| self.has_directory(it))
            || checkouts.iter().any(|checkout| entry.is_in(checkout))
    }

    /// The session, or any of its sub-agents.
    pub fn has_part_of(&self, catalog: &Catalog, entry: &Entry) -> bool {
        !self.folders.is_empty() && catalog.with_subagents(entry).iter().any(|it| self.has_session(it))
    }

    /// Also by way of a link, or as a worktree of a checkout that is excluded.
    pub fn has_directory(&self, directory: &str) -> bool {
        if self.folders.is_empty() {
            return false;
        }
        let judge = || {
            let path = Path::new(directory);
            let project = Project::containing(path, &self.home);
            let ways = [Some(path.to_owned()), path.canonicalize().ok(), project.main_checkout().map(Path::to_owned)];
            ways.iter().flatten().any(|way| self.folders.iter().any(|folder| way.starts_with(folder)))
        };
        let mut verdicts = self.verdicts.lock().unwrap_or_else(PoisonError::into_inner);
        *verdicts.entry(directory.to_owned()).or_insert_with(judge)
    }
}
