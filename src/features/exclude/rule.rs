//! Whether one session, taken by itself, has been in an excluded folder.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::Exclusion;
use super::patterns::{GLOB_CHARACTERS, Pattern, may_expand_into};
use crate::index::{Entry, Facets};
use crate::model::project::layout::COMMON_BRANCHES;
use crate::model::project::{Remotes, remote_identity};
use crate::model::session::{Origin, SessionId};
use crate::platform::checkout::{Checkout, normalize};
use crate::platform::paths;
use crate::storage::folders::{Folders, PathMap, State};

/// How far below an entry's folder checkouts are looked for, and in how many folders. One that lies deeper is found
/// as soon as a session begins in it or in one of its worktrees.
const SEARCH_DEPTH: usize = 3;
const MAX_SEARCHED_FOLDERS: usize = 500;

pub struct Rule {
    home: PathBuf,
    patterns: Vec<Pattern>,
    pub folders: Folders,
    /// The known folders that are excluded.
    excluded_folders: Vec<PathBuf>,
    excluded_checkouts: Vec<Checkout>,
    /// An excluded main checkout for each remote that one has had, with and without SSH aliases resolved.
    excluded_remotes: HashMap<String, PathBuf>,
    remotes: Remotes,
    matched: PathMap<bool>,
    /// The remote of each main checkout that was asked about.
    origins: HashMap<PathBuf, Option<String>>,
}

impl Rule {
    /// Looks at the excluded folders and at `projects`, the directories in which sessions began.
    pub fn new(entries: &[PathBuf], home: &Path, mut folders: Folders, projects: &[&str]) -> Self {
        let patterns: Vec<Pattern> = entries.iter().map(|entry| Pattern::new(entry, home)).collect();
        for project in projects.iter().map(Path::new).filter(|project| project.has_root()) {
            folders.remember(&normalize(project));
        }
        for pattern in &patterns {
            search(pattern, &mut folders);
        }
        let mut rule = Self {
            home: home.to_owned(),
            patterns,
            folders,
            excluded_folders: Vec::new(),
            excluded_checkouts: Vec::new(),
            excluded_remotes: HashMap::default(),
            remotes: Remotes::load(home),
            matched: HashMap::default(),
            origins: HashMap::default(),
        };
        for folder in rule.folders.remembered() {
            if !rule.patterns.is_empty() && rule.matches(&folder) {
                rule.add_excluded_folder(folder);
            }
        }
        for (remote, checkouts) in rule.folders.remotes.clone() {
            if let Some(checkout) = checkouts.into_iter().find(|checkout| checkout != home && rule.matches(checkout)) {
                rule.excluded_remotes.insert(rule.remotes.identity(&remote), checkout.clone());
                rule.excluded_remotes.insert(remote, checkout);
            }
        }
        rule
    }

    fn add_excluded_folder(&mut self, folder: PathBuf) {
        if let State::Folder { checkout: Some(checkout), .. } = self.folders.state(&folder)
            && checkout.main == folder
            && folder != self.home
        {
            self.folders.remember_repository(&checkout);
            self.excluded_checkouts.push(checkout);
        }
        self.excluded_folders.push(folder);
    }

    fn origin(&mut self, checkout: &Checkout) -> Option<String> {
        let read = || checkout.origin().as_deref().map(remote_identity);
        self.origins.entry(checkout.main.clone()).or_insert_with(read).clone()
    }

    /// Whether an absolute path is in an excluded folder, under any name that it has or had.
    pub fn matches(&mut self, path: &Path) -> bool {
        if let Some(&is_match) = self.matched.get(path.as_os_str()) {
            return is_match;
        }
        let names = self.folders.names(path);
        let is_match = names.iter().any(|name| self.patterns.iter().any(|pattern| pattern.matches(name)));
        self.matched.insert(path.into(), is_match);
        is_match
    }

    /// The entries that match neither a folder nor any of these paths.
    pub fn unused_entries(&mut self, paths: Vec<PathBuf>) -> Vec<String> {
        let mut names = self.folders.remembered();
        names.extend(paths.iter().flat_map(|path| self.folders.names(path)));
        let is_used = |pattern: &&Pattern| {
            (pattern.is_literal() && pattern.base.exists()) || names.iter().any(|name| pattern.matches(name))
        };
        self.patterns.iter().filter(|pattern| !is_used(pattern)).map(|pattern| pattern.entry.clone()).collect()
    }

    /// The directories that a session worked in.
    pub fn directories(&self, entry: &Entry, facets: &Facets) -> Vec<PathBuf> {
        self.resolve_all(entry, entry.workspace.project.iter().chain(&facets.footprint.directories))
    }

