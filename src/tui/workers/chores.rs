//! Saving and syncing, one after the other, since none of them may be dropped.

use anyhow::Result;
use crossbeam_channel::Receiver;
use everywhere::history::History;
use everywhere::{memory, save};

use crate::tui::event::{Chore, Event, Status};

pub fn serve(history: &History, chores: &Receiver<Chore>, tell: &mut dyn FnMut(Event)) {
    for chore in chores {
        let status = carry_out(history, chore).unwrap_or_else(|error| Status::Problem(format!("{error:#}")));
        tell(Event::Unpushed(memory::unpushed(&history.memory_root())));
        tell(Event::ChoreDone(status));
    }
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
            Status::Done(memory::sync(&history.environment, &history.memory_root(), None, false)?.to_string())
        }
    })
}
