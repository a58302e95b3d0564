//! The lock that lets one worker run at a time.
//!
//! The file's modification time tells `doctor` when a sweep last ran. Setting it costs an idle sweep no write to wait
//! for, and it is also right for release 0.2.1, whose workers truncated the file on every run.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result};

use crate::model::session::Time;
use crate::platform::environment::Environment;
use crate::platform::files;

/// The file's modification time until the first sweep. A hook's worker may create the file, and that is not a sweep.
const NEVER: SystemTime = SystemTime::UNIX_EPOCH;

fn path(environment: &Environment) -> PathBuf {
    environment.state_folder().join("worker.lock")
}

/// Opens the file without locking it.
pub(super) fn open(environment: &Environment) -> Result<File> {
    files::create_folder(&environment.state_folder())?;
    let path = path(environment);
    let open = || -> io::Result<File> {
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => File::options().write(true).open(&path),
            created => created.and_then(|file| file.set_modified(NEVER).map(|()| file)),
        }
    };
    open().with_context(|| format!("cannot open {}", path.display()))
}

pub(super) fn record_sweep(lock: &File) -> Result<()> {
    lock.set_modified(SystemTime::now()).context("cannot record the time of this sweep")
}

/// Returns when a sweep last ran, if one ever did.
pub fn last_sweep(environment: &Environment) -> Option<Time> {
    let modified = path(environment).metadata().and_then(|file| file.modified()).ok()?;
    (modified != NEVER).then(|| modified.into())
}
