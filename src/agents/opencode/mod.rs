//! OpenCode keeps sessions in a SQLite database, and before 1.2 in a tree of JSON files. Both hold the same messages
//! and parts.
//!
//! `database` and `files` each find the sessions of one kind of store, and pass their messages to the `Reader` in
//! `read`. We never write to the database, so `write` and `archiving` prepare a file for `opencode import` instead.

mod archiving;
mod database;
mod files;
mod read;
mod write;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::agents::support::{program, skills, sqlite};
use crate::agents::{
    Agent, Archiving, HandoffMode, ImportRequest, ImportedSession, Integration, Launch, PluginFiles, Preparation,
    Profile, Resume, ResumeRequest, Scan, SessionFiles, SessionHandoff, Source,
};
use crate::model::session::{Recorder, ToolKind};
use crate::platform::environment::Environment;

pub struct OpenCode;

const DATABASE_VARIABLE: &str = "OPENCODE_DB";
const DATABASE: &str = "opencode.db";

const PROFILE: Profile = Profile {
    name: "opencode",
    product: "OpenCode",
    program: "opencode",
    install: "`npm install -g opencode-ai`",
    color: (183, 91),
    tools: &[
        (ToolKind::Shell, &["bash"]),
        (ToolKind::Read, &["read"]),
        (ToolKind::Edit, &["edit", "multiedit", "apply_patch", "patch"]),
        (ToolKind::Write, &["write"]),
        (ToolKind::Search, &["grep", "glob", "list", "codesearch", "lsp"]),
        (ToolKind::WebSearch, &["websearch"]),
        (ToolKind::WebFetch, &["webfetch"]),
        (ToolKind::Todo, &["todowrite", "todoread"]),
        (ToolKind::Spawn, &["task"]),
        (ToolKind::Plan, &["plan_enter", "plan_exit"]),
        (ToolKind::Skill, &["skill"]),
        (ToolKind::Ask, &["question"]),
    ],
};

fn folder(environment: &Environment) -> PathBuf {
    environment.data_home().join("opencode")
}

/// Returns the database that OpenCode uses under this environment.
fn database_in_use(environment: &Environment) -> PathBuf {
    let named = environment.variable(DATABASE_VARIABLE).filter(|name| *name != ":memory:");
    folder(environment).join(named.unwrap_or(DATABASE.as_ref()))
}

/// The key of a session in the old JSON files is a path, and that of one in a database is its id.
fn is_in_files(source: &Source) -> bool {
    source.key.ends_with(".json")
}

impl Agent for OpenCode {
    fn profile(&self) -> &Profile {
        &PROFILE
    }

    fn folders(&self, environment: &Environment) -> Vec<PathBuf> {
        let folder = folder(environment);
        let database = database_in_use(environment);
        let elsewhere = Some(database).filter(|database| *database != folder.join(DATABASE));
        [folder].into_iter().chain(elsewhere).collect()
    }

    /// The folder stands for its JSON files, and each database is a store of its own.
    fn stores(&self, folder: &Path) -> Vec<PathBuf> {
        let entries = Scan::default().list(folder).into_iter();
        let databases = entries.filter(|found| found.name.starts_with("opencode") && found.name.ends_with(".db"));
        [folder.to_owned()].into_iter().chain(databases.map(|found| found.path())).collect()
    }

    fn stamp(&self, root: &Path) -> Option<u64> {
        sqlite::stamp(root).map(|stamp| stamp.fingerprint)
    }

    fn discover(&self, root: &Path, scan: &mut Scan) {
        if !root.is_file() {
            files::discover(root, scan);
        } else if let Err(error) = database::discover(root, scan) {
            scan.fail(root, error);
        }
    }

    fn watched(&self, root: &Path) -> Vec<(PathBuf, bool)> {
        match root.parent().filter(|_| root.is_file()) {
            Some(folder) => vec![(folder.to_owned(), false)],
            // Every step of a reply rewrites its message, so the many folders of parts need no watching.
            None => vec![
                (root.to_owned(), false),
                (root.join("storage/session"), true),
                (root.join("storage/message"), true),
            ],
        }
    }

    fn read(&self, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        if root.is_file() { database::read(root, &source.key, recorder) } else { files::read(root, source, recorder) }
    }

    /// Many shells set `XDG_DATA_HOME` to its default, and `OPENCODE_DB` may be a name within the store.
    fn store_variables(&self, environment: &Environment) -> Vec<(&'static str, OsString)> {
        let default = environment.home.join(".local/share");
        let mut variables = Launch::default().in_folder("XDG_DATA_HOME", &environment.data_home(), &default).variables;
        variables.extend(environment.variable(DATABASE_VARIABLE).map(|name| (DATABASE_VARIABLE, name.to_owned())));
        variables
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
}

impl Resume for OpenCode {
    fn resume(&self, session: &ResumeRequest) -> Result<Launch> {
        let mut launch = Launch::new(&["--session", session.native_id]);
        let in_database = !is_in_files(session.source);
        let data = if in_database { session.root.parent().unwrap_or(session.root) } else { session.root };
        // Logins are kept beside the database, so another account's store needs its whole folder.
        let data_home = data.parent().filter(|_| data.ends_with("opencode"));
        let usual = session.environment.data_home();
        launch = launch.in_folder("XDG_DATA_HOME", data_home.unwrap_or(&usual), &usual);
        if in_database {
            let expected =
                if launch.variables.is_empty() { database_in_use(session.environment) } else { data.join(DATABASE) };
            return Ok(launch.in_folder(DATABASE_VARIABLE, session.root, &expected));
        }
        // Releases with a database neither list nor migrate the old files. Those without one need no import.
        if data.join(DATABASE).exists() || !has_only_files(session.environment) {
            let file = Some(files::export(session.root, session.source)?);
            launch.preparation = Some(Preparation { arguments: vec!["import".to_owned()], file, undo: Vec::new() });
        }
        Ok(launch)
    }
}

impl SessionHandoff for OpenCode {
    /// OpenCode runs any model, so this is the window of a modest one.
    fn context_window(&self) -> usize {
        128_000
    }

    fn import(&self, request: &ImportRequest) -> Result<ImportedSession> {
        Ok(write::import(request))
    }
}

impl Archiving for OpenCode {
    fn session_files(&self, root: &Path, source: &Source) -> Option<SessionFiles> {
        if is_in_files(source) {
            Some(files::session_files(root, source))
        } else {
            archiving::session_files(root, &source.key)
        }
    }

    fn reimport(&self, copy: &Path, source: &Source) -> Result<Preparation> {
        archiving::import_command(copy, &source.key)
    }
}

impl Integration for OpenCode {
    fn plugin_files(&self, environment: &Environment, _: &str) -> PluginFiles {
        skills::files(&environment.config_home().join("opencode"), PROFILE.name)
    }
}

/// Whether the installed OpenCode is older than 1.2, and so has no database.
fn has_only_files(environment: &Environment) -> bool {
    let version = environment.program(PROFILE.program).and_then(|path| program::version(&path));
    version.is_some_and(|version| ["0.", "1.0.", "1.1."].iter().any(|old| version.starts_with(old)))
}
