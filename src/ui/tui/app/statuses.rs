//! Taking in what the agents are doing.

use std::sync::Arc;

use super::App;
use crate::features::status::Snapshot;
use crate::model::session::SessionId;
use crate::model::status::Status;
use crate::ui::tui::event::Effect;

impl App {
    /// Returns the session whose status a row shows. In a folded chain, that is the latest one that has a status, unless
    /// another is waiting.
    pub fn marked_session(&self, row: usize) -> Option<SessionId> {
        let sessions = self.list.sessions_in_row(row).into_iter().map(|entry| entry.id);
        let marked = sessions.filter(|id| self.statuses.status(*id).is_some());
        marked.min_by_key(|id| self.statuses.status(*id) != Some(Status::Waiting))
    }

    pub(super) fn receive_statuses(&mut self, statuses: Arc<Snapshot>) {
        // The user is looking at the browser when it starts, so what is waiting then needs no notification.
        if self.has_statuses {
            let waiting = statuses.newly_waiting(&self.statuses).filter_map(|id| self.list.results.catalog.entry(id));
            let messages =
                waiting.map(|entry| format!("{} is waiting: {}", entry.agent.profile().product, entry.title()));
            self.effects.extend(messages.map(Effect::Notify));
        }
        self.statuses = statuses;
        self.has_statuses = true;
        if self.request.query.to_lowercase().contains("is:") {
            self.search_in_place();
        }
    }
}
