//! Leaving one entry for each session, where it is in several stores, has a record, or went on under another id.

use std::cmp::Reverse;
use std::collections::hash_map::Entry::{Occupied, Vacant};

use foldhash::{HashMap, HashMapExt};

use super::entry::{Entry, RecordEntry};
use crate::model::session::{Origin, SessionId};

/// The greater counts. A record's precedence is the least, so a session that is here stands for its record too.
fn standing(entry: &Entry) -> impl Ord + use<> {
    let is_live = entry.origin == Origin::Live;
    (entry.precedence, entry.ended, entry.turns, is_live, Reverse(entry.store), entry.source, entry.row)
}

/// Of two records, the later counts.
fn is_later(record: &RecordEntry, other: &RecordEntry) -> bool {
    record.ended.cmp(&other.ended).then_with(|| record.saved().folder.cmp(&other.saved().folder)).is_gt()
}

/// Keeps the best entry of each id, and gives it the session's record.
pub fn keep_best_copies(entries: &mut Vec<Entry>) {
    let (mut best, mut counts) = (HashMap::with_capacity(entries.len()), vec![true; entries.len()]);
    for at in 0..entries.len() {
        let known = match best.entry(entries[at].id) {
            Vacant(first) => {
                first.insert(at);
                continue;
            }
            Occupied(known) => known.into_mut(),
        };
        let (new, old) = (&entries[at], &entries[*known]);
        let has_later = new.record.as_ref().is_some_and(|it| old.record.as_ref().is_none_or(|old| is_later(it, old)));
        let are_records = [new, old].iter().all(|entry| entry.origin == Origin::Record);
        let is_better = if are_records { has_later } else { standing(new) > standing(old) };
        let record = entries[if has_later { at } else { *known }].record.take();
        counts[if is_better { std::mem::replace(known, at) } else { at }] = false;
        entries[*known].record = record;
    }
    let mut counts = counts.into_iter();
    entries.retain(|_| counts.next().unwrap_or_default());
}

/// Drops the sessions that went on under another id, and gives their children and their records to the successors.
/// Returns the new id for each old one.
pub fn follow_changed_ids(entries: &mut Vec<Entry>) -> HashMap<SessionId, SessionId> {
    let change = |entry: &Entry| Some((entry.former_id.filter(|former| *former != entry.id)?, entry.id));
    let renamed: HashMap<_, _> = entries.iter().filter_map(change).collect();
    if renamed.is_empty() {
        return renamed;
    }
    let former = entries.extract_if(.., |entry| renamed.contains_key(&entry.id));
    let mut records: HashMap<_, _> = former.filter_map(|entry| Some((entry.id, entry.record?))).collect();
    for entry in entries {
        entry.record = entry.record.take().or_else(|| records.remove(&entry.former_id?));
        if let Some(parent) = &mut entry.parent {
            parent.id = renamed.get(&parent.id).copied().unwrap_or(parent.id);
        }
    }
    renamed
}
