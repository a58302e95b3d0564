//! The menus that need no I/O: copying, forgetting, search by meaning, the outline and help.

use ratatui::style::Style;

use super::keys::{Context, Keymap};
use super::menu::{Choice, Item, Menu};
use super::reader::{self, Reader, TurnPart};
use super::styled::Styled;
use super::theme::Theme;
use crate::features::forget::ForgetTarget;
use crate::features::present::{self, columns, human};
use crate::index::Entry;
use crate::model::session::{Call, FileOperation, Operation, ToolKind, Turn, text};
use crate::search::FILTER_KEYS;

/// Offers things to copy. Those under the reader's cursor come first.
pub fn copy(entry: &Entry, reader: Option<&Reader>) -> Menu {
    let mut items = Vec::new();
    let mut offer = |key: Option<char>, what: &str, text: &str| {
        let choice = Some(Choice::Copy { what: what.to_owned(), text: text.to_owned() });
        let item = Item { key, label: what.to_owned(), detail: text::one_line(text, 60), choice, ..Item::default() };
        if !text.trim().is_empty() {
            items.push(item);
        }
    };
    if let Some((turn, part)) = reader.and_then(Reader::current) {
        if let Some(call) = part.call(turn) {
            let input = present::input_text(call);
            let what = match input.language {
                "sh" => "command",
                "diff" => "diff",
                _ => "input",
            };
            let read = call.file_read().map(|(_, excerpt)| excerpt);
            match (call.kind, written_file(call)) {
                (ToolKind::Read, _) => {}
                (ToolKind::Write | ToolKind::Edit, Some(content)) => offer(Some('c'), "file", &content),
                (_, content) => {
                    offer(Some('c'), what, &input.text);
                    offer(Some('f'), "file", &content.unwrap_or_default());
                }
            }
            match read {
                Some(read) => offer(Some('o'), if read.is_whole() { "file" } else { "lines" }, &read.text),
                None => offer(Some('o'), "output", &call.output.as_ref().map(|body| body.text()).unwrap_or_default()),
            }
            offer(Some('p'), "path", call.files.first().map_or("", |file| &file.path));
        } else {
            let message = if part == TurnPart::Reasoning { &turn.reasoning } else { &turn.text };
            offer(Some('m'), "message", message);
            for (number, (language, code)) in (1..).zip(reader::code_blocks(message)) {
                offer(
                    char::from_digit(number, 10),
                    format!("{} code", text::one_line(&language, 16)).trim_start(),
                    code.trim_end_matches('\n'),
                );
            }
        }
    }
    offer(Some('i'), "session id", &entry.id.to_string());
    offer(Some('n'), &format!("{} id", entry.cli()), &entry.about().native_id);
    let choice = Some(Choice::CopyResumeCommand(entry.id));
    items.push(Item { key: Some('r'), label: "resume command".to_owned(), choice, ..Item::default() });
    Menu::new("Copy", Vec::new(), items)
}

/// Returns the content of the file that a call writes, if it writes exactly one and edits no other.
fn written_file(call: &Call) -> Option<String> {
    let mut edits = call.file_edits();
    edits.retain(|edit| edit.operation.before_and_after().is_some());
    match &edits[..] {
        [FileOperation { operation: Operation::Write(content), .. }] => Some(content.to_string()),
        _ => None,
    }
}

