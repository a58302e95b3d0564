//! Learning whether the terminal's background is light. Libraries that ask wait for the answer, and swallow the keys
//! that are typed meanwhile, so here the answer is picked out of the ordinary input.

use std::mem;

use crossterm::event::{Event as Input, KeyCode, KeyModifiers};

use super::event::Event;

pub const QUESTION: &str = "\x1b]11;?\x07";
const ANSWER: &str = "]11;";
const MAX_ANSWER: usize = 40;

/// To crossterm the answer is keys: alt-], its text, and then ctrl-g or alt-\.
pub struct Sorter {
    is_waiting: bool,
    held: Vec<Input>,
    text: String,
}

impl Sorter {
    pub fn new(has_asked: bool) -> Self {
        Self { is_waiting: has_asked, held: Vec::new(), text: String::new() }
    }

    pub fn sort(&mut self, input: Input) -> Vec<Event> {
        let key = input.as_key_event().filter(|_| self.is_waiting).map(|key| (key.code, key.modifiers));
        self.held.push(input);
        match key {
            Some((KeyCode::Char('g'), KeyModifiers::CONTROL) | (KeyCode::Char('\\'), KeyModifiers::ALT))
                if self.text.starts_with(ANSWER) =>
            {
                let color = xterm_color::Color::parse(&self.text.as_bytes()[ANSWER.len()..]);
                *self = Self::new(false);
                return vec![Event::Background { light: color.is_ok_and(|color| color.perceived_lightness() > 0.5) }];
            }
            Some((KeyCode::Char(letter), modifiers)) if self.text.is_empty() == (modifiers == KeyModifiers::ALT) => {
                self.text.push(letter);
                if ANSWER.starts_with(&self.text) || (self.text.starts_with(ANSWER) && self.text.len() < MAX_ANSWER) {
                    return Vec::new();
                }
            }
            _ => {}
        }
        self.text.clear();
        mem::take(&mut self.held).into_iter().map(Event::Input).collect()
    }
}
