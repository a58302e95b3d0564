//! Git's clean and smudge filters, such as git-crypt's. libgit2 does not run them, so the user's `git` does.
//!
//! A file without a filter is stored byte for byte, and costs no child process.

use anyhow::{Context, Result, ensure};
use git2::{AttrCheckFlags, AttrValue, Oid};

use super::lists::INDEX;
use super::{Repo, command};
use crate::storage::tombstones;

pub const ATTRIBUTES: &str = ".gitattributes";

impl Repo {
    /// The name of the filter that git's attributes give a path.
    pub(super) fn filter_of(&self, path: &str) -> Result<Option<String>> {
        let value = self.git.get_attr(path.as_ref(), "filter", AttrCheckFlags::FILE_THEN_INDEX)?;
        match AttrValue::from_string(value) {
            AttrValue::String(name) => Ok(Some(name.to_owned())),
            _ => Ok(None),
        }
    }

    /// Whether any file may have a filter.
    pub(super) fn may_have_filters(&self) -> bool {
        self.has_settings(r"^filter\.") || self.root.join(ATTRIBUTES).exists()
    }

    /// Fails if the files that we change in place may be encrypted on disk, as they are after `git-crypt lock`.
    pub(super) fn ensure_unlocked(&self) -> Result<()> {
        for path in [INDEX, tombstones::FILE] {
            if let Some(filter) = self.filter_of(path)? {
                self.ensure_set_up(path, &filter)?;
            }
        }
        Ok(())
    }

    /// Stores a file's content as a blob.
    pub(super) fn clean(&self, path: &str, content: &[u8]) -> Result<Oid> {
        let Some(filter) = self.filter_of(path)? else { return Ok(self.git.blob(content)?) };
        let arguments = ["hash-object", "-w", "--stdin", &format!("--path={path}")];
        let id = self.run_filter(path, &filter, "clean", &arguments, content)?;
        self.parse_id(String::from_utf8_lossy(&id).trim())
    }

    /// The content of the file that a blob stores.
    pub(super) fn smudge(&self, path: &str, blob: Oid) -> Result<Vec<u8>> {
        let Some(filter) = self.filter_of(path)? else { return self.raw_content(blob) };
        let arguments = ["cat-file", "--filters", &format!("--path={path}"), &blob.to_string()];
        let content = self.run_filter(path, &filter, "smudge", &arguments, b"")?;
        // git-crypt prints nothing for a file that it has not encrypted, if that is no longer than its own header.
        if content.is_empty() && self.clean(path, b"")? != blob {
            return self.raw_content(blob);
        }
        Ok(content)
    }

    /// What git would put on disk for a blob. Where the filter is not set up, that is the blob as it is stored.
    pub(super) fn checked_out(&self, path: &str, blob: Oid) -> Result<Vec<u8>> {
        match self.filter_of(path)? {
            Some(filter) if self.is_set_up(&filter) => self.smudge(path, blob),
            _ => self.raw_content(blob),
        }
    }

    /// The filtered form of a blob that was committed without its filter, for example before encryption was set up.
    /// Any other blob is returned as it is.
    pub(super) fn refilter(&self, path: &str, blob: Oid) -> Result<Oid> {
        if self.filter_of(path)?.is_none() {
            return Ok(blob);
        }
        // git-crypt and Git LFS both pass on unchanged what they did not make.
        let raw = self.raw_content(blob)?;
        if self.smudge(path, blob)? != raw {
            return Ok(blob);
        }
        // So does a filter that only cleans. It must not be applied twice, and is told apart by being irreversible.
        let cleaned = self.clean(path, &raw)?;
        if cleaned != blob && self.smudge(path, cleaned)? == raw { Ok(cleaned) } else { Ok(blob) }
    }

    fn raw_content(&self, blob: Oid) -> Result<Vec<u8>> {
        Ok(self.git.find_blob(blob)?.content().to_vec())
    }

    fn has_driver(&self, filter: &str, direction: &str) -> bool {
        [direction, "process"].iter().any(|key| self.setting(&format!("filter.{filter}.{key}")).is_some())
    }

    fn is_set_up(&self, filter: &str) -> bool {
        self.has_driver(filter, "clean") || self.has_driver(filter, "smudge")
    }

    fn ensure_set_up(&self, path: &str, filter: &str) -> Result<()> {
        ensure!(
            self.is_set_up(filter),
            "{path} has to go through the git filter `{filter}`, which is not set up in {}; set it up (for git-crypt, \
             run `git-crypt unlock` there) and try again",
            self.root.display()
        );
        Ok(())
    }

    /// Git goes on with the plain text if a filter is unknown or fails. Here both are errors.
    fn run_filter(&self, path: &str, filter: &str, direction: &str, action: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        self.ensure_set_up(path, filter)?;
        let required = format!("filter.{filter}.required={}", self.has_driver(filter, direction));
        let settings = ["-c", &required, "-c", "core.autocrlf=false", "-c", "core.safecrlf=false"];
        let output = command::run(command::git(&self.root, &settings).args(action), input);
        output.with_context(|| format!("the git filter `{filter}` did not work on {path}"))
    }
}
