//! The tree of hand-offs, forks and sub-agents that a session is in.

use foldhash::{HashMap, HashSet};

use crate::index::{Catalog, Entry};
use crate::model::session::{Parent, Relation, SessionId};
use crate::storage::lineage::{Link, Segment};

/// One session in a tree.
#[derive(Debug, Clone, PartialEq)]
pub struct Member {
    pub id: SessionId,
    pub segment: Segment,
    /// The title is absent if the transcript is no longer here.
    pub title: Option<String>,
    /// The lines that lead to it in a drawing of the tree, such as `│  └─`.
    pub branches: String,
}

impl Member {
    pub fn relation(&self) -> Option<Relation> {
        self.segment.parent.as_ref().map(|parent| parent.relation)
    }
}

fn segment_of(entry: &Entry) -> Segment {
    Segment {
        id: entry.id.to_string(),
        native_id: entry.about().native_id.clone(),
        cli: entry.cli().to_owned(),
        parent: entry.parent.map(Link::from),
        started_at: entry.started.map(|time| time.to_string()),
        turn_count: entry.own_turns(),
    }
}

/// The parent of each session. It comes from the catalog, or failing that, from the lineage records of hand-offs.
pub struct LineageGraph<'a> {
    catalog: &'a Catalog,
    recorded: HashMap<SessionId, Segment>,
}

impl<'a> LineageGraph<'a> {
    pub fn new(catalog: &'a Catalog, mut recorded: Vec<Segment>) -> Self {
        // Of several records of a session, the one with the most turns is the latest.
        recorded.sort_by_key(|segment| segment.turn_count);
        Self {
            catalog,
            recorded: recorded
                .into_iter()
                .filter_map(|segment| Some((SessionId::parse(&segment.id)?, segment)))
                .collect(),
        }
    }

    fn parent(&self, id: SessionId) -> Option<Parent> {
        let recorded = || {
            let link = self.recorded.get(&id)?.parent.as_ref()?;
            Some(Parent { id: SessionId::parse(&link.id)?, relation: link.relation })
        };
        self.catalog.entry(id).and_then(|entry| entry.parent).or_else(recorded)
    }

    fn segment(&self, id: SessionId) -> Option<Segment> {
        let parent = self.parent(id).map(Link::from);
        let segment = self.catalog.entry(id).map(segment_of).or_else(|| self.recorded.get(&id).cloned())?;
        Some(Segment { parent, ..segment })
    }

    /// Returns a session, its parent, and so on up. It stops if the chain loops.
    fn ancestors(&self, id: SessionId) -> impl Iterator<Item = SessionId> {
        let mut seen = HashSet::default();
        std::iter::successors(Some(id), |id| self.parent(*id).map(|parent| parent.id))
            .take_while(move |id| seen.insert(*id))
    }

    /// Returns the chain from the oldest ancestor down to the session itself.
    pub fn ancestry(&self, id: SessionId) -> Vec<Segment> {
        let mut segments: Vec<Segment> = self.ancestors(id).filter_map(|id| self.segment(id)).collect();
        segments.reverse();
        segments
    }

    /// Returns the whole tree that a session is in. Each member comes before its children, and those are in the order
    /// in which they started.
    pub fn tree(&self, id: SessionId, with_subagents: bool) -> Vec<Member> {
        let mut children = self.children_by_parent(id, with_subagents);
        let root = self.ancestors(id).last().unwrap_or(id);
        let mut stack = vec![PendingMember { id: root, branches: String::new(), indent: String::new() }];
        let mut seen = HashSet::default();
        let mut members = Vec::new();
        while let Some(PendingMember { id, branches, indent }) = stack.pop() {
            if !seen.insert(id) {
                break;
            }
            let mut own_children = children.remove(&id).unwrap_or_default();
            own_children.retain(|child| !seen.contains(child));
            own_children.sort_by_cached_key(|&child| {
                let started = self.catalog.entry(child).map(|entry| entry.started);
                (started, self.segment(child).map(|segment| segment.started_at), child)
            });
            let segment = self.segment(id);
            let indent = limit_indent(&indent);
            for (from_end, child) in own_children.into_iter().rev().enumerate() {
                let (branch, continuation) = match (&segment, from_end) {
                    // Nothing is known of this ancestor but its id, so it is not drawn.
                    (None, _) => ("", ""),
                    (_, 0) => ("└─", "  "),
                    _ => ("├─", "│ "),
                };
                let branches = format!("{indent}{branch}");
                stack.push(PendingMember { id: child, branches, indent: format!("{indent}{continuation}") });
            }
            if let Some(segment) = segment {
                let title = self.catalog.entry(id).map(|entry| entry.title().to_owned());
                members.push(Member { id, segment, title, branches });
            }
        }
        members
    }

    /// Returns the children of every session. The sub-agent `shown` is among them even without `with_subagents`.
    fn children_by_parent(&self, shown: SessionId, with_subagents: bool) -> HashMap<SessionId, Vec<SessionId>> {
        // A fork's copy of a sub-agent has no turns of its own, and is left out.
        let is_shown = |entry: &&Entry| {
            !entry.is_subagent() || entry.id == shown || (with_subagents && entry.turns > entry.inherited.turns)
        };
        let may_have_parent = |entry: &&Entry| entry.parent.is_some() || self.recorded.contains_key(&entry.id);
        let present = self.catalog.iter().filter(is_shown).filter(may_have_parent).map(|entry| entry.id);
        let gone = self.recorded.keys().copied().filter(|id| self.catalog.entry(*id).is_none());
        let mut children = HashMap::<SessionId, Vec<SessionId>>::default();
        for child in present.chain(gone) {
            if let Some(parent) = self.parent(child) {
                children.entry(parent.id).or_default().push(child);
            }
        }
        children
    }
}

/// A session that the walk down the tree has yet to visit.
struct PendingMember {
    id: SessionId,
    branches: String,
    /// What the lines of its children start with.
    indent: String,
}

/// Stops a long chain from being indented off the screen.
fn limit_indent(indent: &str) -> &str {
    const MAX_CHARS: usize = 24;
    if indent.chars().count() < MAX_CHARS { indent } else { &indent[..indent.floor_char_boundary(indent.len() - 2)] }
}
