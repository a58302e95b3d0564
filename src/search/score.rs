//! Scoring: how well a session matches, by BM25. The numbers are in `weights`.
//!
//! A passage scores the rarity of each term that it has. Passages are short and of similar length, so repeats and
//! length are ignored there. A session's best passages find the place where the words are together. BM25 over the whole
//! session, with passages as the unit of frequency and of length, finds the session that is about them.

use std::cmp::Reverse;

use anyhow::Result;

use super::meaning::{Closeness, Meaning};
use super::retrieve::{PassageId, ResolvedTerms, TermMatch};
use super::term_set::TermSet;
use super::weights::WEIGHTS;
use super::{Query, Term, When};
use crate::index::{Catalog, Entry, Index, Position};

/// The score of one session, in its parts.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Score {
    /// What the best passages add.
    pub passages: f32,
    /// What BM25 over the whole session adds, tool text included.
    pub session: f32,
    /// What the terms add that are only in tool text.
    pub tools: f32,
    pub title: f32,
    /// What the names of the project and the branch add, and abbreviations.
    pub labels: f32,
    /// What being close in meaning adds.
    pub meaning: f32,
    /// This is present if the search is by meaning too, and the session is embedded.
    pub closeness: Option<Closeness>,
    /// The factor for being in or near the period that the query names.
    pub period: f32,
    /// The factor for being in the current project.
    pub project: f32,
    /// Whether the session lacks telling words of the query, or has them only by chance.
    pub is_weak: bool,
    /// The best passages, in order.
    pub best_passages: Vec<PassageId>,
}

impl Score {
    fn for_text(&self) -> f32 {
        self.passages + self.session + self.tools + self.title + self.labels
    }

    pub fn total(&self) -> f32 {
        (self.for_text() + self.meaning) * self.period * self.project
    }

    /// Whether the session is a good match by its meaning, whichever words it has.
    pub fn is_close_in_meaning(&self) -> bool {
        self.closeness.is_some_and(|closeness| closeness.is_strong())
    }
}

/// Knows how rare each term of a query is, and how long sessions are.
pub struct Scorer {
    /// For each term, its inverse document frequency among passages.
    pub rarities: Vec<f32>,
    /// The same among sessions.
    session_rarities: Vec<f32>,
    /// How many top-level sessions there are.
    sessions: f32,
    /// For each top-level session, its length with its sub-agents, in passages.
    lengths: Vec<f32>,
    average_length: f32,
    pub meaning: Meaning,
}

impl Scorer {
    pub fn new(index: &Index, catalog: &Catalog, terms: &ResolvedTerms, meaning: Meaning) -> Result<Self> {
        let mut lengths = vec![0.0; catalog.len()];
        let mut passages = 0.0;
        for (row, count) in index.passage_counts()? {
            if let Some(entry) = catalog.position_of_row(row).map(|it| &catalog[it]).filter(|entry| entry.row == row) {
                lengths[entry.root] += count as f32 * WEIGHTS.of_author(entry);
                passages += count as f32;
            }
        }
        let sessions = catalog.top_level().count().max(1) as f32;
        let mut rarities = Vec::new();
        let mut session_rarities = Vec::new();
        for matches in &terms.matches {
            let in_passages: usize = matches.values().map(|found| found.passages.len()).sum();
            // A session counts as a part of one if it has the term only in tool text. The sum is exact in `f64`, and
            // so does not depend on the order of the map.
            let in_sessions: f64 = matches.values().map(|found| f64::from(frequency(found).min(1.0))).sum();
            rarities.push(inverse_frequency(in_passages as f32, passages));
            session_rarities.push(inverse_frequency(in_sessions as f32, sessions));
        }
        Ok(Self {
            rarities,
            session_rarities,
            sessions,
            average_length: lengths.iter().sum::<f32>() / sessions,
            lengths,
            meaning,
        })
    }

