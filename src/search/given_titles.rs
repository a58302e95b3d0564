//! Matching a term against the titles that the user gave. Those are not in the index, and are few enough to read.

use std::slice;

use super::query::term::Form;
use super::retrieve::{Matches, Place, Retriever};
use super::weights::WEIGHTS;
use super::{Term, snippets};
use crate::index::{Field, Table};

impl Retriever<'_> {
    pub(super) fn add_given_titles(self, matches: &mut Matches, term: &Term) {
        if !self.query.looks_in(Field::Title) {
            return;
        }
        let has = |title: &str, term: &Term| snippets::in_title(title, slice::from_ref(term)).is_some();
        for (position, entry) in self.catalog.with_positions() {
            let Some(typed) = entry.given_title().filter(|title| has(title, term)) else { continue };
            let redacted = self.mask.map(|mask| mask.redaction.redact_title(entry));
            let title = redacted.as_deref().unwrap_or(typed);
            if !has(title, term) {
                continue;
            }
            let form = if has(title, &term.exact()) { Form::Exact } else { Form::Inflection };
            let found = matches.entry(entry.root).or_default();
            found.title = found.title.max(WEIGHTS.of_match(Table::Prose, Field::Title, form, entry));
            let row = entry.row;
            found.places.push(Place { position, row, table: Table::Prose, field: Field::Title, is_certain: true });
        }
    }
}
