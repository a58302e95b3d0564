//! Google Antigravity, CLI and editor. A conversation may have a transcript, a database, an encrypted file and lines
//! in a history of prompts. Its folders lie among Google's credentials, so nothing else is looked at.
//!
//! `transcript`, `database` and `history` each read one of these, and `read` combines what they give.

mod database;
mod history;
mod read;
mod transcript;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::agents::support::{paths, sqlite};
use crate::agents::{
    Agent, Archiving, BriefHandoff, HandoffMode, Launch, Profile, Resume, ResumeRequest, Scan, SessionFiles, Source,
    Stamp,
};
use crate::model::session::{Recorder, ToolKind};
use crate::platform::environment::Environment;

pub struct Antigravity;

const CLI_FOLDER: &str = ".gemini/antigravity-cli";
const EDITOR_FOLDERS: [&str; 2] = [".gemini/antigravity", ".gemini/antigravity-ide"];
const BRAIN: &str = "brain";
const CONVERSATIONS: &str = "conversations";
/// The full transcript is preferred, since the other has its long fields cut.
const TRANSCRIPTS: [&str; 2] = ["transcript_full.jsonl", "transcript.jsonl"];

const PROFILE: Profile = Profile {
    name: "antigravity",
    product: "Antigravity",
    program: "agy",
    install: "the download from antigravity.google",
    color: (150, 64),
    tools: &[
        (ToolKind::Shell, &["run_command"]),
        (ToolKind::Read, &["view_file"]),
        (ToolKind::Edit, &["replace_file_content", "multi_replace_file_content"]),
        (ToolKind::Write, &["write_to_file"]),
        (ToolKind::Search, &["grep_search", "list_dir", "find_by_name"]),
        (ToolKind::WebSearch, &["search_web"]),
        (ToolKind::WebFetch, &["read_url_content"]),
        (ToolKind::Spawn, &["invoke_subagent"]),
        (ToolKind::Ask, &["ask_question"]),
    ],
};

impl Agent for Antigravity {
    fn profile(&self) -> &Profile {
        &PROFILE
    }

    fn folders(&self, environment: &Environment) -> Vec<PathBuf> {
        [CLI_FOLDER].iter().chain(&EDITOR_FOLDERS).map(|folder| environment.home.join(folder)).collect()
    }

    /// This spares an unchanged store the reading of its history.
    fn stamp(&self, root: &Path) -> Option<u64> {
        let mut scan = Scan::default();
        let mut whole = Stamp::default();
        for source in files_by_id(root, &mut scan).values() {
            whole.add((&source.key, source.stamp.fingerprint));
        }
        for file in history::FILES {
            whole.add_path(&root.join(file));
        }
        scan.failures.is_empty().then_some(whole.fingerprint)
    }

    fn discover(&self, root: &Path, scan: &mut Scan) {
        let mut sources = files_by_id(root, scan);
        if !sources.is_empty() {
            history::distribute(root, &mut sources);
        }
        scan.sources.extend(sources.into_values());
    }

    fn watched(&self, root: &Path) -> Vec<(PathBuf, bool)> {
        vec![(root.join(BRAIN), true), (root.join(CONVERSATIONS), false)]
    }

    fn read(&self, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        read::read(root, source, recorder)
    }

    fn notes(&self, root: &Path) -> Vec<String> {
        let is_encrypted_only = |source: &&Source| {
            let has = |ending| source.files.iter().any(|file| file.ends_with(ending));
            has(".pb") && !has(".jsonl") && !has(".db")
        };
        let count = files_by_id(root, &mut Scan::default()).values().filter(is_encrypted_only).count();
        if count == 0 {
            return Vec::new();
        }
        let note = format!(
            "encrypted conversations in {}, of which only the prompt history and the notes can be read: {count}",
            root.display()
        );
        vec![note]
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

impl Resume for Antigravity {
    fn resume(&self, session: &ResumeRequest) -> Result<Launch> {
        let in_editor = EDITOR_FOLDERS.iter().any(|folder| session.root.ends_with(folder));
        ensure!(!in_editor, "no command reopens a conversation of the Antigravity editor; open it in the editor");
        let own = session.environment.home.join(CLI_FOLDER);
        ensure!(session.root == own, "`agy` finds only the conversations in {}", own.display());
        Ok(Launch::new(&["--conversation", session.native_id]))
    }
}

impl BriefHandoff for Antigravity {
    fn context_window(&self) -> usize {
        64_000
    }

    fn open_with(&self, _: &Environment, prompt: &str, _: &Path) -> Result<Launch> {
        Ok(Launch::new(&["-i", prompt]))
    }
}

impl Archiving for Antigravity {
    fn session_files(&self, _: &Path, source: &Source) -> Option<SessionFiles> {
        Some(SessionFiles::of(source).with_databases(source, database::TABLES))
    }
}

/// Groups the files of a store into one source for each conversation id.
fn files_by_id(root: &Path, scan: &mut Scan) -> BTreeMap<String, Source> {
    let mut sources = BTreeMap::<String, Source>::new();
    let mut add = |id: &str, file: String, stamp: Option<Stamp>| {
        let Some(stamp) = stamp else { return };
        let source = sources.entry(id.to_owned()).or_insert_with(|| Source { key: id.to_owned(), ..Source::default() });
        source.files.push(file);
        source.stamp.merge(stamp);
    };
    for conversation in scan.list(&root.join(BRAIN)) {
        let id = &conversation.name;
        let folder = format!("{BRAIN}/{}", conversation.name);
        let transcripts = TRANSCRIPTS.map(|name| format!("{folder}/.system_generated/logs/{name}"));
        let notes = scan.list(&conversation.path()).into_iter().filter(|found| found.name.ends_with(".md"));
        for file in transcripts.into_iter().chain(notes.map(|note| format!("{folder}/{}", note.name))) {
            let stamp = scan.stamp(&root.join(&file));
            add(id, file, stamp);
        }
    }
    for found in scan.list(&root.join(CONVERSATIONS)) {
        let stamp = match found.name.rsplit_once('.') {
            Some((_, "db")) => sqlite::stamp(&found.path()),
            Some((_, "pb")) => scan.stamp(&found.path()),
            _ => None,
        };
        add(paths::stem(&found.name), format!("{CONVERSATIONS}/{}", found.name), stamp);
    }
    sources
}
