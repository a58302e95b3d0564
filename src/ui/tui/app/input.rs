//! What keys and the mouse do.

use std::sync::Arc;

use crossterm::event::{Event as Input, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;
use ratatui::style::Style;
use tui_textarea::{CursorMove, TextArea};

use super::App;
use super::resume::Awaited;
use crate::model::session::{SessionId, text};
use crate::ui::tui::event::{Effect, Embedding, EmbeddingJob, MemoryJob, Status, Toggles, Work};
use crate::ui::tui::keys::{Action, Context, Key};
use crate::ui::tui::menu::Choice;
use crate::ui::tui::reader::{Needle, Reader, SCROLL_STEP};
use crate::ui::tui::theme::Theme;
use crate::ui::tui::{Ending, menus};

const MAX_PASTE: usize = 2000;
/// The label of the job that builds the forget menu. Input waits while that job is queued.
pub(super) const FORGET_MENU_LABEL: &str = "looking";

pub fn one_line_box(text: &str, placeholder: &str, theme: Theme) -> TextArea<'static> {
    let mut area = TextArea::new(vec![text::one_line(text, MAX_PASTE)]);
    area.set_cursor_line_style(Style::new());
    area.set_placeholder_text(placeholder);
    area.set_placeholder_style(theme.faint());
    area.move_cursor(CursorMove::End);
    area
}

/// Returns whether the text changed.
pub fn edit(area: &mut TextArea, input: &Input) -> bool {
    let adds_line = |key: &KeyEvent| {
        matches!(
            (key.code, key.modifiers),
            (KeyCode::Enter | KeyCode::Tab, _) | (KeyCode::Char('m'), KeyModifiers::CONTROL)
        )
    };
    match input {
        Input::Paste(pasted) => area.insert_str(text::one_line(pasted, MAX_PASTE)),
        Input::Key(key) if !adds_line(key) && !key.code.as_char().is_some_and(char::is_control) => area.input(*key),
        _ => false,
    }
}

impl App {
    pub(super) fn action_of(&self, input: &Input) -> Option<Action> {
        let context = if self.find.is_some() {
            Context::Anywhere
        } else if self.awaited == Some(Awaited::Menu) {
            Context::Menu
        } else {
            self.context()
        };
        let event = input.as_key_event()?;
        let key = Key::from(event);
        if self.has_prompt() && (key.character().is_some() || matches!(event.code, KeyCode::Home | KeyCode::End)) {
            return None;
        }
        self.setup.keymap.action(context, key)
    }

    pub(super) fn handle(&mut self, input: &Input) {
        if input.is_key() {
            self.status = None;
        }
        let typed = input.as_key_event().and_then(|key| Key::from(key).character());
        let shortcut =
            self.menu.iter().flat_map(|menu| &menu.items).find(|item| item.key.is_some() && item.key == typed);
        match (self.action_of(input), input) {
            (_, Input::Mouse(mouse)) if self.context() == Context::Blame => self.mouse_in_blame(*mouse),
            (_, Input::Mouse(mouse)) => self.mouse(*mouse),
            (Some(action @ (Action::Quit | Action::Suspend | Action::Redraw)), _) => self.act(action),
            _ if self.find.is_some() => self.handle_find_input(input),
            _ if shortcut.is_some() => self.choose(shortcut.and_then(|item| item.choice.clone())),
            (Some(action), _) if self.menu.is_some() => self.act_in_menu(action),
            (Some(action @ (Action::Open | Action::Close)), _) if self.context() == Context::List => {
                // With no chain to unfold or fold, the arrow keys move the query's cursor.
                if !self.list.set_unfolded(action == Action::Open) && edit(&mut self.query, input) {
                    self.search_for_user();
                }
            }
            (Some(action), _) => self.act(action),
            (None, _) if self.has_prompt() => self.type_in_prompt(input),
            (None, _) => {
                if self.context() == Context::List && edit(&mut self.query, input) {
                    self.search_for_user();
                }
            }
        }
    }

