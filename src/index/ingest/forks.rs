//! Detecting forks that no file declares, and deciding which session is charged for the requests that they share.
//!
//! A fork starts as a copy of its parent's turns, so the two have prompts and requests with the same keys. Forks are
//! detected from the whole index after every change, so the order in which sources were read cannot matter.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rusqlite::{Connection, params};

use crate::index::db::decode_required;
use crate::index::db::packed::PackedStats;
use crate::index::db::stored::ForkAdjustment;
use crate::index::{RowId, SessionStats, Timeline};
use crate::model::session::{Inherited, Mark, Relation, SessionId, Time};

/// A session's row, and the marks that identify its prompts.
struct MarkedSession {
    row: RowId,
    marks: Vec<Mark>,
}

/// A session that shares a prompt with another.
struct Relative<'a> {
    row: RowId,
    marks: &'a [Mark],
    stats: SessionStats,
    timeline: Timeline,
}

/// The oldest relative that has a prompt or a request.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Owner {
    /// The relative's position in its family, where the oldest is first.
    birth_order: usize,
    id: SessionId,
}

/// Replaces every [`ForkAdjustment`] in the `sessions` table.
pub fn detect(database: &Connection) -> Result<()> {
    let mut query = database.prepare("SELECT id, marks FROM sessions WHERE marks NOTNULL")?;
    let sessions =
        query.query_and_then([], |row| Ok(MarkedSession { row: row.get(0)?, marks: decode_required(row, 1)? }))?;
    let sessions: Vec<MarkedSession> = sessions.collect::<Result<_>>()?;
    database.execute("UPDATE sessions SET settled = NULL WHERE settled NOTNULL", [])?;
    let mut load = database.prepare("SELECT facts, ledger FROM sessions JOIN details USING (id) WHERE id = ?")?;
    let mut save = database.prepare("UPDATE sessions SET settled = ? WHERE id = ?")?;
    for family in families(&sessions) {
        let mut relatives = Vec::new();
        for session in family.into_iter().map(|position| &sessions[position]) {
            if let Some(row) = load.query([session.row])?.next()? {
                let stats = PackedStats::from_column(row, 0)?.unpack();
                let timeline = decode_required(row, 1)?;
                relatives.push(Relative { row: session.row, marks: &session.marks, stats, timeline });
            }
        }
        sort_oldest_first(&mut relatives);
        let mut owners = HashMap::default();
        for (birth_order, relative) in relatives.iter().enumerate() {
            if let Some(adjustment) = relative.adjustment(&owners) {
                save.execute(params![postcard::to_vec(&adjustment)?, relative.row])?;
            }
            for (key, _) in relative.events() {
                owners.entry(key).or_insert(Owner { birth_order, id: relative.stats.id });
            }
        }
    }
    Ok(())
}

/// Groups the sessions in which one has another's first prompt, by union-find. Returns the groups of two or more, as
/// positions in `sessions`.
fn families(sessions: &[MarkedSession]) -> Vec<Vec<usize>> {
    let first_prompt = |(position, session): (usize, &MarkedSession)| Some((session.marks.first()?.key, position));
    let by_first_prompt: HashMap<u64, usize> = sessions.iter().enumerate().filter_map(first_prompt).collect();
    let mut leaders: Vec<usize> = (0..sessions.len()).collect();
    for (position, session) in sessions.iter().enumerate() {
        for &other in session.marks.iter().filter_map(|mark| by_first_prompt.get(&mark.key)) {
            let ours = find_leader(&mut leaders, position);
            let theirs = find_leader(&mut leaders, other);
            leaders[ours] = theirs;
        }
    }
    let mut families = HashMap::<usize, Vec<usize>>::default();
    for position in 0..sessions.len() {
        let leader = find_leader(&mut leaders, position);
        if leader != position {
            families.entry(leader).or_insert_with(|| vec![leader]).push(position);
        }
    }
    families.into_values().collect()
}

/// Follows the links to the member that represents a group, and shortens the path on the way.
fn find_leader(leaders: &mut [usize], mut member: usize) -> usize {
    while leaders[member] != member {
        leaders[member] = leaders[leaders[member]];
        member = leaders[member];
    }
    member
}

/// Sorts by creation time if every relative has one. Otherwise the original is taken to be the session that diverged
/// from the others first, or that never did.
fn sort_oldest_first(relatives: &mut [Relative]) {
    let mut holders = HashMap::<u64, HashSet<SessionId>>::default();
    for relative in relatives.iter() {
        for (key, _) in relative.events() {
            holders.entry(key).or_default().insert(relative.stats.id);
        }
    }
    let are_all_dated = relatives.iter().all(|relative| relative.stats.about.created.is_some());
    relatives.sort_by_cached_key(|relative| {
        let stats = &relative.stats;
        let created = if are_all_dated { stats.about.created } else { None };
        let unshared = relative.events().filter(|(key, _)| holders[key].len() == 1);
        let diverged = unshared.filter_map(|(_, time)| time).min();
        (created, relative.is_known_copy(), diverged.or(stats.ended), stats.id)
    });
}

impl Relative<'_> {
    /// Returns the key and the time of each of its prompts and requests.
    fn events(&self) -> impl Iterator<Item = (u64, Option<Time>)> {
        let prompts =
            self.marks.iter().map(|mark| (mark.key, self.timeline.turn_times.get(mark.turn).copied().flatten()));
        prompts.chain(self.timeline.requests.iter().filter_map(|request| Some((request.key?, request.time))))
    }

    /// Whether the session's own file shows that it is a copy: it says so, or was created well after its first turn.
    fn is_known_copy(&self) -> bool {
        let about = &self.stats.about;
        about.parent.is_some_and(|parent| parent.relation == Relation::Fork)
            || about.inherited.requests > 0
            || about.created > self.timeline.started(0).map(|start| start.plus_millis(60_000))
    }

    /// Works out what the session inherited from older relatives. Returns `None` if it is not a fork of any of them.
    fn adjustment(&self, owners: &HashMap<u64, Owner>) -> Option<ForkAdjustment> {
        let Self { stats, timeline, marks, .. } = self;
        let is_itself = |id: SessionId| id == stats.id || Some(id) == stats.about.former_id;
        let other_owner = |key: u64| owners.get(&key).copied().filter(|owner| !is_itself(owner.id));

        // A hand-off keeps the times and words of prompts, so only its note and what follows can show a fork.
        let handed_off: HashSet<u64> = marks.iter().filter(|mark| mark.carried).map(|mark| mark.key).collect();
        let keys = self.events().map(|(key, _)| key).filter(|key| !handed_off.contains(key));
        // The parent is the youngest relative that it shares anything with.
        let parent = keys.filter_map(other_owner).max()?.id;

        let mut inherited = stats.about.inherited;
        let requests = &timeline.requests;
        if let Some(last_shared) = requests.iter().rposition(|request| request.key.and_then(other_owner).is_some()) {
            inherited.requests = inherited.requests.max(last_shared + 1);
            inherited.turns = inherited.turns.max(requests[last_shared].turns);
        }
        if let Some(last_shared) = marks.iter().rfind(|mark| other_owner(mark.key).is_some()) {
            inherited.turns = inherited.turns.max(last_shared.turn + 1);
        }
        let inherited = Inherited { turns: inherited.turns.min(stats.turns), ..inherited };
        Some(ForkAdjustment {
            parent,
            inherited,
            tokens: timeline.tokens(inherited.requests),
            charges: timeline.charges(inherited.requests),
            started: timeline.started(inherited.turns),
        })
    }
}