/// The first choice keeps the session, so that a stray Enter loses nothing.
pub fn forget(target: ForgetTarget, remains: &[String], theme: Theme) -> Menu {
    let mut notes = vec![Styled::new(&target.title, Style::new().bold()).cut(72)];
    notes.extend(target.warnings.iter().map(|warning| Styled::new(warning, theme.warning())));
    notes.extend(remains.iter().map(|line| Styled::new(line, theme.faint())));
    let item = |key, label: &str, detail: &str, choice| Item {
        key: Some(key),
        label: label.to_owned(),
        detail: detail.to_owned(),
        choice: Some(choice),
        ..Item::default()
    };
    let forget = |with_handoffs| Choice::Forget { target: target.clone(), with_handoffs };
    let mut items = vec![
        item('n', "Keep it", "", Choice::Cancel),
        item('y', "Forget it", "in the index, the archive and the memory repo", forget(false)),
    ];
    if !target.handoffs.is_empty() {
        let label = format!("Forget it and {}", human::count(target.handoffs.len(), "hand-off copy"));
        items.push(item('a', &label, "with all that was said there since", forget(true)));
        for warning in target.handoffs.iter().flat_map(|copy| &copy.warnings) {
            notes.push(Styled::new(&format!("About a copy: {warning}"), theme.warning()));
        }
    }
    Menu::new("Forget", notes, items)
}

/// Offers to turn search by meaning on or off. `download` describes the model, if it has to be downloaded. The first
/// choice changes nothing, so that a stray Enter opens no connection.
pub fn meaning(is_on: bool, download: Option<&str>, theme: Theme) -> Menu {
    let item = Item::with_key;
    let about = "This finds a session even if your words differ from those in it. A small model runs on this machine, and no text leaves it.";
    let mut notes = vec![Styled::new(about, Style::new())];
    notes.extend(download.map(|model| Styled::new(&format!("It needs the model {model}."), theme.warning())));
    let mut items = vec![item('n', if is_on { "Leave it on" } else { "Not now" }, Choice::Cancel)];
    if download.is_some() {
        items.push(item('y', "Download the model and turn it on", Choice::Meaning { on: true }));
    } else if !is_on {
        items.push(item('y', "Turn it on", Choice::Meaning { on: true }));
    }
    if is_on {
        items.push(item('x', "Turn it off, and delete its model and vectors", Choice::Meaning { on: false }));
    }
    Menu::new("Search by meaning", notes, items)
}

pub fn outline(reader: &Reader, theme: Theme, width: usize) -> Menu {
    let session = &reader.transcript().main.session;
    let prompts = session.turns.iter().enumerate().filter(|(_, turn)| turn.kind.is_prompt());
    let item = |(at, turn): (usize, &Turn)| Item {
        label: columns::fit(&text::one_line(&turn.text, 78), width.saturating_sub(27).max(16)).into_owned(),
        style: if at < session.about.inherited.turns { theme.faint() } else { Style::new() },
        detail: turn.time.map(human::date).unwrap_or_default(),
        choice: Some(Choice::Turn(at)),
        key: None,
    };
    let selected = prompts.clone().take_while(|(at, _)| *at <= reader.turn()).count().saturating_sub(1);
    let items: Vec<Item> = prompts.map(item).collect();
    Menu { selected, ..Menu::new(human::count(items.len(), "prompt"), Vec::new(), items) }
}

/// The keys for what has the keyboard come first.
pub fn help(keymap: &Keymap, theme: Theme, current: Context) -> Menu {
    let heading = |title: &str| Item { label: title.to_owned(), style: Style::new().bold(), ..Item::default() };
    let row = |keys: String, detail: String| Item {
        label: format!("  {keys}"),
        style: theme.accent(),
        detail,
        ..Item::default()
    };
    let mut contexts = Context::ALL;
    let mut items = Vec::new();
    contexts.sort_by_key(|(context, _)| *context != current);
    for (context, title) in contexts {
        if context == Context::Blame && current != context {
            continue;
        }
        items.push(heading(title));
        for (binding, keys) in keymap.of(context) {
            let keys: Vec<String> = keys.iter().map(ToString::to_string).collect();
            items.push(row(keys.join(" "), format!("{:<36} {}", binding.help, binding.name)));
        }
        if context == Context::List {
            items.extend([Item::default(), heading("In a query")]);
            items.push(row("\"a phrase\" -word".to_owned(), "A phrase; without a word".to_owned()));
            items.extend(FILTER_KEYS.iter().map(|key| row(key.usage(), key.help.to_owned())));
        }
        items.push(Item::default());
    }
    items.pop();
    Menu::new("Help", Vec::new(), items)
}
