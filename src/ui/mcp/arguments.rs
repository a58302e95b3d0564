//! The groups of arguments that several tools share. A tool includes one with `#[serde(flatten)]`.

use anyhow::{Result, anyhow, bail};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::features::privacy::PrivacyView;
use crate::index::Field;
use crate::index::{Entry, LookupError};
use crate::search::{FILTER_KEYS, Filter, FilterKey, Query, When};
use crate::ui::scope::{self, Scope};

/// About as many sessions as can fit on a page.
const MAX_LIMIT: usize = 150;

#[derive(Deserialize, JsonSchema)]
pub struct Filters {
    /// Only this project: a path, "." for the current one, or part of a name
    project: Option<String>,
    /// Only this agent's sessions, such as claude or codex
    cli: Option<String>,
    /// Only sessions active since: 7d, yesterday, 2027-01-31
    since: Option<String>,
    /// Only sessions active until then
    until: Option<String>,
}

impl Filters {
    pub fn filter(&self, view: &PrivacyView) -> Result<Filter> {
        self.scope()?.filter(view.history)
    }

    fn scope(&self) -> Result<Scope> {
        Ok(Scope {
            cli: self.cli.iter().flat_map(|names| names.split(',')).map(|name| name.trim().to_owned()).collect(),
            project: self.project.clone(),
            since: parse_time("since", self.since.as_deref())?,
            until: parse_time("until", self.until.as_deref())?,
        })
    }
}

pub fn parse_time(argument: &str, text: Option<&str>) -> Result<Option<When>> {
    text.map(scope::parse_time).transpose().map_err(|cause| anyhow!("`{argument}`: {cause}"))
}

#[derive(Deserialize, JsonSchema)]
pub struct FilteredQuery {
    #[schemars(description = query_description())]
    query: String,
    #[serde(flatten)]
    filters: Filters,
}

fn query_description() -> String {
    let filters: Vec<String> = FILTER_KEYS.iter().map(FilterKey::usage).collect();
    let fields = Field::ALL.map(Field::name).join(", ");
    format!("Words, \"a phrase\", -without, and filters: {}. `in:` takes {fields}", filters.join(" "))
}

impl FilteredQuery {
    pub fn parse(&self, view: &PrivacyView) -> Result<Query> {
        self.filters.scope()?.query(&self.query, view.history)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Paging {
    /// The most results on a page
    limit: Option<usize>,
    /// How many results to skip, as a page's last line says
    #[serde(default)]
    offset: usize,
}

impl Paging {
    pub fn window(&self, default_limit: usize) -> Window {
        let limit = match self.limit {
            None => default_limit,
            Some(0) => MAX_LIMIT,
            Some(limit) => limit.min(MAX_LIMIT),
        };
        Window { offset: self.offset, limit }
    }
}

/// The results that one page may show.
#[derive(Clone, Copy)]
pub struct Window {
    pub offset: usize,
    pub limit: usize,
}

impl Window {
    /// How many results it takes to fill the page, and to know whether another page follows.
    pub fn results_needed(self) -> usize {
        self.offset.saturating_add(self.limit + 1)
    }
}

/// Finds the session that an `id` argument names.
pub fn lookup<'a>(view: &'a PrivacyView, id: &str) -> Result<&'a Entry> {
    match view.catalog().lookup(id) {
        Err(LookupError::Ambiguous { candidates, .. }) => {
            let examples: Vec<String> = candidates.iter().take(10).map(ToString::to_string).collect();
            bail!("{id:?} is the start of {} ids, such as {}; give more of it", candidates.len(), examples.join(", "))
        }
        found => Ok(found?),
    }
}
