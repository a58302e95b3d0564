//! Finding the commit that each line of a working file is from, as `git blame` does.
//!
//! libgit2's own blame looks for renames in the whole tree at every commit that changes the file, which takes seconds
//! in a large repository. This walk uses libgit2's diffs, and looks for a rename only where the file first appears.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::HashMap;
use git2::{Commit, Delta, DiffFindOptions, DiffOptions, ErrorCode, ObjectType, Oid, Patch, Repository};

use crate::search::Commitment;

/// The commit that last changed a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LineCommit {
    pub id: Oid,
    pub times: Commitment,
}

/// What git knows of a file.
#[derive(Default)]
pub struct FileHistory {
    /// The commit of each committed line, by its number from 0.
    pub commits: HashMap<usize, LineCommit>,
    /// The paths that the file had in those commits.
    pub paths: Vec<String>,
}

/// The file as one commit has it. Versions sort by time, so the newest is taken first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Version {
    seconds: i64,
    commit: Oid,
    path: PathBuf,
    blob: Oid,
}

/// A line whose commit is still to be found. Both numbers count from 0.
#[derive(Clone, Copy)]
struct Line {
    in_working_file: usize,
    in_version: usize,
}

/// Blames the `wanted` lines of `content`, which is the working copy of the file at `path` in the repository.
pub fn blame(repository: &Repository, path: &Path, content: &str, wanted: Range<usize>) -> Result<FileHistory> {
    let mut history = FileHistory::default();
    let head = match repository.head() {
        Err(error) if error.code() == ErrorCode::UnbornBranch => return Ok(history),
        head => head?.peel_to_commit()?,
    };
    let Some(latest) = version_in(&head, path)? else { return Ok(history) };
    let mut lines = wanted.map(|line| Line { in_working_file: line, in_version: line }).collect();
    let committed = repository.find_blob(latest.blob)?;
    // Git may convert line endings on checkout.
    let lines = take_unchanged(&mut lines, committed.content(), content.as_bytes(), true)?;
    let mut pending = BTreeMap::from([(latest, lines)]);
    while let Some((version, mut lines)) = pending.pop_last() {
        let commit = repository.find_commit(version.commit)?;
        for parent in parent_versions(repository, &commit, &version)? {
            let unchanged = if parent.blob == version.blob {
                std::mem::take(&mut lines)
            } else {
                let old = repository.find_blob(parent.blob)?;
                take_unchanged(&mut lines, old.content(), repository.find_blob(version.blob)?.content(), false)?
            };
            if !unchanged.is_empty() {
                pending.entry(parent).or_default().extend(unchanged);
            }
        }
        if !lines.is_empty() {
            let found = LineCommit { id: version.commit, times: Commitment::of(&commit) };
            history.commits.extend(lines.iter().map(|line| (line.in_working_file, found)));
            history.paths.push(version.path.to_string_lossy().into_owned());
        }
    }
    history.paths.sort_unstable();
    history.paths.dedup();
    Ok(history)
}

fn version_in(commit: &Commit, path: &Path) -> Result<Option<Version>> {
    let entry = match commit.tree()?.get_path(path) {
        Err(error) if error.code() == ErrorCode::NotFound => return Ok(None),
        entry => entry?,
    };
    let seconds = commit.time().seconds();
    let version = Version { seconds, commit: commit.id(), path: path.to_owned(), blob: entry.id() };
    Ok((entry.kind() == Some(ObjectType::Blob)).then_some(version))
}

/// Returns the file's versions in the commit's parents. If one of them is unchanged, it is the only one that counts.
fn parent_versions(repository: &Repository, commit: &Commit, version: &Version) -> Result<Vec<Version>> {
    let mut versions = Vec::new();
    let mut parents_without = Vec::new();
    for parent in commit.parents() {
        match version_in(&parent, &version.path)? {
            Some(earlier) if earlier.blob == version.blob => return Ok(vec![earlier]),
            Some(earlier) => versions.push(earlier),
            None => parents_without.push(parent),
        }
    }
    for parent in parents_without {
        if let Some(path) = renamed_from(repository, &parent, commit, &version.path)? {
            versions.extend(version_in(&parent, &path)?);
        }
    }
    Ok(versions)
}

/// Returns the path in `parent` of the file that `commit` renamed to `path`.
fn renamed_from(repository: &Repository, parent: &Commit, commit: &Commit, path: &Path) -> Result<Option<PathBuf>> {
    let trees = [parent.tree()?, commit.tree()?];
    let all = repository.diff_tree_to_tree(Some(&trees[0]), Some(&trees[1]), None)?;
    // Only the deleted files have to be compared with this one.
    let mut options = DiffOptions::new();
    options.disable_pathspec_match(true).pathspec(path)?;
    for deleted in all.deltas().filter(|delta| delta.status() == Delta::Deleted) {
        options.pathspec(deleted.old_file().path_bytes().unwrap_or_default())?;
    }
    let mut diff = repository.diff_tree_to_tree(Some(&trees[0]), Some(&trees[1]), Some(&mut options))?;
    diff.find_similar(Some(DiffFindOptions::new().renames(true)))?;
    let renamed = diff.deltas().find(|delta| delta.status() == Delta::Renamed && delta.new_file().path() == Some(path));
    Ok(renamed.and_then(|delta| delta.old_file().path().map(Path::to_owned)))
}

/// Removes the lines of `new` that `old` has too, and returns them with their numbers in `old`.
fn take_unchanged(lines: &mut Vec<Line>, old: &[u8], new: &[u8], ignore_line_ends: bool) -> Result<Vec<Line>> {
    let mut options = DiffOptions::new();
    options.context_lines(0).indent_heuristic(true).force_text(true).ignore_whitespace_eol(ignore_line_ends);
    let patch = Patch::from_buffers(old, None, new, None, Some(&mut options))?;
    // A side of a hunk that has no lines starts at the line before.
    let range = |start: u32, count: u32| {
        let start = start as usize - usize::from(count > 0);
        start..start + count as usize
    };
    let mut hunks = Vec::new();
    for number in 0..patch.num_hunks() {
        let (hunk, _) = patch.hunk(number)?;
        hunks.push((range(hunk.old_start(), hunk.old_lines()), range(hunk.new_start(), hunk.new_lines())));
    }
    let mut unchanged = Vec::new();
    lines.retain(|line| {
        let above = &hunks[..hunks.partition_point(|(_, new)| new.start <= line.in_version)];
        let (old, new) = above.last().cloned().unwrap_or_default();
        let is_changed = new.contains(&line.in_version);
        if !is_changed {
            unchanged.push(Line { in_version: old.end + (line.in_version - new.end), ..*line });
        }
        is_changed
    });
    Ok(unchanged)
}
