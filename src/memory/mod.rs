//! The memory repo: a summary of each saved session, in git, on every machine.

mod checkout;
mod lists;
mod merge;
mod meta;
mod naming;
mod notes;
mod record;
mod remote;
mod repo;
mod rescue;
mod store;
mod sync;

use std::path::PathBuf;

pub use meta::Meta;
pub use naming::{project_folder, record_folder};
pub use notes::{Note, Project, notes, projects};
pub use record::{FILES, Record};
pub use remote::ensure_private;
pub use repo::{Repo, has_remote, remote_url, unpushed};
pub use store::MEMORY;
pub use sync::{Synced, sync};

use crate::config::Config;
use crate::environment::Environment;

/// Where the repo is, whether or not it exists.
pub fn root(environment: &Environment, config: &Config) -> PathBuf {
    let configured =
        || config.memory_repo.as_ref().map(|path| environment.home.join(path.strip_prefix("~").unwrap_or(path)));
    environment
        .path_in("EVERYWHERE_MEMORY_REPO")
        .or_else(configured)
        .unwrap_or_else(|| environment.home.join("agent-memory"))
}

/// A text file as people save it. Empty if it cannot be read, or is a link, which could lead anywhere.
fn read_text(path: &std::path::Path) -> String {
    let is_small_file = path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() < 16 << 20);
    let bytes = is_small_file.then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
    decode(&bytes)
}

fn decode(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n")
}
