//! What to try when no session has all of a query's words.

use anyhow::Result;

use super::Term;
use crate::index::{Index, Table};

/// Words that hold a question together and say nothing of its subject.
const STOPWORDS: &str = "a about after again all also am an and any anyone anything are aren as at be because been before \
    being but by can choose chose could couldn d decide decided did didn do does doesn doing don each every for from get got had happen happened \
    happens has hasn have haven having he her here him his how i if in into is isn it its just let ll m me my no not of \
    on or our pick picked re s she should shouldn so some somebody someone something t than that the their them then there these they \
    this those to too up us ve very was wasn we were what when where whether which while who why will with won work \
    working would wouldn you your";

pub fn is_stopword(term: &Term) -> bool {
    let key = term.exact().key();
    key.split(' ').all(is_stopword_text)
}

pub fn is_stopword_text(folded: &str) -> bool {
    STOPWORDS.split_ascii_whitespace().any(|filler| filler == folded)
}

/// The file's name alone, for a path that may be from another checkout or end in a line number.
pub fn file_name(term: &Term) -> Option<Term> {
    let path = term.text.trim_end_matches(|it: char| it.is_ascii_digit() || it == ':');
    let name = if term.text[path.len()..].starts_with(':') { path } else { &term.text }.rsplit(['/', '\\']).next()?;
    let is_file = name.contains('.') && !term.quoted && !term.text.contains("://");
    Term::new(name).filter(|name| is_file && name.key() != term.exact().key())
}

/// A file's name without its extension, which is the part that people get wrong.
pub fn file_stem(term: &Term) -> Option<Term> {
    let (stem, extension) = term.text.rsplit_once('.').filter(|_| !term.quoted && !term.text.contains('/'))?;
    let is_extension = (1..=5).contains(&extension.len()) && extension.bytes().all(|byte| byte.is_ascii_lowercase());
    Term::new(stem).filter(|_| is_extension)
}

/// The indexed word that is closest in spelling, if any is close and `is_usable`. Words that were said beat those of
/// tool text.
pub fn respell(index: &Index, term: &Term, is_usable: impl Fn(&Term) -> Result<bool>) -> Result<Option<Term>> {
    let Some(word) = term.word().filter(|word| word.is_ascii() && word.len() >= 4 && !is_stopword_text(word)) else {
        return Ok(None);
    };
    // A number or a hash that is one character off is another thing altogether.
    if word.bytes().any(|byte| byte.is_ascii_digit()) {
        return Ok(None);
    }
    let tolerance = if word.len() >= 8 { 2 } else { 1 };
    for table in [Table::Prose, Table::Tools] {
        let mut candidates = Vec::new();
        for start in starts_to_try(word) {
            index.words_starting(table, &start, |known, uses| {
                if known.len().abs_diff(word.len()) <= tolerance {
                    let distance = strsim::osa_distance(word, known);
                    if distance <= tolerance {
                        candidates.push((distance, -uses, known.to_owned()));
                    }
                }
            })?;
        }
        candidates.sort_unstable();
        for (distance, _, spelling) in candidates {
            if let Some(meant) = Term::new(&spelling)
                && is_usable(&meant)?
            {
                return Ok((distance > 0).then_some(meant));
            }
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
