//! Finding the lines of one edit in a file.
//!
//! A line of the edit that equals a line of the file is an *anchor*. From there a [`Run`] grows in both directions, for
//! as long as the edit and the file agree. The longest runs are taken first, so a common line such as `return nil`
//! counts only where the lines around it match too.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashSet;

use super::text::BareText;
use crate::index::{EditKind, HashedLine, IndexedEdit};

/// A run of this weight is unlikely to be chance, within one file.
pub const STRONG_WEIGHT: usize = 40;
/// An edit to part of a line needs this weight to be recognized.
const MIN_FRAGMENT_WEIGHT: usize = 8;
/// A line that occurs more often than this says nothing about where an edit is.
const MAX_OCCURRENCES: usize = 16;

/// Consecutive lines of an edit that the file has, in the same order.
pub struct Run {
    /// The positions of the lines in the edit.
    lines: Range<usize>,
    /// Where they are in the file's content.
    span: Range<usize>,
    /// Whether the run is all of the edit.
    is_whole: bool,
}

/// Returns the places where the file has the edit, or parts of it. With `is_thorough`, an edit that has no anchor is
/// searched for too, which is much slower.
pub fn align(text: &BareText, edit: &IndexedEdit, is_thorough: bool) -> Vec<Run> {
    let edit_weight = weight_of(&edit.lines);
    let mut runs = anchored_runs(text, &edit.lines, edit_weight);
    if is_thorough
        && edit.kind != EditKind::Script
        && !runs.iter().any(Run::is_strong)
        && let Some(longest) = (0..edit.lines.len()).max_by_key(|at| edit.lines[*at].length)
        && edit.lines[longest].length > 0
    {
        for offset in text.find(&edit.lines[longest]).take(MAX_OCCURRENCES) {
            let run = Run::grow(text, &edit.lines, longest, offset, edit_weight);
            if run.weight() >= MIN_FRAGMENT_WEIGHT && runs.iter().all(|known| known.span != run.span) {
                runs.push(run);
            }
        }
    }
    select(text, &edit.lines, runs)
}

fn weight_of(lines: &[HashedLine]) -> usize {
    lines.iter().map(|line| line.length as usize).sum()
}

fn anchored_runs(text: &BareText, lines: &[HashedLine], edit_weight: usize) -> Vec<Run> {
    let mut runs = Vec::new();
    // The pairs of a line of the edit and an offset in the file that are in a run already.
    let mut aligned = HashSet::default();
    for (at, line) in lines.iter().enumerate() {
        let equal_lines = text.lines_like(line);
        if equal_lines.len() > MAX_OCCURRENCES {
            continue;
        }
        for offset in equal_lines.iter().map(|number| text.span(*number).start) {
            if line.length > 0 && !aligned.contains(&(at, offset)) && text.has_at(offset, line) {
                let run = Run::grow(text, lines, at, offset, edit_weight);
                aligned.extend(run.placed_lines(lines).map(|(at, span)| (at, span.start)));
                runs.push(run);
            }
        }
    }
    runs
}

/// Drops the runs that are probably chance.
fn select(text: &BareText, lines: &[HashedLine], mut runs: Vec<Run>) -> Vec<Run> {
    // A long edit may be in several places, as after a replacement of all occurrences. A short one cannot be placed.
    let whole_runs = runs.iter().filter(|run| run.is_whole).count();
    if whole_runs > 0 {
        runs.retain(|run| run.is_whole && (whole_runs == 1 || run.weight() >= STRONG_WEIGHT));
        return runs;
    }
    runs.sort_by_key(|run| Reverse(run.weight()));
    let mut is_placed = vec![false; lines.len()];
    let mut placed_weight = 0;
    runs.retain(|run| {
        let new_lines = run.lines.clone().filter(|at| !is_placed[*at]);
        let new_weight: usize = new_lines.map(|at| lines[at].length as usize).sum();
        let has_unique_line = || lines[run.lines.clone()].iter().any(|line| text.lines_like(line).len() == 1);
        let is_kept = new_weight * 2 > run.weight() && (run.is_strong() || has_unique_line());
        if is_kept {
            is_placed[run.lines.clone()].fill(true);
            placed_weight += new_weight;
        }
        is_kept
    });
    // Short runs count only if something shows that the edit really went into this file.
    if !runs.iter().any(Run::is_strong) && placed_weight * 2 < weight_of(lines) {
        runs.clear();
    }
    runs
}

