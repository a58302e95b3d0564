//! Claude Code keeps one JSON Lines file per session, and one per sub-agent in a folder beside it.
//!
//! `read` turns a transcript into a session. It parses the records with the types in `rows`, and asks `user_text` which
//! of them the user typed. `replies` groups rows into replies, and `tree` tells which turns are on other branches.
//! `write` makes a transcript for a hand-off. `account` points `claude` at the right login,
//! both for resuming and for `summarizer`. `archiving` lists a session's side files, and `plugin` has the files that
//! `setup` installs. `live` tells what a running session is doing.

mod account;
mod archiving;
mod last_used;
mod live;
mod plugin;
mod progress;
mod read;
mod replies;
mod rows;
mod snapshots;
mod summarizer;
mod tree;
mod usage;
mod user_text;
mod write;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use foldhash::HashMap;

use crate::agents::support::paths;
use crate::agents::{
    Agent, Archiving, HandoffMode, ImportRequest, ImportedSession, Integration, Launch, LiveStatus, PluginFiles,
    Profile, Resume, ResumeRequest, Retention, Scan, SessionFiles, SessionHandoff, Setting, Source, Stamp, Summarizer,
};
use crate::model::session::{Recorder, ToolKind};
use crate::platform::environment::Environment;

pub struct Claude;

const FOLDER_VARIABLE: &str = "CLAUDE_CONFIG_DIR";
const SIDE_FILES: &str = "tool-results";

const PROFILE: Profile = Profile {
    name: "claude",
    product: "Claude Code",
    program: "claude",
    install: "`npm install -g @anthropic-ai/claude-code`",
    color: (209, 166),
    tools: &[
        (ToolKind::Shell, &["Bash", "PowerShell"]),
        (ToolKind::Read, &["Read", "NotebookRead"]),
        (ToolKind::Edit, &["Edit", "MultiEdit", "NotebookEdit"]),
        (ToolKind::Search, &["Grep", "Glob", "LS", "LSP", "ToolSearch"]),
        (ToolKind::Write, &["Write"]),
        (ToolKind::WebSearch, &["WebSearch"]),
        (ToolKind::WebFetch, &["WebFetch"]),
        (ToolKind::Todo, &["TodoWrite", "TodoRead", "TaskCreate", "TaskUpdate", "TaskList", "TaskGet"]),
        (ToolKind::Spawn, &["Agent", "Task"]),
        (ToolKind::Coordinate, &["TaskOutput", "TaskStop", "BashOutput", "KillShell", "KillBash", "SendMessage"]),
        (ToolKind::Plan, &["EnterPlanMode", "ExitPlanMode"]),
        (ToolKind::Skill, &["Skill"]),
        (ToolKind::Ask, &["AskUserQuestion"]),
        (ToolKind::Message, &["SendUserMessage"]),
        (ToolKind::Browser, &["Claude in Chrome"]),
    ],
};

fn folder(environment: &Environment) -> PathBuf {
    environment.path_in(FOLDER_VARIABLE).unwrap_or_else(|| environment.home.join(".claude"))
}

impl Agent for Claude {
    fn profile(&self) -> &Profile {
        &PROFILE
    }

    fn folders(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![folder(environment)]
    }

    fn discover(&self, root: &Path, scan: &mut Scan) {
        let projects = scan.list(&root.join("projects"));
        scan.each(&projects, |scan, project| discover_project(root, &format!("projects/{}", project.name), scan));
    }

    fn watched(&self, root: &Path) -> Vec<(PathBuf, bool)> {
        vec![(root.join("projects"), true)]
    }

    fn read(&self, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        read::read(root, &source.key, recorder)
    }

