//! A file as zstd chunks that are named by their content, so that only what has changed is ever compressed again.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::xxh3_128;

use crate::platform::files;
use crate::platform::limits;

/// Every chunk of a file but the last has this many bytes, and none has more.
pub const SIZE: usize = 4 << 20;
const LEVEL: i32 = 3;

/// A failure to write to the archive. It ends the backup, because the next source would fail in the same way.
#[derive(Debug, thiserror::Error)]
#[error("the archive cannot be written")]
pub struct Unwritable;

/// A chunk is missing or damaged.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}", .0.display())]
pub struct UnreadableChunk(PathBuf);

/// The folder with one source's chunks.
pub struct Chunks(pub PathBuf);

pub fn name(content: &[u8]) -> String {
    format!("{:032x}", xxh3_128(content))
}

/// Hands a file to `take`, a chunk at a time.
pub fn split(path: &Path, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let cannot_read = || format!("cannot read {}", path.display());
    let (file, size) = limits::open(path).with_context(cannot_read)?;
    let mut chunk = Vec::with_capacity(SIZE.min(size as usize + 1));
    loop {
        chunk.clear();
        (&file).take(SIZE as u64).read_to_end(&mut chunk).with_context(cannot_read)?;
        if !chunk.is_empty() {
            take(&chunk)?;
        }
        if chunk.len() < SIZE {
            return Ok(());
        }
    }
}

impl Chunks {
    fn path(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}.zst"))
    }

    /// Stores a chunk unless it is there already, and returns its name.
    pub fn put(&self, content: &[u8]) -> Result<String> {
        let name = name(content);
        if !self.path(&name).exists() {
            self.write(&name, content)?;
        }
        Ok(name)
    }

    /// Like [`put`](Self::put), but a chunk that is already there is read back, and replaced if it is damaged.
    pub fn repair(&self, content: &[u8]) -> Result<String> {
        let name = name(content);
        if self.get(&name).is_err() {
            self.write(&name, content)?;
        }
        Ok(name)
    }

    fn write(&self, name: &str, content: &[u8]) -> Result<()> {
        files::replace(&self.path(name), &zstd::bulk::compress(content, LEVEL)?).context(Unwritable)
    }

    pub fn get(&self, wanted: &str) -> Result<Vec<u8>> {
        let read = || {
            let mut content = Vec::new();
            zstd::Decoder::new(limits::open(&self.path(wanted))?.0)?.take(SIZE as u64 + 1).read_to_end(&mut content)?;
            ensure!(content.len() <= SIZE && name(&content) == wanted, "it is damaged");
            Ok(content)
        };
        read().with_context(|| UnreadableChunk(self.path(wanted)))
    }

    /// Removes every file that is not a used chunk, including what a killed process left half written.
    pub fn retain(&self, is_used: impl Fn(&str) -> bool) {
        for entry in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            if !is_used(entry.file_name().to_string_lossy().trim_end_matches(".zst")) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
