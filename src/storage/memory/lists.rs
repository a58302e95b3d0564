//! The lists of links in `PROJECT.md` and `INDEX.md`.
//!
//! Their entries are generated from the records, so every machine generates the same ones, and they are never merged.
//! Every other line in those files is the user's.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use foldhash::HashSet;
use percent_encoding::percent_decode_str;

use super::commit::LISTS_REFRESHED;
use super::record::{META, SUMMARY};
use super::{Meta, Repo, read_text, remarks};
use crate::agents::Scan;
use crate::model::session::{Summary, Time, text};
use crate::platform::files;
use crate::platform::limits;

pub const INDEX: &str = "INDEX.md";
pub const PROJECT: &str = "PROJECT.md";
const LIST_COMMENT: &str = "<!-- The latest sessions, newest first. Kept by everywhere. -->";
const OVERVIEW_COMMENT: &str = "<!-- Yours to write. -->";
const MAX_LISTED: usize = 30;
/// Folder names start with the date, so only this many records of a project are opened to find the latest.
pub const MAX_CANDIDATES: usize = 2 * MAX_LISTED;

/// One of the two kinds of list.
pub struct List {
    heading: &'static str,
    /// What comes before the folder's name in an entry's link.
    link_start: &'static str,
    /// What comes after it.
    link_end: &'static str,
}

const SESSIONS: List = List { heading: "## Recent Sessions", link_start: "](sessions/", link_end: "/summary.md)" };
pub const PROJECTS: List = List { heading: "## Projects", link_start: "](projects/", link_end: "/PROJECT.md)" };

impl List {
    /// The list that the file at this path holds.
    pub fn at(path: &str) -> Option<Self> {
        match path.split('/').collect::<Vec<_>>()[..] {
            [INDEX] => Some(PROJECTS),
            ["projects", _, PROJECT] => Some(SESSIONS),
            _ => None,
        }
    }

    fn is_heading(&self, line: &str) -> bool {
        files::strip_bom(line).trim_end().eq_ignore_ascii_case(self.heading)
    }

    /// For a line that starts like an entry, the folder that it links to, and what follows the link.
    pub fn link_in<'a>(&self, line: &'a str) -> Option<(&'a str, &'a str)> {
        let (_, target) = line.strip_prefix("- [")?.split_once(self.link_start)?;
        target.split_once(self.link_end).map(|(folder, after)| (folder, after.trim_end()))
    }

    /// Whether a line is a generated entry. A link to a record with a remark after it counts as the user's line.
    pub fn is_entry(&self, line: &str) -> bool {
        let is_path = |after: &str| self.heading == PROJECTS.heading && after.starts_with(" —");
        self.link_in(line).is_some_and(|(_, after)| after.is_empty() || is_path(after))
    }

    /// Returns the file with these entries in place of its present ones.
    pub fn fill(&self, file: &str, entries: &[String]) -> String {
        let newline = if file.contains("\r\n") { "\r\n" } else { "\n" };
        let mut lines: Vec<&str> = file.lines().collect();
        let start = match lines.iter().position(|line| self.is_heading(line)) {
            Some(heading) => heading + 1,
            None => {
                lines.extend(["", self.heading]);
                lines.len()
            }
        };
        let end = (start..lines.len()).find(|at| lines[*at].starts_with("## ")).unwrap_or(lines.len());
        let list_start = start + self.list_position(&lines[start..end]);
        let user_lines: Vec<&str> =
            lines[list_start..end].iter().copied().filter(|line| !self.is_entry(line)).collect();
        let list = self.interleave(entries.iter().map(String::as_str).collect(), user_lines);
        [&lines[..list_start], &list, &lines[end..]].concat().into_iter().flat_map(|line| [line, newline]).collect()
    }

    /// Finds where the list starts, or should start, among the lines below its heading.
    fn list_position(&self, section: &[&str]) -> usize {
        if let Some(first_entry) = section.iter().position(|line| self.is_entry(line)) {
            // Links with a remark, right above the first entry, belong to the list too.
            let remarked = section[..first_entry].iter().rev().take_while(|line| self.link_in(line).is_some()).count();
            return first_entry - remarked;
        }
        // An empty list goes after the leading comments, or else after one blank line.
        let is_comment = |line: &str| line.starts_with("<!--");
        let leading = section.iter().take_while(|line| is_comment(line) || line.trim().is_empty()).count();
        match section[..leading].iter().rposition(|line| is_comment(line)) {
            Some(last_comment) => last_comment + 1,
            None => leading.min(1),
        }
    }

    /// Combines the entries with the user's lines. A link with a remark takes the place of the entry for its folder.
    ///
    /// The user's lines keep their order, so that they merge well.
    fn interleave<'a>(&self, entries: Vec<&'a str>, user_lines: Vec<&'a str>) -> Vec<&'a str> {
        let folder = |line: &'a str| self.link_in(line).map(|(folder, _)| folder);
        let remarked: HashSet<&str> = user_lines.iter().copied().filter_map(folder).collect();
        let mut user_lines = user_lines.into_iter().peekable();
        let mut list = Vec::new();
        for entry in entries {
            if folder(entry).is_some_and(|folder| remarked.contains(folder)) {
                while let Some(line) = user_lines.next_if(|line| folder(line) == folder(entry)) {
                    list.push(line);
                }
            } else {
                list.push(entry);
            }
        }
        list.extend(user_lines);
        list
    }

    /// The file without its entries and its heading.
    pub fn users_part(&self, file: &str) -> String {
        self.fill(file, &[]).lines().filter(|line| !self.is_heading(line)).flat_map(|line| [line, "\n"]).collect()
    }
}

