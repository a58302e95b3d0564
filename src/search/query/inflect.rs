//! The other forms of an English word. The index keeps words as they were written, so a query has to list them.

use rust_stemmers::{Algorithm, Stemmer};

const ENDINGS: [&str; 12] = ["", "e", "s", "es", "ed", "ing", "y", "ies", "ied", "ly", "ion", "ions"];

/// Joins each prefix of a folded word with each ending, and keeps the forms that have the word's stem. Some of those
/// are not English, and are simply never found.
pub fn inflections(word: &str) -> Vec<String> {
    if !(3..=24).contains(&word.len()) || !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return Vec::new();
    }
    let stemmer = Stemmer::create(Algorithm::English);
    let stem = stemmer.stem(word);
    let mut forms = Vec::new();
    for length in stem.len().saturating_sub(1).max(2)..=word.len() {
        let start = &word[..length];
        let last = &word[length - 1..length];
        forms.extend(ENDINGS.map(|ending| [start, ending].concat()));
        // The last letter may be doubled, as in `dropped`.
        forms.extend(["ed", "ing"].map(|ending| [start, last, ending].concat()));
    }
    forms.sort_unstable();
    forms.dedup();
    forms.retain(|form| form != word && stemmer.stem(form) == stem);
    forms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_forms_of_a_word_lead_to_each_other() {
        for family in ["drop drops dropped dropping", "retry retries retried", "migrate migrating migrations"] {
            for word in family.split(' ') {
                let forms = inflections(word);
                assert!(
                    family.split(' ').all(|other| other == word || forms.iter().any(|form| form == other)),
                    "{word}"
                );
            }
        }
        assert!(!inflections("cars").contains(&"care".to_owned()));
    }
}