    fn act(&mut self, action: Action) {
        let page = self.list.capacity(self.panes().list.height) as isize;
        let context = self.context();
        let selected = self.list.current().map(|(entry, _)| entry);
        match (action, self.reading) {
            (Action::Quit, _) => self.effects.push(Effect::End(Ending::Quit)),
            (Action::Suspend, _) => self.effects.push(Effect::Suspend),
            (Action::Redraw, _) => self.effects.push(Effect::Redraw),
            (Action::Palette, _) => self.open_palette(),
            (Action::Help, _) => self.menu = Some(menus::help(&self.setup.keymap, self.setup.theme, context)),
            _ if context == Context::Blame => self.act_in_blame(action),
            (Action::Resume, _) if self.is_empty() && !self.setup.demo => self.effects.push(Effect::End(Ending::Demo)),
            (Action::Resume, _) => {
                if let Some(entry) = selected {
                    self.open_session(self.marked_session(self.list.selected).unwrap_or(entry.id));
                }
            }
            (Action::Rescue, _) => {
                if let Some(entry) = selected {
                    self.open_rescue_menu(self.marked_session(self.list.selected).unwrap_or(entry.id));
                }
            }
            (Action::Fork, _) => self.open_fork_menu(),
            (Action::Copy, reading) => {
                self.menu = selected.map(|it| menus::copy(it, self.preview.reader.as_ref().filter(|_| reading)))
            }
            (Action::Save | Action::Sync | Action::Forget, _) => self.start_memory_job(action),
            (Action::Stats, _) => self.effects.push(Effect::Work(Work::Stats(self.request.clone(), self.setup.theme))),
            (Action::Meaning, _) if self.setup.demo => {
                self.status = Some(Status::Problem("The demo searches by words only".to_owned()))
            }
            (Action::Meaning, _) => self.start_embedding_job(EmbeddingJob::Offer(self.setup.theme)),
            (Action::Rename | Action::Pin | Action::Hide | Action::Tag, _) => self.annotate_row(action),
            (Action::Open | Action::Close, false) => {
                self.list.set_unfolded(action == Action::Open);
            }
            (Action::Read, _) => self.reading = true,
            (Action::Diff, _) => self.preview.toggle_diff(),
            (Action::Back, true) if self.preview.shows_diff() => self.preview.toggle_diff(),
            (Action::Back, true) => self.reading = false,
            (Action::Back, false) => self.effects.push(Effect::End(Ending::Quit)),
            (Action::Down, false) | (Action::NextSession, _) => self.list.step(1),
            (Action::Up, false) | (Action::PreviousSession, _) => self.list.step(-1),
            (Action::PageDown, false) => self.list.step(page),
            (Action::PageUp, false) => self.list.step(-page),
            (Action::Project | Action::Agent | Action::Headless | Action::ClearQuery, _) => self.narrow(action),
            (Action::NextSegment | Action::PreviousSegment, _) => self.follow_lineage(action == Action::NextSegment),
            (Action::FullScreen, _) => self.full_screen = !self.full_screen,
            (Action::Find, _) => self.find = Some(one_line_box("", "Find in this session", self.setup.theme)),
            (Action::Outline, _) => {
                self.menu =
                    self.preview.reader.as_ref().map(|it| menus::outline(it, self.setup.theme, self.size.width.into()))
            }
            (Action::NextHit | Action::PreviousHit, _) => self.next_hit(action == Action::NextHit),
            _ => {
                if let Some(reader) = &mut self.preview.reader {
                    move_reader(reader, action, self.reading);
                }
            }
        }
    }

    fn start_memory_job(&mut self, action: Action) {
        if self.setup.demo {
            self.status = Some(Status::Problem("The demo has no memory repo".to_owned()));
            return;
        }
        if action == Action::Sync {
            self.queue("syncing", MemoryJob::Sync);
            return;
        }
        let Some((_, found)) = self.list.current() else { return };
        let catalog = Arc::clone(&self.list.results.catalog);
        let entry = found.entry;
        if action == Action::Forget {
            self.queue(FORGET_MENU_LABEL, MemoryJob::OfferToForget { catalog, entry, theme: self.setup.theme });
        } else {
            self.queue("saving", MemoryJob::Save { catalog, entry });
        }
    }

