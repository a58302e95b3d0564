//! Removing the records of forgotten sessions, also those that a merge has brought back.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};

use super::record::{FILES, META};
use super::{Meta, Repo, lists, naming};
use crate::agents::Scan;
use crate::environment::Environment;
use crate::files;
use crate::forgotten::{self, Forgotten};
use crate::session::SessionId;

/// An editor's copies of a record's files, such as `summary.md~` and `.summary.md.swp`.
fn backups_in(root: &Path, folder: &str) -> impl Iterator<Item = String> {
    let is_backup = |name: &str| {
        let mut endings =
            FILES.iter().chain([&META]).filter_map(|it| name.trim_start_matches(['.', '#']).strip_prefix(it));
        endings.any(|ending| ["~", "#", ".bak", ".orig", ".save", ".swp"].contains(&ending))
    };
    let files = Scan::default().list(&root.join(folder)).into_iter().filter(|found| !found.is_real_folder());
    files.filter(move |found| is_backup(&found.name)).map(move |found| format!("{folder}/{}", found.name))
}

/// Also adds this machine's verdicts to the repo's log. Returns how many records it removed.
pub fn purge(repo: &Repo, environment: &Environment) -> Result<usize> {
    let (root, mut folders) = (&repo.root, Vec::new());
    let forgotten = Forgotten::load(environment, root);
    for project in lists::subfolders(&root.join("projects")).iter().filter(|_| !forgotten.is_empty()) {
        let sessions = format!("projects/{project}/sessions");
        for name in lists::subfolders(&root.join(&sessions)).iter().filter(|_| !files::has_link(root, &sessions)) {
            let folder = format!("{sessions}/{name}");
            let id = Meta::read(&root.join(&folder)).text("session_id");
            folders.extend(forgotten.has(SessionId::of(id.as_ref().unwrap_or(name))).then_some(folder));
        }
    }
    if !forgotten.publish(root)? && folders.is_empty() {
        return Ok(0);
    }
    let mut paths = vec![forgotten::FILE.to_owned()];
    for folder in &folders {
        repo.commit_edits_around(folder)?;
        paths.extend(backups_in(root, folder).chain(repo.files_of_record(folder)));
    }
    // Whatever else the user has put there stays. `meta.yaml` goes last, so that the next purge finishes a killed one.
    for path in &paths[1..] {
        match fs::remove_file(root.join(path)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => removed.with_context(|| format!("cannot remove {path}"))?,
        }
    }
    for folder in &folders {
        let _ = fs::remove_dir(root.join(folder));
    }
    paths.extend(lists::refresh(root, folders.iter().filter_map(|folder| naming::project_of(folder)))?);
    paths.sort_unstable();
    paths.dedup();
    repo.commit(&paths, "forget: update what is forgotten")?;
    Ok(folders.len())
}
