//! Finding where in a session a term is: in the stored text of its turns, or for tool text, in the source.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use anyhow::Result;
use foldhash::HashMap;
use serde_json::Value;

use super::Corpus;
use super::Redaction;
use super::Term;
use super::term::{Folded, Prefilter, highlights};
use crate::index::{CallEntry, Entry, Field, RowId, Timeline};
use crate::model::session::{Body, CallLocation, SessionId, Sink, text};

#[derive(Debug, Clone, PartialEq)]
pub struct Hit {
    pub place: Field,
    /// A position among the session's turns. A title has none.
    pub turn: Option<usize>,
    /// For tool text, the call's position in that turn.
    pub call: Option<usize>,
    /// The sub-agent whose turn it is, if it is not the session's own.
    pub subagent: Option<SessionId>,
    /// One line, safe to print.
    pub snippet: String,
    /// Where the terms are in the snippet.
    pub highlights: Vec<Range<usize>>,
    pub inherited: bool,
    /// A bit for each term that the text has.
    pub(super) terms: u64,
}

const SNIPPET_BEFORE: usize = 48;
const SNIPPET_CHARS: usize = 180;

impl Hit {
    /// The hit in a text that has any of the `wanted` terms, at the spot where most of them are together.
    fn find(terms: &[Term], wanted: u64, place: Field, text: &str) -> Option<Self> {
        let text = text::strip_controls(text);
        let folded = Folded::new(&text);
        let mut found: Vec<(usize, u64)> = Vec::new();
        for (at, term) in terms.iter().enumerate().filter(|(at, _)| wanted & (1 << at) != 0) {
            found.extend(term.find(&folded).take(200).map(|range| (range.start, 1 << at)));
        }
        found.sort_unstable();
        let together = |from: usize| {
            let within = |reach: usize| {
                let near = found[from..].iter().take_while(|(start, _)| *start < found[from].0 + reach);
                near.fold(0_u64, |bits, (_, bit)| bits | bit).count_ones()
            };
            (within(SNIPPET_CHARS / 2), within(SNIPPET_CHARS / 8))
        };
        let start = found[(0..found.len()).max_by_key(|from| (together(*from), Reverse(*from)))?].0;
        let mut from = text.floor_char_boundary(start.saturating_sub(SNIPPET_BEFORE));
        if from > 0 {
            from += text[from..start].find(char::is_whitespace).unwrap_or_default();
        }
        // A summary's sentences and decisions are short, and worth having whole.
        let (from, most) = if place == Field::Summary && start < 2 * SNIPPET_CHARS {
            (0, 3 * SNIPPET_CHARS)
        } else {
            (from, SNIPPET_CHARS)
        };
        let snippet = format!("{}{}", if from > 0 { "…" } else { "" }, text::one_line(&text[from..], most));
        let (highlights, terms) = (highlights(terms, &snippet), found.iter().fold(0, |bits, (_, bit)| bits | bit));
        Some(Self { place, turn: None, call: None, subagent: None, snippet, highlights, inherited: false, terms })
    }

    fn in_turn(self, entry: &Entry, turn: usize) -> Self {
        let subagent = entry.is_subagent().then_some(entry.id);
        Self { turn: Some(turn), subagent, inherited: turn < entry.inherited.turns, ..self }
    }

    /// The least is the best.
    pub(super) fn order(&self) -> impl Ord + use<> {
        (
            self.place == Field::Title,
            self.inherited,
            Reverse(self.terms.count_ones()),
            self.subagent.is_some(),
            self.place,
            self.turn,
        )
    }
}

pub fn in_title(title: &str, terms: &[Term]) -> Option<Hit> {
    Hit::find(terms, u64::MAX, Field::Title, title)
}

/// What to look for in one session.
pub struct SnippetSearch<'a> {
    pub corpus: &'a dyn Corpus,
    pub entry: &'a Entry,
    pub terms: &'a [Term],
    /// A bit for each term that is looked for.
    pub wanted: u64,
    pub places: &'a [Field],
    /// With this, only the redacted text is searched.
    pub redaction: Option<&'a dyn Redaction>,
    /// With none, everything is looked at closely.
    pub prefilter: Option<&'a Prefilter>,
}

