//! Learning whether the terminal's background is light. The libraries that do this block until the terminal answers,
//! and swallow the keys that are typed meanwhile. So here the answer is picked out of the ordinary input.

use std::mem;

use crossterm::event::{Event as Input, KeyCode, KeyModifiers};

use super::event::Event;

pub const QUERY: &str = "\x1b]11;?\x07";
const ANSWER_PREFIX: &str = "]11;";
const MAX_ANSWER_LEN: usize = 40;

/// Separates the terminal's answer from the user's keys. Crossterm reports the answer as keys: alt-], then its text,
/// and then ctrl-g or alt-\.
pub struct BackgroundParser {
    is_waiting: bool,
    /// The input that is held back because it may be the start of the answer.
    held: Vec<Input>,
    text: String,
}

impl BackgroundParser {
    pub fn new(has_asked: bool) -> Self {
        Self { is_waiting: has_asked, held: Vec::new(), text: String::new() }
    }

    /// Takes one input, and returns the events that are now certain.
    pub fn feed(&mut self, input: Input) -> Vec<Event> {
        let key = input.as_key_event().filter(|_| self.is_waiting).map(|key| (key.code, key.modifiers));
        self.held.push(input);
        match key {
            Some((KeyCode::Char('g'), KeyModifiers::CONTROL) | (KeyCode::Char('\\'), KeyModifiers::ALT))
                if self.text.starts_with(ANSWER_PREFIX) =>
            {
                let color = xterm_color::Color::parse(&self.text.as_bytes()[ANSWER_PREFIX.len()..]);
                *self = Self::new(false);
                return vec![Event::Background { light: color.is_ok_and(|color| color.perceived_lightness() > 0.5) }];
            }
            Some((KeyCode::Char(letter), modifiers)) if self.text.is_empty() == (modifiers == KeyModifiers::ALT) => {
                self.text.push(letter);
                if ANSWER_PREFIX.starts_with(&self.text)
                    || (self.text.starts_with(ANSWER_PREFIX) && self.text.len() < MAX_ANSWER_LEN)
                {
                    return Vec::new();
                }
            }
            _ => {}
        }
        self.text.clear();
        mem::take(&mut self.held).into_iter().map(Event::Input).collect()
    }
}
