//! `sync`, and the part of `setup` that concerns the memory repo.

use anyhow::Result;
use clap::Args;

use super::args::{Format, Output};
use super::{is_interactive, output};
use crate::features::capture::State;
use crate::features::history::History;
use crate::features::present::human;
use crate::model::session::text;
use crate::storage::memory::{self, MissingFiles, OnMissing, Repo, SyncOptions, Synced, Unfinished, Unverified};

/// How many of the missing files are named before the question.
const MAX_FILES_SHOWN: usize = 20;

#[derive(Args)]
pub struct SyncArguments {
    /// Give the memory repo this remote, if it has none
    #[arg(long, value_name = "URL")]
    remote: Option<String>,
    /// Go on if it cannot be checked that a new remote is private
    #[arg(long)]
    assume_private: bool,
    /// Delete the files that are missing here on every machine, without asking
    #[arg(long)]
    delete_missing: bool,
    /// Move to the remote's rewritten history, keeping what was never pushed
    #[arg(long)]
    adopt_remote: bool,
    /// End a stopped rebase or merge by merging all of its sides
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(history: &History, arguments: &SyncArguments) -> Result<()> {
    if arguments.repair {
        memory::repair(&history.memory_root())?;
    }
    let options = SyncOptions {
        join: arguments.remote.as_deref(),
        is_attended: is_interactive(),
        on_missing: if arguments.delete_missing { OnMissing::Delete } else { OnMissing::Stop },
        adopt_remote: arguments.adopt_remote,
        assume_private: arguments.assume_private,
    };
    sync(history, options, arguments.output.format)
}

/// Creates the memory repo for `setup`, and joins `remote` if it is new.
pub fn set_up_repo(history: &History, remote: Option<&str>) -> Result<()> {
    let root = history.memory_root();
    match remote {
        Some(url) if memory::remote_url(&root).as_deref() == Some(url) => {
            memory::check_visibility(&history.environment, &root, remote, false)?
        }
        Some(_) => {
            let options = SyncOptions { join: remote, is_attended: is_interactive(), ..SyncOptions::default() };
            sync(history, options, Format::Table)?
        }
        None => {}
    }
    match Repo::open(&root) {
        // The rest of the setup, and above all the archive, need not wait for the user's git operation.
        Err(error) if error.is::<Unfinished>() => output::tell(&format!("Warning: {error:#}")),
        repo => drop(repo?),
    }
    Ok(())
}

/// Offers to repair the old plugin's `git pull` if that stopped at a conflict. `yes` is the answer given in advance.
/// Any other operation is the user's own, and is never offered.
pub fn offer_repair(history: &History, yes: bool) -> Result<()> {
    let root = history.memory_root();
    let Ok(Some(operation)) = memory::unfinished_operation(&root) else { return Ok(()) };
    if !operation.is_from_plugin {
        return Ok(());
    }
    let folder = history.environment.abbreviate(&root);
    output::tell(&format!("The old Everywhere plugin's `git pull` stopped at a conflict in {folder}."));
    if yes || output::confirm("Repair it? Both sides are merged, and every commit is kept.")? {
        memory::repair(&root)?;
        output::tell("Repaired it.");
    }
    Ok(())
}

fn sync(history: &History, options: SyncOptions, format: Format) -> Result<()> {
    // Git runs inside the repo, where a relative path would mean something else.
    let local = options.join.map(|url| history.environment.resolve(url)).filter(|path| path.exists());
    let join = local.as_deref().and_then(|path| path.to_str()).or(options.join);
    let synced = sync_with_questions(history, SyncOptions { join, ..options })?;
    State::forget_sync_error(&history.environment)?;
    output::print(format, &synced, |out| {
        if synced.has_remote || synced.restored > 0 || is_interactive() {
            writeln!(out, "{synced}.")?;
        }
        if synced.withheld > 0 {
            let folder = history.environment.abbreviate(memory::withheld_folder(&history.environment));
            writeln!(out, "The withheld records are in {folder}, and stay on this machine.")?;
        }
        Ok(())
    })
}

/// Each question is asked between two runs, so that the repo is not locked while the user thinks.
fn sync_with_questions(history: &History, mut options: SyncOptions) -> Result<Synced> {
    loop {
        let error = match crate::features::sync::run(history, options) {
            Ok(synced) => return Ok(synced),
            Err(error) => error,
        };
        if let Some(MissingFiles(paths)) = error.downcast_ref() {
            options.on_missing = if confirm_deletion(history, paths)? { OnMissing::Delete } else { OnMissing::Restore };
        } else if let Some(Unverified { address, cause }) = error.downcast_ref().filter(|_| options.is_attended) {
            output::tell(&format!("Cannot tell whether {address} is private: {cause}"));
            if !output::confirm("Are you sure that strangers cannot read it?")? {
                return Err(error);
            }
            options.assume_private = true;
        } else {
            return Err(error);
        }
    }
}

fn confirm_deletion(history: &History, paths: &[String]) -> Result<bool> {
    if history.withholds_paths() {
        output::tell(&format!("The memory repo is missing {} on this machine.", human::count(paths.len(), "file")));
    } else {
        list_missing(paths);
    }
    output::confirm("Delete them on every machine? Otherwise they are restored.")
}

fn list_missing(paths: &[String]) {
    output::tell("These files of the memory repo are missing on this machine:");
    for path in paths.iter().take(MAX_FILES_SHOWN) {
        output::tell(&format!("  {}", text::strip_controls(path)));
    }
    if paths.len() > MAX_FILES_SHOWN {
        output::tell(&format!("  and {} more", paths.len() - MAX_FILES_SHOWN));
    }
}
