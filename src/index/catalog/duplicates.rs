//! Leaving one entry for each session. The index has several rows for a session that is in several stores, has a record
//! in the memory repo, or continued under another id.

use std::cmp::Reverse;

use foldhash::{HashMap, HashMapExt};

use crate::index::{Entry, RecordEntry};
use crate::model::session::{Origin, SessionId};

/// Of two copies of a session, the one with the higher priority is used. A record has the lowest precedence, so a
/// transcript always wins over it.
pub fn priority(entry: &Entry) -> impl Ord + use<> {
    let is_live = entry.origin == Origin::Live;
    // Of two equal files, the one that a file syncer has renamed cannot be resumed.
    let has_kept_name = entry.former_id.is_none();
    (entry.precedence, entry.ended, entry.turns, is_live, has_kept_name, Reverse(entry.store), entry.source, entry.row)
}

/// Of two records of a session, the later one is used.
fn is_later(record: &RecordEntry, other: &RecordEntry) -> bool {
    record.ended.cmp(&other.ended).then_with(|| record.saved().folder.cmp(&other.saved().folder)).is_gt()
}

/// Keeps the best entry for each id, and gives it the session's latest record.
pub fn keep_best_copies(entries: &mut Vec<Entry>) {
    let mut best_by_id = HashMap::with_capacity(entries.len());
    let mut is_kept = vec![true; entries.len()];
    for position in 0..entries.len() {
        let best = best_by_id.entry(entries[position].id).or_insert(position);
        if *best == position {
            continue;
        }
        let new = &entries[position];
        let old = &entries[*best];
        let has_later_record = match (&new.record, &old.record) {
            (Some(new), Some(old)) => is_later(new, old),
            (new, _) => new.is_some(),
        };
        let are_both_records = new.origin == Origin::Record && old.origin == Origin::Record;
        let is_better = if are_both_records { has_later_record } else { priority(new) > priority(old) };
        let record_holder = if has_later_record { position } else { *best };
        let record = entries[record_holder].record.take();
        if is_better {
            is_kept[*best] = false;
            *best = position;
        } else {
            is_kept[position] = false;
        }
        entries[*best].record = record;
    }
    let mut is_kept = is_kept.into_iter();
    entries.retain(|_| is_kept.next().unwrap_or_default());
}

/// Drops the sessions that continued under another id, and gives their children and records to their successors.
/// Returns the new id for each old one.
pub fn follow_changed_ids(entries: &mut Vec<Entry>) -> HashMap<SessionId, SessionId> {
    let mut renamed = HashMap::new();
    for entry in entries.iter() {
        if let Some(former) = entry.former_id
            && former != entry.id
        {
            renamed.insert(former, entry.id);
        }
    }
    if renamed.is_empty() {
        return renamed;
    }
    let dropped = entries.extract_if(.., |entry| renamed.contains_key(&entry.id));
    let mut records: HashMap<_, _> = dropped.filter_map(|entry| Some((entry.id, entry.record?))).collect();
    for entry in entries {
        if entry.record.is_none()
            && let Some(former) = entry.former_id
        {
            entry.record = records.remove(&former);
        }
        if let Some(parent) = &mut entry.parent
            && let Some(&current) = renamed.get(&parent.id)
        {
            parent.id = current;
        }
    }
    renamed
}
