//! Where to start the agent, and whether one is at work there already.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::remote_session;
use crate::features::history::History;
use crate::index::{Catalog, Entry};
use crate::model::project::{Evidence, Project, layout};
use crate::model::session::{Origin, Time};
use crate::platform::environment::Environment;
use crate::platform::paths;

/// The session's own directory cannot be used, but another could.
#[derive(Debug, thiserror::Error)]
pub enum NoDirectory {
    #[error("the session's directory {} is gone", .0.display())]
    Gone(PathBuf),
    #[error("the session does not record its directory")]
    Unknown,
    #[error("the session is from another machine, and no checkout of its project was found here")]
    Elsewhere,
}

/// The directory to start in: the one that was asked for, or the session's.
pub fn directory(history: &History, catalog: &Catalog, entry: &Entry, asked: Option<&Path>) -> Result<PathBuf> {
    let environment = &history.environment;
    if let Some(asked) = asked {
        let real = environment.resolve(asked).canonicalize().ok().filter(|real| real.is_dir());
        return real.with_context(|| format!("{} is not a directory", asked.display()));
    }
    // Another machine's record is untrusted, so its path counts only as far as the user has moved it.
    let is_own = entry.origin != Origin::Record || entry.machine() == Some(&history.machine());
    let is_assigned = entry.place.evidence == Evidence::Moved && !entry.place.directory.contains("..");
    if let Some(moved) = entry.place.moved_to.as_ref().filter(|moved| (is_own || is_assigned) && moved.is_dir()) {
        return Ok(moved.clone());
    }
    if entry.origin == Origin::Record {
        if let Some(checkout) = remote_session::directory(history, catalog, entry) {
            return Ok(checkout);
        }
        ensure!(entry.machine() == Some(&history.machine()), NoDirectory::Elsewhere);
    }
    let own = entry.about().project.as_deref().filter(|own| paths::is_absolute(own));
    let own = PathBuf::from(own.ok_or(NoDirectory::Unknown)?);
    ensure!(own.is_absolute() && own.is_dir(), NoDirectory::Gone(own));
    Ok(own)
}

/// Directories to offer in place of one that is gone, each with what it is.
pub fn other_directories(environment: &Environment, catalog: &Catalog, entry: &Entry) -> Vec<(&'static str, PathBuf)> {
    if entry.origin == Origin::Record {
        return directories_like(environment, catalog, entry);
    }
    let mut choices = Vec::new();
    if let Some(main) = main_checkout_of(environment, catalog, entry) {
        choices.push(("the main checkout", main));
    }
    if choices.iter().all(|(_, path)| *path != environment.cwd) {
        choices.push(("the current directory", environment.cwd.clone()));
    }
    choices
}

/// Finds the main checkout of a session whose own directory, perhaps a worktree, is gone.
fn main_checkout_of(environment: &Environment, catalog: &Catalog, entry: &Entry) -> Option<PathBuf> {
    let is_checkout = |path: &PathBuf| path.join(".git").exists();
    let own = entry.place.project.main_checkouts.iter().map(|main| paths::on_disk(main)).find(is_checkout);
    own.or_else(|| {
        // A folder that lay beside a checkout and is named after it may well have been its worktree.
        let here = Project::containing(&environment.cwd, environment).main_checkout().map(Path::to_owned);
        let known = catalog.iter().map(|other| PathBuf::from(&other.place.project.path));
        let is_beside =
            |main: &PathBuf| layout::suffix_beside(&entry.place.directory, &main.to_string_lossy()).is_some();
        here.into_iter().chain(known).filter(is_beside).find(is_checkout)
    })
}

/// For another machine's session: the current directory, and this machine's projects of the same name.
fn directories_like(environment: &Environment, catalog: &Catalog, entry: &Entry) -> Vec<(&'static str, PathBuf)> {
    let mut choices = vec![("the current directory", environment.cwd.clone())];
    let alike = catalog.iter().filter(|it| it.origin != Origin::Record && it.project_name() == entry.project_name());
    for path in alike.filter_map(|it| it.about().project.as_deref()).map(PathBuf::from) {
        if choices.iter().all(|(_, known)| *known != path) && path.is_dir() {
            choices.push(("a project of that name", path));
        }
    }
    choices
}

/// A sentence for the user, if the session is running now or seems to be.
pub fn running_notice(history: &History, entry: &Entry) -> Option<String> {
    const RECENT_MILLIS: i64 = 120_000;
    if entry.origin != Origin::Live {
        return None;
    }
    let product = entry.agent.profile().product;
    if history.statuses().open(entry.id).is_some() {
        return Some(format!("This session is running now in {product}."));
    }
    let (root, _) = history.source(entry).ok()?;
    let agent_tells = entry.agent.live_status().and_then(|status| status.open_sessions(&root)).is_some();
    let idle = Time::now().millis() - entry.ended?.millis();
    let is_recent = (0..RECENT_MILLIS).contains(&idle) && entry.turns > entry.about().inherited.turns;
    (is_recent && !agent_tells)
        .then(|| format!("This session may still be running in {product}: its last turn was {} s ago.", idle / 1000))
}
