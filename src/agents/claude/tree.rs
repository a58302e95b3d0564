//! Works out which turns the latest one descends from. Each row names its parent, and a rewind or a second terminal
//! leaves a row with two children.

use foldhash::HashMap;

use crate::agents::support::json::Peek;
use crate::model::session::{Turn, TurnKind, digest};

/// What a row says about the one before it.
#[derive(Clone, Copy)]
pub enum Parent {
    /// The digest of that row's id. The row may come later in the file, or not at all.
    Row(u64),
    /// The row starts the conversation over.
    Root,
    /// It says nothing, so it follows the row before it in the file.
    Unknown,
}

impl Parent {
    pub fn named(id: Option<&str>) -> Self {
        id.map_or(Self::Unknown, |id| Self::Row(digest(id)))
    }
}

struct Row {
    parent: Parent,
    /// The position of the parent, if that was known when the row was added.
    parent_position: Option<usize>,
    /// The turn that the row started or added to.
    turn: Option<usize>,
    /// Whether the turn makes a branch if it is not an ancestor of the latest one. Other turns, such as notices, often
    /// hang beside the conversation, and go with their parent.
    can_branch: bool,
}

#[derive(Default)]
pub struct Tree {
    rows: Vec<Row>,
    /// The position of each row, by the digest of its id.
    positions: HashMap<u64, usize>,
    /// The rows that were written again since the last new one.
    repeated: Vec<u64>,
    /// The row that the conversation ends with.
    tip: Option<usize>,
}

impl Tree {
    /// Adds a row. One with no id follows the row before it, but cannot be a parent.
    pub fn add(&mut self, id: Option<&str>, parent: Parent) {
        // When history is written again, what goes on from the copy also goes on from all that came before the copy.
        if let Parent::Row(parent) = parent
            && self.repeated.contains(&parent)
            && let Some(tip) = self.tip
            && self.positions.get(&parent).is_some_and(|original| *original < tip)
        {
            self.positions.insert(parent, tip);
        }
        self.repeated.clear();
        let parent_position =
            if let Parent::Row(parent) = parent { self.positions.get(&parent).copied() } else { None };
        if let Some(id) = id {
            self.positions.insert(digest(id), self.rows.len());
        }
        self.rows.push(Row { parent, parent_position, turn: None, can_branch: false });
    }

    /// Adds a row that is not worth parsing, but may be the parent of one that is.
    pub fn add_unparsed(&mut self, line: &[u8]) {
        let peek = Peek::new(line);
        if line.starts_with(b"{\"parentUuid\":") || peek.text("uuid").is_some() {
            self.add_link(peek.text("uuid").or_else(|| last_uuid(line)), peek.text("parentUuid"));
        }
    }

    /// Adds a row that holds nothing but its place in the tree.
    pub fn add_link(&mut self, id: Option<&str>, parent: Option<&str>) {
        if id.is_some_and(|id| !self.note_repeat(id)) {
            self.add(id, Parent::named(parent));
        }
    }

    /// Returns whether a row with this id has been added before.
    pub fn note_repeat(&mut self, id: &str) -> bool {
        let is_repeat = self.positions.contains_key(&digest(id));
        if is_repeat {
            self.repeated.push(digest(id));
        }
        is_repeat
    }

    /// Notes the turn that the latest row started or added to.
    pub fn set_turn(&mut self, number: usize, turn: &Turn) {
        if let Some(row) = self.rows.last_mut() {
            row.turn = Some(number);
            row.can_branch = !matches!(turn.kind, TurnKind::Notice | TurnKind::Remark | TurnKind::Compaction);
        }
    }

    /// Makes the latest row the end of the conversation.
    pub fn set_tip(&mut self) {
        self.tip = self.rows.len().checked_sub(1);
    }

    /// Returns the numbers of the turns that are on other branches, in order.
    pub fn other_turns(self) -> Vec<usize> {
        let parents = self.resolve_parents();
        let mut is_ancestor = vec![false; self.rows.len()];
        let mut next = self.tip;
        let mut earliest = self.rows.len();
        while let Some(at) = next {
            is_ancestor[at] = true;
            earliest = earliest.min(at);
            // Links that go in a circle must not cost all that came before them.
            next =
                parents[at].and_then(|parent| if is_ancestor[parent] { earliest.checked_sub(1) } else { Some(parent) });
        }
        // The rows of parallel calls hang beside each other, so one ancestor among its rows keeps a turn.
        let ancestors = self.rows.iter().zip(&is_ancestor).filter(|(_, is_ancestor)| **is_ancestor);
        let kept: foldhash::HashSet<usize> = ancestors.filter_map(|(row, _)| row.turn).collect();
        let mut is_aside = vec![false; self.rows.len()];
        let mut turns = Vec::new();
        for (at, row) in self.rows.iter().enumerate() {
            let is_kept = is_ancestor[at] || row.turn.is_some_and(|turn| kept.contains(&turn));
            is_aside[at] = !is_kept && (row.can_branch || parents[at].is_some_and(|parent| is_aside[parent]));
            if is_aside[at] {
                turns.extend(row.turn);
            }
        }
        turns.sort_unstable();
        turns.dedup();
        turns
    }

    /// Returns the position of each row's parent. A parent that was never written is taken to be the row before the
    /// first one that names it.
    fn resolve_parents(&self) -> Vec<Option<usize>> {
        let mut parents = Vec::with_capacity(self.rows.len());
        let mut missing = HashMap::default();
        for (at, row) in self.rows.iter().enumerate() {
            parents.push(match row.parent {
                Parent::Row(id) => match row.parent_position.or_else(|| self.positions.get(&id).copied()) {
                    Some(parent) => Some(parent),
                    None => *missing.entry(id).or_insert(at.checked_sub(1)),
                },
                Parent::Root => None,
                Parent::Unknown => at.checked_sub(1),
            });
        }
        parents
    }
}

/// Returns the last `uuid` in a line. A row's own follows its payload, which may have others.
fn last_uuid(line: &[u8]) -> Option<&str> {
    const FIELD: &[u8] = b"\"uuid\":\"";
    let value = &line[memchr::memmem::rfind(line, FIELD)? + FIELD.len()..];
    str::from_utf8(&value[..memchr::memchr(b'"', value)?]).ok()
}
