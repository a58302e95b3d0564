//! Saving, syncing and forgetting, one after the other, since none of them may be dropped.

use anyhow::Result;
use crossbeam_channel::Receiver;

use crate::features::capture::{self, State};
use crate::features::expiry;
use crate::features::forget::ForgetTarget;
use crate::features::history::History;
use crate::features::save;
use crate::features::setup::Installed;
use crate::features::sync;
use crate::storage::memory;
use crate::ui::tui::event::{Event, MemoryJob, Status};
use crate::ui::tui::menus;

pub fn serve(history: &History, memory_jobs: &Receiver<MemoryJob>, tell: &mut dyn FnMut(Event)) {
    for job in memory_jobs {
        let status = carry_out(history, job, tell).unwrap_or_else(|error| Some(Status::Problem(format!("{error:#}"))));
        tell_health(history, tell);
        tell(Event::MemoryJobDone(status));
    }
}

/// Tells the browser what fails in the background, and how many commits are not pushed.
pub fn tell_health(history: &History, tell: &mut dyn FnMut(Event)) {
    let state =
        if Installed::exists(&history.environment) { State::load(&history.environment) } else { State::default() };
    let faults = [
        ("archiving", state.archive_error.as_deref()),
        ("capture", state.capture_error()),
        ("sync", state.sync_error.as_deref()),
    ];
    tell(Event::Failing(faults.into_iter().find_map(|(what, error)| error.map(|_| what))));
    tell(Event::Unpushed(memory::unpushed(&history.memory_root())));
}

pub fn tell_expiring(history: &History, tell: &mut dyn FnMut(Event)) {
    tell(Event::Expiring(history.catalog().map_or(0, |catalog| expiry::expiring(history, &catalog).len())));
}

fn carry_out(history: &History, job: MemoryJob, tell: &mut dyn FnMut(Event)) -> Result<Option<Status>> {
    Ok(Some(match job {
        MemoryJob::OfferToForget { catalog, entry, theme } => {
            let target = ForgetTarget::of(history, &catalog, &catalog[entry]);
            let remains = target.remains(history, false);
            tell(Event::Menu(menus::forget(target, &remains, theme)));
            return Ok(None);
        }
        MemoryJob::Forget { target, with_handoffs } => {
            let outcome = target.forget(history, with_handoffs);
            tell(Event::Indexed);
            outcome?;
            Status::Done(format!("Forgot it; `everywhere forget --undo {}` allows capturing it again", target.id))
        }
        MemoryJob::Save { catalog, entry } => match capture::Saver::new(history)?.save(&catalog, &catalog[entry])? {
            save::SaveOutcome { failure: Some(cause), .. } => {
                Status::Problem(format!("Saved without a new summary: {cause}"))
            }
            outcome if outcome.unchanged => Status::Done(format!("Already saved: {}", outcome.headline)),
            outcome => Status::Done(format!("Saved: {}", outcome.headline)),
        },
        MemoryJob::Sync => {
            let synced = sync::unattended(history)?;
            State::forget_sync_error(&history.environment)?;
            Status::Done(synced.to_string())
        }
    }))
}
