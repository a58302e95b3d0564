//! Snippets: finding where in a session the terms are. Prose comes from the index, and tool text from the transcript.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use anyhow::Result;
use foldhash::HashMap;
use serde_json::Value;

use super::query::matching::FoldedText;
use super::term_set::TermSet;
use super::{Corpus, Prefilter, Redaction, Term, highlights};
use crate::index::{self, CallEntry, Entry, Field, RowId, Table, Timeline};
use crate::model::session::{Body, CallLocation, SessionId, Sink, text};

const SNIPPET_CHARS: usize = 180;
/// A snippet starts about this many bytes before the match.
const CONTEXT_BYTES: usize = 48;
/// Only this many occurrences of each term in one text are considered for its snippet.
const MAX_OCCURRENCES: usize = 200;
/// With this many hits, looking further for a better snippet is not worth the time.
const ENOUGH_HITS: usize = 24;

/// A place in a session where a search found one or more of its terms.
#[derive(Debug, Clone, PartialEq)]
pub struct Hit {
    /// The kind of text that the hit is in.
    pub place: Field,
    /// The position of the turn among the session's turns, from 0. A hit in a title or a summary has none.
    pub turn: Option<usize>,
    /// For a hit in a tool call's input or output, the position of the call in its turn, from 0.
    pub call: Option<usize>,
    /// The sub-agent that the turn belongs to, or `None` if it is the session's own.
    pub subagent: Option<SessionId>,
    /// The text around the match, as one line without control characters.
    pub snippet: String,
    /// The byte ranges of the terms in the snippet, in order and without overlaps.
    pub highlights: Vec<Range<usize>>,
    /// Whether the turn was copied from the session that this one was forked or handed off from.
    pub inherited: bool,
    /// The terms that the whole text has, even outside the snippet.
    pub(super) terms: TermSet,
}

impl Hit {
    /// Returns the hit in a text that has any of the `wanted` terms, at the spot where most of them are together.
    fn find(terms: &[Term], wanted: TermSet, field: Field, text: &str) -> Option<Self> {
        let text = text::strip_controls(text);
        let folded = FoldedText::new(&text);
        let mut occurrences = Vec::new();
        for (number, term) in terms.iter().enumerate().filter(|(number, _)| wanted.contains(*number)) {
            let ranges = term.find(&folded).take(MAX_OCCURRENCES);
            occurrences.extend(ranges.map(|range| Occurrence { offset: range.start, term: number }));
        }
        occurrences.sort_unstable();
        let snippet = cut_snippet(&text, densest_offset(&occurrences)?, field);
        Some(Self {
            place: field,
            turn: None,
            call: None,
            subagent: None,
            highlights: highlights(terms, &snippet),
            snippet,
            inherited: false,
            terms: occurrences.iter().map(|occurrence| occurrence.term).collect(),
        })
    }

    fn in_turn(self, entry: &Entry, turn: usize) -> Self {
        let subagent = entry.is_subagent().then_some(entry.id);
        Self { turn: Some(turn), subagent, inherited: turn < entry.inherited.turns, ..self }
    }

    /// Returns a key that sorts the best hit first. A title comes last, since it is shown anyway.
    pub(super) fn sort_key(&self) -> impl Ord + use<> {
        let is_title = self.place == Field::Title;
        (is_title, self.inherited, Reverse(self.terms.len()), self.subagent.is_some(), self.place, self.turn)
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Occurrence {
    offset: usize,
    term: usize,
}

/// Returns the offset of the first occurrence that has the most distinct terms shortly after it.
fn densest_offset(sorted: &[Occurrence]) -> Option<usize> {
    let terms_within = |first: usize, bytes: usize| {
        let near = sorted[first..].iter().take_while(|occurrence| occurrence.offset < sorted[first].offset + bytes);
        near.map(|occurrence| occurrence.term).collect::<TermSet>().len()
    };
    let density = |first: usize| (terms_within(first, SNIPPET_CHARS / 2), terms_within(first, SNIPPET_CHARS / 8));
    let best = (0..sorted.len()).max_by_key(|first| (density(*first), Reverse(*first)))?;
    Some(sorted[best].offset)
}

fn cut_snippet(text: &str, offset: usize, field: Field) -> String {
    // A summary's sentences and decisions are short, and worth showing whole.
    if field == Field::Summary && offset < 2 * SNIPPET_CHARS {
        return text::one_line(text, 3 * SNIPPET_CHARS);
    }
    let start = text.floor_char_boundary(offset.saturating_sub(CONTEXT_BYTES));
    if start == 0 {
        return text::one_line(text, SNIPPET_CHARS);
    }
    let word_start = start + text[start..offset].find(char::is_whitespace).unwrap_or_default();
    format!("…{}", text::one_line(&text[word_start..], SNIPPET_CHARS))
}

pub fn in_title(title: &str, terms: &[Term]) -> Option<Hit> {
    Hit::find(terms, TermSet::ALL, Field::Title, title)
}

/// A search for hits in one session, without its sub-agents.
pub struct SnippetSearch<'a> {
    pub corpus: &'a dyn Corpus,
    pub entry: &'a Entry,
    /// All terms of the query, which are highlighted in the snippets.
    pub terms: &'a [Term],
    /// The terms to look for.
    pub wanted: TermSet,
    pub fields: &'a [Field],
    /// If this is present, only the redacted text is searched.
    pub redaction: Option<&'a dyn Redaction>,
    /// If this is present, text that does not pass it is skipped.
    pub prefilter: Option<&'a Prefilter>,
}

impl SnippetSearch<'_> {
    pub fn in_table(&self, table: Table) -> Result<Vec<Hit>> {
        match table {
            Table::Prose => self.in_prose(),
            Table::Tools => self.in_tools(),
        }
    }

