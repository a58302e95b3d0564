//! The home folder, the variables and the working directory, read once and passed in wherever they matter.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The home folder, working directory and environment variables that decide where sessions and settings are found.
#[derive(Debug, Clone)]
pub struct Environment {
    /// The user's home folder.
    pub home: PathBuf,
    /// The working directory, against which relative paths are resolved.
    pub cwd: PathBuf,
    variables: HashMap<OsString, OsString>,
}

impl Environment {
    /// Reads the environment of this process. Fails if the home folder is unknown or is not an absolute path.
    pub fn of_process() -> Result<Self> {
        let home = std::env::home_dir().filter(|home| home.is_absolute());
        let home = home.context("cannot tell where the home folder is: set HOME to an absolute path")?;
        // A removed worktree leaves the shell in a directory that is gone.
        let cwd = std::env::current_dir().unwrap_or_else(|_| home.clone());
        Ok(Self { home, cwd, variables: std::env::vars_os().collect() })
    }

    /// Creates an environment with no variables, whose home folder and working directory are both `home`.
    pub fn at(home: impl Into<PathBuf>) -> Self {
        let home = home.into();
        Self { cwd: home.clone(), home, variables: HashMap::new() }
    }

    /// Sets a variable in this value only. The process's own environment does not change.
    pub fn with(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// Returns a variable's value. An empty variable counts as unset.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    /// Returns the [resolved](Self::resolve) path that a variable holds.
    pub fn path_in(&self, name: &str) -> Option<PathBuf> {
        self.variable(name).map(|path| self.resolve(path))
    }

    /// Makes a path absolute, and expands a leading `~`.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let joined = path.strip_prefix("~").map_or_else(|_| self.cwd.join(path), |rest| self.home.join(rest));
        joined.components().collect()
    }

    /// Formats a path for display, with `~` for the home folder.
    pub(crate) fn abbreviate(&self, path: impl AsRef<Path>) -> String {
        let path = path.as_ref();
        match path.strip_prefix(&self.home) {
            Ok(rest) if rest.as_os_str().is_empty() => "~".to_owned(),
            Ok(rest) => format!("~/{}", rest.display()),
            Err(_) => path.display().to_string(),
        }
    }

    /// Looks for a program on this environment's `PATH`.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        which::which_in(name, self.variable("PATH"), &self.cwd).ok()
    }

    /// Returns `$XDG_DATA_HOME`, or else `~/.local/share`.
    pub fn data_home(&self) -> PathBuf {
        self.xdg("XDG_DATA_HOME", ".local/share")
    }

    /// Returns our folder for data that cannot be rebuilt, such as the archive.
    pub(crate) fn data_folder(&self) -> PathBuf {
        self.data_home().join("everywhere")
    }

    /// Returns our folder for the capture queue, state and log.
    pub(crate) fn state_folder(&self) -> PathBuf {
        self.xdg("XDG_STATE_HOME", ".local/state").join("everywhere")
    }

    /// Returns our folder for the index and whatever else can be rebuilt.
    pub(crate) fn cache_folder(&self) -> PathBuf {
        self.xdg("XDG_CACHE_HOME", ".cache").join("everywhere")
    }

    /// Returns `$XDG_CONFIG_HOME`, or else `~/.config`.
    pub fn config_home(&self) -> PathBuf {
        self.xdg("XDG_CONFIG_HOME", ".config")
    }

    /// Returns the path of our config file.
    pub(crate) fn config_file(&self) -> PathBuf {
        self.config_home().join("everywhere/config.toml")
    }

    /// The XDG specification says to ignore a relative path.
    fn xdg(&self, name: &str, default: &str) -> PathBuf {
        let named = self.variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
        named.unwrap_or_else(|| self.home.join(default))
    }
}
