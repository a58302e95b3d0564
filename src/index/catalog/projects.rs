//! Giving each session its place in a project.
//!
//! Sessions are first collected into a [`Site`] for each directory, so that the disk is looked at once for each of
//! those, however many sessions there are.

use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Catalog;
use crate::index::{Entry, Workspace};
use crate::model::project::layout::{self, Owner, Worktree};
use crate::model::project::{self, Checkouts, Project, ProjectGroup, Remotes, SeenRepository, Site, Spellings};
use crate::model::session::{Commit, Origin, Time};
use crate::platform::checkout::{Checkout, normalize};
use crate::platform::environment::Environment;
use crate::platform::paths;
use crate::storage::folders::{Folders, InRepository};

/// A site's latest sessions are enough to recognize it.
const MAX_LANDMARKS: usize = 2048;
const MAX_BRANCHES: usize = 16;
const MAX_SESSIONS_WITH_COMMITS: usize = 4;

/// What sets the sessions of one site apart from all others.
#[derive(PartialEq, Eq, Hash)]
struct SiteKey<'a> {
    directory: &'a str,
    remote: Option<&'a str>,
    is_record: bool,
    /// How many of the [turning points](Folders::turning_points) came before the session's end.
    period: usize,
}

/// Looks up directories on the disk, and in what is remembered of it.
struct SiteResolver<'a> {
    folders: Folders,
    remotes: Remotes,
    spellings: Spellings,
    home: &'a Path,
    /// The local branches of each main checkout that was asked about.
    branches: HashMap<String, HashSet<String>>,
}

impl Catalog {
    /// Sets the place of every entry, and remembers the folders and repositories that were seen on the way.
    pub(super) fn group_projects(&mut self, environment: &Environment) {
        // Without the log, sessions are still grouped by what the disk holds now. `exclude` reports the failure.
        let folders = Folders::load(environment).unwrap_or_default();
        let home = &environment.home;
        let mut resolver = SiteResolver {
            folders,
            remotes: Remotes::load(home),
            spellings: Spellings::default(),
            home,
            branches: HashMap::default(),
        };
        let (mut sites, site_of_entry) = resolver.sites(&self.entries);
        // The working directory may be a clone in which no session has been yet.
        if resolver.folders.checkout_around(&environment.cwd, home).is_some() {
            sites.push(resolver.site(&environment.cwd.to_string_lossy(), None, None, i64::MAX));
        }
        let places = project::group(&sites, &paths::comparable_path(home), &mut resolver);
        let places: Vec<_> = places.into_iter().map(Arc::new).collect();
        for (entry, site) in self.entries.iter_mut().zip(site_of_entry) {
            entry.place = Arc::clone(&places[site]);
        }
        // A command still has to answer in an agent's read-only sandbox. The next run learns the same facts.
        let _ = resolver.folders.save(environment);
    }

    /// Returns the group of sessions that is this very project, if it has any.
    pub fn project_group(&self, project: &Project) -> Option<&Arc<ProjectGroup>> {
        self.iter().map(|entry| &entry.place.project).find(|group| project.is(group))
    }
}

