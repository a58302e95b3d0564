//! The terms that a search is after, with what the index knows of each. A set of them is a bit for each.

use std::sync::OnceLock;

use super::evidence::{Matches, TermMatch};
use super::term::Prefilter;
use super::{Term, relax};

#[derive(Default)]
pub struct ResolvedTerms {
    pub terms: Vec<Term>,
    pub matches: Vec<Matches>,
    /// How much each term tells, from how few of the sessions have it.
    pub weights: Vec<f32>,
    /// How many of the terms a session needs.
    need: Need,
    any: OnceLock<Prefilter>,
    each: Vec<OnceLock<Prefilter>>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    #[default]
    All,
    /// The more telling half.
    Half,
}

/// What is left of a filler's weight. In a small history even `did` is rare.
const SHARE_OF_FILLER: f32 = 0.1;

impl ResolvedTerms {
    pub fn needing(need: Need) -> Self {
        Self { need, ..Self::default() }
    }

    pub fn push(&mut self, term: Term, matches: Matches) {
        let (sessions, having) = (matches.among as f32, matches.count.max(1) as f32);
        let rarity = (((sessions - having).max(0.0) + 0.5) / (having + 0.5)).ln_1p();
        self.weights.push(if relax::is_stopword(&term) { rarity * SHARE_OF_FILLER } else { rarity });
        self.terms.push(term);
        self.matches.push(matches);
        self.each.push(OnceLock::new());
    }

    pub fn prefilter(&self, wanted: u64) -> &Prefilter {
        match wanted.trailing_zeros() as usize {
            only if wanted.count_ones() == 1 => self.each[only].get_or_init(|| Prefilter::new([&self.terms[only]])),
            _ => self.any.get_or_init(|| Prefilter::new(&self.terms)),
        }
    }

    /// The terms whose evidence in this session passes the test.
    pub fn bits(&self, root: usize, test: impl Fn(&TermMatch) -> bool) -> u64 {
        let passing = self.matches.iter().enumerate().filter(|(_, matches)| matches.of(root).is_some_and(&test));
        passing.fold(0, |bits, (at, _)| bits | (1 << at))
    }

    /// The terms that this session has, as far as the index can tell.
    pub fn had(&self, root: usize) -> u64 {
        self.bits(root, |_| true)
    }

    pub fn is_all(&self, terms: u64) -> bool {
        terms.count_ones() as usize == self.terms.len()
    }

    /// How much of the whole weight these terms carry.
    pub fn share(&self, terms: u64) -> f32 {
        if self.is_all(terms) {
            return 1.0;
        }
        let carried = self.weights.iter().enumerate().filter(|(at, _)| terms & (1 << at) != 0);
        carried.map(|(_, weight)| weight).sum::<f32>() / self.weights.iter().sum::<f32>()
    }

    pub fn is_enough(&self, terms: u64) -> bool {
        let most = terms.count_ones() as usize * 2 > self.terms.len();
        self.is_all(terms) || (self.need == Need::Half && self.share(terms) >= if most { 1.0 / 3.0 } else { 0.499 })
    }
}
