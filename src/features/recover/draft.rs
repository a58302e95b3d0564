//! A file's content, as far as it is known.
//!
//! Agents often read only a part of a file, so a [`Draft`] may have gaps. Reads fill them, and edits are applied to the
//! lines between them. A draft also keeps the lines that it started with, from which a diff can be made.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::hunks::Hunk;
use crate::model::session::Excerpt;

/// Lines past this one are never placed, so that a wrong line number cannot use up memory.
const MAX_LINES: usize = 1_000_000;

#[derive(Debug, Clone)]
enum Line {
    /// No session has seen this line. It is the one at this position in [`Draft::original`].
    Unknown(usize),
    Known {
        /// The line with its line break.
        text: Arc<str>,
        /// Whether a session has seen the line since the draft was last doubted.
        is_confirmed: bool,
    },
}

impl Line {
    fn new(text: &str) -> Self {
        Self::Known { text: text.into(), is_confirmed: false }
    }

    fn text(&self) -> Option<&Arc<str>> {
        match self {
            Self::Unknown(_) => None,
            Self::Known { text, .. } => Some(text),
        }
    }
}

/// How exactly an excerpt has the file's lines.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Indentation {
    Exact,
    /// Each tab that indents a line has become two spaces. The flag says whether the edit's own text has such tabs.
    Spaces {
        had_tabs: bool,
    },
}

/// How an excerpt compares with what was known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agreement {
    Same,
    /// It fills a gap or settles a doubt.
    Adds,
    Contradicts,
}

/// Consecutive known lines, as they were when the draft began and as they are now.
pub struct Region {
    pub old_start: usize,
    pub old: String,
    pub new_start: usize,
    pub new: String,
    pub reaches_end: bool,
}

#[derive(Debug, Default, Clone)]
pub struct Draft {
    lines: Vec<Line>,
    /// Whether the file ends after these lines.
    has_end: bool,
    is_end_confirmed: bool,
    /// Why the lines may be out of date.
    doubt: Option<String>,
    original: Vec<Option<Arc<str>>>,
    /// Whether the file did not exist when the draft began.
    pub is_new: bool,
    /// Whether it has been edited since it began.
    pub is_changed: bool,
}

impl Draft {
    /// Starts a file that does not exist yet.
    pub fn absent() -> Self {
        Self { has_end: true, is_new: true, ..Self::default() }
    }

    /// Returns a draft that begins with what this one has now.
    pub fn restarted(&self) -> Self {
        let original = self.lines.iter().map(|line| line.text().cloned()).collect();
        let mut draft = Self { original, is_new: false, is_changed: false, ..self.clone() };
        for (position, line) in draft.lines.iter_mut().enumerate() {
            if let Line::Unknown(original) = line {
                *original = position;
            }
        }
        draft
    }

    pub fn is_whole(&self) -> bool {
        self.has_end && self.lines.iter().all(|line| line.text().is_some())
    }

    pub fn known_lines(&self) -> usize {
        self.lines.iter().filter_map(Line::text).count()
    }

    pub fn file_lines(&self) -> Option<usize> {
        self.has_end.then_some(self.lines.len())
    }

    pub fn doubt(&self) -> Option<&str> {
        self.doubt.as_deref()
    }

    /// Marks the lines as possibly out of date, until sessions have seen all of them again.
    pub fn set_doubt(&mut self, reason: String) {
        self.doubt = Some(reason);
        self.is_end_confirmed = false;
        for line in &mut self.lines {
            if let Line::Known { is_confirmed, .. } = line {
                *is_confirmed = false;
            }
        }
    }

    /// Returns the content, with a line that says so in place of each gap.
    pub fn text(&self) -> String {
        let mut text = String::new();
        let mut next = 0;
        for run in self.known_runs() {
            if run.start > next {
                text += &format!("[… lines {}-{} are unknown …]\n", next + 1, run.start);
            }
            next = run.end;
            text += &self.join(run);
        }
        if !self.has_end || next < self.lines.len() {
            text += &format!("[… anything from line {} on is unknown …]\n", next + 1);
        }
        text
    }

    /// Returns the known lines that the draft began with.
    pub fn original_text(&self) -> String {
        self.original.iter().flatten().map(|line| &**line).collect()
    }

    /// Returns the stretches between the gaps. No edit touches a gap, so the original has the same ones.
    pub fn regions(&self) -> Vec<Region> {
        let original_position = |at: usize| match self.lines.get(at) {
            Some(Line::Unknown(position)) => *position,
            _ => self.original.len(),
        };
        let mut regions = Vec::new();
        let mut new_start = 0;
        let mut old_start = 0;
        for end in (0..=self.lines.len()).filter(|at| self.lines.get(*at).is_none_or(|line| line.text().is_none())) {
            let old_end = original_position(end);
            let old: String = self.original[old_start..old_end].iter().flatten().map(|line| &**line).collect();
            let new = self.join(new_start..end);
            if old != new {
                regions.push(Region { old_start, old, new_start, new, reaches_end: self.file_lines() == Some(end) });
            }
            new_start = end + 1;
            old_start = old_end + 1;
        }
        regions
    }

