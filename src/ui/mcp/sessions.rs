//! `recall`, `list_sessions` and `search_sessions`.

use anyhow::Result;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{FilteredQuery, Filters, Paging};
use super::page::{self, MAX_BYTES, MAX_REMARKS};
use super::tools::Tool;
use crate::features::privacy::PrivacyView;
use crate::features::recall;
use crate::index::Field;
use crate::search::{SearchResult, WEAK_DIVIDER};

#[derive(Deserialize, JsonSchema)]
pub struct Recall {
    #[serde(flatten)]
    query: FilteredQuery,
    #[serde(flatten)]
    paging: Paging,
}

impl Tool for Recall {
    const NAME: &str = "recall";
    const DESCRIPTION: &str = "A short digest of what was done or decided before on a topic, from the user's notes \
        and past sessions with all coding agents. Takes keywords or a question. Start here.";

    fn run(&self, view: &PrivacyView) -> Result<String> {
        let window = self.paging.window(5);
        let mut recalled = recall::recall(view, &self.query.parse(view)?, window.results_needed())?;
        let found = recalled.sessions.len();
        if window.offset > 0 {
            recalled.notes.clear();
            recalled.sessions.drain(..window.offset.min(found));
        }
        recalled.remarks.truncate(MAX_REMARKS);
        recalled.sessions.truncate(window.limit);
        while recalled.sessions.len() > 1 && recalled.to_string().len() > MAX_BYTES {
            recalled.sessions.pop();
        }
        let mut text = recalled.to_string();
        let next_offset = window.offset + recalled.sessions.len();
        if next_offset < found {
            text += &page::next_page_hint(next_offset);
        }
        Ok(text)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct ListSessions {
    #[serde(flatten)]
    filters: Filters,
    /// Include runs that a script started
    #[serde(default)]
    headless: bool,
    #[serde(flatten)]
    paging: Paging,
}

impl Tool for ListSessions {
    const NAME: &str = "list_sessions";
    const DESCRIPTION: &str = "Lists the user's past sessions with all coding agents, the latest first.";

    fn run(&self, view: &PrivacyView) -> Result<String> {
        let window = self.paging.window(20);
        let filter = self.filters.filter(view)?;
        let (mut entries, _) = view.list(&filter, self.headless)?;
        entries.retain(|entry| !filter.hides(entry));
        let entries: Vec<_> = entries.into_iter().take(window.results_needed()).skip(window.offset).collect();
        let items: Vec<String> = entries.par_iter().map(|entry| page::label(view, entry) + "\n").collect();
        Ok(page::fill("session", &[], items.into_iter(), window))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct SearchSessions {
    #[serde(flatten)]
    query: FilteredQuery,
    #[serde(flatten)]
    paging: Paging,
}

impl Tool for SearchSessions {
    const NAME: &str = "search_sessions";
    const DESCRIPTION: &str = "Searches the prompts, replies, tool inputs and tool outputs of past sessions, the best \
        match first. Each hit names its turn, for show_session.";

    fn run(&self, view: &PrivacyView) -> Result<String> {
        let window = self.paging.window(10);
        let results = view.search(&self.query.parse(view)?, window.results_needed())?;
        let page = || results.found.iter().skip(window.offset);
        let first_weak = page().position(|found| found.is_weak);
        let item = |(position, found): (usize, &SearchResult)| {
            let divider = if first_weak == Some(position) { format!("{WEAK_DIVIDER}:\n") } else { String::new() };
            // The label has the title already.
            let hits = found.hits.iter().filter(|hit| hit.place != Field::Title);
            let hits: String = hits.map(|hit| format!("  {}\n", recall::Passage::from(hit.clone()))).collect();
            format!("{divider}{}\n{hits}", page::label(view, &view.catalog()[found.entry]))
        };
        let items = page().enumerate().map(item);
        Ok(page::fill("session", &results.remarks, items, window))
    }
}