impl SiteResolver<'_> {
    /// Returns the sites, and the number of each entry's site.
    fn sites(&mut self, entries: &[Entry]) -> (Vec<Site>, Vec<usize>) {
        let mut directories = HashSet::default();
        for directory in entries.iter().filter_map(|entry| entry.workspace.project.as_deref()) {
            if directories.insert(directory) && paths::is_absolute(directory) {
                self.spellings.add(directory);
                self.folders.observe(&normalize(&paths::on_disk(directory)), self.home);
            }
        }
        let turning_points = self.folders.turning_points();
        let mut sites = Vec::new();
        let mut numbers = HashMap::default();
        let mut site_of_entry = Vec::with_capacity(entries.len());
        for entry in entries {
            let time = entry.ended.map_or(0, Time::millis);
            let directory = entry.workspace.project.as_deref().unwrap_or_default();
            // A move gives records the remote of their new project, which must not hold them there once it is undone.
            let is_moved_back = self.folders.was_moved_back(directory);
            let own_remote = entry.workspace.remote.as_deref().filter(|_| entry.origin != Origin::Record);
            let key = SiteKey {
                directory,
                remote: if is_moved_back { own_remote } else { entry.remote() },
                is_record: entry.origin == Origin::Record,
                period: turning_points.partition_point(|point| *point <= time),
            };
            let number = *numbers.entry(key).or_insert_with_key(|key| {
                // A record may be from another machine, where its path says nothing against its remote.
                let time = if key.is_record && key.remote.is_some() { 0 } else { time };
                sites.push(self.site(key.directory, key.remote, entry.workspace.branch.as_deref(), time));
                sites.len() - 1
            });
            self.add_session(&mut sites[number], entry);
            site_of_entry.push(number);
        }
        (sites, site_of_entry)
    }

    fn add_session(&self, site: &mut Site, entry: &Entry) {
        let Workspace { branch, pushed_to, .. } = &*entry.workspace;
        site.sessions += 1;
        if let Some(branch) = branch
            && site.branches.len() < MAX_BRANCHES
            && !site.branches.contains(branch)
        {
            site.branches.push(branch.clone());
        }
        if site.repository.is_none() && !site.is_assigned {
            site.pushed_to.extend(pushed_to.as_deref().map(|remote| self.remotes.identity(remote)));
        }
        let is_stray = !site.exists && site.repository.is_none() && site.remote.is_none();
        if is_stray && site.sessions <= MAX_SESSIONS_WITH_COMMITS {
            site.commits.extend(entry.about().git.commits.iter().rfind(|commit| commit.hash.is_some()).cloned());
        }
        if site.landmarks.len() < MAX_LANDMARKS {
            site.landmarks.extend(entry.landmarks.iter());
        }
    }

    /// Finds out what is known of a directory, as it was at a time in milliseconds.
    fn site(&mut self, directory: &str, remote: Option<&str>, branch: Option<&str>, time: i64) -> Site {
        let recorded = paths::comparable(directory).into_owned();
        let remote = remote.map(|remote| self.remotes.identity(remote));
        let mut site = Site { directory: recorded.clone(), recorded, remote, ..Site::default() };
        if !paths::is_absolute(directory) {
            return site;
        }
        let assigned = self.folders.assigned_path(&site.recorded, time);
        if assigned.is_some() {
            site.is_assigned = true;
            site.remote = None;
        }
        let respelled = self.spellings.of(directory);
        let mut path = normalize(&paths::on_disk(assigned.as_deref().unwrap_or(&respelled)));
        let mut found = self.folders.repository_of(&path, time, self.home);
        site.is_replaced = found.as_ref().is_some_and(|found| found.is_replaced);
        if (site.is_replaced || !self.folders.exists(&path))
            && let Some(renamed) = self.folders.renamed_path(&path)
        {
            found = self.folders.repository_of(&renamed, i64::MAX, self.home).or(found);
            path = renamed;
        }
        site.exists = self.folders.exists(&path);
        site.directory = paths::comparable_path(&path).into_owned();
        let is_elsewhere = path != normalize(Path::new(directory));
        if is_elsewhere && (site.exists || site.is_assigned) {
            site.moved_to = Some(path);
        }
        if found.is_none() || !site.exists {
            site.worktree = Worktree::at(&site.directory, branch, &paths::comparable_path(self.home));
        }
        if let Some(found) = &found {
            let subdirectory = paths::comparable_path(&found.subdirectory);
            site.subdirectory = layout::strip_inner_worktrees(&subdirectory, branch).to_owned();
            // The layout counts only for a worktree inside the checkout that was seen, and not for one around it.
            site.worktree.take_if(|worktree| site.directory.len() - worktree.root.len() >= subdirectory.len());
        }
        if let Some(worktree) = &mut site.worktree {
            site.subdirectory = paths::below(&site.directory, &worktree.root).unwrap_or_default().to_owned();
            if let Owner::Checkout(main) = &worktree.owner
                && found.is_none()
            {
                let main = paths::on_disk(main);
                found = self.folders.repository_of(&main, time, self.home);
                // `~/code/worktrees/cart` is a worktree, but not one of the plain folder `~/code`.
                let is_in_plain_name = worktree.root.starts_with(&*main.join("worktrees/").to_string_lossy());
                if found.is_none() && is_in_plain_name && self.folders.exists(&main) {
                    worktree.owner = Owner::Unknown;
                }
            }
        }
        if let Some(found) = found {
            self.set_repository(&mut site, found, time);
        }
        site
    }

    fn set_repository(&mut self, site: &mut Site, InRepository { repository, .. }: InRepository, time: i64) {
        let remote = repository.remote.map(|remote| self.remotes.identity(&remote));
        // A session that is older than the checkout and names an unrelated remote was in an earlier one at that path.
        if time < repository.since
            && let Some((recorded, seen)) = site.remote.as_ref().zip(remote.as_ref())
            && !project::is_namesake(recorded, seen)
        {
            site.is_replaced = true;
            return;
        }
        let mut main = repository.path;
        if !self.folders.exists(&main) {
            main = self.folders.renamed_path(&main).unwrap_or(main);
        }
        // Without a time of birth, the identity is unique only together with the path.
        let mut identity = repository.identity;
        if !identity.contains('@') {
            identity.push_str(&main.to_string_lossy());
        }
        site.repository = Some(SeenRepository {
            exists: self.folders.exists(&main),
            main: paths::comparable_path(&main).into_owned(),
            identity,
            remote,
            root_commit: repository.root_commit,
        });
    }
}

impl Checkouts for SiteResolver<'_> {
    fn has_branch(&mut self, main: &str, branch: &str) -> bool {
        let read = || checkout_at(main).iter().flat_map(Checkout::branches).collect();
        self.branches.entry(main.to_owned()).or_insert_with(read).contains(branch)
    }

    fn has_commit(&mut self, main: &str, commit: &Commit) -> bool {
        let subject = commit.hash.as_deref().and_then(|hash| checkout_at(main)?.subject_of(hash));
        // An abbreviated hash alone may be another commit's.
        subject.is_some_and(|subject| subject.split_whitespace().next() == commit.subject.split_whitespace().next())
    }

    fn landmarks(&mut self, main: &str) -> HashSet<u32> {
        let files = checkout_at(main).map(|checkout| checkout.tracked_files()).unwrap_or_default();
        files.iter().flat_map(|file| project::landmarks_on(file)).collect()
    }
}

fn checkout_at(main: &str) -> Option<Checkout> {
    Checkout::at(&paths::on_disk(main)).ok().flatten()
}
