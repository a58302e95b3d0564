//! What the user wrote in the repo, apart from the records.

use std::path::Path;

use super::lists::{self, List, PROJECT};
use super::read_text;
use super::repo::INSIGHTS;

pub struct ProjectFolder {
    /// The project's folder, relative to the repo's root.
    pub folder: String,
    /// The path of the project's checkout, as its `PROJECT.md` gives it.
    pub path: String,
    /// The text of its `PROJECT.md`.
    file: String,
}

pub struct Note {
    /// The file, below the repo's root.
    pub file: String,
    pub text: String,
}

pub fn projects(root: &Path) -> Vec<ProjectFolder> {
    let project = |name: String| {
        let folder = format!("projects/{name}");
        let file = read_text(&root.join(&folder).join(PROJECT));
        ProjectFolder { path: lists::path_in(&file).to_owned(), folder, file }
    };
    lists::subfolders(&root.join("projects")).into_iter().map(project).collect()
}

/// The user's own sections of these projects' `PROJECT.md`, then the global insights. Empty ones are left out.
pub fn notes<'a>(root: &Path, projects: impl IntoIterator<Item = &'a ProjectFolder>) -> Vec<Note> {
    let note = |file: String, whole: &str| Some(Note { text: written_in(&file, whole)?, file });
    let own = projects.into_iter().map(|project| note(format!("{}/{PROJECT}", project.folder), &project.file));
    own.chain([note(INSIGHTS.path.to_owned(), &read_text(&root.join(INSIGHTS.path)))]).flatten().collect()
}

/// What the user wrote in the file at this path, if anything.
pub(super) fn written_in(path: &str, whole: &str) -> Option<String> {
    let own = List::at(path).map_or_else(|| whole.to_owned(), |list| list.users_part(whole));
    let is_from_template = |line: &str| {
        let is_comment = line.starts_with("<!--") && line.ends_with("-->");
        is_comment
            || line.starts_with("**Path:**")
            || line.starts_with("> Patterns and learnings that span")
            || (!line.is_empty() && INSIGHTS.text.lines().any(|ours| ours == line))
    };
    let mut lines = Vec::new();
    for (number, line) in own.lines().map(str::trim_end).enumerate() {
        let is_title = number == 0 && line.starts_with("# ");
        if !is_title && !is_from_template(line) {
            lines.push(line);
        }
    }
    let text = lines.join("\n").trim().to_owned();
    // Headings alone do not count as a note.
    text.lines().any(|line| !line.is_empty() && !line.starts_with('#')).then_some(text)
}
