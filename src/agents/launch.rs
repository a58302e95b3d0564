//! What an adapter is told about a session that is to be reopened, and how it says to run its program.

use std::ffi::OsString;
use std::path::Path;

use super::{Agent, Source};
use crate::platform::environment::Environment;

/// Why an agent cannot reopen a session of its own that it could still be handed, like any other agent's.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotResumable(pub &'static str);

/// A session that is to be reopened.
pub struct ResumeRequest<'a> {
    pub environment: &'a Environment,
    pub root: &'a Path,
    pub source: &'a Source,
    pub native_id: &'a str,
    /// Where the agent will be started.
    pub directory: &'a Path,
    /// Whether that differs from where the session began.
    pub moved: bool,
}

/// How to run an agent's program.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Launch {
    pub arguments: Vec<String>,
    /// What points the agent at a store that it would not use by itself.
    pub variables: Vec<(&'static str, OsString)>,
    /// Variables of this process that would point the agent at another store or account.
    pub unset: Vec<&'static str>,
    /// A run of the same program that has to succeed first.
    pub preparation: Option<Preparation>,
    /// A line for its standard input, short enough for a pipe to hold.
    pub input: Option<String>,
    /// What the user has to do once it has started.
    pub advice: Option<String>,
}

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Preparation {
    pub arguments: Vec<String>,
    /// The content of a private, temporary file whose path is the last argument.
    pub file: Option<Vec<u8>>,
    /// The arguments of a run that cleans up if it fails, if one is needed.
    pub undo: Vec<String>,
}

impl Launch {
    pub(super) fn new(arguments: &[&str]) -> Self {
        Self { arguments: arguments.iter().map(|&argument| argument.to_owned()).collect(), ..Self::default() }
    }

    /// Spells out the store that the environment names, so that the command also works in another shell.
    pub fn in_any_shell(mut self, agent: &dyn Agent, environment: &Environment) -> Self {
        let mut inherited = agent.store_variables(environment);
        inherited.retain(|(name, _)| !self.unset.contains(name) && self.variables.iter().all(|(set, _)| set != name));
        self.variables.extend(inherited);
        self
    }

    /// Adds a warning, for an agent that files its sessions by directory, if it is started in another.
    pub(super) fn tied_to_directory(mut self, session: &ResumeRequest) -> Self {
        let warning = "Note: the agent finds this session only if this is the directory that it began in.";
        self.advice = self.advice.or_else(|| session.moved.then(|| warning.to_owned()));
        self
    }

    /// Sets `variable` to `folder`, unless that is where the agent looks already.
    pub(super) fn in_folder(mut self, variable: &'static str, folder: &Path, usual: &Path) -> Self {
        if folder != usual {
            self.variables.push((variable, folder.into()));
        }
        self
    }
}
