//! Retrieval: asking the index which sessions have a term, and where.
//!
//! A [`Retriever`] turns one term into its [`Matches`]. [`ResolvedTerms`] holds a query's terms with their matches.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use foldhash::HashMap;

use super::score::{self, LabelScorer, VARIANT_FACTOR};
use super::secret_mask::SecretMask;
use super::term_set::TermSet;
use super::{Prefilter, Query, Term, is_stopword};
use crate::index::{Catalog, Field, Index, Position, Posting, Table, Workspace};

/// How one term matches a top-level session together with its sub-agents.
#[derive(Debug, Default, Clone, Copy)]
pub struct TermMatch {
    /// The score of the best match. It is zero if there is none.
    pub score: f32,
    /// Whether the term is in a title, a summary or the text of a turn.
    pub in_prose: bool,
    /// Whether the term matches a *label*: the name of the project or the branch, or fuzzily, the title.
    pub in_label: bool,
    /// Whether the match needs no verification. For a phrase in tool text, the index only knows that the words occur.
    pub is_certain: bool,
}

/// The fields in which one session, or one sub-agent, has a term.
#[derive(Debug, Default, Clone, Copy)]
pub struct MatchedFields {
    /// For each [`Table`], this has a bit for each [`Field`].
    bits: [u8; 2],
    /// See [`TermMatch::is_certain`].
    pub is_certain: bool,
}

impl MatchedFields {
    pub fn contains(self, table: Table, field: Field) -> bool {
        self.bits[table as usize] & (1 << field as u8) != 0
    }

    fn insert(&mut self, table: Table, field: Field) {
        self.bits[table as usize] |= 1 << field as u8;
    }
}

/// The matches of one term. A common word is in most sessions, so these are plain lists by catalog position.
#[derive(Debug, Clone)]
pub struct Matches {
    by_root: Vec<TermMatch>,
    fields: Vec<MatchedFields>,
    /// How many top-level sessions have the term.
    pub count: usize,
    /// How many top-level sessions there are.
    pub total: usize,
}

impl Matches {
    /// Returns how the term matches this top-level session, if it does.
    pub fn of(&self, root: Position) -> Option<&TermMatch> {
        Some(&self.by_root[root]).filter(|found| found.score > 0.0)
    }

    /// Returns where the session or sub-agent at this position has the term.
    pub fn fields(&self, position: Position) -> MatchedFields {
        self.fields[position]
    }

    pub fn any(&self, test: impl Fn(&TermMatch) -> bool) -> bool {
        self.by_root.iter().any(test)
    }

    /// Records a match for a top-level session, which keeps its best score.
    fn record(&mut self, root: Position, score: f32) -> &mut TermMatch {
        let found = &mut self.by_root[root];
        if found.score == 0.0 {
            self.count += 1;
        }
        found.score = found.score.max(score);
        found
    }
}

/// Looks up the terms of one query in the index.
#[derive(Clone, Copy)]
pub struct Retriever<'a> {
    pub index: &'a Index,
    pub catalog: &'a Catalog,
    pub query: &'a Query,
    /// How many top-level sessions the catalog has.
    pub total_sessions: usize,
    /// The mask is present if the results go to a model.
    pub mask: Option<&'a SecretMask<'a>>,
}

