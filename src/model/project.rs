//! Which directories count as one project: a checkout, its subfolders and its worktrees.

use std::io;
use std::path::{Path, PathBuf};

use unicode_normalization::char::is_combining_mark;

use crate::model::session::words;
use crate::platform::checkout::Checkout;
use crate::platform::environment::Environment;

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
        let path = environment.resolve(text);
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
        Ok(Self::Folders { folders, remote: origin.as_deref().map(remote_identity) })
    }

    /// Returns whether a session belongs to this project, either by the directory that it began in or by its git
    /// remote.
    pub fn contains(&self, directory: Option<&str>, remote: Option<&str>) -> bool {
        let has_remote = |own| remote.is_some_and(|url| remote_identity(url) == own);
        directory.is_some_and(|directory| self.contains_directory(directory)) || self.remote().is_some_and(has_remote)
    }

    pub fn contains_directory(&self, directory: &str) -> bool {
        match self {
            Self::Name(name) => fold_path(directory).contains(&fold_path(name)),
            Self::Folders { folders, .. } => folders.iter().any(|folder| Path::new(directory).starts_with(folder)),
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

/// Returns `host/owner/name`, which is the same for every way of writing one remote and holds no credentials.
pub fn remote_identity(url: &str) -> String {
    let rest = url.split_once("://").map_or_else(|| url.replacen(':', "/", 1), |(_, rest)| rest.to_owned());
    let (authority, path) = rest.split_once('/').unwrap_or((&rest, ""));
    let host = authority.rsplit('@').next().and_then(|host| host.split(':').next()).unwrap_or_default();
    format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git")).to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_is_one_identity() {
        for url in [
            "git@example.com:Dev/shop.git",
            "https://me:secret@example.com/dev/shop/",
            "ssh://git@example.com:22/dev/shop.git",
        ] {
            assert_eq!(remote_identity(url), "example.com/dev/shop");
        }
    }
}
