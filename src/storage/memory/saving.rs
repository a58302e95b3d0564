//! Putting a record into the repo. A save calls [`Repo::restore_missing_around`], reads the old record, calls
//! [`Repo::commit_edits_around`], writes the new record, and calls [`Repo::commit_record`].

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;
use git2::Commit;

use super::commit::{BY_HAND, SAVE_WITHOUT_HEADLINE};
use super::conversation::{self, Conversation};
use super::lists::{INDEX, PROJECT};
use super::record::{FILES, META, SUMMARY, TextFile};
use super::trees::TreeItem;
use super::{Record, Repo, checkout, naming};
use crate::agents::Scan;
use crate::model::session::SessionId;
use crate::platform::environment::Environment;
use crate::platform::files;
use crate::platform::limits;
use crate::storage::lineage;
use crate::storage::tombstones::Tombstones;

/// A record's files before a save, for when its commit is refused.
pub struct Snapshot {
    files: Vec<(String, Vec<u8>)>,
    is_new_project: bool,
}

impl Repo {
    /// Gets ready to save a record.
    pub fn commit_edits_around(&self, folder: &str) -> Result<()> {
        self.commit_edits_of_generated_files(folder)?;
        let mut files = Vec::new();
        for path in self.files_of_record(folder)? {
            files.extend(self.read_working_file(&path)?.map(|content| (path, content)));
        }
        let is_new_project = self.is_absent(&list_of(folder));
        self.before_save.replace(Some(Snapshot { files, is_new_project }));
        Ok(())
    }

    /// Commits the user's edits in a record's `meta.yaml` and lists, of which some parts are about to be regenerated.
    pub(super) fn commit_edits_of_generated_files(&self, folder: &str) -> Result<()> {
        let tree = self.head_tree()?;
        let mut paths = vec![INDEX.to_owned(), list_of(folder), format!("{folder}/{META}")];
        paths.retain(|path| TreeItem::file_at(&tree, path).is_some());
        paths.retain(|path| limits::open(&self.root.join(path)).is_ok_and(|(_, size)| size <= limits::NOTE.0));
        self.commit(&paths, &[], BY_HAND).map(drop)
    }

    /// Writes a record, keeping what the user has edited in it.
    pub fn write_record(
        &self,
        folder: &str,
        record: Record,
        old: Option<&Record>,
        shared: Option<&Conversation>,
    ) -> Result<Record> {
        let path = self.root.join(folder);
        let Some(old) = old else { return record.create(&path, self.git.path(), shared) };
        let edited = if old.has_digests() {
            old.edited_files()
        } else {
            TextFile::filter(|file| self.was_edited(folder, file.name()))
        };
        record.overwrite(&path, old, &edited, shared)
    }

    /// For a record of the plugin's, history has to tell. The plugin changed a file only in a commit that names it.
    fn was_edited(&self, folder: &str, name: &str) -> bool {
        let path = format!("{folder}/{name}");
        let version = |commit: &Commit| Some(TreeItem::at(&commit.tree().ok()?, &path)?.id);
        let Some((head, current)) = self.head().and_then(|head| version(&head).map(|current| (head, current))) else {
            return false;
        };
        if limits::read(&self.root.join(&path), limits::NOTE)
            .is_ok_and(|text| self.checked_out(&path, current).is_ok_and(|committed| committed != text))
        {
            return true;
        }
        let same = |commit: &Commit| {
            commit
                .parents()
                .map(|parent| parent.id())
                .find(|id| self.git.find_commit(*id).is_ok_and(|it| version(&it) == Some(current)))
        };
        let author = std::iter::successors(Some(head), |commit| self.git.find_commit(same(commit)?).ok()).last();
        let short = folder.rsplit('-').next().and_then(|short| short.get(..6)).unwrap_or(folder);
        author.is_some_and(|commit| {
            commit.parents().any(|parent| version(&parent).is_some())
                && !commit.message().is_ok_and(|it| it.contains(short))
        })
    }

    /// Remakes the lists that a record is in, and commits it with them. If a hook or a filter refuses, the record is
    /// put back as it was, since it would otherwise stop every later commit too.
    pub fn commit_record(&self, folder: &str, message: &str) -> Result<()> {
        let head = self.head_id()?;
        let mut paths = self.refresh_lists(naming::project_of(folder))?.all;
        let (removed, present): (Vec<_>, Vec<_>) = self
            .files_of_record(folder)?
            .into_iter()
            .partition(|path| conversation::is_file(path) && self.is_absent(path));
        paths.extend(present);
        let is_filtered = self.filter_of(&format!("{folder}/{SUMMARY}"))?.is_some();
        let outcome = self.commit(&paths, &removed, if is_filtered { SAVE_WITHOUT_HEADLINE } else { message });
        if let Some(snapshot) = self.before_save.take()
            && outcome.is_err()
            && self.head_id()? == head
        {
            // The error that matters to the user is the first one.
            let _ = self.roll_back(folder, &snapshot);
        }
        outcome.map(drop)
    }

    fn roll_back(&self, folder: &str, snapshot: &Snapshot) -> Result<()> {
        for (path, content) in &snapshot.files {
            files::replace(&self.root.join(path), content)?;
        }
        let mut added = self.files_of_record(folder)?;
        added.retain(|path| snapshot.files.iter().all(|(old, _)| old != path));
        if snapshot.is_new_project {
            added.push(list_of(folder));
        }
        for path in added.iter().filter(|path| !self.is_absent(path)) {
            fs::remove_file(self.root.join(path))?;
            checkout::remove_empty_folders(&self.root, path);
        }
        self.refresh_lists(naming::project_of(folder)).map(drop)
    }

    /// The paths of all that a save may have written in a folder, with `meta.yaml` last.
    pub(super) fn files_of_record(&self, folder: &str) -> Result<Vec<String>> {
        let written =
            Scan::default().list(&self.root.join(folder)).into_iter().map(|it| format!("{folder}/{}", it.name));
        let tracked = self.files_in(&self.head_tree()?, folder);
        let shared: BTreeSet<String> = written.chain(tracked).filter(|path| conversation::is_file(path)).collect();
        Ok(shared.into_iter().chain(FILES.into_iter().chain([META]).map(|name| format!("{folder}/{name}"))).collect())
    }

    /// Commits this machine's records of the hand-offs that a session is part of.
    pub fn add_lineage(&self, environment: &Environment, session: SessionId) -> Result<()> {
        let mut records = lineage::records_with(environment, session);
        records.retain(|(path, _)| self.is_absent(path) && !files::has_link(&self.root, path));
        if records.is_empty() {
            return Ok(());
        }
        let tombstones = Tombstones::load(environment, &self.root);
        records.retain(|(_, text)| !lineage::sessions_in(text).into_iter().any(|id| tombstones.has(id)));
        let mut paths = Vec::new();
        for (path, text) in records {
            files::replace(&self.root.join(&path), text.as_bytes())?;
            paths.push(path);
        }
        self.commit(&paths, &[], "lineage: record a hand-off").map(drop)
    }
}

/// The path of the `PROJECT.md` that lists a record.
pub fn list_of(record: &str) -> String {
    format!("{}/{PROJECT}", naming::project_of(record).unwrap_or_default())
}
