//! Which sessions have a term, where, and what that is worth.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use nucleo_matcher::pattern::{Atom, AtomKind, CaseMatching, Normalization};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use super::mask::SecretMask;
use super::{Query, Term, relax};
use crate::index::{Catalog, Entry, Field, Index, Posting, Table, Workspace};

/// What speaks for a top-level session and its sub-agents, for one term.
#[derive(Debug, Default, Clone, Copy)]
pub struct TermMatch {
    /// Zero if they do not have the term.
    pub worth: f32,
    /// It is in a title or in the text of a turn.
    pub said: bool,
    /// The title, project or branch matches, if only loosely.
    pub by_label: bool,
    /// Tool text has no positions, so of a phrase it can only say that the words are there.
    pub certain: bool,
}

/// Where one session or one sub-agent has a term.
#[derive(Debug, Default, Clone, Copy)]
pub struct Sighting {
    /// For each table, a bit for each place.
    places: [u8; 2],
    pub certain: bool,
}

impl Sighting {
    pub fn is_in(self, table: Table, place: Field) -> bool {
        self.places[table as usize] & (1 << place as u8) != 0
    }
}

/// All that is known of one term. A common word is in most sessions, so this is a flat list by catalog position.
#[derive(Debug, Clone)]
pub struct Matches {
    known: Vec<(TermMatch, Sighting)>,
    /// How many top-level sessions have the term, and among how many.
    pub count: usize,
    pub among: usize,
}

/// Frequency adds less than 1, so it orders sessions within a kind of text and never across kinds.
fn worth_of(place: Field, entry: &Entry) -> f32 {
    match place {
        // What a sub-agent was told, a model wrote.
        _ if entry.is_subagent() && place <= Field::Reply => 2.0,
        Field::Title if !entry.is_named => 5.5,
        Field::Title | Field::Summary => 6.5,
        Field::Prompt => 4.5,
        Field::Reply => 3.0,
        // A file that a call names was worked on, while one in an output may only have been listed.
        Field::Input => 1.4,
        Field::Output => 1.0,
    }
}

const WORTH_OF_PROJECT: f32 = 4.0;
const WORTH_OF_LOOSE_LABEL: f32 = 0.8;
/// What is left of a match's worth when the word only starts like the term, or is another form of it.
const SHARE_OF_VARIANT: f32 = 0.65;

/// Asks the index about the terms of one query.
#[derive(Clone, Copy)]
pub struct Lookup<'a> {
    pub index: &'a Index,
    pub catalog: &'a Catalog,
    pub query: &'a Query,
    /// How many top-level sessions the catalog has.
    pub sessions: usize,
    /// For a search for a model.
    pub mask: Option<&'a SecretMask<'a>>,
}

