//! Reading the selected session.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::features::history::History;
use crate::index::{Catalog, Entry, RowId};
use crate::model::session::SessionId;
use crate::search::LineageGraph;
use crossbeam_channel::Receiver;
use foldhash::HashMap;

use crate::ui::tui::event::{Event, Load, Loaded};
use crate::ui::tui::reader::{Document, Transcript};

/// Until then the last session stays on screen, which spares the eye an empty pane between the two.
const SLOW: Duration = Duration::from_millis(80);

pub fn serve(history: &History, requests: &Receiver<Load>, tell: &mut dyn FnMut(Event)) {
    let tell = RefCell::new(tell);
    let mut subagents = Subagents { history, known: HashMap::default(), stop: &|| !requests.is_empty() };
    for Load { ticket, catalog, entry, subagent } in requests {
        let answer = |outcome| tell.borrow_mut()(Event::Loaded { ticket, outcome });
        let (entry, waiting_since) = (&catalog[entry], Cell::new(Some(Instant::now())));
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
                Transcript::new(Document { entry: entry.clone(), session }, family)
            }
            Err(error) => {
                answer(Loaded::Failed(format!("{error:#}")));
                continue;
            }
        };
        let above =
            |id: &SessionId| catalog.entry(*id).filter(|it| it.is_subagent())?.about().parent.map(|parent| parent.id);
        let needed: Vec<SessionId> = std::iter::successors(subagent, above).take(catalog.len()).collect();
        // What was read for the last showing costs nothing, and without it an open sub-agent would blink.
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
    /// By row in the index, which is another once a sub-agent has changed.
    known: HashMap<RowId, Arc<Document>>,
    stop: &'a dyn Fn() -> bool,
}

impl Subagents<'_> {
    /// Adds the wanted sub-agents, at any depth. Returns whether any was not there yet.
    fn add(&mut self, catalog: &Catalog, transcript: &mut Transcript, wanted: &dyn Fn(&Entry) -> bool) -> bool {
        let (before, mut callers) = (transcript.subagents.len(), vec![Arc::clone(&transcript.main)]);
        while let Some(caller) = callers.pop() {
            let named = caller.session.calls().filter_map(|call| catalog.subagent(&caller.entry, call.subagent?));
            for entry in named.filter(|entry| wanted(entry)) {
                let Some(document) = self.read(catalog, entry) else { continue };
                transcript.subagents.insert((caller.entry.id, entry.id), Arc::clone(&document));
                callers.push(document);
            }
        }
        transcript.subagents.len() > before
    }

    fn read(&mut self, catalog: &Catalog, entry: &Entry) -> Option<Arc<Document>> {
        if !self.known.contains_key(&entry.row) && !(self.stop)() {
            let session = self.history.read_until(catalog, entry, self.stop).ok().filter(|_| !(self.stop)())?;
            self.known.insert(entry.row, Arc::new(Document { entry: entry.clone(), session }));
        }
        self.known.get(&entry.row).cloned()
    }
}
