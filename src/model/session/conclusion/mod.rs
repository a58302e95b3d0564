//! How a session ended: what the agent reported, and what was left open. It is read from the last turns, with no model.
//!
//! `todos` follows the agent's to-do list, and `reply` picks sentences from its last reply.

mod reply;
mod todos;

use serde::{Deserialize, Serialize};

use super::{Call, Session, ToolKind, Turn, TurnKind, text};

/// The notice that every adapter writes when the user stops the agent.
const INTERRUPTED: &str = "Interrupted by the user";
const MAX_CHARS: usize = 200;
/// In a longer session, the last answer is usually about a detail.
const MAX_PROMPTS_ON_ONE_SUBJECT: usize = 3;

/// How a session ended. Each text is one short line.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conclusion {
    /// The sentence with which the agent last reported on its work.
    pub outcome: Option<String>,
    /// The items of the agent's to-do list that are not done.
    pub open_todos: Vec<String>,
    /// The agent's last question, if the user has not answered it.
    pub question: Option<String>,
    /// Why the last turn is incomplete, if it is.
    pub interruption: Option<Interruption>,
}

/// Why a session's last turn is incomplete.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interruption {
    /// The user stopped the agent.
    ByUser,
    /// The last prompt got no reply, as after an error or at a rate limit.
    NoReply,
    /// The agent was still calling tools. It may have crashed, or be at work even now.
    MidWork,
}

impl Conclusion {
    /// Returns whether anything was left open.
    pub fn is_unfinished(&self) -> bool {
        !self.open_todos.is_empty() || self.question.is_some() || self.interruption.is_some()
    }

    /// Returns every free text, for redaction.
    pub(crate) fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.outcome.iter_mut().chain(&mut self.open_todos).chain(&mut self.question)
    }
}

impl Session {
    /// Returns how the session ended, or where it stands if it is still running.
    pub fn conclusion(&self) -> Conclusion {
        if let Some(recorded) = &self.recorded_conclusion {
            return recorded.clone();
        }
        let own = self.turns.get(self.about.inherited.turns..).unwrap_or_default();
        let Some(position) = own.iter().rposition(is_message) else { return Conclusion::default() };
        let last = &own[position];
        let was_stopped = own[position..].iter().any(|turn| turn.kind == TurnKind::Notice && turn.text == INTERRUPTED);
        let mut conclusion = Conclusion { open_todos: todos::open(&self.turns), ..Conclusion::default() };
        if let Some(question) = last.actions().find_map(unanswered_question) {
            conclusion.question = Some(excerpt(question));
        } else if was_stopped
            && last.actions().any(|call| call.kind == ToolKind::Plan && call.field(&["plan"]).is_some())
        {
            // Claude Code ends a session in this way when the user accepts a plan, and carries it out in a new one.
            conclusion.outcome = Some("Wrote a plan.".to_owned());
        } else if was_stopped {
            conclusion.interruption = Some(Interruption::ByUser);
        } else if last.kind != TurnKind::Reply {
            conclusion.interruption = Some(Interruption::NoReply);
        } else if !last.actions().all(is_closing_call) {
            conclusion.interruption = Some(Interruption::MidWork);
        } else {
            let is_short_session =
                own.iter().filter(|turn| turn.kind.is_prompt()).count() <= MAX_PROMPTS_ON_ONE_SUBJECT;
            conclusion.outcome = reply::outcome(&last.text, is_short_session).map(|sentence| excerpt(&sentence));
            conclusion.question = reply::question(&last.text).map(|sentence| excerpt(&sentence));
        }
        conclusion
    }
}

/// Returns whether a turn is a reply, or a prompt that calls for one.
fn is_message(turn: &Turn) -> bool {
    match turn.kind {
        TurnKind::Reply => !turn.text.trim().is_empty() || !turn.calls.is_empty(),
        kind => kind.is_prompt() && !["exit", "quit", ":q", "bye", "thanks"].contains(&turn.text.trim()),
    }
}

/// Some agents end their turn with a call, and say nothing after it.
fn is_closing_call(call: &Call) -> bool {
    call.kind == ToolKind::Message || call.name == "task_complete"
}

fn unanswered_question(call: &Call) -> Option<&str> {
    if call.kind != ToolKind::Ask || (call.output.is_some() && !call.failed) {
        return None;
    }
    call.field(&["question"]).or_else(|| call.input.pointer("/questions/0/question")?.as_str())
}

fn excerpt(whole: &str) -> String {
    text::whole_words(whole, MAX_CHARS)
}
