//! Saving and syncing, one after the other, since none of them may be dropped.

use anyhow::Result;
use crossbeam_channel::Receiver;
use everywhere::capture::State;
use everywhere::history::History;
use everywhere::setup::Installed;
use everywhere::{memory, save};

use crate::tui::event::{Chore, Event, Status};

pub fn serve(history: &History, chores: &Receiver<Chore>, tell: &mut dyn FnMut(Event)) {
    for chore in chores {
        let status = carry_out(history, chore).unwrap_or_else(|error| Status::Problem(format!("{error:#}")));
        tell_standing(history, tell);
        tell(Event::ChoreDone(status));
    }
}

pub fn tell_standing(history: &History, tell: &mut dyn FnMut(Event)) {
    let state =
        if Installed::exists(&history.environment) { State::load(&history.environment) } else { State::default() };
    tell(Event::Failing(state.capture_error().map(|_| "capture").or(state.sync_error.as_ref().map(|_| "sync"))));
    tell(Event::Unpushed(memory::unpushed(&history.memory_root())));
}

fn carry_out(history: &History, chore: Chore) -> Result<Status> {
    Ok(match chore {
        Chore::Save { catalog, entry } => match save::save(history, &catalog, &catalog[entry])? {
            save::Saving { failure: Some(cause), .. } => {
                Status::Problem(format!("Saved without a new summary: {cause}"))
            }
            saving => Status::Done(format!(
                "{}: {}",
                if saving.unchanged { "Already saved" } else { "Saved" },
                saving.headline
            )),
        },
        Chore::Sync => {
            let synced = memory::sync(&history.environment, &history.memory_root(), None, false)?;
            State::forget_sync_error(&history.environment).map(|()| Status::Done(synced.to_string()))?
        }
    })
}
