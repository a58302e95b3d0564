//! Whatever is in a file of a store, its reader gives an error or sessions that can be counted and shown.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use everywhere::agents::{AgentStore, Scan};
use everywhere::features::history::History;
use everywhere::index::SessionStats;
use everywhere::model::session::{KeepBodies, Recorder};
use everywhere::platform::environment::Environment;

/// The time of the changed file, by which its source is known.
const CHANGED: Duration = Duration::from_secs(4_000_000_000);

/// The stores of a scratch home folder.
pub struct Stores {
    home: PathBuf,
    stores: Vec<AgentStore>,
    /// Below the home folder.
    pub files: Vec<PathBuf>,
}

fn files_below(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        _ if path.ends_with(".git") => Vec::new(),
        Ok(entries) => entries.flat_map(|entry| files_below(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.is_file().then(|| path.to_owned())),
    }
}

impl Stores {
    pub fn in_home(home: &Path) -> Self {
        let stores = History::open(Environment::at(home)).unwrap().agents_stores(&[]);
        let files = stores.iter().flat_map(|store| files_below(&store.root));
        let mut files: Vec<_> = files.map(|file| file.strip_prefix(home).unwrap().to_owned()).collect();
        files.sort();
        files.dedup();
        Self { home: home.to_owned(), stores, files }
    }

    /// Reads what depends on `file` while that has this content. Returns how many sessions that gave.
    pub fn check(&self, file: &Path, content: &[u8]) -> usize {
        let path = self.home.join(file);
        let original = fs::read(&path).unwrap_or_default();
        fs::write(&path, content).unwrap();
        File::open(&path).unwrap().set_modified(UNIX_EPOCH + CHANGED).unwrap();
        let sessions = self.stores.iter().filter(|store| path.starts_with(&store.root)).map(read_changed).sum();
        fs::write(&path, original).unwrap();
        sessions
    }
}

/// Where no source owns the changed file, any may depend on it.
fn read_changed(AgentStore { agent, root, .. }: &AgentStore) -> usize {
    let (mut scan, mut count) = (Scan::default(), 0);
    agent.discover(root, &mut scan);
    let (owners, others): (Vec<_>, _) =
        scan.sources.iter().partition(|it| it.stamp.modified == CHANGED.as_secs() as i64);
    for source in if owners.is_empty() { others } else { owners } {
        let mut bodies = KeepBodies::new(root, &|| false);
        let mut recorder = Recorder::new(&mut bodies);
        if agent.read(root, source, &mut recorder).is_err() {
            continue;
        }
        for session in recorder.finish().0 {
            let (stats, about) = (SessionStats::of(&session), &session.about);
            assert!(!stats.title.contains(char::is_control), "{:?}", stats.title);
            assert!(about.inherited.turns <= session.turns.len() && about.inherited.requests <= session.requests.len());
            assert!(session.requests.iter().filter_map(|it| it.model).all(|model| model < about.models.len()));
            super::exports::check_session(&session);
            count += 1;
        }
    }
    count
}