    /// Searches the session's prose, and the summary in its record.
    fn in_prose(&self) -> Result<Vec<Hit>> {
        let mut hits = self.in_passages(self.entry.row, self.fields)?;
        if let Some(record) = &self.entry.record
            && record.row != self.entry.row
            && self.fields.contains(&Field::Summary)
        {
            hits.extend(self.in_passages(record.row, &[Field::Summary])?);
        }
        Ok(hits)
    }

    fn in_passages(&self, row: RowId, fields: &[Field]) -> Result<Vec<Hit>> {
        self.corpus.index().passages(row, |passages| {
            // The passages that would make the best hits are searched first.
            let mut passages: Vec<_> = passages.iter().filter(|passage| fields.contains(&passage.place)).collect();
            passages.sort_by_key(|passage| {
                let is_inherited = passage.turn < self.entry.inherited.turns && passage.place != Field::Summary;
                (is_inherited, passage.place)
            });
            let mut hits = Vec::new();
            let mut found = TermSet::EMPTY;
            for passage in passages.into_iter().filter(|passage| self.passes_prefilter(passage.text.as_bytes())) {
                let Some(mut hit) = self.in_text(self.wanted, passage.place, passage.text) else { continue };
                if passage.place != Field::Summary {
                    hit = hit.in_turn(self.entry, passage.turn);
                }
                let has_all_terms = hit.terms == self.wanted;
                let has_new_term = !found.includes(hit.terms);
                found |= hit.terms;
                if has_new_term || hits.len() < ENOUGH_HITS {
                    hits.push(hit);
                }
                if has_all_terms || (found == self.wanted && hits.len() >= ENOUGH_HITS) {
                    break;
                }
            }
            hits
        })
    }

    /// Searches the tool text in the session's transcript. A transcript that cannot be read has no hits.
    pub fn in_tools(&self) -> Result<Vec<Hit>> {
        let timeline: Timeline = self.corpus.index().detail(self.entry)?;
        let mut sink = HitSink {
            search: self,
            calls: timeline.calls.into_iter().map(|call| (call.key, call)).collect(),
            hits: Vec::new(),
            missing_own: self.wanted,
            missing_inherited: self.wanted,
        };
        match self.corpus.read_into(self.entry, &mut sink) {
            Err(error) if index::is_corruption(&error) => Err(error),
            _ => Ok(sink.hits),
        }
    }

    fn in_text(&self, wanted: TermSet, field: Field, text: &str) -> Option<Hit> {
        let shown = self.redaction.map_or(Cow::Borrowed(text), |redaction| redaction.redact_text(self.entry, text));
        Hit::find(self.terms, wanted, field, &shown)
    }

    fn passes_prefilter(&self, text: &[u8]) -> bool {
        self.prefilter.is_none_or(|prefilter| prefilter.passes(text))
    }
}

/// A [`Sink`] that keeps only the first hit for each term.
struct HitSink<'a> {
    search: &'a SnippetSearch<'a>,
    /// The session's calls by key. The reader skips the records that fail the prefilter, so it cannot count turns, and
    /// their numbers come from the index.
    calls: HashMap<u64, CallEntry>,
    hits: Vec<Hit>,
    /// The terms that have no hit yet in the session's own turns.
    missing_own: TermSet,
    /// The terms that have no hit yet in inherited turns.
    missing_inherited: TermSet,
}

impl HitSink<'_> {
    fn search_text(&mut self, location: CallLocation, field: Field, text: &str) {
        let SnippetSearch { entry, fields, .. } = self.search;
        let Some(call) = self.calls.get(&location.call) else { return };
        if !fields.contains(&field) || !self.search.passes_prefilter(text.as_bytes()) {
            return;
        }
        let is_inherited = call.turn < entry.inherited.turns;
        let missing = if is_inherited { &mut self.missing_inherited } else { &mut self.missing_own };
        if let Some(hit) = self.search.in_text(*missing, field, text) {
            *missing = missing.without(hit.terms);
            self.hits.push(Hit { call: Some(call.call), ..hit.in_turn(entry, call.turn) });
        }
    }
}

impl Sink for HitSink<'_> {
    fn input(&mut self, location: CallLocation, mut input: Value) -> Value {
        if let Some(redaction) = self.search.redaction {
            // Only the whole input shows which of its values are secrets, so it is redacted in one piece.
            let mut may_match = false;
            text::for_each_leaf(&input, &mut |leaf| may_match |= self.search.passes_prefilter(leaf.as_bytes()));
            if may_match {
                input = redaction.redact_input(self.search.entry, input);
            }
        }
        text::for_each_leaf(&input, &mut |leaf| self.search_text(location, Field::Input, leaf));
        Value::Null
    }

    fn output(&mut self, location: CallLocation, text: &str) -> Body {
        self.search_text(location, Field::Output, text);
        "".into()
    }

    fn wants(&self, record: &[u8]) -> bool {
        self.search.passes_prefilter(record)
    }

    fn is_done(&self) -> bool {
        self.missing_own.is_empty()
    }
}
