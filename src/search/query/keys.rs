//! The keys of the `key:value` filters. This one table drives the parser, `--help`, the browser's help and the schema of
//! the MCP tools.

use super::reference::{Reference, ReferenceFilter};
use crate::agents::{self, Registry};
use crate::index::Field;
use crate::model::project::Project;
use crate::platform::environment::Environment;
use crate::platform::paths;
use crate::search::{Condition, Location, Query, State, When};

/// One kind of filter.
pub struct FilterKey {
    /// The word before the colon.
    pub name: &'static str,
    /// A value to show in help.
    pub example: &'static str,
    /// A few words for the browser's help.
    pub help: &'static str,
    /// Adds the filter to a query. It is never called with an empty value.
    ///
    /// If a bad value is probably a mistake, as in `since:soon`, it adds a remark and returns `true`. If the item is
    /// probably ordinary text, as `file://host` is, it returns `false`, and the item is searched for as words.
    pub(super) add: fn(&mut Query, &FilterItem) -> bool,
}

/// The filters, in the order in which help shows them.
pub static FILTER_KEYS: &[FilterKey] = &[
    FilterKey { name: "cli", example: "codex", help: "By agent", add: add_agents },
    FilterKey { name: "project", example: "shop", help: "By project", add: add_project },
    FilterKey {
        name: "branch",
        example: "main",
        help: "By git branch",
        add: |query, item| item.add_alternatives(query, Condition::Branch),
    },
    FilterKey {
        name: "model",
        example: "opus",
        help: "By model",
        add: |query, item| item.add_alternatives(query, Condition::Model),
    },
    FilterKey { name: "file", example: "cart.py", help: "By a file that was read or changed", add: add_file },
    FilterKey {
        name: "tool",
        example: "bash",
        help: "By a tool that was called",
        add: |query, item| item.add_alternatives(query, Condition::Tool),
    },
    FilterKey {
        name: "tag",
        example: "auth",
        help: "By your tag, or the saved summary's",
        add: |query, item| item.add_alternatives(query, |tag| Condition::Tag(tag.trim_start_matches('#').to_owned())),
    },
    FilterKey { name: "is", example: "waiting", help: "Also working, pinned, hidden, unfinished", add: add_states },
    FilterKey { name: "commit", example: "HEAD", help: "By a commit that it wrote", add: add_commit },
    FilterKey { name: "pr", example: "65", help: "By a pull request", add: add_pull_request },
    FilterKey { name: "since", example: "7d", help: "With a turn since then", add: add_since },
    FilterKey { name: "until", example: "yesterday", help: "With a turn until then", add: add_until },
    FilterKey { name: "in", example: "prompt|reply", help: "Also title, summary, input and output", add: add_fields },
];

impl FilterKey {
    /// Returns the filter as a user might type it, such as `cli:codex`.
    pub fn usage(&self) -> String {
        format!("{}:{}", self.name, self.example)
    }
}

/// A `key:value` item of a query, with what is needed to interpret its value.
pub(super) struct FilterItem<'a> {
    pub value: &'a str,
    pub is_negated: bool,
    pub agents: Registry,
    pub environment: &'a Environment,
    pub parse_time: &'a dyn Fn(&str) -> Result<When, String>,
}

impl FilterItem<'_> {
    /// Requires one of the conditions, or none of them if the item is negated.
    fn add_conditions(&self, query: &mut Query, conditions: Vec<Condition>) -> bool {
        if self.is_negated {
            query.filter.exclude(conditions);
        } else {
            query.filter.require(conditions);
        }
        true
    }

    /// Adds a condition for each alternative of the value.
    fn add_alternatives(&self, query: &mut Query, condition: fn(String) -> Condition) -> bool {
        self.add_conditions(query, self.alternatives().map(condition).collect())
    }

    /// Asks for the sessions of one of these commits or pull requests, or for all others if the item is negated.
    fn add_references(&self, query: &mut Query, alternatives: Vec<Reference>) -> bool {
        let environment = self.environment.clone();
        query.references.push(ReferenceFilter { alternatives, is_negated: self.is_negated, pasted: None, environment });
        true
    }

    /// Splits a value such as `claude,codex` or `prompt|reply`, and turns it to lowercase.
    fn alternatives(&self) -> impl Iterator<Item = String> {
        self.value.split([',', '|']).filter(|alternative| !alternative.is_empty()).map(str::to_lowercase)
    }

    /// Returns the value as a time, or else adds a remark to the query.
    fn time(&self, query: &mut Query, key: &str) -> Option<When> {
        match (self.parse_time)(self.value) {
            Ok(when) => Some(when),
            Err(cause) => {
                query.remarks.push(format!("{key}: is left out: {cause}"));
                None
            }
        }
    }
}

