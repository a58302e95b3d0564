//! Settling which sessions are copies of others, where no file says so, and who pays for the requests they share.
//!
//! It is worked out from the whole index after every change, so the order of reading cannot matter.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::database::decode_required;
use super::document::{SessionStats, Timeline};
use super::packed::Packed;
use crate::model::session::{Charge, Inherited, Mark, Parent, Relation, SessionId, Time, Tokens};

/// What settling changes in a fork's facts.
#[derive(Serialize, Deserialize)]
pub struct Settled {
    parent: SessionId,
    inherited: Inherited,
    tokens: Option<Tokens>,
    charges: Vec<Charge>,
    started: Option<Time>,
}

impl Settled {
    pub fn applied_to(self, mut stats: SessionStats) -> SessionStats {
        // A copy of a session that was handed over has that one's note, and would pass for its sibling.
        if stats.about.parent.is_none_or(|parent| parent.relation == Relation::Handoff) {
            stats.about.parent = Some(Parent { id: self.parent, relation: Relation::Fork });
        }
        stats.charges = self.charges;
        (stats.about.inherited, stats.tokens, stats.started) =
            (self.inherited, self.tokens, self.started.or(stats.started));
        stats
    }
}

struct Member {
    row: i64,
    stats: SessionStats,
    timeline: Timeline,
    marks: Vec<Mark>,
}

impl Member {
    /// Its prompts and requests, each with its time.
    fn events(&self) -> impl Iterator<Item = (u64, Option<Time>)> {
        let prompts =
            self.marks.iter().map(|mark| (mark.key, self.timeline.turn_times.get(mark.turn).copied().flatten()));
        prompts.chain(self.timeline.requests.iter().filter_map(|request| Some((request.key?, request.time))))
    }
}

pub fn settle(database: &Connection) -> Result<()> {
    let mut query = database.prepare("SELECT id, marks FROM sessions WHERE marks NOTNULL")?;
    let marked = query.query_and_then([], |row| Ok((row.get(0)?, decode_required(row, 1)?)))?;
    let marked: Vec<(i64, Vec<Mark>)> = marked.collect::<Result<_>>()?;
    database.execute("UPDATE sessions SET settled = NULL WHERE settled NOTNULL", [])?;
    let mut load = database.prepare("SELECT facts, ledger FROM sessions JOIN details USING (id) WHERE id = ?")?;
    let mut save = database.prepare("UPDATE sessions SET settled = ? WHERE id = ?")?;
    for family in families(&marked) {
        let mut members = Vec::new();
        for (row, marks) in family.into_iter().map(|at| &marked[at]) {
            let loaded = load.query_and_then([row], |found| {
                let (stats, timeline) = (Packed::in_column(found, 0)?.stats(), decode_required(found, 1)?);
                Ok(Member { row: *row, stats, timeline, marks: marks.clone() })
            })?;
            members.extend(loaded.collect::<Result<Vec<_>>>()?);
        }
        for (row, settled) in divide(members) {
            save.execute(params![postcard::to_vec(&settled)?, row])?;
        }
    }
    Ok(())
}

/// Groups the sessions in which one has another's first prompt.
fn families(marked: &[(i64, Vec<Mark>)]) -> Vec<Vec<usize>> {
    let openings: HashMap<u64, usize> =
        marked.iter().enumerate().filter_map(|(at, (_, marks))| Some((marks.first()?.key, at))).collect();
    let mut leaders: Vec<usize> = (0..marked.len()).collect();
    fn leader(leaders: &mut [usize], mut at: usize) -> usize {
        while leaders[at] != at {
            leaders[at] = leaders[leaders[at]];
            at = leaders[at];
        }
        at
    }
    for (at, (_, marks)) in marked.iter().enumerate() {
        for &other in marks.iter().filter_map(|mark| openings.get(&mark.key)) {
            let (ours, theirs) = (leader(&mut leaders, at), leader(&mut leaders, other));
            leaders[ours] = theirs;
        }
    }
    let mut families = HashMap::<usize, Vec<usize>>::default();
    for at in 0..marked.len() {
        let leader = leader(&mut leaders, at);
        if leader != at {
            families.entry(leader).or_insert_with(|| vec![leader]).push(at);
        }
    }
    families.into_values().collect()
}

/// Gives each shared prompt and request to the oldest member that has it.
fn divide(mut members: Vec<Member>) -> Vec<(i64, Settled)> {
    let mut holders = HashMap::<u64, HashSet<SessionId>>::default();
    for member in &members {
        member.events().for_each(|(key, _)| _ = holders.entry(key).or_default().insert(member.stats.id));
    }
    let all_dated = members.iter().all(|member| member.stats.about.created.is_some());
    members.sort_by_cached_key(|member| {
        // Without dates of birth, the original is taken to be the one that went its own way first, or never did.
        let own = member.events().filter(|(key, _)| holders[key].len() == 1).filter_map(|(_, time)| time).min();
        let about = &member.stats.about;
        let is_known_copy = about.parent.is_some_and(|parent| parent.relation == Relation::Fork)
            || about.inherited.requests > 0
            || about.created > member.timeline.started(0).map(|start| start.plus_millis(60_000));
        (about.created.filter(|_| all_dated), is_known_copy, own.or(member.stats.ended), member.stats.id)
    });
    let (mut owners, mut settled) = (HashMap::<u64, (usize, SessionId)>::default(), Vec::new());
    for (age, member) in members.iter().enumerate() {
        let Member { stats, timeline, marks, .. } = member;
        let is_itself = |id: SessionId| id == stats.id || Some(id) == stats.about.former_id;
        let owner = |key: u64| owners.get(&key).copied().filter(|(_, owner)| !is_itself(*owner));
        // A hand-off keeps the times and words of prompts, so only its note and what follows can show a copy.
        let carried: HashSet<u64> = marks.iter().filter(|mark| mark.carried).map(|mark| mark.key).collect();
        let telling = member.events().filter(|(key, _)| !carried.contains(key));
        if let Some((_, parent)) = telling.filter_map(|(key, _)| owner(key)).max() {
            let shared = timeline.requests.iter().rposition(|request| request.key.and_then(owner).is_some());
            let prompt = marks.iter().rev().find(|mark| owner(mark.key).is_some());
            let turns = shared.map(|at| timeline.requests[at].turns).max(prompt.map(|mark| mark.turn + 1));
            let inherited = Inherited {
                turns: stats.about.inherited.turns.max(turns.unwrap_or_default()).min(stats.turns),
                requests: stats.about.inherited.requests.max(shared.map_or(0, |at| at + 1)),
            };
            let (tokens, started) = (timeline.tokens(inherited.requests), timeline.started(inherited.turns));
            let charges = timeline.charges(inherited.requests);
            settled.push((member.row, Settled { parent, inherited, tokens, charges, started }));
        }
        member.events().for_each(|(key, _)| _ = owners.entry(key).or_insert((age, stats.id)));
    }
    settled
}
