//! The distinct words of tool text, collected for many sessions at once while they are read.
//!
//! Tool text is most of a history, and sessions repeat each other. So a run of letters costs one lookup, and is
//! folded and split into its parts only once, when the harvest is sealed into a [`Segment`].

use std::mem;
use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering};

use foldhash::HashSet;
use serde_json::Value;

use super::inversion;
use super::runs::TokenInterner;
use super::segments::{Segment, text_key};
use crate::model::session::{Body, CallLocation, Sink, text, words};

/// What all readers together may hold before they seal it.
const MAX_RUNS: usize = 300_000;
const MAX_USES: usize = 2_400_000;
const MAX_LETTERS: usize = 8 << 20;
/// Text is taken in pieces of about this size, so that one huge output cannot outgrow those limits.
const PIECE: usize = 64 << 10;

/// A [`Sink`] that keeps only words.
pub struct ToolTermCollector<'a> {
    /// Hands out the rows of sessions.
    rows: &'a AtomicI64,
    readers: usize,
    runs: TokenInterner,
    /// Changes with the session, and after a rewind.
    epoch: u32,
    current: usize,
    /// The sessions of the source that is being read, and those of earlier sources.
    parts: Vec<Part>,
    finished: Vec<Part>,
    sealed: Vec<Segment>,
}

#[derive(Default)]
struct Part {
    row: Option<i64>,
    stretches: Vec<Stretch>,
}

/// The uses that one text added, when its session had so many turns.
struct Stretch {
    turns: usize,
    output: bool,
    uses: Range<u32>,
}

impl<'a> ToolTermCollector<'a> {
    /// One of so many `readers`.
    pub fn new(rows: &'a AtomicI64, readers: usize) -> Self {
        let (runs, parts, finished, sealed) = Default::default();
        Self { rows, readers, runs, epoch: 0, current: 0, parts, finished, sealed }
    }

    fn part(&mut self, part: usize) -> &mut Part {
        if self.parts.len() <= part {
            self.parts.resize_with(part + 1, Part::default);
        }
        &mut self.parts[part]
    }

    /// The row of one of the current source's sessions. Words count only for those that have one.
    fn row(&mut self, part: usize) -> i64 {
        let rows = self.rows;
        *self.part(part).row.get_or_insert_with(|| rows.fetch_add(1, Ordering::Relaxed))
    }

    /// Returns the rows of the sessions that are kept. Of the others, such as forgotten ones, no word is left.
    pub fn end_source(&mut self, kept: impl Iterator<Item = usize>) -> Vec<i64> {
        let rows: Vec<i64> = kept.map(|part| self.row(part)).collect();
        let kept: HashSet<&i64> = rows.iter().collect();
        let dropped = self.parts.iter_mut().filter_map(|part| part.row.take_if(|row| !kept.contains(row)));
        let dropped: HashSet<i64> = dropped.collect();
        // They were given rows when a segment had to be sealed in the middle of the source.
        for segment in self.sealed.iter_mut().filter(|_| !dropped.is_empty()) {
            *segment = Segment::merged(std::slice::from_ref(segment), |row| !dropped.contains(&row));
        }
        self.finished.append(&mut self.parts);
        self.epoch += 1;
        rows
    }

    /// Whether it holds this many percent of what it may.
    pub fn is_filled(&self, percent: usize) -> bool {
        let mut sizes = self.runs.sizes().into_iter().zip([MAX_RUNS, MAX_USES, MAX_LETTERS]);
        sizes.any(|(held, most)| held * self.readers * 100 >= most * percent)
    }

    pub fn take_sealed(&mut self) -> Vec<Segment> {
        mem::take(&mut self.sealed)
    }

    fn add(&mut self, spot: CallLocation, output: bool, text: &str) {
        self.epoch += u32::from(mem::replace(&mut self.current, spot.part) != spot.part);
        let text = text::without_escapes(text);
        let mut rest = &*text;
        while !rest.is_empty() {
            if self.is_filled(100) {
                (0..self.parts.len()).for_each(|part| _ = self.row(part));
                self.seal();
            }
            let gap = rest.bytes().skip(PIECE).position(|byte| !words::is_word_byte(byte));
            let piece;
            (piece, rest) = rest.split_at(gap.map_or(rest.len(), |gap| PIECE + gap));
            let uses = self.runs.note(piece, output, self.epoch);
            self.part(spot.part).stretches.extend((!uses.is_empty()).then_some(Stretch {
                turns: spot.turns,
                output,
                uses,
            }));
        }
    }

