//! Disjoint sets of numbers, also known as union-find.

use std::collections::BTreeMap;

/// Each number points to a lower one of its set, or to itself if it is the lowest, which leads the set.
pub struct Sets(Vec<usize>);

impl Sets {
    pub fn new(count: usize) -> Self {
        Self((0..count).collect())
    }

    fn leader(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    pub fn join(&mut self, one: usize, other: usize) {
        let one = self.leader(one);
        let other = self.leader(other);
        self.0[one.max(other)] = one.min(other);
    }

    pub fn join_all(&mut self, mut members: impl Iterator<Item = usize>) {
        let Some(first) = members.next() else { return };
        for member in members {
            self.join(first, member);
        }
    }

    /// Returns the members of each set, in ascending order.
    pub fn all(&mut self) -> Vec<Vec<usize>> {
        let mut sets = BTreeMap::<usize, Vec<usize>>::new();
        for member in 0..self.0.len() {
            sets.entry(self.leader(member)).or_default().push(member);
        }
        sets.into_values().collect()
    }
}
