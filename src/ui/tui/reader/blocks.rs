//! Breaking a turn into blocks, each small enough to be drawn within a frame.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;

use super::needle::Needle;
use super::transcript::{LoadedSession, Target, Transcript, TurnPart};
use crate::features::present::{self, diff};
use crate::model::session::{Call, ToolKind, Turn, TurnKind, text};

/// Longer text is split, at the end of a line where there is one near.
const PIECE_BYTES: usize = 8 << 10;
const PIECE_LINES: usize = 200;

/// What is unfolded.
#[derive(Default)]
pub struct Folds {
    pub all: bool,
    /// The targets that were folded or unfolded one by one, which overrides `all`.
    pub chosen: HashMap<Target, bool>,
}

impl Folds {
    pub fn is_open(&self, target: &Target) -> bool {
        self.chosen.get(target).copied().unwrap_or(self.all)
    }
}

pub struct Block {
    pub target: Target,
    /// Whether an empty row comes before the block.
    pub gap: bool,
    /// Whether its target is unfolded, if it can be folded.
    pub open: Option<bool>,
    pub content: Content,
}

pub enum Content {
    /// The line that stands for the inherited turns.
    Inherited,
    /// The line that stands for another branch, which has this many turns.
    Branch(usize),
    /// The summary and the decisions of the session's record.
    Record,
    /// The one line of a call, of reasoning or of a compaction.
    Summary,
    /// The line that says how many lines are folded away.
    More(usize),
    Label(String),
    Piece {
        text: Rc<str>,
        range: Range<usize>,
        kind: PieceKind,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum PieceKind {
    /// The text of a turn, drawn by its kind.
    Message,
    /// Markdown that is set off under a summary line.
    Aside,
    Command,
    /// Code, with its language.
    Code(Rc<str>),
    /// A file that was read, perhaps with line numbers, and its path.
    Listing(Rc<str>),
    /// Lines with signs in front, and the file's path.
    Diff(Rc<str>),
    Output,
}

pub struct Splitter<'a> {
    pub transcript: &'a Transcript,
    pub folds: &'a Folds,
    pub needle: &'a Needle,
    pub blocks: Vec<Block>,
}

impl Splitter<'_> {
    pub fn slot(mut self, slot: usize) -> Vec<Block> {
        let main = &*self.transcript.main;
        let top = Target::default();
        match slot.checked_sub(1) {
            Some(turn) => self.turn_with_branches(main, &top, turn),
            None => {
                let session = &main.session;
                if session.summary.is_some() {
                    self.add(&top, Content::Record);
                }
                if session.about.inherited.turns > 0 {
                    let open = Some(self.folds.is_open(&top));
                    self.blocks.push(Block { target: top, gap: false, open, content: Content::Inherited });
                }
            }
        }
        self.blocks
    }

    /// Adds the branches that leave the conversation before a turn, and then the turn, unless it is one past the last.
    fn turn_with_branches(&mut self, document: &LoadedSession, above: &Target, number: usize) {
        let session = &document.session;
        for position in session.branches_after(number) {
            let branch = &session.branches[position];
            let target = above.child(number, TurnPart::Branch(position));
            let open = self.folds.is_open(&target);
            let content = Content::Branch(branch.turns.len());
            self.blocks.push(Block { target: target.clone(), gap: number > 0, open: Some(open), content });
            if open {
                for number in session.turn_numbers(branch) {
                    self.turn(document, &target, number);
                }
            }
        }
        if number < session.turns.len() {
            self.turn(document, above, number);
        }
    }

    fn turn(&mut self, document: &LoadedSession, above: &Target, number: usize) {
        let Some(turn) = document.session.turn(number) else { return };
        let previous = number.checked_sub(1).and_then(|before| document.session.turn(before));
        // A run of calls and thoughts stays together, and so does a run of notices.
        let mut gap = match (previous, turn.kind) {
            (None, _) => !self.blocks.is_empty() && above.0.is_empty(),
            (Some(previous), TurnKind::Reply | TurnKind::Notice | TurnKind::Report) => previous.kind != turn.kind,
            _ => true,
        };
        for part in TurnPart::all(turn) {
            let target = above.child(number, part);
            let start = self.blocks.len();
            let open = self.folds.is_open(&target);
            let foldable = match (part, part.call(turn)) {
                // What a script ran says more than the script.
                (_, Some(call))
                    if !call.steps.is_empty() && !call.failed && self.folds.chosen.get(&target) != Some(&true) =>
                {
                    continue;
                }
                (_, Some(call)) => self.call(document, &target, call, open),
                (TurnPart::Reasoning, _) => self.aside(&target, &turn.reasoning, open),
                _ if matches!(turn.kind, TurnKind::Compaction | TurnKind::Report) => {
                    self.aside(&target, &turn.text, open)
                }
                _ => self.message(&target, turn, open),
            };
            gap |= part == TurnPart::Text && turn.kind == TurnKind::Reply;
            self.blocks[start].gap = std::mem::take(&mut gap);
            for block in self.blocks[start..].iter_mut() {
                block.open = foldable.then_some(open);
            }
            if open && let Some(subagent) = part.call(turn).and_then(|call| self.transcript.subagent(document, call)) {
                let own = subagent.own_turns();
                for number in own.start..=own.end {
                    self.turn_with_branches(subagent, &target, number);
                }
                gap = true;
            }
        }
    }

