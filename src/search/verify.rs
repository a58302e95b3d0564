//! Verification: checking what the index cannot tell about a candidate, and then collecting its snippets.

use anyhow::Result;

use super::plan::{Candidate, Plan};
use super::retrieve::{ResolvedTerms, TermMatch};
use super::snippets::{self, Hit, SnippetSearch};
use super::term_set::TermSet;
use crate::index::{Entry, Field, Position, Table};
use crate::model::session::Relation;

const MAX_HITS: usize = 3;
/// How many of a session's transcripts, its own and its sub-agents', are read just for a snippet.
const MAX_SNIPPET_SOURCES: usize = 4;

/// Checks a candidate's phrases and exclusions, and scores it again. Returns `None` if it turns out not to match.
pub fn candidate(plan: &Plan, mut candidate: Candidate) -> Result<Option<Candidate>> {
    let root = candidate.root;
    let mut phrase = Verifier::new(plan, &plan.phrase, root);
    // Text that a fork inherited is found in its parent.
    let has_phrase = !phrase.real_terms(TermSet::EMPTY)?.is_empty()
        && (phrase.has_own_hit() || matching_parent(plan, root)?.is_none());
    // In pasted text, `-x` is a flag and excludes nothing.
    if !(has_phrase && plan.query.phrase_has_exclusions) {
        // For a model, a match inside a secret does not count, so the index is not trusted.
        let certain = plan.excluded.terms_where(root, |found| found.is_certain() && plan.mask.is_none());
        if !certain.is_empty() || !Verifier::new(plan, &plan.excluded, root).real_terms(certain)?.is_empty() {
            return Ok(None);
        }
    }
    if has_phrase {
        let terms = candidate.terms;
        candidate.hits = phrase.hits.into_iter().map(|hit| Hit { terms, weight: f32::MAX, ..hit }).collect();
    } else {
        let mut verifier = Verifier::new(plan, &plan.included, root);
        let terms = verifier.real_terms(plan.included.terms_where(root, TermMatch::is_certain))?;
        if !plan.is_enough(root, terms) {
            return Ok(None);
        }
        if terms != candidate.terms {
            candidate = plan.candidate(root, terms, false);
        }
        candidate.hits = verifier.hits;
    }
    Ok(Some(Candidate { is_verified: true, has_phrase, ..candidate }))
}

