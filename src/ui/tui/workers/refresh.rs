//! Keeping the index up to date while the browser is open. With nothing changing, nothing runs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use foldhash::HashSet;
use notify::event::ModifyKind;
use notify::{EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::pace::Pace;
use crate::features::history::History;
use crate::index::{Freshness, Progress};
use crate::ui::tui::event::{Event, Indexing, Status};

/// How long to wait after a change before refreshing, since an agent writes in bursts.
const DEBOUNCE: Duration = Duration::from_millis(100);
/// How often progress is drawn, and how often another process's work is looked at.
const PROGRESS_EVERY: Duration = Duration::from_millis(100);
const TIMEOUT: Duration = Duration::from_millis(300);
/// How often to refresh if some folder cannot be watched.
const POLL_EVERY: Duration = Duration::from_secs(5);

/// Sends a message to `refreshed` after each refresh.
pub fn serve(
    history: &History,
    wakes: &Receiver<()>,
    pace: &Pace,
    refreshed: &Sender<()>,
    tell: &mut dyn FnMut(Event),
) {
    let Ok(()) = wakes.recv() else { return };
    let current_revision = || (history.index.revision().ok(), history.annotations().revision());
    let mut revision = current_revision();
    let mut watch = None;
    loop {
        let began = Instant::now();
        let mut last_report = Instant::now();
        let mut report = |progress| {
            if let Progress::Reading { committed: true, .. } = progress {
                tell(Event::Indexed);
            }
            if last_report.elapsed() > PROGRESS_EVERY {
                last_report = Instant::now();
                tell(Event::Indexing(match progress {
                    Progress::Waiting => Indexing::Waiting,
                    Progress::Reading { done, total, .. } => Indexing::Reading { done, total },
                }));
            }
            true
        };
        let outcome = history.recovering(|| history.refresh(TIMEOUT, &mut report));
        let wrote = outcome.as_ref().is_ok_and(|freshness| freshness.counts().is_some_and(|counts| counts != (0, 0)));
        let latest = current_revision();
        if latest != revision || wrote {
            tell(Event::Indexed);
        }
        revision = latest;
        let _ = refreshed.try_send(());
        match outcome {
            Ok(Freshness::Unfinished) => continue,
            Ok(_) => {}
            Err(error) => tell(Event::Status(Status::Problem(format!("{error:#}")))),
        }
        tell(Event::Indexing(Indexing::Idle));
        super::memory_jobs::tell_health(history, tell);
        if watch.is_none() {
            super::memory_jobs::tell_expiring(history, tell);
        }
        let spent = began.elapsed();
        let watch = watch.get_or_insert_with(|| Watch::new(pace.waker()));
        // If a folder has just got a watch, refresh again at once, since it may have changed before the watch began.
        if !watch.extend(history) {
            if watch.covers_all {
                let _ = wakes.recv();
            } else {
                let _ = wakes.recv_timeout(POLL_EVERY);
            }
            pace.rest(spent, began.elapsed() - spent);
            // Resting for as long as the refresh took keeps a huge, growing session to half of a core.
            let rested = began.elapsed() - spent;
            std::thread::sleep(spent.saturating_sub(rested).max(DEBOUNCE));
            let _ = wakes.try_recv();
        }
    }
}

struct Watch {
    watcher: Option<RecommendedWatcher>,
    /// Each watched path, and whether it is watched recursively.
    watched: HashSet<(PathBuf, bool)>,
    /// The stores' folders. For one that does not exist yet, its nearest existing ancestor is watched.
    wanted: Arc<Mutex<Vec<PathBuf>>>,
    covers_all: bool,
}

impl Watch {
    fn new(wake: Sender<()>) -> Self {
        let wanted = Arc::<Mutex<Vec<PathBuf>>>::default();
        let folders = Arc::clone(&wanted);
        let on_event = move |event: notify::Result<notify::Event>| {
            let folders = folders.lock().unwrap_or_else(PoisonError::into_inner);
            let is_near =
                |path: &PathBuf| folders.iter().any(|folder| path.starts_with(folder) || folder.starts_with(path));
            // Reading a database touches its shared-memory file.
            let is_ours = |path: &Path| path.to_string_lossy().ends_with("-shm");
            let is_irrelevant = |event: &notify::Event| {
                matches!(event.kind, EventKind::Access(_) | EventKind::Modify(ModifyKind::Metadata(_)))
                    || !(event.need_rescan() || event.paths.iter().any(|path| is_near(path) && !is_ours(path)))
            };
            if !event.as_ref().is_ok_and(is_irrelevant) {
                let _ = wake.try_send(());
            }
        };
        let watcher =
            RecommendedWatcher::new(on_event, notify::Config::default().with_event_kinds(EventKindMask::CORE)).ok();
        Self { covers_all: watcher.is_some(), watcher, watched: HashSet::default(), wanted }
    }

    /// Starts watching the folders that have appeared. Returns whether there were any.
    fn extend(&mut self, history: &History) -> bool {
        let Some(watcher) = &mut self.watcher else { return false };
        let mut folders: Vec<_> = history.stores().iter().flat_map(|store| store.watched()).collect();
        folders.extend(history.annotations().paths().map(|log| (log.to_owned(), false)));
        for store in history.agents_stores(&[]) {
            let folder = store.agent.live_status().and_then(|status| status.open_sessions_folder(&store.root));
            folders.extend(folder.map(|folder| (folder, false)));
        }
        *self.wanted.lock().unwrap_or_else(PoisonError::into_inner) =
            folders.iter().map(|(path, _)| path.clone()).collect();
        self.watched.retain(|(path, _)| path.exists());
        let before = self.watched.len();
        for (folder, recursive) in &folders {
            let Some(path) = folder.ancestors().find(|path| path.is_dir()) else { continue };
            let recursive = *recursive && path == folder;
            if self.watched.insert((path.to_owned(), recursive)) {
                self.covers_all &= watcher
                    .watch(path, if recursive { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive })
                    .is_ok();
            }
        }
        self.watched.len() > before
    }
}
