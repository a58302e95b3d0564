//! Copies of the records that a sync took out of the repo although nobody had forgotten them. They stay on this machine,
//! so that a mistaken `exclude` or a mistaken rewrite of the remote loses nothing.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Repo, purge};
use crate::platform::environment::Environment;
use crate::platform::files;
use crate::storage::tombstones::Tombstones;

/// The folder is laid out like the repo.
pub fn withheld_folder(environment: &Environment) -> PathBuf {
    environment.data_folder().join("withheld")
}

/// Copies the records in these folders, as the last commit has them. Returns how many there were.
pub fn keep<'a>(repo: &Repo, environment: &Environment, folders: impl IntoIterator<Item = &'a str>) -> Result<usize> {
    let tree = repo.head_tree()?;
    let mut count = 0;
    for folder in folders {
        let paths = repo.files_in(&tree, folder);
        count += usize::from(!paths.is_empty());
        for path in paths {
            let content = repo.content(&tree, &path)?.unwrap_or_default();
            files::replace(&withheld_folder(environment).join(path), &content)?;
        }
    }
    Ok(count)
}

/// Deletes the copies of the sessions that are forgotten.
pub fn remove_forgotten(environment: &Environment, forgotten: &Tombstones) -> Result<()> {
    let root = withheld_folder(environment);
    for folder in purge::forgotten_records(&root, forgotten) {
        let folder = root.join(folder);
        fs::remove_dir_all(&folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}
