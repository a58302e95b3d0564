//! Writing files so that they are either whole or not there, and only this user's, and reading ours with care.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::platform::limits::{self, Limit};

/// How the name of a file starts until it is whole. Only a kill leaves one behind.
pub const DRAFT: &str = ".everywhere-draft-";

/// Creates a folder, and any missing above it.
pub fn create_folder(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create the folder {}", path.display()))
}

/// Creates a folder, and waits until no other process holds it.
pub fn lock_folder(path: &Path) -> Result<File> {
    create_folder(path)?;
    let locked = File::open(path).and_then(|folder| folder.lock().map(|()| folder));
    locked.with_context(|| format!("cannot lock {}", path.display()))
}

/// New files that stand or fall together. Unless they are [kept](Self::keep), they are removed again, with the
/// folders that were made for them.
#[derive(Debug, Default)]
pub struct NewFiles(Vec<PathBuf>);

impl NewFiles {
    /// Never replaces a file.
    pub fn create(&mut self, path: &Path, content: &[u8]) -> Result<()> {
        self.add(path, || copy_new(content, path))
    }

    /// Gives a whole file a second name, or across file systems, a copy. It never replaces a file either.
    pub fn link(&mut self, whole: &Path, path: &Path) -> Result<()> {
        self.add(path, || match fs::hard_link(whole, path) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => copy_new(File::open(whole)?, path),
            linked => Ok(linked?),
        })
    }

    fn add(&mut self, path: &Path, write: impl FnOnce() -> Result<()>) -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        let missing: Vec<&Path> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
        self.0.extend(missing.into_iter().rev().map(Path::to_owned));
        create_folder(folder).and_then(|()| write()).with_context(|| format!("cannot write {}", path.display()))?;
        self.0.push(path.to_owned());
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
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
    replace_after(path, content, File::sync_data)
}

/// The same without waiting for the disk, for a file that a power cut may damage.
pub fn replace_cache(path: &Path, content: &[u8]) -> Result<()> {
    replace_after(path, content, |_| Ok(()))
}

fn replace_after(path: &Path, content: &[u8], settle: fn(&File) -> io::Result<()>) -> Result<()> {
    let write = |folder| -> Result<_> {
        create_folder(folder)?;
        let mut draft = NamedTempFile::with_prefix_in(DRAFT, folder)?;
        draft.as_file_mut().write_all(content)?;
        settle(draft.as_file())?;
        Ok(draft.persist(path)?)
    };
    write(path.parent().unwrap_or(path)).map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// On Linux the copy has no name until it is whole, so that not even a kill leaves a draft.
fn copy_new(mut whole: impl Read, path: &Path) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut fill = |file: &mut File| io::copy(&mut whole, file).and_then(|_| file.sync_data());
    #[cfg(target_os = "linux")]
    {
        use std::os::fd::AsRawFd;

        use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};
        if let Ok(nameless) = open(folder, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR)
        {
            let mut nameless = File::from(nameless);
            fill(&mut nameless)?;
            let handle = format!("/proc/self/fd/{}", nameless.as_raw_fd());
            return Ok(linkat(CWD, handle, CWD, path, AtFlags::SYMLINK_FOLLOW)?);
        }
    }
    let mut draft = NamedTempFile::with_prefix_in(DRAFT, folder)?;
    fill(draft.as_file_mut())?;
    Ok(draft.persist_noclobber(path).map(drop)?)
}

/// Removes what kills left in a folder that nobody else is writing to.
pub fn remove_drafts(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(DRAFT) {
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
    }
}

/// Whether a path from a file can be joined to a folder without leaving it.
pub fn is_inside(path: &str) -> bool {
    path.split('/').all(|step| !matches!(step, "" | "." | ".."))
}

/// Whether any step from `root` down to `path` is a symbolic link.
pub fn has_link(root: &Path, path: &str) -> bool {
    Path::new(path).ancestors().any(|step| !step.as_os_str().is_empty() && root.join(step).is_symlink())
}

/// A text file as people save it. Empty if it cannot be read, or is a link, which could lead anywhere.
pub fn read_text(path: &Path) -> String {
    try_read_text(path, limits::NOTE).unwrap_or_default()
}

/// Like [`read_text`], for whoever must not take a file that cannot be read for an empty one.
pub fn try_read_text(path: &Path, limit: Limit) -> Result<String> {
    match if path.is_symlink() { Ok(Vec::new()) } else { limits::read(path, limit) } {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        bytes => Ok(decode(&bytes.with_context(|| format!("cannot read {}", path.display()))?)),
    }
}

pub fn decode(bytes: &[u8]) -> String {
    strip_bom(&String::from_utf8_lossy(bytes)).replace("\r\n", "\n")
}

/// Returns `text` without any leading byte order marks, which some Windows editors add.
pub fn strip_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// Returns `bytes` without a leading UTF-8 byte order mark.
pub fn strip_bom_bytes(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}
