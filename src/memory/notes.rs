//! What the user wrote in the repo, apart from the records.

use std::path::Path;

use super::lists::{self, List, PROJECT};
use super::read_text;
use super::repo::INSIGHTS;

pub struct Project {
    /// Below the repo's root.
    pub folder: String,
    pub path: String,
}

pub struct Note {
    /// The file, below the repo's root.
    pub file: String,
    pub text: String,
}

pub fn projects(root: &Path) -> Vec<Project> {
    let project = |name: String| {
        let folder = format!("projects/{name}");
        Project { path: lists::path_in(&read_text(&root.join(&folder).join(PROJECT))).to_owned(), folder }
    };
    lists::subfolders(&root.join("projects")).into_iter().map(project).collect()
}

/// The user's own sections of these projects' `PROJECT.md`, then the global insights. Empty ones are left out.
pub fn notes<'a>(root: &Path, projects: impl IntoIterator<Item = &'a str>) -> Vec<Note> {
    let files = projects.into_iter().map(|folder| format!("{folder}/{PROJECT}")).chain([INSIGHTS.0.to_owned()]);
    let note = |file: String| {
        let whole = read_text(&root.join(&file));
        let own = List::at(&file).map_or(whole.clone(), |list| list.users_part(&whole));
        let is_skeleton = |line: &str| {
            let is_comment = line.starts_with("<!--") && line.ends_with("-->");
            is_comment
                || line.starts_with("**Path:**")
                || line.starts_with("> Patterns and learnings that span")
                || (!line.is_empty() && INSIGHTS.1.lines().any(|ours| ours == line))
        };
        let lines = own
            .lines()
            .map(str::trim_end)
            .enumerate()
            .filter(|(at, line)| !(is_skeleton(line) || *at == 0 && line.starts_with("# ")));
        let text = lines.map(|(_, line)| line).collect::<Vec<_>>().join("\n").trim().to_owned();
        text.lines().any(|line| !line.is_empty() && !line.starts_with('#')).then_some(Note { file, text })
    };
    files.filter_map(note).collect()
}