    fn queue(&mut self, label: &'static str, job: MemoryJob) {
        if self.memory_jobs.len() < 100 {
            self.memory_jobs.push_back(label);
            self.effects.push(Effect::Work(Work::MemoryJob(job)));
        }
    }

    fn narrow(&mut self, action: Action) {
        match action {
            Action::Project => self.request.toggles.this_project = !self.request.toggles.this_project,
            Action::Headless => self.request.toggles.headless = !self.request.toggles.headless,
            Action::Agent => self.request.toggles.agent = self.next_agent(),
            _ => {
                self.query.clear();
            }
        }
        self.search_for_user();
    }

    /// Cycles through the agents that have sessions. After the last comes `None`, which shows all.
    fn next_agent(&self) -> Option<&'static str> {
        let mut names = Vec::new();
        for (agent, _) in &self.setup.folders {
            let name = agent.profile().name;
            if !names.contains(&name) && self.list.results.catalog.iter().any(|entry| entry.cli() == name) {
                names.push(name);
            }
        }
        let current = names.iter().position(|name| Some(*name) == self.request.toggles.agent);
        names.get(current.map_or(0, |at| at + 1)).copied()
    }

    /// Selects the next or the previous member of the tree, and widens the list if that one is not in it.
    fn follow_lineage(&mut self, down: bool) {
        let Some((current, _)) = self.list.current() else { return };
        let members: Vec<SessionId> =
            self.preview.family().iter().filter(|it| it.title.is_some()).map(|it| it.id).collect();
        let at = members
            .iter()
            .position(|id| *id == current.id)
            .and_then(|at| at.checked_add_signed(if down { 1 } else { -1 }));
        let Some(&id) = at.and_then(|at| members.get(at)) else { return };
        if !self.list.select(id) {
            let headless = self.list.results.catalog.entry(id).is_some_and(|entry| entry.headless);
            self.request.toggles = Toggles { headless, ..Toggles::default() };
            self.pending_selection = Some(id);
            self.query.clear();
            self.search_for_user();
        }
    }

    fn next_hit(&mut self, forward: bool) {
        if let Some(reader) = &mut self.preview.reader
            && !reader.next_hit(forward)
        {
            self.status = Some(Status::Problem("No hit in this session".to_owned()));
        }
    }

    fn handle_find_input(&mut self, input: &Input) {
        let Some(find) = &mut self.find else { return };
        let Some(reader) = &mut self.preview.reader else {
            self.find = None;
            return;
        };
        match input.as_key_event().map(|key| key.code) {
            Some(code)
                if code == KeyCode::Esc || (matches!(code, KeyCode::Enter | KeyCode::Backspace) && find.is_empty()) =>
            {
                self.find = None;
                self.preview.end_find();
            }
            Some(KeyCode::Enter) => {
                self.find = None;
                if reader.current_hit_row().is_none() {
                    self.next_hit(true);
                }
            }
            _ if edit(find, input) => {
                reader.set_needle(Needle::text(&find.lines().concat()));
                // A long session is searched once, on Enter, and not for every letter.
                if reader.transcript().is_short() && !find.is_empty() {
                    self.next_hit(true);
                }
            }
            _ => {}
        }
    }

    fn act_in_menu(&mut self, action: Action) {
        let Some(menu) = &mut self.menu else { return };
        let page = menu.areas(self.size).1.height as isize;
        let by = match action {
            Action::Down => 1,
            Action::Up => -1,
            Action::PageDown => page,
            Action::PageUp => -page,
            Action::Bottom => isize::MAX,
            Action::Top => isize::MIN,
            Action::Choose if menu.prompt.is_some() && !menu.has_choices() => return self.submit_prompt(),
            Action::Choose => {
                let choice = menu.choice().cloned();
                // Enter closes a menu that has no choices, but does nothing on a choice that is not available.
                if choice.is_some() || !menu.has_choices() {
                    self.choose(choice);
                }
                return;
            }
            _ => return self.choose(None),
        };
        menu.step(by, self.size);
    }

    /// Closes the menu, and acts on the choice if there is one.
    fn choose(&mut self, choice: Option<Choice>) {
        self.menu = None;
        match choice {
            Some(Choice::Copy { what, text }) => self.effects.push(Effect::Copy { what, text }),
            Some(Choice::ResumeIn { id, directory }) => self.open_resume_menu(id, Some(directory)),
            Some(Choice::ResumeAnyway(id)) => self.open_resume_menu(id, None),
            Some(Choice::Launch { id, agent, directory, options }) => self.launch(id, agent, directory, *options),
            Some(Choice::CopyResumeCommand(id)) => self.copy_resume_command(id),
            Some(Choice::Turn(turn)) => {
                if let Some(reader) = &mut self.preview.reader {
                    reader.go_to_turn(turn);
                }
            }
            Some(Choice::Forget { target, with_handoffs }) => {
                self.queue("forgetting", MemoryJob::Forget { target, with_handoffs })
            }
            Some(Choice::Meaning { on: true }) => {
                self.embedding = Embedding::Downloading { done: 0, total: 0 };
                self.start_embedding_job(EmbeddingJob::TurnOn);
            }
            Some(Choice::Meaning { on: false }) => self.start_embedding_job(EmbeddingJob::TurnOff),
            Some(Choice::Act { context, action }) => {
                self.reading = context == Context::Reader;
                self.act(action);
            }
            Some(Choice::Cancel) | None => {}
        }
    }

    fn mouse(&mut self, mouse: MouseEvent) {
        let panes = self.panes();
        let at = Position::new(mouse.column, mouse.row);
        let notches = match mouse.kind {
            MouseEventKind::ScrollDown => 1,
            MouseEventKind::ScrollUp => -1,
            MouseEventKind::Down(MouseButton::Left) => 0,
            _ => return,
        };
        match (&mut self.menu, &mut self.preview.reader) {
            (Some(menu), _) if notches != 0 => menu.step(notches, self.size),
            (Some(menu), _) => {
                let (whole, items) = menu.areas(self.size);
                let item =
                    items.contains(at).then(|| menu.items.get(menu.offset + usize::from(at.y - items.y))).flatten();
                let choice = item.and_then(|item| item.choice.clone());
                if choice.is_some() || !whole.contains(at) {
                    self.choose(choice);
                }
            }
            _ if panes.list.contains(at) && notches != 0 => self.list.step(notches),
            _ if panes.list.contains(at) => {
                self.list.click(usize::from(at.y - panes.list.y));
                self.reading = false;
                self.find = None;
            }
            (_, Some(reader)) if notches != 0 => reader.scroll(notches * SCROLL_STEP),
            (_, Some(reader)) if panes.page.contains(at) => {
                reader.click(usize::from(at.y - panes.page.y));
                self.reading = true;
            }
            _ if panes.query.contains(at) => self.reading = false,
            _ => {}
        }
    }
}

fn move_reader(reader: &mut Reader, action: Action, focused: bool) {
    let lines = if focused { 1 } else { SCROLL_STEP };
    match action {
        Action::Down | Action::Up => reader.step(action == Action::Down),
        Action::ScrollDown => reader.scroll(lines),
        Action::ScrollUp => reader.scroll(-lines),
        Action::PageDown => reader.scroll_screens(1.0),
        Action::PageUp => reader.scroll_screens(-1.0),
        Action::HalfPageDown => reader.scroll_screens(0.5),
        Action::HalfPageUp => reader.scroll_screens(-0.5),
        Action::Top => reader.go_to_top(),
        Action::Bottom => reader.go_to_bottom(),
        Action::NextPrompt | Action::PreviousPrompt => reader.go_to_prompt(action == Action::NextPrompt),
        Action::Fold => reader.fold(None),
        Action::Open | Action::Close => reader.fold(Some(action == Action::Open)),
        Action::FoldAll => reader.fold_all(),
        _ => {}
    }
}
