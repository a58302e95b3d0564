//! The position of an entry in a catalog.

use std::ops::{Index, IndexMut};

use super::Catalog;
use crate::index::Entry;

/// Where an entry is in one [`Catalog`]. A more recent session has a lower position. It means nothing in another
/// catalog.
///
/// It indexes the catalog, and any vector that has one item for each of the catalog's entries.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(pub(super) usize);

impl Catalog {
    /// Returns the position of every entry, in order.
    pub fn positions(&self) -> impl Iterator<Item = Position> + use<> {
        (0..self.len()).map(Position)
    }

    /// Returns every entry with its position.
    pub fn with_positions(&self) -> impl Iterator<Item = (Position, &Entry)> {
        self.positions().zip(&self.entries)
    }
}

impl Index<Position> for Catalog {
    type Output = Entry;

    fn index(&self, position: Position) -> &Entry {
        &self.entries[position.0]
    }
}

impl<T> Index<Position> for Vec<T> {
    type Output = T;

    fn index(&self, position: Position) -> &T {
        &self[position.0]
    }
}

impl<T> IndexMut<Position> for Vec<T> {
    fn index_mut(&mut self, position: Position) -> &mut T {
        &mut self[position.0]
    }
}
