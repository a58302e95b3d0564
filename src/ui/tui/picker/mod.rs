//! The picker of `everywhere prompts`. It is a small program of its own, which shares the browser's terminal and theme.

mod view;

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::time::Instant;

use anyhow::{Context, Result};
use crossterm::event::{Event as Input, KeyCode, KeyModifiers};
use ratatui::buffer::Buffer;
use rustix::stdio::dup2_stdout;
use tui_textarea::TextArea;

use super::app::input::{edit, one_line_box};
use super::background::BackgroundParser;
use super::clipboard;
use super::event::Event;
use super::terminal::{self, Screen, TerminalGuard};
use super::theme::Theme;
use crate::features::history::History;
use crate::features::reports::prompts::{Prompt, PromptQuery};

const PAGE_ROWS: isize = 10;

/// What the user did in the picker.
pub enum Picked<'a> {
    Print(&'a Prompt),
    Copy(&'a Prompt),
    Nothing,
}

struct Picker<'a> {
    prompts: &'a [Prompt],
    theme: Theme,
    text_box: TextArea<'static>,
    query: PromptQuery,
    /// The prompts that have the words, followed by those that match fuzzily.
    matches: Vec<&'a Prompt>,
    /// Whether the text has changed since `matches` was made. Keys that arrive together cause only one search.
    is_outdated: bool,
    selected: usize,
}

/// Lets the user choose a prompt, and copies it if they ask for that. The picker is drawn on the terminal even if stdout
/// is a pipe.
pub fn pick_prompt<'a>(history: &History, prompts: &'a [Prompt], query: &str) -> Result<Picked<'a>> {
    let stdout = io::stdout().as_fd().try_clone_to_owned()?;
    dup2_stdout(File::options().read(true).write(true).open("/dev/tty").context("the picker needs a terminal")?)?;
    let picked = run(history, prompts, query);
    dup2_stdout(stdout)?;
    picked
}

fn run<'a>(history: &History, prompts: &'a [Prompt], query: &str) -> Result<Picked<'a>> {
    let (sender, events) = crossbeam_channel::bounded(1024);
    let (guard, signals) = TerminalGuard::new(false)?;
    let theme = terminal::likely_theme(history);
    let timeout = guard.ask_background(history, theme)?;
    let mut background_deadline = timeout.map(|timeout| Instant::now() + timeout);
    terminal::listen(signals, BackgroundParser::new(timeout.is_some()), &sender);
    let mut screen = Screen::new(guard, &Buffer::default())?;
    let mut picker = Picker::new(prompts, query, theme);
    let picked = loop {
        if events.is_empty() {
            picker.search();
            screen.draw(|frame| view::draw(frame.buffer_mut(), &picker))?;
        }
        match events.recv()? {
            Event::Input(input) => {
                if let Some(picked) = picker.handle(&input) {
                    break picked;
                }
            }
            Event::Background { light } => {
                picker.theme.light = light;
                background_deadline = None;
            }
            Event::Quit => break Picked::Nothing,
            _ => {}
        }
    };
    terminal::await_background(&events, background_deadline);
    if let Picked::Copy(prompt) = &picked {
        clipboard::copy_and_wait(&history.environment, &prompt.text).context("cannot copy")?;
    }
    Ok(picked)
}

impl<'a> Picker<'a> {
    fn new(prompts: &'a [Prompt], query: &str, theme: Theme) -> Self {
        Self {
            prompts,
            theme,
            text_box: one_line_box(query, "Search your prompts", theme),
            query: PromptQuery::new(""),
            matches: Vec::new(),
            is_outdated: true,
            selected: 0,
        }
    }

    fn search(&mut self) {
        if self.is_outdated {
            self.query = PromptQuery::new(&self.text_box.lines().concat());
            self.matches = self.query.exact_matches(self.prompts);
            self.matches.extend(self.query.fuzzy_matches(self.prompts));
            self.selected = 0;
            self.is_outdated = false;
        }
    }

    /// Returns the user's decision, if this input is one.
    fn handle(&mut self, input: &Input) -> Option<Picked<'a>> {
        const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
        match input.as_key_event().map(|key| (key.code, key.modifiers)) {
            Some((KeyCode::Esc, _) | (KeyCode::Char('c' | 'g'), CONTROL)) => return Some(Picked::Nothing),
            Some((KeyCode::Enter, _)) => return self.choice().map(Picked::Print),
            Some((KeyCode::Char('y'), CONTROL)) => return self.choice().map(Picked::Copy),
            Some((KeyCode::Up, _) | (KeyCode::Char('p' | 'k'), CONTROL)) => self.move_by(-1),
            Some((KeyCode::Down, _) | (KeyCode::Char('n' | 'j' | 'r'), CONTROL)) => self.move_by(1),
            Some((KeyCode::PageUp, _)) => self.move_by(-PAGE_ROWS),
            Some((KeyCode::PageDown, _)) => self.move_by(PAGE_ROWS),
            Some((KeyCode::Char('u'), CONTROL)) => self.is_outdated |= self.text_box.delete_line_by_head(),
            _ => self.is_outdated |= edit(&mut self.text_box, input),
        }
        None
    }

    fn choice(&mut self) -> Option<&'a Prompt> {
        self.search();
        self.matches.get(self.selected).copied()
    }

    fn move_by(&mut self, rows: isize) {
        self.search();
        self.selected = self.selected.saturating_add_signed(rows).min(self.matches.len().saturating_sub(1));
    }
}
