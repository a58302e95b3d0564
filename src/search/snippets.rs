//! Snippets: finding where in a session the terms are. Prose comes from the index, and tool text from the transcript.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use anyhow::Result;
use foldhash::HashMap;
use serde_json::Value;

use super::query::matching::FoldedText;
use super::retrieve::PassageId;
use super::term_set::TermSet;
use super::{Corpus, Prefilter, Redaction, Term, highlights};
use crate::index::{self, CallEntry, Entry, Field, ProseText, RowId, Table, Timeline, cut_passages};
use crate::model::session::{Body, CallLocation, SessionId, Sink, text};

const SNIPPET_CHARS: usize = 180;
/// A snippet starts about this many bytes before the match.
const CONTEXT_BYTES: usize = 48;
/// An excerpt starts with the sentence of the match, if that starts at most this many bytes before it.
const SENTENCE_BYTES: usize = 200;
const EXCERPT_CHARS: usize = 500;
/// Only this many occurrences of each term in one text are considered for its snippet.
const MAX_OCCURRENCES: usize = 200;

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
    /// A few sentences from the match on, as one line. It is for a reader who will not open the session.
    pub excerpt: String,
    /// Whether the turn was copied from the session that this one was forked or handed off from.
    pub inherited: bool,
    /// The terms that the whole text has, even outside the snippet.
    pub(super) terms: TermSet,
    /// How much of the query the text has, and how close together.
    pub(super) weight: f32,
}

impl Hit {
    /// Returns the hit in a text that has any of the `wanted` terms, at the spot where the rarest are together.
    fn find(terms: &[Term], rarities: &[f32], wanted: TermSet, field: Field, text: &str) -> Option<Self> {
        let text = text::strip_controls(text);
        let folded = FoldedText::new(&text);
        let mut occurrences = Vec::new();
        for (number, term) in terms.iter().enumerate() {
            if wanted.contains(number) && term.has_symbols_in(&text) {
                let ranges = term.find(&folded).take(MAX_OCCURRENCES);
                occurrences.extend(ranges.map(|range| Occurrence { offset: range.start, term: number }));
            }
        }
        occurrences.sort_unstable();
        let (offset, density) = densest_spot(&occurrences, rarities)?;
        let found: TermSet = occurrences.iter().map(|occurrence| occurrence.term).collect();
        let hit = Self::at(&text, offset, field);
        let highlights = highlights(terms, &hit.snippet);
        Some(Self { highlights, terms: found, weight: found.weight(rarities) + density, ..hit })
    }

    /// Returns a hit that shows a text from about this offset, and has no term.
    fn at(text: &str, offset: usize, field: Field) -> Self {
        Self {
            place: field,
            turn: None,
            call: None,
            subagent: None,
            snippet: cut_snippet(text, offset, field),
            highlights: Vec::new(),
            excerpt: cut_excerpt(text, offset),
            inherited: false,
            terms: TermSet::EMPTY,
            weight: 0.0,
        }
    }

    /// Returns a hit that is not a match of a term, but points at a turn or a call, and says why in its snippet.
    pub(crate) fn at_turn(entry: &Entry, turn: usize, call: Option<usize>, snippet: String) -> Self {
        Self { call, ..Self::at(&snippet, 0, Field::Input).in_turn(entry, turn) }
    }

    fn in_turn(self, entry: &Entry, turn: usize) -> Self {
        if self.place == Field::Summary {
            return self;
        }
        let subagent = entry.is_subagent().then_some(entry.id);
        Self { turn: Some(turn), subagent, inherited: turn < entry.inherited.turns, ..self }
    }

