//! Refreshing the index before a command answers, and looking up the session that the user named.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};

use super::output;
use crate::features::history::History;
use crate::features::privacy::{PrivacyView, View};
use crate::index::{Catalog, Freshness, LookupError, Progress};
use crate::model::session::{SessionId, text};

/// How long to wait for another process that is indexing: enough for a few changed sessions, and hardly noticeable.
const TIMEOUT: Duration = Duration::from_millis(400);
/// Work that ends sooner than this shows no progress bar.
const BAR_DELAY: Duration = Duration::from_millis(150);

pub fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {bar:30.cyan/8} {pos}/{len}");
    ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("━╸─"))
}

/// Makes this thread a member of rayon's pool. Its parallel work then never waits behind other work, and there are no
/// more threads than cores. The browser must not do this, since its main thread has to stay free for input.
pub fn join_pool() {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // The pool needs a second thread. Otherwise a reader's parallel work would never run while this thread waits for
    // it.
    let _ = rayon::ThreadPoolBuilder::new().num_threads(cores.max(2)).use_current_thread().build_global();
}

pub fn with_progress_bar(
    work: impl FnOnce(&mut dyn FnMut(Progress) -> bool) -> Result<Freshness>,
) -> Result<Freshness> {
    let start = Instant::now();
    let mut bar = None;
    let outcome = work(&mut |progress| {
        if start.elapsed() > BAR_DELAY {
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
    if let Some(bar) = bar {
        bar.finish_and_clear();
    }
    outcome
}

/// Loads the catalog and never frees it, since exiting the program does that far faster.
pub fn leaked_catalog(history: &History) -> Result<Arc<Catalog>> {
    let catalog = history.catalog()?;
    std::mem::forget(Arc::clone(&catalog));
    Ok(catalog)
}

/// Returns the catalog once the index is up to date, however long that takes.
pub fn complete_catalog(history: &History) -> Result<Arc<Catalog>> {
    with_progress_bar(|report| history.refresh(Duration::MAX, report))?;
    leaked_catalog(history)
}

/// Returns the catalog, which may be incomplete if another process is in the middle of indexing.
pub fn catalog(history: &History) -> Result<Arc<Catalog>> {
    if with_progress_bar(|report| history.refresh(TIMEOUT, report))? == Freshness::Unfinished {
        output::tell("Indexing is unfinished: another process is still at it, so sessions may be missing.");
    }
    leaked_catalog(history)
}

/// Returns the part of [`catalog`] that the reader of this command's output may see.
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

/// Like [`lookup`], for a command that refuses an excluded session itself, and says why.
pub fn lookup_even_if_excluded(history: &History, id: &str) -> Result<(Arc<Catalog>, SessionId)> {
    let catalog = catalog_with(history, id)?;
    let id = match catalog.lookup(id) {
        Ok(entry) => entry.id,
        Err(_) => resolve(&view_of(history, Arc::clone(&catalog))?, id)?,
    };
    Ok((catalog, id))
}

/// Like [`lookup`], for a command that prints the session.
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

/// Finds a session in a view. The error for an ambiguous id lists the sessions that it could mean.
pub fn resolve(view: &View, id: &str) -> Result<SessionId> {
    let catalog = view.catalog();
    match catalog.lookup(id).map(|entry| entry.id) {
        Ok(id) => Ok(id),
        Err(LookupError::Ambiguous { text, candidates }) => {
            const MAX_SHOWN: usize = 20;
            let mut lines = String::new();
            for entry in candidates.iter().take(MAX_SHOWN).filter_map(|id| catalog.entry(*id)) {
                let entry = view.entry(entry);
                let title = text::one_line(entry.title(), 50);
                lines += &format!("\n  {}  {}  {}  {title}", entry.id, entry.about().native_id, entry.cli());
            }
            if candidates.len() > MAX_SHOWN {
                lines += "\n  …";
            }
            bail!("{}:{lines}", LookupError::Ambiguous { text, candidates })
        }
        Err(unknown) => Err(unknown.into()),
    }
}
