//! Which sessions have a term, where, and what that is worth.

use anyhow::Result;
use foldhash::HashMap;
use nucleo_matcher::pattern::{Atom, AtomKind, CaseMatching, Normalization};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use super::{Query, Term};
use crate::index::{Catalog, Entry, Index, Place, Table};

/// A place in a session, or in one of its sub-agents, that has a term.
#[derive(Debug, Clone, Copy)]
pub struct Sighting {
    /// A position in the catalog.
    pub entry: usize,
    pub place: Place,
    pub table: Table,
    /// Tool text has no positions, so of a phrase it can only say that the words are there.
    pub certain: bool,
}

/// What speaks for one top-level session, for one term.
#[derive(Debug, Default, Clone)]
pub struct Evidence {
    pub worth: f64,
    pub sightings: Vec<Sighting>,
    /// The title, project or branch matches, if only loosely.
    pub by_label: bool,
}

impl Evidence {
    pub fn is_certain(&self) -> bool {
        self.by_label || self.sightings.iter().any(|sighting| sighting.certain)
    }
}

/// The evidence for a term, by the position of the top-level session.
pub type Matches = HashMap<usize, Evidence>;

/// Frequency adds less than 1, so it orders sessions within a kind of text and never across kinds.
fn worth_of(place: Place, entry: &Entry) -> f64 {
    match place {
        // What a sub-agent was told, a model wrote.
        _ if entry.about.is_subagent() && place <= Place::Reply => 2.0,
        Place::Title if entry.about.name.is_none() => 5.5,
        Place::Title | Place::Summary => 6.5,
        Place::Prompt => 4.5,
        Place::Reply => 3.0,
        Place::Input | Place::Output => 1.0,
    }
}

const WORTH_OF_PROJECT: f64 = 4.0;
const WORTH_OF_LOOSE_LABEL: f64 = 0.8;
/// What is left of a match's worth when the word only starts like the term.
const SHARE_OF_PREFIX: f64 = 0.65;

pub fn matches(index: &Index, catalog: &Catalog, query: &Query, term: &Term) -> Result<Matches> {
    let mut matches = Matches::default();
    let forms = [Some((term.exact(), 1.0)), term.is_prefix().then(|| (term.clone(), SHARE_OF_PREFIX))];
    for (form, share) in forms.into_iter().flatten() {
        // Counting the uses of every word that starts with two letters is slow, and says little.
        let mut answers = vec![(Table::Prose, index.postings(&form.in_order(), !form.is_prefix())?, true)];
        for words in form.spellings() {
            answers.push((Table::Tools, index.tool_postings(words, form.is_prefix())?, words.len() == 1));
        }
        for (table, postings, certain) in answers {
            let best = postings.iter().map(|posting| posting.relevance).fold(f64::MIN_POSITIVE, f64::max);
            for posting in postings.into_iter().filter(|posting| query.looks_in(posting.place)) {
                let Some(entry) = catalog.position_of_row(posting.row) else { continue };
                // A record's excerpts only repeat a transcript that is here.
                if posting.row != catalog[entry].row && posting.place != Place::Summary {
                    continue;
                }
                // In coarse steps, so that recency decides between sessions that are much alike.
                let frequency =
                    if posting.place == Place::Title { 0.0 } else { (posting.relevance / best * 4.0).ceil() / 4.5 };
                let evidence = matches.entry(catalog[entry].root).or_default();
                evidence.worth = evidence.worth.max((worth_of(posting.place, &catalog[entry]) + frequency) * share);
                evidence.sightings.push(Sighting { entry, place: posting.place, table, certain });
            }
        }
    }
    Ok(matches)
}

/// Adds the sessions whose project or branch has the term. A term that nobody ever said is taken for an
/// abbreviation, as in fzf, and matched loosely against title, project and branch.
pub fn add_labels(catalog: &Catalog, term: &Term, matches: &mut Matches) {
    let said = matches.values().flat_map(|evidence| &evidence.sightings).any(|it| it.table == Table::Prose);
    let atom = |kind| Atom::new(&term.text, CaseMatching::Ignore, Normalization::Smart, kind, false);
    let (exact, loose) = (atom(AtomKind::Substring), atom(AtomKind::Fuzzy));
    let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT), Vec::new());
    let mut score =
        |atom: &Atom, text: &str| f64::from(atom.score(Utf32Str::new(text, &mut buffer), &mut matcher).unwrap_or(0));
    // Scattered letters are in any long title. A useful match scores nearly as well as the term against itself.
    let perfect = score(&loose, &term.text).max(1.0);
    let mut exact_scores = HashMap::<&str, f64>::default();
    for (at, entry) in catalog.iter().enumerate().filter(|(at, entry)| entry.root == *at) {
        let labels = [entry.project_name(), entry.about.branch.as_deref().unwrap_or_default()];
        let named = labels
            .iter()
            .any(|label| *exact_scores.entry(label).or_insert_with(|| score(&exact, label)) >= 0.9 * perfect);
        let all = [labels[0], labels[1], &entry.title].into_iter().filter(|_| !said && term.word().is_some());
        let likeness = all.map(|label| score(&loose, label) / perfect).fold(0.0, f64::max).min(1.0);
        if named || likeness >= 0.68 {
            let evidence = matches.entry(at).or_default();
            evidence.worth = evidence.worth.max(if named { WORTH_OF_PROJECT } else { WORTH_OF_LOOSE_LABEL * likeness });
            evidence.by_label = true;
        }
    }
}

/// How much a term tells, from how few of the sessions have it.
pub fn rarity(sessions: usize, having: usize) -> f64 {
    let having = having.max(1) as f64;
    (1.0 + ((sessions as f64 - having).max(0.0) + 0.5) / (having + 0.5)).ln()
}

/// The top-level sessions in which the terms are said close together.
pub fn said_together(index: &Index, catalog: &Catalog, terms: &[&Term]) -> Result<foldhash::HashSet<usize>> {
    let phrases: Vec<String> = terms.iter().map(|term| term.phrase()).collect();
    let question = format!("NEAR({}, {})", phrases.join(" "), terms.len() + 6);
    let postings = if terms.len() > 1 { index.postings(&question, false)? } else { Vec::new() };
    Ok(postings.iter().filter_map(|posting| Some(catalog[catalog.position_of_row(posting.row)?].root)).collect())
}
