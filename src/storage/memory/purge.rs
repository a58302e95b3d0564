//! Removing the records of forgotten sessions, also those that a merge has brought back.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};

use super::guard::Guard;
use super::record::{self, META};
use super::trees::session_of;
use super::{Meta, Repo, checkout, lists, naming, outgoing, upstream, withheld};
use crate::agents::Scan;
use crate::platform::environment::Environment;
use crate::platform::files;
use crate::storage::annotations::{self, AnnotationStore};
use crate::storage::tombstones::{self, Tombstones};

fn backups_in(root: &Path, folder: &str) -> impl Iterator<Item = String> {
    let files = Scan::default().list(&root.join(folder)).into_iter().filter(|found| !found.is_real_folder());
    files.map(move |found| format!("{folder}/{}", found.name)).filter(|path| record::is_backup(path))
}

/// Carries out what this machine's log of forgotten sessions says, in the working files and in the commits that were
/// never pushed. Returns how many records it removed.
pub fn forget(environment: &Environment, root: &Path) -> Result<usize> {
    remove_local_copies(environment, root, &Tombstones::load(environment, root))?;
    if !root.exists() {
        return Ok(0);
    }
    // A sync may be pushing the very commits that are about to be rewritten.
    let git_folder = Repo::open(root)?.git.path().to_owned();
    let _no_sync = Guard::for_syncing(&git_folder)?;
    let repo = Repo::open(root)?;
    repo.restore_missing()?;
    let count = purge(&repo, environment)?;
    outgoing::scrub(&repo, environment, upstream::published_tips(&repo.git)?, None)?;
    repo.refresh_all_lists()?;
    Ok(count)
}

/// Removes what the data folder has about forgotten sessions.
fn remove_local_copies(environment: &Environment, root: &Path, tombstones: &Tombstones) -> Result<()> {
    withheld::remove_forgotten(environment, tombstones)?;
    AnnotationStore::new(environment, root).remove_forgotten_here(tombstones)
}

/// The folders of the records of forgotten sessions, below a folder that is laid out like the repo.
pub fn forgotten_records(root: &Path, tombstones: &Tombstones) -> Vec<String> {
    let mut folders = Vec::new();
    if tombstones.is_empty() {
        return folders;
    }
    for project in lists::subfolders(&root.join("projects")) {
        let sessions = format!("projects/{project}/sessions");
        if files::has_link(root, &sessions) {
            continue;
        }
        for name in lists::subfolders(&root.join(&sessions)) {
            let folder = format!("{sessions}/{name}");
            if tombstones.has(session_of(&Meta::read(&root.join(&folder)), &folder)) {
                folders.push(folder);
            }
        }
    }
    folders
}

/// Checks out the projects that have a forgotten record which a sparse checkout leaves out.
fn reveal_forgotten_records(repo: &Repo, tombstones: &Tombstones) -> Result<()> {
    let tree = repo.head_tree()?;
    for project in repo.folders_in(&tree, "projects") {
        for folder in repo.folders_in(&tree, &format!("{project}/sessions")) {
            if repo.is_absent(&folder) && tombstones.has(session_of(&repo.meta_in(&tree, &folder)?, &folder)) {
                repo.check_out_whole_project(&project)?;
            }
        }
    }
    Ok(())
}

/// Removes the records and annotations from the working files, adds this machine's tombstones to the repo's log, and
/// commits both. Returns how many records it removed.
pub fn purge(repo: &Repo, environment: &Environment) -> Result<usize> {
    let root = &repo.root;
    let tombstones = Tombstones::load(environment, root);
    if repo.is_sparse && !tombstones.is_empty() {
        reveal_forgotten_records(repo, &tombstones)?;
    }
    remove_local_copies(environment, root, &tombstones)?;
    let had_annotations = AnnotationStore::new(environment, root).remove_forgotten_from_repo(&tombstones)?;
    let folders = forgotten_records(root, &tombstones);
    if !tombstones.publish(root)? && folders.is_empty() && !had_annotations {
        return Ok(0);
    }
    let mut removed = Vec::new();
    for folder in &folders {
        repo.commit_edits_of_generated_files(folder)?;
        removed.extend(backups_in(root, folder).chain(repo.files_of_record(folder)?));
    }
    // Whatever else the user has put there stays. `meta.yaml` goes last, so that the next purge finishes a killed one.
    for path in &removed {
        match fs::remove_file(root.join(path)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => removed.with_context(|| format!("cannot remove {path}"))?,
        }
    }
    for folder in &folders {
        checkout::remove_empty_folders(root, &format!("{folder}/{META}"));
    }
    let projects: BTreeSet<&str> = folders.iter().filter_map(|folder| naming::project_of(folder)).collect();
    let mut paths = repo.refresh_lists(projects)?.all;
    paths.push(tombstones::FILE.to_owned());
    if had_annotations {
        paths.push(annotations::FILE.to_owned());
    }
    repo.commit(&paths, &removed, "forget: update what is forgotten")?;
    Ok(folders.len())
}
