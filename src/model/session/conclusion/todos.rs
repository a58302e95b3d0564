//! Follows an agent's to-do list through the calls that change it.
//!
//! Most agents write the whole list each time. Claude Code's task tools add and change one item at a time, and so does
//! Cursor's tool when it merges.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde_json::Value;

use super::excerpt;
use crate::model::session::call::text_field;
use crate::model::session::{Call, ToolKind, Turn};

/// A list that the agent has not touched for more prompts than this was abandoned for other work.
const MAX_PROMPTS_SINCE_CHANGE: usize = 5;
const MAX_OPEN_ITEMS: usize = 20;
/// The fields in which agents put an item's text.
const TEXT_FIELDS: [&str; 5] = ["content", "subject", "step", "title", "description"];
const CLOSED_STATUSES: [&str; 5] = ["completed", "done", "cancelled", "canceled", "deleted"];

#[derive(Default)]
struct TodoList {
    /// The text of each item that is not done, by the item's position.
    open: BTreeMap<usize, String>,
    /// Every item that has an id, by that id.
    known: HashMap<String, Item>,
    length: usize,
}

struct Item {
    position: usize,
    text: String,
}

/// Returns the items that are not done after these turns.
pub fn open(turns: &[Turn]) -> Vec<String> {
    let mut list = TodoList::default();
    let mut prompts_since_change = 0;
    for turn in turns {
        prompts_since_change += usize::from(turn.kind.is_prompt());
        for call in turn.actions().filter(|call| matches!(call.kind, ToolKind::Todo | ToolKind::Plan) && !call.failed) {
            if list.apply(call) {
                prompts_since_change = 0;
            }
        }
    }
    if prompts_since_change > MAX_PROMPTS_SINCE_CHANGE {
        return Vec::new();
    }
    list.open.values().take(MAX_OPEN_ITEMS).map(|text| excerpt(text)).collect()
}

impl TodoList {
    /// Returns whether the call changes the list.
    fn apply(&mut self, call: &Call) -> bool {
        let input = &call.input;
        if call.name == "TaskCreate" {
            let id = created_id(call).unwrap_or_else(|| (self.length + 1).to_string());
            self.add(Some(&id), input);
        } else if let Some(id) = call.field(&["taskId"]) {
            self.update(id, input);
        } else if let Some(items) = input["todos"].as_array().or(input["plan"].as_array()) {
            if input["merge"] != true {
                *self = Self::default();
            }
            for item in items {
                match text_field(item, &["id"]) {
                    Some(id) if self.known.contains_key(id) => self.update(id, item),
                    id => self.add(id, item),
                }
            }
        } else if let Some(checklist) = call.field(&["todos"]) {
            let unchecked = checklist.lines().filter_map(|line| line.trim().strip_prefix("- [ ] "));
            self.open = unchecked.map(str::to_owned).enumerate().collect();
        } else {
            return false;
        }
        true
    }

    fn add(&mut self, id: Option<&str>, fields: &Value) {
        let Some(text) = text_field(fields, &TEXT_FIELDS) else { return };
        let position = self.length;
        self.length += 1;
        if !text_field(fields, &["status"]).is_some_and(is_closed) {
            self.open.insert(position, text.to_owned());
        }
        if let Some(id) = id {
            self.known.insert(id.to_owned(), Item { position, text: text.to_owned() });
        }
    }

    fn update(&mut self, id: &str, fields: &Value) {
        let Some(item) = self.known.get_mut(id) else { return };
        if let Some(text) = text_field(fields, &["content", "subject"]) {
            text.clone_into(&mut item.text);
        }
        let was_open = self.open.remove(&item.position).is_some();
        if text_field(fields, &["status"]).map_or(was_open, |status| !is_closed(status)) {
            self.open.insert(item.position, item.text.clone());
        }
    }
}

fn is_closed(status: &str) -> bool {
    CLOSED_STATUSES.iter().any(|closed| closed.eq_ignore_ascii_case(status))
}

/// Reads the id in "Task #12 created successfully". Ids go on from an earlier session if the two share a list.
fn created_id(call: &Call) -> Option<String> {
    let output = call.output.as_ref()?.text();
    Some(output.strip_prefix("Task #")?.split(' ').next()?.to_owned())
}
