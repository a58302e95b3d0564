//! The query language. Any text is a valid query: what is not understood as syntax is searched for as words.
//!
//! `lexer` splits the text into items. An item is a word, a quoted phrase or a `key:value` filter, and a leading `-`
//! negates it. Words and phrases become [`Term`]s, and filters become the [`Condition`](filter::Condition)s of a [`Filter`].
//!
//! To add a filter:
//!
//! 1. Add a variant to `Condition`, in `filter.rs`.
//! 2. Say in `Subject::meets`, in the same file, when a session meets it.
//! 3. Add its key to [`FILTER_KEYS`], in `keys.rs`.
//! 4. Add its row to the table in `docs/search.md`.
//!
//! It then works, and is in the help, in the browser, on the command line and over MCP.

pub mod filter;
pub mod keys;
mod lexer;
pub mod location;
pub mod matching;
pub mod reference;
pub mod state;
pub mod stopwords;
pub mod term;
mod time_words;
pub mod when;

use std::sync::Arc;

use chrono::{DateTime, TimeZone};

use self::keys::{FILTER_KEYS, FilterItem};
use self::lexer::Item;
use self::reference::ReferenceFilter;
use super::term_set::TermSet;
use super::{Filter, Term, When, is_stopword};
use crate::agents::Registry;
use crate::index::{Field, Similarity};
use crate::model::project::Project;
use crate::platform::environment::Environment;
use crate::platform::limits;

/// A query with this many words is a question or pasted text. Fewer are keywords.
const MIN_SENTENCE_WORDS: usize = 4;

/// A parsed query.
#[derive(Debug, Default, Clone)]
pub struct Query {
    /// The terms to find. Stopwords and time words are not among them.
    pub terms: Vec<Term>,
    /// All words as one phrase, since the query may be pasted text. A single term needs none.
    pub phrase: Option<Term>,
    /// Whether the phrase includes the excluded terms, each with its dash.
    pub phrase_has_exclusions: bool,
    /// Whether the query is a question or pasted text. A good match then need not have every term.
    pub is_sentence: bool,
    /// The words as they were typed, without filters, exclusions and time words.
    pub subject: String,
    /// How close each session is to the subject in meaning. This is empty in a search by words alone.
    pub similarities: Arc<[Similarity]>,
    /// The period that time words name. Its sessions are favored.
    pub period: Option<When>,
    /// The current project, whose sessions win ties.
    pub project: Option<Project>,
    /// Whether each result gets an [`Explanation`](super::Explanation).
    pub explain: bool,
    /// The terms that a session must not have.
    pub excluded: Vec<Term>,
    /// The fields that the terms must be in. If this is empty, any field will do.
    pub fields: Vec<Field>,
    pub filter: Filter,
    /// The commits and pull requests that it names. A search turns them into conditions of the filter.
    pub references: Vec<ReferenceFilter>,
    /// Whether the query asks only for something that is never indexed, such as `++`. It then finds nothing.
    pub wordless: bool,
    /// Notes for the user on the parts of the query that were ignored.
    pub remarks: Vec<String>,
    /// The keys of the filters that have no value yet, and so filter nothing.
    pub unfinished: Vec<String>,
}

impl Query {
    /// Further terms would add nothing but time.
    pub(super) const MAX_TERMS: usize = TermSet::CAPACITY;

