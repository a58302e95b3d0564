//! Signing commits when `commit.gpgsign` asks for it. A signer is never allowed to prompt, since most commits are made
//! in the background.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use git2::{Oid, Signature};

use super::commit::NewCommit;
use super::{Repo, command};
use crate::platform::files;

/// A signer that takes longer than this is waiting for somebody, as for a touch on a hardware key.
const TIMEOUT: Duration = Duration::from_secs(10);
/// How long a signer is left alone after it failed, so that a run of many commits does not wait for it each time.
const RETRY_DELAY: Duration = Duration::from_secs(60);
static LAST_FAILURE: Mutex<Option<Instant>> = Mutex::new(None);

/// Git passes no options of ours to gpg, so this script does. With them, gpg fails where it would ask.
const GPG_WRAPPER: &str = "#!/bin/sh\nexec \"$EVERYWHERE_GPG\" \"$@\" --batch --no-tty --pinentry-mode loopback\n";

impl Repo {
    pub(super) fn signs_commits(&self) -> bool {
        self.settings.get_bool("commit.gpgsign").unwrap_or(false)
    }

    /// Creates the commit with a signature. Returns `None` if none is wanted, or the signer does not give one.
    pub(super) fn try_signing(&self, commit: &NewCommit) -> Option<Oid> {
        if !self.signs_commits() {
            return None;
        }
        let mut last_failure = LAST_FAILURE.lock().unwrap_or_else(PoisonError::into_inner);
        if last_failure.is_some_and(|time| time.elapsed() < RETRY_DELAY) {
            return None;
        }
        let signed = self.sign(commit).ok();
        if signed.is_none() {
            *last_failure = Some(Instant::now());
        }
        signed
    }

    fn sign(&self, commit: &NewCommit) -> Result<Oid> {
        let wrapper = self.git.path().join("everywhere-gpg");
        if files::read_text(&wrapper) != GPG_WRAPPER {
            files::replace(&wrapper, GPG_WRAPPER.as_bytes())?;
        }
        fs::set_permissions(&wrapper, Permissions::from_mode(0o700))?;
        let gpg = self.settings.get_path("gpg.openpgp.program").or_else(|_| self.settings.get_path("gpg.program"));

        let setting = format!("gpg.openpgp.program={}", wrapper.display());
        let mut git = command::git(&self.root, &["-c", &setting, "commit-tree", "-S", &commit.tree.to_string()]);
        git.env("EVERYWHERE_GPG", gpg.unwrap_or_else(|_| "gpg".into()));
        for parent in commit.parents {
            git.args(["-p", &parent.id().to_string()]);
        }
        set_identity(&mut git, "AUTHOR", &commit.author);
        set_identity(&mut git, "COMMITTER", &commit.committer);
        let id = command::run_within(&mut git, commit.message.as_bytes(), TIMEOUT)?;
        self.parse_id(String::from_utf8_lossy(&id).trim())
    }
}

fn set_identity(git: &mut Command, role: &str, person: &Signature) {
    let time = person.when();
    let offset = time.offset_minutes().abs();
    let date = format!("@{} {}{:02}{:02}", time.seconds(), time.sign(), offset / 60, offset % 60);
    git.env(format!("GIT_{role}_NAME"), &*String::from_utf8_lossy(person.name_bytes()));
    git.env(format!("GIT_{role}_EMAIL"), &*String::from_utf8_lossy(person.email_bytes()));
    git.env(format!("GIT_{role}_DATE"), date);
}
