//! Which repository a directory is in, or was in at some time, and where that directory is now.

use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::log::{Fact, Move, Sighting};
use super::{Folders, MAX_HOPS, State, birth, identity};
use crate::model::project::remote_identity;
use crate::model::session::Time;
use crate::platform::checkout::Checkout;
use crate::platform::paths;

/// A directory's place in a repository.
pub struct InRepository {
    pub repository: Sighting,
    /// The directory, relative to the top of its checkout or worktree.
    pub subdirectory: PathBuf,
    /// Whether an unrelated repository has since been seen at the same path.
    pub is_replaced: bool,
}

impl Folders {
    /// Remembers the repository of a checkout. Git is asked only if it is new, or its `origin` has changed.
    pub fn remember_repository(&mut self, checkout: &Checkout) {
        if !self.examined.insert(checkout.main.clone()) {
            return;
        }
        let Ok(metadata) = checkout.git_directory().metadata() else { return };
        let identity = identity(&metadata);
        let origin = checkout.configured_origin().as_deref().map(remote_identity);
        let latest = self.repositories.get(checkout.main.as_os_str()).and_then(|sightings| sightings.last());
        let latest = latest.filter(|latest| latest.identity == identity).cloned();
        if latest.as_ref().is_some_and(|latest| latest.origin == origin && !latest.is_empty) {
            return;
        }
        // Renaming a folder sets its change time, and leaves the time of birth.
        let was_elsewhere = self.repositories.values().flatten().any(|known| known.identity == identity);
        let changed = checkout.main.metadata().map_or(0, |folder| folder.ctime() * 1000);
        let arrived = birth(&metadata).filter(|_| !was_elsewhere).map_or(changed, |birth| birth.as_millis() as i64);
        let known_commit = latest.as_ref().and_then(|latest| latest.root_commit.clone());
        self.add(Fact::Repository(Sighting {
            path: checkout.main.clone(),
            identity,
            origin,
            remote: checkout.origin().as_deref().map(remote_identity),
            root_commit: known_commit.or_else(|| checkout.root_commit()),
            is_empty: checkout.is_empty(),
            since: latest.map_or(arrived, |latest| latest.since),
        }));
    }

    pub(super) fn add_sighting(&mut self, sighting: Sighting) {
        if let Some(remote) = &sighting.remote {
            self.remotes.entry(remote.clone()).or_default().push(sighting.path.clone());
        }
        let sightings = self.repositories.entry(sighting.path.clone().into()).or_default();
        // A repository has only its latest remote, or two that began from one template would stay one project.
        sightings.pop_if(|latest| latest.identity == sighting.identity);
        sightings.push(sighting);
    }

    /// The times at which a path came to mean something else, in ascending order. Between two of them, every question
    /// about a directory has one answer.
    pub fn turning_points(&self) -> Vec<i64> {
        let arrivals = self.repositories.values().flat_map(|sightings| sightings.iter().skip(1).map(|it| it.since));
        let mut times: Vec<i64> = arrivals.chain(self.moves.iter().map(|it| it.time)).collect();
        times.sort_unstable();
        times
    }

    /// Remembers a directory that exists with the folders above it, and the repository that any directory is in.
    pub fn observe(&mut self, directory: &Path, home: &Path) {
        if self.exists(directory) {
            self.remember(directory);
        }
        if let Some(checkout) = self.checkout_around(directory, home) {
            self.remember(&checkout.main);
            self.remember_repository(&checkout);
        }
    }

    /// The checkout that a directory is in now. A home folder that is a repository of dotfiles does not count for the
    /// folders in it.
    pub fn checkout_around(&mut self, directory: &Path, home: &Path) -> Option<Checkout> {
        folders_around(directory, home).find_map(|folder| match self.state(folder) {
            State::Folder { checkout, .. } => checkout,
            State::NoFolder | State::Unreadable(_) => None,
        })
    }

    pub fn exists(&mut self, folder: &Path) -> bool {
        !matches!(self.state(folder), State::NoFolder)
    }

    /// Returns the repository that a directory was in at a time, which is in milliseconds.
    pub fn repository_of(&mut self, directory: &Path, time: i64, home: &Path) -> Option<InRepository> {
        let mut path = directory.to_owned();
        for _ in 0..MAX_HOPS {
            self.observe(&path, home);
            let is_known =
                |folder: &&Path| self.repositories.contains_key(folder.as_os_str()) || self.alias_of(folder).is_some();
            let folder = folders_around(&path, home).find(is_known)?;
            let subdirectory = path.strip_prefix(folder).ok()?.to_owned();
            if let Some(target) = self.alias_of(folder) {
                path = target.iter().chain(&subdirectory).collect();
                continue;
            }
            let sightings = &self.repositories[folder.as_os_str()];
            let repository = sightings.iter().rfind(|it| it.since <= time).or(sightings.first())?;
            let is_replaced = !repository.is_related_to(sightings.last()?);
            return Some(InRepository { repository: repository.clone(), subdirectory, is_replaced });
        }
        None
    }

