//! Size limits for every kind of input, and functions that read a file within them. `docs/limits.md` has the same
//! numbers.

use std::fmt;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use rustix::fs::{Mode, OFlags};

/// A number of bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limit(pub u64);

/// One line of a transcript.
pub const LINE: Limit = Limit(128 << 20);
/// How many lines one transcript has.
pub const LINES: u64 = 5_000_000;
/// How many JSON values one line of a transcript, or one row of a database, has.
pub const MAX_RECORD_VALUES: usize = 1_000_000;
/// How many JSON values one document has, or all the lines of a transcript that consist mostly of tiny values.
pub const MAX_FILE_VALUES: usize = 3_000_000;
/// A file that is read whole.
pub const DOCUMENT: Limit = Limit(256 << 20);
/// What is held of one transcript's turns, without the text of tools.
pub const CONVERSATION: Limit = Limit(128 << 20);
/// A file of settings or metadata: the config file, an agent's own, or a `meta.yaml`.
pub const SETTINGS: Limit = Limit(1 << 20);
/// A note or a summary in the memory repo.
pub const NOTE: Limit = Limit(16 << 20);
/// A file whose lines are traced to sessions.
pub const SOURCE_FILE: Limit = Limit(16 << 20);
/// A search query.
pub const QUERY: Limit = Limit(16 << 10);
/// How many levels of sub-agents an export follows.
pub const SUBAGENT_DEPTH: usize = 32;
/// How many models one session names.
pub const MODELS: usize = 256;

/// Returns how large a compressed file of this size may be once it is decompressed. Transcripts compress by a factor of
/// tens, and decompression bombs by many thousands.
pub fn unpacked(packed: u64) -> Limit {
    Limit(packed.saturating_mul(1000).clamp(256 << 20, 4 << 30))
}

impl Limit {
    pub fn bytes(self) -> usize {
        usize::try_from(self.0).unwrap_or(usize::MAX)
    }

    /// An error that reads "`what` over the limit of 1 MiB".
    pub fn exceeded(self, what: &str) -> io::Error {
        io::Error::new(ErrorKind::FileTooLarge, format!("{what} over the limit of {self}"))
    }

    /// Wraps a reader so that it fails once it has read more than this limit. [`Read::take`] would silently truncate
    /// instead.
    pub fn guard<R: Read>(self, input: R, what: &'static str) -> Guarded<R> {
        Guarded { input, limit: self, what, bytes_read: 0 }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 < 1 << 20 { write!(out, "{} KiB", self.0 >> 10) } else { write!(out, "{} MiB", self.0 >> 20) }
    }
}

/// The reader that [`Limit::guard`] returns.
pub struct Guarded<R> {
    input: R,
    limit: Limit,
    what: &'static str,
    bytes_read: u64,
}

impl<R: Read> Read for Guarded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.input.read(buffer)?;
        self.bytes_read += read as u64;
        if self.bytes_read > self.limit.0 { Err(self.limit.exceeded(self.what)) } else { Ok(read) }
    }
}

/// Opens a regular file, and returns it with its size. A plain `open` of a named pipe would wait for a writer forever.
pub fn open(path: &Path) -> io::Result<(File, u64)> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok((file, metadata.len())) } else { Err(io::Error::other("it is not a regular file")) }
}

/// Reads a whole regular file. A file that is too large is refused before it is read.
pub fn read(path: &Path, limit: Limit) -> io::Result<Vec<u8>> {
    let (file, size) = open(path)?;
    if size > limit.0 {
        return Err(limit.exceeded("it is"));
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize + 1)?;
    limit.guard(file, "it is").read_to_end(&mut bytes).map(|_| bytes)
}

/// Like [`read`], for a file that has to be UTF-8.
pub fn read_to_string(path: &Path, limit: Limit) -> io::Result<String> {
    String::from_utf8(read(path, limit)?).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
}
