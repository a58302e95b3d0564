//! Finding the sessions that wrote a commit, by the lines that it changed.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use git2::{Commit, Diff, DiffDelta, DiffOptions, Patch, Repository};

use super::align::STRONG_WEIGHT;
use super::attribute::is_same_path;
use super::{Commitment, SessionEdit, TracedFile, load_edits};
use crate::index::{Catalog, HashedLine, Index, Position};
use crate::model::project::Project;
use crate::platform::{limits, paths};

/// A session wrote a commit if it wrote this percentage of the changes to the files that any session has edited.
const MIN_PERCENT: usize = 15;
/// This much is a real part of a commit of any size.
const SUBSTANTIAL_WEIGHT: usize = 600;

/// What one top-level session and its sub-agents wrote of a commit.
pub struct Contribution<'a> {
    /// The edit that wrote the most.
    pub largest: SessionEdit<'a>,
    /// How many of the commit's changed lines are the session's.
    pub lines: usize,
    pub weight: usize,
}

/// The changed lines of one edit, or of one session.
#[derive(Default, Clone, Copy)]
struct Tally {
    lines: usize,
    weight: usize,
}

impl Tally {
    fn add_line(&mut self, weight: usize) {
        self.lines += 1;
        self.weight += weight;
    }
}

/// Returns the sessions that wrote a real part of the commit, the largest part first. A merge stands for all that it
/// brought in.
pub fn contributions<'a>(
    index: &Index,
    catalog: &'a Catalog,
    repository: &Repository,
    project: &Project,
    commit: &Commit,
) -> Result<Vec<Contribution<'a>>> {
    let commitment = Commitment::of(commit);
    let diff = changes_of(repository, commit)?;
    let folded_name = |path: &str| paths::name(path).to_ascii_lowercase();
    let names: HashSet<String> = diff.deltas().flat_map(|delta| paths_of(&delta)).map(|it| folded_name(&it)).collect();
    let edits = load_edits(index, catalog, |edit| {
        commitment.may_include(edit.time) && names.contains(&folded_name(&edit.path))
    })?;
    let mut tallies = vec![Tally::default(); edits.len()];
    let mut total_weight = 0;
    for (number, delta) in diff.deltas().enumerate() {
        let paths = paths_of(&delta);
        let concerns_file = |at: &usize| paths.iter().any(|path| is_same_path(path, &edits[*at].edit.path));
        let positions: Vec<usize> = (0..edits.len()).filter(concerns_file).collect();
        if positions.is_empty() {
            continue;
        }
        let Some(patch) = Patch::from_diff(&diff, number)? else { continue };
        let changed = ChangedLines::of(&patch)?;
        if changed.added.is_empty() && changed.removed.is_empty() {
            continue;
        }
        let blob = if delta.new_file().exists() { Some(repository.find_blob(delta.new_file().id())?) } else { None };
        let text = String::from_utf8_lossy(blob.as_ref().map_or(&[], |blob| blob.content()));
        let file = TracedFile::new(&text, paths, project);
        let file_edits: Vec<&SessionEdit> = positions.iter().map(|at| &edits[*at]).collect();
        let (file_tallies, weight) = changed.share_out(&file, &file_edits, commitment);
        for (at, tally) in positions.into_iter().zip(file_tallies) {
            tallies[at].lines += tally.lines;
            tallies[at].weight += tally.weight;
        }
        total_weight += weight;
    }
    let mut found = by_session(edits, tallies);
    found.retain(|it| it.weight * 100 >= total_weight * MIN_PERCENT || it.weight >= SUBSTANTIAL_WEIGHT);
    Ok(found)
}

fn changes_of<'r>(repository: &'r Repository, commit: &Commit) -> Result<Diff<'r>> {
    let parent = if commit.parent_count() == 0 { None } else { Some(commit.parent(0)?.tree()?) };
    let mut options = DiffOptions::new();
    options.context_lines(0).ignore_whitespace(true).ignore_submodules(true).max_size(limits::SOURCE_FILE.0 as i64);
    let mut diff = repository.diff_tree_to_tree(parent.as_ref(), Some(&commit.tree()?), Some(&mut options))?;
    diff.find_similar(Some(git2::DiffFindOptions::new().renames(true)))?;
    Ok(diff)
}

fn paths_of(delta: &DiffDelta) -> Vec<String> {
    let paths = [delta.new_file().path(), delta.old_file().path()];
    paths.into_iter().flatten().map(|path| path.to_string_lossy().into_owned()).collect()
}

/// Adds up the tallies of the edits for each top-level session.
fn by_session(edits: Vec<SessionEdit>, tallies: Vec<Tally>) -> Vec<Contribution> {
    let mut written: Vec<_> = edits.into_iter().zip(tallies).filter(|(_, tally)| tally.weight > 0).collect();
    written.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.weight));
    let mut sessions = HashMap::<Position, Contribution>::default();
    for (edit, tally) in written {
        let session = sessions.entry(edit.entry.root).or_insert(Contribution { largest: edit, lines: 0, weight: 0 });
        session.lines += tally.lines;
        session.weight += tally.weight;
    }
    let mut found: Vec<Contribution> = sessions.into_values().collect();
    found.sort_by_key(|it| (std::cmp::Reverse(it.weight), it.largest.entry.root));
    found
}

/// What a commit did to one file.
struct ChangedLines {
    /// The numbers of the added lines, counted from 0.
    added: Vec<usize>,
    removed: Vec<HashedLine>,
}

impl ChangedLines {
    fn of(patch: &Patch) -> Result<Self> {
        let mut added = Vec::new();
        let mut removed = Vec::new();
        for hunk in 0..patch.num_hunks() {
            for number in 0..patch.num_lines_in_hunk(hunk)? {
                let line = patch.line_in_hunk(hunk, number)?;
                match line.origin() {
                    '+' => added.extend(line.new_lineno().map(|number| number as usize - 1)),
                    '-' => removed.push(String::from_utf8_lossy(line.content()).into_owned()),
                    _ => {}
                }
            }
        }
        Ok(Self { added, removed: HashedLine::all(removed.iter().map(String::as_str)) })
    }

    /// Returns what each edit did of these changes, and the weight of them all.
    fn share_out(&self, file: &TracedFile, edits: &[&SessionEdit], commitment: Commitment) -> (Vec<Tally>, usize) {
        let mut tallies = vec![Tally::default(); edits.len()];
        let mut total_weight = 0;
        let authors = file.attribute(edits, |_| Some(commitment));
        for line in self.added.iter().filter(|line| **line < authors.len()) {
            let weight = file.text.span(*line).len();
            total_weight += weight;
            if let Some(author) = authors[*line] {
                tallies[author].add_line(weight);
            }
        }
        // Removed lines are weak evidence, since any change to a line removes it. They count only if none was added.
        if total_weight == 0 {
            let mut unclaimed: HashSet<u32> = self.removed.iter().map(|line| line.hash).collect();
            total_weight = self.removed.iter().map(|line| line.length as usize).sum();
            for (SessionEdit { edit, .. }, tally) in edits.iter().zip(&mut tallies) {
                let shared: Vec<_> = edit.removed.iter().filter(|line| unclaimed.contains(&line.hash)).collect();
                let weight: usize = shared.iter().map(|line| line.length as usize).sum();
                if shared.len() * 2 > edit.removed.len() && weight >= STRONG_WEIGHT.min(total_weight) {
                    for line in shared {
                        unclaimed.remove(&line.hash);
                        tally.add_line(line.length as usize);
                    }
                }
            }
        }
        (tallies, total_weight)
    }
}
