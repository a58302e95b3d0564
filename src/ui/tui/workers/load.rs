//! Reading the selected session.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use foldhash::HashMap;

use crate::features::history::History;
use crate::features::privacy::View;
use crate::features::recover::diff::SessionDiff;
use crate::index::{Catalog, Entry, RowId};
use crate::model::session::SessionId;
use crate::search::LineageGraph;
use crate::ui::tui::event::{Event, LoadRequest, Loaded};
use crate::ui::tui::reader::{LoadedSession, Transcript};

/// For this long the previous session stays on screen, so that the pane does not flash empty between two sessions.
const SLOW: Duration = Duration::from_millis(80);

pub fn serve(history: &History, requests: &Receiver<LoadRequest>, tell: &mut dyn FnMut(Event)) {
    let tell = RefCell::new(tell);
    let mut subagents = Subagents { history, known: HashMap::default(), stop: &|| !requests.is_empty() };
    for LoadRequest { ticket, catalog, entry, subagent, is_diff } in requests {
        let answer = |outcome| tell.borrow_mut()(Event::Loaded { ticket, outcome });
        let entry = &catalog[entry];
        if is_diff {
            answer(match SessionDiff::of(&View::raw(history, Arc::clone(&catalog)), entry) {
                Ok(diff) => Loaded::Ready(Transcript::of_diff(entry, &diff)),
                Err(error) => Loaded::Failed(format!("{error:#}")),
            });
            continue;
        }
        let waiting_since = Cell::new(Some(Instant::now()));
        let stop = || {
            if waiting_since.get().is_some_and(|since| since.elapsed() > SLOW) {
                waiting_since.set(None);
                answer(Loaded::Slow);
            }
            !requests.is_empty()
        };
        subagents.known.retain(|row, _| catalog.position_of_row(*row).is_some_and(|at| catalog[at].root == entry.root));
        let mut transcript = match history.read_until(&catalog, entry, &stop) {
            _ if !requests.is_empty() => continue,
            Ok(session) => {
                let family = LineageGraph::new(&catalog, history.lineage()).tree(entry.id, false);
                Transcript::new(LoadedSession { entry: entry.clone(), session }, family)
            }
            Err(error) => {
                answer(Loaded::Failed(format!("{error:#}")));
                continue;
            }
        };
        let parent_of =
            |id: &SessionId| catalog.entry(*id).filter(|it| it.is_subagent())?.about().parent.map(|parent| parent.id);
        let needed: Vec<SessionId> = std::iter::successors(subagent, parent_of).take(catalog.len()).collect();
        // Sub-agents that were read before cost nothing to add, and without them an unfolded one would blink.
        let known: Vec<RowId> = subagents.known.keys().copied().collect();
        subagents.add(&catalog, &mut transcript, &|it| needed.contains(&it.id) || known.contains(&it.row));
        answer(Loaded::Ready(transcript.clone()));
        if subagents.add(&catalog, &mut transcript, &|_| true) && requests.is_empty() {
            answer(Loaded::Ready(transcript));
        }
    }
}

struct Subagents<'a> {
    history: &'a History,
    /// The sub-agents that have been read, by their row in the index. One that changes gets a new row.
    known: HashMap<RowId, Arc<LoadedSession>>,
    stop: &'a dyn Fn() -> bool,
}

impl Subagents<'_> {
    /// Adds the wanted sub-agents, at any depth. Returns whether any was not there yet.
    fn add(&mut self, catalog: &Catalog, transcript: &mut Transcript, wanted: &dyn Fn(&Entry) -> bool) -> bool {
        let before = transcript.subagents.len();
        let mut callers = vec![Arc::clone(&transcript.main)];
        while let Some(caller) = callers.pop() {
            let calls = caller.session.all_turns().flat_map(|turn| &turn.calls);
            let named = calls.filter_map(|call| catalog.subagent(&caller.entry, call.subagent?));
            for entry in named.filter(|entry| wanted(entry)) {
                let Some(document) = self.read(catalog, entry) else { continue };
                transcript.subagents.insert((caller.entry.id, entry.id), Arc::clone(&document));
                callers.push(document);
            }
        }
        transcript.subagents.len() > before
    }

    fn read(&mut self, catalog: &Catalog, entry: &Entry) -> Option<Arc<LoadedSession>> {
        if !self.known.contains_key(&entry.row) && !(self.stop)() {
            let session = self.history.read_until(catalog, entry, self.stop).ok().filter(|_| !(self.stop)())?;
            self.known.insert(entry.row, Arc::new(LoadedSession { entry: entry.clone(), session }));
        }
        self.known.get(&entry.row).cloned()
    }
}
