//! Cursor CLI. A chat is kept up to three ways under one id: in a database of its own, which alone has the results of
//! calls; as a transcript; and, if it took place in the editor, in the editor's database.
//!
//! `chat` reads the first and merges it with what `transcript` reads of the second. Both give the types in `messages`.
//! `editor` reads the third, which is a store of its own.

mod chat;
mod editor;
mod messages;
mod transcript;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::agents::support::{paths, sqlite};
use crate::agents::{
    Agent, Archiving, BriefHandoff, HandoffMode, Launch, Profile, Resume, ResumeRequest, Scan, SessionFiles, Source,
    Stamp,
};
use crate::model::session::{Recorder, ToolKind};
use crate::platform::environment::Environment;

pub struct Cursor;

const FOLDER_VARIABLE: &str = "CURSOR_CONFIG_DIR";
const DATA_VARIABLE: &str = "CURSOR_DATA_DIR";
const CHATS: &str = "chats";
const PROJECTS: &str = "projects";
const TRANSCRIPTS: &str = "agent-transcripts";
const DATABASE: &str = "store.db";
const META: &str = "meta.json";
const EDITOR_DATABASE: &str = "Cursor/User/globalStorage/state.vscdb";

const PROFILE: Profile = Profile {
    name: "cursor",
    product: "Cursor CLI",
    program: "cursor-agent",
    install: "`curl https://cursor.com/install -fsS | bash`",
    color: (252, 240),
    tools: &[
        (ToolKind::Shell, &["Shell"]),
        (ToolKind::Read, &["Read"]),
        (ToolKind::Edit, &["StrReplace", "MultiStrReplace", "ApplyPatch", "Delete"]),
        (ToolKind::Write, &["Write"]),
        (ToolKind::Search, &["Grep", "Glob", "LS", "SemanticSearch"]),
        (ToolKind::WebSearch, &["WebSearch"]),
        (ToolKind::WebFetch, &["WebFetch"]),
        (ToolKind::Todo, &["TodoWrite"]),
        (ToolKind::Spawn, &["Task"]),
    ],
};

fn folder(environment: &Environment) -> PathBuf {
    environment.path_in(FOLDER_VARIABLE).unwrap_or_else(|| environment.home.join(".cursor"))
}

fn is_editor(root: &Path) -> bool {
    root.extension().is_some_and(|extension| extension == "vscdb")
}

/// Returns the names of a directory's folders under `chats` and under `projects`.
fn folder_names(directory: &str) -> Vec<String> {
    vec![paths::md5(directory), directory.trim_start_matches('/').replace(['/', '.', '_'], "-")]
}

impl Agent for Cursor {
    fn profile(&self) -> &Profile {
        &PROFILE
    }

    fn folders(&self, environment: &Environment) -> Vec<PathBuf> {
        let data = environment.path_in(DATA_VARIABLE).unwrap_or_else(|| environment.home.join(".cursor"));
        let settings = environment.config_home();
        let applications = if cfg!(target_os = "macos") {
            environment.home.join("Library/Application Support")
        } else {
            settings.clone()
        };
        let mut folders = vec![folder(environment), data, settings.join("cursor"), applications.join(EDITOR_DATABASE)];
        folders.dedup();
        folders
    }

    fn stamp(&self, root: &Path) -> Option<u64> {
        if !is_editor(root) {
            return None;
        }
        sqlite::stamp(root).map(|stamp| stamp.fingerprint)
    }

    fn discover(&self, root: &Path, scan: &mut Scan) {
        if !is_editor(root) {
            discover(root, scan);
        } else if root.is_file()
            && let Err(error) = editor::discover(root, scan)
        {
            scan.fail(root, error);
        }
    }

    /// The editor writes to its database all the time, and its chats have transcripts too.
    fn known_tables(&self) -> &[&str] {
        &["cursorDiskKV", "ItemTable"]
    }

