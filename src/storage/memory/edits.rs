//! What has happened to the working files since the last commit.
//!
//! A file that is gone is not taken as deleted: iCloud evicts files, and disks and sync tools lose them. It is
//! restored, unless it was only moved, its session was forgotten, or the user confirms the deletion.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;

use super::commit::BY_HAND;
use super::filters::ATTRIBUTES;
use super::lists::{INDEX, MAX_CANDIDATES, PROJECT};
use super::record::{self, FILES, META};
use super::repo::IGNORE;
use super::trees::{TreeItem, session_of};
use super::{Meta, Repo, checkout, conversation, naming};
use crate::model::session::digest;
use crate::platform::files::{self, NewFiles};
use crate::storage::lineage;
use crate::storage::tombstones::{self, Tombstones};

#[derive(Debug, Default)]
pub struct Edits {
    /// Files that are new, or may have changed.
    pub written: Vec<String>,
    /// The old and the new path of each file that was moved.
    moved: Vec<(String, String)>,
    /// Files that are gone on purpose.
    deleted: Vec<String>,
    /// Files that are gone for no known reason.
    pub missing: Vec<String>,
}

impl Edits {
    pub fn confirm_deletions(&mut self) {
        self.deleted.append(&mut self.missing);
    }
}

impl Repo {
    pub(super) fn edits(&self) -> Result<Edits> {
        let tree = self.head_tree()?;
        let mut edits = Edits::default();
        let mut added = Vec::new();
        let mut gone = Vec::new();
        for path in self.status()?.into_iter().filter(|path| checkout::is_safe(path)) {
            match TreeItem::at(&tree, &path) {
                Some(item) if !checkout::is_file(item.mode) => {}
                Some(_) if self.is_lost(&path) => gone.push(path),
                Some(_) => edits.written.push(path),
                None if belongs(&path) => added.push(path),
                None => {}
            }
        }
        if !gone.is_empty() {
            self.explain(gone, &added, &mut edits)?;
        }
        edits.written.append(&mut added);
        Ok(edits)
    }

    /// Sorts the files that are gone into moved, deleted and missing ones.
    fn explain(&self, gone: Vec<String>, added: &[String], edits: &mut Edits) -> Result<()> {
        let tree = self.head_tree()?;
        let forgotten = Tombstones::published(&self.root);
        let new_records = added.iter().filter_map(|path| path.strip_suffix(META)?.strip_suffix('/'));
        let new_records: HashMap<_, _> =
            new_records.map(|folder| (session_of(&Meta::read(&self.root.join(folder)), folder), folder)).collect();

        // A record is recognized by its session, and a project by its records.
        let mut moved_folders = BTreeMap::<String, String>::new();
        let mut forgotten_folders = BTreeSet::new();
        for folder in gone.iter().filter_map(|path| naming::record_of(path)).collect::<BTreeSet<_>>() {
            let session = session_of(&self.meta_in(&tree, folder)?, folder);
            if forgotten.has(session) {
                forgotten_folders.insert(folder.to_owned());
            } else if let Some(new) = new_records.get(&session).filter(|_| self.is_absent(&format!("{folder}/{META}")))
            {
                moved_folders.insert(folder.to_owned(), (*new).to_owned());
                if let Some((old, new)) = naming::project_of(folder).zip(naming::project_of(new))
                    && self.is_absent(old)
                    && TreeItem::at(&tree, new).is_none()
                {
                    moved_folders.insert(old.to_owned(), new.to_owned());
                }
            }
        }
        // Any other file is recognized by its content.
        let mut new_notes = HashMap::default();
        for path in added.iter().filter(|path| !record::is_file(path)) {
            new_notes.extend(self.read_working_file(path)?.map(|content| (digest(content), path)));
        }

        for path in gone {
            let record = naming::record_of(&path);
            if record::is_file(&path) && record.is_some_and(|folder| forgotten_folders.contains(folder)) {
                edits.deleted.push(path);
                continue;
            }
            let moved_folder = [record, naming::project_of(&path)]
                .into_iter()
                .flatten()
                .find_map(|folder| moved_folders.get(folder).map(|new_folder| path.replacen(folder, new_folder, 1)));
            let new_path = match moved_folder {
                None if !new_notes.is_empty() && !record::is_file(&path) => {
                    let content = self.content(&tree, &path)?.unwrap_or_default();
                    new_notes.remove(&digest(content)).cloned()
                }
                moved_folder => moved_folder,
            };
            match new_path {
                Some(new_path) => edits.moved.push((path, new_path)),
                None => edits.missing.push(path),
            }
        }
        Ok(())
    }

    /// Restores the missing files, and commits all else. Returns how many it restored.
    pub(super) fn commit_edits(&self, edits: Edits) -> Result<usize> {
        let Edits { mut written, moved, mut deleted, missing } = edits;
        for path in &missing {
            self.restore(path, path)?;
        }
        for (old, new) in moved {
            self.restore(&old, &new)?;
            written.push(new);
            deleted.push(old);
        }
        for path in &deleted {
            self.remove_if_emptied(path)?;
        }
        written.sort_unstable();
        written.dedup();
        if (!written.is_empty() || !deleted.is_empty()) && !self.commit(&written, &deleted, BY_HAND)? {
            // What was staged and then changed back differs only in the index.
            self.stage(&written)?;
        }
        if !missing.is_empty() {
            self.stage(&missing)?;
        }
        Ok(missing.len())
    }

