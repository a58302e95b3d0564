//! GitHub Copilot CLI keeps a folder per session, with one log of events that holds its sub-agents too.
//!
//! `read` turns the log into sessions, with the types in `events`. `usage` counts tokens, which each release reports
//! differently. `write` makes a log for a hand-off.

mod events;
mod read;
mod usage;
mod write;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::agents::support::paths::{self, files_in};
use crate::agents::support::records;
use crate::agents::{
    Agent, Archiving, HandoffMode, ImportRequest, ImportedSession, Launch, LiveStatus, NotResumable, OpenSession,
    Profile, Resume, ResumeRequest, Scan, SessionFiles, SessionHandoff, Source,
};
use crate::model::session::{Recorder, ToolKind};
use crate::platform::environment::Environment;
use crate::platform::processes::Process;

pub struct Copilot;

const FOLDER_VARIABLE: &str = "COPILOT_HOME";
const SESSIONS: &str = "session-state";
const OLDEST_SESSIONS: &str = "history-session-state";
const EVENTS: &str = "events.jsonl";
const WORKSPACE: &str = "workspace.yaml";

const PROFILE: Profile = Profile {
    name: "copilot",
    product: "Copilot CLI",
    program: "copilot",
    install: "`npm install -g @github/copilot`",
    color: (176, 127),
    tools: &[
        (ToolKind::Shell, &["bash", "powershell"]),
        (ToolKind::Read, &["view"]),
        (ToolKind::Edit, &["edit", "apply_patch"]),
        (ToolKind::Write, &["create"]),
        (ToolKind::Search, &["grep", "rg", "glob"]),
        (ToolKind::WebSearch, &["web_search"]),
        (ToolKind::WebFetch, &["web_fetch"]),
        (ToolKind::Todo, &["update_todo"]),
        (ToolKind::Spawn, &["task"]),
        (ToolKind::Coordinate, &["read_agent", "write_agent", "list_agents", "read_bash", "write_bash", "stop_bash"]),
        (ToolKind::Plan, &["report_intent", "exit_plan_mode"]),
        (ToolKind::Skill, &["skill"]),
        (ToolKind::Ask, &["ask_user"]),
    ],
};

fn folder(environment: &Environment) -> PathBuf {
    environment.path_in(FOLDER_VARIABLE).unwrap_or_else(|| environment.home.join(".copilot"))
}

fn launch(id: &str) -> Launch {
    Launch::new(&[&format!("--resume={id}")])
}

impl Agent for Copilot {
    fn profile(&self) -> &Profile {
        &PROFILE
    }

    /// Early releases followed `XDG_STATE_HOME`.
    fn folders(&self, environment: &Environment) -> Vec<PathBuf> {
        let early = environment.path_in("XDG_STATE_HOME").map(|state| state.join(".copilot"));
        [folder(environment)].into_iter().chain(early).collect()
    }

    fn discover(&self, root: &Path, scan: &mut Scan) {
        for session in scan.list(&root.join(SESSIONS)).iter().filter(|found| found.is_folder()) {
            if let Some(mut stamp) = scan.stamp(&session.path().join(EVENTS)) {
                stamp.add_path(&session.path().join(WORKSPACE));
                scan.add(format!("{SESSIONS}/{}/{EVENTS}", session.name), stamp);
            }
        }
        scan.add_files(root, SESSIONS, |name| name.ends_with(".jsonl"));
        scan.add_files(root, OLDEST_SESSIONS, |name| name.starts_with("session_") && name.ends_with(".json"));
    }

    fn watched(&self, root: &Path) -> Vec<(PathBuf, bool)> {
        vec![(root.join(SESSIONS), true)]
    }

    fn read(&self, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        read::read(root, &source.key, recorder)
    }

    fn store_variables(&self, environment: &Environment) -> Vec<(&'static str, OsString)> {
        paths::in_variables(environment, &[FOLDER_VARIABLE])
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

    fn live_status(&self) -> Option<&dyn LiveStatus> {
        Some(self)
    }
}

impl Resume for Copilot {
    fn resume(&self, session: &ResumeRequest) -> Result<Launch> {
        ensure!(session.source.key.ends_with(EVENTS), NotResumable("Copilot CLI no longer opens sessions of this age"));
        ensure!(paths::without_copy_suffix(session.native_id) == session.native_id, paths::MISNAMED);
        Ok(launch(session.native_id).in_folder(FOLDER_VARIABLE, session.root, &folder(session.environment)))
    }

    fn takes_recorded_model(&self) -> bool {
        true
    }
}

impl SessionHandoff for Copilot {
    fn context_window(&self) -> usize {
        128_000
    }

    fn in_store(&self, environment: &Environment, root: &Path) -> Option<Environment> {
        Some(environment.clone().with(FOLDER_VARIABLE, root))
    }

    fn import(&self, request: &ImportRequest) -> Result<ImportedSession> {
        Ok(write::import(request))
    }
}

impl Archiving for Copilot {
    fn session_files(&self, root: &Path, source: &Source) -> Option<SessionFiles> {
        let beside = source.key.strip_suffix(EVENTS).into_iter().flat_map(|folder| {
            let notes = [WORKSPACE, "plan.md"].map(|name| format!("{folder}{name}"));
            files_in(root, &format!("{folder}checkpoints")).into_iter().chain(notes)
        });
        Some(SessionFiles::of(source).with(beside))
    }
}

impl LiveStatus for Copilot {
    /// The CLI keeps a file that is named after its process in the folder of each open session.
    fn open_sessions(&self, root: &Path) -> Option<Vec<OpenSession>> {
        let holder = |name: &str| name.strip_prefix("inuse.")?.strip_suffix(".lock")?.parse().ok();
        let mut scan = Scan::default();
        let mut open = Vec::new();
        for session in scan.list(&root.join(SESSIONS)) {
            for file in scan.list(&session.path()) {
                // A process that started after the file was written only has the id of one that crashed.
                if let Some(process) = holder(&file.name).and_then(Process::with_id)
                    && records::modified(&file.path()).map(|time| time.plus_millis(1000))
                        >= Some(process.started.into())
                {
                    let native_id = session.name.clone();
                    open.push(OpenSession { native_id, process: Some(process.id), ..OpenSession::default() });
                }
            }
        }
        Some(open)
    }
}
