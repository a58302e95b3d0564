//! `PROJECT.md` and `INDEX.md`. Their entries are made from the records, so every machine makes the same ones, and
//! they are never merged. Every other line in those files is the user's.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use foldhash::HashSet;
use percent_encoding::percent_decode_str;

use super::commit::LISTS_REFRESHED;
use super::record::{FILES, META};
use super::{Meta, Repo, read_text, remarks};
use crate::agents::Scan;
use crate::model::session::{Summary, text};
use crate::platform::files;
use crate::platform::limits;

pub const INDEX: &str = "INDEX.md";
pub const PROJECT: &str = "PROJECT.md";
const MAX_LISTED: usize = 30;
/// Folder names start with the date, so only this many records of a project are opened to find the latest.
pub const MAX_CANDIDATES: usize = 2 * MAX_LISTED;

/// One of the two kinds of list.
pub struct List {
    heading: &'static str,
    /// What the link of an entry starts and ends with.
    target: (&'static str, &'static str),
}

const SESSIONS: List = List { heading: "## Recent Sessions", target: ("](sessions/", "/summary.md)") };
pub const PROJECTS: List = List { heading: "## Projects", target: ("](projects/", "/PROJECT.md)") };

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
        line.trim_start_matches('\u{feff}').trim_end().eq_ignore_ascii_case(self.heading)
    }

    /// For a line that starts like an entry, the folder that it links to, and what follows the link.
    pub fn link_in<'a>(&self, line: &'a str) -> Option<(&'a str, &'a str)> {
        let (_, target) = line.strip_prefix("- [")?.split_once(self.target.0)?;
        target.split_once(self.target.1).map(|(folder, after)| (folder, after.trim_end()))
    }

    /// A line to which the user has added a remark is theirs.
    pub fn is_entry(&self, line: &str) -> bool {
        let is_path = |after: &str| self.heading == PROJECTS.heading && after.starts_with(" —");
        self.link_in(line).is_some_and(|(_, after)| after.is_empty() || is_path(after))
    }

    /// The file with these entries in place of its own.
    pub fn fill(&self, file: &str, entries: &[String]) -> String {
        let newline = if file.contains("\r\n") { "\r\n" } else { "\n" };
        let mut lines: Vec<&str> = file.lines().collect();
        let heading = lines.iter().position(|line| self.is_heading(line));
        let start = heading.unwrap_or_else(|| {
            lines.extend(["", self.heading]);
            lines.len() - 1
        }) + 1;
        let end = (start..lines.len()).find(|at| lines[*at].starts_with("## ")).unwrap_or(lines.len());
        let (section, is_comment) = (&lines[start..end], |line: &&&str| line.starts_with("<!--"));
        let lead = section.iter().take_while(|line| is_comment(line) || line.trim().is_empty()).count();
        let after_comments =
            section[..lead].iter().rposition(|line| is_comment(&line)).map_or(lead.min(1), |last| last + 1);
        let remarked_above =
            |at: usize| section[..at].iter().rev().take_while(|line| self.link_in(line).is_some()).count();
        let at =
            section.iter().position(|line| self.is_entry(line)).map_or(after_comments, |at| at - remarked_above(at));
        let rest: Vec<&str> = section[at..].iter().copied().filter(|line| !self.is_entry(line)).collect();
        let list = self.interleave(entries.iter().map(String::as_str).collect(), rest);
        [&lines[..start + at], &list, &lines[end..]].concat().into_iter().flat_map(|line| [line, newline]).collect()
    }

    /// A line of the user's stands for the entry that it was. Their lines keep their order, so that they merge well.
    fn interleave<'a>(&self, entries: Vec<&'a str>, users: Vec<&'a str>) -> Vec<&'a str> {
        let folder = |line: &'a str| self.link_in(line).map(|(folder, _)| folder);
        let remarked: HashSet<&str> = users.iter().copied().filter_map(folder).collect();
        let (mut list, mut users) = (Vec::new(), users.into_iter().peekable());
        for entry in entries {
            if folder(entry).is_some_and(|folder| remarked.contains(folder)) {
                list.extend(std::iter::from_fn(|| users.next_if(|line| folder(line) == folder(entry))));
            } else {
                list.push(entry);
            }
        }
        list.into_iter().chain(users).collect()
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

/// Writes a list's file if it has changed, and returns whether it had. One that is not UTF-8 is the user's to mend, and
/// is left alone.
fn update(path: &Path, skeleton: impl FnOnce() -> String, fill: impl FnOnce(&str) -> String) -> Result<bool> {
    let old = if path.symlink_metadata().is_ok() {
        limits::read_to_string(path, limits::NOTE).ok().filter(|_| !path.is_symlink())
    } else {
        Some(String::new())
    };
    let Some(old) = old else { return Ok(false) };
    let new = fill(&if old.trim().is_empty() { skeleton() } else { old.clone() });
    if new == old { Ok(false) } else { files::replace(path, new.as_bytes()).map(|()| true) }
}

/// The paths of the lists that were made anew.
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
    /// Remakes every list, and commits those that were not up to date.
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

    /// Remakes the lists of these projects, and the index.
    pub(super) fn refresh_lists<'a>(&self, projects: impl IntoIterator<Item = &'a str>) -> Result<Refreshed> {
        let root = &self.root;
        let mut refreshed = Refreshed::default();
        for project in projects {
            if root.join(project).is_dir() && !files::has_link(root, project) {
                refreshed.add(format!("{project}/{PROJECT}"), refresh_project(root, project)?);
            }
        }
        let entries = self.project_entries()?;
        let skeleton = || {
            format!(
                "# Everywhere — Global Memory Index\n\n> The list is kept by everywhere. The rest is yours.\n\n{}\n\n",
                PROJECTS.heading
            )
        };
        let fill = |file: &str| PROJECTS.fill(file, &remarks::kept_from(file, entries));
        refreshed.add(INDEX.to_owned(), update(&root.join(INDEX), skeleton, fill)?);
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

fn refresh_project(root: &Path, project: &str) -> Result<bool> {
    let sessions = root.join(project).join("sessions");
    let is_record = |name: &String| [META, FILES[0]].iter().any(|file| sessions.join(name).join(file).exists());
    let latest = subfolders(&sessions).into_iter().rev().filter(is_record).take(MAX_CANDIDATES);
    let mut records: Vec<_> = latest.map(|name| (Meta::read(&sessions.join(&name)), name)).collect();
    let list = root.join(project).join(PROJECT);
    if records.is_empty() && !list.exists() {
        return Ok(false);
    }
    let date = |(meta, name): &(Meta, String)| {
        let named = name.get(..10).filter(|start| start.starts_with(|it: char| it.is_ascii_digit()));
        let started = || meta.time("started_at").map(|time| time.utc().format("%Y-%m-%d").to_string());
        named.map(str::to_owned).or_else(started).unwrap_or_else(|| name.clone())
    };
    records.sort_by_cached_key(|record| std::cmp::Reverse((date(record), record.0.time("started_at"))));
    let entry = |record @ (_, name): &(Meta, String)| {
        let summary = Summary { text: read_text(&sessions.join(name).join(FILES[0])), ..Summary::default() };
        link(&format!("{} — {}", date(record), summary.headline()), &format!("sessions/{name}/{}", FILES[0]))
    };
    let skeleton = || {
        let name = text::escape_markdown(project.trim_start_matches("projects/"));
        let path = records
            .iter()
            .find_map(|(meta, _)| meta.text("project_root").or(meta.text("project_path")))
            .unwrap_or_default();
        let (path, heading) = (text::escape_markdown(&text::one_line(&path, 1024)), SESSIONS.heading);
        format!(
            "# {name}\n\n**Path:** {path}\n\n{heading}\n<!-- The latest sessions, newest first. Kept by everywhere. -->\n\n## Project Overview\n\n<!-- Yours to write. -->\n"
        )
    };
    let entries: Vec<String> = records.iter().take(MAX_LISTED).map(entry).collect();
    update(&list, skeleton, |file| SESSIONS.fill(&without_dead_links(file, &sessions), &entries))
}

/// A remark outlives its record. The headline does not, since the session may have been forgotten.
fn without_dead_links(file: &str, sessions: &Path) -> String {
    without_headlines(file, |link| !link.remark.is_empty() && !sessions.join(&link.name).join(FILES[0]).exists())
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
