//! The lock that lets one process write to the index at a time. The system releases it if that process dies.

use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// Opens the lock file beside the index, without locking it.
pub fn open(index: &Path) -> Result<File> {
    let path = index.with_extension("lock");
    let file = File::options().create(true).append(true).mode(0o600).open(&path);
    file.with_context(|| format!("cannot create {}", path.display()))
}

/// Waits for the lock until `timeout` has passed or `give_up` returns `true`. Returns whether the lock was taken.
pub fn acquire(lock: &File, timeout: Duration, mut give_up: impl FnMut() -> bool) -> Result<bool> {
    let start = Instant::now();
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the index"),
            Err(TryLockError::WouldBlock) => {}
        }
        if start.elapsed() >= timeout || give_up() {
            return Ok(false);
        }
        std::thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
}
