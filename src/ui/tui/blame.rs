//! The file that `everywhere blame` shows: its lines, their sessions, and where the cursor is.

use std::ops::Range;
use std::sync::Arc;

use ratatui::layout::{Constraint, Layout, Rect, Size};

use super::event::Results;
use super::reader::{Code, Tokens};
use crate::features::blame::{Blame, LineRun, Source, Target};
use crate::index::Catalog;
use crate::model::session::digest;
use crate::search::{Hit, SearchResult, Term};

/// Only this much of a file is highlighted, since the reader's highlighting has to wait for it.
const MAX_HIGHLIGHTED_BYTES: usize = 512 << 10;
/// This many lines stay in sight above and below the cursor.
const SCROLL_MARGIN: usize = 3;

pub struct BlamedFile {
    pub target: Target,
    pub blame: Blame,
    /// The catalog that the sources are from.
    pub catalog: Arc<Catalog>,
    pub summary: String,
    /// Where each line is in the content.
    pub lines: Vec<Range<usize>>,
    pub tokens: Tokens,
    pub cursor: usize,
    /// The first line on the screen.
    pub top: usize,
    /// How many columns of the code are scrolled out to the left.
    pub left: usize,
}

/// Where the parts of the screen go.
pub struct BlamePanes {
    pub title: Rect,
    pub rules: [Rect; 3],
    pub code: Rect,
    /// This is about the line under the cursor. It is empty on a small screen.
    pub detail: Rect,
    pub status: Rect,
}

impl BlamePanes {
    pub fn new(size: Size) -> Self {
        use Constraint::{Fill, Length};
        let detail = match size.height {
            ..12 => 0,
            12..26 => 3,
            _ => 5,
        };
        let rule = Length(u16::from(detail > 0));
        let last_rule = Length(u16::from(detail > 3));
        let [title, upper, code, middle, detail, lower, status] =
            Layout::vertical([Length(1), rule, Fill(1), rule, Length(detail), last_rule, Length(1)]).areas(size.into());
        Self { title, rules: [upper, middle, lower], code, detail, status }
    }
}

impl BlamedFile {
    /// The blame must cover the whole file. The cursor starts on `line`.
    pub fn new(target: Target, blame: Blame, catalog: Arc<Catalog>, line: usize) -> Self {
        let mut end = 0;
        let mut lines = Vec::new();
        for line in target.content.split_inclusive('\n') {
            lines.push(end..end + line.trim_end_matches(['\r', '\n']).len());
            end += line.len();
        }
        let summary = blame.summary(&target);
        let top = line.saturating_sub(SCROLL_MARGIN);
        Self { target, blame, catalog, summary, lines, tokens: Tokens::new(), cursor: line, top, left: 0 }
    }

    /// Returns the key under which the file's highlighting is asked for.
    pub fn code_key(&self) -> u64 {
        digest(&self.target.path)
    }

    pub fn code(&self) -> Code {
        let content = &self.target.content;
        let text = &content[..content.floor_char_boundary(MAX_HIGHLIGHTED_BYTES)];
        Code { key: self.code_key(), language: self.target.path.to_string_lossy().into(), text: text.into() }
    }

    pub fn run_at(&self, line: usize) -> Option<&LineRun> {
        let runs = &self.blame.runs;
        runs.get(runs.partition_point(|run| run.lines.end <= line))
    }

    pub fn source_at(&self, line: usize) -> Option<&Source> {
        self.blame.source_of(self.run_at(line)?)
    }

    /// Whether a line has another source than the line above it.
    pub fn starts_source(&self, line: usize) -> bool {
        let source = |line| self.run_at(line).and_then(|run| run.source);
        line == 0 || source(line) != source(line - 1)
    }

    pub fn step(&mut self, by: isize) {
        self.cursor = self.cursor.saturating_add_signed(by).min(self.lines.len().saturating_sub(1));
    }

    /// Moves to the first line of the next edit, or of the previous one.
    pub fn go_to_edit(&mut self, next: bool) {
        let starts = self.blame.runs.iter().filter(|run| run.source.is_some()).map(|run| run.lines.start);
        let mut starts = starts.filter(|line| self.starts_source(*line));
        let found =
            if next { starts.find(|line| *line > self.cursor) } else { starts.rfind(|line| *line < self.cursor) };
        self.cursor = found.unwrap_or(self.cursor);
    }

    pub fn scroll_to_cursor(&mut self, height: usize) {
        let height = height.max(1);
        let margin = SCROLL_MARGIN.min((height - 1) / 2);
        let top = self.top.clamp((self.cursor + margin + 1).saturating_sub(height), self.cursor.saturating_sub(margin));
        self.top = top.min(self.lines.len().saturating_sub(height));
    }

    /// Returns a list with only the session that wrote the cursor's line, and a hit on its edit.
    pub fn results_at_cursor(&self) -> Option<Results> {
        let Source { entry, turn, call, .. } = self.source_at(self.cursor)?;
        let hit = Hit::at_turn(entry, *turn, Some(*call), String::new());
        let found = vec![SearchResult { hits: vec![hit], ..SearchResult::listed(entry.root) }];
        // With the line as a term, the reader goes to it within a long edit.
        let terms = Vec::from_iter(Term::new(&self.target.content[self.lines[self.cursor].clone()]));
        // No search is newer than this, so nothing waits for one.
        Some(Results { found, terms, ..Results::empty(u64::MAX, Arc::clone(&self.catalog)) })
    }
}
