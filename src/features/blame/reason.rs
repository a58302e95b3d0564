//! What was said around an edit: the prompt that led to it, and the agent's own words.

use anyhow::Result;

use crate::index::{Entry, Field, Index};

/// A prompt that has only these words approves what was asked for earlier, and does not say what that was.
const GO_AHEAD_WORDS: &str = "ahead all and both can continue do fix go good great implement it let lets lgtm looks ok \
    okay on please proceed s sounds sure thanks that them this y yeah yep yes yup";

/// An agent announces an edit, may read the file, and makes the edit. What it said earlier was about something else.
const MAX_TURNS_BEFORE_EDIT: usize = 2;

/// The prompts and replies of one session, as the index has them.
pub struct Conversation {
    /// The messages are in the order of their turns.
    messages: Vec<Message>,
}

struct Message {
    turn: usize,
    is_prompt: bool,
    text: String,
}

impl Conversation {
    pub fn load(index: &Index, entry: &Entry) -> Result<Self> {
        let messages = index.passages(entry.row, |passages| {
            let mut messages = Vec::new();
            for passage in passages.iter().filter(|passage| matches!(passage.place, Field::Prompt | Field::Reply)) {
                let is_prompt = passage.place == Field::Prompt;
                messages.push(Message { turn: passage.turn, is_prompt, text: passage.text.trim().to_owned() });
            }
            messages
        })?;
        Ok(Self { messages })
    }

    /// Splits the messages into those up to and including a turn, and those after it.
    fn around(&self, turn: usize) -> (&[Message], &[Message]) {
        self.messages.split_at(self.messages.partition_point(|message| message.turn <= turn))
    }

    /// Returns the last prompt before a turn. One such as "yes, go ahead" is passed over for an earlier one.
    pub fn prompt_for(&self, turn: usize) -> Option<&str> {
        let (before, _) = self.around(turn);
        let mut prompts = before.iter().rev().filter(|message| message.is_prompt).map(|message| message.text.as_str());
        prompts.clone().find(|prompt| !is_go_ahead(prompt)).or_else(|| prompts.next())
    }

    /// Returns what the agent said just before its edit. If it said nothing there, this returns its last reply to the
    /// same prompt, which sums up its work.
    pub fn reply_for(&self, turn: usize) -> Option<&str> {
        let (before, after) = self.around(turn);
        let earlier = before.last().filter(|message| !message.is_prompt);
        let just_before = earlier.filter(|message| turn - message.turn <= MAX_TURNS_BEFORE_EDIT);
        let last = after.iter().take_while(|message| !message.is_prompt).last();
        Some(&just_before.or(last).or(earlier)?.text)
    }
}

fn is_go_ahead(prompt: &str) -> bool {
    let mut words = prompt.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    words.all(|word| GO_AHEAD_WORDS.split(' ').any(|known| known.eq_ignore_ascii_case(word)))
}