impl Retriever<'_> {
    /// Returns the matches of a term in prose and in tool text.
    pub fn text_matches(self, term: &Term) -> Result<Matches> {
        self.repeat_until_masked(term, || {
            let mut matches = Matches {
                by_root: vec![TermMatch::default(); self.catalog.len()],
                fields: vec![MatchedFields::default(); self.catalog.len()],
                count: 0,
                total: self.total_sessions,
            };
            self.add_text_matches(&mut matches, &term.exact(), 1.0)?;
            if term.is_prefix() {
                self.add_text_matches(&mut matches, term, VARIANT_FACTOR)?;
            }
            Ok(matches)
        })
    }

    /// Returns the matches of a term in text and in labels.
    pub fn all_matches(self, term: &Term) -> Result<Matches> {
        let mut matches = self.text_matches(term)?;
        // A word that is only in tool text may also be an abbreviation. One that is nowhere is left to relaxation.
        let is_fuzzy = matches.count > 0 && !matches.any(|found| found.in_prose);
        self.add_label_matches(&mut matches, term, is_fuzzy);
        Ok(matches)
    }

    /// Widens a term and its matches to the inflections of its word. Only prose is searched for those, since users
    /// paste tool text and do not paraphrase it.
    pub fn with_inflections(self, term: &Term, matches: &Matches) -> Result<(Term, Matches)> {
        let Some(term) = term.inflected() else { return Ok((term.clone(), matches.clone())) };
        let widened = self.repeat_until_masked(&term, || {
            let mut widened = matches.clone();
            self.add_prose_matches(&mut widened, &term, false, VARIANT_FACTOR)?;
            Ok(widened)
        })?;
        Ok((term, widened))
    }

    /// Returns the top-level sessions whose prose matches a query in FTS5's syntax. A session may come more than once.
    pub fn roots_with_prose(self, fts_query: &str) -> Result<impl Iterator<Item = Position>> {
        let postings = self.index.prose_postings(fts_query, false)?.into_iter();
        let postings = postings.filter(|posting| self.query.looks_in(posting.field));
        Ok(postings.filter_map(|posting| Some(self.catalog[self.catalog.position_of_row(posting.row)?].root)))
    }

    /// Adds the sessions whose project or branch has the term. With `is_fuzzy`, the term may also be an abbreviation of
    /// the title, the project or the branch, as in fzf.
    pub fn add_label_matches(self, matches: &mut Matches, term: &Term, is_fuzzy: bool) {
        // No label is this long, and nucleo's scores would overflow.
        const MAX_TERM_BYTES: usize = 1000;
        if !self.query.fields.is_empty() || term.text.len() > MAX_TERM_BYTES {
            return;
        }
        let mut scorer = LabelScorer::new(term, is_fuzzy);
        // Many sessions share one workspace, so each is scored once.
        let mut workspace_scores = HashMap::<*const Workspace, f32>::default();
        for (root, entry) in self.catalog.with_positions().filter(|(position, entry)| entry.root == *position) {
            let mut score = *workspace_scores.entry(Arc::as_ptr(&entry.workspace)).or_insert_with(|| {
                let branch = entry.workspace.branch.as_deref().unwrap_or_default();
                scorer.score_name(entry.project_name()).max(scorer.score_name(branch))
            });
            if is_fuzzy {
                score = score.max(scorer.score_abbreviation(entry.title()));
            }
            if score > 0.0 {
                let found = matches.record(root, score);
                found.in_label = true;
                found.is_certain = true;
            }
        }
    }

    /// With a mask, repeats a lookup until a few of the sessions that it returns are known to have the term outside
    /// their secrets. As a result, a term that occurs only in secrets looks like one that occurs nowhere.
    fn repeat_until_masked(self, term: &Term, look_up: impl Fn() -> Result<Matches>) -> Result<Matches> {
        const EXAMINED_PER_TERM: usize = 3;
        loop {
            let matches = look_up()?;
            let Some(mask) = self.mask else { return Ok(matches) };
            // The shortest sessions are the quickest to read.
            let mut roots: Vec<Position> =
                self.catalog.positions().filter(|root| matches.of(*root).is_some()).collect();
            roots.sort_by_key(|root| (self.catalog[*root].subagent_count, self.catalog[*root].turns));
            roots.truncate(EXAMINED_PER_TERM);
            if !mask.examine(&roots, std::slice::from_ref(term)) {
                return Ok(matches);
            }
        }
    }

    /// Adds the matches of one form of a term, with their scores multiplied by `factor`.
    fn add_text_matches(self, matches: &mut Matches, term: &Term, factor: f32) -> Result<()> {
        // Counting the occurrences of a stopword, or of every word with some prefix, is slow and says little.
        let with_relevance = !term.is_prefix() && !is_stopword(term);
        self.add_prose_matches(matches, term, with_relevance, factor)?;
        for words in term.spellings() {
            let postings = self.index.tool_postings(words, term.is_prefix())?;
            let postings = self.drop_secret_postings(term, Table::Tools, postings)?;
            self.add_postings(matches, Table::Tools, postings, words.len() == 1, factor);
        }
        Ok(())
    }

    fn add_prose_matches(self, matches: &mut Matches, term: &Term, with_relevance: bool, factor: f32) -> Result<()> {
        let postings = self.index.prose_postings(&term.fts_query(), with_relevance)?;
        let postings = self.drop_secret_postings(term, Table::Prose, postings)?;
        self.add_postings(matches, Table::Prose, postings, true, factor);
        Ok(())
    }

    /// With a mask, drops the postings of hidden sessions, and those that are known to lie inside a secret.
    fn drop_secret_postings(self, term: &Term, table: Table, postings: Vec<Posting>) -> Result<Vec<Posting>> {
        let Some(mask) = self.mask else { return Ok(postings) };
        let suspects = mask.suspects(term);
        let mut kept = Vec::with_capacity(postings.len());
        for posting in postings {
            let Some(position) = self.catalog.position_of_row(posting.row) else { continue };
            let entry = &self.catalog[position];
            if !suspects.contains(&entry.root) || mask.is_outside_secrets(term, entry, table, posting.field)? {
                kept.push(posting);
            }
        }
        Ok(kept)
    }

    fn add_postings(self, matches: &mut Matches, table: Table, postings: Vec<Posting>, is_certain: bool, factor: f32) {
        let best_relevance = postings.iter().map(|posting| posting.relevance).fold(f64::MIN_POSITIVE, f64::max);
        for posting in postings.into_iter().filter(|posting| self.query.looks_in(posting.field)) {
            let Some(position) = self.catalog.position_of_row(posting.row) else { continue };
            let entry = &self.catalog[position];
            // If the transcript is here, the excerpts in its record only repeat it.
            if posting.row != entry.row && posting.field != Field::Summary {
                continue;
            }
            let score = score::of_posting(posting.field, entry, posting.relevance / best_relevance);
            let found = matches.record(entry.root, score * factor);
            found.in_prose |= table == Table::Prose;
            found.is_certain |= is_certain;
            let fields = &mut matches.fields[position];
            fields.insert(table, posting.field);
            fields.is_certain |= is_certain;
        }
    }
}

