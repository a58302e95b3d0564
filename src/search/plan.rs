//! How a query is taken, as typed or bent step by step, and the candidates that this gives.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;

use super::Corpus;
use super::Redaction;
use super::evidence::{Lookup, Matches};
use super::mask::SecretMask;
use super::rank::Scorer;
use super::sought::{Need, ResolvedTerms};
use super::{Hit, Query, Term, relax, verbatim};
use crate::index::Catalog;

/// How far a query has had to bend.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd)]
enum Stage {
    AsTyped,
    /// Exclusions are taken as words, since `-rf` may be a flag that somebody remembers.
    Literal,
    Respelled,
    /// Fillers are dropped, words count in any form, and some may be missing.
    Partial,
    /// The same, with file names cut down to their stems.
    Stems,
}

pub struct Plan<'a> {
    pub corpus: &'a dyn Corpus,
    pub catalog: Arc<Catalog>,
    pub query: Query,
    /// For a search for a model.
    mask: Option<&'a SecretMask<'a>>,
    pub sought: ResolvedTerms,
    pub unwanted: ResolvedTerms,
    /// Still to be confirmed, the best first.
    pub candidates: VecDeque<usize>,
    /// Where candidates have the whole query in their tool output.
    pub pasted: Vec<(usize, Hit)>,
    /// How many top-level sessions there are.
    sessions: usize,
    stage: Stage,
    /// Whether partial matches are shown although some session has every word.
    outranked: bool,
    respellings: Vec<String>,
}

impl<'a> Plan<'a> {
    pub fn new(
        corpus: &'a dyn Corpus,
        catalog: Arc<Catalog>,
        query: Query,
        mask: Option<&'a SecretMask<'a>>,
    ) -> Result<Self> {
        let (sought, unwanted, candidates, pasted, outranked, respellings) = Default::default();
        let (sessions, stage) = (catalog.top_level().count(), Stage::AsTyped);
        let mut plan = Self {
            corpus,
            catalog,
            query,
            mask,
            sought,
            unwanted,
            candidates,
            pasted,
            sessions,
            stage,
            outranked,
            respellings,
        };
        plan.look_up_as_typed()?;
        plan.line_up()?;
        Ok(plan)
    }

