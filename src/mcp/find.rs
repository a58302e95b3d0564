//! `recall`, `list_sessions` and `search_sessions`.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use chrono::Local;
use everywhere::environment::Environment;
use everywhere::index::Place;
use everywhere::project::Project;
use everywhere::redact;
use everywhere::search::{self, Condition, Filter, Found, Hit, Query, Search, When};
use everywhere::{agents, recall};

use super::page::{self, PREFACE, ROOM};
use super::tools::{Arguments, Reading};

/// About as many sessions as can fit on a page.
const MOST: usize = 150;
const MOST_REMARKS: usize = 3;

impl Arguments {
    pub fn limit(&self, usual: usize) -> usize {
        self.limit.map_or(usual, |limit| if limit == 0 { MOST } else { limit.min(MOST) })
    }

    /// How many results it takes to fill the page, and to know whether another follows.
    pub fn reach(&self, usual: usize) -> usize {
        self.offset.saturating_add(self.limit(usual) + 1)
    }

    pub fn filter(&self, environment: &Environment) -> Result<Filter> {
        let mut filter = Filter::default();
        for name in self.cli.iter().flat_map(|names| names.split(',')).map(|name| name.trim().to_lowercase()) {
            agents::require(agents::ALL, &name).map_err(|cause| anyhow!("`cli`: {cause}"))?;
            filter.require(vec![Condition::Cli(name)]);
        }
        filter.require(self.project.iter().map(|text| Condition::Project(Project::parse(text, environment))).collect());
        let when = |name: &str, text: &Option<String>| {
            let parsed = text.as_deref().map(|text| When::parse(text, &Local::now()));
            parsed.transpose().map_err(|cause| anyhow!("`{name}`: {cause}"))
        };
        filter.since = when("since", &self.since)?.map(|when| when.start);
        filter.until = when("until", &self.until)?.map(|when| when.end);
        Ok(filter)
    }

    fn query(&self, environment: &Environment) -> Result<Query> {
        let mut query = Query::parse(&self.query, environment, Local::now);
        query.filter.narrow(self.filter(environment)?);
        Ok(Query { redacted: true, ..query })
    }
}

pub fn recall(reading: &Reading, arguments: &Arguments) -> Result<String> {
    const USUAL: usize = 5;
    let query = arguments.query(&reading.history.environment)?;
    let search = Search::new(reading.history, Arc::clone(&reading.catalog), Query { redacted: true, ..query })?;
    let mut recalled = recall::recall(reading.history, search, arguments.reach(USUAL))?;
    let found = recalled.sessions.len();
    if arguments.offset > 0 {
        recalled.notes.clear();
        recalled.sessions.drain(..arguments.offset.min(found));
    }
    recalled.remarks.truncate(MOST_REMARKS);
    recalled.sessions.truncate(arguments.limit(USUAL));
    while recalled.sessions.len() > 1 && recalled.to_string().len() > ROOM {
        recalled.sessions.pop();
    }
    let next = arguments.offset + recalled.sessions.len();
    Ok(format!("{recalled}{}", if next < found { more(next) } else { String::new() }))
}

pub fn list(reading: &Reading, arguments: &Arguments) -> Result<String> {
    let filter = arguments.filter(&reading.history.environment)?;
    let (entries, _) = search::list(reading.history, &reading.catalog, &filter, arguments.headless)?;
    let given = entries.into_iter().filter(|entry| reading.gives(entry));
    let items = given.skip(arguments.offset).map(|entry| page::label(entry) + "\n");
    Ok(fill("session", &[], items, arguments.offset, arguments.limit(20)))
}

pub fn search(reading: &Reading, arguments: &Arguments) -> Result<String> {
    const USUAL: usize = 10;
    let Reading { history, catalog } = reading;
    let mut search = Search::new(history, Arc::clone(catalog), arguments.query(&history.environment)?)?;
    let results = search.next_page(arguments.reach(USUAL))?;
    let is_shown = |hit: &&Hit| {
        // A title's snippet is not redacted, and the label has the title anyway.
        hit.place != Place::Title && hit.subagent.and_then(|id| catalog.entry(id)).is_none_or(|it| reading.gives(it))
    };
    let item = |found: &Found| {
        let hits: String = found.hits.iter().filter(is_shown).map(hit_line).collect();
        format!("{}\n{hits}", page::label(&catalog[found.entry]))
    };
    let items = results.iter().skip(arguments.offset).map(item);
    Ok(fill("session", &search.remarks(), items, arguments.offset, arguments.limit(USUAL)))
}

fn hit_line(hit: &Hit) -> String {
    let whose = hit.subagent.map(|id| format!("sub-agent {id}, ")).unwrap_or_default();
    let turn = hit.turn.map(|turn| format!("turn {turn}, ")).unwrap_or_default();
    format!("  {whose}{turn}{}: {}\n", hit.place.name(), hit.snippet)
}

/// A page of as many of the items as fit. The first of them is the one at `offset`.
pub fn fill(
    noun: &str,
    remarks: &[String],
    items: impl Iterator<Item = String>,
    offset: usize,
    limit: usize,
) -> String {
    let note = |remark: &String| format!("Note: {}.\n", redact::line(remark, 400));
    let (notes, mut items) = (remarks.iter().take(MOST_REMARKS).map(note).collect::<String>(), items.peekable());
    if items.peek().is_none() {
        return notes
            + &if offset == 0 { format!("No {noun} matches.\n") } else { format!("There are no more {noun}s.\n") };
    }
    let mut text = format!("{PREFACE}\n{notes}\n");
    for (shown, item) in items.enumerate() {
        if shown == limit || (shown > 0 && text.len() + item.len() > ROOM) {
            return text + &more(offset + shown);
        }
        text += &item;
    }
    text
}

fn more(offset: usize) -> String {
    format!("\nFor the next page, call again with {{\"offset\": {offset}}} and the other arguments unchanged.\n")
}
