//! Looking at a memory repo with the real `git`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::home::{Home, Outcome};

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

    /// Runs a command that has to fail, and returns its error.
    #[track_caller]
    pub fn failure(&self, arguments: &[&str]) -> String {
        let outcome = self.run(arguments);
        assert_eq!(outcome.code, 1, "{arguments:?}: {}{}", outcome.out, outcome.err);
        outcome.err
    }

    /// Runs a command with these answers to its questions.
    pub fn answer(&self, answers: &str, arguments: &[&str]) -> Outcome {
        let answers = fs::File::open(self.write("answers", answers)).unwrap();
        Outcome::of(self.command(arguments).stdin(answers))
    }

    /// Writes a shell script anywhere in this home, and returns its path.
    pub fn script(&self, name: &str, body: &str) -> String {
        let path = self.write(name, format!("#!/bin/sh\nPATH='{}'\n{body}\n", env!("PATH")));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path.to_str().unwrap().to_owned()
    }

    /// What `doctor` has to say about the memory repo.
    pub fn repo_problems(&self) -> String {
        let problems = everywhere::storage::memory::problems(&self.repo()).unwrap();
        problems.iter().map(|problem| format!("{}; {}\n", problem.finding, problem.fix)).collect()
    }

    /// The remote that [`bare`](Self::bare) makes.
    pub fn remote(&self) -> PathBuf {
        self.path.join("remote.git")
    }

    /// A bare repo in this home, and its URL.
    pub fn bare(&self) -> String {
        git(&self.path, &["init", "--quiet", "--bare", "--initial-branch=main", "remote.git"]);
        self.folder("remote.git")
    }
}

#[track_caller]
pub fn read(folder: &Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap()
}

pub fn append(folder: &Path, name: &str, text: &str) {
    fs::write(folder.join(name), read(folder, name) + text).unwrap();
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

/// Every object that a repo has, also those that no branch leads to.
pub fn all_objects(repo: &Path) -> String {
    String::from_utf8_lossy(&try_git(repo, &["cat-file", "--batch-all-objects", "--batch"]).stdout).into_owned()
}

#[track_caller]
pub fn assert_never_received(remote: &Path, words: &[&str]) {
    let objects = all_objects(remote).to_lowercase();
    for word in words {
        assert!(!objects.contains(word), "the remote has {word}:\n{}", whole_history(remote));
    }
}
