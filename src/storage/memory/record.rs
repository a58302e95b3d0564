//! One session's folder: `meta.yaml` and four Markdown files.
//!
//! `meta.yaml` lists a digest of each file as we wrote it. A file that differs was edited by hand, and is the user's.

use std::ops::{Index, IndexMut};
use std::path::Path;

use anyhow::{Context, Result};

use super::conversation::{self, Conversation};
use super::meta::Key;
use super::{Meta, naming, read_text};
use crate::model::session::{Summary, path_digest};
use crate::platform::files;
use crate::platform::limits;

pub const META: &str = "meta.yaml";
pub const SUMMARY: &str = "summary.md";
/// The names of the Markdown files, in the order of [`TextFile::ALL`].
pub const FILES: [&str; 4] = [SUMMARY, "decisions.md", "artifacts.md", "excerpts.md"];

/// One of a record's Markdown files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TextFile {
    Summary,
    Decisions,
    Artifacts,
    Excerpts,
}

impl TextFile {
    pub const ALL: [Self; 4] = [Self::Summary, Self::Decisions, Self::Artifacts, Self::Excerpts];

    pub fn name(self) -> &'static str {
        FILES[self as usize]
    }

    /// The files for which `test` holds.
    pub fn filter(test: impl Fn(Self) -> bool) -> Vec<Self> {
        Self::ALL.into_iter().filter(|file| test(*file)).collect()
    }
}

/// The contents of a record's Markdown files. The text of a missing file is empty.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Texts {
    pub summary: String,
    pub decisions: String,
    pub artifacts: String,
    pub excerpts: String,
}

impl Texts {
    /// Whether no file is missing or empty.
    pub fn is_complete(&self) -> bool {
        TextFile::ALL.into_iter().all(|file| !self[file].is_empty())
    }
}

impl Index<TextFile> for Texts {
    type Output = String;

    fn index(&self, file: TextFile) -> &String {
        match file {
            TextFile::Summary => &self.summary,
            TextFile::Decisions => &self.decisions,
            TextFile::Artifacts => &self.artifacts,
            TextFile::Excerpts => &self.excerpts,
        }
    }
}

impl IndexMut<TextFile> for Texts {
    fn index_mut(&mut self, file: TextFile) -> &mut String {
        match file {
            TextFile::Summary => &mut self.summary,
            TextFile::Decisions => &mut self.decisions,
            TextFile::Artifacts => &mut self.artifacts,
            TextFile::Excerpts => &mut self.excerpts,
        }
    }
}

/// What the memory repo holds about one session.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Record {
    pub meta: Meta,
    pub texts: Texts,
}

/// Whether a path is that of a file which a save writes. Any other file in a record's folder is the user's.
pub(super) fn is_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    naming::record_of(path).is_some() && (name == META || FILES.contains(&name) || conversation::is_file(name))
}

/// Whether a path ends in the name of an editor's copy of a record's file, such as `summary.md~` or `.summary.md.swp`.
pub(super) fn is_backup(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).trim_start_matches(['.', '#']);
    let mut endings = FILES.iter().chain([&META]).filter_map(|original| name.strip_prefix(original));
    endings.any(|ending| ["~", "#", ".bak", ".orig", ".save", ".swp"].contains(&ending))
}

/// Line ends and outer space do not count, since git and editors change them.
fn digest(name: &str, text: &str) -> String {
    format!("{}:{}", name.trim_end_matches(".md"), &path_digest(text.trim())[..10])
}

impl Record {
    /// Reads the record in a folder. A file that cannot be read counts as empty.
    pub fn read(folder: &Path) -> Self {
        let mut record = Self { meta: Meta::read(folder), texts: Texts::default() };
        for file in TextFile::ALL {
            record.texts[file] = read_text(&folder.join(file.name()));
        }
        record
    }

    /// Fails, with the reason, if one of the files exists but cannot be read.
    pub fn ensure_readable(folder: &Path) -> Result<()> {
        files::try_read_text(&folder.join(META), limits::SETTINGS)?;
        for name in FILES {
            files::try_read_text(&folder.join(name), limits::NOTE)?;
        }
        Ok(())
    }

    pub fn summary(&self) -> Summary {
        Summary { text: self.texts.summary.trim().to_owned(), decisions: self.texts.decisions.trim().to_owned() }
    }

    pub fn tags(&self) -> Vec<String> {
        self.meta.tags()
    }

    pub fn title(&self) -> String {
        self.meta.title().unwrap_or_default()
    }

