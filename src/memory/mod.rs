//! The memory repo: a summary of each saved session, in git, on every machine.

mod both;
mod checkout;
mod commit;
pub mod conversation;
mod guard;
mod lists;
mod merge;
mod meta;
mod moves;
mod naming;
mod notes;
mod purge;
mod record;
mod remarks;
mod remote;
mod repo;
mod rescue;
mod store;
mod sync;

use std::path::PathBuf;

pub use meta::Meta;
pub use naming::{project_folder, record_folder};
pub use notes::{Note, Project, notes, projects};
pub use purge::purge;
pub use record::{FILES, Record};
pub use remote::{ensure_private, has_remote, remote_url, unpushed};
pub use repo::Repo;
pub use store::MEMORY;
pub use sync::{Synced, pack, sync};

use crate::config::Config;
use crate::environment::Environment;
use crate::files::{decode, read_text};

/// Where the repo is, whether or not it exists.
pub fn root(environment: &Environment, config: &Config) -> PathBuf {
    let configured =
        || config.memory_repo.as_ref().map(|path| environment.home.join(path.strip_prefix("~").unwrap_or(path)));
    environment
        .path_in("EVERYWHERE_MEMORY_REPO")
        .or_else(configured)
        .unwrap_or_else(|| environment.home.join("agent-memory"))
}
