//! Holding input back until the list, the session or the menu that it was meant for is there.

use crossterm::event::Event as Input;

use super::App;
use super::input::FORGET_MENU_LABEL;
use super::resume::Awaited;
use crate::ui::tui::event::{Effect, Indexing};
use crate::ui::tui::keys::{Action, Context};
use crate::ui::tui::menu::{Choice, Menu};

impl App {
    pub(super) fn receive(&mut self, input: Input) {
        let action = self.action_of(&input);
        if action == Some(Action::Back) && self.awaited == Some(Awaited::Menu) {
            // This closes the resume menu before it has opened, and drops the keys that were meant for it.
            self.awaited = None;
            self.deferred.clear();
            return;
        }
        // Leaving never waits for long work.
        let is_slow = self.preview.notice.is_some() || self.list.results.searching || self.indexing != Indexing::Idle;
        if matches!(action, Some(Action::Quit | Action::Suspend)) || (action == Some(Action::Back) && is_slow) {
            self.deferred.clear();
        }
        if !input.is_key_release() && self.deferred.len() < 4096 {
            self.deferred.push_back(input);
        }
    }

    /// Handles the input that need not wait. After an effect that is answered at once, the rest waits for the answer.
    pub(super) fn replay(&mut self) {
        while self.deferred.front().is_some_and(|input| !self.must_wait(input))
            && self.effects.iter().all(|effect| matches!(effect, Effect::Work(_)))
            && let Some(input) = self.deferred.pop_front()
        {
            if self.action_of(&input).is_some() || input.is_mouse() {
                self.follows_top = false;
            }
            self.handle(&input);
            self.sync_panes();
        }
    }

    /// Whether input would act on a list or a session that is about to be replaced.
    fn must_wait(&self, input: &Input) -> bool {
        let awaits_first_results = self.list.results.found.is_empty() && self.indexing != Indexing::Idle;
        let action = self.action_of(input);
        if self.awaited.is_some() || self.memory_jobs.contains(&FORGET_MENU_LABEL) {
            // The input is meant for the menu that a worker is building, or has to come after its answer.
            return !matches!(action, Some(Action::Quit | Action::Suspend));
        }
        if self.list.results.generation < self.annotated_generation {
            return !matches!(action, Some(Action::Quit | Action::Suspend));
        }
        // An action that is chosen in the palette waits for whatever its key would.
        let (context, action) = match self.menu.as_ref().and_then(Menu::choice) {
            Some(Choice::Act { context, action: chosen }) if action == Some(Action::Choose) => {
                (*context, Some(*chosen))
            }
            _ => (self.context(), action),
        };
        match (context, action) {
            (Context::List, Some(Action::Rename | Action::Pin | Action::Hide | Action::Tag)) => {
                self.is_searching() || awaits_first_results
            }
            (Context::List, Some(Action::Open | Action::Close)) => self.query.is_empty() && self.is_searching(),
            (
                Context::List,
                Some(Action::Resume | Action::Rescue | Action::Read | Action::Copy | Action::Save | Action::Forget),
            ) => self.is_searching() || awaits_first_results,
            // Leaving would cut a save short. Ctrl-C still does.
            (Context::List | Context::Blame, Some(Action::Back)) => !self.memory_jobs.is_empty(),
            (Context::Menu, Some(Action::Choose)) if self.menu.as_ref().is_some_and(Menu::ends_browser) => {
                !self.memory_jobs.is_empty()
            }
            (Context::List, Some(Action::Up | Action::Down | Action::PageUp | Action::PageDown)) => self.is_searching(),
            (_, Some(Action::NextSegment | Action::PreviousSegment)) => {
                self.is_searching() || self.preview.is_loading()
            }
            (
                Context::Reader,
                Some(Action::NextSession | Action::PreviousSession | Action::Resume | Action::Rescue | Action::Back),
            ) => false,
            (Context::Reader, _) => self.preview.is_loading(),
            _ => false,
        }
    }
}
