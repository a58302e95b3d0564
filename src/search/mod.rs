//! Finding sessions.
//!
//! A query becomes results in five stages, each in a module of its own:
//!
//! 1. `query/` parses the text into a [`Query`]: the [`Term`]s to find, those to exclude, and a [`Filter`].
//! 2. `retrieve` asks the index which passages and which tool texts have each term. `respell` corrects a term that
//!    occurs nowhere.
//! 3. `score` ranks the sessions that have any of the terms and pass the filter, with the numbers in `weights`. These
//!    are the *candidates*. If the query comes with similarities, `meaning` adds to the scores and the candidates.
//! 4. `verify` checks what the index cannot tell, which is whether words are next to each other, by reading the text.
//! 5. `snippets` finds the lines to show, which are the [`Hit`]s of a [`SearchResult`].
//!
//! `plan` runs stages 2 and 3 for the whole history at once, and ranks each candidate as if all of its phrases were
//! real. Stages 4 and 5 are slower, so [`Search`] runs them only on the best candidates, until a page is full. A
//! candidate that verification moves down goes back into the queue.
//!
//! Results are top-level sessions: a match in a sub-agent counts for the session that started it. The code calls the
//! catalog position of such a session its `root`.
//!
//! There are three entry points. [`Search`] gives the user results page by page. [`find`] gives one page, and with a
//! [`Redaction`] it never matches inside a secret (see `secret_mask`). [`list`] applies only a filter.

mod authorship;
mod corpus;
mod explain;
mod given_titles;
mod labels;
mod lineage;
mod meaning;
mod plan;
mod query;
mod references;
mod respell;
mod retrieve;
mod score;
mod secret_mask;
mod snippets;
mod term_set;
mod verify;
mod weights;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;

pub use self::authorship::{Commitment, SessionEdit, TracedFile};
pub use self::corpus::{Corpus, Redaction};
pub use self::explain::Explanation;
pub use self::lineage::{LineageGraph, Member};
pub use self::query::Query;
pub use self::query::filter::{Condition, Filter};
pub use self::query::keys::{FILTER_KEYS, FilterKey};
pub use self::query::location::Location;
pub use self::query::matching::{Prefilter, count_missing, highlights};
pub use self::query::reference::repository_of;
pub use self::query::state::State;
pub use self::query::stopwords::{is_stopword, is_stopword_text};
pub use self::query::term::Term;
pub use self::query::when::When;
pub use self::snippets::Hit;

use self::plan::{Candidate, Plan, Rank};
use self::secret_mask::SecretMask;
use crate::index::{Catalog, Entry, Position};

/// How many candidates are verified, or given snippets, in one piece of work.
const MAX_BATCH: usize = 32;

/// A session that matches.
#[derive(Debug, Clone, PartialEq)]
pub struct SearchResult {
    /// The session's position in the catalog.
    pub entry: Position,
    /// The hits, with the best first. There are none if only the project or the branch matches.
    pub hits: Vec<Hit>,
    /// Whether the session lacks telling words of the query, or has them only by chance. Weak results come last.
    pub is_weak: bool,
    /// The terms that the session lacks, as they were typed.
    pub missing: Vec<String>,
    /// This is present if the query [asks for it](Query::explain).
    pub explanation: Option<Box<Explanation>>,
}

impl SearchResult {
    /// Returns the result for a session that is listed without a search.
    pub fn listed(entry: Position) -> Self {
        Self { entry, hits: Vec::new(), is_weak: false, missing: Vec::new(), explanation: None }
    }
}

/// What stands before the first weak result.
pub const WEAK_DIVIDER: &str = "Weak matches, which lack words of the query or have them far apart";

/// The first page of a search.
pub struct Results {
    pub found: Vec<SearchResult>,
    /// The terms that were searched for. A corrected one differs from what was typed.
    pub terms: Vec<Term>,
    /// Notes for the user on how the query was interpreted.
    pub remarks: Vec<String>,
}

