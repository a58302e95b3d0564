//! Keeping a search for a model from matching inside secrets.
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

use super::Term;
use super::hits::{self, SnippetSearch};
use super::term::{Folded, Prefilter};
use super::{Corpus, Redaction};
use crate::index::{Catalog, Entry, Field, RowId, Table};

pub struct SecretMask<'a> {
    corpus: &'a dyn Corpus,
    catalog: &'a Catalog,
    pub redaction: &'a dyn Redaction,
    /// The top-level sessions that have a term inside a secret, each with that term's key.
    suspects: Mutex<HashSet<(usize, String)>>,
    /// Whether a term is in the redacted text at a place of a session, by the session's row and the term's query.
    verified: Mutex<HashMap<(RowId, Table, Field, String), bool>>,
}

impl<'a> SecretMask<'a> {
    pub fn new(corpus: &'a dyn Corpus, catalog: &'a Catalog, redaction: &'a dyn Redaction) -> Self {
        Self { corpus, catalog, redaction, suspects: Mutex::default(), verified: Mutex::default() }
    }

    /// Looks for the terms in the secrets of these top-level sessions. Returns whether that found anything new, in
    /// which case the terms have to be looked up again.
    pub fn examine(&self, roots: &[usize], terms: &[Term]) -> bool {
        let suspects_in = |&root: &usize| {
            let removed = self.redaction.removed_text(&self.catalog[root]).as_deref().map(Folded::new);
            let suspects = terms.iter().filter(|term| removed.as_ref().is_none_or(|removed| overlaps(term, removed)));
            suspects.map(|term| (root, term.exact().key())).collect::<Vec<_>>()
        };
        let found: Vec<(usize, String)> = roots.par_iter().flat_map_iter(suspects_in).collect();
        let mut suspects = self.suspects.lock().unwrap_or_else(PoisonError::into_inner);
        let known = suspects.len();
        suspects.extend(found);
        suspects.len() > known
    }

    /// The top-level sessions in which the postings of this term have to be [verified](Self::is_outside_secrets).
    pub fn suspects(&self, term: &Term) -> HashSet<usize> {
        let key = term.exact().key();
        let suspects = self.suspects.lock().unwrap_or_else(PoisonError::into_inner);
        suspects.iter().filter(|(_, suspect)| *suspect == key).map(|(root, _)| *root).collect()
    }

    /// Whether the redacted text at this place has the term.
    pub fn is_outside_secrets(&self, term: &Term, entry: &Entry, table: Table, place: Field) -> Result<bool> {
        let verified = || self.verified.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (entry.row, table, place, term.in_order());
        if let Some(&is_outside) = verified().get(&key) {
            return Ok(is_outside);
        }
        let terms = std::slice::from_ref(term);
        let prefilter = Prefilter::new(terms);
        let corpus = self.corpus;
        let hunt = SnippetSearch {
            corpus,
            redaction: Some(self.redaction),
            entry,
            terms,
            wanted: 1,
            places: &[place],
            prefilter: Some(&prefilter),
        };
        let is_outside = match table {
            Table::Prose if place == Field::Title => {
                hits::in_title(&self.redaction.redact_title(entry), terms).is_some()
            }
            Table::Prose => !hunt.in_prose()?.is_empty(),
            Table::Tools => !hunt.in_tools()?.is_empty(),
        };
        verified().insert(key, is_outside);
        Ok(is_outside)
    }
}

/// A phrase may start outside a secret and end inside it, so each of its words counts.
fn overlaps(term: &Term, removed: &Folded) -> bool {
    let mut forms = vec![term.clone()];
    forms.extend(term.inflected());
    forms.extend(term.pieces());
    forms.iter().any(|form| form.find(removed).next().is_some())
}