    /// Parses a query. `agents` are those that `cli:` may name. `environment` resolves relative paths, and `now`
    /// relative times.
    pub fn parse<Zone: TimeZone>(
        text: &str,
        agents: Registry,
        environment: &Environment,
        now: impl Fn() -> DateTime<Zone>,
    ) -> Self {
        let mut query = Self::default();
        let (text, excess) = text.split_at(text.floor_char_boundary(limits::QUERY.bytes()));
        if !excess.is_empty() {
            query.remarks.push(format!("only the first {} of the query count", limits::QUERY));
        }
        let parse_time = |value: &str| When::parse(value, &now());
        // These are the items that are no filters.
        let mut words = Vec::new();
        for item in lexer::items(text) {
            let typed_key = item.key.unwrap_or_default();
            let Some(key) = FILTER_KEYS.iter().find(|key| key.name.eq_ignore_ascii_case(typed_key)) else {
                query.references.extend(ReferenceFilter::pasted(&item, environment));
                query.add_text(&item);
                words.push(item);
                continue;
            };
            let Item { value, is_negated, .. } = item;
            let filter = FilterItem { value, is_negated, agents, environment, parse_time: &parse_time };
            if value.is_empty() {
                query.unfinished.push(typed_key.to_owned());
                words.push(item);
            } else if !(key.add)(&mut query, &filter) {
                query.add_text(&item);
                words.push(item);
            }
        }
        query.is_sentence = words.len() >= MIN_SENTENCE_WORDS;
        query.set_phrase(&words);
        query.take_time_words(&now);
        query.subject = query.terms.iter().map(|term| term.text.as_str()).collect::<Vec<_>>().join(" ");
        query.finish_terms();
        if !query.terms.is_empty() {
            query.project = Some(Project::containing(&environment.cwd, environment));
        }
        query
    }

    /// Whether a search by meaning can add to this query. The first letters of a word have no meaning yet, and a vector
    /// does not tell which field it came from.
    pub fn has_meaning(&self) -> bool {
        const MIN_BYTES: usize = 3;
        self.subject.len() >= MIN_BYTES && self.fields.is_empty()
    }

    /// Whether the query searches this field.
    pub fn looks_in(&self, field: Field) -> bool {
        self.fields.is_empty() || self.fields.contains(&field)
    }

    /// Returns the query with its exclusions as terms to find, since `-rf` may be a flag that the user remembers.
    pub(super) fn with_literal_exclusions(mut self) -> Self {
        let words: Vec<String> = self.excluded.iter().map(|term| format!("-{}", term.text)).collect();
        self.remarks.push(format!("took {} as text to find, since excluding it leaves nothing", words.join(" ")));
        self.terms.append(&mut self.excluded);
        self.terms.truncate(Self::MAX_TERMS);
        self
    }

    /// Removes the term that was typed as this text, and what was derived from all terms.
    pub(super) fn drop_term(&mut self, text: &str) {
        self.terms.retain(|term| term.text != text);
        self.phrase = None;
        self.similarities = Default::default();
    }

    fn add_text(&mut self, item: &Item) {
        let text = if item.key.is_some() { item.text } else { item.value };
        match Term::new(text) {
            Some(term) if item.is_negated => self.excluded.push(term),
            Some(mut term) => {
                term.quoted = item.is_quoted;
                self.terms.push(term);
            }
            None => self.wordless |= !item.is_negated && !matches!(text.trim(), "" | "-"),
        }
    }

    fn set_phrase(&mut self, words: &[Item]) {
        let words: Vec<&Item> = words.iter().filter(|word| self.is_sentence || !word.is_negated).collect();
        let mut symbols = Vec::new();
        for word in &words {
            if word.is_negated {
                symbols.push(format!("-{}", word.text.to_lowercase()));
            } else if word.text.ends_with("++") || word.text.ends_with('#') {
                symbols.push(word.text.to_lowercase());
            }
        }
        if self.terms.len() < 2 && symbols.is_empty() {
            return;
        }
        let texts: Vec<&str> = words.iter().map(|word| word.text).collect();
        let Some(mut phrase) = Term::new(&texts.join(" ")) else { return };
        // A short word is the start of too many others.
        if phrase.words.last().is_some_and(|word| word.len() >= 4) {
            phrase.make_prefix();
        }
        phrase.symbols = symbols;
        self.phrase = Some(phrase);
        self.phrase_has_exclusions = words.iter().any(|word| word.is_negated);
    }

