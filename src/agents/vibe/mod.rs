//! Mistral Vibe. Release 3 has a hash-chained "unified" store, and imports a session of the older kind on resuming it.
//!
//! `generation` loads the current state of a unified session, and `read` turns that into turns. `legacy` finds and
//! reads the sessions of releases 1 and 2. `write` makes a session of release 2 for a hand-off.

mod generation;
mod legacy;
mod read;
mod write;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::agents::support::paths::{self, files_in};
use crate::agents::support::records;
use crate::agents::{
    Agent, Archiving, HandoffMode, ImportRequest, ImportedSession, Launch, NotResumable, Profile, Resume,
    ResumeRequest, Scan, SessionFiles, SessionHandoff, Source,
};
use crate::model::session::{Recorder, ToolKind};
use crate::platform::environment::Environment;

pub struct Vibe;

const HOME_VARIABLE: &str = "VIBE_HOME";
const BELOW_HOME: &str = "logs/session";
const UNIFIED: &str = "unified";
const CURRENT: &str = "CURRENT";
const META: &str = "meta.json";
const MESSAGES: &str = "messages.jsonl";

const PROFILE: Profile = Profile {
    name: "vibe",
    product: "Mistral Vibe",
    program: "vibe",
    install: "`uv tool install mistral-vibe`",
    color: (220, 136),
    // A hand-off turns the dot in a name into an underscore.
    tools: &[
        (ToolKind::Shell, &["file_system.bash", "file_system_bash", "bash"]),
        (ToolKind::Script, &["run_typescript"]),
        (ToolKind::Read, &["file_system.read_file", "file_system_read_file", "read_file"]),
        (ToolKind::Edit, &["file_system.search_replace", "file_system_search_replace", "search_replace", "edit"]),
        (ToolKind::Write, &["file_system.write_file", "file_system_write_file", "write_file"]),
        (ToolKind::Search, &["grep"]),
        (ToolKind::Todo, &["todo"]),
        (ToolKind::Spawn, &["agents.spawn", "agents_spawn", "task"]),
        (ToolKind::Coordinate, &["self.wait", "self_wait"]),
        (ToolKind::Ask, &["ui.ask_user_question", "ask_user_question"]),
    ],
};

/// `[session_logging]` in `config.toml`.
#[derive(Default, Deserialize)]
struct Logging {
    save_dir: Option<String>,
    session_prefix: Option<String>,
}

fn home(environment: &Environment) -> PathBuf {
    environment.path_in(HOME_VARIABLE).unwrap_or_else(|| environment.home.join(".vibe"))
}

fn logging(environment: &Environment) -> Logging {
    #[derive(Deserialize)]
    struct Settings {
        session_logging: Logging,
    }
    let text = records::settings(&home(environment).join("config.toml")).unwrap_or_default();
    toml::from_str::<Settings>(&text).map(|settings| settings.session_logging).unwrap_or_default()
}

/// Returns the folder in which it writes sessions now.
fn folder(environment: &Environment) -> PathBuf {
    let set = logging(environment).save_dir.filter(|folder| !folder.is_empty());
    set.map_or_else(|| home(environment).join(BELOW_HOME), |folder| environment.resolve(folder))
}

impl Agent for Vibe {
    fn profile(&self) -> &Profile {
        &PROFILE
    }

    fn folders(&self, environment: &Environment) -> Vec<PathBuf> {
        let mut folders = vec![folder(environment), home(environment).join(BELOW_HOME)];
        folders.dedup();
        folders
    }

    fn discover(&self, root: &Path, scan: &mut Scan) {
        for session in scan.list(&root.join(UNIFIED)) {
            let Some(mut stamp) = scan.stamp(&session.path().join(CURRENT)) else { continue };
            stamp.add_path(&session.path().join(META));
            // A turn that is running, or was killed, is only in the journal.
            for journal in scan.list(&session.path().join("journal")) {
                stamp.add_path(&journal.path());
            }
            scan.add(format!("{UNIFIED}/{}", session.name), stamp);
        }
        legacy::discover(root, scan);
    }

    fn read(&self, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        match source.key.strip_prefix(UNIFIED).and_then(|rest| rest.strip_prefix('/')) {
            Some(id) => read::read(root, id, recorder),
            None => legacy::read(root, &source.key, recorder),
        }
    }

    fn store_variables(&self, environment: &Environment) -> Vec<(&'static str, OsString)> {
        paths::in_variables(environment, &[HOME_VARIABLE])
    }

    fn resumer(&self) -> Option<&dyn Resume> {
        Some(self)
    }

    fn handoff(&self) -> Option<HandoffMode<'_>> {
        Some(HandoffMode::Session(self))
    }

    fn archiving(&self) -> Option<&dyn Archiving> {
        Some(self)
    }
}

impl Resume for Vibe {
    fn resume(&self, session: &ResumeRequest) -> Result<Launch> {
        ensure!(!session.source.key.ends_with(".json"), NotResumable("Vibe no longer opens sessions of this age"));
        ensure!(
            !generation::lacks_pinned_plugins(session.root, &session.source.key),
            NotResumable("Vibe no longer has the plugins that this session ran with")
        );
        let launch = Launch::new(&["--resume", session.native_id]);
        let root = session.root;
        let usual_home = home(session.environment);
        // Another account's store needs its whole home folder, with its settings and its login.
        Ok(match root.ancestors().nth(2).filter(|owner| root.ends_with(BELOW_HOME) && *owner != usual_home) {
            Some(owner) if root != folder(session.environment) => launch.in_folder(HOME_VARIABLE, owner, &usual_home),
            _ => launch.in_folder("VIBE_SESSION_LOGGING__SAVE_DIR", root, &folder(session.environment)),
        })
    }
}

impl SessionHandoff for Vibe {
    fn context_window(&self) -> usize {
        200_000
    }

    fn import(&self, request: &ImportRequest) -> Result<ImportedSession> {
        Ok(write::import(request))
    }
}

impl Archiving for Vibe {
    fn session_files(&self, root: &Path, source: &Source) -> Option<SessionFiles> {
        let key = &source.key;
        if !root.join(key).is_dir() {
            return Some(SessionFiles::of(source));
        }
        if key.starts_with(UNIFIED) {
            // Files are restored in reverse order, so the one that makes the folder a session comes first.
            let current = format!("{key}/{CURRENT}");
            let mut own = files_in(root, key);
            own.sort_by_key(|file| *file != current);
            return Some(SessionFiles { own, ..SessionFiles::default() });
        }
        // A sub-agent is linked to its session by that session's `meta.json`.
        let owner = key.split('/').next().unwrap_or(key);
        let side = vec![format!("{key}/{META}"), format!("{owner}/{META}")];
        Some(SessionFiles { own: vec![format!("{key}/{MESSAGES}")], side, ..SessionFiles::default() })
    }
}
