//! `sync`, and the part of `setup` that concerns the memory repo.

use anyhow::Result;
use clap::Args;
use everywhere::capture::State;
use everywhere::history::History;
use everywhere::memory::{self, Repo};

use super::args::{Format, Output};
use super::output;

#[derive(Args)]
pub struct SyncArguments {
    /// Give the memory repo this remote, if it has none
    #[arg(long, value_name = "URL")]
    remote: Option<String>,
    #[command(flatten)]
    output: Output,
}

pub fn run(history: &History, arguments: &SyncArguments) -> Result<()> {
    sync(history, arguments.remote.as_deref(), arguments.output.format)
}

/// Creates the memory repo for `setup`, and joins `remote` if it is new.
pub fn set_up_repo(history: &History, remote: Option<&str>) -> Result<()> {
    let root = history.memory_root();
    match remote {
        Some(url) if memory::remote_url(&root).as_deref() == Some(url) => {
            memory::ensure_private(&history.environment, url)?
        }
        Some(url) => sync(history, Some(url), Format::Table)?,
        None => {}
    }
    Repo::open(&root).map(drop)
}

fn sync(history: &History, remote: Option<&str>, format: Format) -> Result<()> {
    // Git runs inside the repo, where a relative path would mean something else.
    let local = remote.map(|url| history.environment.resolve(url)).filter(|path| path.exists());
    let remote = local.as_deref().and_then(|path| path.to_str()).or(remote);
    let synced = memory::sync(&history.environment, &history.memory_root(), remote, super::is_interactive())?;
    State::forget_sync_error(&history.environment)?;
    output::print(format, &synced, |out| {
        if synced.has_remote || super::is_interactive() { writeln!(out, "{synced}.") } else { Ok(()) }
    })
}
