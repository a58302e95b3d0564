//! Keeping the copies of a session that went on separately, in two accounts or as a file syncer's conflict copy.
//!
//! Only one copy of a session is used, which would lose what was said in the others. So a copy with prompts of its own
//! becomes a fork of the one that is used. It needs an id for that, which is the agent's id with a suffix.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rusqlite::Connection;

use super::duplicates::priority;
use crate::index::db::packed::PackedStats;
use crate::index::db::stored::ForkAdjustment;
use crate::index::{Entry, Timeline, db};
use crate::model::session::{Charge, Inherited, Mark, Origin, digest};

const SUFFIX: &str = "~copy-";

impl Entry {
    /// Returns the id that the agent knows the session by. The copies of a session that went on separately share it.
    pub fn id_in_agent(&self) -> &str {
        self.native_id().split_once(SUFFIX).map_or(self.native_id(), |(id, _)| id)
    }
}

/// Turns each copy that has prompts of its own into a fork. `set_cost` gives such a fork the cost of its own charges.
pub fn separate(
    database: &Connection,
    entries: &mut [Entry],
    mut set_cost: impl FnMut(&mut Entry, &[Charge]),
) -> Result<()> {
    let mut first_by_id = HashMap::default();
    let mut groups = HashMap::<usize, Vec<usize>>::default();
    for (position, entry) in entries.iter().enumerate() {
        if entry.origin != Origin::Record && !entry.is_subagent() {
            // Sources that differ in precedence are formats of one session, and not copies of one file.
            let first = *first_by_id.entry((entry.id, entry.precedence)).or_insert(position);
            if first != position && entries[first].cli() == entry.cli() {
                groups.entry(first).or_insert_with(|| vec![first]).push(position);
            }
        }
    }
    for mut copies in groups.into_values() {
        copies.sort_by_key(|position| Reverse(priority(&entries[*position])));
        let mut known = HashSet::default();
        for position in copies {
            let entry = &mut entries[position];
            let prompts = prompts(database, entry)?;
            let shared = prompts.iter().take_while(|prompt| known.contains(&prompt.key)).count();
            if let Some(first_own) = prompts.get(shared).filter(|_| shared > 0) {
                let charges = make_fork(entry, &timeline(database, entry)?, first_own)?;
                set_cost(entry, &charges);
            }
            known.extend(prompts.iter().map(|prompt| prompt.key));
        }
    }
    Ok(())
}

fn timeline(database: &Connection, entry: &Entry) -> Result<Timeline> {
    let mut query = database.prepare_cached("SELECT ledger FROM details WHERE id = ?")?;
    query.query_row([entry.row], |row| Ok(db::decode_required(row, 0)))?
}

/// Returns what identifies each prompt. For an agent that gives prompts no ids, that is their times.
fn prompts(database: &Connection, entry: &Entry) -> Result<Vec<Mark>> {
    let mut query = database.prepare_cached("SELECT marks FROM sessions WHERE id = ?")?;
    if let Some(marks) = query.query_row([entry.row], |row| Ok(db::decode(row, 0)))?? {
        return Ok(marks);
    }
    let timeline = timeline(database, entry)?;
    let mark = |&turn: &usize| Some(Mark { key: digest(timeline.turn_times[turn]?.millis()), turn, carried: false });
    Ok(timeline.prompts.iter().filter_map(mark).collect())
}

/// Makes an entry a fork of the session with its id, and returns the charges that are its own.
fn make_fork(entry: &mut Entry, timeline: &Timeline, first_own: &Mark) -> Result<Vec<Charge>> {
    let turns = first_own.turn.min(entry.turns);
    let requests = timeline.requests.iter().take_while(|request| request.turns <= turns).count();
    let charges = timeline.charges(requests);
    let mut stats = entry.packed.unpack();
    stats.about.parent = None;
    let adjustment = ForkAdjustment {
        parent: entry.id,
        inherited: Inherited { turns, requests },
        tokens: timeline.tokens(requests),
        charges: charges.clone(),
        started: timeline.started(turns),
    };
    adjustment.apply(&mut stats);
    stats.about.native_id += &format!("{SUFFIX}{:08x}", first_own.key >> 32);
    stats.id = stats.about.id();
    let packed = PackedStats::pack(stats)?;
    let mut fork = Entry::new(entry.agent, entry.row, &packed, &packed.header(), Arc::clone(&entry.workspace));
    fork.store_kind = entry.store_kind;
    fork.store = entry.store;
    fork.source = entry.source;
    fork.part = entry.part;
    fork.origin = entry.origin;
    *entry = fork;
    Ok(charges)
}