    /// Turns all that it holds into a segment, and starts afresh.
    pub fn seal(&mut self) {
        self.sealed.extend(self.runs.drain(|letters, uses| {
            let mut texts: Vec<(i64, &[u32])> = Vec::new();
            for Part { row, stretches } in self.finished.iter().chain(&self.parts) {
                let Some(row) = *row else { continue };
                let used = |it: &Stretch| &uses[it.uses.start as usize..it.uses.end as usize];
                texts.extend(stretches.iter().map(|it| (text_key(row, it.output), used(it))));
            }
            texts.sort_by_key(|(key, _)| *key);
            inversion::invert(letters, &texts)
        }));
        self.parts.iter_mut().for_each(|part| part.stretches.clear());
        self.finished.clear();
        self.epoch += 1;
    }
}

impl Sink for ToolTermCollector<'_> {
    fn input(&mut self, spot: CallLocation, input: Value) -> Value {
        text::for_each_leaf(&input, &mut |leaf| self.add(spot, false, leaf));
        Value::Null
    }

    fn output(&mut self, spot: CallLocation, text: &str) -> Body {
        self.add(spot, true, text);
        "".into()
    }

    fn rewind(&mut self, part: usize, turns: usize) {
        while self.part(part).stretches.pop_if(|stretch| stretch.turns > turns).is_some() {}
        self.epoch += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word with the keys of the texts that have it, when there are so many readers.
    fn harvested(readers: usize, read: impl FnOnce(&mut ToolTermCollector)) -> Vec<(String, Vec<i64>)> {
        let rows = AtomicI64::new(0);
        let mut harvest = ToolTermCollector::new(&rows, readers);
        read(&mut harvest);
        harvest.end_source([0].into_iter());
        harvest.seal();
        harvest
            .take_sealed()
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
        let entries = harvested(1, |harvest| _ = harvest.output(at(1), text));
        assert!(entries.iter().all(|(_, keys)| *keys == [1]));
        assert_eq!(words(entries), "a averylongnameindeed config error indeed long name parse parseconfig very");
    }

    #[test]
    fn a_word_is_noted_for_each_session_and_side_that_has_it() {
        let entries = harvested(1, |harvest| {
            harvest.output(at(1), "both first");
            harvest.end_source([0].into_iter());
            harvest.output(at(1), "failed");
            harvest.end_source([].into_iter());
            harvest.output(at(1), "Both");
            harvest.input(at(1), "both".into());
        });
        assert_eq!(entries, [("both".into(), vec![1, 2, 3]), ("first".into(), vec![1])]);
    }

    #[test]
    fn a_rewind_forgets_words_until_they_come_again() {
        let entries = harvested(1, |harvest| {
            harvest.output(at(2), "kept");
            harvest.output(at(4), "kept Dropped again");
            harvest.rewind(0, 2);
            harvest.output(at(4), "again kept");
        });
        assert_eq!(entries, [("again".into(), vec![1]), ("kept".into(), vec![1])]);
    }

    #[test]
    fn a_large_session_that_is_left_out_leaves_no_word() {
        let entries = harvested(100, |harvest| {
            harvest.output(at(1), "kept");
            harvest.end_source([0].into_iter());
            harvest.output(at(1), &(0..40_000).map(|number| format!("w{number} ")).collect::<String>());
            harvest.end_source([].into_iter());
        });
        assert_eq!(words(entries), "kept");
    }

    #[test]
    fn an_output_too_large_to_hold_loses_no_word() {
        let mut all: Vec<String> = (0..40_000).map(|number| format!("w{number}")).collect();
        let mut found = harvested(100, |harvest| _ = harvest.output(at(1), &all.join(" ")));
        assert!(!found.is_sorted(), "it should take several segments");
        found.sort();
        all.sort();
        assert_eq!(words(found), all.join(" "));
    }
}
