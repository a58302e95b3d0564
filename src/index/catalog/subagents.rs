//! Linking sub-agents to the sessions that started them, and adding their usage to those sessions' totals.

use super::Catalog;
use crate::index::{Entry, Position};
use crate::model::session::{Parent, Relation, SessionId};

impl Catalog {
    /// Returns the sub-agent that a call of `caller` names. Following these links always ends, even if sessions name
    /// each other.
    pub fn subagent(&self, caller: &Entry, id: SessionId) -> Option<&Entry> {
        let subagent = self.entry(id).filter(|subagent| subagent.is_subagent() && self[subagent.root].id != id)?;
        // A top-level caller need not be the parent, since a fork's inherited calls name the original's sub-agents.
        (!caller.is_subagent() || subagent.parent?.id == caller.id).then_some(subagent)
    }

    /// Returns an entry and its sub-agents, at any depth.
    pub fn with_subagents<'a>(&'a self, entry: &'a Entry) -> Vec<&'a Entry> {
        let mut all = vec![entry];
        let mut next = 0;
        // The limit on the length ends the loop if sessions are each other's sub-agents.
        while next < all.len() && all.len() <= self.len() {
            let parent = all[next];
            all.extend(parent.subagents.iter().map(|position| &self[*position]));
            next += 1;
        }
        all
    }

    /// Sets `parent`, `subagents`, `root` and the totals of every entry.
    pub(super) fn link_subagents(&mut self) {
        let parents = self.find_parents();
        for (position, parent) in self.positions().zip(&parents) {
            self.entries[position].root = position;
            if let Some(parent) = *parent {
                self.entries[position].parent = Some(Parent { id: self[parent].id, relation: Relation::Subagent });
                self.entries[parent].subagents.push(position);
            }
        }

        // This walk starts at the roots, so it never reaches sessions that claim each other as parents.
        let has_subagents = |entry: &Entry| entry.has_spawned || !entry.subagents.is_empty();
        let mut top_down: Vec<Position> = self
            .positions()
            .filter(|&position| parents[position].is_none() && has_subagents(&self[position]))
            .collect();
        let mut next = 0;
        while let Some(&position) = top_down.get(next) {
            if let Some(parent) = parents[position] {
                self.entries[position].root = self[parent].root;
            }
            top_down.extend(&self[position].subagents);
            next += 1;
        }
        for &position in top_down.iter().rev() {
            self.add_subagent_totals(position);
        }
    }

    /// Returns, for each entry that is a sub-agent, the position of the session that started it.
    fn find_parents(&self) -> Vec<Option<Position>> {
        let declared_parent = |entry: &Entry| if entry.is_subagent() { self.position(entry.parent?.id) } else { None };
        let mut parents: Vec<Option<Position>> = self.iter().map(declared_parent).collect();
        for (position, caller) in self.with_positions().filter(|(_, entry)| entry.has_spawned) {
            for child in caller.packed.header().spawned.iter().filter_map(|id| self.position(*id)) {
                // Some sub-agents are stored like any other session, and only the call shows what they are.
                let can_be_child = self[child].is_subagent() || (self[child].parent.is_none() && child != position);
                // A nested sub-agent's folder or header may name only the root, so a sub-agent's call overrides it.
                if can_be_child && (parents[child].is_none() || caller.is_subagent()) {
                    parents[child] = Some(position);
                }
            }
        }
        parents
    }

    /// Adds the totals of an entry's direct sub-agents to its own. Theirs must be complete already.
    fn add_subagent_totals(&mut self, position: Position) {
        let entry = &self[position];
        let header = entry.packed.header();
        let children = || entry.subagents.iter().map(|child| &self[*child]);

        // A sub-agent that a call started is counted even if it left no transcript.
        let named_missing = header.spawned.iter().filter(|id| self.position(**id).is_none()).count();
        let unnamed_present = children().filter(|child| header.spawned.binary_search(&child.id).is_err()).count();
        let unnamed_missing = header.unnamed_spawns.saturating_sub(unnamed_present);
        let present: usize = children().map(|child| child.subagent_count + 1).sum();
        let cost = children().chain([entry]).map(|member| member.total_cost).sum();
        let tokens =
            children().chain([entry]).filter_map(|member| member.total_tokens).reduce(|a, b| [a, b].into_iter().sum());

        let entry = &mut self.entries[position];
        entry.subagent_count = named_missing + unnamed_missing + present;
        entry.lacks_subagents = named_missing > 0;
        entry.total_cost = cost;
        entry.total_cost.is_incomplete |= entry.lacks_subagents;
        entry.total_tokens = tokens;
    }
}
