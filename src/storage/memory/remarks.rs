//! The user's remarks in `INDEX.md`.
//!
//! An entry has the form `- [name](projects/name/PROJECT.md) — /path`, and is regenerated. Whatever the user writes
//! after the path is a *remark*, and has to be carried over to the new entry.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::lists::{PROJECT, PROJECTS, folder_name, project_entry};

/// The remarks of an index, by the folder that their entries link to.
pub type Remarks = BTreeMap<String, Remark>;

pub struct Remark {
    /// The generated part of the line.
    entry: String,
    text: String,
}

/// A line of the index that links to a project.
struct IndexLine<'a> {
    whole: &'a str,
    folder: &'a str,
    /// What follows the link: the dash, the path and any remark.
    tail: &'a str,
}

fn entries_in(index: &str) -> impl Iterator<Item = IndexLine<'_>> {
    index.lines().filter(|line| PROJECTS.is_entry(line)).filter_map(|line| {
        let (folder, tail) = PROJECTS.link_in(line)?;
        Some(IndexLine { whole: line.trim_end(), folder, tail })
    })
}

/// The remark in a line's `tail`, if the tail starts with `generated`, which is the dash and the path.
fn remark_after<'a>(tail: &'a str, generated: &str) -> Option<&'a str> {
    tail.strip_prefix(generated).filter(|remark| remark.is_empty() || remark.starts_with(' '))
}

/// The remark in a line's `tail`, even if the project's path has changed since the line was generated.
fn remark_in<'a>(tail: &'a str, generated: Option<&str>) -> &'a str {
    if let Some(remark) = generated.and_then(|generated| remark_after(tail, generated)) {
        return remark;
    }
    match tail.strip_prefix(" — ").and_then(|rest| rest.strip_prefix(['/', '~'])) {
        // The old path is taken to end at the first space.
        Some(path_and_remark) => path_and_remark.trim_start_matches(|character| character != ' '),
        None => tail.trim_start_matches(" —"),
    }
}

/// Appends the remarks in `index` to these new entries. A project that was renamed is recognized by its path.
pub fn carry_over(index: &str, entries: Vec<String>) -> Vec<String> {
    let tails: HashMap<&str, &str> = entries_in(index).map(|line| (line.folder, line.tail)).collect();
    let folders: HashSet<&str> = entries.iter().filter_map(|entry| Some(PROJECTS.link_in(entry)?.0)).collect();
    let orphans: Vec<&str> =
        entries_in(index).filter(|line| !folders.contains(line.folder)).map(|line| line.tail).collect();
    let remark = |entry: &str| {
        let (folder, generated) = PROJECTS.link_in(entry)?;
        let has_path = generated != " —";
        match tails.get(folder) {
            Some(tail) => Some(remark_in(tail, Some(generated))),
            None if has_path => orphans.iter().find_map(|tail| remark_after(tail, generated)),
            None => None,
        }
    };
    entries.iter().map(|entry| format!("{entry}{}", remark(entry).unwrap_or_default())).collect()
}

/// Finds the remarks in an index. `read` gives the text of a file of the repo.
pub fn of(index: &str, read: impl Fn(&str) -> Result<String>) -> Result<Remarks> {
    let mut remarks = Remarks::new();
    for line in entries_in(index) {
        let Some(name) = folder_name(line.folder) else { continue };
        let file = read(&format!("projects/{name}/{PROJECT}"))?;
        let generated = project_entry(&name, &file);
        let remark = remark_in(line.tail, generated.as_deref().and_then(|entry| Some(PROJECTS.link_in(entry)?.1)));
        if !remark.is_empty()
            && let Some(entry) = line.whole.strip_suffix(remark)
        {
            remarks.insert(line.folder.to_owned(), Remark { entry: entry.to_owned(), text: remark.to_owned() });
        }
    }
    Ok(remarks)
}

/// Merges both sides' remarks into `index`. Returns `None` if no remark is left.
///
/// The result lists only the entries that have a remark. The next refresh adds the others.
pub fn merged_into(index: &str, base: &Remarks, ours: Remarks, theirs: Remarks) -> Option<String> {
    let is_unchanged = |folder: &str, remark: &Remark| base.get(folder).is_some_and(|old| old.text == remark.text);
    let mut merged = theirs;
    // A remark that we deleted and they did not change goes.
    merged.retain(|folder, remark| ours.contains_key(folder) || !is_unchanged(folder, remark));
    for (folder, mut remark) in ours {
        if is_unchanged(&folder, &remark) {
            continue;
        }
        if let Some(theirs) = merged.get(&folder)
            && !is_unchanged(&folder, theirs)
        {
            let old = base.get(&folder).map_or("", |old| &old.text);
            remark.text = joined(&theirs.text, &remark.text, old);
        }
        merged.insert(folder, remark);
    }
    let entries: Vec<String> = merged.into_values().map(|remark| remark.entry + &remark.text).collect();
    (!entries.is_empty()).then(|| PROJECTS.fill(index, &entries))
}

/// Joins two remarks. If both extend the `old` remark, the result has that only once.
fn joined(first: &str, second: &str, old: &str) -> String {
    let added = second.strip_prefix(old).filter(|_| first.starts_with(old)).unwrap_or(second);
    if first.contains(added) { first.to_owned() } else { [first, added].concat() }
}
