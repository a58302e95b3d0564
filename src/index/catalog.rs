//! Every indexed session, with what only the whole set can tell: which copy counts, and who is whose sub-agent.

use std::cmp::Reverse;
use std::ops::Deref;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashMapExt, HashSet};
use rusqlite::Connection;

use super::database::{decode, decode_required};
use super::document::Facts;
use super::entry::{Entry, RecordEntry};
use super::forks::Settled;
use super::path_column;
use crate::agents::{self, Agent, Registry};
use crate::archive::{ARCHIVE, Shelf};
use crate::memory::MEMORY;
use crate::pricing::Prices;
use crate::session::{Origin, Parent, Relation, SessionId};

/// Entries by latest activity, the latest first.
#[derive(Default)]
pub struct Catalog {
    entries: Vec<Entry>,
    by_id: HashMap<SessionId, usize>,
    by_row: HashMap<i64, usize>,
}

impl Deref for Catalog {
    type Target = [Entry];

    fn deref(&self) -> &[Entry] {
        &self.entries
    }
}

/// Drops the sessions that went on under another id, and gives their children to the successors.
/// Returns the new id for each old one.
fn follow_changed_ids(entries: &mut Vec<Entry>) -> HashMap<SessionId, SessionId> {
    let change = |entry: &Entry| Some((entry.about.former_id.filter(|former| *former != entry.id)?, entry.id));
    let renamed: HashMap<_, _> = entries.iter().filter_map(change).collect();
    if renamed.is_empty() {
        return renamed;
    }
    entries.retain(|entry| !renamed.contains_key(&entry.id));
    for parent in entries.iter_mut().filter_map(|entry| entry.facts.about.parent.as_mut()) {
        parent.id = renamed.get(&parent.id).copied().unwrap_or(parent.id);
    }
    renamed
}

/// The adapter that reads a store, and for a shelf of the archive, the agent whose sessions are on it.
type Adapters = (&'static dyn Agent, Option<&'static dyn Agent>);

/// By the store's row. Those of unknown agents are left out.
fn adapters(database: &Connection, agents: Registry) -> Result<HashMap<i64, Adapters>> {
    let mut query = database.prepare_cached("SELECT id, agent, root FROM stores")?;
    let stores = query.query_map([], |row| Ok((row.get(0)?, row.get::<_, String>(1)?, path_column(row, 2)?)))?;
    let known = stores.collect::<rusqlite::Result<Vec<_>>>()?.into_iter().filter_map(|(row, name, root)| {
        if name == ARCHIVE.profile().name {
            return Some((row, (ARCHIVE, Some(agents::named(agents, Shelf { root }.agent())?))));
        }
        Some((row, (agents::named(agents, &name).or(agents::named(&[MEMORY], &name))?, None)))
    });
    Ok(known.collect())
}

impl Catalog {
    pub(super) fn load(database: &Connection, agents: Registry, prices: &Prices) -> Result<Self> {
        let snapshot = database.unchecked_transaction()?;
        let adapters = adapters(&snapshot, agents)?;
        let mut query = snapshot.prepare_cached("SELECT id, store, source, part, facts, settled FROM sessions")?;
        let count: u32 = snapshot.query_row("SELECT count(*) FROM sessions", [], |row| row.get(0))?;
        let (mut rows, mut entries, mut cost) =
            (query.query([])?, Vec::with_capacity(count as usize), prices.calculator());
        while let Some(row) = rows.next()? {
            let store = row.get(1)?;
            let Some(&(reader, shelved)) = adapters.get(&store) else { continue };
            let mut facts: Facts = decode_required(row, 4)?;
            if let Some(settled) = decode::<Settled>(row, 5)? {
                settled.apply(&mut facts);
            }
            let (source, part) = (row.get(2)?, row.get::<_, u32>(3)? as usize);
            let (total_tokens, subagents) = (facts.tokens, Vec::new());
            let total_cost = facts.charges.iter().map(|charge| cost(charge, &facts.about.models)).sum();
            let row = row.get(0)?;
            let record = facts.about.saved.take().map(|saved| {
                let (project, remote) = (facts.about.project.clone(), facts.about.remote.clone());
                Box::new(RecordEntry { saved: *saved, row, ended: facts.ended, project, remote })
            });
            let is_recorded = |agent: &&dyn Agent, name: &str| {
                [agent.recorded_as(), agent.profile().name].iter().any(|own| own.eq_ignore_ascii_case(name))
            };
            let recorded = record
                .as_ref()
                .and_then(|record| agents.iter().copied().find(|agent| is_recorded(agent, &record.saved.agent)));
            let mut agent = recorded.unwrap_or(reader);
            if let Some(own) = shelved {
                (agent, facts.about.origin) = (own, Origin::Archive);
            }
            entries.push(Entry {
                agent,
                reader,
                facts,
                record,
                total_tokens,
                total_cost,
                subagent_count: 0,
                root: 0,
                subagents,
                row,
                store,
                source,
                part,
            });
        }
        Ok(Self::new(entries))
    }

