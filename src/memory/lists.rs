//! `PROJECT.md` and `INDEX.md`. Their entries are made from the records, so every machine makes the same ones, and
//! they are never merged. Every other line in those files is the user's.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::record::FILES;
use super::{Meta, read_text};
use crate::agents::Scan;
use crate::files;
use crate::limits;
use crate::session::{Summary, text};

pub const INDEX: &str = "INDEX.md";
pub const PROJECT: &str = "PROJECT.md";
const MOST_LISTED: usize = 30;

/// One of the two kinds of list.
pub struct List {
    heading: &'static str,
    /// What the link of an entry starts and ends with.
    target: (&'static str, &'static str),
}

const SESSIONS: List = List { heading: "## Recent Sessions", target: ("](sessions/", "/summary.md)") };
const PROJECTS: List = List { heading: "## Projects", target: ("](projects/", "/PROJECT.md)") };

impl List {
    /// The list that the file at this path holds.
    pub fn at(path: &str) -> Option<Self> {
        match path.split('/').collect::<Vec<_>>()[..] {
            [INDEX] => Some(PROJECTS),
            ["projects", _, PROJECT] => Some(SESSIONS),
            _ => None,
        }
    }

    /// A line to which the user has added a remark is theirs.
    fn is_entry(&self, line: &str) -> bool {
        let after = line
            .split_once(self.target.0)
            .and_then(|(_, rest)| rest.split_once(self.target.1))
            .map(|(_, after)| after.trim_end());
        line.starts_with("- [")
            && after
                .is_some_and(|after| after.is_empty() || (self.heading == PROJECTS.heading && after.starts_with(" —")))
    }

    /// The file with these entries in place of its own.
    pub fn fill(&self, file: &str, entries: &[String]) -> String {
        let newline = if file.contains("\r\n") { "\r\n" } else { "\n" };
        let mut lines: Vec<&str> = file.lines().collect();
        let heading = lines
            .iter()
            .position(|line| line.trim_start_matches('\u{feff}').trim_end().eq_ignore_ascii_case(self.heading));
        let start = heading.unwrap_or_else(|| {
            lines.extend(["", self.heading]);
            lines.len() - 1
        }) + 1;
        let end = (start..lines.len()).find(|at| lines[*at].starts_with("## ")).unwrap_or(lines.len());
        let (section, is_comment) = (&lines[start..end], |line: &&&str| line.starts_with("<!--"));
        let lead = section.iter().take_while(|line| is_comment(line) || line.trim().is_empty()).count();
        let after_comments =
            section[..lead].iter().rposition(|line| is_comment(&line)).map_or(lead.min(1), |last| last + 1);
        let at = section.iter().position(|line| self.is_entry(line)).unwrap_or(after_comments);
        let rest = section[at..].iter().copied().filter(|line| !self.is_entry(line));
        let with_remark = |entry| {
            let has_remark =
                |line: &&str| line.strip_prefix::<&String>(entry).is_some_and(|rest| rest.starts_with(' '));
            section.iter().copied().filter(|line| self.is_entry(line)).find(has_remark).unwrap_or(entry)
        };
        let filled = lines[..start + at]
            .iter()
            .copied()
            .chain(entries.iter().map(with_remark))
            .chain(rest)
            .chain(lines[end..].iter().copied());
        filled.flat_map(|line| [line, newline]).collect()
    }

