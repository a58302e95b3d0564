//! Turning search by meaning on and off, and keeping the vectors up to date while the browser is open. The embedding
//! itself runs in a process of its own, which goes on after the browser has ended.

use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::{Receiver, RecvTimeoutError};

use crate::features::history::History;
use crate::features::semantic::{self, Coverage, ModelSource};
use crate::ui::tui::event::{Embedding, EmbeddingJob, Event, Status};
use crate::ui::tui::menus;

/// How often the progress of embedding is looked at.
const POLL_EVERY: Duration = Duration::from_millis(500);
/// The least time between the starts of two workers, since a running agent changes the index all the time.
const START_EVERY: Duration = Duration::from_secs(10);

struct Supervisor<'a> {
    history: &'a History,
    /// Whether the index has changed since a worker was last started.
    is_outdated: bool,
    last_start: Option<Instant>,
    /// The checksum of the model, while a worker is being watched.
    watched: Option<String>,
}

pub fn serve(history: &History, jobs: &Receiver<EmbeddingJob>, tell: &mut dyn FnMut(Event)) {
    let mut supervisor = Supervisor { history, is_outdated: false, last_start: None, watched: None };
    loop {
        let job = if supervisor.is_outdated || supervisor.watched.is_some() {
            jobs.recv_timeout(POLL_EVERY)
        } else {
            jobs.recv().map_err(RecvTimeoutError::from)
        };
        let outcome = match job {
            Ok(job) => supervisor.carry_out(job, tell),
            Err(RecvTimeoutError::Timeout) => Ok(()),
            Err(RecvTimeoutError::Disconnected) => return,
        };
        if let Err(error) = outcome {
            tell(Event::Embedding(Embedding::Idle));
            tell(Event::Status(Status::Problem(format!("{error:#}"))));
        }
        // A search reports a model or a store that cannot be used, so nothing is said here.
        if supervisor.supervise(tell).is_err() {
            supervisor.watched = None;
            tell(Event::Embedding(Embedding::Idle));
        }
    }
}

impl Supervisor<'_> {
    fn carry_out(&mut self, job: EmbeddingJob, tell: &mut dyn FnMut(Event)) -> Result<()> {
        let history = self.history;
        match job {
            EmbeddingJob::Update => self.is_outdated = semantic::is_on(&history.environment),
            EmbeddingJob::Offer(theme) => {
                let download = ModelSource::of(history)?.describe_download();
                tell(Event::Menu(menus::meaning(semantic::is_on(&history.environment), download.as_deref(), theme)));
            }
            EmbeddingJob::TurnOn => {
                let report = |done, total| tell(Event::Embedding(Embedding::Downloading { done, total }));
                semantic::turn_on(history, |_| {}, report)?;
                tell(Event::Embedding(Embedding::Idle));
                self.is_outdated = true;
                self.last_start = None;
            }
            EmbeddingJob::TurnOff => {
                semantic::turn_off(&history.environment)?;
                self.is_outdated = false;
                self.watched = None;
                tell(Event::Embedding(Embedding::Idle));
                tell(Event::Status(Status::Done("Search by meaning is off".to_owned())));
            }
        }
        Ok(())
    }

    /// Reports on the running worker, or starts one if it is due.
    fn supervise(&mut self, tell: &mut dyn FnMut(Event)) -> Result<()> {
        let history = self.history;
        if let Some(checksum) = &self.watched {
            // A worker that has just been started may not hold its lock yet.
            let is_new = self.last_start.is_some_and(|start| start.elapsed() < POLL_EVERY);
            if is_new {
                return Ok(());
            }
            if semantic::is_embedding(&history.environment) {
                tell(Event::Embedding(Embedding::Running(Coverage::of(history, &*history.catalog()?, checksum)?)));
            } else {
                self.watched = None;
                tell(Event::Embedding(Embedding::Idle));
            }
        } else if self.is_outdated && self.last_start.is_none_or(|start| start.elapsed() > START_EVERY) {
            self.is_outdated = false;
            let checksum = ModelSource::of(history)?.verify()?;
            if !Coverage::of(history, &*history.catalog()?, &checksum).is_ok_and(Coverage::is_complete) {
                semantic::start_worker(&history.environment)?;
                self.last_start = Some(Instant::now());
                self.watched = Some(checksum);
            }
        }
        Ok(())
    }
}
