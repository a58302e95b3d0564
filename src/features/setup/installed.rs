//! The manifest of what `setup` added, in `setup.json`. Automatic capture is on for as long as that file exists.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::features::history::History;
use crate::model::config::Config;
use crate::model::session::Time;
use crate::platform::environment::Environment;
use crate::platform::files;
use crate::platform::limits;
use crate::storage::archive::BackupReport;
use crate::storage::format_version;

const FORMAT_VERSION: u32 = 1;

/// A file that `setup` is going to write.
#[derive(Clone)]
pub(super) struct PlannedFile {
    /// The name of the agent that the file is for, or [`TIMER`](super::TIMER).
    pub owner: &'static str,
    pub path: PathBuf,
    pub content: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct Installed {
    format_version: u32,
    /// When `setup` first ran. Only later activity may cost a model call.
    pub since: Time,
    /// The path of the program that the hooks and the timer run.
    pub(crate) program: PathBuf,
    /// Whether the memory repo had a remote at the last `setup`.
    pub(crate) has_remote: bool,
    #[serde(default)]
    pub(super) share_conversations: bool,
    pub(super) agents: BTreeSet<String>,
    pub(crate) files: BTreeMap<PathBuf, WrittenFile>,
    /// The folders that `setup` had to create.
    folders: BTreeSet<PathBuf>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct WrittenFile {
    pub owner: String,
    /// A digest of each content that we have written to the file. With any other content, the file belongs to the user.
    digests: BTreeSet<String>,
}

fn digest(content: &[u8]) -> String {
    hex::encode(&Sha256::digest(content)[..8])
}

impl Installed {
    pub(super) fn new() -> Self {
        Self {
            format_version: FORMAT_VERSION,
            since: Time::now(),
            program: PathBuf::new(),
            has_remote: false,
            share_conversations: false,
            agents: BTreeSet::new(),
            files: BTreeMap::new(),
            folders: BTreeSet::new(),
        }
    }

    fn path(environment: &Environment) -> PathBuf {
        environment.data_folder().join("setup.json")
    }

    pub fn exists(environment: &Environment) -> bool {
        Self::path(environment).exists()
    }

    pub fn load(environment: &Environment) -> Result<Option<Self>> {
        let path = Self::path(environment);
        if !path.exists() {
            return Ok(None);
        }
        Self::read(&path).map(Some).with_context(|| format!("cannot read {}", path.display()))
    }

    fn read(path: &Path) -> Result<Self> {
        let bytes = limits::read(path, limits::SETTINGS)?;
        ensure!(format_version::newer_than(FORMAT_VERSION, &bytes).is_none(), "it was written by a later release");
        Ok(serde_json::from_slice(&bytes)?)
    }

    fn store(&self, environment: &Environment) -> Result<()> {
        files::replace(&Self::path(environment), &serde_json::to_vec_pretty(self)?)
    }

    /// Moves `since` to the present if the clock was set back. Otherwise every new session would seem to predate
    /// `setup`.
    pub fn follow_clock(&mut self, environment: &Environment) -> Result<()> {
        if self.since <= Time::now() {
            return Ok(());
        }
        self.since = Time::now();
        self.store(environment)
    }

    pub fn captures(&self, agent: &str) -> bool {
        self.agents.contains(agent)
    }

    pub fn archives(&self, agent: &str, config: &Config) -> bool {
        config.archive && self.captures(agent)
    }

    /// Brings the archive up to date, if it is on.
    pub fn archive(&self, history: &History) -> Result<BackupReport> {
        if history.config.archive { history.back_up(|agent| self.captures(agent)) } else { Ok(BackupReport::default()) }
    }

    /// Returns whether records include their conversations. The config file overrides the answer that was given to
    /// `setup`.
    pub fn shares(installed: Option<&Self>, config: &Config) -> bool {
        config.share_conversations.unwrap_or(installed.is_some_and(|installed| installed.share_conversations))
    }

    /// Returns whether uninstalling these agents leaves none. An empty list stands for all agents.
    pub fn is_emptied_by(&self, only: &[String]) -> bool {
        only.is_empty() || self.agents.iter().all(|agent| only.contains(agent))
    }

    /// Returns the files to remove when these agents are uninstalled.
    pub fn paths(&self, only: &[String]) -> Vec<PathBuf> {
        let chosen = self.files.iter().filter(|(_, file)| self.is_emptied_by(only) || only.contains(&file.owner));
        chosen.map(|(path, _)| path.clone()).collect()
    }

    /// Returns whether the path is a link, or a file whose content we did not write.
    fn is_user_owned(&self, path: &Path) -> bool {
        let is_ours = |content: Vec<u8>| self.files.get(path).is_some_and(|it| it.digests.contains(&digest(&content)));
        path.is_symlink() || (path.exists() && !limits::read(path, limits::DOCUMENT).is_ok_and(is_ours))
    }

    /// Writes the files, except those that belong to the user, whose paths it returns. The manifest is written first,
    /// so that a kill leaves no file unlisted.
    pub(super) fn write(&mut self, environment: &Environment, wanted: &[PlannedFile]) -> Result<Vec<PathBuf>> {
        let (user_owned, wanted): (Vec<&PlannedFile>, Vec<&PlannedFile>) =
            wanted.iter().partition(|file| self.is_user_owned(&file.path));
        for PlannedFile { owner, path, content } in &wanted {
            self.folders.extend(path.ancestors().skip(1).take_while(|folder| !folder.exists()).map(Path::to_owned));
            let written = self.files.entry(path.clone()).or_default();
            written.owner = (*owner).to_owned();
            written.digests.insert(digest(content));
        }
        self.store(environment)?;
        for file in &wanted {
            files::replace(&file.path, &file.content)?;
        }
        Ok(user_owned.into_iter().map(|file| file.path.clone()).collect())
    }

    /// Removes these agents' files, except those that belong to the user, whose paths it returns.
    pub(super) fn remove(&mut self, environment: &Environment, only: &[String]) -> Result<Vec<PathBuf>> {
        let (user_owned, ours): (Vec<_>, Vec<_>) =
            self.paths(only).into_iter().partition(|path| self.is_user_owned(path));
        for path in ours.iter().filter(|path| path.exists()) {
            fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        // A folder that is not empty stays.
        for folder in self.folders.iter().rev() {
            let _ = fs::remove_dir(folder);
        }
        if self.is_emptied_by(only) {
            fs::remove_file(Self::path(environment))?;
        } else {
            self.files.retain(|_, file| !only.contains(&file.owner));
            self.agents.retain(|agent| !only.contains(agent));
            self.folders.retain(|folder| folder.exists());
            self.store(environment)?;
        }
        Ok(user_owned)
    }
}
