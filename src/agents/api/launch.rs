//! The request to reopen a session, and the description of a run of an agent's program.

use std::ffi::OsString;
use std::path::Path;

use crate::agents::{Agent, Source};
use crate::platform::environment::Environment;

/// The error for a session that its own agent cannot reopen, but can still take as a hand-off.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotResumable(
    /// The reason, which is shown to the user.
    pub &'static str,
);

/// A session that is to be reopened.
pub struct ResumeRequest<'a> {
    /// The user's folders and variables.
    pub environment: &'a Environment,
    /// The root of the store that holds the session.
    pub root: &'a Path,
    /// The session's source in that store.
    pub source: &'a Source,
    /// The id by which the agent knows the session.
    pub native_id: &'a str,
    /// The directory in which the agent will be started.
    pub directory: &'a Path,
    /// Whether `directory` differs from the one in which the session began.
    pub moved: bool,
}

/// How to run an agent's program.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Launch {
    /// The command-line arguments, without the program's name.
    pub arguments: Vec<String>,
    /// Environment variables to set, which point the agent at a store that it would not use by itself.
    pub variables: Vec<(&'static str, OsString)>,
    /// Environment variables to remove, because they would point the agent at another store or account.
    pub unset: Vec<&'static str>,
    /// A run of the same program that has to succeed first.
    pub preparation: Option<Preparation>,
    /// A line for its standard input, short enough for a pipe to hold.
    pub input: Option<String>,
    /// What the user has to do once it has started.
    pub advice: Option<String>,
}

/// A run of the agent's program that makes a session ready to open, such as an import.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Preparation {
    /// The command-line arguments, without the program's name.
    pub arguments: Vec<String>,
    /// The content of a private, temporary file whose path is the last argument.
    pub file: Option<Vec<u8>>,
    /// The arguments of a run that cleans up if it fails, if one is needed.
    pub undo: Vec<String>,
}

impl Launch {
    /// Makes a launch with these arguments and nothing else.
    pub fn new(arguments: &[&str]) -> Self {
        Self { arguments: arguments.iter().map(|&argument| argument.to_owned()).collect(), ..Self::default() }
    }

    /// Adds the variables that select the current store, so that the command also works in another shell.
    pub(crate) fn in_any_shell(mut self, agent: &dyn Agent, environment: &Environment) -> Self {
        let mut inherited = agent.store_variables(environment);
        inherited.retain(|(name, _)| !self.unset.contains(name) && self.variables.iter().all(|(set, _)| set != name));
        self.variables.extend(inherited);
        self
    }

    /// Adds a warning, for an agent that files its sessions by directory, if it is started in another.
    pub(crate) fn tied_to_directory(mut self, session: &ResumeRequest) -> Self {
        let warning = "Note: the agent finds this session only if this is the directory that it began in.";
        if session.moved && self.advice.is_none() {
            self.advice = Some(warning.to_owned());
        }
        self
    }

    /// Sets `variable` to `folder`, unless that is the `usual` folder, where the agent looks anyway.
    pub(crate) fn in_folder(mut self, variable: &'static str, folder: &Path, usual: &Path) -> Self {
        if folder != usual {
            self.variables.push((variable, folder.into()));
        }
        self
    }
}
