//! A session's conversation as it may leave the machine: redacted, with long texts shortened, and without reasoning.

use anyhow::Result;

use super::exchanges::line;
use crate::memory::conversation::{Action, Conversation, Line};
use crate::redact::Redactor;
use crate::session::{Call, Session, Time};

/// In bytes.
const LONGEST_TEXT: usize = 100_000;
const LONGEST_INPUT: usize = 16_000;
const LONGEST_OUTPUT: usize = 4000;

pub fn conversation(session: &Session) -> Result<Conversation> {
    let mut redactor = Redactor::default();
    Conversation::new(session.turns.iter().enumerate().flat_map(|(at, turn)| {
        let (time, text) = (turn.time.map(Time::precise), redactor.shortened(&turn.text, LONGEST_TEXT));
        let mut lines = vec![Line::Turn { kind: turn.kind, time, text, inherited: at < session.about.inherited.turns }];
        for call in &turn.calls {
            lines.push(Line::Call(action(&mut redactor, call)));
            lines.extend(call.steps.iter().map(|step| Line::Step(action(&mut redactor, step))));
        }
        lines
    }))
}

fn action(redactor: &mut Redactor, call: &Call) -> Action {
    let input = redactor.shortened_fields(&call.input, LONGEST_INPUT);
    let output = call.output.as_ref().map(|body| redactor.shortened(&body.text(), LONGEST_OUTPUT));
    Action { name: line(&call.name, 200), kind: call.kind, input, output, failed: call.failed }
}
