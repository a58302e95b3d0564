//! Caches a file that all sessions of a store consult. Parsing it for each of them would take quadratic time.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::agents::Stamp;

/// Keeps the parsed content of the file or folder that was requested last, until that changes on disk.
pub struct FileCache<T> {
    load: fn(&Path) -> T,
    latest: Mutex<Option<Cached<T>>>,
}

struct Cached<T> {
    path: PathBuf,
    fingerprint: u64,
    value: Arc<T>,
}

impl<T> FileCache<T> {
    pub const fn new(load: fn(&Path) -> T) -> Self {
        Self { load, latest: Mutex::new(None) }
    }

    pub fn get(&self, path: &Path) -> Arc<T> {
        let mut stamp = Stamp::default();
        stamp.add_path(path);
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(cached) = &*latest
            && cached.path == path
            && cached.fingerprint == stamp.fingerprint
        {
            return Arc::clone(&cached.value);
        }
        let value = Arc::new((self.load)(path));
        *latest = Some(Cached { path: path.to_owned(), fingerprint: stamp.fingerprint, value: Arc::clone(&value) });
        value
    }
}
