//! The command palette: every action with its key, narrowed by what the user types. It is made from the table of keys.

use std::cmp::Reverse;

use super::keys::{Action, Binding, Context, Key, Keymap};
use super::menu::{Choice, Item};

/// Returns the actions that match `typed`, with the best first. `contexts` are those whose actions can be run, and the
/// first of them has the keyboard.
pub fn items(keymap: &Keymap, contexts: &[Context], typed: &str) -> Vec<Item> {
    let current = contexts[0];
    let mut listed: Vec<(&Binding, &[Key])> = Vec::new();
    for context in [current, Context::Anywhere].into_iter().chain(contexts[1..].iter().copied()) {
        for (binding, keys) in keymap.of(context) {
            let is_repeat = listed.iter().any(|(other, _)| other.help == binding.help);
            if !is_repeat && binding.action != Action::Palette {
                listed.push((binding, keys));
            }
        }
    }
    let typed = typed.to_lowercase();
    let mut ranked = Vec::new();
    for (binding, keys) in listed {
        let context = if binding.context == Context::Anywhere { current } else { binding.context };
        if let Some(score) = score(binding, &typed) {
            let rank = (Reverse(score), is_movement(binding.action), context != current);
            ranked.push((rank, item(binding, keys, context, current)));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, item)| item).collect()
}

/// Every typed word has to start a word of the action's description or name. An action scores more for each that starts
/// its description, or else its name.
fn score(binding: &Binding, typed: &str) -> Option<usize> {
    let help = binding.help.to_lowercase();
    let words: Vec<&str> = [help.as_str(), binding.name].iter().flat_map(|text| text.split([' ', '_'])).collect();
    let mut score = 0;
    for part in typed.split([' ', '_']).filter(|part| !part.is_empty()) {
        if !words.iter().any(|word| word.starts_with(part)) {
            return None;
        }
        if help.starts_with(part) {
            score += 2;
        } else if binding.name.starts_with(part) {
            score += 1;
        }
    }
    Some(score)
}

/// Nobody opens the palette to go down a line, so these come last.
fn is_movement(action: Action) -> bool {
    use Action::{Down, HalfPageDown, HalfPageUp, PageDown, PageUp, ScrollDown, ScrollUp, Up};
    matches!(action, Up | Down | PageUp | PageDown | HalfPageUp | HalfPageDown | ScrollUp | ScrollDown)
}

fn item(binding: &Binding, keys: &[Key], context: Context, current: Context) -> Item {
    let key = keys.first().map(Key::to_string).unwrap_or_default();
    let elsewhere = Context::ALL.iter().find(|(other, _)| *other == context && context != current && !key.is_empty());
    let detail = match elsewhere {
        Some((_, place)) => format!("{key} {}", place.to_lowercase()),
        None => key,
    };
    let choice = Some(Choice::Act { context, action: binding.action });
    Item { label: binding.help.to_owned(), detail, choice, ..Item::default() }
}
