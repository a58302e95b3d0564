//! A set of a query's terms.

use std::ops::{BitAnd, BitOr, BitOrAssign};

/// A set of terms, each given by its position in the list of terms that is being searched for.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct TermSet(u64);

impl TermSet {
    /// The number of terms that a set can hold.
    pub const CAPACITY: usize = u64::BITS as usize;
    pub const EMPTY: Self = Self(0);
    /// The set of every term, however many there are.
    pub const ALL: Self = Self(u64::MAX);

    pub fn single(term: usize) -> Self {
        Self(1 << term)
    }

    pub fn insert(&mut self, term: usize) {
        *self |= Self::single(term);
    }

    pub fn contains(self, term: usize) -> bool {
        self.includes(Self::single(term))
    }

    /// Whether this set has every term of `other`.
    pub fn includes(self, other: Self) -> bool {
        self & other == other
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    /// Adds up the weights of the set's terms, given one weight for each term.
    pub fn weight(self, weights: &[f32]) -> f32 {
        weights.iter().enumerate().filter(|(term, _)| self.contains(*term)).map(|(_, weight)| weight).sum()
    }

    /// Returns the set's term, if it has exactly one.
    pub fn only(self) -> Option<usize> {
        (self.len() == 1).then_some(self.0.trailing_zeros() as usize)
    }
}

impl BitAnd for TermSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for TermSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for TermSet {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl FromIterator<usize> for TermSet {
    fn from_iter<I: IntoIterator<Item = usize>>(terms: I) -> Self {
        terms.into_iter().fold(Self::EMPTY, |set, term| set | Self::single(term))
    }
}
