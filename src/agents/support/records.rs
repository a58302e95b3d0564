//! Reads an agent's files within size limits, and passes their records to a reader. A bad record loses only itself.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use super::json::{self, split};
use crate::model::session::{Recorder, Time};
use crate::platform::files;
use crate::platform::limits::{self, Limit};

/// The size of the recorded conversation is checked after every so many bytes. Few transcripts get that far.
const SIZE_CHECK_INTERVAL: usize = 16 << 20;

/// Opens a regular file, unpacking it if its name ends in `.zst`.
fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    let (file, size) = limits::open(path)?;
    if path.extension().is_some_and(|extension| extension == "zst") {
        Ok(Box::new(limits::unpacked(size).guard(zstd::Decoder::new(file)?, "it unpacks to")))
    } else {
        Ok(Box::new(file))
    }
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

/// The lines of a JSON Lines file, borrowed from one buffer. Records that share a line are returned one by one.
pub struct Lines {
    input: Box<dyn Read>,
    buffer: Vec<u8>,
    unread: Range<usize>,
    /// What is left of the current line, and whether a newline follows it.
    rest_of_line: Range<usize>,
    has_newline: bool,
    /// The number of the current line.
    count: u64,
    /// The number of records and blank lines that were returned so far.
    returned: u64,
}

pub struct Line<'a> {
    pub bytes: &'a [u8],
    /// Whether a newline or another record follows. Otherwise, the agent may still be writing the line.
    pub has_newline: bool,
    /// Whether the line was skipped for its length. If so, `bytes` is empty.
    pub too_long: bool,
}

impl Lines {
    pub fn open(path: &Path) -> Result<Self> {
        let input = open(path).with_context(|| cannot_read(path))?;
        Ok(Self {
            input,
            buffer: vec![0; 64 << 10],
            unread: 0..0,
            rest_of_line: 0..0,
            has_newline: false,
            count: 0,
            returned: 0,
        })
    }

    /// Returns the next line without surrounding whitespace, or `None` at the end of the file.
    pub fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        let mut too_long = false;
        if self.rest_of_line.is_empty() {
            let Some(is_too_long) = self.advance()? else { return Ok(None) };
            too_long = is_too_long;
        }
        self.returned += 1;
        if self.returned > limits::LINES {
            return Err(io::Error::other(format!("it has over the limit of {} lines", limits::LINES)));
        }
        let rest = &self.buffer[self.rest_of_line.clone()];
        let record = &rest[..split::second_record(rest).unwrap_or(rest.len())];
        self.rest_of_line.start += record.len();
        let has_newline = self.has_newline || !self.rest_of_line.is_empty();
        Ok(Some(Line { bytes: without_padding(record), has_newline, too_long }))
    }

    /// Moves to the next line. Returns whether that is too long to keep, or `None` at the end of the file.
    fn advance(&mut self) -> io::Result<Option<bool>> {
        let mut searched = 0;
        let mut too_long = false;
        let (length, has_newline) = loop {
            let unread = &self.buffer[self.unread.clone()];
            if let Some(newline) = memchr::memchr(b'\n', &unread[searched..]) {
                break (searched + newline, true);
            }
            searched = unread.len();
            if too_long || searched >= limits::LINE.bytes() {
                self.unread = 0..0;
                searched = 0;
                too_long = true;
            }
            if self.fill()? == 0 {
                break (searched, false);
            }
        };
        if !has_newline && length == 0 && !too_long {
            return Ok(None);
        }
        self.count += 1;
        let start = self.unread.start;
        self.rest_of_line = if too_long { 0..0 } else { start..start + length };
        self.has_newline = has_newline;
        self.unread.start += length + usize::from(has_newline);
        Ok(Some(too_long))
    }

    /// Reads more input after the unread bytes, growing the buffer if they fill it. Returns 0 at the end of the file.
    fn fill(&mut self) -> io::Result<usize> {
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        if self.unread.end == self.buffer.len() {
            self.buffer.resize(self.buffer.len() + self.buffer.len().min(4 << 20), 0);
        }
        let read = self.input.read(&mut self.buffer[self.unread.end..])?;
        self.unread.end += read;
        Ok(read)
    }
}

/// Trims whitespace, a byte order mark, and the zero bytes that a crash can leave in place of what was written.
fn without_padding(record: &[u8]) -> &[u8] {
    let is_text = |byte: &u8| *byte != 0 && !byte.is_ascii_whitespace();
    let start = record.iter().position(is_text).unwrap_or(record.len());
    let end = record.iter().rposition(is_text).map_or(start, |last| last + 1);
    files::strip_bom_bytes(&record[start..end]).trim_ascii_start()
}

/// Tries `parse` on a record, and if that fails, on a repaired copy. `parse` must have no effect when it fails.
pub fn leniently<T>(record: &[u8], mut parse: impl FnMut(&[u8]) -> Result<T, json::Error>) -> Result<T, json::Error> {
    parse(record).or_else(|error| json::repair(record).map_or(Err(error), |repaired| parse(&repaired)))
}

/// Bounds the memory of a transcript with many lines of tiny JSON values, each of which is within the limit for a line.
#[derive(Default)]
struct ValueBudget {
    bytes_read: usize,
    dense_values: usize,
}

impl ValueBudget {
    /// Most transcripts are smaller than this, and so never pay for the counting.
    const UNCOUNTED_BYTES: usize = 2 << 20;

    fn admits(&mut self, line: &[u8]) -> bool {
        self.bytes_read += line.len();
        if self.bytes_read <= Self::UNCOUNTED_BYTES {
            return true;
        }
        // A line that is over the limit by itself will be refused by the parser, so it takes no memory.
        let Some(values) = json::dense_values(line).filter(|values| *values <= limits::MAX_RECORD_VALUES) else {
            return true;
        };
        self.dense_values += values;
        self.dense_values <= limits::MAX_FILE_VALUES
    }
}

