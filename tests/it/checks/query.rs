//! Any text parses into plain words, and can be searched for.

use std::sync::Arc;

use chrono::{TimeZone, Utc};
use everywhere::search::{self, Query, Search};

pub fn check(text: &str) {
    super::with_demo(|history, catalog| {
        let query = Query::parse(text, history.agents, &history.environment, || {
            Utc.with_ymd_and_hms(2026, 3, 1, 10, 0, 0).unwrap()
        });
        for key in query.terms.iter().chain(&query.excluded).map(|term| term.key()) {
            let is_syntax = |it: char| it.is_ascii() && !it.is_ascii_alphanumeric() && it != ' ';
            assert!(!key.trim_end_matches('*').contains(is_syntax), "{key:?} could act on the index");
        }
        let marked = search::highlights(&query.terms, text);
        assert!(marked.iter().all(|range| text.get(range.clone()).is_some()), "{marked:?}");
        let found = Search::new(history, Arc::clone(catalog), query).unwrap().next_page(2).unwrap();
        assert!(found.len() <= 2 && found.iter().all(|it| catalog[it.entry].root == it.entry), "{found:?}");
    });
}
