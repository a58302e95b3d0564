//! Turning a candidate into a result: checking what the index could not, and finding the snippets.

use std::sync::OnceLock;

use anyhow::Result;

use super::Term;
use super::hits::{self, Hit, Hunt};
use super::rank::{Evidence, Matches, Sighting};
use super::term::Sieve;
use crate::history::History;
use crate::index::{Catalog, Place, Table};

const MOST_HITS: usize = 3;
/// How many of a session's sub-agents are opened just for a snippet.
const MOST_SOURCES: usize = 4;

/// Some terms, and the sessions that have each.
#[derive(Default)]
pub struct Sought {
    pub terms: Vec<Term>,
    pub matches: Vec<Matches>,
    any: OnceLock<Sieve>,
    each: Vec<OnceLock<Sieve>>,
}

impl Sought {
    pub fn push(&mut self, term: Term, matches: Matches) {
        self.terms.push(term);
        self.matches.push(matches);
        self.each.push(OnceLock::new());
    }

    fn sieve(&self, wanted: u64) -> &Sieve {
        match wanted.trailing_zeros() as usize {
            only if wanted.count_ones() == 1 => self.each[only].get_or_init(|| Sieve::new([&self.terms[only]])),
            _ => self.any.get_or_init(|| Sieve::new(&self.terms)),
        }
    }

    /// A bit for each term whose evidence in this session passes the test.
    pub fn bits(&self, root: usize, test: impl Fn(&Evidence) -> bool) -> u64 {
        let passing = self.matches.iter().enumerate().filter(|(_, matches)| matches.get(&root).is_some_and(&test));
        passing.fold(0, |bits, (at, _)| bits | (1 << at))
    }
}

/// The search for hits in one top-level session and its sub-agents.
pub struct Inquiry<'a> {
    pub history: &'a History,
    pub catalog: &'a Catalog,
    pub sought: &'a Sought,
    pub root: usize,
    pub redacted: bool,
    pub hits: Vec<Hit>,
}

impl Inquiry<'_> {
    /// The terms that the hits so far show.
    pub fn shown(&self) -> u64 {
        self.hits.iter().fold(0, |bits, hit| bits | hit.terms)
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
        let mut sightings: Vec<(Sighting, u64)> = Vec::new();
        for (at, matches) in self.sought.matches.iter().enumerate().filter(|(at, _)| wanted & (1 << at) != 0) {
            let seen = matches.get(&self.root).into_iter().flat_map(|evidence| &evidence.sightings);
            sightings.extend(seen.filter(|it| it.table == table && it.place != Place::Title).map(|it| (*it, 1 << at)));
        }
        sightings.sort_by_key(|(sighting, _)| (sighting.entry != self.root, sighting.entry));
        for seen in sightings.chunk_by(|a, b| a.0.entry == b.0.entry).take(most_sources.unwrap_or(usize::MAX)) {
            if is_enough(self) {
                break;
            }
            let places: Vec<_> = seen.iter().map(|(sighting, _)| sighting.place).collect();
            let (entry, wanted) = (&self.catalog[seen[0].0.entry], seen.iter().fold(0, |bits, (_, bit)| bits | bit));
            let sieve = Some(self.sought.sieve(wanted));
            let hunt = Hunt {
                history: self.history,
                entry,
                terms: &self.sought.terms,
                wanted,
                places: &places,
                redacted: self.redacted,
                sieve,
            };
            let run = |hunt: &Hunt| if table == Table::Prose { hunt.in_prose() } else { hunt.in_tools() };
            let mut hits = run(&hunt)?;
            if hits.is_empty() && seen.iter().any(|(sighting, _)| sighting.certain) {
                hits = run(&Hunt { sieve: None, ..hunt })?;
            }
            self.hits.extend(hits);
        }
        Ok(())
    }

    /// Whether all of these terms, of which the index has only the words, are really there.
    pub fn confirm(&mut self, doubtful: u64) -> Result<bool> {
        let confirmed = |inquiry: &Self| inquiry.shown() & doubtful == doubtful;
        self.look(Table::Tools, doubtful, None, confirmed)?;
        Ok(confirmed(self))
    }

    /// Finds hits to show. Sources are opened only if the turns show nothing, or with `need_own`, nothing of their own.
    pub fn illustrate(&mut self, need_own: bool) -> Result<()> {
        let said = self.sought.bits(self.root, |evidence| evidence.sightings.iter().any(|it| it.table == Table::Prose));
        let before = self.hits.len();
        self.look(Table::Prose, said, Some(MOST_SOURCES), |inquiry| {
            inquiry.hits.len() > before && inquiry.shown() & said == said
        })?;
        let is_enough = |inquiry: &Self| if need_own { inquiry.has_own_hit() } else { !inquiry.hits.is_empty() };
        let title = hits::in_title(&self.catalog[self.root], &self.sought.terms);
        if need_own || title.is_none() {
            self.look(Table::Tools, u64::MAX, Some(MOST_SOURCES), is_enough)?;
        }
        Ok(())
    }

    /// The best hit, and the next best that show other terms.
    pub fn into_hits(mut self, with_title: bool) -> Vec<Hit> {
        self.hits.extend(hits::in_title(&self.catalog[self.root], &self.sought.terms).filter(|_| with_title));
        self.hits.sort_by_key(Hit::order);
        let mut shown = 0;
        self.hits.retain(|hit| {
            let new = hit.terms & !shown != 0;
            shown |= hit.terms;
            new
        });
        self.hits.truncate(MOST_HITS);
        self.hits
    }
}