    fn recorded_as(&self) -> &'static str {
        "claude-code"
    }

    fn summarizer(&self) -> Option<&dyn Summarizer> {
        Some(self)
    }

    fn store_variables(&self, environment: &Environment) -> Vec<(&'static str, OsString)> {
        Vec::from_iter(account::own_variable(environment).map(|value| (FOLDER_VARIABLE, value)))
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

impl Resume for Claude {
    fn resume(&self, session: &ResumeRequest) -> Result<Launch> {
        ensure!(paths::stem(&session.source.key) == session.native_id, paths::MISNAMED);
        let mut launch = Launch::new(&["--resume", session.native_id]);
        match account::variable_for(session.environment, session.root) {
            Some(value) => launch.variables.push((FOLDER_VARIABLE, value)),
            None if session.environment.variable(FOLDER_VARIABLE).is_some() => launch.unset.push(FOLDER_VARIABLE),
            None => {}
        }
        Ok(launch)
    }

    fn fork(&self, reopening: &Launch) -> Option<Launch> {
        let mut launch = reopening.clone();
        launch.arguments.push("--fork-session".to_owned());
        Some(launch)
    }

    fn takes_recorded_model(&self) -> bool {
        true
    }

    fn last_settings(&self, root: &Path, source: &Source) -> Vec<Setting> {
        last_used::settings(&root.join(&source.key))
    }

    fn rival_flags(&self) -> &[&[&str]] {
        last_used::RIVAL_FLAGS
    }
}

impl SessionHandoff for Claude {
    fn context_window(&self) -> usize {
        200_000
    }

    fn in_store(&self, environment: &Environment, root: &Path) -> Option<Environment> {
        Some(environment.clone().with(FOLDER_VARIABLE, account::variable_for(environment, root).unwrap_or_default()))
    }

    fn import(&self, request: &ImportRequest) -> Result<ImportedSession> {
        Ok(write::import(request))
    }
}

impl Archiving for Claude {
    fn session_files(&self, root: &Path, source: &Source) -> Option<SessionFiles> {
        Some(archiving::session_files(root, source))
    }

    fn retention(&self, root: &Path) -> Option<Retention> {
        Some(archiving::retention(root))
    }
}

impl Integration for Claude {
    fn plugin_files(&self, environment: &Environment, program: &str) -> PluginFiles {
        plugin::files(&folder(environment), program)
    }

    fn plugin_files_in(&self, root: &Path, program: &str) -> PluginFiles {
        plugin::files(root, program)
    }

    fn sends_hooks(&self) -> bool {
        true
    }

    fn session_variable(&self) -> Option<&'static str> {
        Some("CLAUDE_CODE_SESSION_ID")
    }

    fn old_plugin_files(&self, environment: &Environment) -> Vec<PathBuf> {
        ["settings.json", "plugins/installed_plugins.json"].map(|name| folder(environment).join(name)).into()
    }
}

fn discover_project(root: &Path, project: &str, scan: &mut Scan) {
    let entries = scan.list(&root.join(project));
    let mut side_folders = HashMap::<&str, Stamp>::default();
    for session in entries.iter().filter(|found| found.name != "memory" && found.is_folder()) {
        let stamp = side_folders.entry(&session.name).or_default();
        for side in scan.list(&session.path()) {
            match side.name.as_str() {
                "subagents" => discover_subagents(root, &format!("{project}/{}/subagents", session.name), scan),
                SIDE_FILES | "custom-title.json" => stamp.add_path(&side.path()),
                _ => {}
            }
        }
    }
    for found in &entries {
        if let Some(id) = found.name.strip_suffix(".jsonl")
            && let Some(file) = scan.file(found)
        {
            let mut stamp = side_folders.get(id).copied().unwrap_or_default();
            stamp.add_file(&file);
            scan.add([project, &found.name].join("/"), stamp);
        }
    }
}

fn discover_subagents(root: &Path, folder: &str, scan: &mut Scan) {
    // The `.meta.json` needs no stamp: what we read of it is there before the transcript's last line.
    scan.walk(root, folder, &mut |scan, folder, found| {
        if found.name.starts_with("agent-")
            && found.name.ends_with(".jsonl")
            && !folder.contains("/model-calls")
            && let Some(file) = scan.file(found)
        {
            scan.add(format!("{folder}/{}", found.name), Stamp::of(&file));
        }
    });
}
