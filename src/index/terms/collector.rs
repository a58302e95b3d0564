//! Collecting the tokens of tool text for many sessions at once, while they are read.

use std::mem;
use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering};

use foldhash::HashSet;
use serde_json::Value;

use super::interner::TokenInterner;
use super::invert::invert;
use super::pairs::PairFilterBuilder;
use super::segment::{Segment, TextKey};
use super::{Posting, Table};
use crate::index::{Field, RowId};
use crate::model::session::{Body, CallLocation, Sink, text, words};

// These limits are for all reader threads together. A collector is flushed when it reaches its share of one.
const MAX_TOKENS: usize = 300_000;
const MAX_OCCURRENCES: usize = 2_400_000;
const MAX_TOKEN_BYTES: usize = 8 << 20;

/// Text is taken in chunks of about this size, so that one huge output cannot outgrow the limits.
const CHUNK_BYTES: usize = 64 << 10;

/// A [`Sink`] that keeps only the tokens and the word pairs of tool text. Each reader thread has one.
pub struct ToolTermCollector<'a> {
    /// The counter that hands out the rows of sessions.
    next_row: &'a AtomicI64,
    readers: usize,
    interner: TokenInterner,
    /// The interner skips a token that it has already seen in this epoch. A new epoch begins whenever the earlier
    /// occurrence may no longer count: for another session, after a rewind, and after a flush.
    epoch: u32,
    /// The position within its source of the session that the last text belonged to.
    last_part: usize,
    /// The sessions of the source that is being read.
    current: Vec<SessionTokens>,
    /// The sessions of earlier sources, since the last flush.
    finished: Vec<SessionTokens>,
    segments: Vec<Segment>,
}

#[derive(Default)]
struct SessionTokens {
    /// A session's tokens are indexed only if it has a row.
    row: Option<RowId>,
    chunks: Vec<Chunk>,
    pairs: PairFilterBuilder,
}

/// The occurrences that one piece of tool text added to the interner.
struct Chunk {
    /// How many turns the session had at the time.
    turns: usize,
    is_output: bool,
    occurrences: Range<u32>,
}

impl<'a> ToolTermCollector<'a> {
    /// Creates the collector for one of `readers` threads.
    pub fn new(next_row: &'a AtomicI64, readers: usize) -> Self {
        Self {
            next_row,
            readers,
            interner: TokenInterner::default(),
            epoch: 0,
            last_part: 0,
            current: Vec::new(),
            finished: Vec::new(),
            segments: Vec::new(),
        }
    }

    fn session(&mut self, part: usize) -> &mut SessionTokens {
        if self.current.len() <= part {
            self.current.resize_with(part + 1, SessionTokens::default);
        }
        &mut self.current[part]
    }

    /// Gives one of the current source's sessions a row, unless it has one, and returns the row.
    fn assign_row(&mut self, part: usize) -> RowId {
        let next_row = self.next_row;
        *self.session(part).row.get_or_insert_with(|| RowId(next_row.fetch_add(1, Ordering::Relaxed)))
    }

    /// Takes the filter of the word pairs in one of the current source's sessions.
    pub fn take_pairs(&mut self, part: usize) -> Vec<u8> {
        mem::take(&mut self.session(part).pairs).finish()
    }

    /// Ends the current source, and returns the rows of the sessions that are kept. The other sessions, such as
    /// forgotten ones, leave no word behind.
    pub fn end_source(&mut self, kept_parts: impl Iterator<Item = usize>) -> Vec<RowId> {
        let rows: Vec<RowId> = kept_parts.map(|part| self.assign_row(part)).collect();
        // A session that is not kept has a row only if there was a flush in the middle of the source.
        let kept: HashSet<&RowId> = rows.iter().collect();
        let mut dropped = HashSet::default();
        for session in &mut self.current {
            session.pairs = PairFilterBuilder::default();
            if let Some(row) = session.row.take_if(|row| !kept.contains(row)) {
                dropped.insert(row);
            }
        }
        if !dropped.is_empty() {
            for segment in &mut self.segments {
                *segment = Segment::merge(Table::Tools, std::slice::from_ref(segment), |row| !dropped.contains(&row));
            }
        }
        self.finished.append(&mut self.current);
        self.epoch += 1;
        rows
    }

    /// Whether the collector has reached this percentage of its share of any limit.
    pub fn is_filled_to(&self, percent: usize) -> bool {
        let reaches = |held: usize, limit: usize| held * self.readers * 100 >= limit * percent;
        reaches(self.interner.token_count(), MAX_TOKENS)
            || reaches(self.interner.occurrence_count(), MAX_OCCURRENCES)
            || reaches(self.interner.token_bytes(), MAX_TOKEN_BYTES)
    }

    /// Takes the segments that flushes have produced.
    pub fn take_segments(&mut self) -> Vec<Segment> {
        mem::take(&mut self.segments)
    }

    fn add(&mut self, location: CallLocation, is_output: bool, text: &str) {
        if self.last_part != location.part {
            self.last_part = location.part;
            self.epoch += 1;
        }
        let text = text::without_escapes(text);
        self.session(location.part).pairs.add(&text);
        let mut rest = &*text;
        while !rest.is_empty() {
            if self.is_filled_to(100) {
                for part in 0..self.current.len() {
                    self.assign_row(part);
                }
                self.flush();
            }
            let (chunk, after) = split_off_chunk(rest);
            rest = after;
            let occurrences = self.interner.add(chunk, is_output, self.epoch);
            let session = self.session(location.part);
            if !occurrences.is_empty() {
                session.chunks.push(Chunk { turns: location.turns, is_output, occurrences });
            }
        }
    }

