//! Every indexed session, with what only the whole set can tell: which copy counts, and who is whose sub-agent.

use std::cmp::Reverse;
use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashMapExt, HashSet};
use rusqlite::Connection;

use super::copies::{follow_changed_ids, keep_best_copies};
use super::database::decode;
use super::entry::Entry;
use super::forks::Settled;
use super::packed::{Head, Packed, Workspaces};
use super::{RowId, store_id_columns};
use crate::agents::{self, Agent, Registry};
use crate::model::pricing::Prices;
use crate::model::session::{Origin, Parent, Relation, SessionId};
use crate::model::store::StoreKind;

/// Entries by latest activity, the latest first.
#[derive(Default)]
pub struct Catalog {
    entries: Vec<Entry>,
    by_id: HashMap<SessionId, usize>,
    by_row: HashMap<RowId, usize>,
}

impl Deref for Catalog {
    type Target = [Entry];

    fn deref(&self) -> &[Entry] {
        &self.entries
    }
}

/// The kind of each store and the agent whose sessions it holds, by the store's row. The stores of agents that are not
/// in the registry are left out.
fn stores(database: &Connection, agents: Registry) -> Result<HashMap<RowId, (StoreKind, &'static dyn Agent)>> {
    let mut query = database.prepare_cached("SELECT kind, agent, root, id FROM stores")?;
    let mut rows = query.query([])?;
    let mut stores = HashMap::new();
    while let Some(row) = rows.next()? {
        let id = store_id_columns(row)?;
        // Each record names its own agent.
        let agent = if id.kind == StoreKind::Memory { Some(agents::UNKNOWN) } else { agents::named(agents, &id.agent) };
        if let Some(agent) = agent {
            stores.insert(row.get(3)?, (id.kind, agent));
        }
    }
    Ok(stores)
}

impl Catalog {
    pub(super) fn load(database: &Connection, agents: Registry, prices: &Prices) -> Result<Self> {
        let snapshot = database.unchecked_transaction()?;
        let stores = stores(&snapshot, agents)?;
        let mut query = snapshot.prepare_cached("SELECT id, store, source, part, facts, settled FROM sessions")?;
        let count: u32 = snapshot.query_row("SELECT count(*) FROM sessions", [], |row| row.get(0))?;
        let (mut rows, mut entries) = (query.query([])?, Vec::with_capacity(count as usize));
        let (mut workspaces, mut cost) = (Workspaces::default(), prices.calculator());
        while let Some(row) = rows.next()? {
            let store = row.get(1)?;
            let Some(&(store_kind, store_agent)) = stores.get(&store) else { continue };
            let mut packed = Packed::in_column(row, 4)?;
            if let Some(settled) = decode::<Settled>(row, 5)? {
                packed = Packed::of(settled.applied_to(packed.stats()))?;
            }
            let head = packed.head();
            let is_recorded = |agent: &&dyn Agent, name: &str| {
                [agent.recorded_as(), agent.profile().name].iter().any(|own| own.eq_ignore_ascii_case(name))
            };
            let recorded = head.recorded_agent.and_then(|name| agents.iter().copied().find(|it| is_recorded(it, name)));
            let agent = recorded.unwrap_or(store_agent);
            let mut entry = Entry::new(agent, row.get(0)?, &packed, &head, workspaces.of(&head));
            entry.store_kind = store_kind;
            entry.store = store;
            entry.source = row.get(2)?;
            entry.part = row.get::<_, u32>(3)? as usize;
            entry.origin = if store_kind == StoreKind::Archive { Origin::Archive } else { head.origin };
            entry.total_cost =
                head.charges.iter().map(|charge| cost(charge, charge.model_among(&entry.workspace.models))).sum();
            entries.push(entry);
        }
        Ok(Self::new(entries))
    }

    pub(super) fn new(mut entries: Vec<Entry>) -> Self {
        keep_best_copies(&mut entries);
        let renamed = follow_changed_ids(&mut entries);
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
        if self.iter().all(|entry| entry.workspace.project_digest.is_none()) {
            return;
        }
        let projects: HashSet<&String> = self.iter().filter_map(|entry| entry.workspace.project.as_ref()).collect();
        let projects: Vec<String> = projects.into_iter().cloned().collect();
        let mut by_agent = HashMap::<&str, HashMap<String, &String>>::default();
        for entry in self.entries.iter_mut().filter(|entry| entry.workspace.project_digest.is_some()) {
            let known = by_agent.entry(entry.cli()).or_insert_with(|| {
                let digests = |path| entry.agent.project_digests(path).into_iter();
                projects.iter().flat_map(|path| digests(path).map(move |digest| (digest, path))).collect()
            });
            if let Some(&project) = entry.workspace.project_digest.as_ref().and_then(|digest| known.get(digest)) {
                Arc::make_mut(&mut entry.workspace).project = Some(project.clone());
            }
        }
    }

