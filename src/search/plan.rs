//! What a search looks for, and the candidates that the index offers for it.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::Result;

use super::meaning::Meaning;
use super::references::ResolvedReferences;
use super::retrieve::{ResolvedTerms, Retriever, TermMatch};
use super::score::{Score, Scorer};
use super::secret_mask::SecretMask;
use super::term_set::TermSet;
use super::{Corpus, Hit, Query, Redaction, respell};
use crate::index::{Catalog, Position, Table};

/// A query whose terms have been looked up.
pub struct Plan<'a> {
    pub corpus: &'a dyn Corpus,
    pub catalog: Arc<Catalog>,
    pub query: Query,
    /// The sessions of the commits and pull requests that the query named.
    pub references: ResolvedReferences,
    /// The mask is present if the results go to a model.
    pub mask: Option<&'a SecretMask<'a>>,
    /// The terms to find, after any corrections.
    pub included: ResolvedTerms,
    /// The terms that rule a session out.
    pub excluded: ResolvedTerms,
    /// The whole query as one term, if it has a [phrase](Query::phrase).
    pub phrase: ResolvedTerms,
    pub scorer: Scorer,
    /// A note on each term that was corrected.
    pub respellings: Vec<String>,
}

/// A top-level session that may become a result.
pub struct Candidate {
    pub root: Position,
    /// Until the candidate is verified, it is given the benefit of the doubt in `terms` and `has_phrase`. So
    /// verification can only move it down.
    pub is_verified: bool,
    pub terms: TermSet,
    pub has_phrase: bool,
    pub score: Score,
    /// The hits that verification came across.
    pub hits: Vec<Hit>,
}

impl Candidate {
    pub fn is_weak(&self) -> bool {
        self.score.is_weak && !self.has_phrase && !self.score.is_close_in_meaning()
    }
}

/// The order of results. An earlier field decides before a later one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    lacks_phrase: bool,
    is_weak: bool,
    /// The makers of a commit or a pull request come before the sessions that only mention it.
    maker: usize,
    is_headless: bool,
    /// Scores are not negative, so their bits sort as they do.
    score: Reverse<u32>,
    /// The catalog has the most recent session first.
    root: Position,
}

impl<'a> Plan<'a> {
    pub fn new(
        corpus: &'a dyn Corpus,
        catalog: Arc<Catalog>,
        mut query: Query,
        mask: Option<&'a SecretMask<'a>>,
    ) -> Result<Self> {
        let references = ResolvedReferences::new(corpus, &catalog, &mut query)?;
        let retriever = Retriever { corpus, catalog: &catalog, query: &query, mask };
        let mut included = ResolvedTerms::default();
        let mut respellings = Vec::new();
        for typed in &query.terms {
            let mut term = typed.clone();
            let mut matches = retriever.text_matches(typed)?;
            let may_abbreviate = !query.is_sentence && !typed.quoted && !matches.values().any(TermMatch::is_in_prose);
            if matches.is_empty() {
                retriever.add_label_matches(&mut matches, typed, false);
            }
            if matches.is_empty()
                && let Some(correction) = respell::correct(retriever, typed)?
            {
                respellings.push(format!("\"{}\" instead of \"{}\"", correction.0.text, typed.text));
                (term, matches) = correction;
            }
            retriever.add_label_matches(&mut matches, typed, may_abbreviate);
            included.push(term, matches);
        }
        let mut excluded = ResolvedTerms::default();
        for term in &query.excluded {
            excluded.push(term.clone(), retriever.text_matches(term)?);
        }
        let mut phrase = ResolvedTerms::default();
        if let Some(term) = &query.phrase {
            // The one word of `c++` is in nearly every transcript, and no filter can rule those out.
            let tables: &[Table] = if term.word().is_some() { &[Table::Prose] } else { &Table::ALL };
            phrase.push(term.clone(), retriever.look_up(term, tables)?);
        }
        let scorer = Scorer::new(corpus.index(), &catalog, &included, Meaning::new(&catalog, &query.similarities))?;
        Ok(Self { corpus, catalog, query, references, mask, included, excluded, phrase, scorer, respellings })
    }

    pub fn redaction(&self) -> Option<&'a dyn Redaction> {
        self.mask.map(|mask| mask.redaction)
    }

    /// Returns the sessions that pass the filter and may have some of the terms or are related in meaning.
    pub fn candidates(&self) -> Result<Vec<Candidate>> {
        let mut candidates = Vec::new();
        if self.query.wordless {
            return Ok(candidates);
        }
        for (root, entry) in self.catalog.with_positions() {
            // A sub-agent whose parent is gone is found by its text, but is never listed.
            if self.included.terms.is_empty() && entry.is_subagent() {
                continue;
            }
            let terms = self.included.matched_terms(root);
            if self.is_enough(root, terms) && self.query.filter.admits(self.corpus, &self.catalog, entry)? {
                candidates.push(self.candidate(root, terms, !self.phrase.matched_terms(root).is_empty()));
            }
        }
        Ok(candidates)
    }

    /// Whether a session with these terms is a result at all. It needs all that are in quotes, and unless it is
    /// related in meaning, at least one.
    pub fn is_enough(&self, root: Position, terms: TermSet) -> bool {
        let is_related = self.scorer.meaning.closeness(root).is_some_and(|closeness| closeness.is_related());
        self.included.missing_from(terms).all(|term| !term.quoted && (is_related || !terms.is_empty()))
    }

    pub fn candidate(&self, root: Position, terms: TermSet, has_phrase: bool) -> Candidate {
        let score = self.scorer.score(&self.query, &self.included, &self.catalog[root], terms);
        Candidate { root, is_verified: false, terms, has_phrase, score, hits: Vec::new() }
    }

    pub fn rank(&self, candidate: &Candidate) -> Rank {
        Rank {
            lacks_phrase: !candidate.has_phrase,
            is_weak: candidate.is_weak(),
            maker: self.references.order_of(candidate.root),
            is_headless: self.catalog[candidate.root].headless,
            score: Reverse(candidate.score.total().abs().to_bits()),
            root: candidate.root,
        }
    }
}
