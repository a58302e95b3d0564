//! The FTS5 table of prose: how text is prepared for it, and how it is queried.
//!
//! The table has one row for each [`Field`] of a session that has any text.

use anyhow::Result;
use rusqlite::Connection;

use crate::index::{Field, Index, Posting, RowId};
use crate::model::session::{text, words};

/// Each session has this many rowids in the table, which is enough for every [`Field`].
const ROWIDS_PER_SESSION: i64 = 8;

/// A word that no query has. It keeps a phrase from matching across the texts on either side of it.
const PHRASE_BREAK: &str = " ¦ ";

/// The first character of every [`prefix_token`].
const PREFIX_MARK: char = '¦';

/// Returns the rowid under which this field of a session is indexed.
pub fn rowid(session: RowId, field: Field) -> i64 {
    session.0 * ROWIDS_PER_SESSION + field as i64
}

impl Index {
    /// Searches prose with a query in FTS5's syntax, whose words must be [folded](words::fold).
    pub fn prose_postings(&self, query: &str, with_relevance: bool) -> Result<Vec<Posting>> {
        let relevance = if with_relevance { "-bm25(prose)" } else { "0.0" };
        self.with_connection(|database| {
            let mut statement = database.prepare_cached(&format!("SELECT rowid, {relevance} FROM prose(?)"))?;
            let postings = statement.query_map([query], |row| {
                let rowid: i64 = row.get(0)?;
                let field = Field::ALL.get((rowid % ROWIDS_PER_SESSION) as usize).copied().unwrap_or(Field::Output);
                Ok(Posting { row: RowId(rowid / ROWIDS_PER_SESSION), field, relevance: row.get(1)? })
            })?;
            Ok(postings.collect::<rusqlite::Result<_>>()?)
        })
    }
}

/// Visits the words of prose that start with `prefix`, each with the number of rows that have it.
pub fn words_starting(database: &Connection, prefix: &str, mut visit: impl FnMut(&str, i64)) -> Result<()> {
    // 1114111 is the last code point of Unicode.
    let sql = "SELECT term, doc FROM prose_words WHERE term >= ?1 AND term < ?1 || char(1114111)";
    let mut statement = database.prepare_cached(sql)?;
    let mut rows = statement.query([prefix])?;
    while let Some(row) = rows.next()? {
        visit(row.get_ref(0)?.as_str().unwrap_or_default(), row.get(1)?);
    }
    Ok(())
}

/// Joins the texts of one field into the string that FTS5 indexes. That string has three sections:
///
/// 1. The texts themselves. FTS5 splits and folds plain ASCII as we do, so only other words are rewritten.
/// 2. The parts of identifiers, such as `parse` and `config` for `parseConfig`. They come after the texts so that they
///    do not break up phrases.
/// 3. A [`prefix_token`] for each pair of characters that starts a word.
pub fn prepare<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let mut prepared = String::new();
    let mut identifier_parts = String::new();
    for text in texts {
        let text = text::without_escapes(text);
        let mut copied = 0;
        words::for_each_run(&text, |run| {
            if words::is_simple(&text.as_bytes()[run.clone()]) {
                return;
            }
            prepared.push_str(&text[copied..run.start]);
            copied = run.end;
            let run = &text[run];
            words::for_each_word(run, |word| {
                let word = &run[word];
                words::fold(word, &mut prepared);
                prepared.push(' ');
                push_parts(word, &mut identifier_parts);
            });
        });
        prepared.push_str(&text[copied..]);
        prepared.push_str(PHRASE_BREAK);
    }
    prepared.push_str(&identifier_parts);
    let prefixes = prefix_tokens_of(&prepared);
    prepared + &prefixes
}

/// Appends the folded parts of an identifier. A word that has no parts adds nothing.
fn push_parts(word: &str, parts: &mut String) {
    let length_before = parts.len();
    words::for_each_part(word, |part| {
        if part.len() < word.len() {
            parts.push(' ');
            words::fold(&word[part], parts);
        }
    });
    if parts.len() > length_before {
        parts.push_str(PHRASE_BREAK);
    }
}

/// Returns the token that stands for every word that starts with `prefix`, if that is two ASCII characters.
///
/// For a prefix query, FTS5 merges the positions of all matching words. With only two characters typed, that takes too
/// long for a search on every keystroke.
pub fn prefix_token(prefix: &str) -> Option<String> {
    (prefix.len() == 2 && prefix.is_ascii()).then(|| format!("{PREFIX_MARK}{prefix}"))
}

fn prefix_tokens_of(text: &str) -> String {
    // For each first character, this has a bit for each second character.
    let mut seen = [0_u128; 128];
    let mut tokens = String::new();
    words::for_each_run(text, |run| {
        if let [first @ ..0x80, second @ ..0x80, ..] = text.as_bytes()[run] {
            let first = first.to_ascii_lowercase();
            let second = second.to_ascii_lowercase();
            if seen[usize::from(first)] & (1 << second) == 0 {
                seen[usize::from(first)] |= 1 << second;
                tokens.extend([' ', PREFIX_MARK, first.into(), second.into()]);
            }
        }
    });
    tokens
}
