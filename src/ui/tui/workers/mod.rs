//! The browser's background threads, one for each kind of [`Work`], one that refreshes the index, and one
//! that follows the agents.
//!
//! Each thread runs a `serve` function, which sleeps until a request comes and answers with events. Most get their
//! requests through a [`Mailbox`], so they serve only the latest, and can stop early when a newer one is waiting.

mod embedding;
mod fork;
pub mod load;
mod meaning;
mod memory_jobs;
mod pace;
mod refresh;
pub mod resume;
mod running;
pub mod search;
pub mod stats;
mod status;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;

use crossbeam_channel::{Receiver, Sender, bounded};

use self::pace::Pace;
use super::event::{EmbeddingJob, Event, LoadRequest, MemoryJob, ResumeJob, SearchRequest, Work};
use super::reader::Code;
use super::theme::Theme;
use crate::features::history::History;
use crate::features::present::syntax;
use crate::search::Filter;

/// A channel that holds one message: the newest.
pub struct Mailbox<T> {
    sender: Sender<T>,
    receiver: Receiver<T>,
}

impl<T> Mailbox<T> {
    pub fn new() -> (Self, Receiver<T>) {
        let (sender, receiver) = bounded(1);
        (Self { sender, receiver: receiver.clone() }, receiver)
    }

    pub fn put(&self, message: T) {
        let _ = self.receiver.try_recv();
        let _ = self.sender.try_send(message);
    }
}

struct Spawner<'a> {
    history: &'a Arc<History>,
    events: &'a Sender<Event>,
}

impl Spawner<'_> {
    /// Runs `work` on a new thread, with a function that sends events to the browser. A panic becomes
    /// [`Event::Failed`].
    fn spawn(&self, work: impl FnOnce(&History, &mut dyn FnMut(Event)) + Send + 'static) {
        let history = Arc::clone(self.history);
        let events = self.events.clone();
        thread::spawn(move || {
            let mut tell = |event| {
                // Sending fails only once the browser has ended.
                let _ = events.send(event);
            };
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| work(&history, &mut tell))) {
                let cause =
                    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                tell(Event::Failed(format!("a bug stopped the browser: {}", cause.unwrap_or("no cause is known"))));
            }
        });
    }
}

pub struct Workers {
    search: Mailbox<SearchRequest>,
    compare: Mailbox<SearchRequest>,
    stats: Mailbox<(SearchRequest, Theme)>,
    load: Mailbox<LoadRequest>,
    highlight: Mailbox<Vec<Code>>,
    resume: Mailbox<ResumeJob>,
    refresh: Sender<()>,
    memory_jobs: Sender<MemoryJob>,
    embedding: Sender<EmbeddingJob>,
}

impl Workers {
    pub fn start(history: &Arc<History>, filter: Filter, events: &Sender<Event>) -> Self {
        let spawner = Spawner { history, events };
        let (refresh, wakes) = bounded(1);

        let (search, requests) = Mailbox::new();
        let search_filter = filter.clone();
        let wake = refresh.clone();
        spawner.spawn(move |history, tell| {
            let reindex = || {
                let _ = wake.try_send(());
            };
            search::serve(history, &search_filter, &requests, &reindex, tell);
        });

        let (compare, requests) = Mailbox::new();
        spawner.spawn(move |history, tell| meaning::serve(history, &requests, tell));

        let (stats, requests) = Mailbox::new();
        spawner.spawn(move |history, tell| stats::serve(history, &filter, &requests, tell));

        let (load, requests) = Mailbox::new();
        spawner.spawn(move |history, tell| load::serve(history, &requests, tell));

        let (highlight, requests) = Mailbox::new();
        spawner.spawn(move |_, tell| highlight_all(&requests, tell));

        let pace = Arc::new(Pace::new(refresh.clone()));
        let (refreshed, status_wakes) = bounded(1);
        let shared_pace = Arc::clone(&pace);
        spawner.spawn(move |history, tell| refresh::serve(history, &wakes, &shared_pace, &refreshed, tell));
        spawner.spawn(move |history, tell| status::serve(history, &status_wakes, &pace, tell));

        let (resume, requests) = Mailbox::new();
        spawner.spawn(move |history, tell| resume::serve(history, &requests, tell));

        let (memory_jobs, queue) = bounded(256);
        spawner.spawn(move |history, tell| memory_jobs::serve(history, &queue, tell));

        let (embedding, queue) = bounded(256);
        spawner.spawn(move |history, tell| embedding::serve(history, &queue, tell));

        Self { search, compare, stats, load, highlight, resume, refresh, memory_jobs, embedding }
    }

    pub fn send(&self, work: Work) {
        match work {
            Work::Search(request) => self.search(request),
            Work::Compare(request) => self.compare.put(request),
            Work::Resume(job) => self.resume.put(job),
            Work::MemoryJob(job) => {
                let _ = self.memory_jobs.try_send(job);
            }
            Work::Embedding(job) => {
                let _ = self.embedding.try_send(job);
            }
            Work::Stats(request, theme) => self.stats.put((request, theme)),
            Work::Load(load) => self.load.put(load),
            Work::Highlight(codes) => self.highlight.put(codes),
        }
    }

    pub fn search(&self, request: SearchRequest) {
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