    /// The file without its entries and its heading.
    pub fn users_part(&self, file: &str) -> String {
        self.fill(file, &[]).lines().filter(|line| *line != self.heading).flat_map(|line| [line, "\n"]).collect()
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
    let label = text::inert(label).replace('[', "\\[").replace(']', "\\]");
    let target = target.replace('%', "%25").replace(' ', "%20").replace('(', "%28").replace(')', "%29");
    format!("- [{label}]({target})")
}

/// A project's entry in the index. `read` gives the text of a file of the repo.
fn project_entry(name: &str, read: impl Fn(&str) -> String) -> Option<String> {
    let path = format!("projects/{name}/{PROJECT}");
    let file = Some(read(&path)).filter(|file| !file.is_empty())?;
    Some(format!("{} — {}", link(name, &path), path_in(&file)).trim_end().to_owned())
}

/// What the user has written after entries of the index, by project.
pub fn remarks(index: &str, read: impl Fn(&str) -> String) -> BTreeMap<String, String> {
    let remark = |line: &str| {
        let name = line.split_once(PROJECTS.target.0)?.1.split_once(PROJECTS.target.1)?.0;
        let name = percent_encoding::percent_decode_str(name).decode_utf8().ok()?;
        let remark = line.trim_end().strip_prefix(&project_entry(&name, &read)?).filter(|it| it.starts_with(' '))?;
        Some((name.into_owned(), remark.to_owned()))
    };
    index.lines().filter(|line| PROJECTS.is_entry(line)).filter_map(remark).collect()
}

/// The index with only the entries that have these remarks. The next refresh adds the others.
pub fn with_remarks(index: &str, remarks: &BTreeMap<String, String>, read: impl Fn(&str) -> String) -> String {
    let entries = remarks.iter().filter_map(|(name, remark)| Some(project_entry(name, &read)? + remark));
    PROJECTS.fill(&PROJECTS.fill(index, &[]), &entries.collect::<Vec<_>>())
}

/// Writes a list's file if it has changed. One that is not UTF-8 is the user's to mend, and is left alone.
fn update(path: &Path, list: &List, skeleton: impl FnOnce() -> String, entries: &[String]) -> Result<()> {
    let old = if path.symlink_metadata().is_ok() {
        limits::read_to_string(path, limits::NOTE).ok().filter(|_| !path.is_symlink())
    } else {
        Some(String::new())
    };
    let Some(old) = old else { return Ok(()) };
    let new = list.fill(&if old.trim().is_empty() { skeleton() } else { old.clone() }, entries);
    if new == old { Ok(()) } else { files::replace(path, new.as_bytes()) }
}

/// Remakes the lists of these projects, and the index. Returns the paths of their files.
pub fn refresh<'a>(root: &Path, projects: impl IntoIterator<Item = &'a str>) -> Result<Vec<String>> {
    let mut paths = vec![INDEX.to_owned()];
    for project in projects.into_iter().filter(|project| root.join(project).is_dir() && !files::has_link(root, project))
    {
        refresh_project(root, project)?;
        paths.push(format!("{project}/{PROJECT}"));
    }
    let entry = |name: String| project_entry(&name, |path| read_text(&root.join(path)));
    let entries: Vec<String> = subfolders(&root.join("projects")).into_iter().filter_map(entry).collect();
    let skeleton = || {
        format!(
            "# Everywhere — Global Memory Index\n\n> The list is kept by everywhere. The rest is yours.\n\n{}\n\n",
            PROJECTS.heading
        )
    };
    update(&root.join(INDEX), &PROJECTS, skeleton, &entries).map(|()| paths)
}

fn refresh_project(root: &Path, project: &str) -> Result<()> {
    let sessions = root.join(project).join("sessions");
    // Names start with the date, so only the last few have to be opened.
    let latest = subfolders(&sessions).into_iter().rev().take(2 * MOST_LISTED);
    let mut records: Vec<_> = latest.map(|name| (Meta::read(&sessions.join(&name)), name)).collect();
    records.sort_by_cached_key(|(meta, name)| {
        std::cmp::Reverse((name.get(..10).map(str::to_owned), meta.time("started_at")))
    });
    let entry = |(_, name): &(Meta, String)| {
        let summary = Summary { text: read_text(&sessions.join(name).join(FILES[0])), ..Summary::default() };
        link(
            &format!("{} — {}", name.get(..10).unwrap_or(name), summary.headline()),
            &format!("sessions/{name}/{}", FILES[0]),
        )
    };
    let skeleton = || {
        let name = text::inert(project.trim_start_matches("projects/"));
        let path = records
            .iter()
            .find_map(|(meta, _)| meta.text("project_root").or(meta.text("project_path")))
            .unwrap_or_default();
        let (path, heading) = (text::inert(&text::one_line(&path, 1024)), SESSIONS.heading);
        format!(
            "# {name}\n\n**Path:** {path}\n\n{heading}\n<!-- The latest sessions, newest first. Kept by everywhere. -->\n\n## Project Overview\n\n<!-- Yours to write. -->\n"
        )
    };
    update(
        &root.join(project).join(PROJECT),
        &SESSIONS,
        skeleton,
        &records.iter().take(MOST_LISTED).map(entry).collect::<Vec<_>>(),
    )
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
