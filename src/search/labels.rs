//! Matching a term against the short names of a session, as fzf would.

use nucleo_matcher::pattern::{Atom, AtomKind, CaseMatching, Normalization};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use super::Term;
use super::weights::WEIGHTS;

/// Scores one term against labels: titles, and the names of projects and branches.
pub struct LabelScorer {
    substring: Atom,
    fuzzy: Atom,
    allows_abbreviation: bool,
    /// Nucleo's score for the term against itself.
    perfect: f32,
    matcher: Matcher,
    buffer: Vec<char>,
}

impl LabelScorer {
    pub fn new(term: &Term, is_fuzzy: bool) -> Self {
        let atom = |kind| Atom::new(&term.text, CaseMatching::Ignore, Normalization::Smart, kind, false);
        let fuzzy = atom(AtomKind::Fuzzy);
        let mut matcher = Matcher::new(Config::DEFAULT);
        let mut buffer = Vec::new();
        let perfect = nucleo_score(&fuzzy, &term.text, &mut matcher, &mut buffer).max(1.0);
        let allows_abbreviation = is_fuzzy && term.word().is_some();
        Self { substring: atom(AtomKind::Substring), fuzzy, allows_abbreviation, perfect, matcher, buffer }
    }

    /// Scores the name of a project or a branch.
    pub fn score_name(&mut self, name: &str) -> f32 {
        if nucleo_score(&self.substring, name, &mut self.matcher, &mut self.buffer) >= 0.9 * self.perfect {
            return WEIGHTS.name;
        }
        self.score_abbreviation(name)
    }

    pub fn score_abbreviation(&mut self, label: &str) -> f32 {
        // Any long title has the term's letters scattered in it. A useful match scores nearly as well as a perfect one.
        const MIN_SIMILARITY: f32 = 0.68;
        if !self.allows_abbreviation {
            return 0.0;
        }
        let similarity = nucleo_score(&self.fuzzy, label, &mut self.matcher, &mut self.buffer) / self.perfect;
        if similarity < MIN_SIMILARITY {
            return 0.0;
        }
        let label = Utf32Str::new(label, &mut self.buffer);
        let mut positions = Vec::new();
        self.fuzzy.indices(label, &mut self.matcher, &mut positions);
        if is_abbreviation(label, &positions) { WEIGHTS.abbreviation * similarity.min(1.0) } else { 0.0 }
    }
}

/// Whether the letters at these positions abbreviate a part of the label. They have to enter each word at its first
/// letter, and may skip one word at a time.
fn is_abbreviation(label: Utf32Str, positions: &[u32]) -> bool {
    let starts_word = |position: u32| {
        let before = position.checked_sub(1).map_or(' ', |before| label.get(before));
        let letter = label.get(position);
        letter.is_alphanumeric() && (!before.is_alphanumeric() || (before.is_lowercase() && letter.is_uppercase()))
    };
    let is_near = |&[from, to]: &[u32; 2]| match (from + 1..=to).filter(|position| starts_word(*position)).count() {
        0 => true,
        1 | 2 => starts_word(to),
        _ => false,
    };
    positions.first().is_some_and(|first| starts_word(*first)) && positions.array_windows().all(is_near)
}

fn nucleo_score(atom: &Atom, text: &str, matcher: &mut Matcher, buffer: &mut Vec<char>) -> f32 {
    f32::from(atom.score(Utf32Str::new(text, buffer), matcher).unwrap_or(0))
}
