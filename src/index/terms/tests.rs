//! Compares the tool-term index with a naive one, on seeded random histories. `EVERYWHERE_TEST_SEED` gives others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicI64;

use rusqlite::Connection;

use super::collector::ToolTermCollector;
use super::table;
use crate::index::{Field, Index, Posting, RowId, Table, db};
use crate::model::session::{CallLocation, Sink, words};

struct Rng(u64);

impl Rng {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    /// Returns text with identifiers, accents, long tokens, and words that share their first eight bytes.
    fn text(&mut self) -> String {
        const STEMS: [&str; 10] =
            ["a", "cart", "Cart", "HTTP", "configur", "configure", "configuration", "Crème", "日本", "_"];
        const JOINTS: [&str; 6] = [" ", " ", "\n", "/", "_", ""];
        let mut text = String::new();
        for _ in 0..self.below(40) {
            text.push_str(STEMS[self.below(STEMS.len())]);
            if self.below(3) == 0 {
                text.push_str(&self.below(300).to_string());
            }
            text.push_str(JOINTS[self.below(JOINTS.len())]);
        }
        text
    }
}

struct ToolText {
    turns: usize,
    field: Field,
    text: String,
}

type Texts = BTreeSet<(RowId, Field)>;

/// The naive index: every word and every part of a word, with the texts that have it.
fn naive_index(sessions: &BTreeMap<RowId, Vec<ToolText>>) -> BTreeMap<String, Texts> {
    let mut index = BTreeMap::<String, Texts>::new();
    for (row, texts) in sessions {
        for ToolText { field, text, .. } in texts {
            let mut add = |word: &str| {
                let mut folded = String::new();
                words::fold(word, &mut folded);
                if !folded.is_empty() {
                    index.entry(folded).or_default().insert((*row, *field));
                }
            };
            words::for_each_word(text, |word| {
                let word = &text[word];
                add(word);
                words::for_each_part(word, |part| add(&word[part]));
            });
        }
    }
    index
}

/// Feeds one source of interleaved sessions to the collector, and returns the texts that each is left with.
fn read_source(rng: &mut Rng, collector: &mut ToolTermCollector, with_rewinds: bool) -> Vec<Vec<ToolText>> {
    let mut sessions: Vec<Vec<ToolText>> = (0..=rng.below(3)).map(|_| Vec::new()).collect();
    for _ in 0..rng.below(16) {
        let part = rng.below(sessions.len());
        let texts = &mut sessions[part];
        let turns = texts.last().map_or(0, |last| last.turns) + 1;
        if with_rewinds && rng.below(6) == 0 {
            let kept_turns = rng.below(turns);
            collector.rewind(part, kept_turns);
            texts.retain(|text| text.turns <= kept_turns);
            continue;
        }
        let location = CallLocation { part, turns, call: 0 };
        let text = rng.text();
        let field = [Field::Input, Field::Output][rng.below(2)];
        if field == Field::Input {
            collector.input(location, text.as_str().into());
        } else {
            collector.output(location, &text);
        }
        texts.push(ToolText { turns, field, text });
    }
    sessions
}

/// Indexes, deletes and compacts at random, and returns the sessions that are left.
fn write_history(rng: &mut Rng, database: &Connection, has_tight_limits: bool) -> BTreeMap<RowId, Vec<ToolText>> {
    let next_row = AtomicI64::new(1);
    // Tight limits force flushes in the middle of a source. A rewind cannot undo those, so the two are tested apart.
    let mut collector = ToolTermCollector::new(&next_row, if has_tight_limits { 1000 } else { 1 });
    let mut live = BTreeMap::new();
    const SOURCES: usize = 100;
    for source in 1..=SOURCES {
        let sessions = read_source(rng, &mut collector, !has_tight_limits);
        let kept: Vec<_> = sessions.into_iter().enumerate().filter(|_| rng.below(5) > 0).collect();
        let rows = collector.end_source(kept.iter().map(|(part, _)| *part));
        for (row, (_, texts)) in rows.into_iter().zip(kept) {
            database.execute("INSERT INTO sessions VALUES (?, 0, 0, 0, x'', NULL, NULL)", [row]).unwrap();
            live.insert(row, texts);
        }
        if rng.below(2) == 0 || source == SOURCES {
            collector.flush();
        }
        for segment in collector.take_segments() {
            table::insert(database, &segment).unwrap();
        }
        if !live.is_empty() && rng.below(2) == 0 {
            let row = *live.keys().nth(rng.below(live.len())).unwrap();
            database.execute("DELETE FROM sessions WHERE id = ?", [row]).unwrap();
            live.remove(&row);
        }
        table::compact(database, Table::Tools, rng.below(10) == 0).unwrap();
    }
    live
}

#[test]
fn the_index_answers_as_a_naive_one_does() {
    let seed: u64 = std::env::var("EVERYWHERE_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut rng = Rng(seed);
    for has_tight_limits in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let index = Index::at(folder.path());
        let live = write_history(&mut rng, &db::open(index.path()).unwrap(), has_tight_limits);
        let naive = naive_index(&live);
        let search = |wanted: &str, is_prefix: bool| {
            let mut found = BTreeMap::<String, Texts>::new();
            let visit = |word: &str, postings: &mut dyn Iterator<Item = Posting>| {
                for posting in postings.filter(|posting| live.contains_key(&posting.row)) {
                    found.entry(word.to_owned()).or_default().insert((posting.row, posting.field));
                }
            };
            index.for_each_word(Table::Tools, wanted, is_prefix, visit).unwrap();
            found
        };

        // A scan of all words finds neither more nor fewer postings than the naive index has.
        assert!(search("", true) == naive, "the indexes differ with seed {seed}");

        let vocabulary: Vec<&String> = naive.keys().collect();
        assert!(vocabulary.len() > 1000, "the history should fill several blocks");
        for _ in 0..100 {
            let word = vocabulary[rng.below(vocabulary.len())].clone();
            assert_eq!(search(&word, false), [(word.clone(), naive[&word].clone())].into(), "seed {seed}");

            let prefix: String = vocabulary[rng.below(vocabulary.len())].chars().take(1 + rng.below(10)).collect();
            let longer = naive.iter().filter(|(word, _)| word.starts_with(&prefix));
            assert!(search(&prefix, true).iter().eq(longer), "{prefix}*, seed {seed}");
        }
    }
}
