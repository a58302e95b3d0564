//! The state of a search: the terms as they are currently interpreted, and the ranked candidates that they give.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;

use super::relax::Relaxation;
use super::retrieve::{ResolvedTerms, Retriever};
use super::score::Scorer;
use super::secret_mask::SecretMask;
use super::{Corpus, Hit, Query, Redaction, Term, verbatim};
use crate::index::{Catalog, Position};

pub struct Plan<'a> {
    pub corpus: &'a dyn Corpus,
    pub catalog: Arc<Catalog>,
    pub query: Query,
    /// The mask is present if the results go to a model.
    pub mask: Option<&'a SecretMask<'a>>,
    /// The terms to find.
    pub included: ResolvedTerms,
    /// The terms that rule a session out.
    pub excluded: ResolvedTerms,
    /// The top-level sessions that are still to be verified, with the best first.
    pub candidates: VecDeque<Position>,
    /// The candidates that have the whole query in their tool output, each with that hit.
    pub pasted: Vec<(Position, Hit)>,
    pub relaxation: Relaxation,
    /// A note on each term that was respelled.
    pub respellings: Vec<String>,
    /// How many top-level sessions there are.
    total_sessions: usize,
}

impl<'a> Plan<'a> {
    /// Retrieves and ranks the candidates for the query as it was typed.
    pub fn new(
        corpus: &'a dyn Corpus,
        catalog: Arc<Catalog>,
        query: Query,
        mask: Option<&'a SecretMask<'a>>,
    ) -> Result<Self> {
        let mut plan = Self {
            corpus,
            total_sessions: catalog.top_level().count(),
            catalog,
            query,
            mask,
            included: ResolvedTerms::default(),
            excluded: ResolvedTerms::default(),
            candidates: VecDeque::new(),
            pasted: Vec::new(),
            relaxation: Relaxation::None,
            respellings: Vec::new(),
        };
        plan.retrieve_as_typed()?;
        plan.choose_candidates()?;
        Ok(plan)
    }

    pub fn redaction(&self) -> Option<&'a dyn Redaction> {
        self.mask.map(|mask| mask.redaction)
    }

    pub fn retriever(&self) -> Retriever<'_> {
        Retriever {
            index: self.corpus.index(),
            catalog: &self.catalog,
            query: &self.query,
            total_sessions: self.total_sessions,
            mask: self.mask,
        }
    }

    /// Sets the included and the excluded terms to those of the query.
    pub fn retrieve_as_typed(&mut self) -> Result<()> {
        self.excluded = ResolvedTerms::default();
        for term in &self.query.excluded {
            let matches = self.retriever().text_matches(term)?;
            self.excluded.push(term.clone(), matches);
        }
        self.included = ResolvedTerms::default();
        self.include(self.query.terms.clone())
    }

    /// Looks up more terms, and adds them to the included ones.
    pub fn include(&mut self, terms: Vec<Term>) -> Result<()> {
        for term in terms.into_iter().take(Query::MAX_TERMS - self.included.terms.len()) {
            let matches = self.retriever().all_matches(&term)?;
            self.included.push(term, matches);
        }
        Ok(())
    }

    /// Returns the sessions that have enough of the terms and pass the filter, with the best first.
    pub fn rank(&self, terms: &ResolvedTerms) -> Result<Vec<Position>> {
        let mut roots = Vec::new();
        if self.query.wordless {
            return Ok(roots);
        }
        for (root, entry) in self.catalog.with_positions() {
            // A sub-agent whose parent is gone is found by its text, but is never listed.
            let is_unlisted = terms.terms.is_empty() && entry.is_subagent();
            if terms.meets_quorum(terms.matched_terms(root))
                && !is_unlisted
                && !self.is_certainly_excluded(root)
                && self.query.filter.admits(self.corpus, &self.catalog, entry)?
            {
                roots.push(root);
            }
        }
        if roots.len() > 1 && !terms.terms.is_empty() {
            let scorer = Scorer::new(self.retriever(), terms)?;
            // Scores are positive, so their bits sort as they do. Equal scores keep the catalog's order, newest first.
            roots.sort_by_cached_key(|root| (self.catalog[*root].headless, Reverse(scorer.score(*root).to_bits())));
        }
        Ok(roots)
    }

    /// With a mask, an excluded term is left to verification, since the session may have it only in a secret.
    fn is_certainly_excluded(&self, root: Position) -> bool {
        self.mask.is_none() && !self.excluded.terms_where(root, |found| found.is_certain).is_empty()
    }

    /// Sets the candidates for the included terms. Those that have the query verbatim come first.
    pub fn choose_candidates(&mut self) -> Result<()> {
        let mut roots = self.rank(&self.included)?;
        let mut verbatim = self.find_verbatim(&roots)?;
        if !verbatim.is_empty() {
            verbatim.sort_unstable();
            roots.sort_by_cached_key(|root| (self.catalog[*root].headless, verbatim.binary_search(root).is_err()));
        } else if let Some(&best) = roots.first()
            && let Some(partial_matches) = self.relax_if_outranked(best)?
        {
            roots = partial_matches;
        }
        self.candidates = roots.into();
        Ok(())
    }

    /// Returns the sessions that have the query exactly as it was typed, and sets `pasted`.
    fn find_verbatim(&mut self, candidates: &[Position]) -> Result<Vec<Position>> {
        self.pasted.clear();
        let mut found = verbatim::with_symbols(self, candidates)?;
        if let Some(phrase) = &self.query.phrase
            && self.relaxation == Relaxation::None
            && !candidates.is_empty()
        {
            let fts_query = phrase.fts_query();
            found
                .extend(self.retriever().roots_with_prose(&fts_query)?.filter(|root| self.included.matches_all(*root)));
            if found.is_empty() {
                self.pasted = verbatim::in_tool_output(self, phrase, candidates)?;
                found.extend(self.pasted.iter().map(|(root, _)| root));
            }
        }
        Ok(found)
    }
}
