//! Stopwords: the words that hold a question together, and say nothing about its subject.

use super::term::Term;

const STOPWORDS: &str = "a about after again all also am an and any anyone anything are aren as at be because been before \
    being but by can choose chose could couldn d decide decided did didn discuss discussed do does doesn doing don each ever every for from get got had happen happened \
    happens has hasn have haven having he her here him his how i if in into is isn it its just let ll m me mentioned my no not of \
    on or our pick picked re remember s she should shouldn so some somebody someone something t talk talked than that the their them then there these they \
    this those to too up us ve very was wasn we were what when where whether which while who why will with won work \
    working would wouldn you your";

/// Whether every word of a term is a stopword.
pub fn is_stopword(term: &Term) -> bool {
    term.words.iter().all(|word| is_stopword_text(word))
}

/// Whether a folded word is a stopword.
pub fn is_stopword_text(folded: &str) -> bool {
    STOPWORDS.split_ascii_whitespace().any(|stopword| stopword == folded)
}
