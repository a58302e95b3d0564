//! What the reader shows, and how a place in it is named.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use crate::index::Entry;
use crate::model::session::{Body, Call, FileAccess, Session, SessionId, Turn, TurnKind};
use crate::search::Member;

pub struct LoadedSession {
    pub entry: Entry,
    pub session: Session,
}

impl LoadedSession {
    /// A sub-agent that was given its parent's history is shown without it. One that is all a copy is shown whole.
    pub fn own_turns(&self) -> Range<usize> {
        let inherited = self.session.about.inherited.turns;
        let all = self.session.turns.len();
        if self.entry.is_subagent() && inherited < all { inherited..all } else { 0..all }
    }
}

/// A session with those of its sub-agents that have been read.
#[derive(Clone)]
pub struct Transcript {
    pub main: Arc<LoadedSession>,
    /// The key is the id of the session whose call started the sub-agent, and then the sub-agent's own id.
    pub subagents: HashMap<(SessionId, SessionId), Arc<LoadedSession>>,
    pub changed: Vec<FileAccess>,
    /// The session's tree of hand-offs and forks, which is empty if it has none.
    pub family: Vec<Member>,
}

/// What is in a turn, in the order in which it is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TurnPart {
    /// Another branch, by its position in the session. It is shown before the turn, which may be one past the last.
    Branch(usize),
    Reasoning,
    Text,
    /// A call, or one of its steps.
    Call(usize, Option<usize>),
}

/// Something that the cursor can be on: a turn and a part of it, and so on down through sub-agents and branches.
/// The empty one is the line that stands for the inherited turns. They sort in the order of the page.
#[derive(Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target(pub Vec<(usize, TurnPart)>);

impl Target {
    pub fn child(&self, turn: usize, part: TurnPart) -> Self {
        Self(self.0.iter().copied().chain([(turn, part)]).collect())
    }

    /// For a target inside a sub-agent, returns the call that started it. Inside a branch, it returns the branch.
    pub fn parent(&self) -> Option<Self> {
        (self.0.len() > 1).then(|| Self(self.0[..self.0.len() - 1].to_vec()))
    }

    /// Slot 0 is for the inherited turns' line, and each turn of the main session has the next.
    pub fn slot(&self) -> usize {
        self.0.first().map_or(0, |(turn, _)| turn + 1)
    }
}

impl TurnPart {
    /// The parts of a turn that have anything in them.
    pub fn all(turn: &Turn) -> impl Iterator<Item = Self> {
        let has_text = !turn.text.is_empty() || (turn.calls.is_empty() && turn.kind != TurnKind::Reply);
        let prose = [(!turn.reasoning.is_empty()).then_some(Self::Reasoning), has_text.then_some(Self::Text)];
        let calls = turn.calls.iter().enumerate().flat_map(|(at, call)| {
            [None].into_iter().chain((0..call.steps.len()).map(Some)).map(move |step| Self::Call(at, step))
        });
        prose.into_iter().flatten().chain(calls)
    }

    pub fn call(self, turn: &Turn) -> Option<&Call> {
        let Self::Call(call, step) = self else { return None };
        let call = turn.calls.get(call)?;
        step.map_or(Some(call), |step| call.steps.get(step))
    }
}

impl Transcript {
    pub fn new(main: LoadedSession, family: Vec<Member>) -> Self {
        let changed = main.session.files().into_iter().filter(|file| file.changed).collect();
        Self {
            main: Arc::new(main),
            subagents: HashMap::default(),
            changed,
            family: if family.len() > 1 { family } else { Vec::new() },
        }
    }

    /// Whether all of it can be searched between two keystrokes.
    pub fn is_short(&self) -> bool {
        let turns =
            [&self.main].into_iter().chain(self.subagents.values()).flat_map(|document| document.session.all_turns());
        let outputs =
            |turn: &Turn| turn.actions().filter_map(|call| call.output.as_ref()).map(Body::len).sum::<usize>();
        turns.map(|turn| 200 + turn.text.len() + outputs(turn)).sum::<usize>() < 8 << 20
    }

    pub fn subagent(&self, caller: &LoadedSession, call: &Call) -> Option<&LoadedSession> {
        self.subagents.get(&(caller.entry.id, call.subagent?)).map(Arc::as_ref)
    }

    pub fn resolve(&self, target: &Target) -> Option<(&LoadedSession, &Turn, TurnPart)> {
        let &(turn, part) = target.0.last()?;
        let document = self.document_of(target)?;
        if matches!(part, TurnPart::Branch(_)) {
            return None;
        }
        Some((document, document.session.turn(turn)?, part))
    }

    /// Returns the session or the sub-agent that a target is in.
    fn document_of(&self, target: &Target) -> Option<&LoadedSession> {
        let (_, above) = target.0.split_last()?;
        let mut document = &*self.main;
        for (turn, part) in above.iter().filter(|(_, part)| !matches!(part, TurnPart::Branch(_))) {
            document = self.subagent(document, part.call(document.session.turn(*turn)?)?)?;
        }
        Some(document)
    }

    /// Returns the target that holds a turn of the session under `above`: the turn's branch, or else `above` itself.
    pub fn holder_of(&self, above: Target, turn: usize) -> Target {
        let branch = || {
            let session = &self.document_of(&above.child(turn, TurnPart::Text))?.session;
            let position = session.branch_of(turn)?;
            Some(above.child(session.branches[position].after, TurnPart::Branch(position)))
        };
        branch().unwrap_or(above)
    }

    /// Finds the call under which a sub-agent's turns are shown.
    pub fn call_that_started(&self, subagent: SessionId) -> Option<Target> {
        let mut found = None;
        self.walk(&mut |document, above, turn, _| {
            if found.is_none() && document.entry.id == subagent && turn < document.session.turns.len() {
                found = Some(above.clone());
            }
        });
        found
    }

    /// Visits everything in the order of the page, folded or not. `visit` gets what it needs to make the target.
    pub fn walk(&self, visit: &mut impl FnMut(&LoadedSession, &Target, usize, TurnPart)) {
        self.walk_from(&self.main, &Target::default(), visit);
    }

    fn walk_from(
        &self,
        document: &LoadedSession,
        above: &Target,
        visit: &mut impl FnMut(&LoadedSession, &Target, usize, TurnPart),
    ) {
        let session = &document.session;
        let numbers = if above.0.is_empty() { 0..session.turns.len() } else { document.own_turns() };
        for number in numbers.start..=numbers.end {
            for position in session.branches_after(number) {
                let branch = above.child(number, TurnPart::Branch(position));
                for number in session.turn_numbers(&session.branches[position]) {
                    self.walk_turn(document, &branch, number, visit);
                }
            }
            if number < numbers.end {
                self.walk_turn(document, above, number, visit);
            }
        }
    }

    fn walk_turn(
        &self,
        document: &LoadedSession,
        above: &Target,
        number: usize,
        visit: &mut impl FnMut(&LoadedSession, &Target, usize, TurnPart),
    ) {
        let Some(turn) = document.session.turn(number) else { return };
        for part in TurnPart::all(turn) {
            visit(document, above, number, part);
            if let Some(subagent) = part.call(turn).and_then(|call| self.subagent(document, call)) {
                self.walk_from(subagent, &above.child(number, part), visit);
            }
        }
    }
}
