//! The reader: where it is in a session, what is unfolded, and how it moves.
//!
//! A [`Transcript`] is a session with its sub-agents. A [`Target`] names something in it that the cursor can be on: a
//! message, some reasoning or a tool call.
//!
//! The [`Page`] lays the transcript out lazily, in three steps. Each turn has a *slot*. `blocks` splits a slot into
//! *blocks* that are small enough to draw within a frame. `paint` draws a block on a `Canvas`, which gives its *rows*.
//! A [`Position`] is a slot, a block and a row, so nothing above the screen ever has to be laid out.
//!
//! The [`Reader`] holds the position of the top row, the cursor and the visible rows, which the view draws. `hits`
//! moves it between the matches of a [`Needle`].

mod blocks;
mod canvas;
mod changes;
#[cfg(any(test, fuzzing))]
pub mod checks;
mod hits;
mod markdown;
mod needle;
mod page;
mod paint;
mod table;
mod transcript;

use crate::model::session::Turn;

pub use canvas::{Code, Tokens};
pub use markdown::code_blocks;
pub use needle::Needle;
pub use transcript::{LoadedSession, Target, Transcript, TurnPart};

use self::blocks::{Content, Folds};
use self::canvas::PaintedRow;
use self::hits::Hits;
use self::page::{Page, Position};
use super::theme::Theme;

/// How far a key or a notch of the wheel scrolls inside something long.
pub const SCROLL_STEP: isize = 3;

/// A row on the screen.
pub struct VisibleRow {
    pub row: PaintedRow,
    pub target: Target,
    at: Position,
}

pub struct Reader {
    page: Page,
    height: usize,
    top: Position,
    pub cursor: Target,
    pub shown: Vec<VisibleRow>,
    /// Code on the screen that is not highlighted yet.
    pub unhighlighted: Vec<Code>,
    /// The last row of the page is on the screen.
    pub at_end: bool,
    hits: Hits,
}

impl Reader {
    pub fn new(transcript: Transcript, theme: Theme, (width, height): (usize, usize)) -> Self {
        let mut reader = Self {
            page: Page::new(transcript, theme, width),
            height,
            top: Position::default(),
            cursor: Target::default(),
            shown: Vec::new(),
            unhighlighted: Vec::new(),
            at_end: false,
            hits: Hits::default(),
        };
        reader.lay_out();
        reader
    }

    pub fn transcript(&self) -> &Transcript {
        &self.page.transcript
    }

    /// Takes a newer reading of the same session. A reader that was at the end stays at the end.
    pub fn update(&mut self, transcript: Transcript) {
        let follow = self.at_end && !std::sync::Arc::ptr_eq(&transcript.main, &self.page.transcript.main);
        self.page.transcript = transcript;
        self.page.invalidate();
        self.hits.forget();
        if follow && let Some(last) = self.page.last() {
            self.top = last;
        }
        self.lay_out();
    }

    /// Folds everything and goes to the top, for another query.
    pub fn start_over(&mut self, needle: Needle) {
        self.page.folds = Folds::default();
        self.top = Position::default();
        self.cursor = Target::default();
        self.set_needle(needle);
    }

    pub fn resize(&mut self, (width, height): (usize, usize)) {
        if (width, height) != (self.page.width, self.height) {
            self.page.width = width;
            self.height = height;
            self.page.invalidate();
            self.lay_out();
            self.keep_hit_in_view();
        }
    }

    pub fn add_highlighted(&mut self, key: u64, tokens: Tokens) {
        self.page.add_highlighted(key, tokens);
        self.lay_out();
    }

    /// Fills the screen from the top row, which moves back if the page would end early. The cursor stays on screen.
    fn lay_out(&mut self) {
        self.shown.clear();
        self.unhighlighted.clear();
        let Some(top) = self.page.nearest(self.top) else { return };
        let bottom = self.page.moved(top, self.height.saturating_sub(1) as isize);
        self.at_end = self.page.next(bottom).is_none();
        self.top = if self.at_end { self.page.moved(bottom, 1 - self.height.max(1) as isize) } else { top };
        let mut next = Some(self.top);
        while let Some(at) = next.filter(|_| self.shown.len() < self.height) {
            let painted = self.page.painted(at);
            if at.row == 0 || self.shown.is_empty() {
                self.unhighlighted.extend(painted.unhighlighted.iter().cloned());
            }
            self.shown.push(VisibleRow { row: painted.rows[at.row].clone(), target: self.page.target_at(at), at });
            next = self.page.next(at);
        }
        let nearest = self.targets().find(|target| **target >= self.cursor).or(self.targets().next_back());
        self.cursor = nearest.unwrap_or(&self.cursor).clone();
    }

    fn targets(&self) -> impl DoubleEndedIterator<Item = &Target> {
        self.shown.iter().filter(|shown| !shown.row.gap).map(|shown| &shown.target)
    }

    pub fn scroll(&mut self, rows: isize) {
        self.top = self.page.moved(self.top, rows);
        self.lay_out();
    }

    /// Scrolls by a share of the screen's height.
    pub fn scroll_screens(&mut self, screens: f32) {
        self.scroll(((self.height.saturating_sub(2).max(2)) as f32 * screens) as isize);
    }

