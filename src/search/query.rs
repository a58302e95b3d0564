//! The query language. Any text is a valid query.

use chrono::{DateTime, TimeZone};

use super::{Condition, Filter, Term, When};
use crate::agents;
use crate::index::Field;
use crate::model::project::Project;
use crate::platform::environment::Environment;
use crate::platform::limits;

#[derive(Debug, Default, Clone)]
pub struct Query {
    pub terms: Vec<Term>,
    /// The terms as one phrase, if there are enough of them for it to be pasted text.
    pub phrase: Option<Term>,
    pub excluded: Vec<Term>,
    /// Where the terms have to be. Anywhere, if empty.
    pub places: Vec<Field>,
    pub filter: Filter,
    /// The query asks for something that is never indexed, such as `++`, and for nothing else.
    pub wordless: bool,
    /// What could not be understood.
    pub remarks: Vec<String>,
    /// The keys of filters that have no value yet, and so filter nothing.
    pub unfinished: Vec<String>,
}

/// One item of a query, as it was typed.
struct Item<'a> {
    negated: bool,
    key: Option<&'a str>,
    value: &'a str,
    /// Whether a closing quote ends it.
    closed: bool,
    whole: &'a str,
}

impl Query {
    /// Further terms add nothing but time.
    pub(super) const MAX_TERMS: usize = 64;

    pub fn parse<Zone: TimeZone>(text: &str, environment: &Environment, now: impl Fn() -> DateTime<Zone>) -> Self {
        let (text, excess) = text.split_at(text.floor_char_boundary(limits::QUERY.bytes()));
        let (mut query, mut rest) = (Self::default(), text.trim_start());
        query
            .remarks
            .extend((!excess.is_empty()).then(|| format!("only the first {} of the query count", limits::QUERY)));
        let mut open_ended = false;
        while !rest.is_empty() {
            let item;
            (item, rest) = next_item(rest);
            if let Some(key) = item.key
                && query.add_filter(&key.to_lowercase(), &item, environment, &now)
            {
                query.unfinished.extend(item.value.is_empty().then(|| key.to_owned()));
                continue;
            }
            let text = if item.key.is_some() { item.whole } else { item.value };
            match Term::new(text) {
                Some(term) if item.negated => query.excluded.push(term),
                Some(mut term) => {
                    term.quoted = item.closed;
                    query.terms.push(term);
                    open_ended = !item.closed;
                }
                None => query.wordless |= !item.negated && !matches!(text.trim(), "" | "-"),
            }
        }
        if query.terms.len() >= 3 {
            query.phrase = Term::new(&query.terms.iter().map(|term| &*term.text).collect::<Vec<_>>().join(" "));
        }
        if open_ended {
            let phrase = query.phrase.as_mut().filter(|phrase| !phrase.ends_briefly());
            query.terms.last_mut().into_iter().chain(phrase).for_each(Term::allow_longer);
        }
        let mut seen = foldhash::HashSet::default();
        query.terms.retain(|term| seen.insert(term.key()));
        if query.terms.len().max(query.excluded.len()) > Self::MAX_TERMS {
            query.remarks.push(format!("only the first {} words are searched for", Self::MAX_TERMS));
            query.terms.truncate(Self::MAX_TERMS);
            query.excluded.truncate(Self::MAX_TERMS);
        }
        query.wordless &= query.terms.is_empty();
        query
    }

