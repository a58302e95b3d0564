//! One session's folder: `meta.yaml` and four Markdown files.
//!
//! `meta.yaml` lists a digest of each file as we wrote it. A file that differs was edited by hand, and is the user's.

use std::path::Path;

use anyhow::{Context, Result};

use super::conversation::{self, Conversation};
use super::{Meta, naming, read_text};
use crate::model::session::{Summary, path_digest};
use crate::platform::files;
use crate::platform::limits;

pub const META: &str = "meta.yaml";
pub const FILES: [&str; 4] = ["summary.md", "decisions.md", "artifacts.md", "excerpts.md"];
const WRITTEN: &str = "written";
pub const TAGS: &str = "tags";
pub const TITLE: &str = "title";

#[derive(Debug, Default, Clone, PartialEq)]
pub struct Record {
    pub meta: Meta,
    /// In the order of [`FILES`]. Empty for a file that is missing.
    pub texts: [String; 4],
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
    pub fn read(folder: &Path) -> Self {
        Self { meta: Meta::read(folder), texts: FILES.map(|name| read_text(&folder.join(name))) }
    }

    /// Says why, if [`read`](Self::read) takes a file that is there for an empty one.
    pub fn ensure_readable(folder: &Path) -> Result<()> {
        let mut files = [(META, limits::SETTINGS)].into_iter().chain(FILES.map(|name| (name, limits::NOTE)));
        files.try_for_each(|(name, limit)| files::try_read_text(&folder.join(name), limit).map(drop))
    }

    pub fn summary(&self) -> Summary {
        Summary { text: self.texts[0].trim().to_owned(), decisions: self.texts[1].trim().to_owned() }
    }

    pub fn tags(&self) -> Vec<String> {
        self.meta.list(TAGS)
    }

    /// Whether it says which texts are ours. The plugin's records do not.
    pub fn has_digests(&self) -> bool {
        !self.meta.list(WRITTEN).is_empty()
    }

    /// Whatever differs between the two is then the user's doing.
    pub fn is_same_save(&self, other: &Self) -> bool {
        self.has_digests() && self.meta.list(WRITTEN) == other.meta.list(WRITTEN)
    }

    fn is_ours(&self, name: &str, text: &str) -> bool {
        text.trim().is_empty() || !self.has_digests() || self.meta.list(WRITTEN).contains(&digest(name, text))
    }

    /// For each of [`FILES`], whether the user has edited it.
    pub fn edited(&self) -> [bool; 4] {
        std::array::from_fn(|at| !self.is_ours(FILES[at], &self.texts[at]))
    }

    pub fn has_edited_tags(&self) -> bool {
        !self.is_ours(TAGS, &self.tags().join(","))
    }

    /// A title that has no digest may be the user's, and so counts as theirs.
    pub fn has_edited_title(&self) -> bool {
        !self.is_ours(TITLE, &self.title())
    }

    pub fn title(&self) -> String {
        self.meta.text(TITLE).unwrap_or_default()
    }

    /// Writes `self` over `old`, but for the files that are to be `kept` and the tags and title that the user chose. A new folder
    /// appears whole. In an old one, `meta.yaml` knows both texts of a file while it changes, so that a save that
    /// is killed never makes ours pass for the user's.
    pub fn write(
        mut self,
        folder: &Path,
        drafts: &Path,
        old: Option<(&Record, [bool; 4])>,
        shared: Option<&Conversation>,
    ) -> Result<Self> {
        let mut written: Vec<String> = FILES.iter().zip(&self.texts).map(|(name, text)| digest(name, text)).collect();
        written.extend([digest(TAGS, &self.tags().join(",")), digest(TITLE, &self.title())]);
        self.meta.set(WRITTEN, &written);
        let Some((old, kept)) = old else {
            let draft = tempfile::TempDir::with_prefix_in(files::DRAFT, drafts).context("cannot start a record")?;
            self.share(draft.path(), shared)?;
            self.write_changes(draft.path(), &Self::default())?;
            files::create_folder(folder.parent().unwrap_or(folder))?;
            std::fs::rename(draft.path(), folder).with_context(|| format!("cannot create {}", folder.display()))?;
            return Ok(self);
        };
        if old.has_edited_tags() {
            self.meta.copy(TAGS, &old.meta);
        } else {
            written.push(digest(TAGS, &old.tags().join(",")));
        }
        if old.has_edited_title() || self.title().is_empty() {
            self.meta.copy(TITLE, &old.meta);
        } else {
            written.push(digest(TITLE, &old.title()));
        }
        for at in 0..FILES.len() {
            match kept[at] {
                true => self.texts[at].clone_from(&old.texts[at]),
                false => written.push(digest(FILES[at], &old.texts[at])),
            }
        }
        self.share(folder, shared)?;
        let mut between = old.meta.clone();
        between.set(WRITTEN, written);
        files::replace(&folder.join(META), between.to_string().as_bytes())?;
        self.write_changes(folder, old).map(|()| self)
    }

    /// Replaces the conversation, if there is a new one. `meta.yaml` has to be written after this.
    pub fn share(&mut self, folder: &Path, shared: Option<&Conversation>) -> Result<()> {
        let Some(shared) = shared else { return Ok(()) };
        self.meta.set(conversation::KEY, shared.digest());
        shared.write(folder)
    }

    fn write_changes(&self, folder: &Path, old: &Self) -> Result<()> {
        for at in (0..FILES.len()).filter(|at| self.texts[*at] != old.texts[*at]) {
            files::replace(&folder.join(FILES[at]), self.texts[at].as_bytes())?;
        }
        self.write_meta(folder)
    }

    pub fn write_meta(&self, folder: &Path) -> Result<()> {
        files::replace(&folder.join(META), self.meta.to_string().as_bytes())
    }
}