    /// The files that a session read or changed, and the other paths that its calls named.
    pub fn paths(&self, entry: &Entry, facets: &Facets) -> Vec<PathBuf> {
        self.resolve_all(entry, facets.files.iter().map(|file| &file.path).chain(&facets.footprint.paths))
    }

    fn resolve_all<'a>(&self, entry: &Entry, paths: impl IntoIterator<Item = &'a String>) -> Vec<PathBuf> {
        paths.into_iter().filter_map(|path| self.resolve(entry, path)).collect()
    }

    fn resolve(&self, entry: &Entry, path: &str) -> Option<PathBuf> {
        let project = entry.workspace.project.as_deref().unwrap_or_default();
        let absolute = match Path::new(path).strip_prefix("~") {
            Ok(rest) => self.home.join(rest),
            Err(_) if paths::is_absolute(path) => PathBuf::from(&*paths::from_windows(path)),
            Err(_) => PathBuf::from(&*paths::from_windows(&paths::join(project, path))),
        };
        let text = absolute.to_string_lossy();
        let is_normal = !(text.contains("/.") || text.contains("//") || text.ends_with('/'));
        absolute.has_root().then(|| if is_normal { absolute.clone() } else { normalize(&absolute) })
    }

    pub fn check(&mut self, entry: &Entry, facets: &Facets) -> Option<Exclusion> {
        if let Some(path) = self.cause(entry, facets).or_else(|| self.remembered_cause(entry.id)) {
            return Some(Exclusion::Excluded(path));
        }
        // Another machine's folders mean nothing here.
        if entry.origin == Origin::Record {
            return None;
        }
        for folder in self.directories(entry, facets).iter().flat_map(|directory| directory.ancestors()) {
            if let State::Unreadable(error) = self.folders.state(folder) {
                return Some(Exclusion::Unknown(format!("the folder {} cannot be read ({error})", folder.display())));
            }
        }
        None
    }

    /// The excluded path that a session has been at, if there is one.
    pub fn cause(&mut self, entry: &Entry, facets: &Facets) -> Option<PathBuf> {
        let directories = self.directories(entry, facets);
        let files = self.resolve_all(entry, facets.files.iter().map(|file| &file.path));
        let certain = directories.iter().chain(&files).find(|path| self.matches(path)).cloned();
        certain
            .or_else(|| {
                let words = self.resolve_all(entry, &facets.footprint.paths);
                words.into_iter().find(|path| self.matches_word(path))
            })
            .or_else(|| self.cause_by_other_home(entry))
            .or_else(|| self.cause_by_digest(entry))
            .or_else(|| self.cause_by_remote(entry, &directories))
            .or_else(|| self.cause_by_branch(entry))
            .or_else(|| self.cause_by_project(entry, directories.iter().chain(&files)))
    }

    /// Like [`matches`](Self::matches), for a word of a command, which may only look like a path. `**/payroll` must not
    /// catch the branch in `git push origin fix/payroll`, so a glob counts only for a folder that exists or once did.
    fn matches_word(&mut self, path: &Path) -> bool {
        if !self.matches(path) {
            return path.to_string_lossy().contains(GLOB_CHARACTERS) && may_expand_into(path, &self.excluded_folders);
        }
        let names = self.folders.names(path);
        let mut literals = self.patterns.iter().filter(|pattern| pattern.is_literal());
        if literals.any(|pattern| names.iter().any(|name| pattern.matches(name))) {
            return true;
        }
        names.iter().flat_map(|name| name.ancestors()).any(|folder| {
            let exists = matches!(self.folders.state(folder), State::Folder { .. }) || folder.is_file();
            (exists && self.matches(folder)) || self.excluded_folders.iter().any(|known| known == folder)
        })
    }

    /// An entry such as `~/clients` also means that folder in the home of the machine that saved a record.
    fn cause_by_other_home(&mut self, entry: &Entry) -> Option<PathBuf> {
        let project = entry.workspace.project.as_deref().filter(|_| entry.origin == Origin::Record)?;
        let path = self.in_own_home(Path::new(project))?;
        self.matches(&path).then_some(path)
    }

    /// The path in this user's home that corresponds to a path in another home folder.
    pub fn in_own_home(&self, path: &Path) -> Option<PathBuf> {
        let parents_of_homes = [Path::new("/home"), Path::new("/Users")].into_iter().chain(self.home.parent());
        let mut below = parents_of_homes.filter_map(|parent| path.strip_prefix(parent).ok());
        Some(self.home.iter().chain(below.next()?.iter().skip(1)).collect())
    }

    /// The path for which a session was excluded earlier, if that is still excluded.
    pub fn remembered_cause(&mut self, id: SessionId) -> Option<PathBuf> {
        let paths = self.folders.sessions.get(&id.to_string())?.clone();
        paths.into_iter().find(|path| self.matches(path))
    }

    /// Some stores keep only a digest of a session's directory.
    fn cause_by_digest(&self, entry: &Entry) -> Option<PathBuf> {
        let digest = entry.workspace.project_digest.as_ref().filter(|_| entry.workspace.project.is_none())?;
        let named = self.patterns.iter().filter(|pattern| pattern.is_literal()).map(|pattern| &pattern.base);
        let has_digest = |folder: &&PathBuf| entry.agent.project_digests(&folder.to_string_lossy()).contains(digest);
        self.excluded_folders.iter().chain(named).find(has_digest).cloned()
    }

    /// Another clone of an excluded checkout has the same content, on this machine or on another.
    fn cause_by_remote(&mut self, entry: &Entry, directories: &[PathBuf]) -> Option<PathBuf> {
        if self.excluded_remotes.is_empty() {
            return None;
        }
        let mut remotes = Vec::from_iter(entry.remote().map(remote_identity));
        remotes.extend(entry.place.project.remotes.iter().cloned());
        for directory in directories.iter().filter(|_| entry.origin != Origin::Record) {
            let checkout = directory.ancestors().find_map(|folder| match self.folders.state(folder) {
                State::Folder { checkout, .. } if folder != self.home => checkout,
                _ => None,
            });
            remotes.extend(checkout.and_then(|checkout| self.origin(&checkout)));
        }
        let excluded = |remote: &String| self.excluded_remotes.get(remote);
        remotes.iter().find_map(|remote| excluded(remote).or_else(|| excluded(&self.remotes.identity(remote)))).cloned()
    }

    /// What is excluded in a main checkout is excluded wherever its project's sessions took place.
    fn cause_by_project<'a>(&mut self, entry: &Entry, named: impl Iterator<Item = &'a PathBuf>) -> Option<PathBuf> {
        let others = entry.place.project.main_checkouts.iter().filter(|main| *main != entry.place.checkout());
        let mut partly_excluded = Vec::new();
        for main in others.map(Path::new) {
            if self.matches(main) {
                return Some(main.to_owned());
            }
            if self.patterns.iter().any(|pattern| pattern.base.starts_with(main)) {
                partly_excluded.push(main);
            }
        }
        if partly_excluded.is_empty() {
            return None;
        }
        let relative_paths = named.filter_map(|path| entry.place.relative_path(&path.to_string_lossy()));
        let mut in_main = relative_paths.flat_map(|path| partly_excluded.iter().map(move |main| main.join(&path)));
        in_main.find(|path| self.matches(path))
    }

    /// A worktree may be added and removed again between two runs. Git then keeps nothing of it but its branch.
    fn cause_by_branch(&mut self, entry: &Entry) -> Option<PathBuf> {
        let branch = entry.workspace.branch.as_deref().filter(|branch| !COMMON_BRANCHES.contains(branch))?;
        let project = Path::new(entry.workspace.project.as_deref()?);
        let is_local = entry.origin != Origin::Record && entry.remote().is_none();
        if !is_local || !matches!(self.folders.state(project), State::NoFolder) {
            return None;
        }
        let checkout = self.excluded_checkouts.iter().find(|checkout| checkout.has_branch(branch))?;
        Some(checkout.main.clone())
    }
}

/// Remembers the folders that a pattern matches near its base, and so their worktrees.
fn search(pattern: &Pattern, folders: &mut Folders) {
    folders.remember(&pattern.base);
    // A pattern such as `**/private` has no place to start from.
    let mut level = Vec::from_iter(pattern.base.parent().map(|_| pattern.base.clone()));
    let mut budget = MAX_SEARCHED_FOLDERS;
    for _ in 0..SEARCH_DEPTH {
        let mut next_level = Vec::new();
        for folder in level {
            let is_checkout = matches!(folders.state(&folder), State::Folder { checkout: Some(_), .. });
            if is_checkout && pattern.matches(&folder) {
                continue;
            }
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let subfolders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file()));
            for entry in subfolders.filter(|entry| entry.file_name() != ".git").take(budget) {
                budget -= 1;
                if pattern.matches(&entry.path()) {
                    folders.remember(&entry.path());
                }
                next_level.push(entry.path());
            }
        }
        level = next_level;
    }
}
