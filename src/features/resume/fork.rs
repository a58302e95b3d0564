//! Branching a session, from its end or from one of its prompts.

use anyhow::{Context, Result, ensure};

use crate::model::session::Turn;

/// Where a fork leaves the conversation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fork {
    /// The fork has the whole conversation.
    AtEnd,
    /// The fork has what came before the prompt that this turn is, or answers.
    Before(usize),
}

impl Fork {
    /// Returns the turns that the fork starts with.
    pub fn kept(self, turns: &[Turn]) -> Result<&[Turn]> {
        let Self::Before(turn) = self else { return Ok(turns) };
        ensure!(turn < turns.len(), "there is no turn {turn}; the last is {}", turns.len().saturating_sub(1));
        let prompt = prompt_of(turns, turn).with_context(|| format!("turn {turn} does not follow a prompt"))?;
        let kept = &turns[..prompt];
        ensure!(
            kept.iter().any(|turn| turn.kind.is_prompt()),
            "turn {turn} belongs to the first prompt, so a fork before it would be empty"
        );
        Ok(kept)
    }
}

/// Returns the number of the prompt that a turn is, or answers.
pub fn prompt_of(turns: &[Turn], turn: usize) -> Option<usize> {
    turns.iter().take(turn.saturating_add(1)).rposition(|turn| turn.kind.is_prompt())
}