/// The names of the folders in a folder, in order.
pub fn subfolders(folder: &Path) -> Vec<String> {
    let found =
        Scan::default().list(folder).into_iter().filter(|found| !found.name.starts_with('.') && found.is_real_folder());
    let mut names: Vec<String> = found.map(|found| found.name).collect();
    names.sort_unstable();
    names
}

/// The path that a `PROJECT.md` names.
pub fn path_in(project_file: &str) -> &str {
    project_file.lines().find_map(|line| line.strip_prefix("**Path:**")).unwrap_or_default().trim()
}

/// Returns a `PROJECT.md` that names another path.
pub fn with_path(project_file: &str, path: &str) -> String {
    let old_line = format!("**Path:** {}", path_in(project_file));
    project_file.replacen(&old_line, &format!("**Path:** {}", text::escape_markdown(&text::one_line(path, 1024))), 1)
}

/// Returns a `PROJECT.md` with the user's lines from another one added. A remark on a record stays with its link.
pub fn with_notes_of(project_file: &str, other_file: &str, other_project: &str) -> String {
    let name = text::escape_markdown(other_project.trim_start_matches("projects/"));
    let other = SESSIONS.users_part(other_file);
    let is_generated = |line: &str| {
        line.strip_prefix("# ") == Some(&name)
            || line.starts_with("**Path:**")
            || [LIST_COMMENT, OVERVIEW_COMMENT].contains(&line)
    };
    let notes: Vec<&str> = other.lines().filter(|line| !is_generated(line)).collect();
    format!("{}\n\n## Notes from {name}\n\n{}\n", project_file.trim_end(), notes.join("\n").trim())
}

fn link(label: &str, target: &str) -> String {
    let label = text::escape_markdown(label).replace('[', "\\[").replace(']', "\\]");
    let target = target.replace('%', "%25").replace(' ', "%20").replace('(', "%28").replace(')', "%29");
    format!("- [{label}]({target})")
}

/// A project's entry in the index. `file` is the text of its `PROJECT.md`.
pub fn project_entry(name: &str, file: &str) -> Option<String> {
    let entry = format!("{} — {}", link(name, &format!("projects/{name}/{PROJECT}")), path_in(file));
    (!file.is_empty()).then(|| entry.trim_end().to_owned())
}

/// Writes a list's file if it has changed, and returns whether it had. `template` gives the text of a new file.
///
/// A file that is a symbolic link, cannot be read or is not UTF-8 is left alone, for the user to fix.
fn update(path: &Path, template: impl FnOnce() -> String, fill: impl FnOnce(&str) -> String) -> Result<bool> {
    let mut old = String::new();
    if path.symlink_metadata().is_ok() {
        match limits::read_to_string(path, limits::NOTE) {
            Ok(text) if !path.is_symlink() => old = text,
            _ => return Ok(false),
        }
    }
    let new = if old.trim().is_empty() { fill(&template()) } else { fill(&old) };
    if new == old {
        return Ok(false);
    }
    files::replace(path, new.as_bytes())?;
    Ok(true)
}

