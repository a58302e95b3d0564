//! The memory repo: a summary of each saved session, in git, on every machine.
//!
//! [`Repo`] is the repo on this machine. Its methods are spread over the files here by subject: `trees` and `commit`
//! build commits in process, `filters`, `hooks`, `signing` and `staging` run the user's git where they have configured
//! something that libgit2 lacks, and `edits` tells what became of the working files. [`sync()`] fetches, merges, has
//! `outgoing` take out what must not leave the machine, and pushes.

mod adopt;
mod both;
mod checkout;
mod command;
mod commit;
pub mod conversation;
mod edits;
mod filters;
mod guard;
mod health;
mod hooks;
mod lists;
mod merge;
mod meta;
mod moves;
mod naming;
mod notes;
mod object_format;
mod operation;
mod outgoing;
mod pack;
mod purge;
mod record;
mod remarks;
mod remote;
mod repo;
mod report;
mod rescue;
mod saving;
mod signing;
mod staging;
mod store;
mod sync;
mod trees;
mod upstream;
mod visibility;
mod withheld;

use std::path::PathBuf;

pub use health::{Problem, problems};
pub use meta::Meta;
pub use naming::{project_folder, record_folder};
pub use notes::{Note, Project, notes, projects};
pub use operation::{Unfinished, unfinished_operation};
pub use pack::pack;
pub use purge::forget;
pub use record::{FILES, Record};
pub use remote::{has_remote, remote_url, unpushed};
pub use repo::Repo;
pub use report::Synced;
pub use rescue::repair;
pub use store::MemoryStore;
pub use sync::{MissingFiles, OnMissing, SyncOptions, sync};
pub use visibility::{Unverified, check_visibility};
pub use withheld::withheld_folder;

use crate::model::config::Config;
use crate::platform::environment::Environment;
use crate::platform::files::{decode, read_text};

/// Where the repo is, whether or not it exists.
pub fn root(environment: &Environment, config: &Config) -> PathBuf {
    let configured =
        || config.memory_repo.as_ref().map(|path| environment.home.join(path.strip_prefix("~").unwrap_or(path)));
    environment
        .path_in("EVERYWHERE_MEMORY_REPO")
        .or_else(configured)
        .unwrap_or_else(|| environment.home.join("agent-memory"))
}
