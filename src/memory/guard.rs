//! Locks on the repo, which also clear up after a holder that was killed.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use crate::agents::Scan;

/// A lock that knows whether its last holder died.
pub struct Guard {
    file: File,
    pub follows_a_kill: bool,
}

impl Guard {
    /// Git's own lock files under `theirs` are removed if a process of ours was killed while it might have held them.
    pub fn take(git: &Path, name: &str, theirs: &[&str]) -> Result<Self> {
        let path = git.join(name);
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .with_context(|| format!("cannot open {}", path.display()))?;
        file.lock()?;
        let follows_a_kill = file.metadata()?.len() > 0;
        if follows_a_kill {
            for place in theirs {
                let _ = fs::remove_file(git.join(format!("{place}.lock")));
                Scan::default().walk(git, place, &mut |_, _, found| {
                    _ = found.name.ends_with(".lock").then(|| fs::remove_file(found.path()))
                });
            }
        }
        file.write_all(b"held")?;
        Ok(Self { file, follows_a_kill })
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let _ = self.file.set_len(0);
    }
}
