//! Saving because the user asks, with what automatic capture has to know of it.

use anyhow::Result;

use super::State;
use crate::history::History;
use crate::index::{Catalog, Entry};
use crate::save::{self, Occasion, Saving, Summarizer};
use crate::setup::Installed;

/// A save that works clears the failure that a sweep may have recorded.
pub fn save_now(history: &History, catalog: &Catalog, entry: &Entry) -> Result<Saving> {
    let (summarizer, installed) = (Summarizer::for_session(history, entry)?, Installed::load(&history.environment)?);
    // Starting an agent can set off its clean-up.
    let permit = &mut || installed.as_ref().map_or(Ok(()), |installed| installed.archive(history).map(drop));
    let shares = Installed::shares(installed.as_ref(), &history.config);
    let saving =
        save::save(history, catalog, entry, Occasion { summarizer, is_final: true, since: None, shares, permit })?;
    if saving.failure.is_none() {
        State::forget_failure(&history.environment, entry.id)?;
    }
    Ok(saving)
}