    fn known_runs(&self) -> Vec<Range<usize>> {
        let mut runs = Vec::new();
        let mut start = 0;
        for run in self.lines.split(|line| line.text().is_none()) {
            if !run.is_empty() {
                runs.push(start..start + run.len());
            }
            start += run.len() + 1;
        }
        runs
    }

    fn join(&self, range: Range<usize>) -> String {
        self.lines[range].iter().filter_map(Line::text).map(|text| &**text).collect()
    }

    fn has_line(&self, test: impl Fn(&str) -> bool) -> bool {
        self.lines.iter().filter_map(Line::text).any(|text| test(text))
    }

    /// Takes in lines that a session saw. If they contradict the draft, it stays as it is.
    pub fn observe(&mut self, excerpt: &Excerpt, indentation: Indentation) -> Agreement {
        let seen: Vec<&str> = excerpt.text.split_inclusive('\n').collect();
        let end = excerpt.start.saturating_add(seen.len());
        let mut length = excerpt.file_lines.unwrap_or(end).max(end);
        // A length that was counted from line breaks misses a last line that has none.
        let lacks_last_break = self.lines.last().and_then(Line::text).is_some_and(|last| !last.ends_with('\n'));
        if length > end && length == self.lines.len().saturating_sub(1) && lacks_last_break {
            length += 1;
        }
        if length > MAX_LINES {
            return Agreement::Contradicts;
        }
        let is_too_long = self.has_end && length > self.lines.len();
        let is_too_short = excerpt.file_lines.is_some() && length < self.lines.len();
        let mut pairs = self.lines.iter().skip(excerpt.start).zip(&seen);
        let differs = pairs.any(|(line, seen)| line.text().is_some_and(|known| !is_same(known, seen, indentation)));
        if is_too_long || is_too_short || differs {
            return Agreement::Contradicts;
        }
        let mut adds = !self.has_end && excerpt.file_lines.is_some();
        while self.lines.len() < length {
            self.lines.push(Line::Unknown(self.original.len()));
            self.original.push(None);
        }
        self.has_end |= excerpt.file_lines.is_some();
        self.is_end_confirmed |= excerpt.file_lines.is_some();
        let restores_tabs = match indentation {
            Indentation::Exact => false,
            Indentation::Spaces { had_tabs } => had_tabs || self.has_line(|line| line.starts_with('\t')),
        };
        for (line, seen) in self.lines[excerpt.start..].iter_mut().zip(seen) {
            match line {
                Line::Known { is_confirmed, .. } => *is_confirmed = true,
                Line::Unknown(position) => {
                    let text: Arc<str> = if restores_tabs { with_tabs(seen).into() } else { seen.into() };
                    self.original[*position] = Some(Arc::clone(&text));
                    *line = Line::Known { text, is_confirmed: true };
                    adds = true;
                }
            }
        }
        let is_confirmed = |line: &Line| matches!(line, Line::Known { is_confirmed: true, .. });
        if self.doubt.is_some() && self.is_end_confirmed && self.lines.iter().all(is_confirmed) {
            self.doubt = None;
            adds = true;
        }
        if adds { Agreement::Adds } else { Agreement::Same }
    }

    /// Puts lines that contradict this draft in place of the ones that they most likely were. Lines that occur only
    /// once show where that is.
    pub fn merge(&mut self, excerpt: &Excerpt) {
        let seen: Vec<&str> = excerpt.text.split_inclusive('\n').collect();
        let mut positions = foldhash::HashMap::<&str, Option<usize>>::default();
        for (position, text) in self.lines.iter().filter_map(Line::text).enumerate() {
            positions.entry(text).and_modify(|only| *only = None).or_insert(Some(position));
        }
        let mut anchors = seen.iter().enumerate().filter_map(|(at, line)| Some((at, (*positions.get(line)?)?)));
        let Some(first) = anchors.next() else { return };
        let last = anchors.next_back().unwrap_or(first);
        let is_at_end = excerpt.file_lines == Some(excerpt.start.saturating_add(seen.len()));
        let (from, start) = if excerpt.start == 0 { (0, 0) } else { first };
        let (to, end) = if is_at_end { (seen.len(), self.lines.len()) } else { last };
        if start <= end {
            self.splice(start..end, &seen[from..to].concat());
        }
    }

    /// Replaces all the content of a draft that is whole.
    pub fn write(&mut self, text: &str) {
        self.splice(0..self.lines.len(), text);
        self.doubt = None;
    }

    /// Returns false if it is not known where the file ends.
    pub fn append(&mut self, text: &str) -> bool {
        let last = self.lines.len().saturating_sub(1)..self.lines.len();
        let fits = self.has_end && self.lines.last().is_none_or(|line| line.text().is_some());
        if fits {
            self.splice(last.clone(), &(self.join(last) + text));
        }
        fits
    }

