//! Finding sessions. The index names candidates and ranks them; each is confirmed only when a page needs it.

mod bend;
mod confirm;
mod family;
mod filter;
mod hits;
mod location;
mod query;
mod rank;
mod term;
mod when;

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;

pub use crate::project::{Project, remote_identity};
pub use bend::{is_filler, is_filler_word};
pub use family::{Families, Member};
pub use filter::{Condition, Filter, with_subagents};
pub use hits::Hit;
pub use location::Location;
pub use query::Query;
pub use term::{Sieve, Term, highlights, lacking};
pub use when::When;

use self::confirm::{Inquiry, Sought};
use self::rank::Evidence;
use crate::history::History;
use crate::index::{Catalog, Entry, Place, Table};
use crate::session::Relation;

/// A session that matches.
#[derive(Debug, Clone, PartialEq)]
pub struct Found {
    /// A position in the catalog.
    pub entry: usize,
    /// The best first. There are none if only the project or the branch matches.
    pub hits: Vec<Hit>,
}

/// The top-level sessions that pass a filter, the latest first, and how many headless runs were left out.
pub fn list<'a>(
    history: &History,
    catalog: &'a Catalog,
    filter: &Filter,
    with_headless: bool,
) -> Result<(Vec<&'a Entry>, usize)> {
    let (mut listed, mut hidden) = (Vec::new(), 0);
    for entry in catalog.top_level() {
        match filter.admits(history, catalog, entry)? {
            true if entry.about.headless && !with_headless => hidden += 1,
            true => listed.push(entry),
            false => {}
        }
    }
    Ok((listed, hidden))
}

/// How far a query has had to bend.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    AsTyped,
    /// Exclusions are taken as words, since `-rf` may be a flag that somebody remembers.
    Literal,
    Respelled,
    Partial,
}

pub struct Search<'a> {
    history: &'a History,
    catalog: Arc<Catalog>,
    query: Query,
    stage: Stage,
    sought: Sought,
    unwanted: Sought,
    /// Still to be confirmed, the best first.
    candidates: VecDeque<usize>,
    found: usize,
    respellings: Vec<String>,
}

impl<'a> Search<'a> {
    pub fn new(history: &'a History, catalog: Arc<Catalog>, query: Query) -> Result<Self> {
        let (sought, unwanted, candidates, respellings) = Default::default();
        let mut search = Self {
            history,
            catalog,
            query,
            stage: Stage::AsTyped,
            sought,
            unwanted,
            candidates,
            found: 0,
            respellings,
        };
        search.seek_as_typed()?;
        Ok(search)
    }

    /// The terms that are being looked for, which after bending are not those that were typed.
    pub fn terms(&self) -> &[Term] {
        &self.sought.terms
    }

    /// How many more results there may be.
    pub fn remaining(&self) -> usize {
        self.candidates.len()
    }