impl Lookup<'_> {
    pub fn matches(self, term: &Term) -> Result<Matches> {
        self.masked(term, || self.look_up(term))
    }

    /// Repeats a lookup until a few of the sessions that it names are known to have the term outside their secrets.
    /// A term that occurs only in secrets so comes out like one that occurs nowhere.
    fn masked(self, term: &Term, look_up: impl Fn() -> Result<Matches>) -> Result<Matches> {
        const EXAMINED_PER_TERM: usize = 3;
        loop {
            let matches = look_up()?;
            let Some(mask) = self.mask else { return Ok(matches) };
            // The shortest sessions are the quickest to read.
            let mut roots: Vec<usize> = (0..self.catalog.len()).filter(|root| matches.of(*root).is_some()).collect();
            roots.sort_by_key(|root| (self.catalog[*root].subagent_count, self.catalog[*root].turns));
            roots.truncate(EXAMINED_PER_TERM);
            if !mask.examine(&roots, std::slice::from_ref(term)) {
                return Ok(matches);
            }
        }
    }

    fn look_up(self, term: &Term) -> Result<Matches> {
        let mut matches =
            Matches { known: vec![Default::default(); self.catalog.len()], count: 0, among: self.sessions };
        let forms = [Some((term.exact(), 1.0)), term.is_prefix().then(|| (term.clone(), SHARE_OF_VARIANT))];
        for (form, share) in forms.into_iter().flatten() {
            // Counting the uses of a filler, or of every word that starts with two letters, is slow and says little.
            let counted = !form.is_prefix() && !relax::is_stopword(&form);
            let postings =
                self.outside_secrets(&form, Table::Prose, self.index.prose_postings(&form.in_order(), counted)?)?;
            self.add(&mut matches, Table::Prose, postings, true, share);
            for words in form.spellings() {
                let postings = self.index.tool_postings(words, form.is_prefix())?;
                let postings = self.outside_secrets(&form, Table::Tools, postings)?;
                self.add(&mut matches, Table::Tools, postings, words.len() == 1, share);
            }
        }
        Ok(matches)
    }

    /// Widens a term and its matches to the other forms of its word. Tool text is pasted, not retold, so it is left out.
    pub fn inflected(self, term: &Term, matches: &Matches) -> Result<(Term, Matches)> {
        let Some(term) = term.inflected() else { return Ok((term.clone(), matches.clone())) };
        let widened = self.masked(&term, || {
            let mut widened = matches.clone();
            let postings =
                self.outside_secrets(&term, Table::Prose, self.index.prose_postings(&term.in_order(), false)?)?;
            self.add(&mut widened, Table::Prose, postings, true, SHARE_OF_VARIANT);
            Ok(widened)
        })?;
        Ok((term, widened))
    }

    /// For a model, leaves out the postings of hidden sessions, and those that are known to lie inside a secret.
    fn outside_secrets(self, term: &Term, table: Table, postings: Vec<Posting>) -> Result<Vec<Posting>> {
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

    /// The top-level sessions whose title or turns match a query in FTS5's syntax, some of them more than once.
    pub fn saying(self, question: &str) -> Result<impl Iterator<Item = usize>> {
        let postings = self.index.prose_postings(question, false)?.into_iter();
        let postings = postings.filter(|posting| self.query.looks_in(posting.field));
        Ok(postings.filter_map(|posting| Some(self.catalog[self.catalog.position_of_row(posting.row)?].root)))
    }

    fn add(self, matches: &mut Matches, table: Table, postings: Vec<Posting>, certain: bool, share: f32) {
        let best = postings.iter().map(|posting| posting.relevance).fold(f64::MIN_POSITIVE, f64::max);
        for posting in postings.into_iter().filter(|posting| self.query.looks_in(posting.field)) {
            let Some(at) = self.catalog.position_of_row(posting.row) else { continue };
            let (entry, place) = (&self.catalog[at], posting.field);
            // A record's excerpts only repeat a transcript that is here.
            if posting.row != entry.row && place != Field::Summary {
                continue;
            }
            // In coarse steps, so that recency decides between sessions that are much alike.
            let frequency = if place == Field::Title { 0.0 } else { (posting.relevance / best * 4.0).ceil() / 4.5 };
            let evidence = matches.raise(entry.root, (worth_of(place, entry) + frequency as f32) * share);
            evidence.said |= table == Table::Prose;
            evidence.certain |= certain;
            let (_, sighting) = &mut matches.known[at];
            sighting.places[table as usize] |= 1 << place as u8;
            sighting.certain |= certain;
        }
    }

    /// Adds the sessions whose project or branch has the term. With `abbreviated`, it is also matched loosely against
    /// title, project and branch, as in fzf.
    pub fn add_labels(self, matches: &mut Matches, term: &Term, abbreviated: bool) {
        // No label is that long, and nucleo's scores would overflow.
        if !self.query.places.is_empty() || term.text.len() > 1000 {
            return;
        }
        let atom = |kind| Atom::new(&term.text, CaseMatching::Ignore, Normalization::Smart, kind, false);
        let (exact, loose) = (atom(AtomKind::Substring), atom(AtomKind::Fuzzy));
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT), Vec::new());
        let mut score = |atom: &Atom, text: &str| {
            f32::from(atom.score(Utf32Str::new(text, &mut buffer), &mut matcher).unwrap_or(0))
        };
        // Scattered letters are in any long title. A useful match scores nearly as well as the term against itself.
        let perfect = score(&loose, &term.text).max(1.0);
        let mut worth_of = |text: &str, is_name: bool| {
            if is_name && score(&exact, text) >= 0.9 * perfect {
                return WORTH_OF_PROJECT;
            }
            let likeness = if abbreviated && term.word().is_some() { score(&loose, text) / perfect } else { 0.0 };
            if likeness >= 0.68 { WORTH_OF_LOOSE_LABEL * likeness.min(1.0) } else { 0.0 }
        };
        let mut workspaces = HashMap::<*const Workspace, f32>::default();
        for (at, entry) in self.catalog.iter().enumerate().filter(|(at, entry)| entry.root == *at) {
            let by_site = *workspaces.entry(Arc::as_ptr(&entry.workspace)).or_insert_with(|| {
                worth_of(entry.project_name(), true)
                    .max(worth_of(entry.workspace.branch.as_deref().unwrap_or_default(), true))
            });
            let worth = if abbreviated { by_site.max(worth_of(entry.title(), false)) } else { by_site };
            if worth > 0.0 {
                let evidence = matches.raise(at, worth);
                (evidence.by_label, evidence.certain) = (true, true);
            }
        }
    }
}

impl Matches {
    pub fn of(&self, root: usize) -> Option<&TermMatch> {
        Some(&self.known[root].0).filter(|evidence| evidence.worth > 0.0)
    }

    pub fn sighting(&self, entry: usize) -> Sighting {
        self.known[entry].1
    }

    pub fn any(&self, test: impl Fn(&TermMatch) -> bool) -> bool {
        self.known.iter().any(|(evidence, _)| test(evidence))
    }

    fn raise(&mut self, root: usize, worth: f32) -> &mut TermMatch {
        let (evidence, _) = &mut self.known[root];
        self.count += usize::from(evidence.worth == 0.0);
        evidence.worth = evidence.worth.max(worth);
        evidence
    }
}
