//! Saves that the user asks for. They update the archive and the worker's state, as an automatic save does.

use anyhow::{Result, anyhow};

use super::State;
use crate::features::history::History;
use crate::features::save::{self, SaveOptions, SaveOutcome, SummarizerChoice};
use crate::features::setup::Installed;
use crate::index::{Catalog, Entry};

/// Saves sessions on request.
pub struct Saver<'a> {
    history: &'a History,
    /// Whether a record includes its conversation.
    shares: bool,
    /// Why the archive could not be brought up to date.
    archive_error: Option<String>,
}

impl<'a> Saver<'a> {
    /// After `setup`, this updates the archive first, so that a saved session also has a backup.
    pub fn new(history: &'a History) -> Result<Self> {
        let installed = Installed::load(&history.environment)?;
        let archive_error =
            installed.as_ref().and_then(|installed| installed.archive(history).err()).map(|error| format!("{error:#}"));
        Ok(Self { history, shares: Installed::shares(installed.as_ref(), &history.config), archive_error })
    }

    /// Saves one session. On success, it clears any failure that a sweep recorded for that session.
    pub fn save(&self, catalog: &Catalog, entry: &Entry) -> Result<SaveOutcome> {
        let summarizer = SummarizerChoice::for_session(self.history, entry)?;
        // Starting an agent as the summarizer can make it delete old sessions, so the archive has to be up to date.
        let permit = &mut || match &self.archive_error {
            Some(cause) => Err(anyhow!("{cause}")),
            None => Ok(()),
        };
        let options = SaveOptions { summarizer, is_final: true, since: None, shares: self.shares, permit };
        let outcome = save::save(self.history, catalog, entry, options)?;
        if outcome.failure.is_none() {
            State::forget_failure(&self.history.environment, entry.id)?;
        }
        Ok(outcome)
    }
}
