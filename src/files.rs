//! Writing files so that they are either whole or not there, and only this user's.

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

/// How the name of a file starts until it is whole. Only a kill leaves one behind.
pub const DRAFT: &str = ".everywhere-draft-";

/// Creates a folder, and any missing above it.
pub fn create_folder(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create the folder {}", path.display()))
}

/// New files that stand or fall together. Unless they are [kept](Self::keep), they are removed again, with the
/// folders that were made for them.
#[derive(Debug, Default)]
pub struct NewFiles(Vec<PathBuf>);

impl NewFiles {
    /// Never replaces a file.
    pub fn create(&mut self, path: &Path, content: &[u8]) -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        let missing: Vec<&Path> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
        self.0.extend(missing.into_iter().rev().map(Path::to_owned));
        let written = draft(path, content).and_then(|draft| Ok(draft.persist_noclobber(path)?));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        self.0.push(path.to_owned());
        Ok(())
    }

    pub fn keep(mut self) {
        self.0.clear();
    }
}

impl Drop for NewFiles {
    fn drop(&mut self) {
        for path in self.0.iter().rev() {
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
        }
    }
}

/// Writes a file, in place of any that is there.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let written = draft(path, content).and_then(|draft| Ok(draft.persist(path)?));
    written.map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// A hidden file beside `path`, with its content on the disk.
fn draft(path: &Path, content: &[u8]) -> Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    create_folder(folder)?;
    let mut draft = NamedTempFile::with_prefix_in(DRAFT, folder)?;
    draft.write_all(content)?;
    draft.as_file().sync_data()?;
    Ok(draft)
}
