//! Correcting a term that occurs nowhere, with the words of the index as the dictionary.

use std::cmp::Reverse;

use anyhow::Result;

use super::retrieve::{Matches, Retriever};
use super::{Term, is_stopword_text};
use crate::index::Table;

/// Returns what the user may have meant by a term that occurs nowhere, with its matches. It tries a path's file name,
/// then the nearest spelling of each word, then a file name without its extension.
pub fn correct(retriever: Retriever, typed: &Term) -> Result<Option<(Term, Matches)>> {
    if typed.quoted {
        return Ok(None);
    }
    let file_name = file_name(typed);
    let term = file_name.as_ref().unwrap_or(typed);
    let mut words = Vec::new();
    for word in term.split_words() {
        let is_known = typed.word().is_none() && !retriever.text_matches(&word)?.is_empty();
        let closest = if is_known { None } else { closest_word(retriever, &word)? };
        words.push(closest.unwrap_or(word).text);
    }
    let respelled = Term::new(&words.join(" ")).filter(|respelled| respelled.key() != term.exact().key());
    let file_stem = file_stem(term);
    for correction in [file_name, respelled, file_stem].into_iter().flatten().map(Term::inflected) {
        let matches = retriever.text_matches(&correction)?;
        if !matches.is_empty() {
            return Ok(Some((correction, matches)));
        }
    }
    Ok(None)
}

/// Returns the indexed word that is closest in spelling, if one is close enough. A word of prose is preferred to one of
/// tool text, and among equally close words the most common wins.
fn closest_word(retriever: Retriever, term: &Term) -> Result<Option<Term>> {
    let Some(word) = term.word().filter(|word| word.is_ascii() && word.len() >= 4 && !is_stopword_text(word)) else {
        return Ok(None);
    };
    // A number or a hash that is one character off is another thing altogether.
    if word.bytes().any(|byte| byte.is_ascii_digit()) {
        return Ok(None);
    }
    // A sentence often has a real word that no session has, and among short words some other is always close to it.
    let is_sentence = retriever.query.is_sentence;
    if is_sentence && word.len() < 5 {
        return Ok(None);
    }
    let max_distance = if word.len() >= 8 { 2 } else { 1 };
    for table in Table::ALL {
        let mut close_words = Vec::new();
        for prefix in prefixes_to_try(word, !is_sentence) {
            retriever.corpus.index().for_each_word(table, &prefix, true, |indexed, postings| {
                if indexed.len().abs_diff(word.len()) <= max_distance {
                    let distance = strsim::osa_distance(word, indexed);
                    if distance <= max_distance {
                        close_words.push((distance, Reverse(postings.count()), indexed.to_owned()));
                    }
                }
            })?;
        }
        close_words.sort_unstable();
        for (distance, _, spelling) in close_words {
            // The index also has the words of secrets, and of hidden and deleted sessions.
            if let Some(correction) = Term::new(&spelling)
                && !retriever.text_matches(&correction)?.is_empty()
            {
                return Ok((distance > 0).then_some(correction));
            }
        }
    }
    Ok(None)
}

/// Comparing with every indexed word would be slow. These prefixes cover any typos after the second letter, or one typo
/// in the first two letters. Without `is_thorough`, that one typo can only be a swap.
fn prefixes_to_try(word: &str, is_thorough: bool) -> Vec<String> {
    let first = &word[..1];
    let second = &word[1..2];
    let third = &word[2..3];
    let after_first = &word[1..];
    let after_second = &word[2..];
    let mut prefixes = vec![
        // The first two letters are right.
        format!("{first}{second}"),
        // One of them is swapped with the next letter.
        format!("{second}{first}{after_second}"),
        format!("{first}{third}{second}{}", &word[3..]),
    ];
    if !is_thorough {
        return prefixes;
    }
    // One of them is extra.
    prefixes.extend([after_first.to_owned(), format!("{first}{after_second}")]);
    // One of them is missing or wrong.
    for letter in 'a'..='z' {
        for (before, after) in [("", word), ("", after_first), (first, after_first), (first, after_second)] {
            prefixes.push(format!("{before}{letter}{after}"));
        }
    }
    prefixes
}

/// Cuts a path down to its file name, since the path may be from another checkout or end in a line number. Returns
/// `None` if the term is not such a path.
fn file_name(term: &Term) -> Option<Term> {
    if term.text.contains("://") {
        return None;
    }
    let trimmed = term.text.trim_end_matches(|character: char| character.is_ascii_digit() || character == ':');
    let has_line_number = term.text[trimmed.len()..].starts_with(':');
    let path = if has_line_number { trimmed } else { &term.text };
    let name = path.rsplit(['/', '\\']).next().filter(|name| name.contains('.'))?;
    Term::new(name).filter(|name| name.key() != term.exact().key())
}

/// Removes the extension from a file name, since that is the part that users get wrong.
fn file_stem(term: &Term) -> Option<Term> {
    if term.text.contains('/') {
        return None;
    }
    let (stem, extension) = term.text.rsplit_once('.')?;
    let is_extension = (1..=5).contains(&extension.len()) && extension.bytes().all(|byte| byte.is_ascii_lowercase());
    if is_extension { Term::new(stem) } else { None }
}
