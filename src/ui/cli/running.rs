//! Keeps `resume` from opening a session that is open already.

use std::io;

use anyhow::{Result, bail};

use super::output;
use crate::features::history::History;
use crate::features::status::Place;
use crate::model::session::SessionId;

/// Returns whether to go on and start the agent. For a running session, this jumps to its tmux pane instead, or else asks.
/// With nobody to ask, it fails.
pub fn may_open(history: &History, id: SessionId, can_ask: bool) -> Result<bool> {
    let statuses = history.statuses();
    let Some(live) = statuses.open(id) else { return Ok(true) };
    let place = Place::of(&history.environment, live);
    // If the jump fails, the message below still says where the session is.
    if can_ask && place.jump(&history.environment).unwrap_or(false) {
        output::tell(&format!("Switched to it, {place}."));
        return Ok(false);
    }
    let way_there = place.attach_command().map(|command| format!(" (`{command}`)")).unwrap_or_default();
    if !can_ask {
        bail!("the session is open {place}{way_there}; --force opens it a second time");
    }
    output::tell(&format!("It is open {place}{way_there}. Open it a second time? [y/N]"));
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
