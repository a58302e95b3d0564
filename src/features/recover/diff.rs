//! The net change of each file over a session and its sub-agents.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use similar::{ChangeTag, TextDiff};

use super::draft::{Draft, Region};
use super::events::{EventKind, Scope};
use super::replay::Replay;
use super::track::{Stage, Track};
use crate::features::privacy::View;
use crate::index::Entry;
use crate::model::session::Operation;

const CONTEXT_LINES: usize = 3;
/// After this long, a comparison settles for a longer diff, which is still a right one.
const TIMEOUT: Duration = Duration::from_secs(1);
/// How many of the programs that may have made other changes are named.
const MAX_PROGRAMS: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Added,
    Modified,
    Renamed,
    Deleted,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Modified => "modified",
            Self::Renamed => "renamed",
            Self::Deleted => "deleted",
        }
    }
}

/// Hunks that apply together. A file has several sections if something else changed it in the middle of the session.
pub struct Section {
    pub hunks: String,
    /// Whether the hunks have the line numbers and the context that `git apply` needs.
    pub applies: bool,
}

pub struct FileDiff {
    /// The path relative to the checkout, or the absolute one of a file that is outside it.
    pub path: String,
    pub former_path: Option<String>,
    pub status: Status,
    pub sections: Vec<Section>,
    /// Why this may not be exactly what happened to the file.
    pub note: Option<String>,
}

pub struct SessionDiff {
    pub files: Vec<FileDiff>,
    /// The programs that may have made changes which no transcript shows.
    programs: BTreeSet<String>,
}

impl SessionDiff {
    pub fn of(view: &View, entry: &Entry) -> Result<Self> {
        let sessions = view.catalog().with_subagents(entry);
        let events = super::events_of(view, &sessions, Scope { names: None, with_orphans: false })?;
        let mut replay = Replay::default();
        let mut programs = BTreeSet::new();
        for event in &events {
            replay.apply(event);
            let program = match &event.kind {
                EventKind::Change(Operation::Unknown { program, .. }) => program,
                EventKind::Change(Operation::PassedTo(program)) if replay.files.contains_key(&event.path) => program,
                _ => continue,
            };
            if relative_path(entry, &event.path).is_some() {
                programs.insert(view.text(entry, program).into_owned());
            }
        }
        let mut files = Vec::new();
        let shown = |path: &str| view.text(entry, relative_path(entry, path).as_deref().unwrap_or(path)).into_owned();
        for (path, file) in replay.files.iter().filter(|(path, _)| !path.contains("/.git/")) {
            let redact = |text: String| view.file_text(&[entry], path, text).0;
            let Some(mut diff) = FileDiff::of(&file.track, &redact) else { continue };
            diff.path = shown(path);
            diff.former_path = file.track.former_path.as_deref().filter(|_| diff.status != Status::Added).map(shown);
            diff.note = diff.note.map(|note| view.text(entry, &note).into_owned());
            if diff.status == Status::Deleted {
                diff.path = diff.former_path.take().unwrap_or(diff.path);
            }
            // A command may remove what a program made, which was never a part of the project.
            if !(diff.is_outside() && diff.sections.iter().all(|section| section.hunks.is_empty())) {
                files.push(diff);
            }
        }
        files.sort_by(|one, other| (one.is_outside(), &one.path).cmp(&(other.is_outside(), &other.path)));
        Ok(Self { files, programs })
    }

    /// Keeps only the files at or below these paths, if there are any.
    pub fn only(mut self, paths: &[String]) -> Result<Self> {
        let is_at = |file: &FileDiff, path: &String| Path::new(&file.path).starts_with(path.trim_start_matches("./"));
        for path in paths {
            ensure!(self.files.iter().any(|file| is_at(file, path)), "the session's diff has no file at {path}");
        }
        self.files.retain(|file| paths.is_empty() || paths.iter().any(|path| is_at(file, path)));
        Ok(self)
    }

    /// Returns a sentence about the commands whose changes may be missing.
    pub fn remark(&self) -> Option<String> {
        let names: Vec<String> = self.programs.iter().take(MAX_PROGRAMS).map(|name| format!("`{name}`")).collect();
        let more = if self.programs.len() > MAX_PROGRAMS { " and others" } else { "" };
        (!names.is_empty()).then(|| format!("Changes by these commands may be missing: {}{more}.", names.join(", ")))
    }
}

