//! Scoring: the weights that rank the candidates. `plan` then moves exact matches to the front, and headless runs to the back.
//!
//! Each match of a term is scored by the field that it is in ([`of_posting`]) or the label that it fits
//! ([`LabelScorer`]), and a session keeps its best score for each term. [`Scorer`] adds those up, each multiplied by
//! the [`term_weight`], and gives a bonus for terms that are close together.
//!
//! Several values move in coarse steps. That leaves similar sessions with equal scores, so that recency orders them.

use anyhow::Result;
use nucleo_matcher::pattern::{Atom, AtomKind, CaseMatching, Normalization};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use super::retrieve::{Matches, ResolvedTerms, Retriever};
use super::{Term, is_stopword};
use crate::index::{Catalog, Entry, Field, Position};

/// The factor for a match that only starts with the term, or is another form of its word.
pub const VARIANT_FACTOR: f32 = 0.65;
/// The factor for a stopword's weight. In a small history even `did` is rare.
const STOPWORD_FACTOR: f32 = 0.1;
/// The score of a term in the name of the project or the branch.
const NAME_SCORE: f32 = 4.0;
/// The highest score of a term that abbreviates a label.
const ABBREVIATION_SCORE: f32 = 0.8;
/// The bonus for two neighboring terms of the query that are close together in the session too.
const PROXIMITY_SCORE: f32 = 4.0;
/// Each pair of terms costs a query, and the start of a long query says enough.
const MAX_PAIRS: usize = 8;

/// Scores a match in one field. `relevance` is its BM25 score as a fraction of the term's best.
pub fn of_posting(field: Field, entry: &Entry, relevance: f64) -> f32 {
    let base = match field {
        // A sub-agent's prompts were written by a model, and not by the user.
        _ if entry.is_subagent() && field <= Field::Reply => 2.0,
        Field::Title if !entry.is_named => 5.5,
        Field::Title | Field::Summary => 6.5,
        Field::Prompt => 4.5,
        Field::Reply => 3.0,
        // A file that a call names was worked on, while one in an output may only have been listed.
        Field::Input => 1.4,
        Field::Output => 1.0,
    };
    // Frequency adds less than 1, so it orders the matches within a field, and never across fields.
    let frequency = if field == Field::Title { 0.0 } else { (relevance * 4.0).ceil() / 4.5 };
    base + frequency as f32
}

/// Returns the inverse document frequency of a term, as in BM25.
pub fn term_weight(term: &Term, matches: &Matches) -> f32 {
    let with_term = matches.count.max(1) as f32;
    let without_term = (matches.total as f32 - with_term).max(0.0);
    let rarity = ((without_term + 0.5) / (with_term + 0.5)).ln_1p();
    if is_stopword(term) { rarity * STOPWORD_FACTOR } else { rarity }
}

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
            return NAME_SCORE;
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
        if similarity >= MIN_SIMILARITY { ABBREVIATION_SCORE * similarity.min(1.0) } else { 0.0 }
    }
}

fn nucleo_score(atom: &Atom, text: &str, matcher: &mut Matcher, buffer: &mut Vec<char>) -> f32 {
    f32::from(atom.score(Utf32Str::new(text, buffer), matcher).unwrap_or(0))
}

/// Combines the matches of all terms into one score for each session.
pub struct Scorer<'a> {
    catalog: &'a Catalog,
    terms: &'a ResolvedTerms,
    /// The pairs of neighboring terms, as positions in `terms`.
    pairs: Vec<[usize; 2]>,
    /// For each top-level session, this has a bit for each of the `pairs` that is close together in its prose.
    close_pairs: Vec<u8>,
}

impl<'a> Scorer<'a> {
    pub fn new(retriever: Retriever<'a>, terms: &'a ResolvedTerms) -> Result<Self> {
        let mut paired: Vec<usize> =
            (0..terms.terms.len()).filter(|term| terms.matches[*term].any(|found| found.in_prose)).collect();
        // Stopwords are skipped, unless that would leave no pair.
        let is_meaningful = |term: &usize| !is_stopword(&terms.terms[*term]);
        if paired.iter().copied().filter(is_meaningful).count() > 1 {
            paired.retain(is_meaningful);
        }
        let pairs: Vec<_> = paired.windows(2).map(|pair| [pair[0], pair[1]]).take(MAX_PAIRS).collect();
        let mut close_pairs = vec![0; retriever.catalog.len()];
        for (number, pair) in pairs.iter().enumerate() {
            let [first, second] = pair.map(|term| terms.terms[term].broadest_fts_phrase());
            for root in retriever.roots_with_prose(&format!("NEAR({first} {second}, 5)"))? {
                close_pairs[root] |= 1 << number;
            }
        }
        Ok(Self { catalog: retriever.catalog, terms, pairs, close_pairs })
    }

    pub fn score(&self, root: Position) -> f32 {
        let ResolvedTerms { matches, weights, .. } = self.terms;
        let mut term_score = 0.0;
        for (term_matches, weight) in matches.iter().zip(weights) {
            if let Some(found) = term_matches.of(root) {
                term_score += found.score * weight;
            }
        }
        // A long session has many of the words by chance, but seldom side by side. So only this part is penalized.
        if matches.len() > 2 {
            term_score /= length_penalty(self.catalog[root].turns);
        }
        let mut pair_weights = 0.0;
        for (number, [first, second]) in self.pairs.iter().enumerate() {
            if self.close_pairs[root] & (1 << number) != 0 {
                pair_weights += weights[*first] + weights[*second];
            }
        }
        let proximity_score = pair_weights * PROXIMITY_SCORE / 2.0;
        (term_score + proximity_score) * self.terms.coverage(self.terms.matched_terms(root))
    }
}

/// The penalty grows by a step each time that the number of turns doubles.
fn length_penalty(turns: usize) -> f32 {
    1.0 + 0.15 * (turns / 8).max(1).ilog2() as f32
}
