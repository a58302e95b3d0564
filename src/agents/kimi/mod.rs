//! Kimi Code keeps a folder per session, with a log per agent. The older Python kimi-cli has its own store.
//!
//! `read` and `write` are for Kimi Code's format. `python` finds and reads the sessions of kimi-cli.

mod python;
mod read;
mod write;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::agents::support::json::Count;
use crate::agents::support::paths::{self, files_in};
use crate::agents::support::program;
use crate::agents::{
    Agent, Archiving, HandoffMode, ImportRequest, ImportedSession, Launch, NotResumable, Profile, Resume,
    ResumeRequest, Scan, SessionFiles, SessionHandoff, Source, Stamp,
};
use crate::model::session::{Recorder, Tokens, ToolKind};
use crate::platform::environment::Environment;

pub struct Kimi;

const FOLDER_VARIABLE: &str = "KIMI_CODE_HOME";
const PYTHON_FOLDER_VARIABLE: &str = "KIMI_SHARE_DIR";
const SESSIONS: &str = "sessions";
const SESSION_LIST: &str = "session_index.jsonl";
const STATE: &str = "state.json";
const WIRE: &str = "wire.jsonl";

const PROFILE: Profile = Profile {
    name: "kimi",
    product: "Kimi Code",
    program: "kimi",
    install: "`npm install -g @moonshot-ai/kimi-code`",
    color: (81, 31),
    tools: &[
        (ToolKind::Shell, &["Bash", "Shell"]),
        (ToolKind::Read, &["Read", "ReadFile", "ReadMediaFile"]),
        (ToolKind::Edit, &["Edit", "StrReplaceFile"]),
        (ToolKind::Write, &["Write", "WriteFile"]),
        (ToolKind::Search, &["Grep", "Glob"]),
        (ToolKind::WebSearch, &["WebSearch", "SearchWeb"]),
        (ToolKind::WebFetch, &["FetchURL"]),
        (ToolKind::Todo, &["TodoList", "SetTodoList"]),
        (ToolKind::Spawn, &["Agent", "AgentSwarm", "Task"]),
        (ToolKind::Coordinate, &["TaskList", "TaskOutput", "TaskStop"]),
        (ToolKind::Plan, &["EnterPlanMode", "ExitPlanMode"]),
        (ToolKind::Ask, &["AskUserQuestion"]),
    ],
};

/// Token counts. Kimi Code and kimi-cli count alike, but spell the fields differently.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    #[serde(alias = "inputOther")]
    input_other: Count,
    output: Count,
    #[serde(alias = "inputCacheRead")]
    input_cache_read: Count,
    #[serde(alias = "inputCacheCreation")]
    input_cache_creation: Count,
}

impl Usage {
    fn tokens(&self) -> Tokens {
        let cache_read = self.input_cache_read.0;
        let cache_write = self.input_cache_creation.0;
        Tokens { input: self.input_other.0, output: self.output.0, cache_read, cache_write }
    }
}

fn folder(environment: &Environment) -> PathBuf {
    environment.path_in(FOLDER_VARIABLE).unwrap_or_else(|| environment.home.join(".kimi-code"))
}

fn python_folder(environment: &Environment) -> PathBuf {
    environment.path_in(PYTHON_FOLDER_VARIABLE).unwrap_or_else(|| environment.home.join(".kimi"))
}

/// Only Kimi Code puts `session_` in front of a session's id.
fn is_kimi_code(key: &str) -> bool {
    key.contains("/session_")
}

/// Both programs are called `kimi`, and neither opens the other's sessions.
fn python_is_installed(environment: &Environment) -> bool {
    let answer = environment.program(PROFILE.program).and_then(|kimi| program::answer(&kimi, "--version"));
    answer.is_some_and(|answer| answer.contains("kimi, version"))
}

fn require_kimi_code(environment: &Environment) -> Result<()> {
    let install = PROFILE.install;
    ensure!(!python_is_installed(environment), "the `kimi` on PATH is the old kimi-cli; {install} installs Kimi Code");
    Ok(())
}

impl Agent for Kimi {
    fn profile(&self) -> &Profile {
        &PROFILE
    }

    fn folders(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![folder(environment), python_folder(environment)]
    }

    fn discover(&self, root: &Path, scan: &mut Scan) {
        for project in scan.list(&root.join(SESSIONS)).iter().filter(|found| !found.name.starts_with('.')) {
            let folder = format!("{SESSIONS}/{}", project.name);
            for session in scan.list(&project.path()) {
                let key = format!("{folder}/{}", session.name);
                if is_kimi_code(&key) {
                    discover_session(root, key, scan);
                } else {
                    python::discover_session(root, key, scan);
                }
            }
        }
    }

    fn watched(&self, root: &Path) -> Vec<(PathBuf, bool)> {
        vec![(root.join(SESSIONS), true)]
    }

    fn read(&self, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        if is_kimi_code(&source.key) {
            read::read(root, source, recorder)
        } else {
            python::read(root, source, recorder)
        }
    }

    fn project_digests(&self, directory: &str) -> Vec<String> {
        vec![paths::md5(directory), write::folder_name(directory)]
    }

    fn store_variables(&self, environment: &Environment) -> Vec<(&'static str, OsString)> {
        paths::in_variables(environment, &[FOLDER_VARIABLE, PYTHON_FOLDER_VARIABLE])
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

impl Resume for Kimi {
    fn resume(&self, session: &ResumeRequest) -> Result<Launch> {
        let ResumeRequest { environment, root, native_id, .. } = *session;
        ensure!(!session.moved, NotResumable("Kimi reopens a session only in the directory that it began in"));
        if is_kimi_code(&session.source.key) {
            require_kimi_code(environment)?;
            return Ok(Launch::new(&["-S", native_id]).in_folder(FOLDER_VARIABLE, root, &folder(environment)));
        }
        ensure!(python_is_installed(environment), NotResumable("Kimi Code does not open the sessions of kimi-cli"));
        Ok(Launch::new(&["-r", native_id]).in_folder(PYTHON_FOLDER_VARIABLE, root, &python_folder(environment)))
    }
}

impl SessionHandoff for Kimi {
    fn context_window(&self) -> usize {
        256_000
    }

    fn import(&self, request: &ImportRequest) -> Result<ImportedSession> {
        require_kimi_code(request.environment)?;
        Ok(write::import(request))
    }
}

impl Archiving for Kimi {
    fn session_files(&self, root: &Path, source: &Source) -> Option<SessionFiles> {
        Some(SessionFiles::of(source).with(files_in(root, &source.key)))
    }
}

/// A session is one source, whose files are the logs of its agents, the main one first.
fn discover_session(root: &Path, key: String, scan: &mut Scan) {
    let mut stamp = Stamp::default();
    let mut files = Vec::new();
    for agent in scan.list(&root.join(&key).join("agents")) {
        if let Some(log) = scan.stamp(&agent.path().join(WIRE)) {
            stamp.merge(log);
            files.push(format!("{key}/agents/{}/{WIRE}", agent.name));
        }
    }
    files.sort_by_cached_key(|file| (!file.contains("/agents/main/"), file.clone()));
    stamp.add_path(&root.join(&key).join(STATE));
    if !files.is_empty() {
        scan.sources.push(Source { key, files, stamp, ..Source::default() });
    }
}
