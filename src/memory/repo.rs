//! The repo on this machine: making it, locking it, and committing what belongs in it.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::build::TreeUpdateBuilder;
use git2::{
    Commit, DiffOptions, FileMode, IndexEntry, IndexTime, Oid, Repository, RepositoryInitOptions, RepositoryState,
    Signature, Tree,
};

use super::conversation::{self, Conversation};
use super::lists::{self, INDEX, PROJECT};
use super::record::{FILES, META};
use super::{Record, checkout, naming, rescue};
use crate::agents::Scan;
use crate::environment::Environment;
use crate::limits;
use crate::session::SessionId;
use crate::{files, forgotten, lineage};

pub(super) const INSIGHTS: (&str, &str) = (
    "global/cross-session-insights.md",
    "# Cross-Session Insights\n\n> What holds across projects. This file is yours to write.\n",
);
const BY_HAND: &str = "notes: edited by hand";
const IGNORE: (&str, &str) = (".gitignore", ".snapshots/\n.DS_Store\n");

/// A lock that knows whether its last holder died.
pub(super) struct Guard {
    file: File,
    follows_a_kill: bool,
}

impl Guard {
    /// Git's own lock files under `theirs` are removed if a process of ours was killed while it might have held them.
    pub fn take(git: &Path, name: &str, theirs: &[&str]) -> Result<Self> {
        let path = git.join(name);
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .with_context(|| format!("cannot open {}", path.display()))?;
        file.lock()?;
        let follows_a_kill = file.metadata()?.len() > 0;
        if follows_a_kill {
            for place in theirs {
                let _ = fs::remove_file(git.join(format!("{place}.lock")));
                Scan::default().walk(git, place, &mut |_, _, found| {
                    _ = found.name.ends_with(".lock").then(|| fs::remove_file(found.path()))
                });
            }
        }
        file.write_all(b"held")?;
        Ok(Self { file, follows_a_kill })
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let _ = self.file.set_len(0);
    }
}

/// The repo, locked for as long as this lives.
pub struct Repo {
    pub root: PathBuf,
    pub(super) git: Repository,
    guard: Guard,
}

impl Repo {
    /// Makes the repo if it is missing, and finishes whatever was left half done in it.
    pub fn open(root: &Path) -> Result<Self> {
        Self::try_open(root).with_context(|| format!("cannot use the memory repo {}", root.display()))
    }

    fn try_open(root: &Path) -> Result<Self> {
        let usual = root.join(".git");
        let folder = if usual.is_file() {
            Repository::open(root)?.path().to_owned()
        } else {
            files::create_folder(&usual).map(|()| usual)?
        };
        let guard = Guard::take(&folder, "everywhere-writing", &["index", "HEAD", "config", "refs/heads"])?;
        if guard.follows_a_kill {
            files::remove_drafts(&folder);
            Scan::default().walk(root, ".", &mut |_, _, found| {
                _ = found.name.starts_with(files::DRAFT).then(|| fs::remove_file(found.path()))
            });
        }
        let git = Repository::open(root)
            .or_else(|_| Repository::init_opts(root, RepositoryInitOptions::new().initial_head("main")?))?;
        let repo = Self { root: root.to_owned(), git, guard };
        checkout::resume(&repo)?;
        // A kill between a commit and its staging leaves git's index behind.
        if repo.guard.follows_a_kill && repo.git.state() == RepositoryState::Clean {
            repo.reset_index()?;
        }
        rescue::rescue(&repo)?;
        if repo.head().is_none() {
            files::create_folder(&root.join(".snapshots"))?;
            for (path, text) in [IGNORE, INSIGHTS].into_iter().filter(|(path, _)| !root.join(path).exists()) {
                files::replace(&root.join(path), text.as_bytes())?;
            }
            if !root.join(INDEX).exists() {
                lists::refresh(root, [])?;
            }
            repo.commit(&repo.changes()?, "init: everywhere memory repo")?;
        }
        Ok(repo)
    }