    pub(super) fn new(mut entries: Vec<Entry>) -> Self {
        let mut best = HashMap::with_capacity(entries.len());
        let standing = |entry: &Entry| {
            let is_live = entry.about.origin == Origin::Live;
            (entry.about.precedence, entry.ended, entry.turns, is_live, Reverse(entry.store), entry.source, entry.row)
        };
        for entry in &entries {
            let known = best.entry(entry.id).or_insert(standing(entry));
            *known = standing(entry).max(*known);
        }
        // A session that is here stands for its record too. Of two records, the later counts.
        let mut records = HashMap::<SessionId, Box<RecordEntry>>::default();
        for (id, record) in entries.iter_mut().filter_map(|entry| Some((entry.id, entry.record.take()?))) {
            if records
                .get(&id)
                .is_none_or(|known| (known.ended, &known.saved.folder) < (record.ended, &record.saved.folder))
            {
                records.insert(id, record);
            }
        }
        let counts = |entry: &Entry| match (entry.about.origin, best.get(&entry.id)) {
            (Origin::Record, Some((i64::MIN, ..))) => {
                records.get(&entry.id).is_some_and(|record| record.row == entry.row)
            }
            (_, best) => best == Some(&standing(entry)),
        };
        entries.retain(counts);
        let renamed = follow_changed_ids(&mut entries);
        for entry in &mut entries {
            entry.record = records.remove(&entry.id).or_else(|| records.remove(&entry.about.former_id?));
            let about = &mut entry.facts.about;
            about.remote = about.remote.take().or_else(|| entry.record.as_ref()?.remote.clone());
        }
        entries.sort_by_cached_key(|entry| (Reverse(entry.ended), entry.id));
        let mut by_id: HashMap<_, _> = entries.iter().enumerate().map(|(at, entry)| (entry.id, at)).collect();
        for (former, current) in renamed {
            by_id.extend(by_id.get(&current).map(|at| (former, *at)));
        }
        let mut by_row = HashMap::with_capacity(entries.len() * 2);
        by_row.extend(entries.iter().enumerate().flat_map(|(at, entry)| entry.rows().map(move |row| (row, at))));
        let mut catalog = Self { entries, by_id, by_row };
        catalog.name_hashed_projects();
        catalog.link_subagents();
        catalog
    }

    /// A directory that one agent knows only by its hash, another may know by name.
    fn name_hashed_projects(&mut self) {
        if self.iter().all(|entry| entry.about.project_digest.is_none()) {
            return;
        }
        let projects: HashSet<String> = self.iter().filter_map(|entry| entry.about.project.clone()).collect();
        let mut by_agent = HashMap::<&str, HashMap<String, &String>>::default();
        for entry in self.entries.iter_mut().filter(|entry| entry.about.project_digest.is_some()) {
            let known = by_agent.entry(entry.cli()).or_insert_with(|| {
                let digests = |path| entry.agent.project_digests(path).into_iter();
                projects.iter().flat_map(|path| digests(path).map(move |digest| (digest, path))).collect()
            });
            if let Some(&project) = entry.about.project_digest.as_ref().and_then(|digest| known.get(digest)) {
                entry.facts.about.project = Some(project.clone());
            }
        }
    }

