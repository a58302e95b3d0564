//! Looking at a memory repo with the real `git`.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::home::Home;

pub fn try_git(folder: &Path, arguments: &[&str]) -> Output {
    let mut command = Command::new("git");
    command.args(["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]).args(arguments).current_dir(folder);
    command.env_clear().env("PATH", env!("PATH")).env("GIT_CONFIG_NOSYSTEM", "1").output().unwrap()
}

#[track_caller]
pub fn git(folder: &Path, arguments: &[&str]) -> String {
    let done = try_git(folder, arguments);
    assert!(done.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

impl Home {
    /// A machine that has git, and no git identity.
    pub fn with_git() -> Self {
        let home = Self::new();
        home.install("git", &format!("PATH='{}' exec git \"$@\"", env!("PATH")));
        home
    }

    pub fn repo(&self) -> PathBuf {
        self.path.join("agent-memory")
    }

    /// Saves a session, and returns its record's folder.
    #[track_caller]
    pub fn save(&self, id: &str) -> PathBuf {
        self.json(&["save", id])["path"].as_str().unwrap().into()
    }

    /// A bare repo in this home, and its URL.
    pub fn bare(&self) -> String {
        git(&self.path, &["init", "--quiet", "--bare", "--initial-branch=main", "remote.git"]);
        self.folder("remote.git")
    }
}

#[track_caller]
pub fn read(folder: &Path, name: &str) -> String {
    std::fs::read_to_string(folder.join(name)).unwrap()
}

pub fn append(folder: &Path, name: &str, text: &str) {
    std::fs::write(folder.join(name), read(folder, name) + text).unwrap();
}

/// Everything that was ever committed, and every message.
pub fn whole_history(repo: &Path) -> String {
    git(repo, &["log", "--all", "--patch"])
}

#[track_caller]
pub fn assert_sound(repo: &Path) {
    git(repo, &["fsck", "--strict", "--no-dangling"]);
    assert_eq!(git(repo, &["status", "--porcelain"]), "");
    assert_eq!(git(repo, &["symbolic-ref", "HEAD"]), "refs/heads/main\n");
    assert!(!try_git(repo, &["grep", "-qE", "^(<<<<<<<|=======|>>>>>>>)"]).status.success());
    assert!(!repo.join(".git/rebase-merge").exists() && !repo.join(".git/MERGE_HEAD").exists());
}