    /// How the query has been bent.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        if !self.respellings.is_empty() {
            remarks.push(format!("searched for {}", self.respellings.join(", ")));
        }
        if self.stage == Stage::Literal {
            let words: Vec<String> = self.query.excluded.iter().map(|term| format!("-{}", term.text)).collect();
            remarks.push(format!("took {} as text to find, since excluding it leaves nothing", words.join(" ")));
        }
        if self.stage >= Stage::Partial {
            let words: Vec<&str> = self.sought.terms.iter().map(|term| term.text.as_str()).collect();
            let why = if self.outranked { "the best match lacks a word as typed" } else { "no session has every word" };
            remarks.push(format!("{why}; these are the closest to: {}", words.join(" ")));
        }
        remarks
    }

    pub fn redaction(&self) -> Option<&'a dyn Redaction> {
        self.mask.map(|mask| mask.redaction)
    }

    fn lookup(&self) -> Lookup<'_> {
        Lookup {
            index: self.corpus.index(),
            catalog: &self.catalog,
            query: &self.query,
            sessions: self.sessions,
            mask: self.mask,
        }
    }

    /// A word that nobody said, but a tool did, may also be an abbreviation. One that occurs nowhere is left to `relax`.
    fn matches(&self, term: &Term) -> Result<Matches> {
        let mut matches = self.lookup().matches(term)?;
        let abbreviated = matches.count > 0 && !matches.any(|evidence| evidence.said);
        self.lookup().add_labels(&mut matches, term, abbreviated);
        Ok(matches)
    }

    fn look_up_as_typed(&mut self) -> Result<()> {
        for term in &self.query.excluded {
            self.unwanted.push(term.clone(), self.lookup().matches(term)?);
        }
        self.sought = ResolvedTerms::default();
        self.look_up(self.query.terms.clone())
    }

    fn look_up(&mut self, terms: Vec<Term>) -> Result<()> {
        for term in terms.into_iter().take(Query::MAX_TERMS - self.sought.terms.len()) {
            let matches = self.matches(&term)?;
            self.sought.push(term, matches);
        }
        Ok(())
    }

    /// The sessions that pass the filters and have enough of the terms, the best first.
    fn rank(&self, sought: &ResolvedTerms) -> Result<Vec<usize>> {
        let (catalog, mut roots) = (&*self.catalog, Vec::new());
        for root in (0..catalog.len()).filter(|root| !self.query.wordless && sought.is_enough(sought.had(*root))) {
            let entry = &catalog[root];
            // A sub-agent whose parent is gone is found by its text, but never listed.
            if !(sought.terms.is_empty() && entry.is_subagent())
                // For a model, an excluded term is confirmed later, since it may be only in a secret.
                && (self.mask.is_some() || self.unwanted.bits(root, |evidence| evidence.certain) == 0)
                && self.query.filter.admits(self.corpus, catalog, entry)?
            {
                roots.push(root);
            }
        }
        if roots.len() > 1 && !sought.terms.is_empty() {
            let scales = Scorer::new(self.lookup(), sought)?;
            // Scores are positive, so their bits sort as they do. Among equals the catalog's order, recency, is kept.
            roots.sort_by_cached_key(|root| (catalog[*root].headless, Reverse(scales.score(*root).to_bits())));
        }
        Ok(roots)
    }

    /// Sets the candidates for the terms that are sought.
    fn line_up(&mut self) -> Result<()> {
        let (corpus, catalog, sought) = (self.corpus, &*self.catalog, &self.sought);
        let mut roots = self.rank(sought)?;
        let mut first = verbatim::signed(corpus, catalog, sought, &roots)?;
        self.pasted.clear();
        if let Some(phrase) = self.query.phrase.as_ref().filter(|_| self.stage == Stage::AsTyped && !roots.is_empty()) {
            first.extend(self.lookup().saying(&phrase.in_order())?.filter(|root| sought.is_all(sought.had(*root))));
            if first.is_empty() {
                self.pasted = verbatim::pasted(corpus, catalog, phrase, sought, &roots, self.redaction())?;
                first.extend(self.pasted.iter().map(|(root, _)| root));
            }
        }
        if !first.is_empty() {
            first.sort_unstable();
            roots.sort_by_cached_key(|root| (catalog[*root].headless, first.binary_search(root).is_err()));
        } else if let Some(&best) = roots.first()
            && let Some((loose, rivals)) = self.rivals(best)?
        {
            (self.stage, self.outranked, self.sought, roots) = (Stage::Partial, true, loose, rivals);
        }
        self.candidates = roots.into();
        Ok(())
    }

    /// A long session has all the words of almost any sentence somewhere. That must not hide the session that is
    /// about it, so the looser reading is taken if its best match is one that the strict reading would miss.
    fn rivals(&self, best: usize) -> Result<Option<(ResolvedTerms, Vec<usize>)>> {
        const SENTENCE: usize = 4;
        let (sought, is_sentence) = (&self.sought, self.sought.terms.len() >= SENTENCE);
        let is_plain = sought.is_all(sought.bits(best, |evidence| evidence.said || evidence.by_label));
        if self.stage == Stage::Literal || sought.terms.len() < 2 || (is_plain && !is_sentence) {
            return Ok(None);
        }
        let Some(loose) = self.loosened(if is_sentence { Need::Half } else { Need::All })? else { return Ok(None) };
        let rivals = self.rank(&loose)?;
        Ok(rivals.first().is_some_and(|rival| !sought.is_all(sought.had(*rival))).then_some((loose, rivals)))
    }

    /// The terms without fillers, and in any form. `None` if nothing is left.
    fn loosened(&self, need: Need) -> Result<Option<ResolvedTerms>> {
        let mut loose = ResolvedTerms::needing(need);
        for (term, matches) in self.sought.terms.iter().zip(&self.sought.matches) {
            if term.quoted || !relax::is_stopword(term) {
                let (term, matches) = self.lookup().inflected(term, matches)?;
                loose.push(term, matches);
            }
        }
        Ok(Some(loose).filter(|loose| !loose.terms.is_empty()))
    }

    fn respelled(&self, word: &Term, matches: &Matches) -> Result<Option<Term>> {
        let is_unknown = matches.count == 0 && !word.quoted && self.lookup().inflected(word, matches)?.1.count == 0;
        // The index also has the words of secrets and of hidden sessions, which a note to a model must not name.
        let is_usable = |meant: &Term| Ok(self.mask.is_none() || self.lookup().matches(meant)?.count > 0);
        if is_unknown { relax::respell(self.corpus.index(), word, is_usable) } else { Ok(None) }
    }

    /// A term of several words, such as `recieve-pack`, if one of them can be respelled.
    fn with_words_respelled(&self, term: &Term) -> Result<Option<Term>> {
        let mut words = Vec::new();
        for word in term.apart() {
            words.push(self.respelled(&word, &self.lookup().matches(&word)?)?.unwrap_or(word).text);
        }
        Ok(Term::new(&words.join(" ")).filter(|meant| meant.key() != term.exact().key()))
    }

    /// Replaces what occurs nowhere, in any form, by what may have been meant. Returns whether anything changed.
    fn respell(&mut self) -> Result<bool> {
        let (typed, mut changed) = (std::mem::take(&mut self.sought), false);
        for (term, mut matches) in typed.terms.into_iter().zip(typed.matches) {
            let is_unknown = matches.count == 0;
            let meant = match term.word() {
                None if term.quoted || matches.any(|evidence| evidence.certain) => None,
                None => {
                    let name = relax::file_name(&term);
                    self.with_words_respelled(name.as_ref().unwrap_or(&term))?.or(name)
                }
                Some(_) => self.respelled(&term, &matches)?,
            };
            if let Some(meant) = &meant {
                self.respellings.push(format!("\"{}\" instead of \"{}\"", meant.text, term.text));
                matches = self.matches(meant)?;
            }
            if is_unknown {
                self.lookup().add_labels(&mut matches, &term, true);
            }
            changed |= meant.is_some() || (is_unknown && matches.count > 0);
            self.sought.push(meant.unwrap_or(term), matches);
        }
        Ok(changed)
    }

    /// Moves to the next way of taking the query. Returns whether there was one.
    pub fn relax(&mut self) -> Result<bool> {
        match self.stage {
            Stage::AsTyped if !self.query.excluded.is_empty() => {
                (self.stage, self.unwanted) = (Stage::Literal, ResolvedTerms::default());
                self.look_up(self.query.excluded.clone())?;
                self.line_up()?;
            }
            Stage::Literal => {
                self.look_up_as_typed()?;
                self.take_respelled()?;
            }
            Stage::AsTyped => self.take_respelled()?,
            Stage::Respelled => {
                self.stage = Stage::Partial;
                let Some(loose) = self.loosened(Need::Half)? else { return Ok(false) };
                // A lone term that gained nothing has been tried, and confirming a phrase is slow.
                if !matches!((&*self.sought.matches, &*loose.matches), ([strict], [wide]) if strict.count == wide.count)
                {
                    self.candidates = self.rank(&loose)?.into();
                }
                self.sought = loose;
            }
            Stage::Partial if self.sought.terms.iter().any(|term| relax::file_stem(term).is_some()) => {
                let terms = std::mem::replace(&mut self.sought, ResolvedTerms::needing(Need::Half)).terms;
                self.look_up(terms.into_iter().map(|term| relax::file_stem(&term).unwrap_or(term)).collect())?;
                (self.stage, self.candidates) = (Stage::Stems, self.rank(&self.sought)?.into());
            }
            Stage::Partial | Stage::Stems => return Ok(false),
        }
        Ok(true)
    }

    fn take_respelled(&mut self) -> Result<()> {
        self.stage = Stage::Respelled;
        if self.respell()? { self.line_up() } else { Ok(()) }
    }
}