    /// What the user should know about how the query was taken.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = self.query.remarks.clone();
        if self.found > 0 && !self.respellings.is_empty() {
            remarks.push(format!("searched for {}", self.respellings.join(", ")));
        }
        if self.found > 0 && self.stage == Stage::Literal {
            let words: Vec<String> = self.query.excluded.iter().map(|term| format!("-{}", term.text)).collect();
            remarks.push(format!("took {} as text to find, since excluding it leaves nothing", words.join(" ")));
        }
        if self.found > 0 && self.stage == Stage::Partial {
            let words: Vec<&str> = self.terms().iter().map(|term| term.text.as_str()).collect();
            remarks.push(format!("no session has every word; these are the closest to: {}", words.join(" ")));
        }
        remarks
    }

    /// Up to `count` more results.
    pub fn next_page(&mut self, count: usize) -> Result<Vec<Found>> {
        let mut page = Vec::new();
        while page.len() < count && self.advance(count - page.len(), &mut page)? {}
        Ok(page)
    }

    /// Does a short piece of work, which adds up to `count` results to `page`. Returns whether there is more to do.
    pub fn advance(&mut self, count: usize, page: &mut Vec<Found>) -> Result<bool> {
        const MOST_AT_ONCE: usize = 32;
        if self.candidates.is_empty() {
            return if self.found == 0 { self.bend() } else { Ok(false) };
        }
        // With one result to go, a candidate for each core is still tried, and what is left over is put back.
        let batch = count.max(rayon::current_num_threads()).min(MOST_AT_ONCE).min(self.candidates.len());
        let roots: Vec<usize> = self.candidates.drain(..batch).collect();
        let results = roots.par_iter().map(|root| self.confirm(*root)).collect::<Result<Vec<_>>>()?;
        let mut results: Vec<Found> = results.into_iter().flatten().collect();
        results.drain(count.min(results.len())..).rev().for_each(|extra| self.candidates.push_front(extra.entry));
        self.found += results.len();
        page.extend(results);
        Ok(true)
    }

    fn seek_as_typed(&mut self) -> Result<()> {
        for term in &self.query.excluded {
            self.unwanted.push(term.clone(), rank::matches(&self.history.index, &self.catalog, &self.query, term)?);
        }
        self.seek(self.query.terms.clone())
    }

    fn seek(&mut self, terms: Vec<Term>) -> Result<()> {
        self.sought = Sought::default();
        for term in terms {
            let mut matches = rank::matches(&self.history.index, &self.catalog, &self.query, &term)?;
            if self.query.places.is_empty() {
                rank::add_labels(&self.catalog, &term, &mut matches);
            }
            self.sought.push(term, matches);
        }
        self.rank()
    }

    fn rank(&mut self) -> Result<()> {
        let (catalog, Sought { terms, matches, .. }) = (&*self.catalog, &self.sought);
        let sessions = catalog.top_level().count();
        let weights: Vec<f64> = matches.iter().map(|having| rank::rarity(sessions, having.len())).collect();
        let present: Vec<&Term> =
            terms.iter().zip(matches).filter(|(_, having)| !having.is_empty()).map(|(term, _)| term).collect();
        let together = rank::said_together(&self.history.index, catalog, &present)?;
        let mut ranked = Vec::new();
        for (root, entry) in catalog.iter().enumerate().filter(|(at, entry)| entry.root == *at && !self.query.wordless)
        {
            let had = || matches.iter().zip(&weights).filter_map(|(having, weight)| Some((having.get(&root)?, weight)));
            let (count, share) =
                (had().count(), had().map(|(_, weight)| weight).sum::<f64>() / weights.iter().sum::<f64>());
            let enough = match self.stage {
                Stage::Partial => share >= 0.499 || (count * 2 > terms.len() && share >= 1.0 / 3.0),
                // A sub-agent whose parent is gone is found by its text, but never listed.
                _ => count == terms.len() && !(terms.is_empty() && entry.about.is_subagent()),
            };
            if enough
                && self.unwanted.bits(root, Evidence::is_certain) == 0
                && !(self.query.redacted
                    && filter::with_subagents(catalog, entry).iter().any(|it| self.history.is_excluded(it)))
                && self.query.filter.admits(self.history, catalog, entry)?
            {
                let mut score: f64 = had().map(|(evidence, weight)| evidence.worth * weight).sum();
                score *= if together.contains(&root) { 1.5 } else { 1.0 }
                    * if self.stage == Stage::Partial { share } else { 1.0 };
                ranked.push((entry.about.headless && !terms.is_empty(), score, root));
            }
        }
        // The catalog is in order of recency, and the sort keeps that among equals.
        ranked.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        self.candidates = ranked.into_iter().map(|(_, _, root)| root).collect();
        Ok(())
    }

    /// Moves to the next way of taking the query. Returns whether there was one.
    fn bend(&mut self) -> Result<bool> {
        let mut terms = self.sought.terms.clone();
        match self.stage {
            Stage::AsTyped if !self.query.excluded.is_empty() => {
                (self.stage, self.unwanted) = (Stage::Literal, Sought::default());
                terms.extend(self.query.excluded.iter().cloned());
                terms.truncate(Query::MOST_TERMS);
                self.seek(terms)?;
            }
            Stage::AsTyped | Stage::Literal => {
                if std::mem::replace(&mut self.stage, Stage::Respelled) == Stage::Literal {
                    self.seek_as_typed()?;
                    self.candidates.clear();
                    terms.clone_from(&self.sought.terms);
                }
                for (term, matches) in terms.iter_mut().zip(&self.sought.matches) {
                    if matches.is_empty()
                        && !bend::is_filler(term)
                        && let Some(spelling) =
                            bend::respell(&self.history.index, term)?.filter(|it| it.word() != term.word())
                    {
                        self.respellings.push(format!("\"{}\" instead of \"{}\"", spelling.text, term.text));
                        *term = spelling;
                    }
                }
                if !self.respellings.is_empty() {
                    self.seek(terms)?;
                }
            }
            Stage::Respelled if terms.len() > 1 && !terms.iter().all(bend::is_filler) => {
                self.stage = Stage::Partial;
                terms.retain(|term| !bend::is_filler(term));
                // `drop` should find `dropped`.
                terms
                    .iter_mut()
                    .filter(|term| term.word().is_some_and(|word| word.len() >= 4))
                    .for_each(Term::allow_longer);
                self.seek(terms)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn confirm(&self, root: usize) -> Result<Option<Found>> {
        let (catalog, entry) = (&*self.catalog, &self.catalog[root]);
        let inquiry = |sought| Inquiry {
            history: self.history,
            catalog,
            sought,
            root,
            redacted: self.query.redacted,
            hits: Vec::new(),
        };
        let mut against = inquiry(&self.unwanted);
        against.look(Table::Tools, u64::MAX, None, |against| against.shown() != 0)?;
        let mut inquiry = inquiry(&self.sought);
        if against.shown() != 0 || !inquiry.confirm(self.sought.bits(root, |evidence| !evidence.is_certain()))? {
            return Ok(None);
        }
        // What a session inherited is found in its parent, unless the parent does not match.
        let parent = entry.about.parent.filter(|parent| parent.relation != Relation::Subagent);
        let parent = parent.and_then(|parent| catalog.position(parent.id));
        let had = self.sought.bits(root, |_| true);
        let shares_match = match parent {
            Some(parent) if had != 0 && self.sought.bits(parent, |_| true) & had == had => {
                self.query.filter.admits(self.history, catalog, &catalog[parent])?
                    && self.unwanted.bits(parent, |_| true) == 0
            }
            _ => false,
        };
        inquiry.illustrate(shares_match)?;
        let by_label = self.sought.bits(root, |evidence| evidence.by_label) == had;
        let own_title = || {
            parent.is_some_and(|at| catalog[at].title != entry.title)
                && entry.about.name.is_some()
                && hits::in_title(entry, self.terms()).is_some()
        };
        if shares_match && !inquiry.has_own_hit() && !by_label && !own_title() {
            return Ok(None);
        }
        Ok(Some(Found { entry: root, hits: inquiry.into_hits(self.query.looks_in(Place::Title)) }))
    }
}
