//! Finding sessions. The index names candidates and ranks them; each is confirmed only when a page needs it.

mod confirm;
mod corpus;
mod evidence;
mod family;
mod filter;
mod hits;
mod inflect;
mod location;
mod mask;
mod plan;
mod query;
mod rank;
mod relax;
mod sought;
mod term;
mod verbatim;
mod when;

use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;

pub use corpus::{Corpus, Redaction};
pub use family::{LineageGraph, Member};
pub use filter::{Condition, Filter};
pub use hits::Hit;
pub use location::Location;
pub use query::Query;
pub use relax::{is_stopword, is_stopword_text};
pub use term::{Prefilter, Term, count_missing, highlights};
pub use when::When;

use self::confirm::Verifier;
use self::mask::SecretMask;
use self::plan::Plan;
use crate::index::{Catalog, Entry, Field};
use crate::model::session::Relation;

/// A session that matches.
#[derive(Debug, Clone, PartialEq)]
pub struct SearchResult {
    /// A position in the catalog.
    pub entry: usize,
    /// The best first. There are none if only the project or the branch matches.
    pub hits: Vec<Hit>,
}

/// The top-level sessions that pass a filter, the latest first, and how many headless runs were left out.
pub fn list<'a>(
    corpus: &dyn Corpus,
    catalog: &'a Catalog,
    filter: &Filter,
    with_headless: bool,
) -> Result<(Vec<&'a Entry>, usize)> {
    let (mut listed, mut hidden) = (Vec::new(), 0);
    for entry in catalog.top_level() {
        match filter.admits(corpus, catalog, entry)? {
            true if entry.headless && !with_headless => hidden += 1,
            true => listed.push(entry),
            false => {}
        }
    }
    Ok((listed, hidden))
}

/// The first page of a search.
pub struct Results {
    pub found: Vec<SearchResult>,
    /// The terms that were looked for, which for a relaxed query are not those that were typed.
    pub terms: Vec<Term>,
    /// What the user should know about how the query was taken.
    pub remarks: Vec<String>,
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
        let roots: Vec<usize> = found.iter().map(|found| found.entry).collect();
        // If a result owes anything to a secret, the search is done again without that.
        let terms = [search.terms(), &query.terms].concat();
        if !mask.as_ref().is_some_and(|mask| mask.examine(&roots, &terms)) {
            return Ok(Results { found, terms: search.terms().to_vec(), remarks: search.remarks() });
        }
    }
}

/// A search of the owner's, which gives its results page by page.
pub struct Search<'a> {
    plan: Plan<'a>,
    found: usize,
}

impl<'a> Search<'a> {
    pub fn new(corpus: &'a dyn Corpus, catalog: Arc<Catalog>, query: Query) -> Result<Self> {
        Ok(Self { plan: Plan::new(corpus, catalog, query, None)?, found: 0 })
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.plan.catalog
    }

    pub fn query(&self) -> &Query {
        &self.plan.query
    }

    /// The terms that are being looked for, which after bending are not those that were typed.
    pub fn terms(&self) -> &[Term] {
        &self.plan.sought.terms
    }

    /// How many more results there may be.
    pub fn remaining(&self) -> usize {
        self.plan.candidates.len()
    }

    /// What the user should know about how the query was taken.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = self.plan.query.remarks.clone();
        if self.found > 0 {
            remarks.extend(self.plan.remarks());
        }
        remarks
    }

    /// Up to `count` more results.
    pub fn next_page(&mut self, count: usize) -> Result<Vec<SearchResult>> {
        let mut page = Vec::new();
        while page.len() < count && self.advance(count - page.len(), &mut page)? {}
        Ok(page)
    }

    /// Does a short piece of work, which adds up to `count` results to `page`. Returns whether there is more to do.
    pub fn advance(&mut self, count: usize, page: &mut Vec<SearchResult>) -> Result<bool> {
        const MAX_AT_ONCE: usize = 32;
        if self.plan.candidates.is_empty() {
            return if self.found == 0 { self.plan.relax() } else { Ok(false) };
        }
        // With one result to go, a candidate for each core is still tried, and what is left over is put back.
        let batch = count.max(rayon::current_num_threads()).min(MAX_AT_ONCE).min(self.plan.candidates.len());
        let roots: Vec<usize> = self.plan.candidates.drain(..batch).collect();
        let results = roots.par_iter().map(|root| self.confirm(*root)).collect::<Result<Vec<_>>>()?;
        let mut results: Vec<SearchResult> = results.into_iter().flatten().collect();
        results.drain(count.min(results.len())..).rev().for_each(|extra| self.plan.candidates.push_front(extra.entry));
        self.found += results.len();
        page.extend(results);
        Ok(true)
    }

    fn confirm(&self, root: usize) -> Result<Option<SearchResult>> {
        let corpus = self.plan.corpus;
        let Plan { catalog, query, sought, unwanted, pasted, .. } = &self.plan;
        let entry = &catalog[root];
        let verifier =
            |sought| Verifier { corpus, catalog, sought, root, redaction: self.plan.redaction(), hits: Vec::new() };
        if verifier(unwanted).has_any()? {
            return Ok(None);
        }
        let mut verifier = verifier(sought);
        verifier.hits.extend(pasted.iter().filter(|(at, _)| *at == root).map(|(_, hit)| hit.clone()));
        if !verifier.confirm()? {
            return Ok(None);
        }
        // What a session inherited is found in its parent, unless the parent does not match.
        let parent = entry.parent.filter(|parent| parent.relation != Relation::Subagent);
        let parent = parent.and_then(|parent| catalog.position(parent.id));
        let had = sought.had(root);
        let shares_match = match parent {
            Some(parent) if had != 0 && sought.had(parent) & had == had => {
                query.filter.admits(corpus, catalog, &catalog[parent])? && unwanted.had(parent) == 0
            }
            _ => false,
        };
        verifier.collect_snippets(shares_match)?;
        let by_label = sought.bits(root, |evidence| evidence.by_label) == had;
        let own_title = || {
            let title = |entry: &Entry| match self.plan.redaction() {
                Some(redaction) => redaction.redact_title(entry),
                None => entry.title().to_owned(),
            };
            entry.is_named
                && parent.is_some_and(|at| title(&catalog[at]) != title(entry))
                && verifier.in_title().is_some()
        };
        if shares_match && !verifier.has_own_hit() && !by_label && !own_title() {
            return Ok(None);
        }
        Ok(Some(SearchResult { entry: root, hits: verifier.into_hits(query.looks_in(Field::Title)) }))
    }
}
