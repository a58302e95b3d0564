//! Refreshing the index before a command answers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::features::history::History;
use crate::features::present::human;
use crate::features::privacy::{PrivacyView, View};
use crate::index::{Catalog, Freshness, LookupError, Progress};
use crate::model::session::{SessionId, text};
use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::args::Format;
use super::output;

/// Long enough for another process to take in a few changed sessions, and too short to be noticed much.
const TIMEOUT: Duration = Duration::from_millis(400);
/// Work that ends sooner shows no bar.
const QUIET: Duration = Duration::from_millis(150);

pub fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {bar:30.cyan/8} {pos}/{len}");
    ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("━╸─"))
}

/// Makes this thread one of the pool. What it asks of the pool then never waits behind other work, and there are no
/// more threads than cores. The browser must not do this, since its first thread has no time to spare.
pub fn join_pool() {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // With only this thread, what a reader asks of the pool while this one waits for it would never be done.
    let _ = rayon::ThreadPoolBuilder::new().num_threads(cores.max(2)).use_current_thread().build_global();
}

fn with_progress_bar(work: impl FnOnce(&mut dyn FnMut(Progress) -> bool) -> Result<Freshness>) -> Result<Freshness> {
    let (start, mut bar) = (Instant::now(), None);
    let outcome = work(&mut |progress| {
        if start.elapsed() > QUIET {
            let bar = bar.get_or_insert_with(progress_bar);
            match progress {
                Progress::Waiting => bar.set_message("Waiting for another process to finish indexing"),
                Progress::Reading { done, total, .. } => {
                    bar.set_message("Indexing");
                    bar.set_length(total as u64);
                    bar.set_position(done as u64);
                }
            }
        }
        true
    });
    bar.iter().for_each(ProgressBar::finish_and_clear);
    outcome
}

/// It is never freed, since the program's end does that far sooner.
fn lasting(catalog: Arc<Catalog>) -> Arc<Catalog> {
    std::mem::forget(Arc::clone(&catalog));
    catalog
}

fn leaked_catalog(history: &History) -> Result<Arc<Catalog>> {
    history.catalog().map(lasting)
}

/// The catalog once the index is up to date, however long that takes.
pub fn complete_catalog(history: &History) -> Result<Arc<Catalog>> {
    with_progress_bar(|report| history.refresh(Duration::MAX, report))?;
    leaked_catalog(history)
}

/// The catalog as far as it goes, if another process is in the middle of indexing.
pub fn catalog(history: &History) -> Result<Arc<Catalog>> {
    if with_progress_bar(|report| history.refresh(TIMEOUT, report))? == Freshness::Unfinished {
        output::tell("Indexing is unfinished: another process is still at it, so sessions may be missing.");
    }
    leaked_catalog(history)
}

/// What the reader of this command's output may see of that catalog.
pub fn view(history: &History) -> Result<View<'_>> {
    view_of(history, catalog(history)?)
}

pub fn view_of(history: &History, catalog: Arc<Catalog>) -> Result<View<'_>> {
    if history.is_for_model {
        Ok(PrivacyView::new(history, &catalog)?.into_view())
    } else {
        Ok(View::raw(history, catalog))
    }
}

/// Finds a session by an id that the user gave, for a command that changes something and so needs the whole catalog.
pub fn lookup(history: &History, id: &str) -> Result<(Arc<Catalog>, SessionId)> {
    let catalog = catalog_with(history, id)?;
    let id = resolve(&view_of(history, Arc::clone(&catalog))?, id)?;
    Ok((catalog, id))
}

/// The same for a command that refuses an excluded session itself, and says why.
pub fn lookup_even_if_excluded(history: &History, id: &str) -> Result<(Arc<Catalog>, SessionId)> {
    let catalog = catalog_with(history, id)?;
    let id = match catalog.lookup(id) {
        Ok(entry) => entry.id,
        Err(_) => resolve(&view_of(history, Arc::clone(&catalog))?, id)?,
    };
    Ok((catalog, id))
}

/// The same for a command that prints the session.
pub fn lookup_in_view<'a>(history: &'a History, id: &str) -> Result<(View<'a>, SessionId)> {
    let view = view_of(history, catalog_with(history, id)?)?;
    let id = resolve(&view, id)?;
    Ok((view, id))
}

/// Waits for another process to finish indexing only if the session is not there yet.
fn catalog_with(history: &History, id: &str) -> Result<Arc<Catalog>> {
    let freshness = with_progress_bar(|report| history.refresh(TIMEOUT, report))?;
    let catalog = leaked_catalog(history)?;
    if freshness == Freshness::Unfinished && catalog.lookup(id).is_err() {
        complete_catalog(history)
    } else {
        Ok(catalog)
    }
}

fn resolve(view: &View, id: &str) -> Result<SessionId> {
    let catalog = view.catalog();
    match catalog.lookup(id).map(|entry| entry.id) {
        Ok(id) => Ok(id),
        Err(LookupError::Ambiguous { text, candidates }) => {
            const MAX_SHOWN: usize = 20;
            let shown = candidates.iter().take(MAX_SHOWN).filter_map(|id| catalog.entry(*id)).map(|it| view.entry(it));
            let lines = shown.map(|it| {
                format!("\n  {}  {}  {}  {}", it.id, it.about().native_id, it.cli(), text::one_line(it.title(), 50))
            });
            let more = if candidates.len() > MAX_SHOWN { "\n  …" } else { "" };
            anyhow::bail!(
                "{}:{}{more}",
                LookupError::Ambiguous { text, candidates: candidates.clone() },
                lines.collect::<String>()
            )
        }
        Err(unknown) => Err(unknown.into()),
    }
}

pub fn index(history: &History, rebuild: bool, format: Format) -> Result<()> {
    #[derive(Serialize)]
    struct Report {
        sessions: usize,
        read: usize,
        removed: usize,
        unreadable: usize,
    }
    let report = history.recovering(|| {
        let refresh = |report: &mut dyn FnMut(Progress) -> bool| {
            if rebuild { history.rebuild(report) } else { history.refresh(Duration::MAX, report) }
        };
        let (read, removed) = with_progress_bar(refresh)?.counts().context("indexing was stopped")?;
        let stores = history.index.store_reports()?;
        let failed = stores.iter().flat_map(|store| &store.troubles).filter(|(_, trouble)| trouble.error.is_some());
        let unreadable = failed.count() + stores.iter().map(|store| store.unlisted.len()).sum::<usize>();
        let view = view_of(history, leaked_catalog(history)?)?;
        Ok(Report { sessions: view.catalog().top_level().count(), read, removed, unreadable })
    })?;
    if report.unreadable > 0 {
        output::tell(&format!(
            "{} could not be read; `everywhere doctor` says why.",
            human::count(report.unreadable, "file")
        ));
    }
    output::print(format, &report, |out| {
        writeln!(
            out,
            "{} in the index ({} read, {} removed).",
            human::count(report.sessions, "session"),
            report.read,
            report.removed
        )
    })
}