    /// Turns time words into the period. If the query has no other subject, it lists the sessions of that period.
    fn take_time_words<Zone: TimeZone>(&mut self, now: impl Fn() -> DateTime<Zone>) {
        let words: Vec<&str> =
            self.terms.iter().map(|term| term.word().filter(|_| !term.quoted).unwrap_or_default()).collect();
        let Some((found, days)) = time_words::find(&words, || now().date_naive()) else { return };
        let Some(period) = When::days(days.start, days.end, &now().timezone()) else { return };
        self.terms.drain(found);
        if self.terms.iter().all(|term| !term.quoted && is_stopword(term)) {
            self.terms.clear();
            self.phrase = None;
            let mut filter = Filter::default();
            filter.since = Some(period.start);
            filter.until = Some(period.end);
            self.filter.narrow(filter);
        } else {
            self.period = Some(period);
        }
    }

    /// Does what depends on all terms: the prefix at the end, stopwords, inflections, duplicates and the limit.
    fn finish_terms(&mut self) {
        // The user may still be typing the last term.
        if let Some(last) = self.terms.last_mut()
            && !last.quoted
        {
            last.make_prefix();
        }
        // The last of a few keywords is kept even if it is a stopword, since `do` may be the start of `docker`.
        let keeps_prefix = !self.is_sentence && self.period.is_none();
        let is_telling = |term: &Term| term.quoted || !is_stopword(term) || (term.is_prefix && keeps_prefix);
        if self.terms.iter().any(|term| !is_stopword(term)) {
            self.terms.retain(is_telling);
        }
        self.terms = self.terms.drain(..).map(Term::inflected).collect();
        let mut seen = foldhash::HashSet::default();
        self.terms.retain(|term| seen.insert(term.key()));
        if self.terms.len().max(self.excluded.len()) > Self::MAX_TERMS {
            self.remarks.push(format!("only the first {} words are searched for", Self::MAX_TERMS));
            self.terms.truncate(Self::MAX_TERMS);
            self.excluded.truncate(Self::MAX_TERMS);
        }
        self.wordless &= self.terms.is_empty();
    }
}

#[cfg(test)]
mod tests {
    use chrono::Utc;

    use super::*;
    use crate::agents;
    use crate::search::Condition;

    fn parse(text: &str) -> Query {
        Query::parse(text, agents::ALL, &Environment::at("/home/dev"), Utc::now)
    }

    fn keys(terms: &[Term]) -> Vec<String> {
        terms.iter().map(Term::key).collect()
    }

    #[test]
    fn words_phrases_and_exclusions() {
        let query = parse("Fix \"the cart\" -redis -\"old way\" --force tot");
        assert_eq!(keys(&query.terms), ["fix", "the cart", "force", "tot*"]);
        assert_eq!(keys(&query.excluded), ["redis", "old way"]);
    }

    #[test]
    fn what_only_looks_like_syntax_is_text() {
        let query = parse("foo(bar) a:b https://x.io/y in:time c++ \"open ended");
        assert_eq!(keys(&query.terms), ["foo bar", "a b", "https x io y", "in time", "c", "open ended*"]);
        assert_eq!(query.filter, Filter::default());
    }

    #[test]
    fn filters_leave_the_words() {
        let query = parse("cart CLI:Codex -branch:main file:\"my file.rs\" in:prompts,reply since:");
        assert_eq!(keys(&query.terms), ["cart*"]);
        let mut expected = Filter::default();
        expected.require(vec![Condition::Cli("codex".into())]);
        expected.require(vec![Condition::File("my file.rs".into())]);
        expected.exclude(vec![Condition::Branch("main".into())]);
        assert_eq!(query.filter, expected);
        assert_eq!(query.fields, [Field::Prompt, Field::Reply]);
    }

    #[test]
    fn a_bad_time_is_remarked_on() {
        assert!(parse("since:soon").remarks[0].contains("\"soon\" is not a time"));
    }
}
