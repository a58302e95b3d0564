//! Reads the lines of a file from its end.

use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::platform::limits;

const FIRST_CHUNK: u64 = 16 << 10;
/// No chunk is started further from the end than this.
const MAX_DISTANCE: u64 = 8 << 20;

/// Passes each line to `visit`, the last one first, until it returns a value. The last line may be unfinished.
pub fn find_last<T>(path: &Path, mut visit: impl FnMut(&[u8]) -> Option<T>) -> Option<T> {
    let (file, size) = limits::open(path).ok()?;
    let mut position = size;
    let mut chunk = FIRST_CHUNK;
    // This is the end of a line whose start has not been read yet.
    let mut partial = Vec::new();
    while position > 0 && size - position < MAX_DISTANCE {
        let start = position.saturating_sub(chunk);
        let mut bytes = vec![0; (position - start) as usize];
        file.read_exact_at(&mut bytes, start).ok()?;
        bytes.append(&mut partial);
        let mut end = bytes.len();
        for newline in memchr::memrchr_iter(b'\n', &bytes) {
            if let Some(found) = visit(bytes[newline + 1..end].trim_ascii()) {
                return Some(found);
            }
            end = newline;
        }
        bytes.truncate(end);
        partial = bytes;
        position = start;
        chunk *= 2;
    }
    if position == 0 { visit(crate::platform::files::strip_bom_bytes(&partial).trim_ascii()) } else { None }
}