    /// Returns a key that sorts the best hit first. A title comes last, since it is shown anyway.
    /// Of two equal hits, the reply is more likely to answer a sentence, and the prompt to be what keywords recall.
    pub(super) fn sort_key(&self, is_sentence: bool) -> impl Ord + use<> {
        let is_title = self.place == Field::Title;
        let is_question = is_sentence && self.place == Field::Prompt;
        let weight = Reverse(self.weight.abs().to_bits());
        (is_title, self.inherited, weight, self.subagent.is_some(), is_question, self.place)
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Occurrence {
    offset: usize,
    term: usize,
}

/// Returns the offset of the first occurrence that has the most of the query shortly after it, and how much that is.
fn densest_spot(sorted: &[Occurrence], rarities: &[f32]) -> Option<(usize, f32)> {
    let weight_within = |first: usize, bytes: usize| {
        let near = sorted[first..].iter().take_while(|occurrence| occurrence.offset < sorted[first].offset + bytes);
        near.map(|occurrence| occurrence.term).collect::<TermSet>().weight(rarities)
    };
    let density =
        |first: usize| weight_within(first, SNIPPET_CHARS / 2) + weight_within(first, SNIPPET_CHARS / 8) / 8.0;
    let spots = sorted.iter().enumerate().map(|(first, occurrence)| (occurrence.offset, density(first)));
    spots.min_by(|(_, a), (_, b)| b.total_cmp(a))
}

fn cut_excerpt(text: &str, offset: usize) -> String {
    let earliest = text.floor_char_boundary(offset.saturating_sub(SENTENCE_BYTES));
    let before = &text[earliest..offset];
    let sentence_start = ["\n", ". ", "? ", "! "].iter().filter_map(|end| Some(before.rfind(end)? + end.len())).max();
    match sentence_start {
        None if earliest > 0 => format!("…{}", text::one_line(&text[earliest..], EXCERPT_CHARS)),
        start => text::one_line(&text[earliest + start.unwrap_or_default()..], EXCERPT_CHARS),
    }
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
    Hit::find(terms, &[], TermSet::ALL, Field::Title, title)
}

/// A search for hits in one session, without its sub-agents.
#[derive(Clone, Copy)]
pub struct SnippetSearch<'a> {
    pub corpus: &'a dyn Corpus,
    pub entry: &'a Entry,
    /// All terms of the query, which are highlighted in the snippets.
    pub terms: &'a [Term],
    /// How much each term counts in choosing the snippet.
    pub rarities: &'a [f32],
    /// The terms to look for.
    pub wanted: TermSet,
    pub fields: &'a [Field],
    /// If this is present, only the redacted text is searched.
    pub redaction: Option<&'a dyn Redaction>,
    /// If this is present, text that does not pass it is skipped.
    pub prefilter: Option<&'a Prefilter>,
}

impl<'a> SnippetSearch<'a> {
    /// Returns a search for one term in one field, without redaction and without a prefilter.
    pub fn for_term(corpus: &'a dyn Corpus, entry: &'a Entry, term: &'a Term, field: &'a Field) -> Self {
        Self {
            corpus,
            entry,
            terms: std::slice::from_ref(term),
            rarities: &[1.0],
            wanted: TermSet::single(0),
            fields: std::slice::from_ref(field),
            redaction: None,
            prefilter: None,
        }
    }

    pub fn in_table(&self, table: Table) -> Result<Vec<Hit>> {
        match table {
            Table::Prose => self.in_prose(),
            Table::Tools => self.in_tools(),
        }
    }

    /// Searches the session's prose, and the summary in its record.
    fn in_prose(&self) -> Result<Vec<Hit>> {
        let mut hits = self.in_row(self.entry.row, self.fields)?;
        if let Some(record) = &self.entry.record
            && record.row != self.entry.row
            && self.fields.contains(&Field::Summary)
        {
            hits.extend(self.in_row(record.row, &[Field::Summary])?);
        }
        Ok(hits)
    }

