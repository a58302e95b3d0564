//! The list of what `setup` added. That it exists is what turns capturing on.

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

const FORMAT_VERSION: u32 = 1;

#[derive(Clone)]
pub(super) struct File {
    pub owner: &'static str,
    pub path: PathBuf,
    pub content: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct Installed {
    format_version: u32,
    /// Only later activity may cost a model call.
    pub since: Time,
    /// What the hooks and the timer run.
    pub(crate) program: PathBuf,
    /// Whether the memory repo had one.
    pub(crate) has_remote: bool,
    #[serde(default)]
    pub(super) share_conversations: bool,
    pub(super) agents: BTreeSet<String>,
    pub(crate) files: BTreeMap<PathBuf, Written>,
    /// Those that did not exist.
    folders: BTreeSet<PathBuf>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Written {
    pub owner: String,
    /// Of each content that we gave it. With any other, it is the user's.
    digests: BTreeSet<String>,
}

fn digest(content: &[u8]) -> String {
    hex::encode(&Sha256::digest(content)[..8])
}

impl Installed {
    pub(super) fn new() -> Self {
        let (program, has_remote, share_conversations, agents, files, folders) = Default::default();
        Self {
            format_version: FORMAT_VERSION,
            since: Time::now(),
            program,
            has_remote,
            share_conversations,
            agents,
            files,
            folders,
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
        let read = || {
            let installed: Self = serde_json::from_slice(&limits::read(&path, limits::SETTINGS)?)?;
            ensure!(installed.format_version <= FORMAT_VERSION, "it was written by a later release");
            Ok(installed)
        };
        path.exists().then(read).transpose().with_context(|| format!("cannot read {}", path.display()))
    }

    fn store(&self, environment: &Environment) -> Result<()> {
        files::replace(&Self::path(environment), &serde_json::to_vec_pretty(self)?)
    }

    /// After the clock was set back, every new session would pass for one from before the setup.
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

    /// Whether conversations go with their records. The config file beats what `setup` was told.
    pub fn shares(installed: Option<&Self>, config: &Config) -> bool {
        config.share_conversations.unwrap_or(installed.is_some_and(|installed| installed.share_conversations))
    }

    /// Whether nothing is left without these agents. None stands for all.
    pub fn ends_with(&self, only: &[String]) -> bool {
        only.is_empty() || self.agents.iter().all(|agent| only.contains(agent))
    }

    /// The files that go with these agents.
    pub fn paths(&self, only: &[String]) -> Vec<PathBuf> {
        let chosen = self.files.iter().filter(|(_, file)| self.ends_with(only) || only.contains(&file.owner));
        chosen.map(|(path, _)| path.clone()).collect()
    }

    fn is_users(&self, path: &Path) -> bool {
        let is_ours = |content: Vec<u8>| self.files.get(path).is_some_and(|it| it.digests.contains(&digest(&content)));
        path.is_symlink() || (path.exists() && !limits::read(path, limits::DOCUMENT).is_ok_and(is_ours))
    }

    /// Lists the files before it writes them, so that a kill leaves none unlisted. Returns those that it may not write.
    pub(super) fn write(&mut self, environment: &Environment, wanted: &[File]) -> Result<Vec<PathBuf>> {
        let (kept, wanted): (Vec<&File>, Vec<&File>) = wanted.iter().partition(|file| self.is_users(&file.path));
        for File { owner, path, content } in &wanted {
            self.folders.extend(path.ancestors().skip(1).take_while(|folder| !folder.exists()).map(Path::to_owned));
            let written = self.files.entry(path.clone()).or_default();
            written.owner = (*owner).to_owned();
            written.digests.insert(digest(content));
        }
        self.store(environment)?;
        wanted.iter().try_for_each(|file| files::replace(&file.path, &file.content))?;
        Ok(kept.into_iter().map(|file| file.path.clone()).collect())
    }

    pub(super) fn remove(&mut self, environment: &Environment, only: &[String]) -> Result<Vec<PathBuf>> {
        let (kept, ours): (Vec<_>, Vec<_>) = self.paths(only).into_iter().partition(|path| self.is_users(path));
        for path in ours.iter().filter(|path| path.exists()) {
            fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        self.folders.iter().rev().for_each(|folder| _ = fs::remove_dir(folder));
        if self.ends_with(only) {
            fs::remove_file(Self::path(environment))?;
        } else {
            self.files.retain(|_, file| !only.contains(&file.owner));
            self.agents.retain(|agent| !only.contains(agent));
            self.folders.retain(|folder| folder.exists());
            self.store(environment)?;
        }
        Ok(kept)
    }
}