/// The paths of the lists that were regenerated.
#[derive(Default)]
pub struct Refreshed {
    pub all: Vec<String>,
    pub changed: Vec<String>,
}

impl Refreshed {
    fn add(&mut self, path: String, has_changed: bool) {
        if has_changed {
            self.changed.push(path.clone());
        }
        self.all.push(path);
    }
}

impl Repo {
    /// Regenerates every list, and commits those that were not up to date.
    pub(super) fn refresh_all_lists(&self) -> Result<()> {
        let names = subfolders(&self.root.join("projects"));
        let projects: Vec<String> = names.iter().map(|name| format!("projects/{name}")).collect();
        if self.is_sparse {
            for project in &projects {
                self.check_out_whole_project(project)?;
            }
        }
        let refreshed = self.refresh_lists(projects.iter().map(String::as_str))?;
        self.commit(&refreshed.changed, &[], LISTS_REFRESHED).map(drop)
    }

    /// Regenerates the lists of these projects, and the index.
    pub(super) fn refresh_lists<'a>(&self, projects: impl IntoIterator<Item = &'a str>) -> Result<Refreshed> {
        let root = &self.root;
        let mut refreshed = Refreshed::default();
        for project in projects {
            if root.join(project).is_dir() && !files::has_link(root, project) {
                refreshed.add(format!("{project}/{PROJECT}"), refresh_project(root, project)?);
            }
        }
        let entries = self.project_entries()?;
        let template = || {
            format!(
                "# Everywhere — Global Memory Index\n\n> The list is kept by everywhere. The rest is yours.\n\n{}\n\n",
                PROJECTS.heading
            )
        };
        let fill = |file: &str| PROJECTS.fill(file, &remarks::carry_over(file, entries));
        refreshed.add(INDEX.to_owned(), update(&root.join(INDEX), template, fill)?);
        Ok(refreshed)
    }

    /// The entries of the index, also for the projects that a sparse checkout leaves out.
    fn project_entries(&self) -> Result<Vec<String>> {
        let mut entries = BTreeMap::new();
        for name in subfolders(&self.root.join("projects")) {
            let entry = project_entry(&name, &read_text(&self.root.join("projects").join(&name).join(PROJECT)));
            entries.insert(name, entry);
        }
        if self.is_sparse {
            let tree = self.head_tree()?;
            for project in self.folders_in(&tree, "projects").iter().filter(|project| self.is_absent(project)) {
                let file = self.text(&tree, &format!("{project}/{PROJECT}"))?;
                let name = project.trim_start_matches("projects/");
                entries.insert(name.to_owned(), project_entry(name, &file));
            }
        }
        Ok(entries.into_values().flatten().collect())
    }
}

/// A record that may get an entry in its project's list.
struct ListedRecord {
    /// The name of its folder.
    name: String,
    meta: Meta,
    started: Option<Time>,
    /// The date in the folder's name, or else the day on which the session started, or else the whole name.
    date: String,
}

impl ListedRecord {
    fn read(sessions: &Path, name: String) -> Self {
        let meta = Meta::read(&sessions.join(&name));
        let started = meta.started_at();
        let date_in_name = name.get(..10).filter(|start| start.starts_with(|first: char| first.is_ascii_digit()));
        let date = match (date_in_name, started) {
            (Some(date), _) => date.to_owned(),
            (None, Some(started)) => started.utc().format("%Y-%m-%d").to_string(),
            (None, None) => name.clone(),
        };
        Self { name, meta, started, date }
    }

    fn entry(&self, sessions: &Path) -> String {
        let summary = Summary { text: read_text(&sessions.join(&self.name).join(SUMMARY)), ..Summary::default() };
        link(&format!("{} — {}", self.date, summary.headline()), &format!("sessions/{}/{SUMMARY}", self.name))
    }
}

