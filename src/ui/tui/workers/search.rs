//! Answering the query box.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::Local;
use crossbeam_channel::Receiver;

use crate::features::history::History;
use crate::index::{self, Catalog};
use crate::model::project::Project;
use crate::search::{self, Condition, Filter, Query, Search, SearchResult};
use crate::ui::tui::event::{Event, Results, SearchRequest, Status};

/// A search that takes longer shows what it has so far.
const SHOW_EVERY: Duration = Duration::from_millis(25);

struct Searcher<'a> {
    history: &'a History,
    /// The filter from the command line.
    filter: &'a Filter,
    requests: &'a Receiver<SearchRequest>,
    /// The catalog, with the revision that it was loaded for.
    catalog: Option<(u64, Arc<Catalog>)>,
    project: Option<Project>,
}

/// Calls `reindex` after discarding a corrupt index, to have it built again.
pub fn serve(
    history: &History,
    filter: &Filter,
    requests: &Receiver<SearchRequest>,
    reindex: &dyn Fn(),
    tell: &mut dyn FnMut(Event),
) {
    let mut searcher = Searcher { history, filter, requests, catalog: None, project: None };
    let mut next = requests.recv().ok();
    while let Some(request) = next {
        let generation = request.generation;
        next = searcher.answer(request, tell).unwrap_or_else(|error| {
            tell(Event::Results(Results { generation, ..Results::default() }));
            if index::is_corruption(&error) && history.index.discard().is_ok() {
                reindex();
            } else {
                tell(Event::Status(Status::Problem(format!("{error:#}"))));
            }
            requests.recv().ok()
        });
    }
}

/// Parses the typed query, and narrows it by the command line's filter and by the toggles.
pub fn query_of(history: &History, filter: &Filter, request: &SearchRequest, project: Option<&Project>) -> Query {
    let mut toggled = Filter::default();
    if let Some(project) = project {
        toggled.require(vec![Condition::Project(project.clone())]);
    }
    if let Some(name) = request.toggles.agent {
        toggled.require(vec![Condition::Cli(name.to_owned())]);
    }
    let mut query = Query::parse(&request.query, history.agents, &history.environment, Local::now);
    query.filter.narrow(filter.clone());
    query.filter.narrow(toggled);
    if let Some(comparison) = &request.meaning {
        comparison.add_to(&mut query);
    }
    query
}

pub fn has_text(query: &Query) -> bool {
    !query.terms.is_empty() || !query.excluded.is_empty() || !query.references.is_empty() || query.wordless
}

impl Searcher<'_> {
    /// Serves one generation, and returns the request that ended it.
    fn answer(&mut self, mut request: SearchRequest, tell: &mut dyn FnMut(Event)) -> Result<Option<SearchRequest>> {
        let history = self.history;
        let environment = &self.history.environment;
        let generation = request.generation;
        let catalog = match self.catalog.take().filter(|(revision, _)| *revision == request.revision) {
            Some((_, catalog)) => catalog,
            None => history.catalog()?,
        };
        self.catalog = Some((request.revision, Arc::clone(&catalog)));
        let mut project = None;
        if request.toggles.this_project {
            project = Some(&*self.project.get_or_insert_with(|| Project::containing(&environment.cwd, environment)));
        }
        let query = query_of(history, self.filter, &request, project);
        let project = project.map(Project::label);
        let blank = Results { project, ..Results::empty(generation, Arc::clone(&catalog)) };

        if !has_text(&query) {
            let (entries, hidden_headless) = search::list(history, &catalog, &query.filter, request.toggles.headless)?;
            let listed = entries.iter().filter(|entry| !query.filter.hides(entry)).map(|entry| entry.root);
            tell(Event::Results(Results { hidden_headless, remarks: query.remarks, ..blank.listing(listed) }));
            return Ok(self.requests.recv().ok());
        }
        let mut search = Search::new(history, Arc::clone(&catalog), query)?;
        let mut found = Vec::<SearchResult>::new();
        let mut last_shown = Instant::now();
        let mut more = true;
        loop {
            // The selected session may have been pushed down by new ones.
            let has_selected = request.keep.is_none_or(|id| found.iter().any(|it| catalog[it.entry].id == id));
            let wanted = if has_selected { request.wanted } else { request.wanted.saturating_mul(4) };
            let searching = more && found.len() < wanted;
            if !searching || (request.keep.is_none() && last_shown.elapsed() > SHOW_EVERY) {
                let terms = search.terms().to_vec();
                let remarks = search.remarks();
                let remaining = search.remaining();
                tell(Event::Results(Results {
                    found: found.clone(),
                    remaining,
                    searching,
                    terms,
                    remarks,
                    ..blank.clone()
                }));
                last_shown = Instant::now();
            }
            if !searching || !self.requests.is_empty() {
                match self.requests.recv().ok() {
                    Some(next) if next.generation == generation => request = next,
                    next => return Ok(next),
                }
            } else {
                more = search.advance(wanted - found.len(), &mut found)?;
            }
        }
    }
}
