//! The inverted index: for each word, the texts that have it.
//!
//! In [`Table::Prose`], a *text* is one field of one [passage](super::Passage), or a title. In [`Table::Tools`], it is
//! all inputs, or all outputs, of one session. The reader threads build both, which leaves the writer little to do:
//!
//! 1. The `collector` receives tool text while a source is read, and `prose` receives the passages afterwards. Each has
//!    an `interner`, which gives each distinct *token* a number. A token is a run of word characters as it was written,
//!    such as `parseConfig`.
//! 2. When a collector is flushed, `invert` folds each token once, splits it into *words* (`parseconfig`, `parse` and
//!    `config`), and sorts those into a `segment`.
//! 3. The `table` stores segments, searches them, and merges them now and then. A segment never changes, so it may
//!    still name sessions that have been deleted.
//!
//! The index has no word positions, so it can tell that a text has the words of a phrase, but not that they are next to
//! each other. The filter in `pairs` rules out most of the sessions in which they are not.

pub mod collector;
mod interner;
mod invert;
pub mod pairs;
pub mod prose;
pub mod segment;
pub mod table;
#[cfg(test)]
mod tests;

use anyhow::Result;

use super::{Field, Index, RowId};

/// The two kinds of text, which are indexed apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Table {
    /// Titles, summaries and the text of turns.
    Prose,
    /// The inputs and outputs of tool calls.
    Tools,
}

impl Table {
    pub const ALL: [Self; 2] = [Self::Prose, Self::Tools];
}

/// A text that has a word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Posting {
    pub row: RowId,
    pub field: Field,
    /// The position of the passage in its session. It is zero for a title and for tool text.
    pub passage: u32,
}

impl Index {
    /// Visits a folded word with its postings, or with `is_prefix`, every word that starts with it. A word may come
    /// several times, each time with a part of its postings. Those may include rows that have been deleted.
    pub fn for_each_word(
        &self,
        table: Table,
        wanted: &str,
        is_prefix: bool,
        mut visit: impl FnMut(&str, &mut dyn Iterator<Item = Posting>),
    ) -> Result<()> {
        self.with_connection(|database| {
            table::for_each_word(database, table, wanted, is_prefix, |word, keys| {
                visit(word, &mut keys.map(|key| table.posting(key)));
            })
        })
    }
}