/// How many of the terms a session must have.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Quorum {
    #[default]
    All,
    /// The session must have half of the terms by weight, or a third if it has most of them by number.
    Half,
}

/// The terms that are being searched for, each with its matches. The lists are parallel, and a [`TermSet`] holds
/// positions in them.
#[derive(Default)]
pub struct ResolvedTerms {
    pub terms: Vec<Term>,
    pub matches: Vec<Matches>,
    /// A term weighs more the fewer sessions have it.
    pub weights: Vec<f32>,
    quorum: Quorum,
    /// Prefilters are compiled on first use: one for each term, and one for any of them.
    term_prefilters: Vec<OnceLock<Prefilter>>,
    any_prefilter: OnceLock<Prefilter>,
}

impl ResolvedTerms {
    pub fn new(quorum: Quorum) -> Self {
        Self { quorum, ..Self::default() }
    }

    pub fn push(&mut self, term: Term, matches: Matches) {
        self.weights.push(score::term_weight(&term, &matches));
        self.terms.push(term);
        self.matches.push(matches);
        self.term_prefilters.push(OnceLock::new());
    }

    /// Returns a prefilter that passes text with any of the `wanted` terms.
    pub fn prefilter(&self, wanted: TermSet) -> &Prefilter {
        match wanted.only() {
            Some(term) => self.term_prefilters[term].get_or_init(|| Prefilter::new([&self.terms[term]])),
            None => self.any_prefilter.get_or_init(|| Prefilter::new(&self.terms)),
        }
    }

    /// Returns the terms that this session has, as far as the index can tell.
    pub fn matched_terms(&self, root: Position) -> TermSet {
        self.terms_where(root, |_| true)
    }

    /// Returns the terms whose match in this session passes the test.
    pub fn terms_where(&self, root: Position, test: impl Fn(&TermMatch) -> bool) -> TermSet {
        let passing = self.matches.iter().enumerate().filter(|(_, matches)| matches.of(root).is_some_and(&test));
        passing.map(|(term, _)| term).collect()
    }

    /// Whether this session has every term, as far as the index can tell.
    pub fn matches_all(&self, root: Position) -> bool {
        self.is_complete(self.matched_terms(root))
    }

    pub fn is_complete(&self, terms: TermSet) -> bool {
        terms.len() == self.terms.len()
    }

    /// Returns the fraction of the total weight that these terms carry.
    pub fn coverage(&self, terms: TermSet) -> f32 {
        if self.is_complete(terms) {
            return 1.0;
        }
        let carried = self.weights.iter().enumerate().filter(|(term, _)| terms.contains(*term));
        carried.map(|(_, weight)| weight).sum::<f32>() / self.weights.iter().sum::<f32>()
    }

    /// Whether a session with these terms is a match.
    pub fn meets_quorum(&self, terms: TermSet) -> bool {
        match self.quorum {
            Quorum::All => self.is_complete(terms),
            Quorum::Half => {
                let has_most_terms = terms.len() * 2 > self.terms.len();
                // The threshold is just under a half, to allow for rounding.
                self.coverage(terms) >= if has_most_terms { 1.0 / 3.0 } else { 0.499 }
            }
        }
    }
}