    /// Scores a top-level session by those of the terms that are `present` in it.
    pub fn score(&self, query: &Query, terms: &ResolvedTerms, entry: &Entry, present: TermSet) -> Score {
        let mut score = Score {
            period: query.period.map_or(1.0, |period| period_factor(entry, period)),
            project: if query.project.as_ref().is_some_and(|it| entry.is_in(it)) {
                WEIGHTS.current_project
            } else {
                1.0
            },
            ..Score::default()
        };
        let mut in_passages = Vec::new();
        let mut in_names = TermSet::EMPTY;
        for (term, found) in terms.matches_in(entry.root).filter(|(term, _)| present.contains(*term)) {
            let rarity = self.rarities[term];
            in_passages.extend(found.passages.iter().map(|(passage, weight)| (*passage, term, rarity * weight)));
            score.session += WEIGHTS.whole_session * self.session_rarities[term] * self.saturate(found, entry.root);
            if !found.is_in_prose() {
                let rarity = inverse_frequency(terms.matches[term].len() as f32, self.sessions);
                score.tools += WEIGHTS.only_in_tools * rarity * found.tools;
            }
            score.title += rarity * found.title;
            score.labels += rarity * found.label;
            if found.title > 0.0 || found.label > 0.0 {
                in_names.insert(term);
            }
        }
        let best = best_passages(in_passages);
        score.passages = best.iter().zip(WEIGHTS.best_passages).map(|(passage, weight)| passage.score * weight).sum();
        score.best_passages = best.iter().map(|passage| passage.id).collect();

        let together = in_names | best.first().map_or(TermSet::EMPTY, |passage| passage.terms);
        score.closeness = self.meaning.closeness(entry.root);
        score.meaning =
            WEIGHTS.meaning * self.rarity_of(TermSet::ALL) * self.meaning.lead(entry.root, self.share_of(together));

        // A long session has plain words by chance, but not an identifier or a path.
        let is_plain = terms.terms.iter().all(Term::is_plain_word);
        let may_be_chance = is_plain && present.len() > 1 && entry.turns > WEIGHTS.strong_max_turns;
        let relative_score = score.for_text() / self.rarity_of(TermSet::ALL) * self.share_of(present);
        let is_close = self.share_of(together) >= WEIGHTS.strong_coverage || relative_score >= WEIGHTS.strong_score;
        score.is_weak = if present.len() == terms.terms.len() {
            may_be_chance && !is_close
        } else {
            // Each of a few keywords is a telling one.
            !query.is_sentence || !is_close
        };
        // If the words of a sentence are scattered, and no passage is related in meaning, they are there by chance.
        let is_unrelated = score.closeness.is_some_and(|closeness| !closeness.is_related());
        score.is_weak |= query.is_sentence && is_unrelated && self.share_of(together) < WEIGHTS.strong_coverage;
        score
    }

    /// Returns BM25's factor for how often a session has a term, given its length.
    fn saturate(&self, found: &TermMatch, root: Position) -> f32 {
        let length = (self.lengths[root] + WEIGHTS.length_padding) / (self.average_length + WEIGHTS.length_padding);
        let frequency = frequency(found);
        frequency * (WEIGHTS.saturation + 1.0) / (frequency + WEIGHTS.saturation * length)
    }

    fn rarity_of(&self, terms: TermSet) -> f32 {
        terms.weight(&self.rarities)
    }

    /// Returns the share of the query, by rarity, that these terms are.
    fn share_of(&self, terms: TermSet) -> f32 {
        self.rarity_of(terms) / self.rarity_of(TermSet::ALL)
    }
}

/// Returns BM25's inverse document frequency.
fn inverse_frequency(with_term: f32, total: f32) -> f32 {
    (((total - with_term).max(0.0) + 0.5) / (with_term + 0.5)).ln_1p()
}

fn frequency(found: &TermMatch) -> f32 {
    found.title + found.tools + found.passages.iter().map(|(_, weight)| weight).sum::<f32>()
}

struct ScoredPassage {
    id: PassageId,
    terms: TermSet,
    score: f32,
}

/// Adds up what each term gives to each passage, and returns the best passages in order.
fn best_passages(mut matches: Vec<(PassageId, usize, f32)>) -> Vec<ScoredPassage> {
    matches.sort_by_key(|(passage, ..)| *passage);
    let add_up = |same_passage: &[(PassageId, usize, f32)]| ScoredPassage {
        id: same_passage[0].0,
        terms: same_passage.iter().map(|(_, term, _)| *term).collect(),
        score: same_passage.iter().map(|(.., score)| score).sum(),
    };
    let mut passages: Vec<ScoredPassage> = matches.chunk_by(|a, b| a.0 == b.0).map(add_up).collect();
    // Scores are positive, so their bits sort as they do.
    passages.sort_by_key(|passage| Reverse(passage.score.to_bits()));
    passages.truncate(WEIGHTS.best_passages.len());
    passages
}

/// Dates are remembered roughly, so a session just outside the period gets half of the bonus. That halves again with
/// each further length of the period.
fn period_factor(entry: &Entry, period: When) -> f32 {
    let (Some(started), Some(ended)) = (entry.started, entry.ended) else { return 1.0 };
    let gap = (period.start.millis() - ended.millis()).max(started.millis() - period.end.millis());
    let length = period.end.millis() - period.start.millis();
    let closeness = if gap <= 0 { 1.0 } else { 0.5_f32.powf(1.0 + gap as f32 / length as f32) };
    1.0 + (WEIGHTS.in_period - 1.0) * closeness
}
