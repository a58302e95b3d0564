//! Deciding how much of each part of a session fits in another agent's window. Only sizes are looked at.

use crate::features::present::human;
use crate::model::session::{Turn, TurnKind, text};

/// This estimate is on the safe side both for code and for Chinese.
const BYTES_PER_TOKEN: usize = 3;
/// What a message or a call costs besides its text.
const OVERHEAD: usize = 100;
/// The limit of a piece that is left out.
pub const DROPPED: usize = 0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PieceKind {
    Output,
    Input,
    Reply,
    Prompt,
    /// The agent's latest summary, which is handed off only if turns are left out.
    Summary,
}

#[derive(Debug, Clone, Copy)]
pub struct Piece {
    pub turn: usize,
    pub kind: PieceKind,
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
const STEPS: [(Age, PieceKind, usize); 15] = [
    (Age::Old, PieceKind::Output, 2000),
    (Age::Old, PieceKind::Output, 200),
    (Age::Old, PieceKind::Input, 300),
    (Age::Old, PieceKind::Reply, 400),
    (Age::Old, PieceKind::Output, DROPPED),
    (Age::Old, PieceKind::Reply, DROPPED),
    (Age::Any, PieceKind::Output, 2000),
    (Age::Any, PieceKind::Input, 2000),
    (Age::Old, PieceKind::Prompt, 4000),
    (Age::Old, PieceKind::Prompt, 400),
    (Age::Old, PieceKind::Prompt, DROPPED),
    (Age::Any, PieceKind::Output, 200),
    (Age::Any, PieceKind::Output, DROPPED),
    (Age::Any, PieceKind::Reply, 2000),
    (Age::Any, PieceKind::Prompt, 2000),
];

/// How much of each part of a session is handed off.
pub struct Fit {
    /// For each turn: its text, if that is handed off, then the input and the output of each call.
    pub pieces: Vec<Piece>,
}

/// The kind of piece that a turn's text is. Notices, which include our own earlier notes, are not handed off.
fn kind_of(turn: &Turn) -> Option<PieceKind> {
    match turn.kind {
        _ if turn.text.trim().is_empty() && turn.images == 0 => None,
        TurnKind::Prompt | TurnKind::SlashCommand | TurnKind::Remark => Some(PieceKind::Prompt),
        TurnKind::Reply | TurnKind::Shell | TurnKind::Report => Some(PieceKind::Reply),
        TurnKind::Compaction => Some(PieceKind::Summary),
        TurnKind::Notice => None,
    }
}

impl Fit {
    /// Fits a conversation into this many tokens.
    pub fn new(turns: &[Turn], tokens: usize) -> Self {
        let budget = tokens.saturating_mul(BYTES_PER_TOKEN);
        let mut pieces = Vec::new();
        for (at, turn) in turns.iter().enumerate() {
            let piece = |kind, size| Piece {
                turn: at,
                kind,
                size,
                limit: if kind == PieceKind::Summary { DROPPED } else { usize::MAX },
            };
            pieces.extend(kind_of(turn).map(|kind| piece(kind, turn.text.len())));
            for call in &turn.calls {
                let mut input = 0;
                text::for_each_leaf(&call.input, &mut |leaf| input += leaf.len() + 16);
                pieces.extend([
                    piece(PieceKind::Input, input),
                    piece(PieceKind::Output, call.output.as_ref().map_or(0, |body| body.len())),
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
        // Each piece is capped first, so that one huge piece does not crowd out all the others.
        for piece in &mut self.pieces {
            match piece.kind {
                PieceKind::Prompt | PieceKind::Reply => piece.limit = (budget / 2).max(1),
                PieceKind::Input | PieceKind::Output => piece.limit = (budget / 6).max(1),
                PieceKind::Summary => {}
            }
        }
        let first_recent_turn = self.first_recent_turn(budget / 3);
        // The first prompt says what it is all about, and the last what is wanted now.
        let is_prompt = |piece: &Piece| piece.kind == PieceKind::Prompt;
        let first_prompt = self.pieces.iter().position(is_prompt);
        let last_prompt = self.pieces.iter().rposition(is_prompt);
        let mut total = self.cost();
        for (age, kind, limit) in STEPS {
            // When whole replies start to be dropped, the agent's latest summary is added in their place.
            if total > budget
                && (kind, limit) == (PieceKind::Reply, DROPPED)
                && let Some(summary) = self.pieces.iter_mut().rfind(|piece| piece.kind == PieceKind::Summary)
            {
                summary.limit = (budget / 10).max(1);
                total += summary.cost();
            }
            for at in 0..self.pieces.len() {
                let piece = self.pieces[at];
                let is_spared = age == Age::Old
                    && (piece.turn >= first_recent_turn
                        || Some(at) == last_prompt
                        || (Some(at) == first_prompt && limit < 4000));
                if total > budget && piece.kind == kind && !is_spared {
                    // A call whose output is dropped loses its input too, which is the piece before.
                    let start = if (kind, limit) == (PieceKind::Output, DROPPED) { at - 1 } else { at };
                    for piece in &mut self.pieces[start..=at] {
                        total -= piece.cost();
                        piece.limit = piece.limit.min(limit);
                        total += piece.cost();
                    }
                }
            }
        }
    }

    /// The turns at the end that fit in `budget` together count as recent. The last turn always does.
    fn first_recent_turn(&self, budget: usize) -> usize {
        let last_turn = self.pieces.last().map_or(0, |piece| piece.turn);
        let mut cost = 0;
        for piece in self.pieces.iter().rev() {
            cost += piece.cost();
            if cost > budget {
                return (piece.turn + 1).min(last_turn);
            }
        }
        0
    }

    /// What is not carried over whole, such as `3 tool outputs shortened, 2 replies left out`. Empty if all is.
    pub fn losses(&self) -> String {
        let shortened = self.tally(
            &[
                (PieceKind::Output, "tool output"),
                (PieceKind::Input, "tool input"),
                (PieceKind::Reply, "reply"),
                (PieceKind::Prompt, "prompt"),
            ],
            |piece| piece.limit != DROPPED && piece.limit < piece.size,
        );
        let dropped = self.tally(
            &[(PieceKind::Output, "call"), (PieceKind::Reply, "reply"), (PieceKind::Prompt, "prompt")],
            |piece| piece.limit == DROPPED,
        );
        let mut losses = Vec::new();
        if !shortened.is_empty() {
            losses.push(format!("{shortened} shortened"));
        }
        if !dropped.is_empty() {
            losses.push(format!("{dropped} left out"));
        }
        losses.join("; ")
    }

    /// Counts the matching pieces of each kind, as in `3 tool outputs, 1 reply`.
    fn tally(&self, nouns: &[(PieceKind, &str)], matches: impl Fn(&Piece) -> bool) -> String {
        let mut counts = Vec::new();
        for (kind, noun) in nouns {
            let count = self.pieces.iter().filter(|piece| piece.kind == *kind && matches(piece)).count();
            if count > 0 {
                counts.push(human::count(count, noun));
            }
        }
        counts.join(", ")
    }
}
