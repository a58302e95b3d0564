//! Matching prompts against what the user types, as fzf would.

use std::cmp::Reverse;
use std::ops::Range;

use nucleo_matcher::pattern::{Atom, AtomKind, CaseMatching, Normalization};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use rayon::prelude::*;
use unicode_segmentation::UnicodeSegmentation;

use super::Prompt;

/// Any long prompt has a word's letters scattered in it. A useful match has at least this share of a perfect score.
const MIN_SIMILARITY: f32 = 0.6;
/// Only the start of a prompt is matched fuzzily. The rest of a long one is usually pasted.
const MAX_FUZZY_BYTES: usize = 1000;
/// A longer word has to occur as it is. Nucleo's scores would overflow for a very long one.
const MAX_FUZZY_WORD_BYTES: usize = 100;

/// Words that a prompt must all have, in any order and any letter case.
pub struct PromptQuery {
    words: Vec<Word>,
}

struct Word {
    lowercase: String,
    atom: Atom,
    /// The lowest score that counts as a fuzzy match. A word that is too long for those has none.
    min_score: Option<u16>,
}

impl PromptQuery {
    pub fn new(text: &str) -> Self {
        let mut matcher = Matcher::new(Config::DEFAULT);
        Self { words: text.split_whitespace().map(|word| Word::new(word, &mut matcher)).collect() }
    }

    /// Returns the prompts that have every word as it was typed, in their order.
    pub fn exact_matches<'a>(&self, prompts: &'a [Prompt]) -> Vec<&'a Prompt> {
        prompts.iter().filter(|prompt| self.is_exact_match(prompt)).collect()
    }

    /// Returns the other prompts that have the letters of every word in order and close together, the best first.
    pub fn fuzzy_matches<'a>(&self, prompts: &'a [Prompt]) -> Vec<&'a Prompt> {
        let mut scored: Vec<(u32, &Prompt)> = prompts
            .par_iter()
            .with_min_len(256)
            .filter(|prompt| !self.is_exact_match(prompt))
            .map_init(|| Matcher::new(Config::DEFAULT), |matcher, prompt| Some((self.score(prompt, matcher)?, prompt)))
            .flatten()
            .collect();
        scored.sort_by_key(|(score, _)| Reverse(*score));
        scored.into_iter().map(|(_, prompt)| prompt).collect()
    }

    /// Returns whether a line has one of the words as it was typed.
    pub fn has_any_word(&self, line: &str) -> bool {
        let line = line.to_lowercase();
        self.words.iter().any(|word| line.contains(&word.lowercase))
    }

    fn is_exact_match(&self, prompt: &Prompt) -> bool {
        self.words.iter().all(|word| prompt.lowercase.contains(&word.lowercase))
    }

    fn score(&self, prompt: &Prompt, matcher: &mut Matcher) -> Option<u32> {
        let mut buffer = Vec::new();
        let start = Utf32Str::new(&prompt.text[..prompt.text.floor_char_boundary(MAX_FUZZY_BYTES)], &mut buffer);
        self.words.iter().map(|word| word.score(start, matcher, &mut Vec::new()).map(u32::from)).sum()
    }

    /// Returns the bytes of one short line that match any word.
    pub fn highlights(&self, line: &str) -> Vec<Range<usize>> {
        let mut matcher = Matcher::new(Config::DEFAULT);
        let mut buffer = Vec::new();
        let text = Utf32Str::new(line, &mut buffer);
        // Nucleo counts in graphemes.
        let graphemes: Vec<Range<usize>> = line.grapheme_indices(true).map(|(at, it)| at..at + it.len()).collect();
        let mut ranges = Vec::new();
        for word in &self.words {
            let mut matched = Vec::new();
            if word.score(text, &mut matcher, &mut matched).is_some() {
                ranges.extend(matched.iter().filter_map(|at| graphemes.get(*at as usize).cloned()));
            }
        }
        ranges
    }
}

impl Word {
    fn new(text: &str, matcher: &mut Matcher) -> Self {
        let atom = Atom::new(text, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy, false);
        let mut min_score = None;
        if text.len() <= MAX_FUZZY_WORD_BYTES {
            let perfect = atom.score(Utf32Str::new(text, &mut Vec::new()), matcher);
            min_score = perfect.map(|score| (f32::from(score) * MIN_SIMILARITY) as u16);
        }
        Self { lowercase: text.to_lowercase(), atom, min_score }
    }

    /// Returns the score of a fuzzy match, and adds the positions of its letters to `matched`.
    fn score(&self, text: Utf32Str, matcher: &mut Matcher, matched: &mut Vec<u32>) -> Option<u16> {
        let min_score = self.min_score?;
        self.atom.indices(text, matcher, matched).filter(|score| *score >= min_score)
    }
}
