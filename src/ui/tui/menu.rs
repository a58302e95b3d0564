//! A box of choices over the screen.

use std::path::PathBuf;

use ratatui::layout::{Constraint, Margin, Rect, Size};
use ratatui::style::Style;
use tui_textarea::TextArea;

use super::keys::{Action, Context};
use super::styled::Styled;
use crate::agents::Agent;
use crate::features::forget::ForgetTarget;
use crate::features::present::columns;
use crate::features::resume::ResumeOptions;
use crate::model::session::SessionId;

#[derive(Clone)]
pub enum Choice {
    Copy {
        what: String,
        text: String,
    },
    /// Opens the resume menu for another directory.
    ResumeIn {
        id: SessionId,
        directory: PathBuf,
    },
    /// Ends the browser and starts the agent.
    Launch {
        id: SessionId,
        agent: &'static dyn Agent,
        directory: PathBuf,
        options: Box<ResumeOptions>,
    },
    /// Opens the resume menu for a session that is running already.
    ResumeAnyway(SessionId),
    CopyResumeCommand(SessionId),
    Turn(usize),
    Forget {
        target: ForgetTarget,
        with_handoffs: bool,
    },
    /// Turns search by meaning on or off.
    Meaning {
        on: bool,
    },
    /// Does what this action's key would do in this context.
    Act {
        context: Context,
        action: Action,
    },
    Cancel,
}

/// A text box at the top of a menu. Plain characters then go there.
#[derive(Clone)]
pub struct Prompt {
    pub text: TextArea<'static>,
    pub purpose: Purpose,
    /// The menu keeps this many rows for items while the text narrows them, so that the box stays in place.
    item_rows: usize,
}

/// What the text of a [`Prompt`] is for.
#[derive(Clone)]
pub enum Purpose {
    /// It narrows the actions of these contexts.
    Palette(Vec<Context>),
    Title(Vec<SessionId>),
    Tags {
        sessions: Vec<SessionId>,
        before: Vec<String>,
    },
}

#[derive(Clone, Default)]
pub struct Item {
    /// A key that chooses it at once.
    pub key: Option<char>,
    pub label: String,
    pub style: Style,
    pub detail: String,
    /// This is `None` for an item that cannot be chosen, such as a heading.
    pub choice: Option<Choice>,
}

impl Item {
    pub fn with_key(key: char, label: &str, choice: Choice) -> Self {
        Self { key: Some(key), label: label.to_owned(), choice: Some(choice), ..Self::default() }
    }
}

#[derive(Clone, Default)]
pub struct Menu {
    pub title: String,
    pub prompt: Option<Box<Prompt>>,
    /// Sentences above the items.
    pub notes: Vec<Styled>,
    pub items: Vec<Item>,
    /// The command that each item runs, if it runs one. That of the selected item is shown below the notes.
    pub commands: Vec<Styled>,
    pub selected: usize,
    pub offset: usize,
    pub label_width: usize,
    pub detail_width: usize,
}

impl Menu {
    const MAX_WIDTH: usize = 104;

    pub fn new(title: impl Into<String>, notes: Vec<Styled>, items: Vec<Item>) -> Self {
        let mut label_width = 0;
        let mut detail_width = 0;
        for item in items.iter().take(500) {
            // A heading may run across both columns.
            let is_heading = item.detail.is_empty() && item.choice.is_none();
            if !is_heading {
                label_width = label_width.max(columns::width(&item.label));
            }
            detail_width = detail_width.max(columns::width(&item.detail));
        }
        let selected = items.iter().position(|item| item.choice.is_some()).unwrap_or_default();
        Self {
            title: title.into(),
            prompt: None,
            notes,
            items,
            commands: Vec::new(),
            selected,
            offset: 0,
            label_width,
            detail_width,
        }
    }

