//! A session's conversation as it may leave the machine: redacted, with long texts shortened, and without reasoning.

use anyhow::Result;

use crate::features::privacy::RedactedSession;
use crate::model::session::{Call, Time, text};
use crate::storage::memory::conversation::{Conversation, ConversationLine, SharedCall};

// These limits are in bytes.
const MAX_TEXT: usize = 100_000;
const MAX_INPUT: usize = 16_000;
const MAX_OUTPUT: usize = 4000;

pub fn conversation(redacted: &RedactedSession) -> Result<Conversation> {
    let session = redacted.session();
    Conversation::new(session.turns.iter().enumerate().flat_map(|(position, turn)| {
        let mut lines = vec![ConversationLine::Turn {
            kind: turn.kind,
            time: turn.time.map(Time::precise),
            text: text::shortened(&turn.text, MAX_TEXT),
            inherited: position < session.about.inherited.turns,
        }];
        for call in &turn.calls {
            lines.push(ConversationLine::Call(shared_call(call)));
            lines.extend(call.steps.iter().map(|step| ConversationLine::Step(shared_call(step))));
        }
        lines
    }))
}

fn shared_call(call: &Call) -> SharedCall {
    let input = text::shortened_input(&call.input, MAX_INPUT);
    let output = call.output.as_ref().map(|body| text::shortened(&body.text(), MAX_OUTPUT));
    SharedCall { name: text::one_line(&call.name, 200), kind: call.kind, input, output, failed: call.failed }
}
