//! Verification: turning a candidate into a result, by checking what the index could not and collecting the snippets.

use anyhow::Result;

use super::SearchResult;
use super::plan::Plan;
use super::retrieve::ResolvedTerms;
use super::snippets::{self, Hit, SnippetSearch};
use super::term_set::TermSet;
use crate::index::{Entry, Field, Position, Table};
use crate::model::session::Relation;

const MAX_HITS: usize = 3;
/// How many of a session's transcripts, its own and its sub-agents', are read just for a snippet.
const MAX_SNIPPET_SOURCES: usize = 4;

/// Verifies a candidate. Returns `None` if it turns out not to match.
pub fn candidate(plan: &Plan, root: Position) -> Result<Option<SearchResult>> {
    if Verifier::new(plan, &plan.excluded, root).has_any_term()? {
        return Ok(None);
    }
    let mut verifier = Verifier::new(plan, &plan.included, root);
    let pasted = plan.pasted.iter().filter(|(pasted_in, _)| *pasted_in == root);
    verifier.hits.extend(pasted.map(|(_, hit)| hit.clone()));
    if !verifier.meets_quorum()? {
        return Ok(None);
    }
    // A fork or a hand-off repeats its parent's turns. If the parent matches too, it needs a match of its own.
    let parent = matching_parent(plan, root)?;
    verifier.collect_snippets(parent.is_some())?;
    if parent.is_some_and(|parent| !verifier.matches_apart_from(parent)) {
        return Ok(None);
    }
    Ok(Some(SearchResult { entry: root, hits: verifier.into_best_hits() }))
}

/// Returns the session that this one was forked or handed off from, if that matches the query at least as well.
fn matching_parent<'a>(plan: &'a Plan, root: Position) -> Result<Option<&'a Entry>> {
    let catalog = &*plan.catalog;
    let parent = catalog[root].parent.filter(|parent| parent.relation != Relation::Subagent);
    let Some(parent) = parent.and_then(|parent| catalog.position(parent.id)) else { return Ok(None) };
    let matched = plan.included.matched_terms(root);
    let is_match = !matched.is_empty()
        && plan.included.matched_terms(parent).includes(matched)
        && plan.query.filter.admits(plan.corpus, catalog, &catalog[parent])?
        && plan.excluded.matched_terms(parent).is_empty();
    Ok(is_match.then_some(&catalog[parent]))
}

/// Collects the hits for some terms in one top-level session and its sub-agents.
struct Verifier<'a> {
    plan: &'a Plan<'a>,
    terms: &'a ResolvedTerms,
    root: Position,
    hits: Vec<Hit>,
}

/// What the index says that one session or sub-agent has of the wanted terms.
#[derive(Default)]
struct Expected {
    terms: TermSet,
    fields: Vec<Field>,
    is_certain: bool,
}

impl<'a> Verifier<'a> {
    fn new(plan: &'a Plan<'a>, terms: &'a ResolvedTerms, root: Position) -> Self {
        Self { plan, terms, root, hits: Vec::new() }
    }

    /// Whether the session has any of the terms. The index has already answered for prose, unless the results go to a
    /// model, for which a match inside a secret does not count.
    fn has_any_term(mut self) -> Result<bool> {
        let has_hit = |verifier: &Self| !verifier.hits.is_empty();
        if self.plan.redaction().is_some() && !self.terms.matched_terms(self.root).is_empty() {
            self.hits.extend(self.title_hit());
            self.search(Table::Prose, TermSet::ALL, usize::MAX, has_hit)?;
        }
        self.search(Table::Tools, TermSet::ALL, usize::MAX, has_hit)?;
        Ok(has_hit(&self))
    }

    /// Whether enough of the terms are really there. This reads the transcripts for the uncertain matches.
    fn meets_quorum(&mut self) -> Result<bool> {
        let matched = self.terms.matched_terms(self.root);
        let certain = self.terms.terms_where(self.root, |found| found.is_certain);
        let are_all_found = |verifier: &Self| certain | verifier.found_terms() == matched;
        self.search(Table::Tools, matched.without(certain), usize::MAX, are_all_found)?;
        Ok(self.terms.meets_quorum(certain | self.found_terms()))
    }

