//! Codex CLI keeps transcripts, which it calls rollouts, in folders by date. A session, or thread, has one rollout, and
//! one more for each rewind.
//!
//! `chain` finds the rollouts that make up a session, and `read` turns their lines into turns. `lines` has the types of
//! those lines, and `calls` interprets the tool calls. `write` makes a rollout for a hand-off. `settings` tells which
//! provider Codex would use, which both `write` and `summarizer` need to know. `live` tells what a running
//! session is doing.

mod calls;
mod chain;
mod last_used;
mod lines;
mod live;
mod read;
mod settings;
mod summarizer;
mod write;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use foldhash::HashMap;
use serde::Deserialize;

use crate::agents::support::records::{self, Lines};
use crate::agents::support::{json, paths, skills};
use crate::agents::{
    Agent, Archiving, HandoffMode, ImportRequest, ImportedSession, Integration, Launch, LiveStatus, PluginFiles,
    Preparation, Profile, Resume, ResumeRequest, Scan, SessionFiles, SessionHandoff, Setting, Source, Summarizer,
};
use crate::model::session::{Recorder, ToolKind};
use crate::platform::environment::Environment;

pub struct Codex;

const FOLDER_VARIABLE: &str = "CODEX_HOME";
const SESSIONS: &str = "sessions";
const ARCHIVED: &str = "archived_sessions";
const NAMES: &str = "session_index.jsonl";

const PROFILE: Profile = Profile {
    name: "codex",
    product: "Codex CLI",
    program: "codex",
    install: "`npm install -g @openai/codex`",
    color: (79, 29),
    tools: &[
        (ToolKind::Shell, &["exec_command", "shell", "shell_command", "local_shell", "container.exec", "write_stdin"]),
        (ToolKind::Script, &["exec", "js_repl"]),
        (ToolKind::Edit, &["apply_patch"]),
        (ToolKind::Read, &["view_image", "read_file"]),
        (ToolKind::Search, &["grep_files", "list_dir", "tool_search"]),
        (ToolKind::WebSearch, &["web_search"]),
        (ToolKind::Plan, &["update_plan"]),
        (ToolKind::Spawn, &["spawn_agent"]),
        (ToolKind::Coordinate, &["wait", "wait_agent", "send_input", "send_message", "close_agent", "resume_agent"]),
        (ToolKind::Ask, &["request_user_input", "request_user_input_async"]),
    ],
};

fn folder(environment: &Environment) -> PathBuf {
    environment.path_in(FOLDER_VARIABLE).unwrap_or_else(|| environment.home.join(".codex"))
}

/// The ids in the name of a rollout file.
struct FileName<'a> {
    thread: &'a str,
    rollout: &'a str,
}

impl<'a> FileName<'a> {
    fn parse(path: &'a str) -> Option<Self> {
        let name = path.rsplit('/').next()?;
        let stem = name.strip_suffix(".zst").unwrap_or(name).strip_suffix(".jsonl")?.strip_prefix("rollout-")?;
        let ids = stem.get("2027-01-02T07-30-39-".len()..).filter(|ids| !ids.is_empty()).unwrap_or(stem);
        let (thread, rollout) = ids.split_once('_').unwrap_or((ids, ids));
        Some(Self { thread, rollout })
    }
}

impl Agent for Codex {
    fn profile(&self) -> &Profile {
        &PROFILE
    }

    fn folders(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![folder(environment)]
    }

    /// Files move and get compressed, so a source is known by its thread's id.
    fn discover(&self, root: &Path, scan: &mut Scan) {
        let mut threads = HashMap::<String, Source>::default();
        for folder in [SESSIONS, ARCHIVED] {
            // There is a folder for each day, so listing them is most of the work.
            for (path, file) in scan.files_below(root, folder, |name| FileName::parse(name).is_some()) {
                let Some(name) = path.rsplit('/').next().and_then(FileName::parse) else { continue };
                let source = threads.entry(name.thread.to_owned()).or_default();
                source.stamp.add_file(&file);
                source.stamp.add(&path);
                source.files.push(path);
            }
        }
        let mut names = names(&root.join(NAMES));
        for (key, mut source) in threads {
            source.name = names.remove(&key);
            source.stamp.add(&source.name);
            scan.sources.push(Source { key, ..source });
        }
    }

