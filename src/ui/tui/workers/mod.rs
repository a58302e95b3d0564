//! The threads behind the screen. Each sleeps until it is asked, and serves only the latest request.

mod chores;
pub mod load;
mod refresh;
pub mod search;
pub mod stats;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;

use crate::features::history::History;
use crate::features::present::syntax;
use crate::search::Filter;
use crossbeam_channel::{Receiver, Sender, bounded};

use super::event::{Chore, Event, Load, Request, Work};
use super::reader::Code;
use super::theme::Theme;

/// A channel that holds one message: the newest.
pub struct Mailbox<T>(Sender<T>, Receiver<T>);

impl<T> Mailbox<T> {
    pub fn new() -> (Self, Receiver<T>) {
        let (sender, receiver) = bounded(1);
        (Self(sender, receiver.clone()), receiver)
    }

    pub fn put(&self, message: T) {
        let _ = self.1.try_recv();
        let _ = self.0.try_send(message);
    }
}

/// What a thread does, with the means to tell the browser.
type Job = Box<dyn FnOnce(&History, &mut dyn FnMut(Event)) + Send>;

pub struct Workers {
    search: Mailbox<Request>,
    stats: Mailbox<(Request, Theme)>,
    load: Mailbox<Load>,
    highlight: Mailbox<Vec<Code>>,
    refresh: Sender<()>,
    chores: Sender<Chore>,
}

impl Workers {
    pub fn start(history: &Arc<History>, filter: Filter, events: &Sender<Event>) -> Self {
        let ((search, searches), (load, loads), (highlight, codes)) = (Mailbox::new(), Mailbox::new(), Mailbox::new());
        let (refresh, wakes) = bounded(1);
        let spawn = |work: Job| {
            let (history, events) = (Arc::clone(history), events.clone());
            thread::spawn(move || {
                let mut tell = |event| _ = events.send(event);
                if let Err(panic) = catch_unwind(AssertUnwindSafe(|| work(&history, &mut tell))) {
                    let cause =
                        panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                    tell(Event::Failed(format!("a bug stopped the browser: {}", cause.unwrap_or("no cause is known"))));
                }
            })
        };
        let ((stats, sums), scope) = (Mailbox::new(), filter.clone());
        spawn(Box::new(move |history, tell| stats::serve(history, &scope, &sums, tell)));
        let (repair, wake) = (refresh.clone(), refresh.clone());
        spawn(Box::new(move |history, tell| {
            search::serve(history, &filter, &searches, &|| _ = repair.try_send(()), tell)
        }));
        spawn(Box::new(move |history, tell| load::serve(history, &loads, tell)));
        spawn(Box::new(move |_, tell| highlight_all(&codes, tell)));
        spawn(Box::new(move |history, tell| refresh::serve(history, &wakes, wake, tell)));
        let (chores, queue) = bounded(256);
        spawn(Box::new(move |history, tell| chores::serve(history, &queue, tell)));
        Self { search, stats, load, highlight, refresh, chores }
    }

    pub fn send(&self, work: Work) {
        match work {
            Work::Search(request) => self.search(request),
            Work::Chore(chore) => _ = self.chores.try_send(chore),
            Work::Stats(request, theme) => self.stats.put((request, theme)),
            Work::Load(load) => self.load.put(load),
            Work::Highlight(codes) => self.highlight.put(codes),
        }
    }

    pub fn search(&self, request: Request) {
        self.search.put(request);
    }

    pub fn refresh(&self) {
        let _ = self.refresh.try_send(());
    }
}

pub fn highlight_all(requests: &Receiver<Vec<Code>>, tell: &mut dyn FnMut(Event)) {
    for codes in requests {
        for Code { key, language, text } in codes.into_iter().take_while(|_| requests.is_empty()) {
            tell(Event::Highlighted { key, tokens: syntax::tokens(&language, &text) });
        }
    }
}
