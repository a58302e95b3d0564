//! What an adapter may offer besides reading. [`Agent`](crate::agents::Agent) has a method that returns each of these.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::agents::{
    ImportRequest, ImportedSession, Launch, NotResumable, Preparation, ReimportRequest, ResumeRequest, Retention,
    SessionFiles, Setting, Source,
};
use crate::platform::environment::Environment;

/// The agent can reopen a session of its own.
pub trait Resume {
    /// Says how to reopen the session, and changes nothing. An error says why the session cannot be reopened.
    fn resume(&self, session: &ResumeRequest) -> Result<Launch>;

    /// Turns the launch that reopens a session into one that forks it, if the agent can fork by itself.
    fn fork(&self, _reopening: &Launch) -> Option<Launch> {
        None
    }

    /// Returns the model and the permission mode that a session last ran with, as far as its files tell.
    fn last_settings(&self, _root: &Path, _source: &Source) -> Vec<Setting> {
        Vec::new()
    }

    /// Whether `--model` takes the names that the agent's sessions record.
    fn takes_recorded_model(&self) -> bool {
        false
    }

    /// Returns groups of flags that set the same thing, so that only one of a group is passed.
    fn rival_flags(&self) -> &[&[&str]] {
        &[&["--model", "-m"], &["--approval-mode", "--yolo", "-y"]]
    }
}

/// The two ways in which an agent can be given another agent's conversation.
#[derive(Clone, Copy)]
pub enum HandoffMode<'a> {
    /// The conversation is written as a session of the agent's own.
    Session(&'a dyn SessionHandoff),
    /// The conversation is written to a file, which the agent's first prompt points to.
    Brief(&'a dyn BriefHandoff),
}

impl HandoffMode<'_> {
    /// How many tokens the agent's model can take in.
    pub fn context_window(self) -> usize {
        match self {
            Self::Session(agent) => agent.context_window(),
            Self::Brief(agent) => agent.context_window(),
        }
    }
}

/// We can write sessions in the agent's format.
pub trait SessionHandoff {
    /// How many tokens its model can take in.
    fn context_window(&self) -> usize;

    /// Returns the files of a new session that holds the conversation, and how to open it. It writes nothing.
    fn import(&self, request: &ImportRequest) -> Result<ImportedSession>;

    /// Returns the environment in which the agent uses the store at `root` and its login, if a variable selects both.
    fn in_store(&self, _environment: &Environment, _root: &Path) -> Option<Environment> {
        None
    }
}

/// The agent can be started with a first prompt.
pub trait BriefHandoff {
    /// How many tokens its model can take in.
    fn context_window(&self) -> usize;

    /// Says how to start a new session whose first prompt points to the file `brief`.
    fn open_with(&self, environment: &Environment, prompt: &str, brief: &Path) -> Result<Launch>;
}

/// The agent's sessions can be copied to the archive, and put back after the agent has deleted them.
pub trait Archiving {
    /// Returns the files of a source that the archive should copy, or `None` to leave the source out.
    fn session_files(&self, root: &Path, source: &Source) -> Option<SessionFiles>;

    /// Returns when the agent deletes the sessions of a store by itself, if it does.
    fn retention(&self, _root: &Path) -> Option<Retention> {
        None
    }

    /// Prepares an archived file, which lies below `unpacked`, for its return to the store at `root`, and says where it
    /// goes. Every file gets a fresh modification time anyway.
    fn prepare_restore(&self, _unpacked: &Path, root: &Path, file: &str) -> Result<PathBuf> {
        Ok(root.join(file))
    }

    /// For a store that is one database, says which run of the agent's program takes a deleted session back. `copy` is
    /// the database that the archive made from [`SessionFiles::databases`]. We never write to an agent's database.
    fn reimport(&self, _copy: &Path, _source: &Source) -> Result<Preparation> {
        bail!(NotResumable("the agent has no command that puts a session back into its database"))
    }

    /// Returns the runs that take a session and its sub-agents back, in order. Implement this instead of
    /// [`reimport`](Self::reimport) if their order matters, or if they depend on the installed release.
    fn reimport_all(&self, request: &ReimportRequest) -> Result<Vec<Preparation>> {
        request.copies.iter().map(|copy| self.reimport(&copy.path, &copy.source)).collect()
    }
}

/// The files to install, each as its path and its text.
pub type PluginFiles = Vec<(PathBuf, String)>;

/// The agent can load a plugin or skills, through which it runs everywhere.
pub trait Integration {
    /// Returns the files that `setup` installs. `program` is the path of our executable.
    fn plugin_files(&self, environment: &Environment, program: &str) -> PluginFiles;

    /// Returns those files for a store that this environment does not name, if the agent loads its plugins from its
    /// store.
    fn plugin_files_in(&self, _root: &Path, _program: &str) -> PluginFiles {
        Vec::new()
    }

    /// Whether the plugin runs `everywhere --hook`.
    fn sends_hooks(&self) -> bool {
        false
    }

    /// Returns the environment variable that tells the agent's commands which session they run in.
    fn session_variable(&self) -> Option<&'static str> {
        None
    }

    /// Returns the JSON files in which the old Everywhere plugin registered itself.
    fn old_plugin_files(&self, _environment: &Environment) -> Vec<PathBuf> {
        Vec::new()
    }
}