    fn watched(&self, root: &Path) -> Vec<(PathBuf, bool)> {
        vec![(root.join(SESSIONS), true), (root.join(ARCHIVED), true), (root.join(NAMES), false)]
    }

    fn read(&self, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        read::read(root, source, recorder)
    }

    fn summarizer(&self) -> Option<&dyn Summarizer> {
        Some(self)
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

    fn integration(&self) -> Option<&dyn Integration> {
        Some(self)
    }

    fn live_status(&self) -> Option<&dyn LiveStatus> {
        Some(self)
    }
}

impl Resume for Codex {
    fn resume(&self, session: &ResumeRequest) -> Result<Launch> {
        let rollouts = chain::own_rollouts(session.root, session.source)?;
        if rollouts.iter().any(|rollout| rollout.bare) {
            bail!("Codex cannot reopen a session in the format of its earliest releases; hand it off to another agent");
        }
        ensure!(paths::without_copy_suffix(&session.source.key) == session.source.key, paths::MISNAMED);
        let mut launch = Launch::new(&["resume", session.native_id]);
        if session.moved {
            launch.arguments.extend(["--cd".to_owned(), session.directory.display().to_string()]);
        }
        if session.source.files.iter().all(|file| file.starts_with(ARCHIVED)) {
            let arguments = vec!["unarchive".to_owned(), session.native_id.to_owned()];
            launch.preparation = Some(Preparation { arguments, ..Preparation::default() });
        }
        Ok(launch.in_folder(FOLDER_VARIABLE, session.root, &folder(session.environment)))
    }

    fn fork(&self, reopening: &Launch) -> Option<Launch> {
        let mut launch = reopening.clone();
        launch.arguments[0] = "fork".to_owned();
        Some(launch)
    }

    fn takes_recorded_model(&self) -> bool {
        true
    }

    fn last_settings(&self, root: &Path, source: &Source) -> Vec<Setting> {
        last_used::settings(root, source)
    }

    fn rival_flags(&self) -> &[&[&str]] {
        last_used::RIVAL_FLAGS
    }
}

impl SessionHandoff for Codex {
    fn context_window(&self) -> usize {
        258_000
    }

    fn in_store(&self, environment: &Environment, root: &Path) -> Option<Environment> {
        Some(environment.clone().with(FOLDER_VARIABLE, root))
    }

    fn import(&self, request: &ImportRequest) -> Result<ImportedSession> {
        Ok(write::import(request))
    }
}

impl Archiving for Codex {
    fn session_files(&self, _: &Path, source: &Source) -> Option<SessionFiles> {
        Some(SessionFiles::of(source))
    }
}

impl Integration for Codex {
    fn plugin_files(&self, environment: &Environment, _: &str) -> PluginFiles {
        skills::files(&folder(environment), PROFILE.name)
    }

    fn session_variable(&self) -> Option<&'static str> {
        Some("CODEX_THREAD_ID")
    }

    fn old_plugin_files(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![folder(environment).join("hooks.json")]
    }
}

/// Reads the latest name of each thread.
fn names(path: &Path) -> HashMap<String, String> {
    #[derive(Deserialize)]
    struct Named {
        id: String,
        thread_name: String,
    }
    let mut names = HashMap::default();
    let Ok(mut lines) = Lines::open(path) else { return names };
    while let Ok(Some(line)) = lines.next() {
        if let Ok(named) = records::leniently(line.bytes, |record| json::parse::<Named>(record)) {
            names.insert(named.id, named.thread_name);
        }
    }
    names.retain(|_, name| !name.trim().is_empty());
    names
}
