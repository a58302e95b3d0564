//! Relaxing a query step by step when it finds nothing. Each step leaves a remark that tells the user what changed.

use std::mem;

use anyhow::Result;

use super::plan::Plan;
use super::retrieve::{Matches, Quorum, ResolvedTerms};
use super::{Term, is_stopword, respell};
use crate::index::Position;

/// How far a query has been relaxed. The steps are tried in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relaxation {
    /// The query is taken as it was typed.
    None,
    /// Exclusions are taken as words to find, since `-rf` may be a flag that the user remembers.
    LiteralExclusions,
    /// Words that occur nowhere are replaced by the closest that do.
    Respelled,
    /// Stopwords are dropped, words count in any inflection, and some may be missing.
    Partial {
        /// Whether this step was taken although some session has every word. See [`Plan::relax_if_outranked`].
        outranked: bool,
    },
    /// This is like `Partial`, and file names also lose their extensions.
    FileStems { outranked: bool },
}

impl Plan<'_> {
    /// Takes the next step, and sets the candidates for it. Returns `false` if there is no further step.
    pub fn relax(&mut self) -> Result<bool> {
        match self.relaxation {
            Relaxation::None if !self.query.excluded.is_empty() => {
                self.relaxation = Relaxation::LiteralExclusions;
                self.excluded = ResolvedTerms::default();
                self.include(self.query.excluded.clone())?;
                self.choose_candidates()?;
            }
            Relaxation::None | Relaxation::LiteralExclusions => {
                if self.relaxation == Relaxation::LiteralExclusions {
                    self.retrieve_as_typed()?;
                }
                self.relaxation = Relaxation::Respelled;
                if self.respell_terms()? {
                    self.choose_candidates()?;
                }
            }
            Relaxation::Respelled => {
                self.relaxation = Relaxation::Partial { outranked: false };
                let Some(loose) = self.loosened_terms(Quorum::Half)? else { return Ok(false) };
                // A lone term that gained no match has already been tried, and verifying a phrase again is slow.
                let is_unchanged = match (&*self.included.matches, &*loose.matches) {
                    ([before], [after]) => before.count == after.count,
                    _ => false,
                };
                if !is_unchanged {
                    self.candidates = self.rank(&loose)?.into();
                }
                self.included = loose;
            }
            Relaxation::Partial { outranked } if self.included.terms.iter().any(|term| file_stem(term).is_some()) => {
                let terms = mem::replace(&mut self.included, ResolvedTerms::new(Quorum::Half)).terms;
                self.include(terms.into_iter().map(|term| file_stem(&term).unwrap_or(term)).collect())?;
                self.candidates = self.rank(&self.included)?.into();
                self.relaxation = Relaxation::FileStems { outranked };
            }
            Relaxation::Partial { .. } | Relaxation::FileStems { .. } => return Ok(false),
        }
        Ok(true)
    }

    /// Switches to partial matching if its best match is one that the strict query misses, and then returns the new
    /// candidates. `best` is the best candidate of the strict query.
    ///
    /// A long session has all the words of almost any sentence somewhere. That must not hide the session that is about
    /// the sentence, but lacks one of its words.
    pub fn relax_if_outranked(&mut self, best: Position) -> Result<Option<Vec<Position>>> {
        const MIN_SENTENCE_TERMS: usize = 4;
        let strict = &self.included;
        if self.relaxation == Relaxation::LiteralExclusions || strict.terms.len() < 2 {
            return Ok(None);
        }
        let is_sentence = strict.terms.len() >= MIN_SENTENCE_TERMS;
        let is_good_match = strict.is_complete(strict.terms_where(best, |found| found.in_prose || found.in_label));
        if is_good_match && !is_sentence {
            return Ok(None);
        }
        let quorum = if is_sentence { Quorum::Half } else { Quorum::All };
        let Some(loose) = self.loosened_terms(quorum)? else { return Ok(None) };
        let candidates = self.rank(&loose)?;
        if candidates.first().is_none_or(|best| strict.matches_all(*best)) {
            return Ok(None);
        }
        self.relaxation = Relaxation::Partial { outranked: true };
        self.included = loose;
        Ok(Some(candidates))
    }

    /// Describes to the user how the query has been relaxed.
    pub fn relaxation_remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        if !self.respellings.is_empty() {
            remarks.push(format!("searched for {}", self.respellings.join(", ")));
        }
        match self.relaxation {
            Relaxation::None | Relaxation::Respelled => {}
            Relaxation::LiteralExclusions => {
                let words: Vec<String> = self.query.excluded.iter().map(|term| format!("-{}", term.text)).collect();
                remarks.push(format!("took {} as text to find, since excluding it leaves nothing", words.join(" ")));
            }
            Relaxation::Partial { outranked } | Relaxation::FileStems { outranked } => {
                let words: Vec<&str> = self.included.terms.iter().map(|term| term.text.as_str()).collect();
                let reason = if outranked {
                    "a session without every word ranks above those with all of them"
                } else {
                    "no session has every word"
                };
                remarks.push(format!("{reason}; these are the closest to: {}", words.join(" ")));
            }
        }
        remarks
    }

    /// Returns the terms without stopwords, and widened to their inflections. Returns `None` if no term is left.
    fn loosened_terms(&self, quorum: Quorum) -> Result<Option<ResolvedTerms>> {
        let mut loose = ResolvedTerms::new(quorum);
        for (term, matches) in self.included.terms.iter().zip(&self.included.matches) {
            if term.quoted || !is_stopword(term) {
                let (term, matches) = self.retriever().with_inflections(term, matches)?;
                loose.push(term, matches);
            }
        }
        Ok(if loose.terms.is_empty() { None } else { Some(loose) })
    }

    /// Replaces the terms that occur nowhere by what the user may have meant. Returns whether anything changed.
    fn respell_terms(&mut self) -> Result<bool> {
        let typed = mem::take(&mut self.included);
        let mut has_changed = false;
        for (term, mut matches) in typed.terms.into_iter().zip(typed.matches) {
            let is_unknown = matches.count == 0;
            let correction = self.correct_term(&term, &matches)?;
            if let Some(correction) = &correction {
                self.respellings.push(format!("\"{}\" instead of \"{}\"", correction.text, term.text));
                matches = self.retriever().all_matches(correction)?;
                has_changed = true;
            }
            if is_unknown {
                // The term as it was typed may also be an abbreviation.
                self.retriever().add_label_matches(&mut matches, &term, true);
                has_changed |= matches.count > 0;
            }
            self.included.push(correction.unwrap_or(term), matches);
        }
        Ok(has_changed)
    }

    /// Corrects a term. One of several words, such as `recieve-pack` or a path, is corrected word by word.
    fn correct_term(&self, term: &Term, matches: &Matches) -> Result<Option<Term>> {
        if term.word().is_some() {
            return self.correct_word(term, matches);
        }
        if term.quoted || matches.any(|found| found.is_certain) {
            return Ok(None);
        }
        let file_name = file_name(term);
        let term = file_name.as_ref().unwrap_or(term);
        let mut words = Vec::new();
        for word in term.split_words() {
            let matches = self.retriever().text_matches(&word)?;
            words.push(self.correct_word(&word, &matches)?.unwrap_or(word).text);
        }
        let corrected = Term::new(&words.join(" ")).filter(|corrected| corrected.key() != term.exact().key());
        Ok(corrected.or(file_name))
    }

    /// Corrects a single word, if it occurs nowhere in any inflection.
    fn correct_word(&self, word: &Term, matches: &Matches) -> Result<Option<Term>> {
        if matches.count > 0 || word.quoted {
            return Ok(None);
        }
        let (_, inflected) = self.retriever().with_inflections(word, matches)?;
        if inflected.count > 0 {
            return Ok(None);
        }
        // The index also has the words of secrets and of hidden sessions, which a remark to a model must not name.
        let is_usable =
            |correction: &Term| Ok(self.mask.is_none() || self.retriever().text_matches(correction)?.count > 0);
        respell::closest_word(self.corpus.index(), word, is_usable)
    }
}

/// Cuts a path down to its file name, since the path may be from another checkout or end in a line number. Returns
/// `None` if the term is not such a path.
fn file_name(term: &Term) -> Option<Term> {
    if term.quoted || term.text.contains("://") {
        return None;
    }
    let trimmed = term.text.trim_end_matches(|character: char| character.is_ascii_digit() || character == ':');
    let has_line_number = term.text[trimmed.len()..].starts_with(':');
    let path = if has_line_number { trimmed } else { &term.text };
    let name = path.rsplit(['/', '\\']).next().filter(|name| name.contains('.'))?;
    Term::new(name).filter(|name| name.key() != term.exact().key())
}

/// Removes the extension from a file name, since that is the part that users get wrong.
fn file_stem(term: &Term) -> Option<Term> {
    if term.quoted || term.text.contains('/') {
        return None;
    }
    let (stem, extension) = term.text.rsplit_once('.')?;
    let is_extension = (1..=5).contains(&extension.len()) && extension.bytes().all(|byte| byte.is_ascii_lowercase());
    if is_extension { Term::new(stem) } else { None }
}