    fn link_subagents(&mut self) {
        let is_subagent = |at: &usize| self[*at].about.is_subagent();
        let declared = |entry: &Entry| self.position(entry.about.parent?.id).filter(|_| entry.about.is_subagent());
        let mut parents: Vec<Option<usize>> = self.iter().map(declared).collect();
        // A sub-agent's folder or header may name only the root, where a call names the one that started it.
        for (at, entry) in self.iter().enumerate() {
            // Some sub-agents are stored like any session, and only the call tells what they are.
            let can_be_child =
                |child: &usize| is_subagent(child) || (self[*child].about.parent.is_none() && *child != at);
            for child in entry.spawned.iter().filter_map(|id| self.position(*id)).filter(can_be_child) {
                if parents[child].is_none() || is_subagent(&at) {
                    parents[child] = Some(at);
                }
            }
        }
        for (at, parent) in parents.iter().enumerate() {
            self.entries[at].root = at;
            if let Some(parent) = *parent {
                self.entries[at].facts.about.parent =
                    Some(Parent { id: self[parent].id, relation: Relation::Subagent });
                self.entries[parent].subagents.push(at);
            }
        }
        // Going down from the roots never reaches sessions that claim each other as parents.
        let mut order: Vec<usize> = (0..self.len()).filter(|at| parents[*at].is_none()).collect();
        let mut next = 0;
        while let Some(&at) = order.get(next) {
            let below = order.len();
            order.extend(&self[at].subagents);
            order[below..].iter().for_each(|&child| self.entries[child].root = self.entries[at].root);
            next += 1;
        }
        for &at in order.iter().rev() {
            let entry = &self[at];
            let unwritten = entry.spawned.iter().filter(|id| self.position(**id).is_none()).count();
            let unnamed =
                entry.subagents.iter().filter(|child| entry.spawned.binary_search(&self[**child].id).is_err());
            let unlinked = entry.unnamed_spawns.saturating_sub(unnamed.count());
            let below = entry.subagents.iter().map(|child| &self[*child]);
            let count = unwritten + unlinked + below.clone().map(|child| child.subagent_count + 1).sum::<usize>();
            let cost = below.clone().map(|child| child.total_cost).chain([entry.total_cost]).sum();
            let tokens = below
                .map(|child| child.total_tokens)
                .chain([entry.tokens])
                .flatten()
                .reduce(|a, b| [a, b].into_iter().sum());
            (self.entries[at].subagent_count, self.entries[at].total_tokens) = (count, tokens);
            self.entries[at].total_cost = cost;
        }
    }

    pub fn position(&self, id: SessionId) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    pub fn position_of_row(&self, row: i64) -> Option<usize> {
        self.by_row.get(&row).copied()
    }

    pub fn entry(&self, id: SessionId) -> Option<&Entry> {
        self.position(id).map(|at| &self[at])
    }

    /// Like [`entry`](Self::entry), for an id that was there a moment ago.
    pub fn require(&self, id: SessionId) -> Result<&Entry> {
        self.entry(id).context("the session has just been deleted")
    }

    /// The sub-agent that a call of `caller` names. Following these always ends, even if sessions name each other.
    pub fn subagent(&self, caller: &Entry, id: SessionId) -> Option<&Entry> {
        let subagent =
            self.entry(id).filter(|subagent| subagent.about.is_subagent() && self[subagent.root].id != id)?;
        // A fork's inherited calls name its parent's sub-agents.
        (!caller.about.is_subagent() || subagent.about.parent?.id == caller.id).then_some(subagent)
    }

    /// An entry and its sub-agents, at any depth.
    pub fn with_subagents<'a>(&'a self, entry: &'a Entry) -> Vec<&'a Entry> {
        let mut all = vec![entry];
        let mut next = 0;
        while let Some(&parent) = all.get(next).filter(|_| all.len() <= self.len()) {
            all.extend(parent.subagents.iter().map(|at| &self[*at]));
            next += 1;
        }
        all
    }

    /// Sessions that are nobody's sub-agent.
    pub fn top_level(&self) -> impl Iterator<Item = &Entry> {
        self.iter().filter(|entry| !entry.about.is_subagent())
    }
}
