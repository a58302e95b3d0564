//! Moving records into another project's folder, together with the notes of a project that is left with none.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, ensure};

use super::lists::{self, PROJECT};
use super::record::META;
use super::trees::TreeItem;
use super::{Meta, Repo, checkout, naming, notes};
use crate::agents::Scan;
use crate::platform::{files, limits};

pub(super) const REFILED: &str = "project: refile records";

/// The project that records are moved to.
pub struct Destination<'a> {
    /// Its folder, below the repo's root.
    pub folder: &'a str,
    /// The path of its main checkout, for its `PROJECT.md`.
    pub path: &'a str,
    pub remote: Option<&'a str>,
}

impl Repo {
    /// Moves the records in these folders, and commits that.
    ///
    /// A record moves with one rename, and a note is deleted only after it was copied. If this is interrupted, the next
    /// sync commits what was done as the user's own moves.
    pub fn refile(&self, records: &[&str], destination: &Destination) -> Result<()> {
        let sources: BTreeSet<&str> = records.iter().filter_map(|record| naming::project_of(record)).collect();
        for project in sources.iter().chain([&destination.folder]) {
            ensure!(!files::has_link(&self.root, &format!("{project}/sessions")), "{project} is a symbolic link");
            self.check_out_whole_project(project)?;
        }
        self.commit_edits(self.edits()?)?;
        let mut moves = Vec::new();
        for record in records {
            let new_folder = self.move_record(record, destination)?;
            moves.push(((*record).to_owned(), new_folder));
        }
        let mut written = Vec::new();
        let mut removed = Vec::new();
        self.refresh_lists([destination.folder])?;
        for project in sources.iter().filter(|project| !self.has_records(project)) {
            moves.extend(self.move_notes(project, destination)?);
            removed.push(format!("{project}/{PROJECT}"));
        }
        self.edit_project_file(destination.folder, |file| lists::with_path(file, destination.path))?;
        let tree = self.head_tree()?;
        for (old, new) in &moves {
            let tracked = self.files_below(&tree, old);
            let is_tracked_file = TreeItem::file_at(&tree, old).is_some();
            for path in if is_tracked_file { vec![old.clone()] } else { tracked } {
                written.push(path.replacen(old, new, 1));
                removed.push(path);
            }
        }
        for path in moves.iter().map(|(old, _)| old).chain(&removed) {
            checkout::remove_empty_folders(&self.root, path);
        }
        written.extend(self.refresh_lists(sources.into_iter().chain([destination.folder]))?.all);
        self.commit(&written, &removed, REFILED).map(drop)
    }

    fn has_records(&self, project: &str) -> bool {
        let sessions = self.root.join(project).join("sessions");
        lists::subfolders(&sessions).iter().any(|name| sessions.join(name).join(META).exists())
    }

    /// Returns the record's new folder.
    fn move_record(&self, record: &str, destination: &Destination) -> Result<String> {
        let mut meta = Meta::read(&self.root.join(record));
        let name = record.rsplit('/').next().unwrap_or(record);
        let new_folder = self.rename_to_free_path(record, &format!("{}/sessions/{name}", destination.folder))?;
        if !meta.is_empty() && !meta.is_too_new() {
            meta.set_project(destination.folder.trim_start_matches("projects/"), destination.remote);
            files::replace(&self.root.join(&new_folder).join(META), meta.to_string().as_bytes())?;
        }
        Ok(new_folder)
    }

    /// Moves all that a project has besides its records. Returns the old and the new path of each file or folder.
    fn move_notes(&self, project: &str, destination: &Destination) -> Result<Vec<(String, String)>> {
        let mut moves = Vec::new();
        for folder in ["", "/sessions"] {
            for found in Scan::default().list(&self.root.join(format!("{project}{folder}"))) {
                if folder.is_empty() && [PROJECT, "sessions"].contains(&found.name.as_str()) {
                    continue;
                }
                let old = format!("{project}{folder}/{}", found.name);
                let new = self.rename_to_free_path(&old, &format!("{}{folder}/{}", destination.folder, found.name))?;
                moves.push((old, new));
            }
        }
        let list = format!("{project}/{PROJECT}");
        let Some(bytes) = self.read_working_file(&list)? else { return Ok(moves) };
        let old_file = files::decode(&bytes);
        if notes::written_in(&list, &old_file).is_some() {
            self.edit_project_file(destination.folder, |file| lists::with_notes_of(file, &old_file, project))?;
        }
        fs::remove_file(self.root.join(&list)).with_context(|| format!("cannot remove {list}"))?;
        Ok(moves)
    }

    fn edit_project_file(&self, project: &str, edit: impl FnOnce(&str) -> String) -> Result<()> {
        let path = self.root.join(project).join(PROJECT);
        let file =
            limits::read_to_string(&path, limits::NOTE).with_context(|| format!("cannot read {}", path.display()))?;
        files::replace(&path, edit(&file).as_bytes())
    }

    /// Renames a file or folder. If the new name is taken, a number is put in front of its extension.
    fn rename_to_free_path(&self, old: &str, wanted: &str) -> Result<String> {
        let (stem, extension) = wanted.strip_suffix(".md").map_or((wanted, ""), |stem| (stem, ".md"));
        let mut new = wanted.to_owned();
        let mut number = 1;
        while !self.is_absent(&new) {
            number += 1;
            new = format!("{stem}-{number}{extension}");
        }
        let path = self.root.join(&new);
        files::create_folder(path.parent().unwrap_or(&path))?;
        fs::rename(self.root.join(old), path).with_context(|| format!("cannot move {old} to {new}"))?;
        Ok(new)
    }
}
