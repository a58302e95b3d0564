//! Saving because the user asks, with what automatic capture has to know of it.

use anyhow::{Result, anyhow};

use super::State;
use crate::features::history::History;
use crate::features::save::{self, SaveOptions, SaveOutcome, SummarizerChoice};
use crate::features::setup::Installed;
use crate::index::{Catalog, Entry};

pub struct Saver<'a> {
    history: &'a History,
    shares: bool,
    /// Why the archive could not be brought up to date.
    unarchived: Option<String>,
}

impl<'a> Saver<'a> {
    /// After `setup` this archives first, since what was saved should be safe.
    pub fn new(history: &'a History) -> Result<Self> {
        let installed = Installed::load(&history.environment)?;
        let unarchived = installed.as_ref().and_then(|it| it.archive(history).err()).map(|error| format!("{error:#}"));
        Ok(Self { history, shares: Installed::shares(installed.as_ref(), &history.config), unarchived })
    }

    /// A save that works clears the failure that a sweep may have recorded.
    pub fn save(&self, catalog: &Catalog, entry: &Entry) -> Result<SaveOutcome> {
        let (history, shares, summarizer) =
            (self.history, self.shares, SummarizerChoice::for_session(self.history, entry)?);
        // Starting an agent can set off its clean-up.
        let permit = &mut || self.unarchived.as_ref().map_or(Ok(()), |cause| Err(anyhow!("{cause}")));
        let saving = save::save(
            history,
            catalog,
            entry,
            SaveOptions { summarizer, is_final: true, since: None, shares, permit },
        )?;
        if saving.failure.is_none() {
            State::forget_failure(&history.environment, entry.id)?;
        }
        Ok(saving)
    }
}