    /// Moves the cursor to the next thing, or scrolls if that is not in sight.
    pub fn step(&mut self, down: bool) {
        let next = |reader: &Self| {
            if down {
                reader.targets().find(|target| **target > reader.cursor).cloned()
            } else {
                reader.targets().rfind(|target| **target < reader.cursor).cloned()
            }
        };
        let direction = if down { 1 } else { -1 };
        for _ in 0..SCROLL_STEP {
            if next(self).is_none() {
                self.scroll(direction);
            }
        }
        let Some(next) = next(self) else { return };
        self.cursor = next;
        // Keep a little of what comes next in sight.
        for _ in 0..SCROLL_STEP {
            let edge = if down { self.targets().next_back() } else { self.targets().next() };
            if edge == Some(&self.cursor) && self.height > 4 * SCROLL_STEP as usize {
                self.scroll(direction);
            }
        }
    }

    pub fn go_to_top(&mut self) {
        self.top = Position::default();
        self.cursor = Target::default();
        self.lay_out();
    }

    pub fn go_to_bottom(&mut self) {
        self.top = self.page.last().unwrap_or_default();
        self.cursor = self.page.target_at(self.top);
        self.lay_out();
    }

    /// Puts a turn of the main session at the top.
    pub fn go_to_turn(&mut self, turn: usize) {
        self.cursor = self.page.transcript.holder_of(Target::default(), turn).child(turn, TurnPart::Text);
        self.open_above(&self.cursor.clone());
        self.top = self.page.start_of(&self.cursor).unwrap_or_default();
        self.lay_out();
    }

    /// The turn of the main session that the cursor is in.
    pub fn turn(&self) -> usize {
        self.cursor.slot().saturating_sub(1)
    }

    pub fn go_to_prompt(&mut self, next: bool) {
        let turns = &self.page.transcript.main.session.turns;
        let slot = self.cursor.slot();
        let is_prompt = |at: &usize| turns[*at].kind.is_prompt();
        let found =
            if next { (slot..turns.len()).find(is_prompt) } else { (0..self.turn().min(turns.len())).rfind(is_prompt) };
        if let Some(turn) = found {
            self.go_to_turn(turn);
        }
    }

    /// Unfolds all that hides a target.
    fn open_above(&mut self, target: &Target) {
        for parent in std::iter::successors(target.parent(), Target::parent) {
            self.page.folds.chosen.insert(parent, true);
        }
        if target.slot() <= self.page.transcript.main.session.about.inherited.turns {
            self.page.folds.chosen.insert(Target::default(), true);
        }
        self.page.invalidate();
    }

    /// Unfolds or folds what the cursor is on, or with `None`, toggles it. If it is not unfolded, folding closes the
    /// sub-agent around it.
    pub fn fold(&mut self, open: Option<bool>) {
        let Some(start) = self.page.start_of(&self.cursor) else { return };
        let blocks = self.page.blocks(start.slot);
        // This is `None` if the cursor is on something that cannot be folded.
        let is_open = blocks.iter().filter(|block| block.target == self.cursor).find_map(|block| block.open);
        if open == Some(false)
            && is_open != Some(true)
            && let Some(parent) = self.cursor.parent()
        {
            self.cursor = parent;
        } else if is_open.is_none() || is_open == open {
            return;
        }
        let open = !self.page.folds.is_open(&self.cursor);
        self.page.folds.chosen.insert(self.cursor.clone(), open);
        self.page.invalidate();
        let Some(start) = self.page.start_of(&self.cursor) else { return };
        self.top = self.top.min(start);
        self.lay_out();
        // Scroll in as much of what was unfolded as fits, while its first row stays on screen.
        while open && self.top < start && !self.at_end && self.last_row_is_within_cursor() {
            self.scroll(1);
        }
    }

    fn last_row_is_within_cursor(&self) -> bool {
        !self.cursor.0.is_empty() && self.shown.last().is_some_and(|last| last.target.0.starts_with(&self.cursor.0))
    }

    pub fn fold_all(&mut self) {
        let offset = self.shown.iter().position(|shown| shown.target == self.cursor).unwrap_or_default();
        let folds = &mut self.page.folds;
        let inherited = folds.is_open(&Target::default());
        folds.all = !folds.all;
        folds.chosen = [(Target::default(), inherited)].into_iter().collect();
        self.page.invalidate();
        if !self.page.folds.all {
            // The cursor leaves any sub-agent, since those are folded now.
            self.cursor.0.truncate(1);
        }
        let start = self.page.start_of(&self.cursor).unwrap_or_default();
        self.top = self.page.moved(start, -(offset as isize));
        self.lay_out();
    }

    /// Moves the cursor to a row of the screen. On the first row of something that folds, it also toggles that.
    pub fn click(&mut self, row: usize) {
        let Some(clicked) = self.shown.get(row).filter(|shown| !shown.row.gap) else { return };
        let at = clicked.at;
        let target = clicked.target.clone();
        self.cursor = target;
        if !matches!(
            self.page.blocks(at.slot)[at.block].content,
            Content::Piece { .. } | Content::Label(_) | Content::Record
        ) {
            self.fold(None);
        }
    }

    /// What the cursor is on.
    pub fn current(&self) -> Option<(&Turn, TurnPart)> {
        self.page.transcript.resolve(&self.cursor).map(|(_, turn, part)| (turn, part))
    }

    /// How far through the session the screen is, from 0 to 1. `None` if all of it is in view.
    pub fn progress(&self) -> Option<f64> {
        let session = &self.page.transcript.main.session;
        let first = if self.page.folds.is_open(&Target::default()) { 0 } else { session.about.inherited.turns };
        let at_start = self.top.slot <= 1 && self.top.block == 0 && self.top.row == 0;
        let share =
            self.top.slot.saturating_sub(first + 1) as f64 / session.turns.len().saturating_sub(first).max(1) as f64;
        if self.at_end { (!at_start).then_some(1.0) } else { Some(share) }
    }
}