    fn watched(&self, root: &Path) -> Vec<(PathBuf, bool)> {
        if is_editor(root) { Vec::new() } else { vec![(root.join(CHATS), true), (root.join(PROJECTS), true)] }
    }

    fn read(&self, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        if is_editor(root) { editor::read(root, &source.key, recorder) } else { chat::read(root, source, recorder) }
    }

    fn project_digests(&self, directory: &str) -> Vec<String> {
        folder_names(directory)
    }

    fn store_variables(&self, environment: &Environment) -> Vec<(&'static str, OsString)> {
        paths::in_variables(environment, &[FOLDER_VARIABLE, DATA_VARIABLE])
    }

    fn resumer(&self) -> Option<&dyn Resume> {
        Some(self)
    }

    fn handoff(&self) -> Option<HandoffMode<'_>> {
        Some(HandoffMode::Brief(self))
    }

    fn archiving(&self) -> Option<&dyn Archiving> {
        Some(self)
    }
}

impl Resume for Cursor {
    fn resume(&self, session: &ResumeRequest) -> Result<Launch> {
        ensure!(
            !is_editor(session.root),
            "Cursor CLI cannot reopen a chat of the Cursor editor; open it in the editor"
        );
        ensure!(paths::without_copy_suffix(session.native_id) == session.native_id, paths::MISNAMED);
        let launch = Launch::new(&["--resume", session.native_id]).tied_to_directory(session);
        let is_own = self.folders(session.environment).iter().any(|folder| folder == session.root);
        Ok(if is_own { launch } else { launch.in_folder(FOLDER_VARIABLE, session.root, &folder(session.environment)) })
    }
}

impl BriefHandoff for Cursor {
    fn context_window(&self) -> usize {
        64_000
    }

    fn open_with(&self, _: &Environment, prompt: &str, _: &Path) -> Result<Launch> {
        Ok(Launch::new(&[prompt]))
    }
}

impl Archiving for Cursor {
    fn session_files(&self, root: &Path, source: &Source) -> Option<SessionFiles> {
        if is_editor(root) {
            return SessionFiles::in_database(root, editor::TABLES);
        }
        let folders = source.files.iter().filter_map(|file| file.strip_suffix(DATABASE));
        let metas = folders.map(|folder| format!("{folder}{META}"));
        // A chat is reopened from its database, and our copy of that lacks its key.
        Some(SessionFiles {
            incomplete: true,
            ..SessionFiles::of(source).with_databases(source, chat::TABLES).with(metas)
        })
    }
}

/// Groups the files of a store into one source for each chat id. A sub-agent's key is its parent's id and its own.
fn discover(root: &Path, scan: &mut Scan) {
    let mut sources = BTreeMap::<String, Source>::new();
    let mut add = |key: String, file: String, stamp: Stamp| {
        let source = sources.entry(key.clone()).or_insert_with(|| Source { key, ..Source::default() });
        source.files.push(file);
        source.stamp.merge(stamp);
    };
    for project in scan.list(&root.join(CHATS)) {
        for chat in scan.list(&project.path()) {
            if let Some(mut stamp) = sqlite::stamp(&chat.path().join(DATABASE)) {
                stamp.add_path(&chat.path().join(META));
                add(chat.name.clone(), format!("{CHATS}/{}/{}/{DATABASE}", project.name, chat.name), stamp);
            }
        }
    }
    for project in scan.list(&root.join(PROJECTS)) {
        scan.walk(root, &format!("{PROJECTS}/{}/{TRANSCRIPTS}", project.name), &mut |scan, folder, found| {
            if (found.name.ends_with(".jsonl") || found.name.ends_with(".txt"))
                && let Some(file) = scan.file(found)
            {
                let id = paths::stem(&found.name);
                let parent = folder.strip_suffix("/subagents").and_then(|folder| folder.rsplit('/').next());
                let key = parent.map_or(id.to_owned(), |parent| format!("{parent}/{id}"));
                add(key, format!("{folder}/{}", found.name), Stamp::of(&file));
            }
        });
    }
    scan.sources.extend(sources.into_values());
}
