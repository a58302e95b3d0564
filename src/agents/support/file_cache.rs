//! A file that all sessions of a store consult. Parsing it for each of them would take quadratic time.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::agents::Stamp;

/// What was made of the file or folder that was asked for last, kept until that changes.
pub struct FileCache<T> {
    load: fn(&Path) -> T,
    latest: Mutex<Option<(PathBuf, u64, Arc<T>)>>,
}

impl<T> FileCache<T> {
    pub const fn new(load: fn(&Path) -> T) -> Self {
        Self { load, latest: Mutex::new(None) }
    }

    pub fn get(&self, path: &Path) -> Arc<T> {
        let mut stamp = Stamp::default();
        stamp.add_path(path);
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        latest.take_if(|(known, fingerprint, _)| known != path || *fingerprint != stamp.fingerprint);
        let (_, _, value) =
            latest.get_or_insert_with(|| (path.to_owned(), stamp.fingerprint, Arc::new((self.load)(path))));
        Arc::clone(value)
    }
}
