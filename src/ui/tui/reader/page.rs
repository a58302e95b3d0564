//! A session laid out as rows. Only what is looked at is laid out, so a frame costs the same in a session of any
//! length.

use std::rc::Rc;

use foldhash::HashMap;

use super::blocks::{Block, Folds, Splitter};
use super::canvas::{Canvas, Code, PaintedRow, Tokens};
use super::needle::Needle;
use super::paint;
use super::transcript::{Target, Transcript};
use crate::ui::tui::styled::Styled;
use crate::ui::tui::theme::Theme;

/// The sizes at which the caches are cleared.
const MAX_SLOTS: usize = 400;
const MAX_PAINTED: usize = 1500;

/// A row of the page.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub slot: usize,
    pub block: usize,
    pub row: usize,
}

/// The rows of one block.
pub struct Painted {
    pub rows: Vec<PaintedRow>,
    /// Code in these rows that is not highlighted yet.
    pub unhighlighted: Vec<Code>,
}

pub struct Page {
    pub transcript: Transcript,
    pub folds: Folds,
    pub needle: Needle,
    pub width: usize,
    theme: Theme,
    highlighted: HashMap<u64, Tokens>,
    slots: HashMap<usize, Rc<[Block]>>,
    painted: HashMap<(usize, usize), Rc<Painted>>,
}

impl Page {
    pub fn new(transcript: Transcript, theme: Theme, width: usize) -> Self {
        Self {
            transcript,
            folds: Folds::default(),
            needle: Needle::default(),
            width,
            theme,
            highlighted: HashMap::default(),
            slots: HashMap::default(),
            painted: HashMap::default(),
        }
    }

    /// Clears the layout. Call it after a change to any public field.
    pub fn invalidate(&mut self) {
        self.slots.clear();
        self.painted.clear();
    }

    pub fn add_highlighted(&mut self, key: u64, tokens: Tokens) {
        if self.highlighted.len() > MAX_PAINTED {
            self.highlighted.clear();
        }
        self.highlighted.insert(key, tokens);
        self.painted.retain(|_, painted| painted.unhighlighted.iter().all(|code| code.key != key));
    }

    pub fn blocks(&mut self, slot: usize) -> Rc<[Block]> {
        if self.slots.len() > MAX_SLOTS {
            self.slots.clear();
        }
        let splitter =
            || Splitter { transcript: &self.transcript, folds: &self.folds, needle: &self.needle, blocks: Vec::new() };
        let exists = slot <= self.transcript.main.session.turns.len() + 1;
        Rc::clone(
            self.slots.entry(slot).or_insert_with(|| if exists { splitter().slot(slot).into() } else { [].into() }),
        )
    }

    pub fn painted(&mut self, at: Position) -> Rc<Painted> {
        if let Some(painted) = self.painted.get(&(at.slot, at.block)) {
            return Rc::clone(painted);
        }
        if self.painted.len() > MAX_PAINTED {
            self.painted.clear();
        }
        let blocks = self.blocks(at.slot);
        let depth = blocks.get(at.block).map_or(0, |block| block.target.0.len().saturating_sub(1));
        let margin = Styled::new(&"  ┃ ".repeat(depth), self.theme.rule());
        let mut canvas = Canvas::new(self.theme, self.width, margin, &self.needle, &self.highlighted);
        if let Some(block) = blocks.get(at.block) {
            paint::block(&mut canvas, &self.transcript, block);
        }
        if canvas.rows.is_empty() {
            canvas.gap();
        }
        let painted = Rc::new(Painted { rows: canvas.rows, unhighlighted: canvas.unhighlighted });
        self.painted.insert((at.slot, at.block), Rc::clone(&painted));
        painted
    }

    /// The slots that are on the page, other than slot 0. The last is for the branches that follow the last turn.
    fn turn_slots(&self) -> std::ops::Range<usize> {
        let session = &self.transcript.main.session;
        let hidden = if self.folds.is_open(&Target::default()) { 0 } else { session.about.inherited.turns };
        hidden + 1..session.turns.len() + 2
    }

    /// The first row of the first block that is at `at` or after it.
    pub fn block_from(&mut self, at: Position) -> Option<Position> {
        let slots = self.turn_slots();
        if (at.slot == 0 || slots.contains(&at.slot)) && at.block < self.blocks(at.slot).len() {
            return Some(Position { row: 0, ..at });
        }
        let slot = (slots.start.max(at.slot + 1)..slots.end).find(|slot| !self.blocks(*slot).is_empty())?;
        Some(Position { slot, block: 0, row: 0 })
    }

    pub fn next_block(&mut self, at: Position) -> Option<Position> {
        self.block_from(Position { block: at.block + 1, ..at })
    }

    /// The first row of the block before.
    pub fn previous_block(&mut self, at: Position) -> Option<Position> {
        if let Some(block) = at.block.checked_sub(1) {
            return Some(Position { slot: at.slot, block, row: 0 });
        }
        let slots = self.turn_slots();
        let mut earlier = (slots.start..at.slot.min(slots.end)).rev().chain((at.slot > 0).then_some(0));
        earlier.find_map(|slot| Some(Position { slot, block: self.blocks(slot).len().checked_sub(1)?, row: 0 }))
    }

    pub fn next(&mut self, at: Position) -> Option<Position> {
        if at.row + 1 < self.painted(at).rows.len() {
            Some(Position { row: at.row + 1, ..at })
        } else {
            self.next_block(at)
        }
    }

    pub fn previous(&mut self, at: Position) -> Option<Position> {
        if let Some(row) = at.row.checked_sub(1) {
            return Some(Position { row, ..at });
        }
        let block = self.previous_block(at)?;
        Some(Position { row: self.painted(block).rows.len() - 1, ..block })
    }

    pub fn last(&mut self) -> Option<Position> {
        self.previous(Position { slot: usize::MAX, block: 0, row: 0 })
    }

    /// Returns the position `rows` rows from `at`, or as far as the page goes.
    pub fn moved(&mut self, mut at: Position, rows: isize) -> Position {
        for _ in 0..rows.unsigned_abs() {
            let Some(next) = (if rows < 0 { self.previous(at) } else { self.next(at) }) else { break };
            at = next;
        }
        at
    }

    /// The nearest row to `at` that exists, as after a change of width or of folds.
    pub fn nearest(&mut self, at: Position) -> Option<Position> {
        match self.block_from(at) {
            Some(found) if (found.slot, found.block) == (at.slot, at.block) => {
                Some(Position { row: at.row.min(self.painted(found).rows.len() - 1), ..found })
            }
            found => found.or_else(|| self.last()),
        }
    }

    /// Where a target starts, or else what follows it.
    pub fn start_of(&mut self, target: &Target) -> Option<Position> {
        let slot = target.slot();
        let block = self.blocks(slot).partition_point(|block| block.target < *target);
        self.nearest(Position { slot, block, row: 0 })
    }

    pub fn target_at(&mut self, at: Position) -> Target {
        self.blocks(at.slot).get(at.block).map(|block| block.target.clone()).unwrap_or_default()
    }
}
