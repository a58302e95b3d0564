//! Retrieval: asking the index which sessions have a term, and where.
//!
//! A [`Retriever`] turns one term into its [`Matches`]. [`ResolvedTerms`] holds several terms with their matches.

use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::labels::LabelScorer;
use super::query::term::Form;
use super::secret_mask::SecretMask;
use super::snippets::SnippetSearch;
use super::term_set::TermSet;
use super::weights::WEIGHTS;
use super::{Corpus, Prefilter, Query, Term};
use crate::index::{Catalog, Field, Index, Position, Posting, RowId, Table, Workspace};

/// The top-level sessions that have a term, in themselves or in a sub-agent.
pub type Matches = HashMap<Position, TermMatch>;

/// How one term matches one top-level session. Each weight is zero if the term is not there.
#[derive(Debug, Default)]
pub struct TermMatch {
    /// The passages that have the term, in order, each with the weight of its best match.
    pub passages: Vec<(PassageId, f32)>,
    pub title: f32,
    /// The weight of the best match in tool text.
    pub tools: f32,
    /// The weight of a match in a *label*: the name of the project or the branch, or as an abbreviation, the title.
    pub label: f32,
    pub places: Vec<Place>,
}

impl TermMatch {
    /// Whether the match needs no verification.
    pub fn is_certain(&self) -> bool {
        self.label > 0.0 || self.places.iter().any(|place| place.is_certain)
    }

    pub fn is_in_prose(&self) -> bool {
        self.title > 0.0 || !self.passages.is_empty()
    }
}

/// Identifies a passage of a session, a sub-agent or a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PassageId {
    pub row: RowId,
    pub number: u32,
}

/// A field of a session, a sub-agent or a record that has a term.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub position: Position,
    pub row: RowId,
    pub table: Table,
    pub field: Field,
    /// If this is false, the term has several words, and the index only knows that they all occur.
    pub is_certain: bool,
}

impl Place {
    /// Whether the term may really be here, as far as the index can tell without reading any text.
    pub fn may_have(&self, index: &Index, term: &Term) -> Result<bool> {
        Ok(self.is_certain || index.may_have_phrase(self.row, self.table, &term.adjacent_words())?)
    }
}

/// Looks up the terms of one query in the index.
#[derive(Clone, Copy)]
pub struct Retriever<'a> {
    pub corpus: &'a dyn Corpus,
    pub catalog: &'a Catalog,
    pub query: &'a Query,
    /// The mask is present if the results go to a model.
    pub mask: Option<&'a SecretMask<'a>>,
}

