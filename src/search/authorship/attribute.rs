//! Deciding which edit wrote each line of a file.

use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::align::{STRONG_WEIGHT, align};
use super::text::BareText;
use super::{SessionEdit, load_edits};
use crate::index::{Catalog, EditKind, Index, IndexedEdit};
use crate::model::project::Project;
use crate::model::session::{Time, absolute_path};
use crate::platform::checkout::normalize;
use crate::platform::paths;

/// An edit may seem this much later than its commit, since git keeps whole seconds and clocks differ.
const CLOCK_SLACK_MILLIS: i64 = 60_000;
/// A run of this weight that was written to another file is taken for moved code. Shorter ones are often boilerplate.
const MOVED_WEIGHT: usize = 240;

/// When a line was committed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Commitment {
    /// A rebase keeps this time. So does an amendment, which may add lines after it.
    pub authored: Time,
    /// No line of the commit was written after this time.
    pub committed: Time,
}

impl Commitment {
    pub fn of(commit: &git2::Commit) -> Self {
        let time = |time: git2::Time| Time::from_millis(time.seconds().saturating_mul(1000)).unwrap_or_else(Time::now);
        let authored = time(commit.author().when());
        Self { authored, committed: time(commit.time()).max(authored) }
    }

    /// Whether something that happened at this time, which may be unknown, can be in the commit.
    pub fn may_include(self, time: Option<Time>) -> bool {
        time <= Some(self.committed.plus_millis(CLOCK_SLACK_MILLIS))
    }
}

/// A file whose lines are to be traced to edits.
pub struct TracedFile<'a> {
    pub(super) text: BareText,
    /// Its path within its repository, and the paths that git knows it had. Outside a repository, it is just its name.
    paths: Vec<String>,
    /// The paths, as sessions wrote them, that only its content shows it had.
    former_paths: HashSet<String>,
    project: &'a Project,
}

/// How an edit's file relates to the traced one. A later variant is closer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Closeness {
    /// It is another file, from which code may have been moved.
    OtherFile,
    /// It has another path, but most of the traced file was written to it.
    Renamed,
    /// It has the same path, in a folder that may or may not be a checkout of the same repository.
    SamePath,
    /// It has the same path, in the same project.
    SameProject,
}

/// An edit's claim to a line. The greatest wins, and the fields are compared in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    is_strong: bool,
    is_same_file: bool,
    is_before_authoring: bool,
    /// A replacement shows that the line was not there before, which writing a whole file does not.
    is_replacement: bool,
    closeness: Closeness,
    /// The latest replacement wins, since the line was gone before it. Among other edits the earliest wins, so their
    /// time and position are negated.
    order: (i64, isize),
}

impl<'a> TracedFile<'a> {
    pub fn new(text: &str, paths: Vec<String>, project: &'a Project) -> Self {
        Self { text: BareText::new(text), paths, former_paths: HashSet::default(), project }
    }

