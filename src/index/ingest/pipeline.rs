//! Reading sources on several threads, and handing the results to one writer through a queue that is bounded in bytes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::document::Document;
use super::forgotten;
use crate::index::edits::collector::EditCollector;
use crate::index::terms::collector::ToolTermCollector;
use crate::index::terms::prose::ProseCollector;
use crate::index::terms::segment::Segment;
use crate::index::{ProseText, ReadDiagnostics, RowId};
use crate::model::session::Recorder;
use crate::model::store::{Source, Store};
use crate::storage::tombstones::Tombstones;

/// The queue is small, so that readers give way to the writer and it is not left with a backlog to work off alone.
const MAX_QUEUED_BYTES: isize = 512 << 10;
/// More readers than this would only wait for the writer, each holding a session in memory.
const MAX_READERS: usize = 4;
/// A reader flushes its terms at least this often, which bounds the work that an interrupted run loses.
const FLUSH_INTERVAL: Duration = Duration::from_secs(3);
/// A reader flushes between sources once its collector is this full. A flush in the middle of a source is best avoided,
/// since a rewind cannot take back the words that have been flushed.
const FLUSH_PERCENT: usize = 85;

/// A source that has to be read.
pub struct Job<'a> {
    pub store: &'a dyn Store,
    pub store_row: RowId,
    pub source: &'a Source,
    /// The source's row, if it has been indexed before.
    pub source_row: Option<RowId>,
    pub forgotten: &'a Tombstones,
}

/// What a reader thread sends to the writer for one job.
#[derive(Default)]
pub struct JobOutput {
    pub documents: Vec<Document>,
    /// The keys of the other sources, and the tombstones, whose change makes this source out of date.
    pub dependencies: Vec<String>,
    pub diagnostics: ReadDiagnostics,
    /// Whether reading failed in a way that may pass without the source changing, as when a database is locked.
    pub should_retry: bool,
    /// The terms that were flushed. They may also belong to earlier sources of the same reader.
    pub segments: Vec<Segment>,
    /// The number of the reader thread.
    pub reader: usize,
    /// Whether that reader has now sent the terms of all of its sources.
    pub is_flushed: bool,
}

/// Reads the jobs roughly in order, and calls `write` on this thread until it fails or returns `false`. Returns whether
/// all jobs were written. Sessions take their rows from `next_row`.
pub fn run(jobs: &[Job], next_row: &AtomicI64, mut write: impl FnMut(&Job, JobOutput) -> Result<bool>) -> Result<bool> {
    let readers = thread::available_parallelism().map_or(1, usize::from).min(MAX_READERS).min(jobs.len());
    let next_job = AtomicUsize::new(0);
    let take_job = || jobs.get(next_job.fetch_add(1, Ordering::Relaxed));
    let backpressure = &Backpressure::default();
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        for reader in 0..readers {
            let sender = sender.clone();
            let send = move |job, output: JobOutput| {
                let bytes: usize = output.documents.iter().map(Document::bytes).sum();
                let _ = sender.send((job, output, bytes));
                backpressure.add_and_wait(bytes);
            };
            scope.spawn(move || run_reader(reader, ToolTermCollector::new(next_row, readers), take_job, send));
        }
        drop(sender);
        let mut outcome = Ok(true);
        // After a failure the queue is still drained, so that no reader is left waiting.
        for (job, output, bytes) in receiver {
            if matches!(outcome, Ok(true)) {
                outcome = write(job, output);
            } else {
                next_job.store(jobs.len(), Ordering::Relaxed);
            }
            backpressure.remove(bytes);
        }
        outcome
    })
}

/// Makes the readers wait while the queue holds too many bytes.
#[derive(Default)]
struct Backpressure {
    /// The count is signed, since the writer may remove an item's bytes before its reader has added them.
    queued_bytes: Mutex<isize>,
    drained: Condvar,
}

impl Backpressure {
    fn add_and_wait(&self, bytes: usize) {
        let mut queued = self.queued_bytes.lock().unwrap_or_else(PoisonError::into_inner);
        *queued += bytes as isize;
        drop(self.drained.wait_while(queued, |queued| *queued > MAX_QUEUED_BYTES));
    }

    fn remove(&self, bytes: usize) {
        *self.queued_bytes.lock().unwrap_or_else(PoisonError::into_inner) -= bytes as isize;
        self.drained.notify_all();
    }
}

/// The loop of one reader thread.
fn run_reader<'a>(
    reader: usize,
    mut collector: ToolTermCollector,
    mut take_job: impl FnMut() -> Option<&'a Job<'a>>,
    mut send: impl FnMut(&'a Job<'a>, JobOutput),
) {
    let mut prose = ProseCollector::default();
    let mut next = take_job();
    let mut last_flush = Instant::now();
    while let Some(job) = next {
        let mut output = read_or_report(job, &mut collector);
        let rows = collector.end_source(output.documents.iter().map(|document| document.part));
        for (document, row) in output.documents.iter_mut().zip(rows) {
            document.row = row;
            // These bytes were encoded a moment ago, so decoding them cannot fail.
            let texts: Vec<ProseText> = postcard::from_bytes(&document.passages).unwrap_or_default();
            prose.add_session(row, &document.title, &texts);
        }
        next = take_job();
        output.is_flushed =
            next.is_none() || collector.is_filled_to(FLUSH_PERCENT) || last_flush.elapsed() > FLUSH_INTERVAL;
        if output.is_flushed {
            collector.flush();
            prose.flush();
            last_flush = Instant::now();
        }
        output.segments = collector.take_segments();
        output.segments.extend(prose.take_segments());
        output.reader = reader;
        send(job, output);
    }
}

/// Turns an error or a panic into diagnostics, so that one bad source does not hide the others.
fn read_or_report(job: &Job, collector: &mut ToolTermCollector) -> JobOutput {
    let error = match catch_unwind(AssertUnwindSafe(|| read(job, collector))) {
        Ok(Ok(output)) => return output,
        Ok(Err(error)) => error,
        Err(_) => anyhow!("the reader crashed on {}", job.source.key),
    };
    let is_os_error = |cause: &std::io::Error| cause.raw_os_error().is_some();
    let should_retry =
        error.chain().any(|cause| cause.is::<rusqlite::Error>() || cause.downcast_ref().is_some_and(is_os_error));
    let diagnostics = ReadDiagnostics { error: Some(format!("{error:#}")), ..ReadDiagnostics::default() };
    JobOutput { diagnostics, should_retry, ..JobOutput::default() }
}

fn read(job: &Job, collector: &mut ToolTermCollector) -> Result<JobOutput> {
    let mut edits = EditCollector::new(collector);
    let mut recorder = Recorder::new(&mut edits);
    job.store.read(job.source, &mut recorder)?;
    let (sessions, problems, mut dependencies) = recorder.finish();
    let edits = edits.finish(&sessions);
    let mut documents = Vec::new();
    for (part, session) in sessions.iter().enumerate() {
        if !job.forgotten.is_empty()
            && let Some(id) = job.forgotten.covering(&session.about)
        {
            dependencies.push(forgotten::dependency_on(id));
        } else if let Some(document) = Document::new(part, session, collector.take_pairs(part), &edits[part])? {
            documents.push(document);
        }
    }
    let diagnostics = ReadDiagnostics { error: None, problems };
    Ok(JobOutput { documents, dependencies, diagnostics, ..JobOutput::default() })
}