    fn link_subagents(&mut self) {
        let is_subagent = |at: &usize| self[*at].is_subagent();
        let declared = |entry: &Entry| self.position(entry.parent?.id).filter(|_| entry.is_subagent());
        let mut parents: Vec<Option<usize>> = self.iter().map(declared).collect();
        // A sub-agent's folder or header may name only the root, where a call names the one that started it.
        for (at, entry) in self.iter().enumerate().filter(|(_, entry)| entry.has_spawned) {
            // Some sub-agents are stored like any session, and only the call tells what they are.
            let can_be_child = |child: &usize| is_subagent(child) || (self[*child].parent.is_none() && *child != at);
            for child in entry.packed.head().spawned.iter().filter_map(|id| self.position(*id)).filter(can_be_child) {
                if parents[child].is_none() || is_subagent(&at) {
                    parents[child] = Some(at);
                }
            }
        }
        for (at, parent) in parents.iter().enumerate() {
            self.entries[at].root = at;
            if let Some(parent) = *parent {
                self.entries[at].parent = Some(Parent { id: self[parent].id, relation: Relation::Subagent });
                self.entries[parent].subagents.push(at);
            }
        }
        // Going down from the roots never reaches sessions that claim each other as parents.
        let is_head = |at: &usize| parents[*at].is_none() && (self[*at].has_spawned || !self[*at].subagents.is_empty());
        let mut order: Vec<usize> = (0..self.len()).filter(is_head).collect();
        let mut next = 0;
        while let Some(&at) = order.get(next) {
            let below = order.len();
            order.extend(&self[at].subagents);
            order[below..].iter().for_each(|&child| self.entries[child].root = self.entries[at].root);
            next += 1;
        }
        for &at in order.iter().rev() {
            let entry = &self[at];
            let Head { spawned, unnamed_spawns, .. } = entry.packed.head();
            let unwritten = spawned.iter().filter(|id| self.position(**id).is_none()).count();
            let below = entry.subagents.iter().map(|child| &self[*child]);
            let unnamed = below.clone().filter(|child| spawned.binary_search(&child.id).is_err());
            let unlinked = unnamed_spawns.saturating_sub(unnamed.count());
            let count = unwritten + unlinked + below.clone().map(|child| child.subagent_count + 1).sum::<usize>();
            let cost = below.clone().chain([entry]).map(|it| it.total_cost).sum();
            let tokens = below.chain([entry]).filter_map(|it| it.total_tokens).reduce(|a, b| [a, b].into_iter().sum());
            (self.entries[at].subagent_count, self.entries[at].total_tokens) = (count, tokens);
            self.entries[at].total_cost = cost;
        }
    }

    /// The entries at the positions that `keep` accepts, with empty titles. A sub-agent is kept only with its session.
    pub(crate) fn without_titles(&self, keep: impl Fn(usize) -> bool) -> Self {
        let mut entries = Vec::new();
        let mut new_positions = vec![None; self.len()];
        for (position, entry) in self.iter().enumerate() {
            if keep(position) && keep(entry.root) {
                new_positions[position] = Some(entries.len());
                entries.push(entry.untitled());
            }
        }
        for (position, entry) in entries.iter_mut().enumerate() {
            entry.root = new_positions[entry.root].unwrap_or(position);
            entry.subagents = entry.subagents.iter().filter_map(|subagent| new_positions[*subagent]).collect();
        }
        let by_id = self.by_id.iter().filter_map(|(id, at)| Some((*id, new_positions[*at]?))).collect();
        let by_row = self.by_row.iter().filter_map(|(row, at)| Some((*row, new_positions[*at]?))).collect();
        Self { entries, by_id, by_row }
    }

    pub fn position(&self, id: SessionId) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    pub fn position_of_row(&self, row: RowId) -> Option<usize> {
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
        let subagent = self.entry(id).filter(|subagent| subagent.is_subagent() && self[subagent.root].id != id)?;
        // A fork's inherited calls name its parent's sub-agents.
        (!caller.is_subagent() || subagent.parent?.id == caller.id).then_some(subagent)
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
        self.iter().filter(|entry| !entry.is_subagent())
    }
}