/// Returns a path relative to the checkout that holds it.
fn relative_path(entry: &Entry, path: &str) -> Option<String> {
    if !path.starts_with(['/', '~', '.']) {
        // The session's directory is unknown, so its paths were never made absolute.
        return Some(path.to_owned());
    }
    entry.relative_path(path)
}

impl FileDiff {
    /// Returns `None` if the file ends as it began. The caller fills in the paths.
    fn of(track: &Track, redact: &dyn Fn(String) -> String) -> Option<Self> {
        let first = match track.stages.first() {
            Some(Stage::Edited(draft)) => Some(draft),
            Some(Stage::Unplaced { .. }) => None,
            None => Some(&track.draft),
        };
        let status = match (first.is_some_and(|draft| draft.is_new), track.is_deleted) {
            (true, true) => return None,
            (true, false) => Status::Added,
            (false, true) => Status::Deleted,
            (false, false) if track.former_path.is_some() => Status::Renamed,
            (false, false) => Status::Modified,
        };
        let last = Some(&track.draft).filter(|draft| draft.is_whole()).or(track.guess.as_ref());
        let ending = if track.is_deleted { Some(String::new()) } else { last.map(Draft::text) };
        let mut note = None;
        let mut sections = match (first.filter(|draft| draft.is_whole()), ending) {
            (Some(first), Some(new)) => {
                note = track.doubt().filter(|_| !track.is_deleted).map(|why| format!("it may be incomplete: {why}"));
                let region = Region { old_start: 0, old: first.original_text(), new_start: 0, new, reaches_end: true };
                vec![section(vec![region], redact)]
            }
            _ if track.is_deleted => vec![Section { hunks: String::new(), applies: false }],
            _ => sections_by_stage(track, redact),
        };
        sections.retain(|section| !section.hunks.is_empty() || !section.applies);
        if sections.iter().any(|section| !section.applies) {
            note = Some("too little of it is known to make a patch".to_owned());
        } else if sections.len() > 1 {
            note = Some("something else changed it between these edits".to_owned());
        }
        let is_different = status != Status::Modified || !sections.is_empty();
        is_different.then_some(Self { path: String::new(), former_path: None, status, sections, note })
    }

    /// Returns the path on one line, after the former one if the file was renamed.
    pub fn name(&self) -> String {
        let former = self.former_path.iter().map(|path| quote("", path) + " → ");
        former.chain([quote("", &self.path)]).collect()
    }

    fn is_outside(&self) -> bool {
        self.former_path.iter().chain([&self.path]).any(|path| path.starts_with(['/', '~']) || path.starts_with("../"))
    }

    /// Returns whether all of the change is in [`patch`](Self::patch), rather than in its comments.
    pub fn applies(&self) -> bool {
        !self.is_outside() && self.sections.iter().all(|section| section.applies)
    }

    /// Returns how many lines have this sign.
    pub fn count(&self, sign: char) -> usize {
        self.lines().filter(|line| line.starts_with(sign)).count()
    }

    /// Returns the lines of all hunks.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.sections.iter().flat_map(|section| section.hunks.lines())
    }

    /// Returns the change in git's format. What git could not apply is commented out, so that the rest still applies.
    pub fn patch(&self) -> String {
        let mut patch = String::new();
        if let Some(note) = self.note.as_deref().or(self.is_outside().then_some("it is outside the project")) {
            let _ = writeln!(patch, "# {} ({}): {note}", quote("", &self.path), self.status.name());
        }
        let empty = [Section { hunks: String::new(), applies: true }];
        let sections = if self.sections.is_empty() { &empty[..] } else { &self.sections };
        for (number, section) in sections.iter().enumerate() {
            if section.applies && !self.is_outside() {
                patch += &self.header(number == 0, !section.hunks.is_empty());
                patch += &section.hunks;
            } else {
                patch.extend(section.hunks.split_inclusive('\n').flat_map(|line| ["# ", line]));
            }
        }
        patch
    }

    fn header(&self, is_first: bool, has_hunks: bool) -> String {
        let former = self.former_path.as_deref().filter(|_| is_first).unwrap_or(&self.path);
        let mut old = quote("a/", former);
        let mut new = quote("b/", &self.path);
        let mut header = format!("diff --git {old} {new}\n");
        match self.status {
            Status::Added if is_first => {
                header += "new file mode 100644\n";
                old = "/dev/null".to_owned();
            }
            Status::Deleted => {
                header += "deleted file mode 100644\n";
                new = "/dev/null".to_owned();
            }
            Status::Renamed if is_first => {
                header += &format!("rename from {}\nrename to {}\n", quote("", former), quote("", &self.path));
            }
            _ => {}
        }
        if has_hunks {
            // A tab shows where a name with spaces ends.
            let end = |name: &str| if name.contains(' ') { "\t\n" } else { "\n" };
            header.extend(["--- ", &old, end(&old), "+++ ", &new, end(&new)]);
        }
        header
    }
}

