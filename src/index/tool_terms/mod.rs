//! The tool-term index: for each word, the sessions that have it in a tool input or a tool output.
//!
//! Tool text is most of a history, and sessions repeat each other. FTS5 would tokenize every word of every session
//! again, on the writer's one thread. Here the reader threads build an inverted index themselves, nearly for free:
//!
//! 1. The `collector` receives tool text while a source is read. Its `interner` gives each distinct *token* a number. A
//!    token is a run of word characters as it was written, such as `parseConfig`.
//! 2. When the collector is flushed, `invert` folds each token once, splits it into *words* (`parseconfig`, `parse` and
//!    `config`), and sorts those into a `segment`.
//! 3. The `table` stores segments, searches them, and merges them now and then. A segment never changes, so it may
//!    still name sessions that have been deleted.
//!
//! A *text* here is all inputs, or all outputs, of one session. The index has no word positions, so it can tell that a
//! text has the words of a phrase, but not that they are next to each other.

pub mod collector;
mod interner;
mod invert;
pub mod segment;
pub mod table;
#[cfg(test)]
mod tests;

use anyhow::Result;
use foldhash::HashSet;
use rusqlite::Connection;

use self::segment::{TextKey, is_output, row_of};
use super::{Field, Index, Posting};

impl Index {
    /// Finds the tool inputs and tool outputs that have all of these folded words. With `last_is_prefix`, any word that
    /// starts with the last one will do. The postings may include rows that have been deleted.
    pub fn tool_postings(&self, words: &[String], last_is_prefix: bool) -> Result<Vec<Posting>> {
        let mut texts = HashSet::<TextKey>::default();
        for (position, word) in words.iter().enumerate() {
            let is_prefix = last_is_prefix && position + 1 == words.len();
            let mut narrowed = HashSet::default();
            self.with_connection(|database| {
                table::for_each_word(database, word, is_prefix, |_, keys| {
                    narrowed.extend(keys.filter(|key| position == 0 || texts.contains(key)));
                })
            })?;
            texts = narrowed;
            if texts.is_empty() {
                break;
            }
        }
        let posting = |key| {
            let field = if is_output(key) { Field::Output } else { Field::Input };
            Posting { row: row_of(key), field, relevance: 0.0 }
        };
        Ok(texts.into_iter().map(posting).collect())
    }
}

/// Visits the words that start with `prefix`, once for each segment, with the number of texts that have them there.
pub fn words_starting(database: &Connection, prefix: &str, mut visit: impl FnMut(&str, i64)) -> Result<()> {
    table::for_each_word(database, prefix, true, |word, keys| visit(word, keys.count() as i64))
}