    /// Loads the edits that may have written any of the file, under its own path or another.
    pub fn find_edits<'c>(&mut self, index: &Index, catalog: &'c Catalog) -> Result<Vec<SessionEdit<'c>>> {
        let edits = load_edits(index, catalog, |edit| self.may_have(edit))?;
        self.former_paths = self.find_former_paths(&edits);
        if self.former_paths.is_empty() {
            return Ok(edits);
        }
        // The small edits to a former path were passed over.
        load_edits(index, catalog, |edit| self.may_have(edit))
    }

    /// A quick test of whether an edit is worth aligning.
    fn may_have(&self, edit: &IndexedEdit) -> bool {
        let shared = edit.lines.iter().filter(|line| !self.text.lines_like(line).is_empty());
        let shared_weight: usize = shared.map(|line| line.length as usize).sum();
        shared_weight > (MOVED_WEIGHT / 2).min(self.text.weight() / 10)
            || self.has_path(&edit.path)
            || self.former_paths.contains(&edit.path)
    }

    /// Returns the other paths whose edits together have half of the file. Git does not know of a rename that was never
    /// committed, or that came before the file's first commit.
    fn find_former_paths(&self, edits: &[SessionEdit]) -> HashSet<String> {
        let mut lines_by_path = HashMap::<&str, HashSet<usize>>::default();
        for SessionEdit { edit, .. } in edits.iter().filter(|it| !self.has_path(&it.edit.path)) {
            for run in align(&self.text, edit, false).iter().filter(|run| run.is_strong()) {
                lines_by_path.entry(&edit.path).or_default().extend(run.written_lines(&self.text, edit));
            }
        }
        let needed = (self.text.weight() / 2).max(STRONG_WEIGHT);
        lines_by_path.retain(|_, lines| lines.iter().map(|line| self.text.span(*line).len()).sum::<usize>() >= needed);
        lines_by_path.into_keys().map(str::to_owned).collect()
    }

    fn closeness(&self, SessionEdit { entry, edit }: &SessionEdit) -> Closeness {
        if !self.has_path(&edit.path) {
            return if self.former_paths.contains(&edit.path) { Closeness::Renamed } else { Closeness::OtherFile };
        }
        let in_checkout = entry.relative_path(&absolute_path(entry.workspace.project.as_deref(), &edit.path));
        let is_exact = entry.is_in(self.project) && in_checkout.is_some_and(|path| self.paths.contains(&path));
        if is_exact { Closeness::SameProject } else { Closeness::SamePath }
    }

    fn has_path(&self, path: &str) -> bool {
        self.paths.iter().any(|own| is_same_path(own, path))
    }

    /// Returns the position in `edits` of the edit that wrote each line. `commitment` says when a line was committed, if
    /// it was.
    pub fn attribute(
        &self,
        edits: &[&SessionEdit],
        commitment: impl Fn(usize) -> Option<Commitment>,
    ) -> Vec<Option<usize>> {
        let mut best: Vec<Option<(Claim, usize)>> = vec![None; self.text.line_count()];
        for (position, session_edit) in edits.iter().enumerate() {
            let edit = &session_edit.edit;
            let closeness = self.closeness(session_edit);
            let is_same_file = closeness > Closeness::OtherFile;
            let is_replacement = matches!(edit.kind, EditKind::Replace { .. });
            let millis = edit.time.map_or(0, Time::millis);
            let order = if is_replacement { (millis, position as isize) } else { (-millis, -(position as isize)) };
            let runs = align(&self.text, edit, is_same_file);
            for run in runs.iter().filter(|run| is_same_file || run.weight() >= MOVED_WEIGHT) {
                for line in run.written_lines(&self.text, edit) {
                    let commitment = commitment(line);
                    if commitment.is_some_and(|commitment| !commitment.may_include(edit.time)) {
                        continue;
                    }
                    let is_before_authoring = commitment.is_none_or(|it| edit.time <= Some(it.authored));
                    let is_strong = run.is_strong();
                    let claim =
                        Claim { is_strong, is_same_file, is_before_authoring, is_replacement, closeness, order };
                    best[line] = best[line].max(Some((claim, position)));
                }
            }
        }
        let mut authors: Vec<Option<usize>> = best.iter().map(|claim| claim.map(|(_, position)| position)).collect();
        self.fill_layout(&mut authors);
        authors
    }

    /// Gives the blank lines and brackets between two lines of one edit to that edit. A formatter may have added them.
    fn fill_layout(&self, authors: &mut [Option<usize>]) {
        let mut previous = None;
        for line in (0..authors.len()).filter(|line| !self.text.is_layout_line(*line)) {
            if let Some(previous) = previous
                && let Some(author) = authors[line]
                && authors[previous] == Some(author)
            {
                authors[previous..line].fill(Some(author));
            }
            previous = Some(line);
        }
    }
}

/// Whether an edit's path may be this path within a repository. A checkout may be anywhere, and an edit's path may be
/// relative to any folder in it, so one of them only has to end with the other.
pub fn is_same_path(in_repository: &str, edited: &str) -> bool {
    if !paths::name(in_repository).eq_ignore_ascii_case(paths::name(edited)) {
        return false;
    }
    let fold = |path: &str| -> PathBuf {
        let path = normalize(Path::new(&path.to_ascii_lowercase()));
        path.iter().skip_while(|step| *step == "." || *step == "..").collect()
    };
    let in_repository = fold(in_repository);
    let edited = fold(edited);
    edited.ends_with(&in_repository) || in_repository.ends_with(&edited)
}
