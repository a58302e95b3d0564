//! Measures how often a version that `recover` calls complete is right.
//!
//! Usage: `cargo bench --bench recover -- HOME [--misses]`, where `HOME` is a copy of a home folder with real sessions.
//!
//! Some agents record a file's content before they edit it. Just before each such record, this compares the latest
//! version of that file with the record. It does so twice: with the earlier records in use, and with none at all.
//! Codex has no such records, so a third check compares a session's edit with its next read of the whole file.
//!
//! Sessions fall into two halves by their ids. `--misses` lists the wrong versions of the first half only, so that the
//! second stays unseen during development.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use everywhere::environment::Environment;
use everywhere::features::history::History;
use everywhere::features::privacy::View;
use everywhere::features::recover;
use everywhere::features::recover::events::{Event, EventKind, Scope};
use everywhere::features::recover::replay::{Action, Replay, Version};
use everywhere::index::{Catalog, Entry};
use everywhere::model::session::digest;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Method {
    EarlierRecordsUsed,
    NoRecordUsed,
    AgainstLaterReads,
}

#[derive(Default)]
struct Tally {
    records: usize,
    complete: usize,
    equal: usize,
}

fn main() -> Result<()> {
    let home = std::env::args().skip(1).find(|word| !word.starts_with('-')).context("name a home folder")?;
    let lists_misses = std::env::args().any(|word| word == "--misses");
    let history = History::open(Environment::at(PathBuf::from(home)))?;
    let view = View::raw(&history, history.complete_catalog()?);
    let sessions = Vec::from_iter(view.catalog().iter());
    let events = recover::events_of(&view, &sessions, Scope { names: None, with_orphans: true })?;
    for method in [Method::EarlierRecordsUsed, Method::NoRecordUsed, Method::AgainstLaterReads] {
        println!("{method:?}:");
        for (half, Tally { records, complete, equal }) in check(view.catalog(), &events, method, lists_misses) {
            let share = percent(equal, complete);
            println!("  half {half}: {records} records, {complete} called complete, {equal} equal ({share:.2}%)");
        }
    }
    let replay = Replay::of(&events);
    let versions = Vec::from_iter(replay.versions.iter().filter(|version| version.action != Action::Delete));
    let complete = versions.iter().filter(|version| version.is_complete()).count();
    println!("{complete} of {} versions are complete ({:.1}%).", versions.len(), percent(complete, versions.len()));
    let mut changed = BTreeMap::new();
    for version in
        versions.iter().filter(|version| replay.files.get(&version.path).is_some_and(|it| it.track.is_changed()))
    {
        *changed.entry(&version.path).or_insert(false) |= version.is_complete();
    }
    let recoverable = changed.values().filter(|has_complete| **has_complete).count();
    println!("{recoverable} of {} changed files have a complete version.", changed.len());
    Ok(())
}

fn check(catalog: &Catalog, events: &[Event], method: Method, lists_misses: bool) -> BTreeMap<u64, Tally> {
    let half_of = |entry: &Entry| 1 + digest(catalog[entry.root].native_id()) % 2;
    let mut tallies = BTreeMap::<u64, Tally>::new();
    let mut replay = Replay::default();
    for event in events {
        let latest = || replay.versions.iter().rfind(|version| version.path == event.path);
        let is_own_edit =
            |version: &Version| version.action == Action::Edit && version.source.entry.id == event.source.entry.id;
        let record = match &event.kind {
            EventKind::Original(original) if method != Method::AgainstLaterReads => Some(original),
            EventKind::Read(read) if method == Method::AgainstLaterReads && read.is_whole() => {
                latest().is_some_and(is_own_edit).then_some(read)
            }
            _ => None,
        };
        if let Some(original) = record {
            let half = half_of(event.source.entry);
            let tally = tallies.entry(half).or_default();
            tally.records += 1;
            if let Some(version) = latest().filter(|version| version.is_complete()) {
                let rebuilt = replay.files[&event.path].track.text();
                tally.complete += 1;
                if rebuilt == original.text {
                    tally.equal += 1;
                } else if lists_misses && half == 1 {
                    let mut pairs = rebuilt.split_inclusive('\n').zip(original.text.split_inclusive('\n'));
                    let difference = pairs.find(|(ours, theirs)| ours != theirs);
                    let Event { source, path, .. } = event;
                    let before = version.source;
                    println!("  {} turn {}: {path}", source.entry.native_id(), source.turn);
                    println!("    after {:?} in {} turn {}", version.action, before.entry.native_id(), before.turn);
                    println!("    {difference:?}");
                }
            }
            if method == Method::NoRecordUsed {
                continue;
            }
        }
        replay.apply(event);
    }
    tallies
}

fn percent(part: usize, whole: usize) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}
