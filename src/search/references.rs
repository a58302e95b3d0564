//! Applying the commits and pull requests that a query names.
//!
//! Before a search starts, each [`ReferenceFilter`] is resolved to the sessions that made the commit or the pull request,
//! and those that only mention it. These sessions become a condition of the query's filter. [`ResolvedReferences`] then
//! puts the makers first, and supplies a hit that says why each session is a result.

use anyhow::Result;

use super::authorship::makers::{self, Maker};
use super::query::reference::{Reference, ReferenceFilter, hash_term};
use super::retrieve::{Place, Retriever};
use super::snippets::SnippetSearch;
use super::{Condition, Corpus, Hit, Prefilter, Query, Redaction, Term};
use crate::index::{Catalog, Field, Position, Table};

#[derive(Default)]
pub struct ResolvedReferences {
    /// The top-level sessions that made what the query names, with the best first.
    makers: Vec<(Position, Hit)>,
    mentions: Vec<Mention>,
}

/// A place that has a commit's hash or a pull request's address.
struct Mention {
    root: Position,
    place: Place,
    term: Term,
}

/// Resolves one filter of a query.
struct Resolver<'a> {
    retriever: Retriever<'a>,
    filter: &'a ReferenceFilter,
    query: &'a mut Query,
    found: ResolvedReferences,
}

impl ResolvedReferences {
    /// Replaces the query's references by conditions on sessions.
    pub fn new(corpus: &dyn Corpus, catalog: &Catalog, query: &mut Query) -> Result<Self> {
        let mut all = Self::default();
        // Only the hash of a known commit is looked up, which is no secret.
        let retriever = Retriever { corpus, catalog, query: &Query::default(), mask: None };
        for filter in std::mem::take(&mut query.references) {
            // In a sentence, a hash is more likely part of a pasted error.
            if filter.pasted.is_some() && query.is_sentence {
                continue;
            }
            let found = Resolver { retriever, filter: &filter, query, found: Self::default() }.resolve()?;
            let makers = found.makers.iter().map(|(root, _)| catalog[*root].id);
            if filter.is_negated {
                query.filter.exclude(vec![Condition::Session(makers.collect())]);
            } else if filter.pasted.is_none() || !found.makers.is_empty() {
                if let Some(text) = &filter.pasted {
                    query.drop_term(text);
                }
                let ids = makers.chain(found.mentions.iter().map(|mention| catalog[mention.root].id));
                query.filter.require(vec![Condition::Session(ids.collect())]);
                all.makers.extend(found.makers);
                all.mentions.extend(found.mentions);
            }
        }
        Ok(all)
    }

    /// Returns a key that sorts the makers first, in their order.
    pub fn order_of(&self, root: Position) -> usize {
        self.makers.iter().position(|(maker, _)| *maker == root).unwrap_or(usize::MAX)
    }

    /// Returns the hits that say what a top-level session made, or else one where it mentions a reference.
    pub fn hits(
        &self,
        corpus: &dyn Corpus,
        catalog: &Catalog,
        redaction: Option<&dyn Redaction>,
        root: Position,
    ) -> Result<Vec<Hit>> {
        let made: Vec<Hit> = self.makers.iter().filter(|(it, _)| *it == root).map(|(_, hit)| hit.clone()).collect();
        match self.mentions.iter().find(|mention| mention.root == root) {
            Some(mention) if made.is_empty() => Ok(Vec::from_iter(mention.hit(corpus, catalog, redaction)?)),
            _ => Ok(made),
        }
    }
}

impl Mention {
    fn hit(&self, corpus: &dyn Corpus, catalog: &Catalog, redaction: Option<&dyn Redaction>) -> Result<Option<Hit>> {
        let Self { place, term, .. } = self;
        let search = SnippetSearch::for_term(corpus, &catalog[place.position], term, &place.field);
        let hits =
            SnippetSearch { redaction, prefilter: Some(&Prefilter::new([term])), ..search }.in_table(place.table)?;
        Ok(hits.into_iter().next())
    }
}

impl Resolver<'_> {
    fn resolve(mut self) -> Result<ResolvedReferences> {
        for reference in &self.filter.alternatives {
            match reference {
                Reference::Commit(revision) => self.add_commit(revision)?,
                Reference::PullRequest { number, repository } => {
                    self.add_pull_request(*number, repository.as_deref())?
                }
            }
        }
        Ok(self.found)
    }

    fn add_commit(&mut self, revision: &str) -> Result<()> {
        let Retriever { corpus, catalog, .. } = self.retriever;
        let found = makers::of_commit(corpus.index(), catalog, &self.filter.environment, revision)?;
        let Some(term) = found.hash.as_deref().and_then(hash_term) else {
            if self.filter.pasted.is_none() {
                let remark = format!("unknown revision {revision:?}: no checkout here has it, and no session made it");
                self.query.remarks.push(remark);
            }
            return Ok(());
        };
        if !found.makers.is_empty() {
            self.add_makers(found.makers);
            return self.add_mentions(term, &Table::ALL);
        }
        // The filter then finds nothing, since the sessions that saw the hash would pass for its authors.
        let remark = format!("no session wrote the commit {}", term.text);
        if let Some(text) = &self.filter.pasted {
            self.query.remarks.push(format!("{remark}, so the search is for its hash"));
            self.query.drop_term(text);
            self.query.terms.push(term);
        } else {
            self.query.remarks.push(format!("{remark}; search for the hash alone to find those that saw it"));
        }
        Ok(())
    }

    fn add_pull_request(&mut self, number: u64, repository: Option<&str>) -> Result<()> {
        self.add_makers(makers::of_pull_request(self.retriever.catalog, &self.filter.environment, number, repository));
        let address = |word| Term::new(&format!("{}/{word}/{number}", repository.unwrap_or_default()));
        for term in ["pull", "merge_requests"].into_iter().filter_map(address) {
            // Tool text is left out, since a list of pull requests has the addresses of many.
            self.add_mentions(term, &[Table::Prose])?;
        }
        Ok(())
    }

    fn add_makers(&mut self, makers: Vec<Maker>) {
        self.found.makers.extend(makers.into_iter().map(|maker| (maker.entry.root, maker.hit)));
    }

    fn add_mentions(&mut self, term: Term, tables: &[Table]) -> Result<()> {
        let Retriever { corpus, catalog, .. } = self.retriever;
        for (root, found) in self.retriever.look_up(&term, tables)? {
            for place in found.places.into_iter().filter(|place| place.field != Field::Title) {
                let mention = Mention { root, place, term: term.clone() };
                if place.is_certain || mention.hit(corpus, catalog, None)?.is_some() {
                    self.found.mentions.push(mention);
                    break;
                }
            }
        }
        Ok(())
    }
}