    /// Restores the missing files and commits the moves, but leaves what the user is writing uncommitted.
    pub(super) fn restore_missing(&self) -> Result<()> {
        self.commit_edits(Edits { written: Vec::new(), ..self.edits()? }).map(drop)
    }

    /// The same before a save. It checks only the files that the record and its lists are made from, since looking
    /// at all of them would take longer than the save.
    pub fn restore_missing_around(&self, folder: &str) -> Result<()> {
        let tree = self.head_tree()?;
        let project = naming::project_of(folder).unwrap_or(folder);
        if self.is_sparse {
            return self.check_out_whole_project(project);
        }
        let mut needed: Vec<String> = [INDEX, ATTRIBUTES, tombstones::FILE].map(str::to_owned).into();
        needed.extend(self.folders_in(&tree, "projects").iter().map(|project| format!("{project}/{PROJECT}")));
        let records = self.folders_in(&tree, &format!("{project}/sessions"));
        // A session is offered a longer name if the folder of its own record has lost its `meta.yaml`.
        let namesakes = records.iter().filter(|record| folder.starts_with(record.as_str()));
        for record in records.iter().rev().take(MAX_CANDIDATES).chain(namesakes).filter(|record| *record != folder) {
            needed.extend([META, record::SUMMARY].map(|name| format!("{record}/{name}")));
        }
        // Deleting one of a record's texts is the way to have it written again. iCloud leaves a placeholder.
        let is_to_be_written_again = |path: &str| {
            let name = path.rsplit('/').next().unwrap_or(path);
            FILES.contains(&name) && self.is_absent(&format!("{folder}/.{name}.icloud"))
        };
        needed.extend(self.files_in(&tree, folder).into_iter().filter(|path| !is_to_be_written_again(path)));
        if needed.iter().any(|path| self.is_lost(path) && TreeItem::file_at(&tree, path).is_some()) {
            self.restore_missing()?;
        }
        Ok(())
    }

    /// Adds what a sparse checkout leaves out of a project, since its list is made from all of its records.
    pub(super) fn check_out_whole_project(&self, project: &str) -> Result<()> {
        let mut absent = self.files_below(&self.head_tree()?, project);
        absent.retain(|path| self.is_absent(path));
        for path in &absent {
            self.restore(path, path)?;
        }
        if absent.is_empty() { Ok(()) } else { self.stage(&absent) }
    }

    /// Writes the last commit's file `from` at the path `to`, unless something is there.
    fn restore(&self, from: &str, to: &str) -> Result<()> {
        let Some(item) = TreeItem::file_at(&self.head_tree()?, from).filter(|_| self.is_lost(to)) else {
            return Ok(());
        };
        let file = self.root.join(to);
        ensure!(
            !files::has_link(&self.root, to),
            "{} is missing, and cannot be restored through a symbolic link; put a folder in the link's place",
            file.display()
        );
        let content = self.checked_out(from, item.id)?;
        self.remove_if_emptied(to)?;
        let mut restored = NewFiles::default();
        restored.create(&file, &content)?;
        restored.keep();
        checkout::set_mode(&file, item)
    }

    /// A crash, or a sync tool's placeholder, leaves a file of no length. For a record or a note that is as good as none.
    fn is_emptied(&self, path: &str) -> bool {
        (record::is_file(path) || path.ends_with(".md"))
            && self.root.join(path).symlink_metadata().is_ok_and(|file| file.is_file() && file.len() == 0)
    }

    fn remove_if_emptied(&self, path: &str) -> Result<()> {
        if self.is_emptied(path) && !files::has_link(&self.root, path) {
            fs::remove_file(self.root.join(path)).with_context(|| format!("cannot remove {path}"))?;
        }
        Ok(())
    }

    fn is_lost(&self, path: &str) -> bool {
        self.is_absent(path) || self.is_emptied(path)
    }

    /// Whether nothing is at a path. A file in a folder that cannot be read is not absent.
    pub(super) fn is_absent(&self, path: &str) -> bool {
        self.root.join(path).symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound)
    }
}

/// Whether a new file is committed. Editors' backups and whatever else strays in are not.
fn belongs(path: &str) -> bool {
    let is_text = path.ends_with(".md") || path.ends_with(&format!("/{META}")) || conversation::is_file(path);
    let is_placed =
        path == INDEX || path == "README.md" || path.starts_with("global/") || path.starts_with("projects/");
    [IGNORE.path, ATTRIBUTES, tombstones::FILE].contains(&path)
        || lineage::is_record(path)
        || (is_text && is_placed && !path.split('/').any(|step| step.starts_with('.')))
}
