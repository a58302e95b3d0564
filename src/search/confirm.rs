//! Turning a candidate into a result: checking what the index could not, and finding the snippets.

use anyhow::Result;

use super::Corpus;
use super::Redaction;
use super::hits::{self, Hit, SnippetSearch};
use super::sought::ResolvedTerms;
use crate::index::{Catalog, Field, Table};

const MAX_HITS: usize = 3;
/// How many of a session's sub-agents are opened just for a snippet.
const MAX_SOURCES: usize = 4;

/// The search for hits in one top-level session and its sub-agents.
pub struct Verifier<'a> {
    pub corpus: &'a dyn Corpus,
    pub catalog: &'a Catalog,
    pub sought: &'a ResolvedTerms,
    pub root: usize,
    pub redaction: Option<&'a dyn Redaction>,
    pub hits: Vec<Hit>,
}

impl Verifier<'_> {
    /// The terms that the hits so far show.
    pub fn shown(&self) -> u64 {
        self.hits.iter().fold(0, |bits, hit| bits | hit.terms)
    }

    /// The hit in the session's title, as that may be shown.
    pub fn in_title(&self) -> Option<Hit> {
        let entry = &self.catalog[self.root];
        match self.redaction {
            Some(redaction) => hits::in_title(&redaction.redact_title(entry), &self.sought.terms),
            None => hits::in_title(entry.title(), &self.sought.terms),
        }
    }

    /// Whether the session has any of the terms. The index has already answered for prose, unless the search is for
    /// a model, where a match inside a secret does not count.
    pub fn has_any(mut self) -> Result<bool> {
        if self.redaction.is_some() && self.sought.had(self.root) != 0 {
            self.hits.extend(self.in_title());
            self.look(Table::Prose, u64::MAX, None, |verifier| verifier.shown() != 0)?;
        }
        self.look(Table::Tools, u64::MAX, None, |verifier| verifier.shown() != 0)?;
        Ok(self.shown() != 0)
    }

    pub fn has_own_hit(&self) -> bool {
        self.hits.iter().any(|hit| !hit.inherited)
    }

    /// Looks for the `wanted` terms wherever the index saw them in `table`, until `is_enough`.
    pub fn look(
        &mut self,
        table: Table,
        wanted: u64,
        most_sources: Option<usize>,
        is_enough: impl Fn(&Self) -> bool,
    ) -> Result<()> {
        if wanted & self.sought.had(self.root) == 0 {
            return Ok(());
        }
        let family = self.catalog.with_subagents(&self.catalog[self.root]);
        let mut family: Vec<usize> = family.iter().filter_map(|entry| self.catalog.position(entry.id)).collect();
        family.sort_by_key(|at| (*at != self.root, *at));
        let sought = self.sought;
        let sources = family.into_iter().filter_map(|at| {
            let (mut terms, mut places, mut certain) = (0, Vec::new(), false);
            for (term, matches) in sought.matches.iter().enumerate().filter(|(term, _)| wanted & (1 << term) != 0) {
                let sighting = matches.sighting(at);
                for place in Field::ALL.into_iter().filter(|it| *it != Field::Title && sighting.is_in(table, *it)) {
                    places.push(place);
                    terms |= 1 << term;
                    certain |= sighting.certain;
                }
            }
            (terms != 0).then_some((at, terms, places, certain))
        });
        for (at, wanted, places, certain) in sources.take(most_sources.unwrap_or(usize::MAX)) {
            if is_enough(self) {
                break;
            }
            let entry = &self.catalog[at];
            let prefilter = Some(self.sought.prefilter(wanted));
            let hunt = SnippetSearch {
                corpus: self.corpus,
                entry,
                terms: &self.sought.terms,
                wanted,
                places: &places,
                redaction: self.redaction,
                prefilter,
            };
            let run = |hunt: &SnippetSearch| if table == Table::Prose { hunt.in_prose() } else { hunt.in_tools() };
            let mut hits = run(&hunt)?;
            if hits.is_empty() && certain {
                hits = run(&SnippetSearch { prefilter: None, ..hunt })?;
            }
            self.hits.extend(hits);
        }
        Ok(())
    }

    /// Whether enough of the terms are really there. Of some, the index has only the words.
    pub fn confirm(&mut self) -> Result<bool> {
        let (had, certain) = (self.sought.had(self.root), self.sought.bits(self.root, |evidence| evidence.certain));
        self.look(Table::Tools, had & !certain, None, |verifier| certain | verifier.shown() == had)?;
        Ok(self.sought.is_enough(certain | self.shown()))
    }

    /// Finds hits to show. Sources are opened only if the turns show nothing, or with `need_own`, nothing of their own.
    pub fn collect_snippets(&mut self, need_own: bool) -> Result<()> {
        let said = self.sought.bits(self.root, |evidence| evidence.said);
        let before = self.hits.len();
        self.look(Table::Prose, said, Some(MAX_SOURCES), |verifier| {
            verifier.hits.len() > before && verifier.shown() & said == said
        })?;
        let is_enough = |verifier: &Self| if need_own { verifier.has_own_hit() } else { !verifier.hits.is_empty() };
        let title = self.in_title();
        if need_own || title.is_none() {
            self.look(Table::Tools, u64::MAX, Some(MAX_SOURCES), is_enough)?;
        }
        Ok(())
    }

    /// The best hit, and the next best that show other terms.
    pub fn into_hits(mut self, with_title: bool) -> Vec<Hit> {
        self.hits.extend(self.in_title().filter(|_| with_title));
        self.hits.sort_by_key(Hit::order);
        let mut shown = 0;
        self.hits.retain(|hit| {
            let new = hit.terms & !shown != 0;
            shown |= hit.terms;
            new
        });
        self.hits.truncate(MAX_HITS);
        self.hits
    }
}