    fn add(&mut self, target: &Target, content: Content) {
        self.blocks.push(Block { target: target.clone(), gap: false, open: None, content });
    }

    fn pieces(&mut self, target: &Target, raw: &str, kind: PieceKind) {
        let text: Rc<str> = text::strip_controls(raw).trim_end().trim_start_matches('\n').into();
        let mut start = 0;
        while start < text.len() {
            let rest = &text[start..];
            let near = &rest[..rest.floor_char_boundary(PIECE_BYTES)];
            let length = match memchr::memchr_iter(b'\n', near.as_bytes()).nth(PIECE_LINES) {
                None if near.len() == rest.len() => near.len(),
                // An empty line is where Markdown can be split without harm.
                last_line_end => {
                    let near = &near[..last_line_end.map_or(near.len(), |end| end + 1)];
                    let paragraph = near.rfind("\n\n").filter(|at| *at > near.len() / 2);
                    paragraph.or_else(|| near.rfind('\n')).map_or(near.len(), |end| end + 1)
                }
            };
            self.add(
                target,
                Content::Piece { text: Rc::clone(&text), range: start..start + length, kind: kind.clone() },
            );
            start += length;
        }
    }

    /// Adds a summary line with text under it. Like `message` and `call`, it returns whether it can be unfolded.
    fn aside(&mut self, target: &Target, text: &str, open: bool) -> bool {
        self.add(target, Content::Summary);
        if open {
            self.pieces(target, text, PieceKind::Aside);
        }
        !text.is_empty()
    }

    /// Replies are shown whole. Of a long prompt, which is mostly a paste, only the start is.
    fn message(&mut self, target: &Target, turn: &Turn, open: bool) -> bool {
        let lines = match turn.kind {
            TurnKind::Reply => usize::MAX,
            TurnKind::Notice => 2,
            _ if turn.kind == TurnKind::Shell || target.0.len() > 1 => 6,
            _ => 12,
        };
        let text = turn.text.trim();
        let by_lines = text.match_indices('\n').nth(lines - 1).map_or(text.len(), |(end, _)| end);
        let (shown, hidden) = text.split_at(text.floor_char_boundary(by_lines.min(lines.saturating_mul(120))));
        let foldable = hidden.len() > 160 || hidden.lines().nth(3).is_some();
        let start = self.blocks.len();
        // Some agents put their own marks for images in the text.
        let images = if text.contains("[Image") { String::new() } else { vec!["[image]"; turn.images].join(" ") };
        let visible = if foldable && !open { shown } else { text };
        self.pieces(target, [visible, &images].join(" ").trim_end(), PieceKind::Message);
        if self.blocks.len() == start {
            self.add(target, Content::Piece { text: " ".into(), range: 0..1, kind: PieceKind::Message });
        }
        if foldable && !open {
            self.add(target, Content::More(hidden.trim_start().lines().count()));
        }
        foldable
    }

    fn call(&mut self, document: &LoadedSession, target: &Target, call: &Call, open: bool) -> bool {
        self.add(target, Content::Summary);
        if !open {
            return true;
        }
        let changes = call.changes();
        let start = self.blocks.len();
        for change in &changes {
            let heading = diff::heading(change, |path| present::within(&document.entry, path));
            if changes.len() > 1 || heading != present::subject(&document.entry, call) {
                self.add(target, Content::Label(heading));
            }
            let lines: String =
                diff::lines(&change.edit).into_iter().flat_map(|(side, line)| [side.sign(), line, "\n"]).collect();
            self.pieces(target, &lines, PieceKind::Diff(change.path.into()));
        }
        // The summary line or the sub-agent's first turn says it all, unless a hit is in the rest.
        let is_input_redundant =
            !changes.is_empty() || call.kind == ToolKind::Read || self.transcript.subagent(document, call).is_some();
        if !is_input_redundant || (changes.is_empty() && self.needle.is_in_input(call)) {
            let input = present::input_text(call);
            self.pieces(
                target,
                &input.text,
                if call.command().is_some() { PieceKind::Command } else { PieceKind::Code(input.language.into()) },
            );
        }
        let output = call.output.as_ref().map(|body| body.text());
        let kind = match (call.kind, &call.files[..]) {
            _ if call.failed => PieceKind::Output,
            (ToolKind::Read | ToolKind::Shell, [file]) if !file.changed => {
                PieceKind::Listing(file.path.as_str().into())
            }
            (ToolKind::Spawn | ToolKind::WebFetch | ToolKind::Skill, _) => PieceKind::Aside,
            _ => PieceKind::Output,
        };
        // "The file has been updated" adds nothing to its diff.
        let is_routine = |output: &str| !changes.is_empty() && !call.failed && !self.needle.is_in(output);
        match output.as_deref() {
            Some(output) if is_routine(output) => {}
            Some(output) if output.trim().is_empty() => self.add(target, Content::Label("no output".to_owned())),
            Some(output) => self.pieces(target, output, kind),
            None if self.blocks.len() == start || call.kind != ToolKind::WebSearch => {
                self.add(target, Content::Label("no result".to_owned()))
            }
            None => {}
        }
        true
    }
}
