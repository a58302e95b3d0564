//! The turns that the latest turn does not descend from: those that were rewound, or typed in a second terminal.
//!
//! They are kept apart from [`Session::turns`], so that they stay out of counts, summaries, exports and hand-offs. Search
//! and the reader reach them by number. Their numbers follow those of the conversation's own turns.

use std::mem;
use std::ops::Range;

use super::{Session, Turn};

/// A run of turns that the conversation did not go on from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Branch {
    /// How many of the conversation's turns come before it.
    pub after: usize,
    /// The positions of its turns in [`Session::branch_turns`].
    pub turns: Range<usize>,
}

impl Session {
    /// Returns the conversation's turns and then those of its other branches, in the order of their numbers.
    pub fn all_turns(&self) -> impl Iterator<Item = &Turn> {
        self.turns.iter().chain(&self.branch_turns)
    }

    /// Returns the turn with this number, which may be on another branch.
    pub fn turn(&self, number: usize) -> Option<&Turn> {
        self.turns.get(number).or_else(|| self.branch_turns.get(number - self.turns.len()))
    }

    /// Returns the numbers of a branch's turns.
    pub fn turn_numbers(&self, branch: &Branch) -> Range<usize> {
        self.turns.len() + branch.turns.start..self.turns.len() + branch.turns.end
    }

    /// Returns the position in [`branches`](Self::branches) of the branch that has the turn with this number.
    pub fn branch_of(&self, number: usize) -> Option<usize> {
        let offset = number.checked_sub(self.turns.len())?;
        let position = self.branches.partition_point(|branch| branch.turns.end <= offset);
        (position < self.branches.len()).then_some(position)
    }

    /// Returns the positions in [`branches`](Self::branches) of those that follow exactly `turns` turns.
    pub fn branches_after(&self, turns: usize) -> Range<usize> {
        let start = self.branches.partition_point(|branch| branch.after < turns);
        start..self.branches.partition_point(|branch| branch.after <= turns)
    }

    /// Moves all but the first `turns` turns to a new branch.
    pub(super) fn branch_off(&mut self, turns: usize) {
        if turns < self.turns.len() {
            let start = self.branch_turns.len();
            self.branch_turns.extend(self.turns.drain(turns..));
            self.branches.push(Branch { after: turns, turns: start..self.branch_turns.len() });
        }
    }

    /// Removes the turns with these numbers, which must be sorted, and renumbers the rest.
    pub(super) fn remove_turns(&mut self, numbers: &[usize]) {
        self.renumber_without(numbers);
        let mut all = 0..;
        self.turns.retain(|_| all.next().is_some_and(|number| numbers.binary_search(&number).is_err()));
    }

    /// Updates all that refers to turns by number, for the time when these turns are gone.
    fn renumber_without(&mut self, numbers: &[usize]) {
        let renumber = |number: &mut usize| *number -= numbers.partition_point(|gone| *gone < *number);
        self.marks.iter_mut().for_each(|mark| renumber(&mut mark.turn));
        self.requests.iter_mut().for_each(|request| renumber(&mut request.turns));
        self.branches.iter_mut().for_each(|branch| renumber(&mut branch.after));
        renumber(&mut self.about.inherited.turns);
    }

    /// Moves the turns with these numbers, which must be sorted, to other branches, and renumbers the rest.
    pub(super) fn set_aside(&mut self, numbers: &[usize]) {
        self.renumber_without(numbers);
        for (number, turn) in mem::take(&mut self.turns).into_iter().enumerate() {
            if numbers.binary_search(&number).is_err() {
                self.turns.push(turn);
                continue;
            }
            self.branch_turns.push(turn);
            let end = self.branch_turns.len();
            match self.branches.last_mut() {
                Some(branch) if branch.after == self.turns.len() => branch.turns.end = end,
                _ => self.branches.push(Branch { after: self.turns.len(), turns: end - 1..end }),
            }
        }
    }

    /// A later rewind may have taken away the turns that a branch follows. This moves such a branch back to where that
    /// rewind went, which also leaves the branches sorted.
    pub(super) fn anchor_branches(&mut self) {
        let mut latest = self.turns.len();
        for branch in self.branches.iter_mut().rev() {
            latest = latest.min(branch.after);
            branch.after = latest;
        }
    }
}
