//! Keeping the index up to date while the browser is open. With nothing changing, nothing runs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::features::history::History;
use crate::index::{Freshness, Progress};
use crossbeam_channel::{Receiver, Sender};
use foldhash::HashSet;
use notify::event::ModifyKind;
use notify::{EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::ui::tui::event::{Event, Indexing, Status};

/// An agent writes in bursts.
const SETTLE: Duration = Duration::from_millis(100);
/// How often progress is drawn, and how often another process's work is looked at.
const PROGRESS_EVERY: Duration = Duration::from_millis(100);
const TIMEOUT: Duration = Duration::from_millis(300);
/// Where the system will not watch a store for us.
const POLL_EVERY: Duration = Duration::from_secs(5);

pub fn serve(history: &History, wakes: &Receiver<()>, wake: Sender<()>, tell: &mut dyn FnMut(Event)) {
    let Ok(()) = wakes.recv() else { return };
    let (mut revision, mut watch) = (history.index.revision().ok(), None);
    loop {
        let (began, mut told) = (Instant::now(), Instant::now());
        let mut report = |progress| {
            if let Progress::Reading { committed: true, .. } = progress {
                tell(Event::Indexed);
            }
            if told.elapsed() > PROGRESS_EVERY {
                told = Instant::now();
                tell(Event::Indexing(match progress {
                    Progress::Waiting => Indexing::Waiting,
                    Progress::Reading { done, total, .. } => Indexing::Reading { done, total },
                }));
            }
            true
        };
        let outcome = history.recovering(|| history.refresh(TIMEOUT, &mut report));
        let wrote = outcome.as_ref().is_ok_and(|freshness| freshness.counts().is_some_and(|counts| counts != (0, 0)));
        let latest = history.index.revision().ok();
        if std::mem::replace(&mut revision, latest) != latest || wrote {
            tell(Event::Indexed);
        }
        match outcome {
            Ok(Freshness::Unfinished) => continue,
            Ok(_) => {}
            Err(error) => tell(Event::Status(Status::Problem(format!("{error:#}")))),
        }
        tell(Event::Indexing(Indexing::Idle));
        super::chores::tell_standing(history, tell);
        watch.is_none().then(|| super::chores::tell_expiring(history, tell));
        let (spent, watch) = (began.elapsed(), watch.get_or_insert_with(|| Watch::new(wake.clone())));
        // What changed before a watch began would be missed.
        if !watch.extend(history) {
            let _ = if watch.is_whole { wakes.recv().ok() } else { wakes.recv_timeout(POLL_EVERY).ok() };
            // A huge session that keeps growing gets half of a core at most.
            std::thread::sleep(spent.saturating_sub(began.elapsed() - spent).max(SETTLE));
            let _ = wakes.try_recv();
        }
    }
}

struct Watch {
    watcher: Option<RecommendedWatcher>,
    watched: HashSet<(PathBuf, bool)>,
    /// The folders that matter. Those that do not exist yet are waited for from above.
    wanted: Arc<Mutex<Vec<PathBuf>>>,
    is_whole: bool,
}

impl Watch {
    fn new(wake: Sender<()>) -> Self {
        let wanted = Arc::<Mutex<Vec<PathBuf>>>::default();
        let folders = Arc::clone(&wanted);
        let notice = move |event: notify::Result<notify::Event>| {
            let folders = folders.lock().unwrap_or_else(PoisonError::into_inner);
            let is_near =
                |path: &PathBuf| folders.iter().any(|folder| path.starts_with(folder) || folder.starts_with(path));
            // Reading a database touches its shared-memory file.
            let is_ours = |path: &Path| path.to_string_lossy().ends_with("-shm");
            let is_idle = |event: &notify::Event| {
                matches!(event.kind, EventKind::Access(_) | EventKind::Modify(ModifyKind::Metadata(_)))
                    || !(event.need_rescan() || event.paths.iter().any(|path| is_near(path) && !is_ours(path)))
            };
            if !event.as_ref().is_ok_and(is_idle) {
                let _ = wake.try_send(());
            }
        };
        let watcher =
            RecommendedWatcher::new(notice, notify::Config::default().with_event_kinds(EventKindMask::CORE)).ok();
        Self { is_whole: watcher.is_some(), watcher, watched: HashSet::default(), wanted }
    }

    /// Watches the folders that have come to be. Returns whether there were any.
    fn extend(&mut self, history: &History) -> bool {
        let Some(watcher) = &mut self.watcher else { return false };
        let folders: Vec<_> = history.stores().iter().flat_map(|store| store.watched()).collect();
        *self.wanted.lock().unwrap_or_else(PoisonError::into_inner) =
            folders.iter().map(|(path, _)| path.clone()).collect();
        self.watched.retain(|(path, _)| path.exists());
        let before = self.watched.len();
        for (folder, deep) in &folders {
            let Some(path) = folder.ancestors().find(|path| path.is_dir()) else { continue };
            let deep = *deep && path == folder;
            if self.watched.insert((path.to_owned(), deep)) {
                self.is_whole &= watcher
                    .watch(path, if deep { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive })
                    .is_ok();
            }
        }
        self.watched.len() > before
    }
}
