//! What keys and the mouse do in a blamed file, which takes the place of the list.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::App;
use crate::ui::tui::Ending;
use crate::ui::tui::blame::{BlamePanes, BlamedFile};
use crate::ui::tui::event::{Effect, Status, Work};
use crate::ui::tui::keys::Action;
use crate::ui::tui::reader::SCROLL_STEP;

/// How many columns a key scrolls the code sideways.
const SIDEWAYS_STEP: usize = 20;

impl App {
    /// Shows a file in place of the list, until the browser ends.
    pub fn show_blame(&mut self, file: BlamedFile) {
        self.effects.push(Effect::Work(Work::Highlight(vec![file.code()])));
        self.status = file.blame.remarks.first().cloned().map(Status::Problem);
        self.blamed = Some(file);
        self.sync_panes();
    }

    pub(super) fn act_in_blame(&mut self, action: Action) {
        let Some(file) = &mut self.blamed else { return };
        let page = BlamePanes::new(self.size).code.height as isize;
        match action {
            Action::Down => file.step(1),
            Action::Up => file.step(-1),
            Action::PageDown => file.step(page),
            Action::PageUp => file.step(-page),
            Action::HalfPageDown => file.step(page / 2),
            Action::HalfPageUp => file.step(-page / 2),
            Action::Top => file.step(isize::MIN),
            Action::Bottom => file.step(isize::MAX),
            Action::ScrollRight => file.left += SIDEWAYS_STEP,
            Action::ScrollLeft => file.left = file.left.saturating_sub(SIDEWAYS_STEP),
            Action::NextHit | Action::PreviousHit => file.go_to_edit(action == Action::NextHit),
            Action::Read => match file.results_at_cursor() {
                Some(results) => {
                    self.preview.clear();
                    self.list.replace(results, false);
                    self.reading = true;
                }
                None => self.status = Some(Status::Problem("No session wrote this line".to_owned())),
            },
            Action::Back => self.effects.push(Effect::End(Ending::Quit)),
            _ => {}
        }
    }

    pub(super) fn mouse_in_blame(&mut self, mouse: MouseEvent) {
        let Some(file) = &mut self.blamed else { return };
        let code = BlamePanes::new(self.size).code;
        match mouse.kind {
            MouseEventKind::ScrollDown => file.step(SCROLL_STEP),
            MouseEventKind::ScrollUp => file.step(-SCROLL_STEP),
            MouseEventKind::Down(MouseButton::Left) if code.contains(Position::new(mouse.column, mouse.row)) => {
                file.cursor = file.top;
                file.step((mouse.row - code.y) as isize);
            }
            _ => {}
        }
    }
}