    /// Returns `false` for a `key:value` that is only text. A filter that is still being typed filters nothing.
    fn add_filter<Zone: TimeZone>(
        &mut self,
        key: &str,
        item: &Item,
        environment: &Environment,
        now: &impl Fn() -> DateTime<Zone>,
    ) -> bool {
        let (value, lower) = (item.value, item.value.to_lowercase());
        let each = |make: fn(String) -> Condition| {
            lower.split([',', '|']).filter(|it| !it.is_empty()).map(|it| make(it.to_owned())).collect()
        };
        let conditions: Vec<Condition> = match key {
            "cli" => {
                let is_known = |start: &&str| agents::ALL.iter().any(|agent| agent.profile().name.starts_with(start));
                let unknown = lower.split([',', '|']).filter(|start| !is_known(start));
                self.remarks.extend(unknown.filter_map(|name| agents::require(agents::ALL, name).err()));
                each(Condition::Cli)
            }
            "branch" => each(Condition::Branch),
            "model" => each(Condition::Model),
            "tool" => each(Condition::Tool),
            "tag" => each(Condition::Tag),
            "project" | "file" | "since" | "until" | "in" if value.is_empty() => Vec::new(),
            "project" => vec![Condition::Project(Project::parse(value, environment))],
            "file" if value.starts_with("//") => return false,
            "file" if value.starts_with(['~', '/']) || value.starts_with("./") => {
                let start = environment.resolve(value).to_string_lossy().to_lowercase();
                vec![Condition::File(start), Condition::Location(super::Location::parse(value, environment))]
            }
            "file" => vec![Condition::File(lower)],
            "since" | "until" => {
                match When::parse(value, &now()) {
                    Ok(when) if item.negated && key == "since" => self.filter.until = Some(when.start.plus_millis(-1)),
                    Ok(when) if item.negated => self.filter.since = Some(when.end.plus_millis(1)),
                    Ok(when) if key == "since" => self.filter.since = Some(when.start),
                    Ok(when) => self.filter.until = Some(when.end),
                    Err(cause) => self.remarks.push(format!("{key}: is left out: {cause}")),
                }
                Vec::new()
            }
            "in" => {
                let named = |name: &str| {
                    Field::ALL.into_iter().find(|place| place.name().starts_with(name.trim_end_matches('s')))
                };
                let names = lower.split([',', '|']).filter(|name| !name.is_empty());
                let Some(places) = names.map(|name| named(&name.replace("ies", "y"))).collect::<Option<Vec<_>>>()
                else {
                    return false;
                };
                self.places.extend(Field::ALL.into_iter().filter(|place| places.contains(place) != item.negated));
                Vec::new()
            }
            _ => return false,
        };
        if item.negated {
            self.filter.exclude(conditions)
        } else {
            self.filter.require(conditions)
        }
        true
    }

    pub fn looks_in(&self, place: Field) -> bool {
        self.places.is_empty() || self.places.contains(&place)
    }
}

const QUOTES: [char; 3] = ['"', '“', '”'];

fn next_item(text: &str) -> (Item<'_>, &str) {
    // `--force` is a flag that somebody remembers, and `->` an arrow: neither excludes anything.
    let negated =
        text.strip_prefix('-').filter(|rest| rest.starts_with(char::is_alphanumeric) || rest.starts_with(QUOTES));
    let item = negated.unwrap_or(text);
    let is_key = |key: &&str| !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphabetic());
    let key = item.find(|character: char| !character.is_ascii_alphabetic()).filter(|at| item[*at..].starts_with(':'));
    let key = key.map(|at| &item[..at]).filter(is_key);
    let after_key = key.map_or(item, |key| &item[key.len() + 1..]);
    let (value, closed, rest) = match after_key.strip_prefix(QUOTES) {
        Some(quoted) => quoted.split_once(QUOTES).map_or((quoted, false, ""), |(value, rest)| (value, true, rest)),
        None => after_key
            .split_once(char::is_whitespace)
            .map_or((after_key, false, ""), |(value, rest)| (value, false, rest)),
    };
    let whole = item[..item.len() - rest.len()].trim_end();
    (Item { negated: negated.is_some(), key, value, closed, whole }, rest.trim_start())
}

#[cfg(test)]
mod tests {
    use chrono::Utc;

    use super::*;

    fn parse(text: &str) -> Query {
        Query::parse(text, &Environment::at("/home/dev"), Utc::now)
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
        assert_eq!(query.places, [Field::Prompt, Field::Reply]);
    }

    #[test]
    fn a_bad_time_is_remarked_on() {
        assert!(parse("since:soon").remarks[0].contains("\"soon\" is not a time"));
    }
}