/// Regenerates the list in a project's `PROJECT.md`. Returns whether the file changed.
fn refresh_project(root: &Path, project: &str) -> Result<bool> {
    let sessions = root.join(project).join("sessions");
    let is_record = |name: &String| [META, SUMMARY].iter().any(|file| sessions.join(name).join(file).exists());
    let latest = subfolders(&sessions).into_iter().rev().filter(is_record).take(MAX_CANDIDATES);
    let mut records: Vec<ListedRecord> = latest.map(|name| ListedRecord::read(&sessions, name)).collect();
    let list = root.join(project).join(PROJECT);
    if records.is_empty() && !list.exists() {
        return Ok(false);
    }
    records.sort_by(|a, b| (&b.date, b.started).cmp(&(&a.date, a.started)));
    let entries: Vec<String> = records.iter().take(MAX_LISTED).map(|record| record.entry(&sessions)).collect();
    let template = || new_project_file(project, &records);
    update(&list, template, |file| SESSIONS.fill(&without_dead_links(file, &sessions), &entries))
}

fn new_project_file(project: &str, records: &[ListedRecord]) -> String {
    let name = text::escape_markdown(project.trim_start_matches("projects/"));
    let path = records.iter().find_map(|record| record.meta.project_root().or(record.meta.project_path()));
    let path = text::escape_markdown(&text::one_line(&path.unwrap_or_default(), 1024));
    let heading = SESSIONS.heading;
    format!("# {name}\n\n**Path:** {path}\n\n{heading}\n{LIST_COMMENT}\n\n## Project Overview\n\n{OVERVIEW_COMMENT}\n")
}

/// Where a record is gone, keeps the user's remark but drops the headline, since the session may have been forgotten.
fn without_dead_links(file: &str, sessions: &Path) -> String {
    without_headlines(file, |link| !link.remark.is_empty() && !sessions.join(&link.name).join(SUMMARY).exists())
}

/// A link to a record in a `PROJECT.md`, with the label that we gave it.
pub struct RecordLink<'a> {
    /// The name of the record's folder.
    pub name: String,
    /// The line up to the end of the link.
    pub text: &'a str,
    remark: &'a str,
}

/// A line of a `PROJECT.md` up to the end of its link to a record, if it starts with one.
pub fn record_link_text(line: &str) -> Option<&str> {
    let (_, remark) = SESSIONS.link_in(line)?;
    line.trim_end().strip_suffix(remark)
}

/// A `PROJECT.md` without the links that `is_unwanted` picks. The user's remark on such a link stays.
pub fn without_headlines(file: &str, is_unwanted: impl Fn(&RecordLink) -> bool) -> String {
    let replacement = |line: &str| {
        let (target, remark) = SESSIONS.link_in(line)?;
        let has_our_label = line.split_once(" — ")?.0.len() <= "- [2027-01-31".len();
        let text = record_link_text(line)?;
        let link = RecordLink { name: folder_name(target)?, text, remark };
        if !has_our_label || !is_unwanted(&link) {
            return None;
        }
        let line_end = &line[line.trim_end().len()..];
        Some(if remark.is_empty() { String::new() } else { format!("- {target}{remark}{line_end}") })
    };
    file.split_inclusive('\n').map(|line| replacement(line).unwrap_or_else(|| line.to_owned())).collect()
}

/// The name of a folder, from the way that it is written in a link.
pub fn folder_name(target: &str) -> Option<String> {
    Some(percent_decode_str(target).decode_utf8().ok()?.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_entries_are_replaced() {
        let file = "# P\r\n\r\n## Recent Sessions\r\n<!-- c -->\r\n- [old](sessions/a/summary.md)\r\nA note\r\n- [b](sessions/b/summary.md) my remark\r\n\r\n## Mine\r\n- [pinned](sessions/a/summary.md)\r\n";
        let filled = SESSIONS.fill(file, &["- [new](sessions/c/summary.md)".to_owned()]);
        assert_eq!(filled, file.replace("[old](sessions/a", "[new](sessions/c"));
        assert_eq!(SESSIONS.fill(&SESSIONS.fill(&filled, &[]), &["- [new](sessions/c/summary.md)".to_owned()]), filled);
    }
}
