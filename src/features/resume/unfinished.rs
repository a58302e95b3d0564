//! A last prompt whose answer was cut off, as at a usage limit.
//!
//! It is never sent again, because its calls may have had effects, such as a commit or a deployment. The model and the
//! user are told how far it got instead.

use crate::features::present::human;
use crate::model::session::{Turn, TurnKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unfinished {
    /// How many calls were made for the prompt.
    calls: usize,
}

impl Unfinished {
    /// Returns `None` if the conversation ends with an answer.
    pub fn of(turns: &[Turn]) -> Option<Self> {
        let since_prompt = &turns[turns.iter().rposition(|turn| turn.kind.is_prompt())?..];
        let last_reply = since_prompt.iter().rfind(|turn| turn.kind == TurnKind::Reply);
        if last_reply.is_some_and(|reply| reply.calls.is_empty() && !reply.text.trim().is_empty()) {
            return None;
        }
        Some(Self { calls: since_prompt.iter().map(|turn| turn.calls.len()).sum() })
    }

    pub fn for_model(self) -> String {
        if self.calls == 0 {
            return "The last request was not answered, and no tool was run for it.".to_owned();
        }
        format!(
            "The work on the last request stopped after {}. Their effects have already happened, so do not start that \
             request over or repeat them. If a call has no result, check whether it took effect before you run it again.",
            human::count(self.calls, "tool call")
        )
    }

    pub fn for_user(self) -> String {
        if self.calls == 0 {
            return "Your last prompt was not answered. It is in the copy; say \"go on\" to have it done.".to_owned();
        }
        let calls = human::count(self.calls, "tool call");
        format!("Your last prompt stopped after {calls}, so it is not sent again; say \"go on\" to have it finished.")
    }
}
