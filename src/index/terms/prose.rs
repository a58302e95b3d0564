//! Collecting the tokens of each passage, for many sessions at once.

use std::mem;
use std::ops::Range;

use super::interner::TokenInterner;
use super::invert::invert;
use super::segment::{Segment, TextKey};
use super::{Posting, Table};
use crate::index::{Field, ProseText, RowId, cut_passages};
use crate::model::session::text;

/// A collector is flushed when it holds this many occurrences of tokens, or this many distinct tokens.
const MAX_OCCURRENCES: usize = 600_000;
const MAX_TOKENS: usize = 50_000;

/// Each reader thread has one.
#[derive(Default)]
pub struct ProseCollector {
    interner: TokenInterner,
    /// Each text is an epoch of the interner.
    epoch: u32,
    /// The texts since the last flush, each with the range of its occurrences.
    texts: Vec<(TextKey, Range<u32>)>,
    segments: Vec<Segment>,
}

impl ProseCollector {
    pub fn add_session(&mut self, row: RowId, title: &str, texts: &[ProseText]) {
        self.add(Posting { row, field: Field::Title, passage: 0 }, title);
        for (number, passage) in (0..).zip(cut_passages(texts)) {
            for piece in passage.pieces {
                let text = &texts[piece.text];
                self.add(Posting { row, field: text.place, passage: number }, &text.text[piece.range]);
            }
        }
    }

    fn add(&mut self, posting: Posting, text: &str) {
        if self.interner.occurrence_count() > MAX_OCCURRENCES || self.interner.token_count() > MAX_TOKENS {
            self.flush();
        }
        self.epoch += 1;
        let occurrences = self.interner.add(&text::without_escapes(text), false, self.epoch);
        self.texts.push((Table::Prose.key(posting), occurrences));
    }

    /// Turns all tokens that are held into a segment, and starts afresh.
    pub fn flush(&mut self) {
        let segment = self.interner.drain(|tokens, occurrences| {
            let with_tokens =
                |(key, range): (TextKey, Range<u32>)| (key, &occurrences[range.start as usize..range.end as usize]);
            let mut texts: Vec<_> = self.texts.drain(..).map(with_tokens).collect();
            texts.sort_by_key(|(key, _)| *key);
            invert(Table::Prose, tokens, &texts)
        });
        self.segments.extend(segment);
    }

    /// Takes the segments that flushes have produced.
    pub fn take_segments(&mut self) -> Vec<Segment> {
        mem::take(&mut self.segments)
    }
}
