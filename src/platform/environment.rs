//! The home folder, the variables and the working directory, read once and passed in wherever they matter.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

#[derive(Debug, Clone)]
pub struct Environment {
    pub home: PathBuf,
    pub cwd: PathBuf,
    variables: HashMap<OsString, OsString>,
}

impl Environment {
    pub fn of_process() -> Result<Self> {
        let home = std::env::home_dir().filter(|home| home.is_absolute());
        let home = home.context("cannot tell where the home folder is: set HOME to an absolute path")?;
        // A removed worktree leaves the shell in a directory that is gone.
        let cwd = std::env::current_dir().unwrap_or_else(|_| home.clone());
        Ok(Self { home, cwd, variables: std::env::vars_os().collect() })
    }

    /// An environment with no variables, working in `home`.
    pub fn at(home: impl Into<PathBuf>) -> Self {
        let home = home.into();
        Self { cwd: home.clone(), home, variables: HashMap::new() }
    }

    pub fn with(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// An empty variable counts as unset.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    /// The path that a variable names.
    pub fn path_in(&self, name: &str) -> Option<PathBuf> {
        self.variable(name).map(|path| self.resolve(path))
    }

    /// Makes a path absolute, and expands a leading `~`.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let joined = path.strip_prefix("~").map_or_else(|_| self.cwd.join(path), |rest| self.home.join(rest));
        joined.components().collect()
    }

    /// A path for people to read, with `~` for the home folder.
    pub fn abbreviate(&self, path: impl AsRef<Path>) -> String {
        let path = path.as_ref();
        match path.strip_prefix(&self.home) {
            Ok(rest) if rest.as_os_str().is_empty() => "~".to_owned(),
            Ok(rest) => format!("~/{}", rest.display()),
            Err(_) => path.display().to_string(),
        }
    }

    /// Where `PATH` finds a program.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        which::which_in(name, self.variable("PATH"), &self.cwd).ok()
    }

    pub fn data_home(&self) -> PathBuf {
        self.xdg("XDG_DATA_HOME", ".local/share")
    }

    pub fn data_folder(&self) -> PathBuf {
        self.data_home().join("everywhere")
    }

    pub fn state_folder(&self) -> PathBuf {
        self.xdg("XDG_STATE_HOME", ".local/state").join("everywhere")
    }

    pub fn cache_folder(&self) -> PathBuf {
        self.xdg("XDG_CACHE_HOME", ".cache").join("everywhere")
    }

    pub fn config_home(&self) -> PathBuf {
        self.xdg("XDG_CONFIG_HOME", ".config")
    }

    pub fn config_file(&self) -> PathBuf {
        self.config_home().join("everywhere/config.toml")
    }

    /// The XDG specification says to ignore a relative path.
    fn xdg(&self, name: &str, default: &str) -> PathBuf {
        let named = self.variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
        named.unwrap_or_else(|| self.home.join(default))
    }
}
