//! Weighing the evidence for several terms into one score.

use anyhow::Result;

use super::evidence::Lookup;
use super::relax;
use super::sought::ResolvedTerms;
use crate::index::Catalog;

/// Each pair costs a query, and the start of a long text tells enough.
const MAX_PAIRS: usize = 8;
/// What two neighboring terms are worth on top, for being said close together.
const WORTH_OF_PAIR: f32 = 4.0;

pub struct Scorer<'a> {
    catalog: &'a Catalog,
    sought: &'a ResolvedTerms,
    /// For each top-level session, a bit for each of the `pairs` that it says close together.
    together: Vec<u8>,
    pairs: Vec<[usize; 2]>,
}

impl<'a> Scorer<'a> {
    pub fn new(lookup: Lookup<'a>, sought: &'a ResolvedTerms) -> Result<Self> {
        let catalog = lookup.catalog;
        let (terms, mut together) = (&sought.terms, vec![0; catalog.len()]);
        let mut said: Vec<usize> = (0..terms.len()).filter(|at| sought.matches[*at].any(|it| it.said)).collect();
        if said.iter().filter(|at| !relax::is_stopword(&terms[**at])).count() > 1 {
            said.retain(|at| !relax::is_stopword(&terms[*at]));
        }
        let pairs: Vec<_> = said.windows(2).map(|pair| [pair[0], pair[1]]).take(MAX_PAIRS).collect();
        for (number, pair) in pairs.iter().enumerate() {
            let [first, second] = pair.map(|at| terms[at].broadest_phrase());
            lookup.saying(&format!("NEAR({first} {second}, 5)"))?.for_each(|root| together[root] |= 1 << number);
        }
        Ok(Self { catalog, sought, together, pairs })
    }

    pub fn score(&self, root: usize) -> f32 {
        let ResolvedTerms { matches, weights, .. } = self.sought;
        let worths = matches.iter().zip(weights).filter_map(|(having, weight)| Some(having.of(root)?.worth * weight));
        let near = self.pairs.iter().enumerate().filter(|(number, _)| self.together[root] & (1 << number) != 0);
        let near: f32 = near.map(|(_, [first, second])| weights[*first] + weights[*second]).sum();
        // A long session has many words by chance, but seldom side by side.
        let length = if matches.len() > 2 { length(self.catalog[root].turns) } else { 1.0 };
        (worths.sum::<f32>() / length + near * WORTH_OF_PAIR / 2.0) * self.sought.share(self.sought.had(root))
    }
}

/// Grows in coarse steps, so that recency decides between sessions that are much alike.
fn length(turns: usize) -> f32 {
    1.0 + 0.15 * (turns / 8).max(1).ilog2() as f32
}
