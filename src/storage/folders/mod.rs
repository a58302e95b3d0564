//! What is remembered of folders: the other names that a path has or once had, through links, worktrees and renames,
//! and the repository that it was in.
//!
//! [`Folders`] combines the facts in a log with what the disk holds now, and adds what is new to the log. Both the
//! grouping of sessions into projects and the `exclude` setting rely on it.

mod log;
mod repositories;

use std::ffi::OsString;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use foldhash::{HashMap, HashSet};

pub use self::log::Fact;
use self::log::{Move, Sighting};
pub use self::repositories::InRepository;
use crate::platform::checkout::{Checkout, if_present};
use crate::platform::environment::Environment;

/// How many links, worktrees and renames may lie between a path and another of its names.
const MAX_HOPS: usize = 4;
/// Links that lead in a circle would give a path any number of names.
const MAX_NAMES: usize = 256;

/// A map whose keys are normalized paths. A `Path` is hashed step by step, which is several times slower.
pub type PathMap<T> = HashMap<OsString, T>;

/// What is at a path right now.
#[derive(Clone)]
pub enum State {
    /// Nothing, or a file.
    NoFolder,
    Folder {
        identity: String,
        checkout: Option<Checkout>,
    },
    Unreadable(String),
}

/// The facts from the log, and what has been looked at on the disk since.
#[derive(Default)]
pub struct Folders {
    known: HashSet<Fact>,
    /// The facts that the log lacks.
    unsaved: Vec<Fact>,
    states: PathMap<State>,
    identities: PathMap<Vec<String>>,
    paths: HashMap<String, Vec<PathBuf>>,
    aliases: PathMap<Vec<PathBuf>>,
    /// The names of each folder that has been asked about.
    folder_names: PathMap<Vec<PathBuf>>,
    /// The repositories that have been at each path, with the latest last.
    repositories: PathMap<Vec<Sighting>>,
    /// The main checkouts whose repositories have been looked at.
    examined: HashSet<PathBuf>,
    /// The user's moves, with the latest last.
    moves: Vec<Move>,
    /// The folders whose moves the user has taken back.
    taken_back: Vec<PathBuf>,
    /// The names in each folder that was searched for a renamed one, by their inodes.
    listings: PathMap<HashMap<u64, OsString>>,
    /// The main checkouts that have had each remote.
    pub remotes: HashMap<String, Vec<PathBuf>>,
    /// The paths for which each session was once excluded, by its id.
    pub sessions: HashMap<String, Vec<PathBuf>>,
}

impl Folders {
    pub fn load(environment: &Environment) -> Result<Self> {
        let mut folders = Self::default();
        for fact in log::read(&log_file(environment))? {
            folders.add(fact);
        }
        folders.unsaved.clear();
        Ok(folders)
    }

    /// Adds to the log what has been learned since it was loaded.
    pub fn save(&mut self, environment: &Environment) -> Result<()> {
        if self.unsaved.is_empty() {
            return Ok(());
        }
        log::append(&log_file(environment), std::mem::take(&mut self.unsaved))
    }

    /// Removes from the log what was seen of these folders.
    pub fn forget(environment: &Environment, folders: &[PathBuf]) -> Result<()> {
        log::remove(&log_file(environment), |fact| match fact {
            Fact::Folder { path, .. } | Fact::Alias { path, .. } | Fact::Repository(Sighting { path, .. }) => {
                folders.contains(path)
            }
            Fact::Moved(_) | Fact::Session { .. } => false,
        })
    }

    /// Returns a number that changes whenever the log does.
    pub fn revision(environment: &Environment) -> u64 {
        log_file(environment).metadata().map_or(0, |log| log.len())
    }

    pub fn add(&mut self, fact: Fact) {
        if !self.known.insert(fact.clone()) {
            return;
        }
        self.unsaved.push(fact.clone());
        match fact {
            Fact::Folder { path, identity } => {
                self.identities.entry(path.clone().into()).or_default().push(identity.clone());
                self.paths.entry(identity).or_default().push(path);
            }
            Fact::Alias { path, target } => self.aliases.entry(path.into()).or_default().push(target),
            Fact::Repository(sighting) => self.add_sighting(sighting),
            Fact::Moved(undo) if undo.path == undo.target => {
                let earlier = self.moves.extract_if(.., |earlier| earlier.path == undo.path);
                self.taken_back.extend(earlier.map(|earlier| earlier.path));
            }
            Fact::Moved(moved) => self.moves.push(moved),
            Fact::Session { path, id } => self.sessions.entry(id).or_default().push(path),
        }
    }

    /// Every folder that has ever been remembered.
    pub fn remembered(&self) -> Vec<PathBuf> {
        self.identities.keys().chain(self.aliases.keys()).map(PathBuf::from).collect()
    }

    /// Remembers a folder and those above it, so that they are recognized under another name.
    pub fn remember(&mut self, path: &Path) {
        for folder in path.ancestors() {
            if let State::Folder { identity, .. } = self.state(folder) {
                self.add(Fact::Folder { path: folder.to_owned(), identity });
            }
        }
    }