impl Retriever<'_> {
    /// Returns the matches of a term in prose and in tool text. There are none unless one of them may be real.
    ///
    /// With a mask, the lookup is repeated until a few of its sessions are known to have the term outside their
    /// secrets. As a result, a term that occurs only in secrets looks like one that occurs nowhere.
    pub fn text_matches(self, term: &Term) -> Result<Matches> {
        const EXAMINED_PER_TERM: usize = 3;
        loop {
            let matches = self.look_up(term, &Table::ALL)?;
            let likely =
                self.likely_sessions(term, &matches, if self.mask.is_some() { EXAMINED_PER_TERM } else { 1 })?;
            if likely.is_empty() {
                return Ok(Matches::default());
            }
            if !self.mask.is_some_and(|mask| mask.examine(&likely, std::slice::from_ref(term))) {
                return Ok(matches);
            }
        }
    }

    /// Returns up to `count` sessions that may really have the term. They are short ones, which are quick to read.
    fn likely_sessions(self, term: &Term, matches: &Matches, count: usize) -> Result<Vec<Position>> {
        let mut roots: Vec<Position> = matches.keys().copied().collect();
        roots.sort_by_cached_key(|root| (self.catalog[*root].subagent_count, self.catalog[*root].turns, *root));
        // A keyword that is nowhere gets corrected, so there the filter's word is not enough. It cannot tell much about
        // `a.md`.
        let must_read = !term.quoted && !self.query.is_sentence && !matches.values().any(TermMatch::is_certain);
        let prefilter = must_read.then(|| Prefilter::new([term]));
        let mut likely = Vec::new();
        for root in roots {
            for place in &matches[&root].places {
                if place.may_have(self.corpus.index(), term)?
                    && prefilter.as_ref().map_or(Ok(true), |prefilter| self.has_term(place, term, prefilter))?
                {
                    likely.push(root);
                    break;
                }
            }
            if likely.len() == count {
                break;
            }
        }
        Ok(likely)
    }

    /// Whether a place really has a term. A title is not read, and is taken to have it.
    fn has_term(self, place: &Place, term: &Term, prefilter: &Prefilter) -> Result<bool> {
        let search = SnippetSearch {
            redaction: self.mask.map(|mask| mask.redaction),
            prefilter: Some(prefilter),
            ..SnippetSearch::for_term(self.corpus, &self.catalog[place.position], term, &place.field)
        };
        Ok(place.field == Field::Title || !search.in_table(place.table)?.is_empty())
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
                matches.entry(root).or_default().label = score;
            }
        }
    }

    /// Returns the sessions that have the words of a term in these tables.
    pub fn look_up(self, term: &Term, tables: &[Table]) -> Result<Matches> {
        let mut matches = Matches::default();
        let suspects = self.mask.map(|mask| mask.suspects(term)).unwrap_or_default();
        for &table in tables {
            for (spelling, words) in term.spellings().enumerate() {
                let spelling_weight = if spelling == 0 { 1.0 } else { WEIGHTS.split_identifier };
                for (posting, form) in self.postings(term, words, table)? {
                    let Some(position) = self.catalog.position_of_row(posting.row) else { continue };
                    let entry = &self.catalog[position];
                    if posting.field == Field::Title && entry.given_title().is_some() {
                        continue;
                    }
                    // If the transcript is here, the excerpts in its record only repeat it.
                    let is_edited_title = posting.field == Field::Title && entry.has_edited_title();
                    if posting.row != entry.row && posting.field != Field::Summary && !is_edited_title {
                        continue;
                    }
                    if let Some(mask) = self.mask
                        && suspects.contains(&entry.root)
                        && !mask.is_outside_secrets(term, form, entry, table, posting.field)?
                    {
                        continue;
                    }
                    let Posting { row, field, passage } = posting;
                    let weight = WEIGHTS.of_match(table, field, form, entry) * spelling_weight;
                    let found = matches.entry(entry.root).or_default();
                    match (table, field) {
                        (Table::Tools, _) => found.tools = found.tools.max(weight),
                        (Table::Prose, Field::Title) => found.title = found.title.max(weight),
                        (Table::Prose, _) => found.passages.push((PassageId { row, number: passage }, weight)),
                    }
                    let place = Place { position, row, table, field, is_certain: words.len() == 1 };
                    if !found.places.iter().rev().take(Field::ALL.len()).any(|known| *known == place) {
                        found.places.push(place);
                    }
                }
            }
        }
        self.add_given_titles(&mut matches, term);
        for found in matches.values_mut() {
            found.passages.sort_by_key(|(passage, weight)| (*passage, Reverse(weight.to_bits())));
            found.passages.dedup_by_key(|(passage, _)| *passage);
            found.places.sort_unstable();
            found.places.dedup();
        }
        Ok(matches)
    }

    /// Returns the texts that have the last of these words in some form, and the others near it.
    fn postings(self, term: &Term, words: &[String], table: Table) -> Result<Vec<(Posting, Form)>> {
        /// The longest words are the rarest, and the filter of word pairs stands in for the rest.
        const MAX_OTHER_WORDS: usize = 4;
        let mut postings = Vec::new();
        let Some((last, others)) = words.split_last() else { return Ok(postings) };
        self.corpus.index().for_each_word(table, term.shared_start(last), term.has_other_forms(), |word, found| {
            // Users paste tool text, and do not paraphrase it.
            if (table == Table::Prose || word.starts_with(last))
                && let Some(form) = term.form_of(last, word)
            {
                let found = found.filter(|posting| self.query.looks_in(posting.field));
                postings.extend(found.map(|posting| (posting, form)));
            }
        })?;
        let mut others: Vec<&String> = others.iter().collect();
        others.sort_by_key(|word| Reverse(word.len()));
        // A turn is cut into passages at spaces, so words with a space between them may be in different ones.
        let reach = if term.text.contains(char::is_whitespace) { 2 } else { 0 };
        for word in others.into_iter().take(MAX_OTHER_WORDS) {
            if postings.is_empty() {
                break;
            }
            let mut texts = HashSet::default();
            self.corpus.index().for_each_word(table, word, false, |_, found| texts.extend(found))?;
            postings.retain(|(posting, _)| {
                let mut near = posting.passage.saturating_sub(reach)..=posting.passage;
                near.any(|passage| texts.contains(&Posting { passage, ..*posting }))
            });
        }
        Ok(postings)
    }
}

/// Some terms, each with its matches. The lists are parallel, and a [`TermSet`] holds positions in them.
#[derive(Default)]
pub struct ResolvedTerms {
    pub terms: Vec<Term>,
    pub matches: Vec<Matches>,
    /// Prefilters are compiled on first use: one for each term, and one for any of them.
    term_prefilters: Vec<OnceLock<Prefilter>>,
    any_prefilter: OnceLock<Prefilter>,
}

impl ResolvedTerms {
    pub fn push(&mut self, term: Term, matches: Matches) {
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

    /// Returns the terms that this session has, as far as the index can tell, each by its position and with its match.
    pub fn matches_in(&self, root: Position) -> impl Iterator<Item = (usize, &TermMatch)> {
        self.matches.iter().enumerate().filter_map(move |(term, matches)| Some((term, matches.get(&root)?)))
    }

    /// Returns the terms that this session has, as far as the index can tell.
    pub fn matched_terms(&self, root: Position) -> TermSet {
        self.terms_where(root, |_| true)
    }

    /// Returns the terms whose match in this session passes the test.
    pub fn terms_where(&self, root: Position, test: impl Fn(&TermMatch) -> bool) -> TermSet {
        self.matches_in(root).filter(|(_, found)| test(found)).map(|(term, _)| term).collect()
    }

    /// Returns the terms that are not in the set.
    pub fn missing_from(&self, terms: TermSet) -> impl Iterator<Item = &Term> {
        self.terms.iter().enumerate().filter(move |(number, _)| !terms.contains(*number)).map(|(_, term)| term)
    }
}
