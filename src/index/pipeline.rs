//! Reading sources on all cores, and handing the results to one writer through a queue that is bounded in bytes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::ReadDiagnostics;
use super::document::Document;
use super::harvest::ToolTermCollector;
use super::segments::Segment;
use crate::model::session::Recorder;
use crate::model::store::{Source, Store};
use crate::storage::tombstones::Tombstones;

/// Small, so that readers give way to the writer and it is not left with a backlog to work off alone.
const QUEUE_BYTES: isize = 512 << 10;
/// More readers than this only wait for the writer, each holding a session in memory.
const MAX_READERS: usize = 4;
/// The most work that an interrupted run loses.
const SEAL_EVERY: Duration = Duration::from_secs(3);

pub struct Job<'a> {
    pub store: &'a dyn Store,
    pub store_row: i64,
    pub source: &'a Source,
    /// Its row from an earlier reading.
    pub known: Option<i64>,
    pub forgotten: &'a Tombstones,
}

#[derive(Default)]
pub struct Reading {
    pub documents: Vec<Document>,
    pub needs: Vec<String>,
    pub trouble: ReadDiagnostics,
    /// The failure may pass without the source changing, as when a database is locked.
    pub retry: bool,
    /// Tool words, of this source and of others that the same reader has read.
    pub segments: Vec<Segment>,
    pub reader: usize,
    /// That reader holds no words now.
    pub sealed: bool,
}

fn read(job: &Job, words: &mut ToolTermCollector) -> Result<Reading> {
    let mut recorder = Recorder::new(words);
    job.store.read(job.source, &mut recorder)?;
    let (sessions, problems, mut needs) = recorder.finish();
    let mut documents = Vec::new();
    for (part, session) in sessions.iter().enumerate() {
        if !super::withheld::withhold(&session.about, job.forgotten, &mut needs) {
            documents.extend(Document::new(part, session)?);
        }
    }
    Ok(Reading { documents, needs, trouble: ReadDiagnostics { error: None, problems }, ..Reading::default() })
}

/// One bad source, even one that trips a bug in its reader, must not hide the others.
fn read_or_report(job: &Job, words: &mut ToolTermCollector) -> Reading {
    let outcome = catch_unwind(AssertUnwindSafe(|| read(job, words)));
    outcome.unwrap_or_else(|_| Err(anyhow!("the reader crashed on {}", job.source.key))).unwrap_or_else(|error| {
        let from_system = |cause: &std::io::Error| cause.raw_os_error().is_some();
        let retry =
            error.chain().any(|cause| cause.is::<rusqlite::Error>() || cause.downcast_ref().is_some_and(from_system));
        Reading {
            trouble: ReadDiagnostics { error: Some(format!("{error:#}")), ..ReadDiagnostics::default() },
            retry,
            ..Reading::default()
        }
    })
}

/// What one reader does.
fn work<'a>(
    reader: usize,
    mut words: ToolTermCollector,
    mut take: impl FnMut() -> Option<&'a Job<'a>>,
    mut deliver: impl FnMut(&'a Job<'a>, Reading),
) {
    let (mut next, mut sealed_at) = (take(), Instant::now());
    while let Some(job) = next {
        let mut reading = read_or_report(job, &mut words);
        let rows = words.end_source(reading.documents.iter().map(|document| document.part));
        reading.documents.iter_mut().zip(rows).for_each(|(document, row)| document.row = row);
        next = take();
        // Sealing in the middle of a source puts its words beyond a rewind's reach, so it is done early and here.
        let sealed = next.is_none() || words.is_filled(85) || sealed_at.elapsed() > SEAL_EVERY;
        if sealed {
            words.seal();
            sealed_at = Instant::now();
        }
        deliver(job, Reading { segments: words.take_sealed(), reader, sealed, ..reading });
    }
}

/// Reads the jobs roughly in order, and calls `write` on this thread until it fails or returns `false`.
/// Sessions take their rows from `rows`.
pub fn run(jobs: &[Job], rows: &AtomicI64, mut write: impl FnMut(&Job, Reading) -> Result<bool>) -> Result<bool> {
    let readers = thread::available_parallelism().map_or(1, usize::from).min(MAX_READERS).min(jobs.len());
    let (next, queued, drained) = (AtomicUsize::new(0), Mutex::new(0), Condvar::new());
    let take = || jobs.get(next.fetch_add(1, Ordering::Relaxed));
    let queued = || queued.lock().unwrap_or_else(PoisonError::into_inner);
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        for reader in 0..readers {
            let (sender, drained) = (sender.clone(), &drained);
            let deliver = move |job, reading: Reading| {
                let bytes: usize = reading.documents.iter().map(Document::bytes).sum();
                let _ = sender.send((job, reading, bytes));
                let mut held = queued();
                *held += bytes as isize;
                drop(drained.wait_while(held, |queued| *queued > QUEUE_BYTES));
            };
            scope.spawn(move || work(reader, ToolTermCollector::new(rows, readers), take, deliver));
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
            *queued() -= bytes as isize;
            drained.notify_all();
        }
        outcome
    })
}
