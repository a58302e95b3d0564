//! Answering the query box.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::features::history::History;
use crate::index::{self, Catalog};
use crate::model::project::Project;
use crate::search::{self, Condition, Filter, Query, Search, SearchResult};
use anyhow::Result;
use chrono::Local;
use crossbeam_channel::Receiver;

use crate::ui::tui::event::{Event, Request, Results, Status};

/// A search that takes longer shows what it has so far.
const SHOW_EVERY: Duration = Duration::from_millis(25);

struct Searcher<'a> {
    history: &'a History,
    /// From the command line.
    filter: &'a Filter,
    requests: &'a Receiver<Request>,
    catalog: Option<(u64, Arc<Catalog>)>,
    project: Option<Project>,
}

/// `repair` has the index built again.
pub fn serve(
    history: &History,
    filter: &Filter,
    requests: &Receiver<Request>,
    repair: &dyn Fn(),
    tell: &mut dyn FnMut(Event),
) {
    let mut searcher = Searcher { history, filter, requests, catalog: None, project: None };
    let mut next = requests.recv().ok();
    while let Some(request) = next {
        let generation = request.generation;
        next = searcher.answer(request, tell).unwrap_or_else(|error| {
            tell(Event::Results(Results { generation, ..Results::default() }));
            match index::is_corruption(&error) && history.index.discard().is_ok() {
                true => repair(),
                false => tell(Event::Status(Status::Problem(format!("{error:#}")))),
            }
            requests.recv().ok()
        });
    }
}

/// The typed query, narrowed by the command line and by keys.
pub fn query_of(history: &History, filter: &Filter, request: &Request, project: Option<&Project>) -> Query {
    let (mut query, mut scope) = (Query::parse(&request.query, &history.environment, Local::now), filter.clone());
    let mut keys = Filter::default();
    keys.require(Vec::from_iter(project.cloned().map(Condition::Project)));
    keys.require(Vec::from_iter(request.scope.agent.map(|name| Condition::Cli(name.to_owned()))));
    scope.narrow(keys);
    query.filter.narrow(scope);
    query
}

pub fn has_text(query: &Query) -> bool {
    !query.terms.is_empty() || !query.excluded.is_empty() || query.wordless
}

impl Searcher<'_> {
    /// Serves one generation, and returns the request that ended it.
    fn answer(&mut self, mut request: Request, tell: &mut dyn FnMut(Event)) -> Result<Option<Request>> {
        let (history, environment, generation) = (self.history, &self.history.environment, request.generation);
        let catalog = match self.catalog.take().filter(|(revision, _)| *revision == request.revision) {
            Some((_, catalog)) => catalog,
            None => history.catalog()?,
        };
        self.catalog = Some((request.revision, Arc::clone(&catalog)));
        let project = request
            .scope
            .this_project
            .then(|| &*self.project.get_or_insert_with(|| Project::containing(&environment.cwd, environment)));
        let query = query_of(history, self.filter, &request, project);
        let project = project.map(Project::label);
        let blank = Results { project, ..Results::of(generation, Arc::clone(&catalog)) };

        if !has_text(&query) {
            let (entries, hidden_headless) = search::list(history, &catalog, &query.filter, request.scope.headless)?;
            let found = entries.iter().map(|entry| SearchResult { entry: entry.root, hits: Vec::new() }).collect();
            tell(Event::Results(Results { found, hidden_headless, remarks: query.remarks, ..blank }));
            return Ok(self.requests.recv().ok());
        }
        let (mut search, mut found) = (Search::new(history, Arc::clone(&catalog), query)?, Vec::<SearchResult>::new());
        let (mut shown, mut more) = (Instant::now(), true);
        loop {
            // The selected session may have been pushed down by new ones.
            let has_selected = request.keep.is_none_or(|id| found.iter().any(|it| catalog[it.entry].id == id));
            let wanted = if has_selected { request.wanted } else { request.wanted.saturating_mul(4) };
            let searching = more && found.len() < wanted;
            if !searching || (request.keep.is_none() && shown.elapsed() > SHOW_EVERY) {
                let (terms, remarks, remaining) = (search.terms().to_vec(), search.remarks(), search.remaining());
                tell(Event::Results(Results {
                    found: found.clone(),
                    remaining,
                    searching,
                    terms,
                    remarks,
                    ..blank.clone()
                }));
                shown = Instant::now();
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