/// Returns the hits to show for a verified candidate, or `None` if it is a fork that only repeats its parent's match.
pub fn snippets(plan: &Plan, candidate: &Candidate) -> Result<Option<Vec<Hit>>> {
    let mut verifier = Verifier::new(plan, &plan.included, candidate.root);
    verifier.hits = candidate.hits.clone();
    let parent = matching_parent(plan, candidate.root)?;
    verifier.collect_snippets(candidate, parent.is_some())?;
    // Only a fork's own passages are embedded.
    if parent.is_some_and(|parent| !verifier.matches_apart_from(parent)) && !candidate.score.is_close_in_meaning() {
        return Ok(None);
    }
    let closest = verifier.closest_passage(candidate)?;
    let mut hits = verifier.into_best_hits();
    if let Some(closest) = closest {
        hits.retain(|hit| (hit.subagent, hit.turn, hit.place) != (closest.subagent, closest.turn, closest.place));
        hits.insert(0, closest);
        hits.truncate(MAX_HITS);
    }
    let references = plan.references.hits(plan.corpus, &plan.catalog, plan.redaction(), candidate.root)?;
    Ok(Some([references, hits].concat()))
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
        && !plan.query.filter.hides(&catalog[parent])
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

    /// Returns the terms that the session really has. Those that are not `certain` are looked for in its text.
    fn real_terms(&mut self, certain: TermSet) -> Result<TermSet> {
        let doubtful = self.terms.matched_terms(self.root).without(certain);
        for table in Table::ALL {
            let wanted = doubtful.without(self.found_terms());
            self.search(table, wanted, usize::MAX, |verifier| verifier.found_terms().includes(wanted))?;
            let in_title = self.terms.terms_where(self.root, |found| found.title > 0.0);
            if !(doubtful.without(self.found_terms()) & in_title).is_empty() {
                self.hits.extend(self.title_hit());
            }
        }
        Ok(certain | (self.found_terms() & doubtful))
    }

    /// Finds hits to show. Tool text is read only if the prose and the title have no hit, or with `needs_own_hit`, if
    /// there are only inherited hits.
    fn collect_snippets(&mut self, candidate: &Candidate, needs_own_hit: bool) -> Result<()> {
        let catalog = &*self.plan.catalog;
        let fields: Vec<Field> = Field::ALL.into_iter().filter(|field| self.plan.query.looks_in(*field)).collect();
        for passages in candidate.score.best_passages.chunk_by(|a, b| a.row == b.row) {
            let Some(position) = catalog.position_of_row(passages[0].row) else { continue };
            let search = self.snippet_search(position, candidate.terms, &fields);
            self.hits.extend(search.in_passages(passages, self.plan.query.is_sentence)?);
        }
        if needs_own_hit {
            for table in Table::ALL {
                self.search(table, candidate.terms, MAX_SNIPPET_SOURCES, Self::has_own_hit)?;
            }
        } else if self.hits.is_empty() && self.title_hit().is_none() {
            for table in Table::ALL {
                self.search(table, candidate.terms, MAX_SNIPPET_SOURCES, |verifier| !verifier.hits.is_empty())?;
            }
        }
        Ok(())
    }

    /// Returns a hit for the passage that is closest in meaning, if that says more than the words that were found.
    fn closest_passage(&self, candidate: &Candidate) -> Result<Option<Hit>> {
        if candidate.score.is_weak
            && !candidate.has_phrase
            && let Some(closeness) = candidate.score.closeness.filter(|closeness| closeness.is_related())
            && let Some(position) = self.plan.catalog.position_of_row(closeness.passage.row)
        {
            return self.snippet_search(position, candidate.terms, &Field::ALL).whole_passage(closeness.passage);
        }
        Ok(None)
    }

    /// Whether the session matches by more than what it inherited from `parent`.
    fn matches_apart_from(&self, parent: &Entry) -> bool {
        let entry = &self.plan.catalog[self.root];
        self.has_own_hit()
            || self.terms.terms_where(self.root, |found| found.label > 0.0) == self.terms.matched_terms(self.root)
            || (entry.is_named && self.title(parent) != self.title(entry) && self.title_hit().is_some())
    }

    /// Returns the best hit, and the next best that show other terms. For a sentence, the best reply is among them.
    fn into_best_hits(mut self) -> Vec<Hit> {
        if self.plan.query.looks_in(Field::Title) {
            self.hits.extend(self.title_hit());
        }
        let is_sentence = self.plan.query.is_sentence;
        self.hits.sort_by_key(|hit| hit.sort_key(is_sentence));
        let mut shown = TermSet::EMPTY;
        // Among the many words of a sentence, one more says little.
        let min_weight = self.hits.first().filter(|_| is_sentence).map_or(0.0, |best| best.weight / 2.0);
        let mut needs_reply = is_sentence;
        self.hits.retain(|hit| {
            let is_first_reply = needs_reply && hit.place == Field::Reply;
            let has_new_term = !shown.includes(hit.terms) && hit.weight >= min_weight;
            needs_reply &= hit.place == Field::Prompt;
            if has_new_term {
                shown |= hit.terms;
            }
            has_new_term || is_first_reply
        });
        self.hits.truncate(MAX_HITS);
        self.hits
    }

    /// Returns the terms that the hits so far have.
    fn found_terms(&self) -> TermSet {
        self.hits.iter().fold(TermSet::EMPTY, |terms, hit| terms | hit.terms)
    }

    /// A title may repeat an inherited prompt, so it does not count.
    fn has_own_hit(&self) -> bool {
        self.hits.iter().any(|hit| !hit.inherited && hit.place != Field::Title && !hit.terms.is_empty())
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

    fn snippet_search<'s>(&self, position: Position, wanted: TermSet, fields: &'s [Field]) -> SnippetSearch<'s>
    where
        'a: 's,
    {
        SnippetSearch {
            corpus: self.plan.corpus,
            entry: &self.plan.catalog[position],
            terms: &self.terms.terms,
            rarities: &self.plan.scorer.rarities,
            wanted,
            fields,
            redaction: self.plan.redaction(),
            prefilter: None,
        }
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
        let matches = self.terms.matches_in(self.root).filter(|(term, _)| wanted.contains(*term));
        let mut positions: Vec<Position> = matches.flat_map(|(_, found)| &found.places).map(|it| it.position).collect();
        positions.sort_by_key(|position| (*position != self.root, *position));
        positions.dedup();
        let mut searched = 0;
        for position in positions {
            if searched == max_sources || is_done(self) {
                break;
            }
            let expected = self.expected_in(position, table, wanted)?;
            if expected.terms.is_empty() {
                continue;
            }
            searched += 1;
            let search = self.snippet_search(position, expected.terms, &expected.fields);
            let prefilter = Some(self.terms.prefilter(expected.terms));
            let mut hits = SnippetSearch { prefilter, ..search }.in_table(table)?;
            // The prefilter misses a few spellings, so a match that is known to be there gets a second look.
            if hits.is_empty() && expected.is_certain {
                hits = search.in_table(table)?;
            }
            self.hits.extend(hits);
        }
        Ok(())
    }

    fn expected_in(&self, position: Position, table: Table, wanted: TermSet) -> Result<Expected> {
        let mut expected = Expected::default();
        for (term, found) in self.terms.matches_in(self.root).filter(|(term, _)| wanted.contains(*term)) {
            let places = found.places.iter().filter(|place| place.position == position && place.table == table);
            let places: Vec<_> = places.filter(|place| place.field != Field::Title).collect();
            let is_certain = places.iter().any(|place| place.is_certain);
            // The fields of a row share one filter.
            for same_row in places.chunk_by(|a, b| a.row == b.row) {
                if is_certain || same_row[0].may_have(self.plan.corpus.index(), &self.terms.terms[term])? {
                    expected.terms.insert(term);
                    expected.fields.extend(same_row.iter().map(|place| place.field));
                    expected.is_certain |= is_certain;
                }
            }
        }
        Ok(expected)
    }
}
