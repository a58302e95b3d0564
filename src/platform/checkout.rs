//! Finding a git checkout and its worktrees from the files that git keeps for that.
//!
//! libgit2 refuses a repository of another owner, or in a format that it does not know, and its errors do not tell
//! those from a plain folder. Only a few small files are needed here, so they are read directly.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use crate::platform::limits;

/// Looking for the root commit ends after this many, which takes about a quarter of a second.
const MAX_HISTORY: usize = 20_000;
/// A larger git index takes longer to read than a whole command should.
const MAX_INDEX_BYTES: u64 = 4 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkout {
    /// The git directory that all worktrees of the repository share.
    common: PathBuf,
    /// The main checkout. For the worktrees of a bare repository, it is that repository.
    pub main: PathBuf,
}

impl Checkout {
    /// Returns the checkout whose top folder is `folder`, if there is one. An error means that the answer is unknown.
    pub fn at(folder: &Path) -> io::Result<Option<Self>> {
        let dot_git = folder.join(".git");
        let Some(metadata) = if_present(dot_git.metadata())? else { return Ok(None) };
        if metadata.is_dir() {
            return Ok(Some(Self { common: dot_git, main: folder.to_owned() }));
        }
        let text = limits::read_to_string(&dot_git, limits::SETTINGS)?;
        let Some(git_directory) = text.strip_prefix("gitdir:") else {
            return Err(io::Error::new(ErrorKind::InvalidData, "its .git file does not name a repository"));
        };
        let git_directory = normalize(&folder.join(git_directory.trim()));
        // This goes by the name alone, so that it still works after the main checkout was moved or deleted.
        let worktrees = git_directory.parent().filter(|parent| parent.ends_with("worktrees"));
        let Some(common) = worktrees.and_then(Path::parent) else {
            // A submodule, or a checkout that was made with `--separate-git-dir`.
            return Ok(Some(Self { common: git_directory, main: folder.to_owned() }));
        };
        let is_inside_checkout = common.ends_with(".git") || common.ends_with(".bare");
        let main = common.parent().filter(|_| is_inside_checkout).unwrap_or(common);
        Ok(Some(Self { common: common.to_owned(), main: main.to_owned() }))
    }

    /// The checkout that `directory` is in. A home folder that is a repository of dotfiles does not count for the
    /// folders in it.
    pub fn containing(directory: &Path, home: &Path) -> io::Result<Option<Self>> {
        for folder in directory.ancestors() {
            if folder == home && folder != directory {
                break;
            }
            if let Some(checkout) = Self::at(folder)? {
                return Ok(Some(checkout));
            }
        }
        Ok(None)
    }

    /// The main checkout, unless the repository is bare or gone.
    pub fn main_worktree(&self) -> Option<PathBuf> {
        self.main.canonicalize().ok().filter(|main| main.join(".git").exists() && !self.common.ends_with(".bare"))
    }

    /// The top folders of the linked worktrees, also of those that were deleted but not yet pruned.
    pub fn worktrees(&self) -> Vec<PathBuf> {
        let mut worktrees = Vec::new();
        for entry in self.common.join("worktrees").read_dir().into_iter().flatten().flatten() {
            if let Ok(dot_git) = limits::read_to_string(&entry.path().join("gitdir"), limits::SETTINGS) {
                worktrees.extend(normalize(&entry.path().join(dot_git.trim())).parent().map(Path::to_owned));
            }
        }
        worktrees
    }

    /// The git directory that all worktrees of the repository share.
    pub fn git_directory(&self) -> &Path {
        &self.common
    }

    /// The URL of `origin` as the repository's own config file has it. This is far cheaper than [`Self::origin`].
    pub fn configured_origin(&self) -> Option<String> {
        git2::Config::open(&self.common.join("config")).ok()?.get_string("remote.origin.url").ok()
    }

    /// The URL of `origin`.
    pub fn origin(&self) -> Option<String> {
        match git2::Repository::open_bare(&self.common) {
            // Only an open repository applies the user's `url.*.insteadOf` settings.
            Ok(repository) => Some(repository.find_remote("origin").ok()?.url().ok()?.to_owned()),
            Err(_) => self.configured_origin(),
        }
    }

    /// Whether it has no commit yet.
    pub fn is_empty(&self) -> bool {
        git2::Repository::open_bare(&self.common).is_ok_and(|repository| repository.head().is_err())
    }

    /// The commit at which the first parents of `HEAD` end. It is unknown in a shallow clone and in a very long history.
    pub fn root_commit(&self) -> Option<String> {
        let repository = git2::Repository::open_bare(&self.common).ok().filter(|it| !it.is_shallow())?;
        let head = repository.head().ok()?.peel_to_commit().ok();
        let mut history = std::iter::successors(head, |commit| commit.parent(0).ok()).take(MAX_HISTORY);
        history.find(|commit| commit.parent_count() == 0).map(|root| root.id().to_string())
    }

    /// The subject of the commit whose hash starts like this, if there is one.
    pub fn subject_of(&self, hash: &str) -> Option<String> {
        let repository = git2::Repository::open_bare(&self.common).ok()?;
        let commit = repository.find_commit_by_prefix(hash).ok()?;
        Some(String::from_utf8_lossy(commit.summary_bytes()?).into_owned())
    }

    /// The names of the local branches.
    pub fn branches(&self) -> Vec<String> {
        let Ok(repository) = git2::Repository::open_bare(&self.common) else { return Vec::new() };
        let branches = repository.branches(Some(git2::BranchType::Local)).into_iter().flatten().flatten();
        branches.filter_map(|(branch, _)| String::from_utf8(branch.name_bytes().ok()?.to_vec()).ok()).collect()
    }

    /// The paths of the files that git tracks in the main checkout, unless there are very many.
    pub fn tracked_files(&self) -> Vec<String> {
        if !self.common.join("index").metadata().is_ok_and(|index| index.len() <= MAX_INDEX_BYTES) {
            return Vec::new();
        }
        let Ok(index) = git2::Repository::open(&self.main).and_then(|it| it.index()) else { return Vec::new() };
        index.iter().filter_map(|entry| String::from_utf8(entry.path).ok()).collect()
    }

    /// Whether it has a local branch of this name.
    pub fn has_branch(&self, name: &str) -> bool {
        let repository = git2::Repository::open_bare(&self.common);
        repository.is_ok_and(|repository| repository.find_branch(name, git2::BranchType::Local).is_ok())
    }
}

/// Turns the errors that mean "there is no such file" into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    const ABSENT: [ErrorKind; 4] =
        [ErrorKind::NotFound, ErrorKind::NotADirectory, ErrorKind::InvalidFilename, ErrorKind::InvalidInput];
    match result {
        Err(error) if ABSENT.contains(&error.kind()) => Ok(None),
        other => other.map(Some),
    }
}

/// Resolves `.` and `..` without asking the file system.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::with_capacity(path.as_os_str().len());
    for step in path.components() {
        if step == Component::ParentDir {
            // The root is its own parent. A relative path keeps a `..` that has nothing to remove.
            let was_removed = normal.pop();
            if was_removed || normal.has_root() {
                continue;
            }
        }
        normal.push(step);
    }
    normal
}