/// Returns the top-level sessions that pass a filter, newest first, and the number of headless ones that were left out.
/// A pinned one is never left out. `with_headless` also adds the sub-agents whose parents are not here.
pub fn list<'a>(
    corpus: &dyn Corpus,
    catalog: &'a Catalog,
    filter: &Filter,
    with_headless: bool,
) -> Result<(Vec<&'a Entry>, usize)> {
    let mut listed = Vec::new();
    let mut hidden = 0;
    let is_orphan = |entry: &Entry| catalog[entry.root].id == entry.id;
    for entry in catalog.iter().filter(|entry| !entry.is_subagent() || (with_headless && is_orphan(entry))) {
        if !filter.admits(corpus, catalog, entry)? {
            continue;
        }
        if entry.is_unlisted_run() && !with_headless {
            hidden += 1;
        } else {
            listed.push(entry);
        }
    }
    Ok((listed, hidden))
}

/// Finds up to `limit` sessions. With a `redaction`, nothing matches inside a secret.
pub fn find(
    corpus: &dyn Corpus,
    catalog: &Arc<Catalog>,
    redaction: Option<&dyn Redaction>,
    query: &Query,
    limit: usize,
) -> Result<Results> {
    let mask = redaction.map(|redaction| SecretMask::new(corpus, catalog, redaction));
    loop {
        let mut search = Search::masked(corpus, Arc::clone(catalog), query.clone(), mask.as_ref())?;
        let found = search.next_page(limit)?;
        // If a result has a term inside a secret, the search is repeated without that match.
        let roots: Vec<Position> = found.iter().map(|result| result.entry).collect();
        let terms = [search.terms(), &query.terms].concat();
        let must_repeat = mask.as_ref().is_some_and(|mask| mask.examine(&roots, &terms));
        if !must_repeat {
            return Ok(Results { found, terms: search.terms().to_vec(), remarks: search.remarks() });
        }
    }
}

/// A search over unredacted text, which gives its results page by page.
pub struct Search<'a> {
    plan: Plan<'a>,
    /// The candidates that are still to be shown, with the best first.
    queue: BTreeMap<Rank, Candidate>,
    /// Whether a result that is not weak has been returned.
    has_strong_result: bool,
    /// If the best result is weak, these are the terms that it lacks.
    missing_from_best: Option<Vec<String>>,
    /// Whether a session that the user has hidden seems to be a good match.
    has_hidden_match: bool,
}

impl<'a> Search<'a> {
    pub fn new(corpus: &'a dyn Corpus, catalog: Arc<Catalog>, query: Query) -> Result<Self> {
        Self::masked(corpus, catalog, query, None)
    }

    fn masked(
        corpus: &'a dyn Corpus,
        catalog: Arc<Catalog>,
        query: Query,
        mask: Option<&'a SecretMask<'a>>,
    ) -> Result<Self> {
        let start = |query| -> Result<Self> {
            let plan = Plan::new(corpus, Arc::clone(&catalog), query, mask)?;
            let (hidden, shown): (Vec<_>, Vec<_>) =
                plan.candidates()?.into_iter().partition(|it| plan.query.filter.hides(&catalog[it.root]));
            // A hidden session is never examined for secrets, so a model must not learn that it matches.
            let has_hidden_match = mask.is_none() && hidden.iter().any(|candidate| !candidate.is_weak());
            let queue = shown.into_iter().map(|candidate| (plan.rank(&candidate), candidate)).collect();
            Ok(Self { plan, queue, has_strong_result: false, missing_from_best: None, has_hidden_match })
        };
        let mut search = start(query)?;
        if !search.plan.query.excluded.is_empty() && !search.has_strong_candidate()? {
            let mut literal = start(search.plan.query.clone().with_literal_exclusions())?;
            if literal.has_strong_candidate()? {
                return Ok(literal);
            }
        }
        Ok(search)
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.plan.catalog
    }

    /// Returns the terms that are being searched for. A corrected one differs from what was typed.
    pub fn terms(&self) -> &[Term] {
        &self.plan.included.terms
    }

    /// Returns how many more results there may be.
    pub fn remaining(&self) -> usize {
        self.queue.values().filter(|candidate| self.is_wanted(candidate)).count()
    }

    /// Returns notes for the user on how the query was interpreted, and on what was not found.
    pub fn remarks(&self) -> Vec<String> {
        let Plan { query, included, respellings, .. } = &self.plan;
        let mut remarks = query.remarks.clone();
        if !respellings.is_empty() {
            remarks.push(format!("searched for {}", respellings.join(", ")));
        }
        if self.has_hidden_match {
            remarks.push("a hidden session matches; add is:hidden to see it".to_owned());
        }
        let known = (0..included.terms.len()).filter(|term| !included.matches[*term].is_empty()).collect();
        let unknown: Vec<String> = included.missing_from(known).map(|term| term.text.clone()).collect();
        match &self.missing_from_best {
            _ if !unknown.is_empty() => remarks.push(format!("no session has {}", quote_all(&unknown))),
            Some(missing) if missing.is_empty() => remarks.push("no session has these words together".to_owned()),
            Some(missing) => remarks.push(format!("the closest session does not have {}", quote_all(missing))),
            None => {}
        }
        remarks
    }

