//! Gemini CLI keeps one JSON or JSON Lines file per session, in a folder per project. Upgrades leave copies behind.
//!
//! `read` replays a file's records, whose types are in `messages`. `write` makes a session for a hand-off, and
//! `archiving` deals with the CLI's clean-up of old sessions. Tabnine CLI and Qwen Code are forks of Gemini CLI, so
//! their adapters call the public functions here. `live` tells what a running session is doing.

mod archiving;
mod live;
pub mod messages;
mod read;
mod write;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

pub use archiving::{prepare_restore, session_files};
pub use read::{read, record_response, without_attached_files};

use crate::agents::support::{paths, records, skills};
use crate::agents::{
    Agent, Archiving, HandoffMode, ImportRequest, ImportedSession, Integration, Launch, LiveStatus, NotResumable,
    PluginFiles, Profile, Resume, ResumeRequest, Retention, Scan, SessionFiles, SessionHandoff, Source, Stamp,
};
use crate::model::session::{Recorder, ToolKind};
use crate::platform::environment::Environment;

pub struct Gemini;

/// This variable names a home folder, not the store.
pub const HOME_VARIABLE: &str = "GEMINI_CLI_HOME";
const FOLDER: &str = ".gemini";
const PROJECT_MARKER: &str = ".project_root";
const PROJECTS: &str = "projects.json";

const PROFILE: Profile = Profile {
    name: "gemini",
    product: "Gemini CLI",
    program: "gemini",
    install: "`npm install -g @google/gemini-cli`",
    color: (111, 26),
    // It compresses a conversation that fills half of its million.
    tools: &[
        (ToolKind::Shell, &["run_shell_command", "shell"]),
        (ToolKind::Read, &["read_file", "read_many_files"]),
        (ToolKind::Edit, &["replace", "edit_file"]),
        (ToolKind::Write, &["write_file", "save_memory"]),
        (ToolKind::Search, &["list_directory", "glob", "grep_search", "search_file_content"]),
        (ToolKind::WebSearch, &["google_web_search"]),
        (ToolKind::WebFetch, &["web_fetch"]),
        (ToolKind::Todo, &["write_todos"]),
        (ToolKind::Spawn, &["invoke_agent"]),
        (ToolKind::Coordinate, &["complete_task"]),
        (ToolKind::Plan, &["update_topic", "enter_plan_mode", "exit_plan_mode"]),
        (ToolKind::Skill, &["activate_skill"]),
        (ToolKind::Ask, &["ask_user"]),
    ],
};

pub fn home(environment: &Environment) -> PathBuf {
    environment.path_in(HOME_VARIABLE).unwrap_or_else(|| environment.home.clone())
}

/// Returns the directory that a project's folder is marked as belonging to.
fn project_of(folder: &Path) -> Option<String> {
    let marker = records::whole(&folder.join(PROJECT_MARKER)).ok()?;
    Some(String::from_utf8_lossy(&marker).trim_end_matches(['\r', '\n']).to_owned())
        .filter(|project| !project.is_empty())
}

pub fn discover(root: &Path, scan: &mut Scan) {
    let mut listed = Stamp::default();
    listed.add_path(&root.join(PROJECTS));
    for project in scan.list(&root.join("tmp")) {
        // The list of projects changes often, so only a folder with no marker of its own depends on it.
        let marker = project.path().join(PROJECT_MARKER).metadata().map(|file| Stamp::of(&file));
        let project_stamp = marker.unwrap_or(listed).fingerprint;
        let chats = format!("tmp/{}/chats", project.name);
        scan.walk(root, &chats, &mut |scan, folder, found| {
            if (found.name.starts_with("session-") || folder != chats)
                && (found.name.ends_with(".json") || found.name.ends_with(".jsonl"))
                && let Some(file) = scan.file(found)
            {
                let mut stamp = Stamp::of(&file);
                stamp.add(project_stamp);
                scan.add(format!("{folder}/{}", found.name), stamp);
            }
        });
    }
}

impl Agent for Gemini {
    fn profile(&self) -> &Profile {
        &PROFILE
    }

    /// The second folder is where runs inside the macOS sandbox write.
    fn folders(&self, environment: &Environment) -> Vec<PathBuf> {
        let home = home(environment);
        vec![home.join(FOLDER), home.join(".cache").join(FOLDER)]
    }

    fn discover(&self, root: &Path, scan: &mut Scan) {
        discover(root, scan);
    }

    fn watched(&self, root: &Path) -> Vec<(PathBuf, bool)> {
        vec![(root.join("tmp"), true)]
    }

    fn read(&self, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        read(&PROFILE, root, &source.key, recorder)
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

    fn integration(&self) -> Option<&dyn Integration> {
        Some(self)
    }

    fn live_status(&self) -> Option<&dyn LiveStatus> {
        Some(self)
    }
}

impl Resume for Gemini {
    fn resume(&self, session: &ResumeRequest) -> Result<Launch> {
        if session.native_id.starts_with("session-") {
            bail!(NotResumable("its log has lost the first line, without which Gemini CLI cannot open it"));
        }
        // Gemini CLI finds a session only from its own directory and store. Otherwise it has to import a copy.
        let owner = session.root.parent().filter(|_| session.root.ends_with(FOLDER));
        let launch = match owner {
            Some(_) if !session.moved => Launch::new(&["--resume", session.native_id]),
            _ => Launch::new(&["--session-file", &session.root.join(&session.source.key).to_string_lossy()]),
        };
        let usual = home(session.environment);
        let owner = owner.filter(|_| !self.folders(session.environment).iter().any(|folder| folder == session.root));
        Ok(launch.in_folder(HOME_VARIABLE, owner.unwrap_or(&usual), &usual))
    }

    fn takes_recorded_model(&self) -> bool {
        true
    }
}

impl SessionHandoff for Gemini {
    fn context_window(&self) -> usize {
        500_000
    }

    fn in_store(&self, environment: &Environment, root: &Path) -> Option<Environment> {
        // The folder of its sandbox is named like a store, but has no login.
        let is_sandbox = root.ends_with(Path::new(".cache").join(FOLDER));
        let home = root.parent().filter(|_| root.ends_with(FOLDER) && !is_sandbox)?;
        Some(environment.clone().with(HOME_VARIABLE, home))
    }

    fn import(&self, request: &ImportRequest) -> Result<ImportedSession> {
        Ok(write::import(request))
    }
}

impl Archiving for Gemini {
    fn session_files(&self, root: &Path, source: &Source) -> Option<SessionFiles> {
        Some(session_files(root, source))
    }

    fn retention(&self, root: &Path) -> Option<Retention> {
        archiving::retention(root)
    }

    fn prepare_restore(&self, unpacked: &Path, root: &Path, file: &str) -> Result<PathBuf> {
        prepare_restore(unpacked, root, file)
    }
}

impl Integration for Gemini {
    fn plugin_files(&self, environment: &Environment, _: &str) -> PluginFiles {
        skills::files(&home(environment).join(FOLDER), PROFILE.name)
    }
}
