//! The menus that take text: the command palette, and the boxes for a title and for tags.

use crossterm::event::Event as Input;

use super::App;
use super::input::{edit, one_line_box};
use crate::ui::tui::keys::{Action, Context, Key};
use crate::ui::tui::menu::{Item, Menu, Prompt, Purpose};
use crate::ui::tui::palette;

impl App {
    pub(super) fn has_prompt(&self) -> bool {
        self.menu.as_ref().is_some_and(|menu| menu.prompt.is_some())
    }

    pub(super) fn open_palette(&mut self) {
        let contexts = match self.context() {
            Context::List => vec![Context::List, Context::Reader],
            Context::Reader if self.blamed.is_none() => vec![Context::Reader, Context::List],
            other => vec![other],
        };
        let items = palette::items(&self.setup.keymap, &contexts, "");
        let text = one_line_box("", "Type to find an action", self.setup.theme);
        self.menu = Some(Menu::new("Actions", Vec::new(), items).asking(text, Purpose::Palette(contexts)));
    }

    /// Passes input to the open menu's text box.
    pub(super) fn type_in_prompt(&mut self, input: &Input) {
        let Some(menu) = &mut self.menu else { return };
        let Some(Prompt { text, purpose, .. }) = menu.prompt.as_deref_mut() else { return };
        let action = input.as_key_event().and_then(|key| self.setup.keymap.action(Context::List, Key::from(key)));
        let has_changed = if action == Some(Action::ClearQuery) { text.clear() } else { edit(text, input) };
        if has_changed && let Purpose::Palette(contexts) = purpose {
            menu.items = palette::items(&self.setup.keymap, contexts, &text.lines().concat());
            if menu.items.is_empty() {
                let style = self.setup.theme.faint();
                menu.items.push(Item { label: "No action matches.".to_owned(), style, ..Item::default() });
            }
            menu.selected = 0;
            menu.offset = 0;
        }
    }

    /// Acts on the text of the open menu, which has no choice selected.
    pub(super) fn submit_prompt(&mut self) {
        let Some(prompt) = self.menu.as_ref().and_then(|menu| menu.prompt.clone()) else { return };
        let typed = prompt.text.lines().concat();
        match prompt.purpose {
            Purpose::Title(sessions) => self.rename(sessions, &typed),
            Purpose::Tags { sessions, before } => self.retag(sessions, before, &typed),
            Purpose::Palette(_) => {}
        }
    }
}
