//! Redacting every text of a session in place.

use std::borrow::Cow;

use rayon::prelude::*;
use serde_json::Value;

use crate::model::redact::{MARK, Redactor};
use crate::model::session::{Call, Conclusion, Session, Turn, text};

/// How much of a word that a secret is glued to counts as removed with it, in bytes on each side.
const MAX_ADJOINING_BYTES: usize = 256;

/// Redacts texts, and keeps an account of what it took out. It removes control characters too, since an escape
/// sequence could split a secret or hide one.
pub struct Scrubber {
    redactor: Redactor,
    /// How many secrets it has replaced.
    pub count: usize,
    /// The secrets, each on a line with the rest of the words that it starts and ends in.
    pub removed_text: String,
}

impl Scrubber {
    pub fn new(redactor: &Redactor) -> Self {
        Self { redactor: redactor.clone(), count: 0, removed_text: String::new() }
    }

    pub fn session(&mut self, session: &mut Session) {
        let summary = session.summary.iter_mut().flat_map(|summary| [&mut summary.text, &mut summary.decisions]);
        for text in summary.chain(&mut session.about.name) {
            self.in_place(text);
        }
        // These repeat the calls, whose secrets are counted below.
        let count = self.count;
        for text in session.about.git.texts_mut() {
            self.in_place(text);
        }
        for text in session.recorded_conclusion.iter_mut().flat_map(Conclusion::texts_mut) {
            self.in_place(text);
        }
        self.count = count;
        let scrub_turn = |mut scrubber: Self, turn: &mut Turn| {
            scrubber.turn(turn);
            scrubber
        };
        let turns = session.turns.par_iter_mut().chain(&mut session.branch_turns);
        let shares: Vec<Self> = turns.fold(|| Self::new(&self.redactor), scrub_turn).collect();
        for share in shares {
            self.count += share.count;
            self.removed_text += &share.removed_text;
        }
    }

    fn turn(&mut self, turn: &mut Turn) {
        for text in [&mut turn.text, &mut turn.reasoning].into_iter().chain(&mut turn.skills) {
            self.in_place(text);
        }
        for call in &mut turn.calls {
            self.call(call);
        }
    }

    fn call(&mut self, call: &mut Call) {
        call.input = self.input(&call.input);
        if let Some(output) = &call.output {
            let whole = output.text();
            // A large output that is unchanged stays on the disk.
            if let Cow::Owned(clean) = self.text(&whole) {
                call.output = Some(clean.as_str().into());
            }
        }
        // The paths repeat the input, whose secrets have been counted.
        let count = self.count;
        for file in &mut call.files {
            self.in_place(&mut file.path);
        }
        self.count = count;
        for step in &mut call.steps {
            self.call(step);
        }
    }

    /// A tool's input, in which a field's name can show that its value is a secret.
    pub fn input(&mut self, input: &Value) -> Value {
        let mut by_name = self.redactor.clone();
        by_name.removed = 0;
        let mut seen_as_text = Vec::new();
        let clean = by_name.fields(input, &mut |_, leaf| {
            seen_as_text.push(leaf.as_ptr());
            self.text(leaf).into_owned()
        });
        if by_name.removed > 0 {
            self.count += by_name.removed;
            seen_as_text.sort_unstable();
            text::for_each_leaf(input, &mut |leaf| {
                if seen_as_text.binary_search(&leaf.as_ptr()).is_err() {
                    self.removed_text.extend([leaf, "\n"]);
                }
            });
        }
        clean
    }

    fn in_place(&mut self, text: &mut String) {
        if let Cow::Owned(clean) = self.text(text) {
            *text = clean;
        }
    }

    pub fn text<'a>(&mut self, raw: &'a str) -> Cow<'a, str> {
        let text = text::strip_controls(raw);
        let secrets = self.redactor.find(&text);
        if secrets.is_empty() {
            return text;
        }
        let mut clean = String::with_capacity(text.len());
        let mut done = 0;
        let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
        for secret in secrets {
            let before = &text[text.ceil_char_boundary(secret.start.saturating_sub(MAX_ADJOINING_BYTES))..secret.start];
            let after = &text[secret.end..text.floor_char_boundary(secret.end + MAX_ADJOINING_BYTES)];
            let start = secret.start - (before.len() - before.trim_end_matches(is_in_word).len());
            let end = secret.end + (after.len() - after.trim_start_matches(is_in_word).len());
            self.removed_text.extend([&text[start..end], "\n"]);
            self.count += 1;
            clean.extend([&text[done..secret.start], MARK]);
            done = secret.end;
        }
        Cow::Owned(clean + &text[done..])
    }
}
