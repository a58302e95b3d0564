//! Looking in the best candidates for the query exactly as it was typed. The index cannot answer that, since it has
//! neither the order of the words in tool text nor the `++` of `c++`.

use anyhow::Result;
use rayon::prelude::*;

use super::plan::Plan;
use super::snippets::{Hit, SnippetSearch};
use super::term_set::TermSet;
use super::{Prefilter, Term};
use crate::index::{Field, Position, Table};

/// Returns the candidates whose tool output has the whole query as a phrase, such as a pasted error, each with the hit.
pub fn in_tool_output(plan: &Plan, phrase: &Term, candidates: &[Position]) -> Result<Vec<(Position, Hit)>> {
    // Reading transcripts is slow, so this is done only if few of them, and short ones, can have the phrase.
    const MAX_SESSIONS: usize = 8;
    const MAX_CALLS: usize = 1000;
    let has_all_words = |root: &Position| {
        plan.included.matches.iter().all(|matches| matches.fields(*root).contains(Table::Tools, Field::Output))
    };
    let roots: Vec<Position> = candidates.iter().copied().filter(has_all_words).take(MAX_SESSIONS + 1).collect();
    let calls: usize = roots.iter().map(|root| plan.catalog[*root].stats().calls).sum();
    if !(1..=MAX_SESSIONS).contains(&roots.len()) || calls > MAX_CALLS {
        return Ok(Vec::new());
    }
    let prefilter = Prefilter::new([phrase]);
    let find_in = |root: Position| -> Result<Option<(Position, Hit)>> {
        let search = SnippetSearch {
            corpus: plan.corpus,
            entry: &plan.catalog[root],
            terms: std::slice::from_ref(phrase),
            wanted: TermSet::single(0),
            fields: &[Field::Output],
            redaction: plan.redaction(),
            prefilter: Some(&prefilter),
        };
        let own_hit = search.in_tools()?.into_iter().find(|hit| !hit.inherited);
        // A hit for the phrase is one for each of the query's terms.
        Ok(own_hit.map(|hit| (root, Hit { terms: plan.included.matched_terms(root), ..hit })))
    };
    roots.into_par_iter().filter_map(|root| find_in(root).transpose()).collect()
}

/// If the query has names that end in symbols, such as `c++` and `f#`, returns the candidates whose prose has all of
/// them with their symbols.
pub fn with_symbols(plan: &Plan, candidates: &[Position]) -> Result<Vec<Position>> {
    const MAX_SESSIONS: usize = 100;
    let names = plan.included.terms.iter().filter(|term| term.text.ends_with("++") || term.text.ends_with('#'));
    let names: Vec<[String; 2]> = names.map(|term| [term.text.to_lowercase(), term.text.to_uppercase()]).collect();
    let mut found = Vec::new();
    if names.is_empty() {
        return Ok(found);
    }
    for &root in candidates.iter().take(MAX_SESSIONS) {
        let has_all = plan.corpus.index().passages(plan.catalog[root].row, |passages| {
            let occurs = |name: &String| passages.iter().any(|passage| passage.text.contains(name));
            names.iter().all(|cases| cases.iter().any(occurs))
        })?;
        if has_all {
            found.push(root);
        }
    }
    Ok(found)
}