    fn in_row(&self, row: RowId, fields: &[Field]) -> Result<Vec<Hit>> {
        self.corpus.index().passages(row, |texts| {
            // The texts that would make the best hits are searched first.
            let mut texts: Vec<_> = texts.iter().filter(|text| fields.contains(&text.place)).collect();
            texts.sort_by_key(|text| {
                (text.turn < self.entry.inherited.turns && text.place != Field::Summary, text.place)
            });
            let mut hits = Vec::new();
            let mut missing = self.wanted;
            for text in texts.into_iter().filter(|text| self.passes_prefilter(text.text.as_bytes())) {
                let Some(hit) = self.in_text(missing, text.place, text.text) else { continue };
                missing = missing.without(hit.terms);
                hits.push(hit.in_turn(self.entry, text.turn));
                if missing.is_empty() {
                    break;
                }
            }
            hits
        })
    }

    /// Searches these passages, which are all in one row. With `with_answer`, if they have the terms only in prompts,
    /// the answer to the first of those is a hit too.
    pub fn in_passages(&self, wanted: &[PassageId], with_answer: bool) -> Result<Vec<Hit>> {
        self.corpus.index().passages(wanted[0].row, |texts| {
            let passages = cut_passages(texts);
            let mut hits = Vec::new();
            for piece in wanted.iter().filter_map(|id| passages.get(id.number as usize)).flat_map(|it| &it.pieces) {
                let ProseText { turn, place, text } = texts[piece.text];
                if !self.fields.contains(&place) {
                    continue;
                }
                // Only a whole text can be redacted, and that may move the piece.
                let shown = self.shown(text);
                let shown = if shown == text { &text[piece.range.clone()] } else { &shown };
                let hit = Hit::find(self.terms, self.rarities, self.wanted, place, shown);
                hits.extend(hit.map(|hit| hit.in_turn(self.entry, turn)));
            }
            if with_answer
                && self.fields.contains(&Field::Reply)
                && hits.iter().all(|hit| hit.place == Field::Prompt)
                && let Some(answer) = hits.first().and_then(|prompt| answer_to(prompt.turn?, texts))
            {
                let hit = Hit::at(&self.shown(answer.text), 0, Field::Reply);
                hits.push(hit.in_turn(self.entry, answer.turn));
            }
            hits
        })
    }

    /// Returns a hit that shows a passage from its start, whether or not it has a term. Of a passage that spans turns,
    /// it shows the first piece that is long enough to say something.
    pub fn whole_passage(&self, id: PassageId) -> Result<Option<Hit>> {
        const MIN_TELLING_BYTES: usize = 30;
        self.corpus.index().passages(id.row, |texts| {
            let passages = cut_passages(texts);
            let pieces = &passages.get(id.number as usize)?.pieces;
            let piece = pieces.iter().find(|piece| piece.range.len() >= MIN_TELLING_BYTES).or(pieces.first())?;
            let ProseText { turn, place, text } = texts[piece.text];
            // Redaction may have moved the piece a little.
            let shown = self.shown(text);
            let start = shown.floor_char_boundary(piece.range.start.min(shown.len().saturating_sub(MIN_TELLING_BYTES)));
            let hit = Hit::at(&text::strip_controls(&shown[start..]), 0, place);
            let highlights = highlights(self.terms, &hit.snippet);
            Some(Hit { highlights, ..hit }.in_turn(self.entry, turn))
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
        Hit::find(self.terms, self.rarities, wanted, field, &self.shown(text))
    }

    fn shown<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.redaction.map_or(Cow::Borrowed(text), |redaction| redaction.redact_text(self.entry, text))
    }

    fn passes_prefilter(&self, text: &[u8]) -> bool {
        self.prefilter.is_none_or(|prefilter| prefilter.passes(text))
    }
}

/// Returns the last reply before the next prompt. Earlier ones mostly say what the model is about to do.
fn answer_to<'a>(prompt_turn: usize, texts: &'a [ProseText<'a>]) -> Option<&'a ProseText<'a>> {
    let later = texts.iter().filter(|text| text.turn > prompt_turn);
    later.take_while(|text| text.place != Field::Prompt).filter(|text| text.place == Field::Reply).last()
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
