//! Keeping a search from matching inside secrets, when its results go to a model.
//!
//! The index has every word, those of secrets too. If a guess at the start of a key changed the results, their order or
//! a note about the query, a model could recover the key letter by letter. So such a search drops each posting whose
//! term is not in the redacted text as well.
//!
//! Reading every session that has a common word would take too long. The mask examines the sessions that decide the
//! answer: a few for each term, which tell whether the term occurs at all, and those that become results.

use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::query::matching::FoldedText;
use super::query::term::Form;
use super::snippets::{self, SnippetSearch};
use super::{Corpus, Prefilter, Redaction, Term};
use crate::index::{Catalog, Entry, Field, Position, RowId, Table};

pub struct SecretMask<'a> {
    corpus: &'a dyn Corpus,
    catalog: &'a Catalog,
    pub redaction: &'a dyn Redaction,
    /// The top-level sessions that have a term inside a secret, each with that term's key.
    suspects: Mutex<HashSet<(Position, String)>>,
    /// Whether each match that was verified is in the redacted text too.
    verified: Mutex<HashMap<MatchKey, bool>>,
}

/// Identifies a match of one term in one field of a session.
#[derive(PartialEq, Eq, Hash)]
struct MatchKey {
    row: RowId,
    table: Table,
    field: Field,
    term: String,
    is_exact: bool,
}

impl<'a> SecretMask<'a> {
    pub fn new(corpus: &'a dyn Corpus, catalog: &'a Catalog, redaction: &'a dyn Redaction) -> Self {
        Self { corpus, catalog, redaction, suspects: Mutex::default(), verified: Mutex::default() }
    }

    /// Looks for the terms in the secrets of these top-level sessions. Returns whether that found anything new, in
    /// which case the terms have to be looked up again.
    pub fn examine(&self, roots: &[Position], terms: &[Term]) -> bool {
        let suspects_in = |&root: &Position| {
            let removed = self.redaction.removed_text(&self.catalog[root]).as_deref().map(FoldedText::new);
            let suspects = terms.iter().filter(|term| removed.as_ref().is_none_or(|removed| overlaps(term, removed)));
            suspects.map(|term| (root, term.exact().key())).collect::<Vec<_>>()
        };
        let found: Vec<(Position, String)> = roots.par_iter().flat_map_iter(suspects_in).collect();
        let mut suspects = self.suspects.lock().unwrap_or_else(PoisonError::into_inner);
        let known = suspects.len();
        suspects.extend(found);
        suspects.len() > known
    }

    /// Returns the top-level sessions in which the postings of this term have to be
    /// [verified](Self::is_outside_secrets).
    pub fn suspects(&self, term: &Term) -> HashSet<Position> {
        let key = term.exact().key();
        let suspects = self.suspects.lock().unwrap_or_else(PoisonError::into_inner);
        suspects.iter().filter(|(_, suspect)| *suspect == key).map(|(root, _)| *root).collect()
    }

    /// Whether the redacted text of this field has the term. An exact match scores higher than another `form`, so it
    /// has to be outside the secrets itself.
    pub fn is_outside_secrets(
        &self,
        term: &Term,
        form: Form,
        entry: &Entry,
        table: Table,
        field: Field,
    ) -> Result<bool> {
        let verified = || self.verified.lock().unwrap_or_else(PoisonError::into_inner);
        let key = MatchKey { row: entry.row, table, field, term: term.key(), is_exact: form == Form::Exact };
        if let Some(&is_outside) = verified().get(&key) {
            return Ok(is_outside);
        }
        let terms = &[if form == Form::Exact { term.exact() } else { term.clone() }];
        let prefilter = Prefilter::new(terms);
        let search = SnippetSearch {
            redaction: Some(self.redaction),
            prefilter: Some(&prefilter),
            ..SnippetSearch::for_term(self.corpus, entry, &terms[0], &field)
        };
        let is_outside = match table {
            Table::Prose if field == Field::Title => {
                snippets::in_title(&self.redaction.redact_title(entry), terms).is_some()
            }
            _ => !search.in_table(table)?.is_empty(),
        };
        verified().insert(key, is_outside);
        Ok(is_outside)
    }
}

/// A phrase may start outside a secret and end inside it, so each of its words counts.
fn overlaps(term: &Term, removed: &FoldedText) -> bool {
    let mut forms = vec![term.clone()];
    forms.extend(term.split_words_and_parts());
    forms.iter().any(|form| form.find(removed).next().is_some())
}
