//! Tabnine CLI: a closed fork of Gemini CLI, with the same files in another folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::agents::support::{paths, program};
use crate::agents::{
    Agent, Archiving, BriefHandoff, HandoffMode, Launch, Profile, Resume, ResumeRequest, Scan, SessionFiles, Source,
    gemini,
};
use crate::model::session::{Recorder, ToolKind};
use crate::platform::environment::Environment;

pub struct Tabnine;

const FOLDER: &str = ".tabnine/agent";

const PROFILE: Profile = Profile {
    name: "tabnine",
    product: "Tabnine CLI",
    program: "tabnine",
    install: "the installer on your Tabnine server",
    color: (147, 61),
    // Its other tools have Gemini CLI's names.
    tools: &[(ToolKind::Spawn, &["codebase_investigator"])],
};

/// Returns the output of `--help`. The flags are Gemini CLI's, and Tabnine does not document them, so only its help
/// says which it has. The one documented flag tells that help from any other output.
fn help(environment: &Environment) -> Option<String> {
    program::answer(&environment.program(PROFILE.program)?, "--help").filter(|help| help.contains("--prompt"))
}

fn launch_with_advice(advice: String) -> Launch {
    Launch { advice: Some(advice), ..Launch::default() }
}

impl Agent for Tabnine {
    fn profile(&self) -> &Profile {
        &PROFILE
    }

    fn folders(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![gemini::home(environment).join(FOLDER)]
    }

    fn discover(&self, root: &Path, scan: &mut Scan) {
        gemini::discover(root, scan);
    }

    fn watched(&self, root: &Path) -> Vec<(PathBuf, bool)> {
        gemini::Gemini.watched(root)
    }

    fn read(&self, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        gemini::read(&PROFILE, root, &source.key, recorder)
    }

    fn store_variables(&self, environment: &Environment) -> Vec<(&'static str, OsString)> {
        paths::in_variables(environment, &[gemini::HOME_VARIABLE])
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

impl Resume for Tabnine {
    fn resume(&self, session: &ResumeRequest) -> Result<Launch> {
        let launch = match help(session.environment) {
            Some(help) if !help.contains("--resume") => launch_with_advice(
                "This Tabnine CLI has no --resume. Type /resume in it, and choose the session.".to_owned(),
            ),
            _ => Launch::new(&["--resume", session.native_id]),
        };
        let usual = gemini::home(session.environment);
        let owner = session.root.ancestors().nth(2).filter(|_| session.root.ends_with(FOLDER));
        Ok(launch.tied_to_directory(session).in_folder(gemini::HOME_VARIABLE, owner.unwrap_or(&usual), &usual))
    }
}

impl BriefHandoff for Tabnine {
    fn context_window(&self) -> usize {
        64_000
    }

    fn open_with(&self, environment: &Environment, prompt: &str, brief: &Path) -> Result<Launch> {
        // Gemini CLI's tools read nothing outside the directories that it is given.
        let folder = brief.parent().unwrap_or(brief).to_string_lossy();
        Ok(match help(environment) {
            Some(help) if !help.contains("--prompt-interactive") && !help.contains("-i,") => {
                launch_with_advice(format!("This Tabnine CLI takes no first prompt. Paste this one: {prompt}"))
            }
            Some(help) if help.contains("--include-directories") => {
                Launch::new(&["--include-directories", &folder, "-i", prompt])
            }
            _ => Launch::new(&["-i", prompt]),
        })
    }
}

impl Archiving for Tabnine {
    fn session_files(&self, root: &Path, source: &Source) -> Option<SessionFiles> {
        Some(gemini::session_files(root, source))
    }

    fn prepare_restore(&self, unpacked: &Path, root: &Path, file: &str) -> Result<PathBuf> {
        gemini::prepare_restore(unpacked, root, file)
    }
}
