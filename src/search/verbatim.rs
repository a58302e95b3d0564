//! Looking in the best candidates for the query just as it was typed, where the index cannot tell: it has neither
//! the order of the words in tool text nor the `++` of `c++`.

use anyhow::Result;
use rayon::prelude::*;

use super::Corpus;
use super::Redaction;
use super::Term;
use super::hits::{Hit, SnippetSearch};
use super::sought::ResolvedTerms;
use super::term::Prefilter;
use crate::index::{Catalog, Field, Table};

/// The top-level sessions whose tool output has a whole query as a phrase, such as a pasted error, and where.
pub fn pasted(
    corpus: &dyn Corpus,
    catalog: &Catalog,
    phrase: &Term,
    sought: &ResolvedTerms,
    candidates: &[usize],
    redaction: Option<&dyn Redaction>,
) -> Result<Vec<(usize, Hit)>> {
    /// Reading the agents' files is slow, so it is done only where a little of it settles the matter.
    const MAX_SESSIONS: usize = 8;
    const MAX_CALLS: usize = 1000;
    let in_output =
        |root: &usize| sought.matches.iter().all(|it| it.sighting(*root).is_in(Table::Tools, Field::Output));
    let roots: Vec<usize> = candidates.iter().copied().filter(in_output).take(MAX_SESSIONS + 1).collect();
    let calls: usize = roots.iter().map(|root| catalog[*root].stats().calls).sum();
    if !(1..=MAX_SESSIONS).contains(&roots.len()) || calls > MAX_CALLS {
        return Ok(Vec::new());
    }
    let (terms, places, prefilter) = (std::slice::from_ref(phrase), &[Field::Output], Some(&Prefilter::new([phrase])));
    let look = |root: usize| -> Result<_> {
        let hits = SnippetSearch { corpus, entry: &catalog[root], terms, wanted: 1, places, redaction, prefilter }
            .in_tools()?;
        Ok(hits.into_iter().find(|hit| !hit.inherited).map(|hit| (root, Hit { terms: sought.had(root), ..hit })))
    };
    roots.into_par_iter().filter_map(|root| look(root).transpose()).collect()
}

/// The candidates whose turns have the names that end in signs, such as `c++` and `f#`, with those signs.
pub fn signed(
    corpus: &dyn Corpus,
    catalog: &Catalog,
    sought: &ResolvedTerms,
    candidates: &[usize],
) -> Result<Vec<usize>> {
    const MAX_SESSIONS: usize = 100;
    let names = sought.terms.iter().filter(|term| term.text.ends_with("++") || term.text.ends_with('#'));
    let names: Vec<[String; 2]> = names.map(|term| [term.text.to_lowercase(), term.text.to_uppercase()]).collect();
    let mut found = Vec::new();
    for &root in candidates.iter().take(if names.is_empty() { 0 } else { MAX_SESSIONS }) {
        let has_all = corpus.index().passages(catalog[root].row, |passages| {
            names.iter().all(|cases| passages.iter().any(|it| cases.iter().any(|name| it.text.contains(name))))
        })?;
        found.extend(has_all.then_some(root));
    }
    Ok(found)
}
