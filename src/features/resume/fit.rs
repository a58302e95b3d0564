//! Deciding how much of each part of a session fits in another agent's window. Only sizes are looked at.

use crate::features::present::human;
use crate::model::session::{Session, Turn, TurnKind, text};

/// On the safe side for code and for Chinese alike.
const BYTES_PER_TOKEN: usize = 3;
/// What a message or a call costs besides its text.
const OVERHEAD: usize = 100;
/// The limit of a piece that is left out.
pub const DROPPED: usize = 0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Output,
    Input,
    Reply,
    Prompt,
    /// The agent's latest summary, which travels only if turns are left out.
    Summary,
}

#[derive(Debug, Clone, Copy)]
pub struct Piece {
    pub turn: usize,
    pub kind: Kind,
    size: usize,
    /// How many bytes of it are kept.
    pub limit: usize,
}

impl Piece {
    fn cost(&self) -> usize {
        if self.limit == DROPPED { 0 } else { self.size.min(self.limit) + OVERHEAD }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Age {
    Old,
    Any,
}

/// What is given up, in order. Each step starts with the oldest piece, and stops as soon as all fits.
const STEPS: [(Age, Kind, usize); 15] = [
    (Age::Old, Kind::Output, 2000),
    (Age::Old, Kind::Output, 200),
    (Age::Old, Kind::Input, 300),
    (Age::Old, Kind::Reply, 400),
    (Age::Old, Kind::Output, DROPPED),
    (Age::Old, Kind::Reply, DROPPED),
    (Age::Any, Kind::Output, 2000),
    (Age::Any, Kind::Input, 2000),
    (Age::Old, Kind::Prompt, 4000),
    (Age::Old, Kind::Prompt, 400),
    (Age::Old, Kind::Prompt, DROPPED),
    (Age::Any, Kind::Output, 200),
    (Age::Any, Kind::Output, DROPPED),
    (Age::Any, Kind::Reply, 2000),
    (Age::Any, Kind::Prompt, 2000),
];

/// For each turn that travels: its text, if it has any, then the input and the output of each call.
pub struct Fit {
    pub pieces: Vec<Piece>,
}

/// How a turn's text travels. Notices, earlier notes of ours among them, do not.
fn kind_of(turn: &Turn) -> Option<Kind> {
    match turn.kind {
        _ if turn.text.trim().is_empty() && turn.images == 0 => None,
        TurnKind::Prompt | TurnKind::SlashCommand | TurnKind::Remark => Some(Kind::Prompt),
        TurnKind::Reply | TurnKind::Shell | TurnKind::Report => Some(Kind::Reply),
        TurnKind::Compaction => Some(Kind::Summary),
        TurnKind::Notice => None,
    }
}

impl Fit {
    /// `room` is in tokens.
    pub fn new(session: &Session, room: usize) -> Self {
        let (budget, mut pieces) = (room.saturating_mul(BYTES_PER_TOKEN), Vec::new());
        for (at, turn) in session.turns.iter().enumerate() {
            let piece = |kind, size| Piece {
                turn: at,
                kind,
                size,
                limit: if kind == Kind::Summary { DROPPED } else { usize::MAX },
            };
            pieces.extend(kind_of(turn).map(|kind| piece(kind, turn.text.len())));
            for call in &turn.calls {
                let mut input = 0;
                text::for_each_leaf(&call.input, &mut |leaf| input += leaf.len() + 16);
                pieces.extend([
                    piece(Kind::Input, input),
                    piece(Kind::Output, call.output.as_ref().map_or(0, |body| body.len())),
                ]);
            }
        }
        let mut fit = Self { pieces };
        if fit.cost() > budget {
            fit.shrink(budget);
        }
        fit
    }

    fn cost(&self) -> usize {
        self.pieces.iter().map(Piece::cost).sum()
    }

    fn shrink(&mut self, budget: usize) {
        // One huge piece must not cost all the others their place.
        for piece in self.pieces.iter_mut().filter(|piece| piece.kind != Kind::Summary) {
            piece.limit = (budget / if matches!(piece.kind, Kind::Prompt | Kind::Reply) { 2 } else { 6 }).max(1);
        }
        let (mut tail, last) = (0, self.pieces.last().map_or(0, |piece| piece.turn));
        let beyond = self.pieces.iter().rev().find(|piece| {
            tail += piece.cost();
            tail > budget / 3
        });
        let recent = beyond.map_or(0, |piece| (piece.turn + 1).min(last));
        // The first prompt says what it is all about, and the last what is wanted now.
        let is_prompt = |piece: &Piece| piece.kind == Kind::Prompt;
        let (first, latest) = (self.pieces.iter().position(is_prompt), self.pieces.iter().rposition(is_prompt));
        let mut total = self.cost();
        for (age, kind, limit) in STEPS {
            if total > budget
                && (kind, limit) == (Kind::Reply, DROPPED)
                && let Some(summary) = self.pieces.iter_mut().rfind(|piece| piece.kind == Kind::Summary)
            {
                summary.limit = (budget / 10).max(1);
                total += summary.cost();
            }
            for at in 0..self.pieces.len() {
                let piece = self.pieces[at];
                let is_spared = age == Age::Old
                    && (piece.turn >= recent || Some(at) == latest || (Some(at) == first && limit < 4000));
                if total > budget && piece.kind == kind && !is_spared {
                    // A call goes with its result.
                    let with_input = usize::from((kind, limit) == (Kind::Output, DROPPED));
                    for piece in &mut self.pieces[at - with_input..=at] {
                        total -= piece.cost();
                        piece.limit = piece.limit.min(limit);
                        total += piece.cost();
                    }
                }
            }
        }
    }

    /// What is not carried over whole, such as `3 tool outputs shortened, 2 replies left out`. Empty if all is.
    pub fn losses(&self) -> String {
        let count = |kind, dropped: bool| {
            let is_counted = |piece: &&Piece| {
                piece.kind == kind && (piece.limit == DROPPED) == dropped && (dropped || piece.limit < piece.size)
            };
            self.pieces.iter().filter(is_counted).count()
        };
        let list = |kinds: &[(Kind, &str)], dropped: bool, fate: &str| {
            let counts = kinds.iter().map(|(kind, noun)| (count(*kind, dropped), noun)).filter(|(count, _)| *count > 0);
            let counts: Vec<String> = counts.map(|(count, noun)| human::count(count, noun)).collect();
            (!counts.is_empty()).then(|| format!("{} {fate}", counts.join(", ")))
        };
        let shortened = [
            (Kind::Output, "tool output"),
            (Kind::Input, "tool input"),
            (Kind::Reply, "reply"),
            (Kind::Prompt, "prompt"),
        ];
        let dropped = [(Kind::Output, "call"), (Kind::Reply, "reply"), (Kind::Prompt, "prompt")];
        [list(&shortened, false, "shortened"), list(&dropped, true, "left out")]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("; ")
    }
}
