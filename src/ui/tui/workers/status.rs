//! Following what the agents are doing. While one runs, this looks once a second, because neither a crash nor a request
//! for permission changes a file, and macOS reports no change to a file that stays open. Otherwise it sleeps.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use super::pace::Pace;
use crate::features::history::History;
use crate::features::status::Snapshot;
use crate::model::session::Time;
use crate::model::status::Status;
use crate::ui::tui::event::Event;

const LOOK_EVERY: Duration = Duration::from_millis(900);
/// A command that has just ended looks like one that waits for permission, until its result is recorded.
const CONFIRM_AFTER: Duration = Duration::from_millis(200);

/// `wakes` gets a message after each refresh of the index.
pub fn serve(history: &History, wakes: &Receiver<()>, pace: &Pace, tell: &mut dyn FnMut(Event)) {
    let Ok(()) = wakes.recv() else { return };
    let session_count = || history.catalog().map(|catalog| catalog.len()).ok();
    let mut last: Option<Arc<Snapshot>> = None;
    loop {
        let known_sessions = session_count();
        let mut snapshot = history.look_at_agents();
        if last.as_ref().is_some_and(|last| snapshot.newly_waiting(last).next().is_some()) {
            std::thread::sleep(CONFIRM_AFTER);
            snapshot = history.look_at_agents();
        }
        pace.set_busy(snapshot.sessions.values().any(|live| live.status == Status::Working));
        if snapshot.expects_session {
            pace.refresh_now();
        }
        if last.as_ref() != Some(&snapshot) {
            if let Some(last) = &last {
                refresh_after_progress(last, &snapshot, pace);
            }
            tell(Event::Statuses(Arc::clone(&snapshot)));
        }
        if snapshot.has_agents {
            let deadline = Instant::now() + LOOK_EVERY;
            while wakes.recv_deadline(deadline).is_ok() && session_count() == known_sessions {}
        } else if let Some(reset) = snapshot.next_reset() {
            let millis = u64::try_from(reset.millis() - Time::now().millis()).unwrap_or_default();
            let _ = wakes.recv_timeout(Duration::from_millis(millis) + LOOK_EVERY);
        } else if wakes.recv().is_err() {
            return;
        }
        last = Some(snapshot);
    }
}

/// Has the index follow the transcripts that have grown, since there may have been no event for them.
fn refresh_after_progress(last: &Snapshot, snapshot: &Snapshot, pace: &Pace) {
    for (id, live) in &snapshot.sessions {
        let is_unchanged = last.get(*id).is_some_and(|old| old.since == live.since && old.status == live.status);
        if is_unchanged {
            continue;
        }
        if live.status == Status::Working { pace.refresh_soon() } else { pace.refresh_now() }
    }
}
