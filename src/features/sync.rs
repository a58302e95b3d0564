//! Syncing the memory repo of a history, without pushing what the user has excluded or what is known to be secret.

use std::cell::OnceCell;

use anyhow::{Result, bail};
use foldhash::HashSet;

use crate::features::annotate;
use crate::features::exclude::Exclusion;
use crate::features::history::History;
use crate::features::privacy::View;
use crate::features::save::{self, SaveOptions, SummarizerChoice};
use crate::features::setup::Installed;
use crate::index::Catalog;
use crate::model::session::{Origin, SessionId};
use crate::storage::annotations::Edit;
use crate::storage::memory::{self, Meta, Repo, SyncOptions, Synced};

/// Syncs when nobody can answer a question: from a sweep, a hook or the browser.
pub fn unattended(history: &History) -> Result<Synced> {
    run(history, SyncOptions::default())
}

/// Syncs, and leaves the records of excluded sessions out of what it pushes. Outdated records are taken out of the
/// unpushed commits too, and are then saved again and pushed.
pub fn run(history: &History, options: SyncOptions) -> Result<Synced> {
    let will_push = options.join.is_some() || memory::has_remote(&history.memory_root());
    let outdated = if will_push { outdated_records(history)? } else { HashSet::default() };
    let first = sync_without(history, options, &outdated);
    if outdated.is_empty() {
        return first;
    }
    // The records may have been taken out even if the push then failed.
    let saved = save_again(history, &outdated);
    let first = first?;
    saved?;
    let second = sync_without(history, SyncOptions { join: None, ..options }, &HashSet::default())?;
    Ok(Synced { pushed: first.pushed + second.pushed, ..first })
}

/// Returns the sessions whose unpushed records have something that a save would no longer write. That is either a value
/// that has since turned out to be secret, or a conversation from before sharing was turned off.
fn outdated_records(history: &History) -> Result<HashSet<SessionId>> {
    let mut outdated = HashSet::default();
    if !history.memory_root().exists() {
        return Ok(outdated);
    }
    let is_sharing_off = history.config.share_conversations == Some(false);
    // The catalog is loaded only if there is a record to push.
    let mut loaded = None;
    Repo::open(&history.memory_root())?.for_each_unpushed_file(|file| {
        let view = match &loaded {
            Some(view) => view,
            None => loaded.insert(View::raw(history, history.complete_catalog()?)),
        };
        // Without its transcript, a record could not be written again.
        if let Some(entry) = view.catalog().entry(file.session).filter(|entry| entry.origin != Origin::Record)
            && ((file.is_conversation && is_sharing_off) || view.has_known_secret(entry, &file.text))
        {
            outdated.insert(file.session);
        }
        Ok(())
    })?;
    Ok(outdated)
}

/// Writes the records of these sessions again. A sync has no budget for asking a model, so they get offline summaries,
/// which the next save replaces.
fn save_again(history: &History, sessions: &HashSet<SessionId>) -> Result<()> {
    let shares = Installed::shares(Installed::load(&history.environment)?.as_ref(), &history.config);
    let catalog = history.complete_catalog()?;
    for entry in sessions.iter().filter_map(|id| catalog.entry(*id)) {
        if history.exclusion(&catalog, entry).is_none() {
            let summarizer = SummarizerChoice::Offline(Some("its record was outdated".to_owned()));
            let options = SaveOptions { summarizer, is_final: true, since: None, shares, permit: &mut || Ok(()) };
            save::save(history, &catalog, entry, options)?;
        }
    }
    Ok(())
}

/// Syncs once, and takes the records of excluded and `outdated` sessions out of the unpushed commits.
fn sync_without(history: &History, options: SyncOptions, outdated: &HashSet<SessionId>) -> Result<Synced> {
    let root = history.memory_root();
    // The catalog is loaded only if there is a record or an annotation to push.
    let loaded = OnceCell::new();
    let view = || -> Result<&View> {
        if let Some(view) = loaded.get() {
            return Ok(view);
        }
        let catalog = history.complete_catalog()?;
        Ok(loaded.get_or_init(|| View::raw(history, catalog).redacting()))
    };
    let share = |session: SessionId, edit: &Edit| Ok(annotate::shareable(view()?, session, edit));
    if history.exclusions.is_empty() && outdated.is_empty() {
        return memory::sync(&history.environment, &root, options, None, &share);
    }
    let rule = |session: SessionId, meta: Option<&Meta>| {
        if outdated.contains(&session) {
            return Ok(true);
        }
        is_excluded(history, view()?.catalog(), session, meta)
    };
    memory::sync(&history.environment, &root, options, Some(&rule), &share)
}

/// Returns whether `exclude` covers the session. If that is unknown, it returns an error, which stops the push.
fn is_excluded(history: &History, catalog: &Catalog, session: SessionId, meta: Option<&Meta>) -> Result<bool> {
    let Some(entry) = catalog.entry(session) else {
        // Nothing is left of this session but a record in an earlier commit.
        return match meta.and_then(Meta::project_path) {
            Some(directory) => history.exclusions.has_directory(catalog, &directory),
            None => Ok(false),
        };
    };
    match history.exclusion(catalog, entry) {
        None => Ok(false),
        Some(Exclusion::Excluded(_)) => Ok(true),
        Some(Exclusion::Unknown(reason)) => bail!(
            "nothing was pushed, because {session} may be under `exclude` and {reason}; sync again once that is \
             fixed, or run `everywhere forget {session}`"
        ),
    }
}
