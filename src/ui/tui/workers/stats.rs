//! Adding up what the query and the scope match, headless runs included.

use std::sync::Arc;

use anyhow::Result;
use crossbeam_channel::Receiver;

use super::search::{has_text, query_of};
use crate::features::history::History;
use crate::features::reports::Selection;
use crate::model::project::Project;
use crate::search::{Filter, Search};
use crate::ui::tui::event::{Event, SearchRequest, Status};
use crate::ui::tui::menu::Menu;
use crate::ui::tui::stats;
use crate::ui::tui::theme::Theme;

pub fn serve(
    history: &History,
    filter: &Filter,
    requests: &Receiver<(SearchRequest, Theme)>,
    tell: &mut dyn FnMut(Event),
) {
    for (request, theme) in requests {
        tell(match screen(history, filter, &request, theme) {
            Ok(menu) => Event::Stats { query: request.query, menu },
            Err(error) => Event::Status(Status::Problem(format!("{error:#}"))),
        });
    }
}

fn screen(history: &History, filter: &Filter, request: &SearchRequest, theme: Theme) -> Result<Menu> {
    let catalog = history.catalog()?;
    let environment = &history.environment;
    let project = request.toggles.this_project.then(|| Project::containing(&environment.cwd, environment));
    let query = query_of(history, filter, request, project.as_ref());
    let selection = if has_text(&query) {
        let mut found = Search::new(history, Arc::clone(&catalog), query.clone())?.next_page(usize::MAX)?;
        // Nearly every session is a weak match for a question.
        if found.first().is_some_and(|best| !best.is_weak) {
            found.retain(|found| !found.is_weak);
        }
        Selection::of_roots(&catalog, found.iter().map(|found| found.entry)).during(&query.filter)
    } else {
        Selection::matching(history, &catalog, &query.filter)?
    };
    stats::screen(history, &selection, theme)
}