impl Run {
    /// Returns the longest run in which the edit's line `anchor` is at `offset`.
    fn grow(text: &BareText, lines: &[HashedLine], anchor: usize, offset: usize, edit_weight: usize) -> Self {
        let mut span = offset..offset;
        let mut matched = anchor..anchor;
        while let Some(line) = lines.get(matched.end)
            && text.has_at(span.end, line)
        {
            span.end += line.length as usize;
            matched.end += 1;
        }
        while let Some(line) = lines[..matched.start].last()
            && let Some(start) = span.start.checked_sub(line.length as usize)
            && text.has_at(start, line)
        {
            span.start = start;
            matched.start -= 1;
        }
        Self { is_whole: span.len() == edit_weight, lines: matched, span }
    }

    pub fn weight(&self) -> usize {
        self.span.len()
    }

    /// Whether the run is good evidence by itself.
    pub fn is_strong(&self) -> bool {
        self.is_whole || self.weight() >= STRONG_WEIGHT
    }

    /// Returns the position in the edit, and the span in the file, of each line that is more than layout.
    fn placed_lines(&self, lines: &[HashedLine]) -> impl Iterator<Item = (usize, Range<usize>)> {
        let mut end = self.span.start;
        self.lines.clone().filter(|at| lines[*at].length > 0).map(move |at| {
            let start = end;
            end += lines[at].length as usize;
            (at, start..end)
        })
    }

    /// Returns the lines of the file that the edit added or changed here.
    pub fn written_lines(&self, text: &BareText, edit: &IndexedEdit) -> Vec<usize> {
        // A line that has more than the edit wrote was changed later, unless the edit was to a part of that line.
        let mut covered = self.span.clone();
        if let EditKind::Replace { may_start_mid_line, may_end_mid_line } = edit.kind
            && self.is_whole
            && self.weight() >= MIN_FRAGMENT_WEIGHT
        {
            if may_start_mid_line {
                covered.start = 0;
            }
            if may_end_mid_line {
                covered.end = text.weight();
            }
        }
        let mut written = Vec::new();
        for (at, span) in self.placed_lines(&edit.lines) {
            let first = text.line_at(span.start);
            let last = text.line_at(span.end - 1);
            if edit.lines[at].is_added {
                let is_covered = |line: &usize| {
                    let span = text.span(*line);
                    covered.start <= span.start && span.end <= covered.end
                };
                written.extend((first..=last).filter(is_covered));
                // A formatter that splits a line gives its closing bracket a line of its own.
                if first < last && is_covered(&last) && text.is_layout_line(last + 1) {
                    written.push(last + 1);
                }
            }
            // Blank lines and closing brackets have nothing to match by, so they are paired up by their position.
            if span.start == text.span(first).start {
                written.extend(added_layout(text, edit.lines[..at].iter().rev(), (0..first).rev()));
            }
            if span.end == text.span(last).end {
                written.extend(added_layout(text, edit.lines[at + 1..].iter(), last + 1..));
            }
        }
        written
    }
}

/// Walks along the edit and the file while both have only layout, and returns the lines that the edit added.
fn added_layout<'a>(
    text: &BareText,
    edit_lines: impl Iterator<Item = &'a HashedLine>,
    file_lines: impl Iterator<Item = usize>,
) -> impl Iterator<Item = usize> {
    let pairs =
        edit_lines.zip(file_lines).take_while(|(line, number)| line.length == 0 && text.is_layout_line(*number));
    pairs.filter(|(line, _)| line.is_added).map(|(_, number)| number)
}