    /// Looks at a path once. Links and worktrees are always remembered.
    pub fn state(&mut self, path: &Path) -> State {
        if let Some(state) = self.states.get(path.as_os_str()) {
            return state.clone();
        }
        // Ancestors are looked at from the top, since a path from a transcript may have thousands of steps.
        let unseen: Vec<&Path> =
            path.ancestors().take_while(|step| !self.states.contains_key(step.as_os_str())).collect();
        let mut state = State::NoFolder;
        for step in unseen.into_iter().rev() {
            if matches!(step.parent().and_then(|parent| self.states.get(parent.as_os_str())), Some(State::NoFolder)) {
                self.states.insert(path.into(), State::NoFolder);
                return State::NoFolder;
            }
            state = self.inspect(step).unwrap_or_else(|error| State::Unreadable(error.to_string()));
            self.states.insert(step.into(), state.clone());
        }
        state
    }

    fn inspect(&mut self, path: &Path) -> io::Result<State> {
        let Some(mut metadata) = if_present(path.symlink_metadata())? else { return Ok(State::NoFolder) };
        if metadata.is_symlink() {
            let Some(target) = if_present(path.canonicalize())? else { return Ok(State::NoFolder) };
            metadata = target.metadata()?;
            self.add(Fact::Alias { path: path.to_owned(), target });
        }
        if !metadata.is_dir() {
            return Ok(State::NoFolder);
        }
        let checkout = Checkout::at(path)?;
        if let Some(checkout) = &checkout {
            for worktree in checkout.worktrees().into_iter().chain([path.to_owned()]) {
                if worktree != checkout.main {
                    self.add(Fact::Alias { path: worktree, target: checkout.main.clone() });
                }
            }
        }
        Ok(State::Folder { identity: identity(&metadata), checkout })
    }

    /// The path itself, then its other names, the nearest first.
    pub fn names(&mut self, path: &Path) -> Vec<PathBuf> {
        let Some((parent, name)) = path.parent().zip(path.file_name()) else { return vec![path.to_owned()] };
        let is_folder = !matches!(self.state(parent), State::NoFolder) && !matches!(self.state(path), State::NoFolder);
        let is_remembered = self.identities.contains_key(path.as_os_str())
            || self.aliases.contains_key(path.as_os_str())
            || self.moved_names(path).next().is_some();
        if is_folder || is_remembered {
            return self.find_names(path);
        }
        // Most paths are plain files, which have other names only through their folder.
        if !self.folder_names.contains_key(parent.as_os_str()) {
            let names = self.find_names(parent);
            self.folder_names.insert(parent.into(), names);
        }
        self.folder_names[parent.as_os_str()].iter().map(|folder| folder.join(name)).collect()
    }

    fn find_names(&mut self, path: &Path) -> Vec<PathBuf> {
        let mut names = vec![path.to_owned()];
        let mut done = 0;
        for _ in 0..MAX_HOPS {
            let newest = done..names.len();
            done = names.len();
            for position in newest {
                for other in self.other_names(&names[position]) {
                    if names.len() < MAX_NAMES && !names.contains(&other) {
                        names.push(other);
                    }
                }
            }
        }
        names
    }

    fn other_names(&mut self, path: &Path) -> Vec<PathBuf> {
        self.state(path);
        let mut names = Vec::new();
        for folder in path.ancestors() {
            let present = match self.states.get(folder.as_os_str()) {
                Some(State::Folder { identity, .. }) => Some(identity),
                _ => None,
            };
            let identities = self.identities.get(folder.as_os_str()).into_iter().flatten().chain(present);
            let same_folders = identities.filter_map(|identity| self.paths.get(identity)).flatten();
            let aliases = self.aliases.get(folder.as_os_str()).into_iter().flatten();
            for other in same_folders.chain(aliases).chain(self.moved_names(folder)) {
                if other != folder {
                    names.push(other.iter().chain(path.iter().skip(folder.iter().count())).collect());
                }
            }
        }
        names
    }

    /// The folders that the user has moved this one to or from.
    fn moved_names(&self, folder: &Path) -> impl Iterator<Item = &PathBuf> {
        let targets = self.moves.iter().filter(move |it| it.path == folder).map(|it| &it.target);
        targets.chain(self.moves.iter().filter(move |it| it.target == folder).map(|it| &it.path))
    }
}

fn log_file(environment: &Environment) -> PathBuf {
    environment.data_folder().join(log::FILE)
}

fn birth(metadata: &Metadata) -> Option<Duration> {
    metadata.created().ok()?.duration_since(UNIX_EPOCH).ok().filter(|birth| !birth.is_zero())
}

/// The time of birth tells a folder from a later one that got its inode. The device's number is used only where there
/// is no such time, since it can change at a restart.
fn identity(metadata: &Metadata) -> String {
    match birth(metadata) {
        Some(birth) => format!("{}@{}", metadata.ino(), birth.as_nanos()),
        None => format!("{}:{}", metadata.dev(), metadata.ino()),
    }
}