    /// Returns false if the known lines do not have the old text.
    pub fn replace(&mut self, old: &str, new: &str, all: bool) -> bool {
        // Agents show a file with CRLF line breaks as if it had LF, and convert the edit back.
        let is_crlf = !old.contains('\r') && !new.contains('\r') && self.has_line(|line| line.ends_with("\r\n"));
        let convert = |text| if is_crlf { Cow::Owned(str::replace(text, "\n", "\r\n")) } else { Cow::Borrowed(text) };
        let old = convert(old);
        let new = convert(new);
        let mut runs: Vec<_> = self.known_runs().into_iter().map(|run| (self.join(run.clone()), run)).collect();
        let occurrences: usize = runs.iter().map(|(text, _)| text.matches(&*old).count()).sum();
        runs.retain(|(text, _)| text.contains(&*old));
        if !all {
            runs.truncate(1);
        }
        for (text, run) in runs.into_iter().rev() {
            self.splice(run, &text.replacen(&*old, &new, if all { usize::MAX } else { 1 }));
        }
        if occurrences > 1 && !all {
            self.set_doubt("an edit fits in more than one place".to_owned());
        }
        occurrences > 0
    }

    /// Applies hunks at their line numbers. Their old lines must have been [observed](Self::observe).
    pub fn apply_numbered(&mut self, hunks: &[Hunk]) -> bool {
        let ranges = hunks.iter().map(|hunk| hunk.old.start.map(|start| start..start.saturating_add(hunk.old.len())));
        ranges.collect::<Option<_>>().is_some_and(|ranges| self.apply_at(hunks, ranges))
    }

    /// Applies each hunk at the first place after the one before it where its old lines are, as Codex does.
    pub fn apply_by_search(&mut self, hunks: &[Hunk]) -> bool {
        let mut ranges = Vec::new();
        let mut from = 0;
        for hunk in hunks {
            if let Some(anchor) = hunk.anchor.as_deref().and_then(|anchor| self.find(&[anchor], from)) {
                from = anchor + 1;
            }
            let old: Vec<&str> = hunk.old.text.lines().collect();
            let start = if old.is_empty() { self.file_lines() } else { self.find(&old, from) };
            let Some(start) = start else { return false };
            if !old.is_empty() {
                from = start + old.len();
            }
            ranges.push(start..start + old.len());
        }
        self.apply_at(hunks, ranges)
    }

    fn apply_at(&mut self, hunks: &[Hunk], ranges: Vec<Range<usize>>) -> bool {
        let mut placed: Vec<_> = ranges.into_iter().zip(hunks).collect();
        placed.sort_by_key(|(range, _)| range.start);
        let is_known = |range: &Range<usize>| {
            self.lines.get(range.clone()).is_some_and(|lines| lines.iter().all(|line| line.text().is_some()))
        };
        let fits = placed.iter().all(|(range, _)| is_known(range))
            && placed.array_windows().all(|[(first, _), (second, _)]| first.end <= second.start);
        if fits {
            for (range, hunk) in placed.into_iter().rev() {
                self.splice(range, &hunk.new.text);
            }
        }
        fits
    }

    /// Looks for these lines as they are, and then without the whitespace around them.
    fn find(&self, wanted: &[&str], from: usize) -> Option<usize> {
        let comparisons: [fn(&str) -> &str; 3] = [without_line_break, str::trim_end, str::trim];
        comparisons.into_iter().find_map(|trim| {
            let is_match = |(line, wanted): (&Line, &&str)| line.text().is_some_and(|text| trim(text) == trim(wanted));
            let mut windows = self.lines.get(from..)?.windows(wanted.len());
            Some(from + windows.position(|window| window.iter().zip(wanted).all(is_match))?)
        })
    }

    /// Replaces known lines. Those at either end that stay the same are kept, so that drafts share them.
    fn splice(&mut self, range: Range<usize>, text: &str) {
        let new: Vec<&str> = text.split_inclusive('\n').collect();
        let old = &self.lines[range.clone()];
        let is_kept = |(line, new): &(&Line, &&str)| line.text().is_some_and(|text| **text == ***new);
        let head = old.iter().zip(&new).take_while(is_kept).count();
        let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(is_kept).count();
        let middle = new[head..new.len() - tail].iter().map(|text| Line::new(text));
        self.lines.splice(range.start + head..range.end - tail, middle);
        self.is_changed = true;
    }
}

fn without_line_break(line: &str) -> &str {
    line.trim_end_matches(['\n', '\r'])
}

/// Line breaks are not compared, since most tools neither show CRLF nor whether the last line has a break.
fn is_same(known: &str, seen: &str, indentation: Indentation) -> bool {
    let known = without_line_break(known);
    let seen = without_line_break(seen);
    known == seen || (indentation != Indentation::Exact && known.replace('\t', "  ") == seen.replace('\t', "  "))
}

fn with_tabs(line: &str) -> String {
    let rest = line.trim_start_matches("  ");
    "\t".repeat((line.len() - rest.len()) / 2) + rest
}
