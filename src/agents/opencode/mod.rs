//! OpenCode keeps sessions in a SQLite database, and before 1.2 in a tree of JSON files.
//!
//! OpenCode 2 uses other tables of the same database. Its first start copies the sessions of 1.x into them, and leaves
//! the old tables as they are. `placement` tells which tables have the current copy of a session.
//!
//! `database` and `files` each find the sessions of one kind of store. They pass the messages of 1.x to `read`, and those
//! of OpenCode 2 to `read_v2`; `rows` has what the two formats share. We never write to the database, so `write` and
//! `export` prepare a file that OpenCode imports. `release` picks the command for the installed release, and has
//! `upgrade` convert the file if that is OpenCode 2. `live` tells what a running session is doing.

mod archiving;
mod database;
mod export;
mod files;
mod live;
mod placement;
mod read;
mod read_v2;
mod release;
mod rows;
mod upgrade;
mod write;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use self::placement::Placement;
use self::release::Release;
use crate::agents::support::{skills, sqlite};
use crate::agents::{
    Agent, Archiving, HandoffMode, ImportRequest, ImportedSession, Integration, Launch, LiveStatus, NotResumable,
    PluginFiles, Preparation, Profile, ReimportRequest, Resume, ResumeRequest, Scan, SessionFiles, SessionHandoff,
    Source,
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
    install: "`npm install -g @opencode/cli`",
    color: (183, 91),
    tools: &[
        (ToolKind::Shell, &["bash", "shell"]),
        (ToolKind::Script, &["execute"]),
        (ToolKind::Read, &["read"]),
        (ToolKind::Edit, &["edit", "multiedit", "apply_patch", "patch"]),
        (ToolKind::Write, &["write"]),
        (ToolKind::Search, &["grep", "glob", "list", "codesearch", "lsp"]),
        (ToolKind::WebSearch, &["websearch"]),
        (ToolKind::WebFetch, &["webfetch"]),
        (ToolKind::Todo, &["todowrite", "todoread"]),
        (ToolKind::Spawn, &["task", "subagent"]),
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

    fn known_tables(&self) -> &[&str] {
        &[
            "session",
            "message",
            "part",
            "session_v2",
            "session_message",
            "session_part",
            "session_inbox",
            "session_input",
            "session_share",
        ]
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

    fn live_status(&self) -> Option<&dyn LiveStatus> {
        Some(self)
    }
}

/// Returns the variables that make OpenCode use the store at `root`. There are none if it does so anyway.
fn variables_for(environment: &Environment, root: &Path, is_database: bool) -> Vec<(&'static str, OsString)> {
    let data = if is_database { root.parent().unwrap_or(root) } else { root };
    // Logins are kept beside the database, so another account's store needs its whole folder.
    let data_home = data.parent().filter(|_| data.ends_with("opencode"));
    let usual = environment.data_home();
    let launch = Launch::default().in_folder("XDG_DATA_HOME", data_home.unwrap_or(&usual), &usual);
    if !is_database {
        return launch.variables;
    }
    let expected = if launch.variables.is_empty() { database_in_use(environment) } else { data.join(DATABASE) };
    launch.in_folder(DATABASE_VARIABLE, root, &expected).variables
}

impl Resume for OpenCode {
    fn resume(&self, session: &ResumeRequest) -> Result<Launch> {
        let ResumeRequest { environment, root, source, native_id, .. } = *session;
        let in_files = is_in_files(source);
        let database = if in_files { root.join(DATABASE) } else { root.to_owned() };
        let release = Release::installed(environment, &database);
        // A session that is about to be restored is not in the database yet, and there may be no database.
        let placement = sqlite::open(&database).and_then(|database| Placement::of(&database, native_id)).ok().flatten();
        let import = match (release, placement) {
            // Releases with a database neither list nor migrate the old files.
            (Release::V1 | Release::V2, _) if in_files => Some(files::export(root, source)?),
            // OpenCode 2 migrates only once, and it opens an empty session if it does not know the id.
            (Release::V2, Some(Placement::OnlyV1)) => Some(export::v1(root, native_id)?),
            (Release::V2, Some(Placement::NewerInV1)) => {
                bail!(NotResumable("this session went on in OpenCode 1, and OpenCode 2 has only its beginning"))
            }
            (Release::V1, Some(Placement::OnlyV2 | Placement::NewerInV2)) => bail!(release::NEEDS_V2),
            _ => None,
        };
        let mut launch = Launch::new(&["--session", native_id]);
        launch.variables = variables_for(environment, root, !in_files);
        launch.preparation = import.map(|session| release.import_v1(&session));
        if !launch.variables.is_empty() {
            release.leave_service(&mut launch.arguments);
            if let Some(import) = &mut launch.preparation {
                release.leave_service(&mut import.arguments);
            }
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

    fn reimport_all(&self, request: &ReimportRequest) -> Result<Vec<Preparation>> {
        let release = Release::installed(request.environment, request.root);
        let mut imports = archiving::imports(release, request.copies)?;
        if !variables_for(request.environment, request.root, true).is_empty() {
            for import in &mut imports {
                release.leave_service(&mut import.arguments);
            }
        }
        Ok(imports)
    }
}

impl Integration for OpenCode {
    fn plugin_files(&self, environment: &Environment, _: &str) -> PluginFiles {
        skills::files(&environment.config_home().join("opencode"), PROFILE.name)
    }

    /// Only OpenCode 2 sets it.
    fn session_variable(&self) -> Option<&'static str> {
        Some("OPENCODE_SESSION_ID")
    }
}
