//! The memory repo: a git repository that holds a summary of each saved session, and is synced between machines.
//!
//! A [`Record`] is one session's folder, `projects/<project>/sessions/<date>-<id>`. It has a `meta.yaml` ([`Meta`]),
//! four Markdown files ([`Texts`]) and, if the user shares it, the [`conversation`]. `INDEX.md` and each project's
//! `PROJECT.md` have generated lists of links (`lists`). The user may edit any of these files, and every save and merge
//! keeps what they wrote. [`MemoryStore`] lets the index read the records.
//!
//! [`Repo`] is the repo on this machine. Its methods are spread over the files here by subject: `saving` writes a
//! record, `trees` and `commit` build commits in process, `filters`, `hooks`, `signing` and `staging` run the user's git
//! where they have configured something that libgit2 lacks, and `edits` tells what became of the working files.
//!
//! [`sync()`] fetches, merges and pushes. A merge never stops at a conflict: `merge` decides for each record and file,
//! and `markdown_merge` combines two versions of a note. Before the push, `outgoing` takes forgotten and excluded
//! sessions out of the unpushed commits, and `publish` adds this machine's annotations.

mod adopt;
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
mod markdown_merge;
mod merge;
mod meta;
mod moves;
mod naming;
mod notes;
mod object_format;
mod operation;
mod outgoing;
mod pack;
mod publish;
mod purge;
mod record;
mod refile;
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
mod yaml;

use std::path::PathBuf;

pub use health::problems;
pub use meta::{Meta, SessionDescription, SummarizedBy};
pub use naming::{project_folder, record_folder};
pub use notes::{Note, ProjectFolder, notes, projects};
pub use operation::{Unfinished, unfinished_operation};
pub use pack::pack;
pub use purge::forget;
pub use record::{Record, TextFile, Texts};
pub use refile::Destination;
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

/// Returns the repo's path, whether or not the repo exists.
pub fn root(environment: &Environment, config: &Config) -> PathBuf {
    if let Some(path) = environment.path_in("EVERYWHERE_MEMORY_REPO") {
        return path;
    }
    match &config.memory_repo {
        Some(path) => environment.home.join(path.strip_prefix("~").unwrap_or(path)),
        None => environment.home.join("agent-memory"),
    }
}