/// Passes each line of a JSON Lines file to `read`. Lines that it rejects are reported as damaged and skipped.
///
/// Unlike [`for_each_record`], this lets `read` borrow from the line, or skip it without parsing it.
pub fn for_each_line(
    path: &Path,
    recorder: &mut Recorder,
    mut read: impl FnMut(&mut Recorder, &[u8]) -> Result<(), json::Error>,
) -> Result<()> {
    let mut lines = Lines::open(path)?;
    let mut unchecked_bytes = 0;
    let mut budget = ValueBudget::default();
    let mut usual_opening = Vec::new();
    while !recorder.is_done()
        && let Some(line) = lines.next().with_context(|| cannot_read(path))?
    {
        unchecked_bytes += line.bytes.len();
        if line.too_long {
            recorder.damaged(|| format!("line {}: {}", lines.count, limits::LINE.exceeded("it is")));
        } else if !budget.admits(line.bytes) {
            let max = limits::MAX_FILE_VALUES;
            recorder.damaged(|| format!("line {}: it takes the file over the limit of {max} JSON values", lines.count));
        } else if !line.bytes.is_empty()
            && let Err(error) = leniently(line.bytes, |record| read(recorder, record))
        {
            // An unfinished line may well end in an object that looks like a record.
            if line.has_newline {
                if let Some(whole) = split::whole_record(line.bytes, &usual_opening) {
                    // The line is reported as damaged in any case.
                    let _ = leniently(whole, |record| read(recorder, record));
                }
                let cause = || error.to_string().replace(" at line 1 column", " at column");
                recorder.damaged(|| format!("line {}: {}", lines.count, cause()));
            }
        } else if line.bytes.starts_with(b"{") {
            usual_opening.clear();
            usual_opening.extend(split::opening(line.bytes));
        }
        if unchecked_bytes > SIZE_CHECK_INTERVAL {
            unchecked_bytes = 0;
            if recorder.estimated_bytes() > limits::CONVERSATION.bytes() {
                return Err(limits::CONVERSATION.exceeded("its conversation is")).with_context(|| cannot_read(path));
            }
        }
    }
    Ok(())
}

/// Reads a JSON Lines file, and passes each line to `visit` as a `T`. Call this from [`Agent::read`].
///
/// Records that share a line are read one by one.
/// Blank lines and a byte order mark are skipped, and a file whose name ends in `.zst` is decompressed. Invalid UTF-8,
/// lone surrogates, `NaN` and `Infinity` are repaired. A line that still does not parse as a `T` is reported to
/// `recorder` as damaged, and reading continues. That report is left out for an unfinished last line, which the agent
/// may still be writing. Reading stops early once `recorder` has all that it needs.
///
/// # Errors
///
/// Fails if the file cannot be read, or if it is over the limits on the size of a session.
///
/// [`Agent::read`]: crate::agents::Agent::read
pub fn for_each_record<T: DeserializeOwned>(
    path: &Path,
    recorder: &mut Recorder,
    mut visit: impl FnMut(&mut Recorder, T),
) -> Result<()> {
    for_each_line(path, recorder, |recorder, line| {
        visit(recorder, json::parse(line)?);
        Ok(())
    })
}

/// Parses the first line that is not blank. Returns `None` if there is none, or if it is not a `T`.
pub fn first_line<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let mut lines = Lines::open(path)?;
    while let Some(line) = lines.next().with_context(|| cannot_read(path))? {
        if !line.bytes.is_empty() {
            return Ok(leniently(line.bytes, |record| json::parse(record)).ok());
        }
    }
    Ok(None)
}

/// Reads a whole file, without its byte order mark.
pub fn whole(path: &Path) -> Result<Vec<u8>> {
    read_within(path, limits::DOCUMENT)
}

/// Reads a settings file as text.
pub fn settings(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&read_within(path, limits::SETTINGS)?).into_owned())
}

fn read_within(path: &Path, limit: Limit) -> Result<Vec<u8>> {
    let mut bytes = limits::read(path, limit).with_context(|| cannot_read(path))?;
    let bom_length = bytes.len() - files::strip_bom_bytes(&bytes).len();
    bytes.drain(..bom_length);
    Ok(bytes)
}

/// Passes a file that is one JSON document to `read`.
pub fn with_document<T>(path: &Path, read: impl FnMut(&[u8]) -> Result<T, json::Error>) -> Result<T> {
    leniently(&whole(path)?, read).with_context(|| cannot_read(path))
}

/// Parses a file that is one JSON document.
pub fn document<T: DeserializeOwned>(path: &Path) -> Result<T> {
    with_document(path, |document| json::parse_document(document))
}

/// Returns when a file was last written, for stores that keep no other time.
pub fn modified(path: &Path) -> Option<Time> {
    path.metadata().and_then(|file| file.modified()).ok().map(Time::from)
}

/// Parses an optional file, or returns the default. A file that exists but cannot be read is reported as damaged.
pub fn side_document<T: DeserializeOwned + Default>(path: &Path, recorder: &mut Recorder) -> T {
    document(path).unwrap_or_else(|error| {
        if path.exists() {
            recorder.damaged(|| format!("{error:#}"));
        }
        T::default()
    })
}

/// Parses the lines of a small file and skips the bad ones. An unreadable file gives no lines.
pub fn side_lines<T: DeserializeOwned>(path: &Path) -> Vec<T> {
    let mut records = Vec::new();
    let Ok(mut lines) = Lines::open(path) else { return records };
    while let Ok(Some(line)) = lines.next() {
        records.extend(leniently(line.bytes, |record| json::parse(record)).ok());
    }
    records
}
