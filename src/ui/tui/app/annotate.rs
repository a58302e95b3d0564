//! Renaming, pinning, hiding and tagging the selected row. The row of a folded hand-off chain stands for all of its
//! sessions.

use super::App;
use super::input::one_line_box;
use crate::features::annotate;
use crate::index::Entry;
use crate::model::session::SessionId;
use crate::storage::annotations::Edit;
use crate::ui::tui::event::{Effect, Status};
use crate::ui::tui::keys::{Action, Context};
use crate::ui::tui::menu::{Menu, Purpose};
use crate::ui::tui::styled::Styled;

impl App {
    pub(super) fn annotate_row(&mut self, action: Action) {
        let entries: Vec<&Entry> = self.list.sessions_in_row(self.list.selected);
        let Some(first) = entries.first() else { return };
        let sessions: Vec<SessionId> = entries.iter().map(|entry| entry.id).collect();
        let theme = self.setup.theme;
        let ask = |title: &str, text: &str, note: &str, purpose| {
            let notes = vec![Styled::new(note, theme.faint())];
            Some(Menu::new(title, notes, Vec::new()).asking(one_line_box(text, "", theme), purpose))
        };
        match action {
            Action::Pin if entries.iter().any(|entry| entry.is_pinned()) => {
                self.store(sessions, vec![Edit::Pinned(false)], "Unpinned")
            }
            Action::Pin => self.store(sessions, vec![Edit::Pinned(true)], "Pinned"),
            Action::Hide if first.is_hidden() => self.store(sessions, vec![Edit::Hidden(false)], "No longer hidden"),
            Action::Hide => self.store(sessions, vec![Edit::Hidden(true)], "Hidden; search for is:hidden to see it"),
            Action::Rename => {
                let clear = self.setup.keymap.key_for(Context::List, Action::ClearQuery);
                let note = format!("{clear} clears the title. An empty one brings back the session's own.");
                self.menu = ask("Rename", first.title(), &note, Purpose::Title(sessions));
            }
            _ => {
                let before = self.list.tags_in_row(self.list.selected);
                let text = before.join(" ");
                let note = "Put a space between tags. The filter tag:NAME finds them.";
                self.menu = ask("Tags", &text, note, Purpose::Tags { sessions, before });
            }
        }
    }

    /// A title that is refused stays in its box, to be corrected.
    pub(super) fn rename(&mut self, sessions: Vec<SessionId>, typed: &str) {
        let current = self.list.results.catalog.entry(sessions[0]).map(Entry::title);
        match annotate::title(typed) {
            // The session goes on following its agent's title.
            Ok(_) if current == Some(typed) => self.menu = None,
            Ok(edit) => self.store(sessions, vec![edit], "Renamed"),
            Err(error) => self.status = Some(Status::Problem(error.to_string())),
        }
    }

    pub(super) fn retag(&mut self, sessions: Vec<SessionId>, before: Vec<String>, typed: &str) {
        match annotate::tags(typed) {
            Ok(after) => {
                let is_kept = |tag: &String| after.iter().any(|kept| kept.to_lowercase() == tag.to_lowercase());
                let added = after.iter().filter(|tag| !before.contains(tag)).cloned().map(Edit::Tag);
                let removed = before.iter().filter(|tag| !is_kept(tag)).cloned().map(Edit::Untag);
                self.store(sessions, added.chain(removed).collect(), "Saved the tags");
            }
            Err(error) => self.status = Some(Status::Problem(error.to_string())),
        }
    }

    fn store(&mut self, sessions: Vec<SessionId>, edits: Vec<Edit>, done: &'static str) {
        self.menu = None;
        self.effects.push(Effect::Annotate { sessions, edits, done });
    }

    /// Loads the list again after an edit. Input waits until then, so that a second key acts on what the first has left.
    pub(super) fn show_annotated(&mut self, status: Status) {
        self.status = Some(status);
        self.request.revision += 1;
        self.search_in_place();
        if self.blamed.is_none() {
            self.annotated_generation = self.request.generation;
        }
    }
}