impl SnippetSearch<'_> {
    /// Looking further for a better snippet is not worth the time.
    const ENOUGH: usize = 24;

    fn find(&self, wanted: u64, place: Field, text: &str) -> Option<Hit> {
        let shown = self.redaction.map_or(Cow::Borrowed(text), |redaction| redaction.redact_text(self.entry, text));
        Hit::find(self.terms, wanted, place, &shown)
    }

    pub fn in_prose(&self) -> Result<Vec<Hit>> {
        let record = self.entry.record.as_ref().map(|record| record.row).filter(|row| *row != self.entry.row);
        let mut hits = self.in_row(self.entry.row, self.places)?;
        if let Some(row) = record.filter(|_| self.places.contains(&Field::Summary)) {
            hits.extend(self.in_row(row, &[Field::Summary])?);
        }
        Ok(hits)
    }

    fn in_row(&self, row: RowId, places: &[Field]) -> Result<Vec<Hit>> {
        self.corpus.index().passages(row, |passages| {
            let mut passages: Vec<_> = passages.iter().filter(|passage| places.contains(&passage.place)).collect();
            passages.sort_by_key(|passage| {
                (passage.turn < self.entry.inherited.turns && passage.place != Field::Summary, passage.place)
            });
            let (mut hits, mut seen) = (Vec::new(), 0);
            for passage in
                passages.iter().filter(|it| self.prefilter.is_none_or(|prefilter| prefilter.passes(it.text.as_bytes())))
            {
                let Some(hit) = self.find(self.wanted, passage.place, passage.text) else {
                    continue;
                };
                let (complete, new) = (hit.terms == self.wanted, hit.terms & !seen != 0);
                seen |= hit.terms;
                if new || hits.len() < Self::ENOUGH {
                    hits.push(if passage.place == Field::Summary {
                        hit
                    } else {
                        hit.in_turn(self.entry, passage.turn)
                    });
                }
                if complete || (seen == self.wanted && hits.len() >= Self::ENOUGH) {
                    break;
                }
            }
            hits
        })
    }

    /// A source that cannot be read has no hits.
    pub fn in_tools(&self) -> Result<Vec<Hit>> {
        let calls = self
            .corpus
            .index()
            .detail::<Timeline>(self.entry)?
            .calls
            .into_iter()
            .map(|call| (call.key, call))
            .collect();
        let mut finder =
            Finder { hunt: self, calls, hits: Vec::new(), missing: self.wanted, missing_inherited: self.wanted };
        match self.corpus.read_into(self.entry, &mut finder) {
            Err(error) if crate::index::is_corruption(&error) => Err(error),
            _ => Ok(finder.hits),
        }
    }
}

/// The [`Sink`] that keeps only hits. The reader skips records for it, so turn numbers come from the index.
struct Finder<'a> {
    hunt: &'a SnippetSearch<'a>,
    calls: HashMap<u64, CallEntry>,
    hits: Vec<Hit>,
    missing: u64,
    missing_inherited: u64,
}

impl Finder<'_> {
    fn look(&mut self, spot: CallLocation, place: Field, text: &str) {
        let SnippetSearch { entry, places, .. } = self.hunt;
        let Some(call) = self.calls.get(&spot.call).filter(|_| places.contains(&place) && self.wants(text.as_bytes()))
        else {
            return;
        };
        let missing = if call.turn < entry.inherited.turns { &mut self.missing_inherited } else { &mut self.missing };
        if let Some(hit) = self.hunt.find(*missing, place, text) {
            *missing &= !hit.terms;
            self.hits.push(Hit { call: Some(call.call), ..hit.in_turn(entry, call.turn) });
        }
    }
}

impl Sink for Finder<'_> {
    fn input(&mut self, spot: CallLocation, mut input: Value) -> Value {
        if let Some(redaction) = self.hunt.redaction {
            // Only the whole input shows which fields hold a secret.
            let mut is_wanted = false;
            text::for_each_leaf(&input, &mut |leaf| is_wanted |= self.wants(leaf.as_bytes()));
            if is_wanted {
                input = redaction.redact_input(self.hunt.entry, input);
            }
        }
        text::for_each_leaf(&input, &mut |leaf| self.look(spot, Field::Input, leaf));
        Value::Null
    }

    fn output(&mut self, spot: CallLocation, text: &str) -> Body {
        self.look(spot, Field::Output, text);
        "".into()
    }

    fn wants(&self, record: &[u8]) -> bool {
        self.hunt.prefilter.is_none_or(|prefilter| prefilter.passes(record))
    }

    fn is_done(&self) -> bool {
        self.missing == 0
    }
}
