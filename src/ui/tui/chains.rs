//! Putting the list in order: pinned sessions come first, and the sessions of a hand-off chain share one row.

use foldhash::HashMap;

use crate::index::{Catalog, Position};
use crate::model::session::{Relation, SessionId};

/// The listed sessions of each hand-off chain. The latest is the chain's *head*, and stands for it in the list.
#[derive(Default)]
pub struct Chains {
    /// The other sessions of each head's chain, the latest first.
    earlier: HashMap<Position, Vec<Position>>,
    /// The head of each of those sessions.
    heads: HashMap<Position, Position>,
}

impl Chains {
    /// Takes sessions with the latest first, and returns the rows of the folded list, with their chains.
    pub fn fold(catalog: &Catalog, sessions: impl IntoIterator<Item = Position>) -> (Vec<Position>, Self) {
        let mut chains = Self::default();
        let mut rows = Vec::new();
        let mut origins = HashMap::default();
        let mut head_by_origin = HashMap::default();
        for session in sessions {
            let origin = origin_of(catalog, catalog[session].id, &mut origins);
            let head = *head_by_origin.entry(origin).or_insert(session);
            if head == session {
                rows.push(session);
            } else {
                chains.earlier.entry(head).or_default().push(session);
                chains.heads.insert(session, head);
            }
        }
        rows.sort_by_cached_key(|head| !chains.members(*head).any(|member| catalog[member].is_pinned()));
        (rows, chains)
    }

    /// Returns the sessions that are folded into this one's row. There are none unless it is a head.
    pub fn earlier(&self, head: Position) -> &[Position] {
        self.earlier.get(&head).map_or(&[], Vec::as_slice)
    }

    /// Returns a head and the sessions that are folded into its row.
    pub fn members(&self, head: Position) -> impl Iterator<Item = Position> {
        [head].into_iter().chain(self.earlier(head).iter().copied())
    }

    /// Returns the head of a session's chain. A session that is in no chain is its own head.
    pub fn head_of(&self, session: Position) -> Position {
        self.heads.get(&session).copied().unwrap_or(session)
    }

    /// Returns how many sessions have no row while every chain is folded.
    pub fn earlier_count(&self) -> usize {
        self.heads.len()
    }
}

/// Follows hand-offs back to the session that began the chain, which may no longer be in the catalog. `known` keeps the
/// answers, so that a long chain is walked once.
fn origin_of(catalog: &Catalog, session: SessionId, known: &mut HashMap<SessionId, SessionId>) -> SessionId {
    let source_of = |id| {
        let parent = catalog.entry(id)?.parent?;
        (parent.relation == Relation::Handoff).then_some(parent.id)
    };
    let mut walked = Vec::new();
    let mut current = session;
    while !known.contains_key(&current)
        && let Some(source) = source_of(current)
    {
        // This stands in until the walk ends, and stops it if the chain loops.
        known.insert(current, current);
        walked.push(current);
        current = source;
    }
    let origin = known.get(&current).copied().unwrap_or(current);
    known.extend(walked.into_iter().map(|id| (id, origin)));
    origin
}