    /// Returns up to `count` more results.
    pub fn next_page(&mut self, count: usize) -> Result<Vec<SearchResult>> {
        let mut page = Vec::new();
        let mut has_more = true;
        while has_more && page.len() < count {
            has_more = self.advance(count - page.len(), &mut page)?;
        }
        Ok(page)
    }

    /// Does a short piece of work, which adds up to `count` results to `page`. Returns whether there is more to do.
    pub fn advance(&mut self, count: usize, page: &mut Vec<SearchResult>) -> Result<bool> {
        let mut best = Vec::new();
        while best.len() < count.min(MAX_BATCH)
            && let Some(first) = self.queue.first_entry().filter(|first| first.get().is_verified)
        {
            let candidate = first.remove();
            self.has_strong_result |= !candidate.is_weak();
            if self.is_wanted(&candidate) {
                best.push(candidate);
            }
        }
        if best.is_empty() {
            self.verify_best(count)?;
            return Ok(!self.queue.is_empty());
        }
        let results = best.par_iter().map(|candidate| self.result_of(candidate)).collect::<Result<Vec<_>>>()?;
        for result in results.into_iter().flatten() {
            if !self.has_strong_result && self.missing_from_best.is_none() {
                self.missing_from_best = Some(result.missing.clone());
            }
            page.push(result);
        }
        Ok(true)
    }

    /// A few keywords narrow the list: once there is a good match, sessions that lack one of them are left out,
    /// unless they are close in meaning.
    fn is_wanted(&self, candidate: &Candidate) -> bool {
        let has_all_terms = candidate.terms.len() == self.terms().len();
        has_all_terms
            || candidate.has_phrase
            || candidate.score.is_close_in_meaning()
            || self.plan.query.is_sentence
            || !self.has_strong_result
    }

    /// Verifies about `count` of the best candidates, and puts those that still match back into the queue.
    fn verify_best(&mut self, count: usize) -> Result<()> {
        // Every core gets a candidate, even if fewer results are wanted.
        let size = count.max(rayon::current_num_threads()).min(MAX_BATCH);
        let mut batch = Vec::new();
        while batch.len() < size
            && let Some((_, candidate)) = self.queue.pop_first()
        {
            if self.is_wanted(&candidate) {
                batch.push(candidate);
            }
        }
        let plan = &self.plan;
        let verify = |it: Candidate| if it.is_verified { Ok(Some(it)) } else { verify::candidate(plan, it) };
        let verified = batch.into_par_iter().map(verify).collect::<Result<Vec<_>>>()?;
        self.queue.extend(verified.into_iter().flatten().map(|candidate| (plan.rank(&candidate), candidate)));
        Ok(())
    }

    fn has_strong_candidate(&mut self) -> Result<bool> {
        loop {
            match self.queue.values().next().filter(|best| !best.is_weak()) {
                Some(best) if !best.is_verified => self.verify_best(MAX_BATCH)?,
                best => return Ok(best.is_some()),
            }
        }
    }

    fn result_of(&self, candidate: &Candidate) -> Result<Option<SearchResult>> {
        let plan = &self.plan;
        Ok(verify::snippets(plan, candidate)?.map(|hits| SearchResult {
            entry: candidate.root,
            hits,
            is_weak: candidate.is_weak(),
            missing: plan.included.missing_from(candidate.terms).map(|term| term.text.clone()).collect(),
            explanation: plan.query.explain.then(|| Box::new(Explanation::new(plan, candidate))),
        }))
    }
}

/// Lists words for a sentence: `"a", "b" or "c"`.
pub fn quote_all(words: &[String]) -> String {
    let quoted: Vec<String> =
        words.iter().map(|word| format!("\"{}\"", word.trim_end_matches(['?', '!', '.', ',', ':', ';']))).collect();
    match quoted.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => quoted.concat(),
    }
}
