//! What the user has written after a project's path in `INDEX.md`, whose entries are otherwise made anew.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::lists::{PROJECT, PROJECTS, folder_name, project_entry};

/// By the folder that an entry links to: the entry, and the remark on it.
pub type Remarks = BTreeMap<String, (String, String)>;

/// Each entry of an index, with the folder that it links to and what follows the link.
fn entries_in(index: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    let entries = index.lines().filter(|line| PROJECTS.is_entry(line));
    entries.filter_map(|line| PROJECTS.link_in(line).map(|(folder, tail)| (line.trim_end(), folder, tail)))
}

/// What is left of a line's `tail` without `ours`, which is the dash and the path.
fn after<'a>(tail: &'a str, ours: &str) -> Option<&'a str> {
    tail.strip_prefix(ours).filter(|remark| remark.is_empty() || remark.starts_with(' '))
}

/// The same, also if the path has been changed since the line was made.
fn remark_in<'a>(tail: &'a str, ours: Option<&str>) -> &'a str {
    let old_path =
        || tail.strip_prefix(" — ")?.strip_prefix(['/', '~']).map(|rest| rest.trim_start_matches(|it| it != ' '));
    ours.and_then(|ours| after(tail, ours)).or_else(old_path).unwrap_or(tail.trim_start_matches(" —"))
}

/// New entries with the remarks that the index has on them. A project that was renamed is known by its path.
pub fn kept_from(index: &str, entries: Vec<String>) -> Vec<String> {
    let tails: HashMap<&str, &str> = entries_in(index).map(|(_, folder, tail)| (folder, tail)).collect();
    let folders: HashSet<&str> = entries.iter().filter_map(|entry| Some(PROJECTS.link_in(entry)?.0)).collect();
    let orphans: Vec<&str> = entries_in(index).filter(|it| !folders.contains(it.1)).map(|it| it.2).collect();
    let remark = |entry: &str| {
        let (folder, ours) = PROJECTS.link_in(entry)?;
        let renamed = || orphans.iter().find_map(|tail| after(tail, ours)).filter(|_| ours != " —");
        tails.get(folder).map(|tail| remark_in(tail, Some(ours))).or_else(renamed)
    };
    entries.iter().map(|entry| format!("{entry}{}", remark(entry).unwrap_or_default())).collect()
}

/// `read` gives the text of a file of the repo.
pub fn of(index: &str, read: impl Fn(&str) -> Result<String>) -> Result<Remarks> {
    let mut remarks = Remarks::new();
    for (line, folder, tail) in entries_in(index) {
        let Some(name) = folder_name(folder) else { continue };
        let file = read(&format!("projects/{name}/{PROJECT}"))?;
        let ours = project_entry(&name, &file);
        let remark = remark_in(tail, ours.as_deref().and_then(|ours| Some(PROJECTS.link_in(ours)?.1)));
        if let Some(entry) = line.strip_suffix(remark).filter(|_| !remark.is_empty()) {
            remarks.insert(folder.to_owned(), (entry.to_owned(), remark.to_owned()));
        }
    }
    Ok(remarks)
}

/// The index with only the entries that have a remark after a merge, if any has. The next refresh adds the others.
pub fn merged_into(index: &str, [base, ours, mut merged]: [Remarks; 3]) -> Option<String> {
    let is_old = |folder: &String, remark: &String| base.get(folder).is_some_and(|(_, old)| old == remark);
    merged.retain(|folder, (_, remark)| ours.contains_key(folder) || !is_old(folder, remark));
    for (folder, (entry, remark)) in ours.into_iter().filter(|(folder, (_, remark))| !is_old(folder, remark)) {
        let theirs = merged.get(&folder).map(|(_, theirs)| theirs).filter(|theirs| !is_old(&folder, theirs));
        let old = base.get(&folder).map_or("", |(_, old)| old);
        let both = theirs.map(|theirs| joined(theirs, &remark, old)).unwrap_or(remark);
        merged.insert(folder, (entry, both));
    }
    let entries: Vec<String> = merged.into_values().map(|(entry, remark)| entry + &remark).collect();
    (!entries.is_empty()).then(|| PROJECTS.fill(index, &entries))
}

/// The `old` remark is there once if both have added to it.
fn joined(first: &str, second: &str, old: &str) -> String {
    let added = second.strip_prefix(old).filter(|_| first.starts_with(old)).unwrap_or(second);
    if first.contains(added) { first.to_owned() } else { [first, added].concat() }
}