/// Writes a path as git does, in quotes if it has a character that would end or confuse a header.
fn quote(prefix: &str, path: &str) -> String {
    let is_special = |character: char| character.is_ascii_control() || matches!(character, '"' | '\\');
    if !path.contains(is_special) {
        return format!("{prefix}{path}");
    }
    let escape = |it: char| if is_special(it) { format!("\\{:03o}", u32::from(it)) } else { it.to_string() };
    format!("\"{prefix}{}\"", path.chars().map(escape).collect::<String>())
}

fn sections_by_stage(track: &Track, redact: &dyn Fn(String) -> String) -> Vec<Section> {
    let mut sections = Vec::new();
    for stage in &track.stages {
        sections.push(match stage {
            Stage::Edited(draft) => section(draft.regions(), redact),
            Stage::Unplaced { old, new } => {
                let line_ended = |text: &str| text.lines().flat_map(|line| [line, "\n"]).collect();
                let region = Region {
                    old_start: 0,
                    old: line_ended(old),
                    new_start: 0,
                    new: line_ended(new),
                    reaches_end: true,
                };
                let hunks = section(vec![region], redact).hunks;
                let unnumbered = hunks.split_inclusive('\n').map(|it| if it.starts_with("@@") { "@@\n" } else { it });
                Section { hunks: unnumbered.collect(), applies: false }
            }
        });
    }
    sections.push(section(track.draft.regions(), redact));
    sections.retain(|section| !section.hunks.is_empty() || !section.applies);
    // An edit may build on any one before it.
    let mut applies = true;
    for section in &mut sections {
        applies &= section.applies;
        section.applies = applies;
    }
    sections
}

fn section(regions: Vec<Region>, redact: &dyn Fn(String) -> String) -> Section {
    let mut section = Section { hunks: String::new(), applies: true };
    for region in regions.into_iter().filter(|region| region.old != region.new) {
        let old = redact(region.old);
        let new = redact(region.new);
        let old: Vec<&str> = old.split_inclusive('\n').collect();
        let new: Vec<&str> = new.split_inclusive('\n').collect();
        for group in TextDiff::configure().timeout(TIMEOUT).diff_slices(&old, &new).grouped_ops(CONTEXT_LINES) {
            let Some(first) = group.first() else { continue };
            let changes: Vec<_> = group.iter().flat_map(|operation| operation.iter_changes(&old, &new)).collect();
            let range = |start: usize, other: ChangeTag| match changes.iter().filter(|it| it.tag() != other).count() {
                0 => format!("{start},0"),
                count => format!("{},{count}", start + 1),
            };
            let old_range = range(region.old_start + first.old_range().start, ChangeTag::Insert);
            let new_range = range(region.new_start + first.new_range().start, ChangeTag::Delete);
            let _ = writeln!(section.hunks, "@@ -{old_range} +{new_range} @@");
            for change in &changes {
                let _ = write!(section.hunks, "{}{}", change.tag(), change.value());
                if !change.value().ends_with('\n') {
                    section.hunks += "\n\\ No newline at end of file\n";
                }
            }
            // Git takes a hunk that ends in a change to be at the end of the file.
            section.applies &= region.reaches_end || changes.last().is_some_and(|it| it.tag() == ChangeTag::Equal);
        }
    }
    section
}