    /// Whether `meta.yaml` has the digests of what we wrote. The plugin's records have none.
    pub fn has_digests(&self) -> bool {
        !self.meta.written_digests().is_empty()
    }

    /// Whether both records come from one save. If so, whatever differs between them was edited by the user.
    pub fn is_same_save(&self, other: &Self) -> bool {
        self.has_digests() && self.meta.written_digests() == other.meta.written_digests()
    }

    fn is_edited(&self, name: &str, text: &str) -> bool {
        !text.trim().is_empty() && self.has_digests() && !self.meta.written_digests().contains(&digest(name, text))
    }

    /// The files that the user has edited, going by the digests.
    pub fn edited_files(&self) -> Vec<TextFile> {
        TextFile::filter(|file| self.is_edited(file.name(), &self.texts[file]))
    }

    pub fn has_edited_tags(&self) -> bool {
        self.is_edited(Key::Tags.name(), &self.tags().join(","))
    }

    /// A title that has no digest may be the user's, and so counts as theirs.
    pub fn has_edited_title(&self) -> bool {
        self.is_edited(Key::Title.name(), &self.title())
    }

    fn file_digest(&self, file: TextFile) -> String {
        digest(file.name(), &self.texts[file])
    }

    fn tags_digest(&self) -> String {
        digest(Key::Tags.name(), &self.tags().join(","))
    }

    fn title_digest(&self) -> String {
        digest(Key::Title.name(), &self.title())
    }

    fn digests(&self) -> Vec<String> {
        let mut digests = Vec::from(TextFile::ALL.map(|file| self.file_digest(file)));
        digests.extend([self.tags_digest(), self.title_digest()]);
        digests
    }

    /// Writes a new record. It is built below `drafts` and then renamed, so that its folder appears whole.
    pub(super) fn create(mut self, folder: &Path, drafts: &Path, shared: Option<&Conversation>) -> Result<Self> {
        let digests = self.digests();
        self.meta.set_written_digests(&digests);
        let draft = tempfile::TempDir::with_prefix_in(files::DRAFT, drafts).context("cannot start a record")?;
        self.share(draft.path(), shared)?;
        self.write_changes(draft.path(), &Self::default())?;
        files::create_folder(folder.parent().unwrap_or(folder))?;
        std::fs::rename(draft.path(), folder).with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(self)
    }

    /// Writes this record over `old`, but keeps the `edited` files and the tags and title that the user chose.
    ///
    /// While the files change, `meta.yaml` lists the digests of both their old and their new texts. A save that is
    /// killed therefore never makes our text pass for the user's.
    pub(super) fn overwrite(
        mut self,
        folder: &Path,
        old: &Record,
        edited: &[TextFile],
        shared: Option<&Conversation>,
    ) -> Result<Self> {
        let mut digests = self.digests();
        self.meta.set_written_digests(&digests);
        if old.has_edited_tags() {
            self.meta.copy(Key::Tags, &old.meta);
        } else {
            digests.push(old.tags_digest());
        }
        if old.has_edited_title() || self.title().is_empty() {
            self.meta.copy(Key::Title, &old.meta);
        } else {
            digests.push(old.title_digest());
        }
        for file in TextFile::ALL {
            if edited.contains(&file) {
                self.texts[file].clone_from(&old.texts[file]);
            } else {
                digests.push(old.file_digest(file));
            }
        }
        self.share(folder, shared)?;
        let mut interim = old.meta.clone();
        interim.set_written_digests(&digests);
        files::replace(&folder.join(META), interim.to_string().as_bytes())?;
        self.write_changes(folder, old)?;
        Ok(self)
    }

    /// Replaces the conversation, if there is a new one. `meta.yaml` has to be written after this.
    pub fn share(&mut self, folder: &Path, shared: Option<&Conversation>) -> Result<()> {
        let Some(shared) = shared else { return Ok(()) };
        self.meta.set_conversation_digest(shared.digest());
        shared.write(folder)
    }

    fn write_changes(&self, folder: &Path, old: &Self) -> Result<()> {
        for file in TextFile::ALL {
            if self.texts[file] != old.texts[file] {
                files::replace(&folder.join(file.name()), self.texts[file].as_bytes())?;
            }
        }
        self.write_meta(folder)
    }

    pub fn write_meta(&self, folder: &Path) -> Result<()> {
        files::replace(&folder.join(META), self.meta.to_string().as_bytes())
    }
}