    /// Adds a text box.
    pub fn asking(self, text: TextArea<'static>, purpose: Purpose) -> Self {
        const MAX_ITEM_ROWS: usize = 16;
        let item_rows = self.items.len().min(MAX_ITEM_ROWS);
        Self { prompt: Some(Box::new(Prompt { text, purpose, item_rows })), ..self }
    }

    pub fn choice(&self) -> Option<&Choice> {
        self.items.get(self.selected)?.choice.as_ref()
    }

    /// Whether the selected choice ends the browser.
    pub fn ends_browser(&self) -> bool {
        matches!(self.choice(), Some(Choice::Launch { .. }))
    }

    pub fn has_choices(&self) -> bool {
        self.items.iter().any(|item| item.choice.is_some())
    }

    /// The rows of the notes, with an empty one after them. A text box gets an empty one before them.
    pub fn note_rows(&self, width: usize) -> Vec<Styled> {
        let rows = self.notes.iter().flat_map(|note| note.rows(width, width).into_iter().map(|row| note.slice(row)));
        let mut rows: Vec<Styled> = self.prompt.iter().map(|_| Styled::default()).chain(rows).collect();
        rows.extend(self.command_rows(width));
        if !rows.is_empty() && !self.items.is_empty() {
            rows.push(Styled::default());
        }
        rows
    }

    /// Every command gets as many rows as the longest, so that the items stay in place.
    fn command_rows(&self, width: usize) -> Vec<Styled> {
        let rows_of = |command: &Styled| -> Vec<Styled> {
            command.rows(width, width).into_iter().map(|row| command.slice(row)).collect()
        };
        let height = self.commands.iter().map(|command| rows_of(command).len()).max().unwrap_or_default();
        let mut rows = self.commands.get(self.selected).map(rows_of).unwrap_or_default();
        rows.resize(height, Styled::default());
        rows
    }

    /// The box, and the part of it that the items get.
    pub fn areas(&self, screen: Size) -> (Rect, Rect) {
        let notes = self.notes.iter().chain(&self.commands).map(Styled::width).max().unwrap_or_default();
        let wanted = (self.label_width + self.detail_width + 7).max(notes.min(72)).max(columns::width(&self.title) + 2);
        let width = ((wanted + 4).clamp(44, Self::MAX_WIDTH) as u16).min(screen.width);
        let notes = self.note_rows(usize::from(width.saturating_sub(4)).max(1)).len();
        let item_rows = self.prompt.as_ref().map_or(self.items.len(), |prompt| prompt.item_rows);
        let height = (item_rows + notes + 2).min(usize::from(screen.height.saturating_sub(1))) as u16;
        let above_status = Rect::new(0, 0, screen.width, screen.height.saturating_sub(1));
        let whole = above_status.centered(Constraint::Length(width), Constraint::Length(height));
        let inner = whole.inner(Margin::new(1, 1));
        // On a small screen the notes give way to the choices.
        let notes = (notes as u16).min(inner.height.saturating_sub(self.items.len().min(4) as u16));
        (whole, Rect { y: inner.y + notes, height: inner.height - notes, ..inner })
    }

    /// Moves the selection, and scrolls it into view. A menu without choices only scrolls.
    pub fn step(&mut self, by: isize, screen: Size) {
        let rows = usize::from(self.areas(screen).1.height).max(1);
        if !self.has_choices() {
            self.offset = self.offset.saturating_add_signed(by).min(self.items.len().saturating_sub(rows));
            return;
        }
        let goal = self.selected.saturating_add_signed(by).min(self.items.len() - 1);
        let has_choice = |at: &usize| self.items[*at].choice.is_some();
        let after = (goal..self.items.len()).find(has_choice);
        let before = (0..=goal).rfind(has_choice);
        let nearest = if by > 0 { after.or(before) } else { before.or(after) };
        if by != 0
            && let Some(nearest) = nearest
        {
            self.selected = nearest;
        }
        self.offset = self.offset.clamp((self.selected + 1).saturating_sub(rows), self.selected);
    }
}
