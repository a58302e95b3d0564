//! The tree of hand-offs, forks and sub-agents that a session is in.

use foldhash::{HashMap, HashSet};

use crate::index::{Catalog, Entry};
use crate::model::session::{Parent, Relation, SessionId};
use crate::storage::lineage::{Link, Segment};

#[derive(Debug, Clone, PartialEq)]
pub struct Member {
    pub id: SessionId,
    pub segment: Segment,
    /// Absent if its transcript is no longer here.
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

/// Who descends from whom, by the catalog and, where that is silent, by the records of hand-offs.
pub struct LineageGraph<'a> {
    catalog: &'a Catalog,
    recorded: HashMap<SessionId, Segment>,
}

impl<'a> LineageGraph<'a> {
    pub fn new(catalog: &'a Catalog, mut recorded: Vec<Segment>) -> Self {
        // Of several sightings of a session, the one with the most turns is the latest.
        recorded.sort_by_key(|segment| segment.turn_count);
        Self {
            catalog,
            recorded: recorded.into_iter().filter_map(|it| Some((SessionId::parse(&it.id)?, it))).collect(),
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

    /// A session, its parent, and so on up.
    fn line(&self, id: SessionId) -> impl Iterator<Item = SessionId> {
        let mut seen = HashSet::default();
        std::iter::successors(Some(id), |id| self.parent(*id).map(|parent| parent.id))
            .take_while(move |id| seen.insert(*id))
    }

    /// From the oldest ancestor down to the session itself.
    pub fn ancestry(&self, id: SessionId) -> Vec<Segment> {
        let mut segments: Vec<Segment> = self.line(id).filter_map(|id| self.segment(id)).collect();
        segments.reverse();
        segments
    }

    /// The whole tree, each member before its children, and those in the order of their start.
    pub fn tree(&self, id: SessionId, with_subagents: bool) -> Vec<Member> {
        let mut children = HashMap::<SessionId, Vec<SessionId>>::default();
        // A fork's copy of a sub-agent is no segment of its own.
        let is_shown =
            |it: &&Entry| !it.is_subagent() || it.id == id || (with_subagents && it.turns > it.inherited.turns);
        let present =
            self.catalog.iter().filter(is_shown).filter(|it| it.parent.is_some() || self.recorded.contains_key(&it.id));
        let gone = self.recorded.keys().copied().filter(|id| self.catalog.entry(*id).is_none());
        for child in present.map(|entry| entry.id).chain(gone) {
            self.parent(child).into_iter().for_each(|parent| children.entry(parent.id).or_default().push(child));
        }
        let (mut members, mut pending) =
            (Vec::new(), Vec::from_iter(self.line(id).last().map(|root| (root, String::new(), String::new()))));
        let mut seen = HashSet::default();
        while let Some((id, branches, trunk)) = pending.pop().filter(|(id, ..)| seen.insert(*id)) {
            let mut below = children.remove(&id).unwrap_or_default();
            below.retain(|child| !seen.contains(child));
            below.sort_by_cached_key(|child| {
                (self.catalog.entry(*child).map(|it| it.started), self.segment(*child).map(|it| it.started_at), *child)
            });
            let segment = self.segment(id);
            for (from_end, child) in below.into_iter().rev().enumerate() {
                let (branch, under) = match (&segment, from_end) {
                    // Nothing is known of this ancestor but its id.
                    (None, _) => ("", ""),
                    (_, 0) => ("└─", "  "),
                    _ => ("├─", "│ "),
                };
                // A long chain would march off the screen.
                let trunk = if trunk.chars().count() < 24 {
                    &trunk
                } else {
                    &trunk[..trunk.floor_char_boundary(trunk.len() - 2)]
                };
                pending.push((child, format!("{trunk}{branch}"), format!("{trunk}{under}")));
            }
            let title = self.catalog.entry(id).map(|entry| entry.title().to_owned());
            members.extend(segment.map(|segment| Member { id, segment, title, branches }));
        }
        members
    }
}
