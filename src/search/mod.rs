//! Finding sessions.
//!
//! A query becomes results in five stages, each in a module of its own:
//!
//! 1. `query/` parses the text into a [`Query`]: the [`Term`]s to find, those to exclude, and a [`Filter`].
//! 2. `retrieve` asks the index which sessions have each term, and in which [`Field`](crate::index::Field).
//! 3. `score` ranks the sessions that have enough of the terms and pass the filter. These are the *candidates*.
//! 4. `verify` checks what the index cannot tell, such as a phrase in tool text, by reading the candidate's transcript.
//! 5. `snippets` finds the lines to show, which are the [`Hit`]s of a [`SearchResult`].
//!
//! `plan` runs stages 2 and 3 for the whole history at once. Stages 4 and 5 are slower, so [`Search`] runs them only
//! for as many candidates as a page needs. If no candidate is left and there has been no result, `relax` loosens the
//! query by one step, for example by correcting a spelling, and the search goes back to stage 2.
//!
//! Results are top-level sessions: a match in a sub-agent counts for the session that started it. The code calls the
//! catalog position of such a session its `root`.
//!
//! There are three entry points. [`Search`] gives the user results page by page. [`find`] gives one page, and with a
//! [`Redaction`] it never matches inside a secret (see `secret_mask`). [`list`] applies only a filter.

mod corpus;
mod lineage;
mod plan;
mod query;
mod relax;
mod respell;
mod retrieve;
mod score;
mod secret_mask;
mod snippets;
mod term_set;
mod verbatim;
mod verify;

use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;

pub use self::corpus::{Corpus, Redaction};
pub use self::lineage::{LineageGraph, Member};
pub use self::query::Query;
pub use self::query::filter::{Condition, Filter};
pub use self::query::keys::{FILTER_KEYS, FilterKey};
pub use self::query::location::Location;
pub use self::query::matching::{Prefilter, count_missing, highlights};
pub use self::query::stopwords::{is_stopword, is_stopword_text};
pub use self::query::term::Term;
pub use self::query::when::When;
pub use self::snippets::Hit;

use self::plan::Plan;
use self::secret_mask::SecretMask;
use crate::index::{Catalog, Entry, Position};

/// A session that matches.
#[derive(Debug, Clone, PartialEq)]
pub struct SearchResult {
    /// The session's position in the catalog.
    pub entry: Position,
    /// The hits, with the best first. There are none if only the project or the branch matches.
    pub hits: Vec<Hit>,
}

/// The first page of a search.
pub struct Results {
    pub found: Vec<SearchResult>,
    /// The terms that were searched for. If the query was relaxed, they differ from those that were typed.
    pub terms: Vec<Term>,
    /// Notes for the user on how the query was interpreted.
    pub remarks: Vec<String>,
}

/// Returns the top-level sessions that pass a filter, newest first, and the number of headless ones that were left out.
pub fn list<'a>(
    corpus: &dyn Corpus,
    catalog: &'a Catalog,
    filter: &Filter,
    with_headless: bool,
) -> Result<(Vec<&'a Entry>, usize)> {
    let mut listed = Vec::new();
    let mut hidden = 0;
    for entry in catalog.top_level() {
        if !filter.admits(corpus, catalog, entry)? {
            continue;
        }
        if entry.headless && !with_headless {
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
        let plan = Plan::new(corpus, Arc::clone(catalog), query.clone(), mask.as_ref())?;
        let mut search = Search { plan, found: 0 };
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
    /// How many results have been returned so far.
    found: usize,
}

impl<'a> Search<'a> {
    pub fn new(corpus: &'a dyn Corpus, catalog: Arc<Catalog>, query: Query) -> Result<Self> {
        Ok(Self { plan: Plan::new(corpus, catalog, query, None)?, found: 0 })
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.plan.catalog
    }

    /// Returns the terms that are being searched for. If the query was relaxed, they differ from those that were typed.
    pub fn terms(&self) -> &[Term] {
        &self.plan.included.terms
    }

    /// Returns how many candidates are still to be verified, and so how many more results there may be.
    pub fn remaining(&self) -> usize {
        self.plan.candidates.len()
    }

    /// Returns notes for the user on how the query was interpreted.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = self.plan.query.remarks.clone();
        if self.found > 0 {
            remarks.extend(self.plan.relaxation_remarks());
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
        const MAX_BATCH: usize = 32;
        if self.plan.candidates.is_empty() {
            return if self.found == 0 { self.plan.relax() } else { Ok(false) };
        }
        // Every core gets a candidate, even if fewer results are wanted. The surplus results are put back.
        let batch = count.max(rayon::current_num_threads()).min(MAX_BATCH).min(self.plan.candidates.len());
        let roots: Vec<Position> = self.plan.candidates.drain(..batch).collect();
        let verified = roots.par_iter().map(|root| verify::candidate(&self.plan, *root)).collect::<Result<Vec<_>>>()?;
        let mut results: Vec<SearchResult> = verified.into_iter().flatten().collect();
        for surplus in results.drain(count.min(results.len())..).rev() {
            self.plan.candidates.push_front(surplus.entry);
        }
        self.found += results.len();
        page.extend(results);
        Ok(true)
    }
}