    /// Finds hits to show. Tool text is read only if the prose and the title have no hit, or with `needs_own_hit`, if
    /// there are only inherited hits.
    fn collect_snippets(&mut self, needs_own_hit: bool) -> Result<()> {
        let in_prose = self.terms.terms_where(self.root, |found| found.in_prose);
        let hits_before = self.hits.len();
        self.search(Table::Prose, in_prose, MAX_SNIPPET_SOURCES, |verifier| {
            verifier.hits.len() > hits_before && verifier.found_terms().includes(in_prose)
        })?;
        if needs_own_hit {
            self.search(Table::Tools, TermSet::ALL, MAX_SNIPPET_SOURCES, Self::has_own_hit)?;
        } else if self.title_hit().is_none() {
            self.search(Table::Tools, TermSet::ALL, MAX_SNIPPET_SOURCES, |verifier| !verifier.hits.is_empty())?;
        }
        Ok(())
    }

    /// Whether the session matches by more than what it inherited from `parent`.
    fn matches_apart_from(&self, parent: &Entry) -> bool {
        let entry = &self.plan.catalog[self.root];
        self.has_own_hit()
            || self.terms.terms_where(self.root, |found| found.in_label) == self.terms.matched_terms(self.root)
            || (entry.is_named && self.title(parent) != self.title(entry) && self.title_hit().is_some())
    }

    /// Returns the best hit, and the next best that show other terms.
    fn into_best_hits(mut self) -> Vec<Hit> {
        if self.plan.query.looks_in(Field::Title) {
            self.hits.extend(self.title_hit());
        }
        self.hits.sort_by_key(Hit::sort_key);
        let mut shown = TermSet::EMPTY;
        self.hits.retain(|hit| {
            let has_new_term = !shown.includes(hit.terms);
            shown |= hit.terms;
            has_new_term
        });
        self.hits.truncate(MAX_HITS);
        self.hits
    }

    /// Returns the terms that the hits so far have.
    fn found_terms(&self) -> TermSet {
        self.hits.iter().fold(TermSet::EMPTY, |terms, hit| terms | hit.terms)
    }

    fn has_own_hit(&self) -> bool {
        self.hits.iter().any(|hit| !hit.inherited)
    }

    /// Returns a session's title as it may be shown.
    fn title(&self, entry: &Entry) -> String {
        match self.plan.redaction() {
            Some(redaction) => redaction.redact_title(entry),
            None => entry.title().to_owned(),
        }
    }

    fn title_hit(&self) -> Option<Hit> {
        snippets::in_title(&self.title(&self.plan.catalog[self.root]), &self.terms.terms)
    }

    /// Adds hits for the `wanted` terms from wherever the index has them in `table`: first in the session itself, then
    /// in its sub-agents. It stops when `is_done`, or after `max_sources` of those.
    fn search(
        &mut self,
        table: Table,
        wanted: TermSet,
        max_sources: usize,
        is_done: impl Fn(&Self) -> bool,
    ) -> Result<()> {
        if (wanted & self.terms.matched_terms(self.root)).is_empty() {
            return Ok(());
        }
        let catalog = &*self.plan.catalog;
        let members = catalog.with_subagents(&catalog[self.root]);
        let mut positions: Vec<Position> = members.iter().filter_map(|entry| catalog.position(entry.id)).collect();
        positions.sort_by_key(|position| (*position != self.root, *position));
        let mut searched = 0;
        for position in positions {
            let expected = self.expected_in(position, table, wanted);
            if expected.terms.is_empty() {
                continue;
            }
            if searched == max_sources || is_done(self) {
                break;
            }
            searched += 1;
            let search = SnippetSearch {
                corpus: self.plan.corpus,
                entry: &catalog[position],
                terms: &self.terms.terms,
                wanted: expected.terms,
                fields: &expected.fields,
                redaction: self.plan.redaction(),
                prefilter: Some(self.terms.prefilter(expected.terms)),
            };
            let mut hits = search.in_table(table)?;
            // The prefilter misses a few spellings, so a match that is known to be there gets a second look.
            if hits.is_empty() && expected.is_certain {
                hits = SnippetSearch { prefilter: None, ..search }.in_table(table)?;
            }
            self.hits.extend(hits);
        }
        Ok(())
    }

    fn expected_in(&self, position: Position, table: Table, wanted: TermSet) -> Expected {
        let mut expected = Expected::default();
        for (term, matches) in self.terms.matches.iter().enumerate().filter(|(term, _)| wanted.contains(*term)) {
            let matched = matches.fields(position);
            for field in Field::ALL {
                if field != Field::Title && matched.contains(table, field) {
                    expected.terms.insert(term);
                    expected.fields.push(field);
                    expected.is_certain |= matched.is_certain;
                }
            }
        }
        expected
    }
}
