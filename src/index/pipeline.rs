//! Reading sources on all cores, and handing the results to one writer through a queue that is bounded in bytes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError, mpsc};
use std::thread;

use anyhow::{Result, anyhow};

use super::Trouble;
use super::document::Document;
use super::vocabulary::KeepWords;
use crate::agents::{Source, Store};
use crate::session::Recorder;

/// Small, so that readers give way to the writer and it is not left with a backlog to work off alone.
const QUEUE_BYTES: usize = 2 << 20;
/// More readers than this only wait for the writer, each holding a session in memory.
const MOST_READERS: usize = 8;

pub struct Job<'a> {
    pub store: &'a Store,
    pub store_row: i64,
    pub source: &'a Source,
    /// Its row from an earlier reading.
    pub known: Option<i64>,
}

#[derive(Default)]
pub struct Reading {
    pub documents: Vec<Document>,
    pub needs: Vec<String>,
    pub trouble: Trouble,
    /// The failure may pass without the source changing, as when a database is locked.
    pub retry: bool,
}

fn read(job: &Job) -> Result<Reading> {
    let mut words = KeepWords::for_source_of(job.source.stamp.bytes);
    let mut recorder = Recorder::new(&mut words);
    job.store.agent.read(&job.store.root, job.source, &mut recorder)?;
    let (sessions, problems, needs) = recorder.finish();
    let mut documents = Vec::new();
    for (part, session) in sessions.iter().enumerate() {
        documents.extend(Document::new(part, session, words.part(part))?);
    }
    Ok(Reading { documents, needs, trouble: Trouble { error: None, problems }, retry: false })
}

/// One bad source, even one that trips a bug in its reader, must not hide the others.
fn read_or_report(job: &Job) -> Reading {
    let outcome = catch_unwind(AssertUnwindSafe(|| read(job)));
    outcome.unwrap_or_else(|_| Err(anyhow!("the reader crashed on {}", job.source.key))).unwrap_or_else(|error| {
        let from_system = |cause: &std::io::Error| cause.raw_os_error().is_some();
        let retry =
            error.chain().any(|cause| cause.is::<rusqlite::Error>() || cause.downcast_ref().is_some_and(from_system));
        Reading {
            trouble: Trouble { error: Some(format!("{error:#}")), ..Trouble::default() },
            retry,
            ..Reading::default()
        }
    })
}

/// Reads the jobs roughly in order, and calls `write` on this thread until it fails or returns `false`.
pub fn run(jobs: &[Job], mut write: impl FnMut(&Job, Reading) -> Result<bool>) -> Result<bool> {
    if let [only] = jobs {
        return write(only, read_or_report(only));
    }
    let (next, queued, drained) = (AtomicUsize::new(0), Mutex::new(0), Condvar::new());
    let queued = || queued.lock().unwrap_or_else(PoisonError::into_inner);
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        for _ in 0..thread::available_parallelism().map_or(1, usize::from).min(MOST_READERS).min(jobs.len()) {
            let (sender, next, drained) = (sender.clone(), &next, &drained);
            scope.spawn(move || {
                while let Some(job) = jobs.get(next.fetch_add(1, Ordering::Relaxed)) {
                    let reading = read_or_report(job);
                    let bytes: usize = reading.documents.iter().map(Document::bytes).sum();
                    let room = drained.wait_while(queued(), |queued| *queued > QUEUE_BYTES);
                    *room.unwrap_or_else(PoisonError::into_inner) += bytes;
                    let _ = sender.send((job, reading, bytes));
                }
            });
        }
        drop(sender);
        let mut outcome = Ok(true);
        // After a failure the queue is still drained, so that no reader is left waiting for room.
        for (job, reading, bytes) in receiver {
            if matches!(outcome, Ok(true)) {
                outcome = write(job, reading);
            } else {
                next.store(jobs.len(), Ordering::Relaxed);
            }
            *queued() -= bytes;
            drained.notify_all();
        }
        outcome
    })
}
