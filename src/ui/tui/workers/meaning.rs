//! Comparing the query with the sessions by meaning. It has a thread of its own, so that typing never waits for it.

use std::time::Duration;

use crossbeam_channel::Receiver;

use super::search::query_of;
use crate::features::history::History;
use crate::features::semantic::MeaningSearch;
use crate::search::Filter;
use crate::ui::tui::event::{Event, SearchRequest};

/// The model runs only once the user has stopped typing for this long, so that the list does not jump at every key.
const PAUSE: Duration = Duration::from_millis(150);

pub fn serve(history: &History, requests: &Receiver<SearchRequest>, tell: &mut dyn FnMut(Event)) {
    let mut search = MeaningSearch::new(history);
    while let Ok(mut request) = requests.recv() {
        while let Ok(newer) = requests.recv_timeout(PAUSE) {
            request = newer;
        }
        let comparison = search.compare(&query_of(history, &Filter::default(), &request, None));
        if comparison.is_some() || request.meaning.is_some() {
            tell(Event::Compared { query: request.query, comparison });
        }
    }
}
