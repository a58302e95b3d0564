//! Qwen Code keeps a linked list of records per session. Its oldest sessions are in the format of Gemini CLI, of which
//! it is a fork.
//!
//! A file is read twice. `chain` follows the links to find the records that were rewound, and then `read` records the
//! others. `write` makes a session for a hand-off.

mod chain;
mod read;
mod write;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::agents::support::{paths, records};
use crate::agents::{
    Agent, Archiving, HandoffMode, ImportRequest, ImportedSession, Launch, NotResumable, Profile, Resume,
    ResumeRequest, Scan, SessionFiles, SessionHandoff, Source, gemini,
};
use crate::model::session::{Recorder, ToolKind};
use crate::platform::environment::Environment;

pub struct Qwen;

const HOME_VARIABLE: &str = "QWEN_HOME";
const STORE_VARIABLE: &str = "QWEN_RUNTIME_DIR";
const PROJECTS: &str = "projects";

const PROFILE: Profile = Profile {
    name: "qwen",
    product: "Qwen Code",
    program: "qwen",
    install: "`npm install -g @qwen-code/qwen-code`",
    color: (141, 56),
    // Its other tools have Gemini CLI's names.
    tools: &[
        (ToolKind::Edit, &["edit", "notebook_edit"]),
        (ToolKind::Search, &["tool_search"]),
        (ToolKind::WebSearch, &["web_search"]),
        (ToolKind::Todo, &["todo_write"]),
        (ToolKind::Spawn, &["agent", "task"]),
        (ToolKind::Skill, &["skill"]),
        (ToolKind::Ask, &["ask_user_question"]),
    ],
};

fn home(environment: &Environment) -> PathBuf {
    environment.path_in(HOME_VARIABLE).unwrap_or_else(|| environment.home.join(".qwen"))
}

/// Returns the folder in which it writes sessions now.
fn folder(environment: &Environment) -> PathBuf {
    #[derive(Deserialize)]
    struct Settings {
        advanced: Advanced,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Advanced {
        runtime_output_dir: PathBuf,
    }
    let set = || {
        let settings: Settings = records::document(&home(environment).join("settings.json")).ok()?;
        Some(environment.resolve(settings.advanced.runtime_output_dir))
    };
    environment.path_in(STORE_VARIABLE).or_else(set).unwrap_or_else(|| home(environment))
}

/// Whether a file is a session, or a file syncer's copy of one. Qwen Code's ledgers and other files are in the same folder.
fn is_chat(name: &str) -> bool {
    let is_id =
        |id: &str| (32..=36).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let is_side_file = |stem: &str| stem.contains('.') && !stem.contains(".sync-conflict-");
    name.strip_suffix(".jsonl").is_some_and(|stem| is_id(paths::without_copy_suffix(stem)) && !is_side_file(stem))
}

impl Agent for Qwen {
    fn profile(&self) -> &Profile {
        &PROFILE
    }

    /// Sessions from before a move of the store stay in the home folder.
    fn folders(&self, environment: &Environment) -> Vec<PathBuf> {
        let mut folders = vec![folder(environment), home(environment)];
        folders.dedup();
        folders
    }

    fn discover(&self, root: &Path, scan: &mut Scan) {
        for project in scan.list(&root.join(PROJECTS)) {
            let project = format!("{PROJECTS}/{}", project.name);
            scan.add_files(root, &format!("{project}/chats"), is_chat);
            scan.add_files(root, &format!("{project}/chats/archive"), is_chat);
            for session in scan.list(&root.join(&project).join("subagents")) {
                let is_transcript = |name: &str| name.starts_with("agent-") && name.ends_with(".jsonl");
                scan.add_files(root, &format!("{project}/subagents/{}", session.name), is_transcript);
            }
        }
        gemini::discover(root, scan);
    }

    fn watched(&self, root: &Path) -> Vec<(PathBuf, bool)> {
        vec![(root.join(PROJECTS), true)]
    }

    fn read(&self, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        if source.key.starts_with(PROJECTS) {
            read::read(root, &source.key, recorder)
        } else {
            gemini::read(&PROFILE, root, &source.key, recorder)
        }
    }

    fn store_variables(&self, environment: &Environment) -> Vec<(&'static str, OsString)> {
        paths::in_variables(environment, &[STORE_VARIABLE, HOME_VARIABLE])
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

impl Resume for Qwen {
    fn resume(&self, session: &ResumeRequest) -> Result<Launch> {
        let key = &session.source.key;
        ensure!(key.starts_with(PROJECTS), NotResumable("Qwen Code no longer opens sessions of this age"));
        ensure!(!key.contains("/chats/archive/"), NotResumable("Qwen Code has archived this session"));
        ensure!(paths::stem(key) == session.native_id, paths::MISNAMED);
        ensure!(!session.moved, NotResumable("Qwen Code finds a session only from the directory that it began in"));
        let launch = Launch::new(&["--resume", session.native_id]);
        Ok(launch.in_folder(STORE_VARIABLE, session.root, &folder(session.environment)))
    }

    fn fork(&self, reopening: &Launch) -> Option<Launch> {
        let mut launch = reopening.clone();
        launch.arguments.push("--fork-session".to_owned());
        Some(launch)
    }

    fn takes_recorded_model(&self) -> bool {
        true
    }
}

impl SessionHandoff for Qwen {
    /// Qwen Code runs any model, so this is the window of a modest one.
    fn context_window(&self) -> usize {
        128_000
    }

    fn import(&self, request: &ImportRequest) -> Result<ImportedSession> {
        Ok(write::import(request))
    }
}

impl Archiving for Qwen {
    fn session_files(&self, root: &Path, source: &Source) -> Option<SessionFiles> {
        Some(match source.key.strip_suffix(".jsonl").filter(|_| source.key.starts_with(PROJECTS)) {
            Some(stem) => SessionFiles::of(source).with([format!("{stem}.meta.json")]),
            None => gemini::session_files(root, source),
        })
    }
}