fn add_agents(query: &mut Query, item: &FilterItem) -> bool {
    for prefix in item.alternatives() {
        if !item.agents.iter().any(|agent| agent.profile().name.starts_with(&prefix))
            && let Err(message) = agents::require(item.agents, &prefix)
        {
            query.remarks.push(message);
        }
    }
    item.add_alternatives(query, Condition::Cli)
}

/// A value that names no state is left out, with a remark.
fn add_states(query: &mut Query, item: &FilterItem) -> bool {
    let mut conditions = Vec::new();
    for prefix in item.alternatives() {
        let states = State::starting_with(&prefix);
        if states.is_empty() {
            let names: Vec<&str> = State::NAMED.iter().map(|(name, _)| *name).collect();
            query.remarks.push(format!("is:{prefix} is left out; is: takes {}", names.join(", ")));
        }
        conditions.extend(states.into_iter().map(Condition::Is));
    }
    item.add_conditions(query, conditions)
}

fn add_project(query: &mut Query, item: &FilterItem) -> bool {
    item.add_conditions(query, vec![Condition::Project(Project::parse(item.value, item.environment))])
}

fn add_file(query: &mut Query, item: &FilterItem) -> bool {
    let value = &*paths::comparable(item.value);
    if value.starts_with("//") {
        return false;
    }
    let conditions = if value.starts_with(['~', '/']) || value.starts_with("./") {
        let path = item.environment.resolve(value).to_string_lossy().to_lowercase();
        vec![Condition::File(path), Condition::Location(Location::parse(value, item.environment))]
    } else {
        vec![Condition::File(value.replace('\\', "/").to_lowercase())]
    };
    item.add_conditions(query, conditions)
}

/// A revision keeps its letter case, since the names of branches and tags have one.
fn add_commit(query: &mut Query, item: &FilterItem) -> bool {
    let revisions = item.value.split([',', '|']).filter(|revision| !revision.is_empty());
    item.add_references(query, revisions.map(Reference::commit).collect())
}

fn add_pull_request(query: &mut Query, item: &FilterItem) -> bool {
    let alternatives: Option<Vec<Reference>> = item.alternatives().map(|text| Reference::pull_request(&text)).collect();
    if alternatives.is_none() {
        query.remarks.push(format!("pr: takes a number or an address, and {:?} is neither", item.value));
    }
    item.add_references(query, alternatives.unwrap_or_default())
}

/// A negated `since:` keeps what came before that time.
fn add_since(query: &mut Query, item: &FilterItem) -> bool {
    match item.time(query, "since") {
        Some(when) if item.is_negated => query.filter.until = Some(when.start.plus_millis(-1)),
        Some(when) => query.filter.since = Some(when.start),
        None => {}
    }
    true
}

/// A negated `until:` keeps what came after that time.
fn add_until(query: &mut Query, item: &FilterItem) -> bool {
    match item.time(query, "until") {
        Some(when) if item.is_negated => query.filter.since = Some(when.end.plus_millis(1)),
        Some(when) => query.filter.until = Some(when.end),
        None => {}
    }
    true
}

/// The item is only text if one of its names is not a field, as in `in:time`.
fn add_fields(query: &mut Query, item: &FilterItem) -> bool {
    let named: Option<Vec<Field>> = item.alternatives().map(|name| field_named(&name)).collect();
    let Some(named) = named else {
        let names = Field::ALL.map(Field::name).join(", ");
        query.remarks.push(format!("took in:{} as text to find; in: takes {names}", item.value));
        return false;
    };
    query.fields.extend(Field::ALL.into_iter().filter(|field| named.contains(field) != item.is_negated));
    true
}

/// Finds a field by its name, its plural or a prefix.
fn field_named(name: &str) -> Option<Field> {
    let singular = name.replace("ies", "y");
    let singular = singular.trim_end_matches('s');
    Field::ALL.into_iter().find(|field| field.name().starts_with(singular))
}
