//! `recall`, `list_sessions` and `search_sessions`.

use crate::agents;
use crate::features::privacy::PrivacyView;
use crate::features::recall;
use crate::index::Field;
use crate::model::project::Project;
use crate::model::redact;
use crate::platform::environment::Environment;
use crate::search::{Condition, Filter, Hit, Query, SearchResult, When};
use anyhow::{Result, anyhow};
use chrono::Local;
use rayon::prelude::*;

use super::page::{self, PREFACE, ROOM};
use super::tools::Arguments;

/// About as many sessions as can fit on a page.
const MOST: usize = 150;
const MAX_REMARKS: usize = 3;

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
        Ok(query)
    }
}

pub fn recall(view: &PrivacyView, arguments: &Arguments) -> Result<String> {
    const USUAL: usize = 5;
    let query = arguments.query(view.environment())?;
    let mut recalled = recall::recall(view, &query, arguments.reach(USUAL))?;
    let found = recalled.sessions.len();
    if arguments.offset > 0 {
        recalled.notes.clear();
        recalled.sessions.drain(..arguments.offset.min(found));
    }
    recalled.remarks.truncate(MAX_REMARKS);
    recalled.sessions.truncate(arguments.limit(USUAL));
    while recalled.sessions.len() > 1 && recalled.to_string().len() > ROOM {
        recalled.sessions.pop();
    }
    let next = arguments.offset + recalled.sessions.len();
    Ok(format!("{recalled}{}", if next < found { more(next) } else { String::new() }))
}

pub fn list(view: &PrivacyView, arguments: &Arguments) -> Result<String> {
    const USUAL: usize = 20;
    let filter = arguments.filter(view.environment())?;
    let (entries, _) = view.list(&filter, arguments.headless)?;
    let page: Vec<_> = entries.into_iter().take(arguments.reach(USUAL)).skip(arguments.offset).collect();
    let items: Vec<String> = page.par_iter().map(|entry| page::label(view, entry) + "\n").collect();
    Ok(fill("session", &[], items.into_iter(), arguments.offset, arguments.limit(USUAL)))
}

pub fn search(view: &PrivacyView, arguments: &Arguments) -> Result<String> {
    const USUAL: usize = 10;
    let results = view.search(&arguments.query(view.environment())?, arguments.reach(USUAL))?;
    let item = |found: &SearchResult| {
        // The label has the title already.
        let hits: String = found.hits.iter().filter(|hit| hit.place != Field::Title).map(hit_line).collect();
        format!("{}\n{hits}", page::label(view, &view.catalog()[found.entry]))
    };
    let items = results.found.iter().skip(arguments.offset).map(item);
    Ok(fill("session", &results.remarks, items, arguments.offset, arguments.limit(USUAL)))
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
    let (notes, mut items) = (remarks.iter().take(MAX_REMARKS).map(note).collect::<String>(), items.peekable());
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
