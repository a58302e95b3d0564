//! What Enter does on a session that an agent has open.

use ratatui::style::Style;

use crate::features::history::History;
use crate::features::present;
use crate::features::status::{Live, Place};
use crate::index::Entry;
use crate::model::session::Time;
use crate::ui::tui::event::{ResumeAnswer, ResumeJob};
use crate::ui::tui::menu::{Choice, Item, Menu};
use crate::ui::tui::styled::Styled;

/// Jumps to the session's pane, or else says where it runs. The first choice starts nothing, so that Enter twice is safe.
pub fn go_to(history: &History, job: &ResumeJob, entry: &Entry, live: &Live) -> ResumeAnswer {
    let place = Place::of(&history.environment, live);
    let jumped = place.jump(&history.environment);
    if matches!(jumped, Ok(true)) {
        return ResumeAnswer::Jumped(format!("The session is {place}"));
    }
    let product = entry.agent.profile().product;
    let status = present::status::describe(live, Time::now());
    let place_text = if job.demo { "in another terminal".to_owned() } else { place.to_string() };
    let mut notes = vec![
        Styled::new(entry.title(), Style::new().bold()).cut(72),
        Styled::new(&format!("{product} is {status}, {place_text}."), job.theme.warning()),
    ];
    notes.extend(jumped.err().map(|cause| Styled::new(&format!("{cause:#}"), job.theme.faint())));
    let mut items = vec![Item::with_key('n', "Leave it there", Choice::Cancel)];
    if let Some(command) = place.attach_command() {
        let choice = Choice::Copy { what: "tmux command".to_owned(), text: command.clone() };
        items.push(Item { detail: command, ..Item::with_key('c', "Copy the command", choice) });
    }
    items.push(Item::with_key('r', "Resume it here as well", Choice::ResumeAnyway(entry.id)));
    ResumeAnswer::Menu(Menu::new("Already running", notes, items))
}
