//! What is highlighted in the reader: the query's terms, or text to find.

use std::ops::Range;

use regex::{Regex, RegexBuilder};

use super::transcript::TurnPart;
use crate::model::session::{Call, Turn, text};
use crate::search::{self, Prefilter, Term};

#[derive(Default)]
pub enum Needle {
    #[default]
    Nothing,
    Terms(Vec<Term>, Prefilter),
    Text(Regex),
}

impl Needle {
    pub fn terms(terms: &[Term]) -> Self {
        if terms.is_empty() { Self::Nothing } else { Self::Terms(terms.to_vec(), Prefilter::new(terms)) }
    }

    /// Case matters only if there is a capital in it.
    pub fn text(text: &str) -> Self {
        let pattern =
            RegexBuilder::new(&regex::escape(text)).case_insensitive(!text.contains(char::is_uppercase)).build();
        pattern.ok().filter(|_| !text.is_empty()).map_or(Self::Nothing, Self::Text)
    }

    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        match self {
            Self::Nothing => Vec::new(),
            Self::Terms(terms, _) => search::highlights(terms, text),
            Self::Text(pattern) => pattern.find_iter(text).map(|found| found.range()).collect(),
        }
    }

    pub fn is_in(&self, text: &str) -> bool {
        match self {
            Self::Nothing => false,
            Self::Terms(_, prefilter) => {
                prefilter.passes(text.as_bytes()) && !self.find(&text::strip_controls(text)).is_empty()
            }
            Self::Text(pattern) => pattern.is_match(&text::strip_controls(text)),
        }
    }

    /// How many of the query's terms a text lacks.
    pub fn count_missing(&self, text: &str) -> usize {
        let Self::Terms(terms, prefilter) = self else { return 0 };
        if prefilter.passes(text.as_bytes()) {
            search::count_missing(terms, &text::strip_controls(text))
        } else {
            terms.len()
        }
    }

    pub fn is_in_input(&self, call: &Call) -> bool {
        let mut found = false;
        text::for_each_leaf(&call.input, &mut |leaf| found = found || self.is_in(leaf));
        found
    }

    /// A script is shown as its steps, so the script itself matches only if none of them does.
    pub fn is_in_part(&self, turn: &Turn, part: TurnPart) -> bool {
        let in_call =
            |call: &Call| self.is_in_input(call) || call.output.as_ref().is_some_and(|body| self.is_in(&body.text()));
        match part {
            TurnPart::Branch(_) => false,
            _ if matches!(self, Self::Nothing) => false,
            TurnPart::Reasoning => self.is_in(&turn.reasoning),
            TurnPart::Text => self.is_in(&turn.text),
            TurnPart::Call(..) => part.call(turn).is_some_and(|call| in_call(call) && !call.steps.iter().any(in_call)),
        }
    }
}
