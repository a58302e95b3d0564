//! Amp keeps one JSON document per thread. Old threads are on disk, and current ones only on its server.
//!
//! `server` copies threads from there if the user has turned fetching on, and `read` reads both kinds.

mod read;
mod server;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::agents::{
    Agent, Archiving, BriefHandoff, Fetcher, HandoffMode, Launch, Profile, Resume, ResumeRequest, Scan, SessionFiles,
    Source,
};
use crate::model::session::{Recorder, ToolKind};
use crate::platform::environment::Environment;

pub struct Amp;

/// Amp's login lies beside this folder, so nothing else is looked at.
const THREADS: &str = "threads";

const PROFILE: Profile = Profile {
    name: "amp",
    product: "Amp",
    program: "amp",
    install: "`npm install -g @ampcode/cli`",
    color: (203, 160),
    tools: &[
        (ToolKind::Shell, &["Bash", "shell_command"]),
        (ToolKind::Read, &["Read", "look_at"]),
        (ToolKind::Edit, &["edit_file", "apply_patch", "undo_edit"]),
        (ToolKind::Write, &["create_file"]),
        (ToolKind::Search, &["Grep", "glob", "finder"]),
        (ToolKind::WebSearch, &["web_search"]),
        (ToolKind::WebFetch, &["read_web_page"]),
        (ToolKind::Todo, &["todo_write", "todo_read"]),
        (ToolKind::Spawn, &["Task", "oracle", "librarian"]),
        (ToolKind::Skill, &["skill"]),
    ],
};

impl Agent for Amp {
    fn profile(&self) -> &Profile {
        &PROFILE
    }

    fn folders(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.data_home().join("amp")]
    }

    fn discover(&self, root: &Path, scan: &mut Scan) {
        scan.add_files(root, THREADS, |name| name.starts_with("T-") && name.ends_with(".json"));
    }

    fn watched(&self, root: &Path) -> Vec<(PathBuf, bool)> {
        vec![(root.join(THREADS), false)]
    }

    fn read(&self, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        read::read(root, &source.key, recorder)
    }

    fn fetcher(&self) -> Option<Fetcher> {
        Some(server::fetch)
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

impl Resume for Amp {
    fn resume(&self, session: &ResumeRequest) -> Result<Launch> {
        Ok(Launch::new(&["threads", "continue", session.native_id]))
    }
}

impl BriefHandoff for Amp {
    fn context_window(&self) -> usize {
        64_000
    }

    /// Amp takes a first prompt only on its standard input.
    fn open_with(&self, _: &Environment, prompt: &str, _: &Path) -> Result<Launch> {
        Ok(Launch { input: Some(prompt.to_owned()), ..Launch::default() })
    }
}

impl Archiving for Amp {
    fn session_files(&self, _: &Path, source: &Source) -> Option<SessionFiles> {
        Some(SessionFiles::of(source))
    }
}