    /// Turns all tokens that are held into a segment, and starts afresh.
    pub fn flush(&mut self) {
        let segment = self.interner.drain(|tokens, occurrences| {
            let mut texts: Vec<(TextKey, &[u32])> = Vec::new();
            for session in self.finished.iter().chain(&self.current) {
                let Some(row) = session.row else { continue };
                for chunk in &session.chunks {
                    let range = chunk.occurrences.start as usize..chunk.occurrences.end as usize;
                    let field = if chunk.is_output { Field::Output } else { Field::Input };
                    texts.push((Table::Tools.key(Posting { row, field, passage: 0 }), &occurrences[range]));
                }
            }
            texts.sort_by_key(|(key, _)| *key);
            invert(Table::Tools, tokens, &texts)
        });
        self.segments.extend(segment);
        for session in &mut self.current {
            session.chunks.clear();
        }
        self.finished.clear();
        self.epoch += 1;
    }
}

/// Splits a text at the first gap between tokens after [`CHUNK_BYTES`], or else at its end.
fn split_off_chunk(text: &str) -> (&str, &str) {
    let gap = text.bytes().skip(CHUNK_BYTES).position(|byte| !words::is_word_byte(byte));
    text.split_at(gap.map_or(text.len(), |gap| CHUNK_BYTES + gap))
}

impl Sink for ToolTermCollector<'_> {
    fn input(&mut self, location: CallLocation, input: Value) -> Value {
        text::for_each_leaf(&input, &mut |leaf| self.add(location, false, leaf));
        Value::Null
    }

    fn output(&mut self, location: CallLocation, text: &str) -> Body {
        self.add(location, true, text);
        "".into()
    }

    fn rewind(&mut self, part: usize, turns: usize) {
        let chunks = &mut self.session(part).chunks;
        while chunks.last().is_some_and(|chunk| chunk.turns > turns) {
            chunks.pop();
        }
        self.epoch += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns each word with the keys of the texts that have it. More readers make the limits smaller.
    fn collected(readers: usize, read: impl FnOnce(&mut ToolTermCollector)) -> Vec<(String, Vec<i64>)> {
        let rows = AtomicI64::new(0);
        let mut collector = ToolTermCollector::new(&rows, readers);
        read(&mut collector);
        collector.end_source([0].into_iter());
        collector.flush();
        collector
            .take_segments()
            .iter()
            .flat_map(Segment::words)
            .map(|(word, keys)| (word.into(), keys.collect()))
            .collect()
    }

    fn words(entries: Vec<(String, Vec<i64>)>) -> String {
        entries.into_iter().map(|(word, _)| word).collect::<Vec<_>>().join(" ")
    }

    fn at(turns: usize) -> CallLocation {
        CallLocation { part: 0, turns, call: 0 }
    }

    #[test]
    fn each_word_and_part_is_kept_once() {
        let text =
            "parseConfig parse_config \x1b[31merror\x1b[0m config a_very_long_name_indeed a_very_long_name_indeed";
        let entries = collected(1, |collector| {
            collector.output(at(1), text);
        });
        assert!(entries.iter().all(|(_, keys)| *keys == [1]));
        assert_eq!(words(entries), "a averylongnameindeed config error indeed long name parse parseconfig very");
    }

    #[test]
    fn a_word_is_noted_for_each_session_and_side_that_has_it() {
        let entries = collected(1, |collector| {
            collector.output(at(1), "both first");
            collector.end_source([0].into_iter());
            collector.output(at(1), "failed");
            collector.end_source([].into_iter());
            collector.output(at(1), "Both");
            collector.input(at(1), "both".into());
        });
        assert_eq!(entries, [("both".into(), vec![1, 2, 3]), ("first".into(), vec![1])]);
    }

    #[test]
    fn a_rewind_forgets_words_until_they_come_again() {
        let entries = collected(1, |collector| {
            collector.output(at(2), "kept");
            collector.output(at(4), "kept Dropped again");
            collector.rewind(0, 2);
            collector.output(at(4), "again kept");
        });
        assert_eq!(entries, [("again".into(), vec![1]), ("kept".into(), vec![1])]);
    }

    #[test]
    fn a_large_session_that_is_left_out_leaves_no_word() {
        let entries = collected(100, |collector| {
            collector.output(at(1), "kept");
            collector.end_source([0].into_iter());
            collector.output(at(1), &(0..40_000).map(|number| format!("w{number} ")).collect::<String>());
            collector.end_source([].into_iter());
        });
        assert_eq!(words(entries), "kept");
    }

    #[test]
    fn an_output_too_large_to_hold_loses_no_word() {
        let mut all: Vec<String> = (0..40_000).map(|number| format!("w{number}")).collect();
        let mut found = collected(100, |collector| {
            collector.output(at(1), &all.join(" "));
        });
        assert!(!found.is_sorted(), "it should take several segments");
        found.sort();
        all.sort();
        assert_eq!(words(found), all.join(" "));
    }
}
