//! Turns a change to a file into the lines of a diff.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use crate::model::session::{Change, Edit};

const CONTEXT_LINES: usize = 3;
/// After this long the comparison settles for a coarser answer.
const TIMEOUT: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Unchanged,
    Removed,
    Added,
    /// Lines are left out here. The text, if any, says where the next ones are.
    Gap,
}

impl Side {
    /// Reads the sign off a line of a diff.
    pub fn split(line: &str) -> (Self, &str) {
        let sides = [Self::Gap, Self::Added, Self::Removed, Self::Unchanged];
        sides
            .into_iter()
            .find_map(|side| Some((side, line.strip_prefix(side.sign())?)))
            .unwrap_or((Self::Unchanged, line))
    }

    pub fn sign(self) -> &'static str {
        match self {
            Self::Unchanged => " ",
            Self::Removed => "-",
            Self::Added => "+",
            Self::Gap => "@@",
        }
    }
}

pub fn lines<'a>(edit: &Edit<'a>) -> Vec<(Side, &'a str)> {
    match edit {
        Edit::Delete => Vec::new(),
        Edit::Hunks { lines, .. } => lines
            .iter()
            .map(|line| Side::split(line))
            .skip_while(|(side, text)| *side == Side::Gap && (text.is_empty() || text.starts_with(" -")))
            .collect(),
        Edit::Replace { old, new } => {
            let old: Vec<&str> = old.lines().collect();
            let new: Vec<&str> = new.lines().collect();
            let diff = TextDiff::configure().timeout(TIMEOUT).diff_slices(&old, &new);
            let mut lines = Vec::new();
            for group in diff.grouped_ops(CONTEXT_LINES) {
                if !lines.is_empty() {
                    lines.push((Side::Gap, ""));
                }
                for change in group.iter().flat_map(|operation| operation.iter_changes(&old, &new)) {
                    let side = match change.tag() {
                        ChangeTag::Equal => Side::Unchanged,
                        ChangeTag::Delete => Side::Removed,
                        ChangeTag::Insert => Side::Added,
                    };
                    lines.push((side, change.value()));
                }
            }
            lines
        }
    }
}

/// How many lines were added, and how many removed.
pub fn totals(changes: &[Change]) -> (usize, usize) {
    let sides: Vec<Side> = changes.iter().flat_map(|change| lines(&change.edit)).map(|(side, _)| side).collect();
    let count = |wanted: Side| sides.iter().filter(|side| **side == wanted).count();
    (count(Side::Added), count(Side::Removed))
}

/// Returns the file's path, and whether it was deleted or moved.
pub fn heading(change: &Change, shorten: impl Fn(&str) -> &str) -> String {
    match change.edit {
        Edit::Delete => format!("{} (deleted)", shorten(change.path)),
        Edit::Hunks { moved_to: Some(target), .. } => format!("{} → {}", shorten(change.path), shorten(target)),
        _ => shorten(change.path).to_owned(),
    }
}

pub fn unified(changes: &[Change]) -> String {
    let mut text = String::new();
    for change in changes {
        text.extend(["@@ ", &heading(change, |path| path), "\n"]);
        for (side, line) in lines(&change.edit) {
            text.extend([side.sign(), line, "\n"]);
        }
    }
    text
}
