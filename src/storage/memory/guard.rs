//! Locks on the repo, which also clear up after a holder that was killed.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::agents::Scan;

/// The lock that is held while the repo is written.
const WRITING: &str = "everywhere-writing";
/// The lock that is held for the whole of a sync.
const SYNCING: &str = "everywhere-syncing";

/// Git holds the lock on its references for milliseconds. One this old was left by a process that died.
const MAX_REFTABLE_LOCK_AGE: Duration = Duration::from_secs(600);

/// A lock that knows whether its last holder died.
pub struct Guard {
    file: File,
    pub last_holder_died: bool,
}

impl Guard {
    pub fn for_writing(git: &Path) -> Result<Self> {
        let guard = Self::take(git, WRITING, &["index", "HEAD", "config", "refs/heads", "refs/everywhere"])?;
        guard.remove_stale_reftable_locks(git);
        Ok(guard)
    }

    /// Whoever needs both locks takes this one first.
    pub fn for_syncing(git: &Path) -> Result<Self> {
        Self::take(git, SYNCING, &["refs/remotes"])
    }

    /// Takes the lock `name`. If its last holder was killed, git's own locks on `git_paths` are removed, since that
    /// process may have held them.
    fn take(git: &Path, name: &str, git_paths: &[&str]) -> Result<Self> {
        let path = git.join(name);
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .with_context(|| format!("cannot open {}", path.display()))?;
        file.lock()?;
        // A holder empties the file when it lets go, so any content was left by one that died.
        let last_holder_died = file.metadata()?.len() > 0;
        if last_holder_died {
            for git_path in git_paths {
                remove_locks(git, git_path);
            }
        }
        file.write_all(b"held")?;
        Ok(Self { file, last_holder_died })
    }

    /// A reftable repo has one lock for all references, so a killed fetch stops commits too.
    fn remove_stale_reftable_locks(&self, git: &Path) {
        let lock = git.join("reftable/tables.list.lock");
        let Ok(modified) = lock.metadata().and_then(|lock| lock.modified()) else { return };
        let is_old = modified.elapsed().is_ok_and(|age| age > MAX_REFTABLE_LOCK_AGE);
        let has_unfinished_sync = git.join(SYNCING).metadata().is_ok_and(|file| file.len() > 0);
        // The `git` of a sync may still be running, so it gets time to let go.
        if is_old || ((self.last_holder_died || has_unfinished_sync) && outlasts(&lock, Duration::from_secs(2))) {
            remove_locks(git, "reftable");
        }
    }
}

/// Removes git's lock on the file `path`, or its locks in the folder of that name.
fn remove_locks(git: &Path, path: &str) {
    let _ = fs::remove_file(git.join(format!("{path}.lock")));
    Scan::default().walk(git, path, &mut |_, _, found| {
        if found.name.ends_with(".lock") {
            let _ = fs::remove_file(found.path());
        }
    });
}

/// Waits for one of git's lock files to go. Returns whether it is still there after `timeout`.
pub fn outlasts(lock: &Path, timeout: Duration) -> bool {
    let started = Instant::now();
    while lock.exists() {
        if started.elapsed() > timeout {
            return true;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    false
}

impl Drop for Guard {
    fn drop(&mut self) {
        let _ = self.file.set_len(0);
    }
}