    pub(super) fn head(&self) -> Option<Commit<'_>> {
        self.git.head().ok()?.peel_to_commit().ok()
    }

    pub(super) fn tree_of(&self, commit: Option<&Commit>) -> Result<Tree<'_>> {
        Ok(self
            .git
            .find_tree(commit.map_or_else(|| self.git.treebuilder(None)?.write(), |commit| Ok(commit.tree_id()))?)?)
    }

    pub(super) fn content(&self, tree: &Tree, path: &str) -> Option<Vec<u8>> {
        Some(self.git.find_blob(tree.get_path(Path::new(path)).ok()?.id()).ok()?.content().to_vec())
    }

    /// The paths that differ from the last commit, of those that are tracked or belong in the repo.
    pub(super) fn changes(&self) -> Result<Vec<String>> {
        let tree = self.tree_of(self.head().as_ref())?;
        let mut options = DiffOptions::new();
        let diff = self.git.diff_tree_to_workdir_with_index(
            Some(&tree),
            Some(options.include_untracked(true).recurse_untracked_dirs(true)),
        )?;
        let paths = diff.deltas().filter_map(|delta| Some(delta.new_file().path()?.to_str()?.to_owned()));
        let is_plain = |path: &str| tree.get_path(Path::new(path)).map(|entry| checkout::is_file(entry.filemode()));
        Ok(paths.filter(|path| checkout::is_safe(path) && is_plain(path).unwrap_or_else(|_| belongs(path))).collect())
    }

    /// A tree with these files changed, or removed.
    pub(super) fn amend(&self, tree: &Tree, files: impl IntoIterator<Item = (String, Option<Vec<u8>>)>) -> Result<Oid> {
        let mut builder = TreeUpdateBuilder::new();
        for (path, content) in files {
            match content {
                Some(content) => _ = builder.upsert(&*path, self.git.blob(&content)?, FileMode::Blob)?,
                None if tree.get_path(Path::new(&path)).is_ok() => _ = builder.remove(&*path)?,
                None => {}
            }
        }
        Ok(builder.create_updated(&self.git, tree)?)
    }

    /// A commit that no branch points to yet.
    pub(super) fn create_commit(&self, tree: Oid, parents: &[&Commit], message: &str) -> Result<Oid> {
        let author = self.git.signature().or_else(|_| Signature::now("everywhere", "everywhere@localhost"))?;
        Ok(self.git.commit(None, &author, &author, message, &self.git.find_tree(tree)?, parents)?)
    }

    /// Moves the current branch, and brings git's index in line for these paths.
    pub(super) fn advance(&self, commit: Oid, paths: &[String]) -> Result<()> {
        let head = self.git.find_reference("HEAD")?;
        self.git.reference(head.symbolic_target()?.unwrap_or("HEAD"), commit, true, "everywhere")?;
        self.stage(paths)
    }

    pub(super) fn reset_index(&self) -> Result<()> {
        let mut index = self.git.index()?;
        index.read_tree(&self.tree_of(self.head().as_ref())?)?;
        Ok(index.write()?)
    }

    fn stage(&self, paths: &[String]) -> Result<()> {
        let mut index = self.git.index()?;
        for path in paths {
            let file = self.root.join(path);
            // As they are committed. `add_path` would convert line ends, or with `core.safecrlf`, refuse.
            match file.symlink_metadata().ok().filter(Metadata::is_file) {
                Some(found) => index.add_frombuffer(&index_entry(path, &found), &read(&file)?)?,
                None => index.remove_path(Path::new(path))?,
            }
        }
        Ok(index.write()?)
    }

    /// Commits these paths as they are on disk, and nothing else, whatever is staged. Returns whether any had changed.
    pub(super) fn commit(&self, paths: &[String], message: &str) -> Result<bool> {
        let (head, mut files) = (self.head(), Vec::new());
        for path in paths {
            let file = self.root.join(path);
            match file.symlink_metadata() {
                Ok(found) if found.is_file() => files.push((path.clone(), Some(read(&file)?))),
                Ok(_) => {}
                Err(_) => files.push((path.clone(), None)),
            }
        }
        let (old, paths) =
            (self.tree_of(head.as_ref())?, files.iter().map(|(path, _)| path.clone()).collect::<Vec<_>>());
        let tree = self.amend(&old, files)?;
        if tree != old.id() {
            self.advance(self.create_commit(tree, &Vec::from_iter(&head), message)?, &paths)?;
        }
        Ok(tree != old.id())
    }

    /// Commits what the user has written or deleted.
    pub(super) fn commit_edits(&self) -> Result<()> {
        let paths = self.changes()?;
        // What was staged and then changed back differs only in the index.
        if !paths.is_empty() && !self.commit(&paths, BY_HAND)? {
            self.stage(&paths.into_iter().filter(|path| !self.root.join(path).is_symlink()).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    /// Commits the user's edits in a record and in its lists, of which some parts are about to be made anew.
    pub fn commit_edits_around(&self, folder: &str) -> Result<()> {
        let (tree, project) = (self.tree_of(self.head().as_ref())?, naming::project_of(folder).unwrap_or_default());
        let mut paths = vec![INDEX.to_owned(), format!("{project}/{PROJECT}"), format!("{folder}/{META}")];
        let on_disk = |path: &str| limits::read(&self.root.join(path), limits::NOTE).ok();
        paths.retain(|path| self.content(&tree, path).zip(on_disk(path)).is_some_and(|(old, new)| old != new));
        if paths.is_empty() { Ok(()) } else { self.commit(&paths, BY_HAND).map(drop) }
    }

    /// Writes a record, keeping what the user has edited in it.
    pub fn write_record(
        &self,
        folder: &str,
        record: Record,
        old: Option<&Record>,
        shared: Option<&Conversation>,
    ) -> Result<Record> {
        let edited = |old: &Record| {
            if old.has_digests() { old.edited() } else { FILES.map(|name| self.was_edited(folder, name)) }
        };
        record.write(&self.root.join(folder), self.git.path(), old.map(|old| (old, edited(old))), shared)
    }

    /// For a record of the plugin's, history has to tell. The plugin changed a file only in a commit that names it.
    fn was_edited(&self, folder: &str, name: &str) -> bool {
        let path = format!("{folder}/{name}");
        let version = |commit: &Commit| Some(commit.tree().ok()?.get_path(Path::new(&path)).ok()?.id());
        let Some((head, current)) = self.head().and_then(|head| version(&head).map(|current| (head, current))) else {
            return false;
        };
        if limits::read(&self.root.join(&path), limits::NOTE)
            .is_ok_and(|text| self.git.find_blob(current).is_ok_and(|blob| blob.content() != text))
        {
            return true;
        }
        let same = |commit: &Commit| {
            commit
                .parents()
                .map(|parent| parent.id())
                .find(|id| self.git.find_commit(*id).is_ok_and(|it| version(&it) == Some(current)))
        };
        let author = std::iter::successors(Some(head), |commit| self.git.find_commit(same(commit)?).ok()).last();
        let short = folder.rsplit('-').next().and_then(|short| short.get(..6)).unwrap_or(folder);
        author.is_some_and(|commit| {
            commit.parents().any(|parent| version(&parent).is_some())
                && !commit.message().is_ok_and(|it| it.contains(short))
        })
    }

    /// Remakes the lists that a record is in, and commits it with them.
    pub fn commit_record(&self, folder: &str, message: &str) -> Result<()> {
        let mut paths = lists::refresh(&self.root, naming::project_of(folder))?;
        paths.extend(self.files_of_record(folder));
        self.commit(&paths, message).map(drop)
    }

    /// The paths of all that a save may have written in a folder, with `meta.yaml` last.
    pub(super) fn files_of_record(&self, folder: &str) -> Vec<String> {
        let written =
            Scan::default().list(&self.root.join(folder)).into_iter().map(|it| format!("{folder}/{}", it.name));
        let shared: BTreeSet<String> =
            written.chain(self.tracked(folder)).filter(|it| conversation::is_file(it)).collect();
        shared.into_iter().chain(FILES.into_iter().chain([META]).map(|name| format!("{folder}/{name}"))).collect()
    }

    /// Commits this machine's records of the hand-offs that a session is part of.
    pub fn add_lineage(&self, environment: &Environment, session: SessionId) -> Result<()> {
        let mut paths = Vec::new();
        for (path, text) in lineage::naming(environment, session) {
            if !self.root.join(&path).exists() && !files::has_link(&self.root, &path) {
                files::replace(&self.root.join(&path), text.as_bytes())?;
                paths.push(path);
            }
        }
        if paths.is_empty() { Ok(()) } else { self.commit(&paths, "lineage: record a hand-off").map(drop) }
    }

    /// The paths of what the last commit has in a folder.
    fn tracked(&self, folder: &str) -> Vec<String> {
        self.head().and_then(|head| head.tree().ok()).map(|tree| self.files_in(&tree, folder)).unwrap_or_default()
    }

    pub(super) fn files_in(&self, tree: &Tree, folder: &str) -> Vec<String> {
        let Ok(tree) = tree.get_path(Path::new(folder)).and_then(|it| self.git.find_tree(it.id())) else {
            return Vec::new();
        };
        let files = tree.iter().filter(|entry| checkout::is_file(entry.filemode()));
        let paths = files.filter_map(|entry| Some(format!("{folder}/{}", entry.name().ok()?)));
        paths.filter(|path| checkout::is_safe(path)).collect()
    }
}

fn read(file: &Path) -> Result<Vec<u8>> {
    limits::read(file, limits::DOCUMENT).with_context(|| format!("cannot read {}", file.display()))
}

/// Git keeps the low 32 bits of each number.
fn index_entry(path: &str, file: &Metadata) -> IndexEntry {
    IndexEntry {
        ctime: IndexTime::new(file.ctime() as i32, file.ctime_nsec() as u32),
        mtime: IndexTime::new(file.mtime() as i32, file.mtime_nsec() as u32),
        dev: file.dev() as u32,
        ino: file.ino() as u32,
        mode: FileMode::Blob.into(),
        uid: file.uid(),
        gid: file.gid(),
        file_size: file.len() as u32,
        id: Oid::ZERO_SHA1,
        flags: 0,
        flags_extended: 0,
        path: path.into(),
    }
}

/// Whether a new file is committed. Editors' backups and whatever else strays in are not.
fn belongs(path: &str) -> bool {
    let is_text = path.ends_with(".md") || path.ends_with(&format!("/{META}")) || conversation::is_file(path);
    let is_lineage =
        path.strip_prefix(lineage::FOLDER).is_some_and(|it| it.starts_with("/sess_") && it.ends_with(".json"));
    let is_placed =
        path == INDEX || path == "README.md" || path.starts_with("global/") || path.starts_with("projects/");
    [IGNORE.0, forgotten::FILE].contains(&path)
        || is_lineage
        || (is_text && is_placed && !path.split('/').any(|step| step.starts_with('.')))
}

/// The repo for a look, without making or locking it.
fn existing(root: &Path) -> Option<Repository> {
    root.join(".git").exists().then(|| Repository::open(root).ok())?
}

fn with_remote(root: &Path) -> Option<Repository> {
    existing(root).filter(|git| git.remotes().is_ok_and(|remotes| !remotes.is_empty()))
}

pub fn has_remote(root: &Path) -> bool {
    with_remote(root).is_some()
}

/// How many commits the remote lacks. `None` if there is no repo or no remote.
pub fn unpushed(root: &Path) -> Option<usize> {
    let git = with_remote(root)?;
    let mut commits = git.revwalk().ok()?;
    commits.push_head().and_then(|()| commits.hide_glob("refs/remotes")).ok()?;
    Some(commits.count())
}

pub fn remote_url(root: &Path) -> Option<String> {
    Some(existing(root)?.find_remote("origin").ok()?.url().ok()?.to_owned())
}