    /// What a folder is or was a link to, or a worktree of. That no longer counts once it is a main checkout itself.
    fn alias_of(&self, folder: &Path) -> Option<&PathBuf> {
        let is_main = match self.states.get(folder.as_os_str()) {
            Some(State::Folder { checkout: Some(checkout), .. }) => checkout.main == folder && !folder.is_symlink(),
            _ => false,
        };
        self.aliases.get(folder.as_os_str())?.last().filter(|_| !is_main)
    }

    /// Applies the user's moves to a comparable path, in the order in which they were made. Returns `None` if none
    /// applies to a session that was there at this time.
    pub fn assigned_path(&self, directory: &str, time: i64) -> Option<String> {
        let mut assigned: Option<String> = None;
        for Move { path, target, time: moved, was_gone } in &self.moves {
            let path = paths::comparable_path(path);
            let Some(rest) = paths::below(assigned.as_deref().unwrap_or(directory), &path) else { continue };
            let is_new_folder = *was_gone && time >= *moved && paths::on_disk(&path).exists();
            if !is_new_folder {
                assigned = Some(paths::join(&paths::comparable_path(target), rest));
            }
        }
        assigned
    }

    /// Whether the user has taken back a move of this directory.
    pub fn was_moved_back(&self, directory: &str) -> bool {
        self.taken_back.iter().any(|folder| Path::new(&*paths::comparable(directory)).starts_with(folder))
    }

    /// Records that the user has moved a folder. A move onto itself takes back its earlier moves.
    pub fn assign(&mut self, path: PathBuf, target: PathBuf) {
        let was_gone = !self.exists(&path);
        self.add(Fact::Moved(Move { path, target, time: Time::now().millis(), was_gone }));
    }

    /// Returns where a directory is, if it or a folder above it was renamed and something else or nothing is in its
    /// place. The new name is found if it was seen, or is in the same parent folder.
    pub fn renamed_path(&mut self, directory: &Path) -> Option<PathBuf> {
        for folder in directory.ancestors() {
            let present = self.present_identity(folder);
            let former = self.identities.get(folder.as_os_str()).cloned().unwrap_or_default();
            // Without a time of birth, a later folder may have the identity of one that was deleted.
            for identity in former.iter().rev().filter(|it| it.contains('@') && Some(*it) != present.as_ref()) {
                self.look_beside(folder, identity);
                let mut others = self.paths[identity].clone().into_iter();
                if let Some(other) = others.rfind(|other| self.present_identity(other).as_ref() == Some(identity)) {
                    return Some(other.iter().chain(directory.strip_prefix(folder).ok()?).collect());
                }
            }
            if present.is_some() {
                break;
            }
        }
        None
    }

    fn present_identity(&mut self, folder: &Path) -> Option<String> {
        match self.state(folder) {
            State::Folder { identity, .. } => Some(identity),
            State::NoFolder | State::Unreadable(_) => None,
        }
    }

    /// Remembers the folder beside this one that has the inode of an identity, if there is one.
    fn look_beside(&mut self, folder: &Path, identity: &str) {
        let Some(parent) = folder.parent() else { return };
        let by_inode = self.listings.entry(parent.into()).or_insert_with(|| {
            let entries = parent.read_dir().into_iter().flatten().flatten();
            entries.map(|entry| (entry.ino(), entry.file_name())).collect()
        });
        let inode = identity.split('@').next().and_then(|inode| inode.parse().ok());
        let Some(candidate) = inode.and_then(|inode| by_inode.get(&inode)).map(|name| parent.join(name)) else {
            return;
        };
        if self.present_identity(&candidate).as_deref() == Some(identity) {
            self.remember(&candidate);
        }
    }
}

impl Sighting {
    fn is_related_to(&self, other: &Self) -> bool {
        self.identity == other.identity
            || (self.remote.is_some() && self.remote == other.remote)
            || (self.root_commit.is_some() && self.root_commit == other.root_commit)
            || (self.remote.is_none() && self.root_commit.is_none())
    }
}

/// A directory and the folders above it, up to but without the home folder.
fn folders_around<'a>(directory: &'a Path, home: &'a Path) -> impl Iterator<Item = &'a Path> {
    directory.ancestors().take_while(move |folder| *folder != home || *folder == directory)
}
