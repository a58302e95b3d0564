//! Correcting a typo, with the words of the index as the dictionary.

use std::cmp::Reverse;

use anyhow::Result;

use super::{Term, is_stopword_text};
use crate::index::{Index, Table};

/// Returns the indexed word that is closest in spelling, if one is close enough and `is_usable`. A word of prose is
/// preferred to one of tool text, and among equally close words the most common wins.
pub fn closest_word(index: &Index, term: &Term, is_usable: impl Fn(&Term) -> Result<bool>) -> Result<Option<Term>> {
    let Some(word) = term.word().filter(|word| word.is_ascii() && word.len() >= 4 && !is_stopword_text(word)) else {
        return Ok(None);
    };
    // A number or a hash that is one character off is another thing altogether.
    if word.bytes().any(|byte| byte.is_ascii_digit()) {
        return Ok(None);
    }
    let max_distance = if word.len() >= 8 { 2 } else { 1 };
    for table in [Table::Prose, Table::Tools] {
        let mut close_words = Vec::new();
        for prefix in prefixes_to_try(word) {
            index.words_starting(table, &prefix, |indexed, postings| {
                if indexed.len().abs_diff(word.len()) <= max_distance {
                    let distance = strsim::osa_distance(word, indexed);
                    if distance <= max_distance {
                        close_words.push((distance, Reverse(postings), indexed.to_owned()));
                    }
                }
            })?;
        }
        close_words.sort_unstable();
        for (distance, _, spelling) in close_words {
            if let Some(correction) = Term::new(&spelling)
                && is_usable(&correction)?
            {
                return Ok((distance > 0).then_some(correction));
            }
        }
    }
    Ok(None)
}

/// Comparing with every indexed word would be slow. These prefixes cover any typos after the second letter, or one typo
/// in the first two letters.
fn prefixes_to_try(word: &str) -> Vec<String> {
    let first = &word[..1];
    let second = &word[1..2];
    let third = &word[2..3];
    let after_first = &word[1..];
    let after_second = &word[2..];
    let mut prefixes = vec![
        // The first two letters are right.
        format!("{first}{second}"),
        // One of them is extra.
        after_first.to_owned(),
        format!("{first}{after_second}"),
        // One of them is swapped with the next letter.
        format!("{second}{first}{after_second}"),
        format!("{first}{third}{second}{}", &word[3..]),
    ];
    // One of them is missing or wrong.
    for letter in 'a'..='z' {
        for (before, after) in [("", word), ("", after_first), (first, after_first), (first, after_second)] {
            prefixes.push(format!("{before}{letter}{after}"));
        }
    }
    prefixes
}
