//! Which directories count as one project: a repository's checkouts, their subfolders and their worktrees.
//!
//! A [`Project`] is what a user asks for, by a path or a name. A [`ProjectGroup`] is what the sessions are sorted into:
//! [`group`] takes a [`Site`] for each directory in which sessions began, and gives each its [`Place`] in a group.

mod grouping;
mod landmarks;
pub mod layout;
mod place;
pub mod pushes;
mod remote;
mod site;
mod spellings;

use std::io;
use std::path::{Path, PathBuf};

use unicode_normalization::char::is_combining_mark;

pub use self::grouping::{Checkouts, group};
pub use self::landmarks::{Landmarks, landmarks_on};
pub use self::place::{Evidence, Place, ProjectGroup};
pub use self::remote::{Remotes, is_namesake, remote_identity};
pub use self::site::{SeenRepository, Site};
pub use self::spellings::Spellings;
use crate::model::session::words;
use crate::platform::checkout::Checkout;
use crate::platform::environment::Environment;
use crate::platform::paths;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Project {
    /// A project on disk. `folders` holds the main checkout and the worktrees, if there are any, and then the directory
    /// that was asked about, with and without its links resolved.
    Folders { folders: Vec<PathBuf>, remote: Option<String> },
    /// Part of a folder's name, in lowercase.
    Name(String),
}

impl Project {
    /// Takes the text as a path if it looks like one, and otherwise as a name.
    pub fn parse(text: &str, environment: &Environment) -> Self {
        let text = &*paths::from_windows(text);
        let path = paths::on_disk(&environment.resolve(text).to_string_lossy());
        if matches!(text, "." | "..") || ["/", "~", "./", "../"].iter().any(|start| text.starts_with(start)) {
            Self::containing(&path, environment)
        } else {
            Self::Name(text.trim_end_matches('/').to_lowercase())
        }
    }

    /// Returns the project that a directory is in. A directory that cannot be read is a project by itself.
    pub fn containing(directory: &Path, environment: &Environment) -> Self {
        let alone = |_| Self::Folders { folders: vec![directory.to_owned(); 2], remote: None };
        Self::try_containing(directory, environment).unwrap_or_else(alone)
    }

    /// Like [`containing`](Self::containing), but fails if it is unknown whether the directory is in a repository.
    pub fn try_containing(directory: &Path, environment: &Environment) -> io::Result<Self> {
        let real = directory.canonicalize().unwrap_or_else(|_| directory.to_owned());
        let checkout = Checkout::containing(&real, &environment.home)?.filter(|_| real.exists());
        let mut folders = Vec::new();
        if let Some(checkout) = &checkout {
            folders.extend(checkout.main_worktree());
            folders.extend(checkout.worktrees());
        }
        folders.extend([real, directory.to_owned()]);
        let origin = checkout.and_then(|checkout| checkout.origin());
        Ok(Self::Folders { folders, remote: origin.map(|url| Remotes::load(&environment.home).identity(&url)) })
    }

    /// Whether a session belongs to this project: it is of the same repository, or began in one of these folders.
    pub fn contains(&self, place: &Place) -> bool {
        let group = &place.project;
        let is_in_group = match self {
            Self::Name(name) => fold_path(&group.name).contains(&fold_path(name)),
            // A folder that holds a checkout holds its worktrees too, wherever they are.
            Self::Folders { .. } => self.is(group) || (!place.is_replaced && self.contains_directory(&group.path)),
        };
        let is_still_there = !place.is_replaced || matches!(self, Self::Name(_)) || self.checkouts().is_empty();
        is_in_group
            || (is_still_there && self.contains_directory(&place.directory))
            || place.moved_to.as_ref().is_some_and(|path| self.contains_directory(&path.to_string_lossy()))
    }

    /// Whether a group of sessions is this very repository or folder, and not only something inside it.
    pub fn is(&self, group: &ProjectGroup) -> bool {
        let Self::Folders { folders, remote } = self else { return false };
        let mut own_folders = folders.first().into_iter().chain(folders.last());
        remote.as_ref().is_some_and(|remote| group.remotes.contains(remote))
            || own_folders.any(|folder| group.checkouts.contains(&*paths::comparable_path(folder)))
    }

    pub fn contains_directory(&self, directory: &str) -> bool {
        let directory = paths::comparable(directory);
        match self {
            Self::Name(name) => fold_path(&directory).contains(&fold_path(name)),
            Self::Folders { folders, .. } => {
                folders.iter().any(|folder| paths::below(&directory, &paths::comparable_path(folder)).is_some())
            }
        }
    }

    /// Returns the [`remote_identity`] of the project's `origin`.
    pub fn remote(&self) -> Option<&str> {
        let Self::Folders { remote, .. } = self else { return None };
        remote.as_deref()
    }

    /// Returns the main checkout and the worktrees, if the project is a repository.
    pub fn checkouts(&self) -> &[PathBuf] {
        let Self::Folders { folders, .. } = self else { return &[] };
        // The last two are the directory that was asked about, with and without its links followed.
        &folders[..folders.len().saturating_sub(2)]
    }

    /// Returns the main checkout, if the project is a repository.
    pub fn main_checkout(&self) -> Option<&Path> {
        let Self::Folders { folders, .. } = self else { return None };
        folders.first().map(PathBuf::as_path).filter(|folder| folder.join(".git").exists())
    }

    /// Returns the main checkout, or else the directory that was asked about. A name has neither.
    pub fn folder(&self) -> Option<&Path> {
        let Self::Folders { folders, .. } = self else { return None };
        folders.first().map(PathBuf::as_path)
    }

    pub fn label(&self) -> String {
        match self {
            Self::Name(name) => name.clone(),
            Self::Folders { folders, .. } => {
                let main = folders.first().map_or(Path::new("/"), PathBuf::as_path);
                main.file_name().unwrap_or(main.as_os_str()).to_string_lossy().into_owned()
            }
        }
    }
}

/// Removes case and accents from a path, but keeps its punctuation.
fn fold_path(path: &str) -> String {
    let mut plain = String::with_capacity(path.len());
    for character in path.chars() {
        if !character.is_ascii() && (character.is_alphanumeric() || is_combining_mark(character)) {
            words::fold(character.encode_utf8(&mut [0; 4]), &mut plain);
        } else {
            plain.push(character.to_ascii_lowercase());
        }
    }
    plain
}
