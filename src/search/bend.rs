//! What to try when no session has all of a query's words.

use anyhow::Result;

use super::Term;
use crate::index::{Index, Table};

/// Words that hold a question together and say nothing of its subject.
const FILLERS: &str = "a about again all an and any are as at be been but by can could did didn do does doesn don for from \
    get got had has have how i if in into is isn it its let me my no not of on or our s should so some t that the their them \
    then there these they this to up us was we were what when where which who why will with work working would you your";

pub fn is_filler(term: &Term) -> bool {
    let key = term.exact().key();
    key.split(' ').all(is_filler_word)
}

pub fn is_filler_word(folded: &str) -> bool {
    FILLERS.split_ascii_whitespace().any(|filler| filler == folded)
}

/// The indexed word that is closest in spelling, if any is close. Words that were said beat those of tool text.
pub fn respell(index: &Index, term: &Term) -> Result<Option<Term>> {
    let Some(word) = term.word().filter(|word| word.is_ascii() && word.len() >= 4) else { return Ok(None) };
    // A number or a hash that is one character off is another thing altogether.
    if word.bytes().any(|byte| byte.is_ascii_digit()) {
        return Ok(None);
    }
    let tolerance = if word.len() >= 8 { 2 } else { 1 };
    for table in [Table::Prose, Table::Tools] {
        let mut best: Option<(usize, i64, String)> = None;
        for start in starts_to_try(word) {
            index.words_starting(table, &start, |known, uses| {
                if known.len().abs_diff(word.len()) <= tolerance {
                    let candidate = (strsim::osa_distance(word, known), -uses, known.to_owned());
                    if candidate.0 <= tolerance && best.as_ref().is_none_or(|best| candidate < *best) {
                        best = Some(candidate);
                    }
                }
            })?;
        }
        if let Some((_, _, spelling)) = best {
            return Ok(Term::new(&spelling));
        }
    }
    Ok(None)
}

/// Going through every word would be slow. This covers any slips after the second letter, and one slip before it.
fn starts_to_try(word: &str) -> Vec<String> {
    let (first, second) = (&word[..1], &word[1..2]);
    let mut starts = vec![word[..2].to_owned(), word[1..].to_owned(), [first, &word[2..]].concat()];
    starts.extend([[second, first, &word[2..]].concat(), [first, &word[2..3], second, &word[3..]].concat()]);
    for letter in 'a'..='z' {
        for (before, after) in [("", word), ("", &word[1..]), (first, &word[1..]), (first, &word[2..])] {
            starts.push(format!("{before}{letter}{after}"));
        }
    }
    starts
}
