//! Atomic writes of files that only this user can read, and careful reads of our own text files.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::platform::limits::{self, Limit};

/// The prefix of a file's name while it is being written. Such a file is left behind only if the process is killed.
pub const DRAFT: &str = ".everywhere-draft-";

/// Creates a folder, and any missing above it.
pub fn create_folder(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create the folder {}", path.display()))
}

/// Creates a folder, and waits for an exclusive lock on it. Dropping the returned file releases the lock.
pub fn lock_folder(path: &Path) -> Result<File> {
    create_folder(path)?;
    let locked = File::open(path).and_then(|folder| folder.lock().map(|()| folder));
    locked.with_context(|| format!("cannot lock {}", path.display()))
}

/// A set of new files that is written either completely or not at all. Unless [`keep`](Self::keep) is called, dropping
/// it removes the files and the folders that were created for them.
#[derive(Debug, Default)]
pub struct NewFiles(Vec<PathBuf>);

impl NewFiles {
    /// Creates a file. Fails if it already exists.
    pub fn create(&mut self, path: &Path, content: &[u8]) -> Result<()> {
        self.add(path, || copy_new(content, path))
    }

    /// Hard-links a finished file to `path`, or copies it across file systems. Fails if `path` already exists.
    pub fn link(&mut self, source: &Path, path: &Path) -> Result<()> {
        self.add(path, || match fs::hard_link(source, path) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => copy_new(File::open(source)?, path),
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

/// Writes a file atomically and durably, replacing any that is there.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    replace_with_flush(path, content, File::sync_data)
}

/// Like [`replace`], but does not wait for the disk, so a power cut may damage the file.
pub fn replace_cache(path: &Path, content: &[u8]) -> Result<()> {
    replace_with_flush(path, content, |_| Ok(()))
}

fn replace_with_flush(path: &Path, content: &[u8], flush: fn(&File) -> io::Result<()>) -> Result<()> {
    let write = |folder| -> Result<_> {
        create_folder(folder)?;
        let mut draft = NamedTempFile::with_prefix_in(DRAFT, folder)?;
        draft.as_file_mut().write_all(content)?;
        flush(draft.as_file())?;
        Ok(draft.persist(path)?)
    };
    write(path.parent().unwrap_or(path)).map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a new file atomically. On Linux it has no name until it is complete, so not even a kill leaves a draft.
fn copy_new(mut source: impl Read, path: &Path) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut fill = |file: &mut File| io::copy(&mut source, file).and_then(|_| file.sync_data());
    #[cfg(target_os = "linux")]
    {
        use std::os::fd::AsRawFd;

        use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};
        if let Ok(unnamed) = open(folder, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR) {
            let mut unnamed = File::from(unnamed);
            fill(&mut unnamed)?;
            let handle = format!("/proc/self/fd/{}", unnamed.as_raw_fd());
            return Ok(linkat(CWD, handle, CWD, path, AtFlags::SYMLINK_FOLLOW)?);
        }
    }
    let mut draft = NamedTempFile::with_prefix_in(DRAFT, folder)?;
    fill(draft.as_file_mut())?;
    Ok(draft.persist_noclobber(path).map(drop)?)
}

/// Removes the drafts that killed processes left in a folder. No other process may be writing to that folder.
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

/// Reads and [decodes](decode) a text file. The result is empty if the file cannot be read, or if it is a symbolic
/// link, which could lead anywhere.
pub fn read_text(path: &Path) -> String {
    try_read_text(path, limits::NOTE).unwrap_or_default()
}

/// Like [`read_text`], but returns an error for a file that exists and cannot be read.
pub fn try_read_text(path: &Path, limit: Limit) -> Result<String> {
    if path.is_symlink() {
        return Ok(String::new());
    }
    match limits::read(path, limit) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        bytes => Ok(decode(&bytes.with_context(|| format!("cannot read {}", path.display()))?)),
    }
}

/// Decodes text that any editor may have saved: it replaces invalid UTF-8, drops a byte order mark, and turns CRLF into
/// LF.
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
