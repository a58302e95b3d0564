//! What a call did to files, in one shape for every agent's editing tools.

use serde_json::Value;

use super::call::text_field;
use super::{Call, ToolKind};

const BEGIN_PATCH: &str = "*** Begin Patch";
const ADD: &str = "*** Add File: ";
const UPDATE: &str = "*** Update File: ";
const DELETE: &str = "*** Delete File: ";
const MOVE: &str = "*** Move to: ";

const CONTENT: &[&str] = &["content", "contents", "file_text", "CodeContent"];
const EDITS: &[&str] = &["edits", "edit", "ReplacementChunks", "content"];
const OLD: &[&str] = &["old_string", "oldString", "old_str", "old", "original_content", "TargetContent"];
const NEW: &[&str] = &["new_string", "newString", "new_source", "new_str", "new", "new_content", "ReplacementContent"];

/// One change that a tool call made to one file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change<'a> {
    /// The file's path, as the agent wrote it.
    pub path: &'a str,
    /// What was done to the file.
    pub edit: Edit<'a>,
}

/// What a [`Change`] did to its file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Edit<'a> {
    /// Text was replaced. Writing a whole file counts as replacing the empty string with its content.
    Replace {
        /// The text before the change.
        old: &'a str,
        /// The text after the change.
        new: &'a str,
    },
    /// A patch was applied.
    Hunks {
        /// The patch's lines, which start with `+`, `-`, a space or `@@`.
        lines: Vec<&'a str>,
        /// The file's new path, if the patch also moved it.
        moved_to: Option<&'a str>,
        /// Whether the patch created the file.
        is_new: bool,
    },
    /// The file was deleted.
    Delete,
}

impl Call {
    /// Returns the input's text from `*** Begin Patch` on. Models pass such patches to shells as well as to editing
    /// tools.
    pub(super) fn patch(&self) -> Option<&str> {
        let last_word = || self.input.get("command")?.as_array()?.last()?.as_str();
        let field = || self.field(&["patchText", "input", "patch", "command", "cmd"]);
        let text = self.input.as_str().or_else(field).or_else(last_word)?;
        let applies = self.kind == ToolKind::Edit || text.starts_with(BEGIN_PATCH) || text.contains("apply_patch");
        text.find(BEGIN_PATCH).filter(|_| applies).map(|start| &text[start..])
    }

    /// Returns the input's field that holds its replacements, if they are not in the input itself.
    pub(super) fn edits(&self) -> Option<&Value> {
        EDITS.iter().find_map(|name| self.input.get(name))
    }

    /// Returns the changes that an editing tool or a patch asks for, as they are shown. To replay a call, use
    /// [`file_operations`](Self::file_operations).
    pub fn changes(&self) -> Vec<Change<'_>> {
        let path = self.path().unwrap_or_default();
        let edits: Vec<Edit> = match (self.kind, self.patch()) {
            (ToolKind::Edit | ToolKind::Shell, Some(patch)) => return parse_patch(patch),
            (ToolKind::Write, _) => Vec::from_iter(self.field(CONTENT).map(|new| Edit::Replace { old: "", new })),
            (ToolKind::Edit, _) => match self.edits() {
                Some(Value::Array(edits)) => edits.iter().filter_map(replacement).collect(),
                Some(Value::String(blocks)) => search_and_replace(blocks).collect(),
                edit => Vec::from_iter(replacement(edit.unwrap_or(&self.input))),
            },
            _ => Vec::new(),
        };
        edits.into_iter().map(|edit| Change { path, edit }).collect()
    }
}

fn replacement(input: &Value) -> Option<Edit<'_>> {
    Some(Edit::Replace { old: text_field(input, OLD).unwrap_or_default(), new: text_field(input, NEW)? })
}

/// Reads blocks that look like merge conflicts.
fn search_and_replace(blocks: &str) -> impl Iterator<Item = Edit<'_>> {
    blocks.split("<<<<<<< SEARCH\n").skip(1).filter_map(|block| {
        let (old, new) = block.split_once(">>>>>>> REPLACE")?.0.split_once("=======\n")?;
        Some(Edit::Replace { old, new })
    })
}

pub(super) fn patched_paths(patch: &str) -> impl Iterator<Item = &str> {
    let headers = patch.lines().filter(|line| line.starts_with('*'));
    headers.filter_map(|line| [ADD, UPDATE, DELETE, MOVE].iter().find_map(|header| line.strip_prefix(header)))
}

fn parse_patch(patch: &str) -> Vec<Change<'_>> {
    let mut changes = Vec::new();
    for line in patch.lines().take_while(|line| *line != "*** End Patch") {
        if let Some(path) = line.strip_prefix(ADD).or_else(|| line.strip_prefix(UPDATE)) {
            let is_new = line.starts_with(ADD);
            changes.push(Change { path, edit: Edit::Hunks { lines: Vec::new(), moved_to: None, is_new } });
        } else if let Some(path) = line.strip_prefix(DELETE) {
            changes.push(Change { path, edit: Edit::Delete });
        } else if let Some(Change { edit: Edit::Hunks { lines, moved_to, .. }, .. }) = changes.last_mut() {
            match line.strip_prefix(MOVE) {
                Some(path) => *moved_to = Some(path),
                None if line.starts_with("*** ") => {}
                None => lines.push(line),
            }
        }
    }
    changes
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_names_every_file_that_it_touches() {
        let patch = "*** Begin Patch\n*** Update File: a.rs\n*** Move to: b.rs\n@@\n-x\n+y\n*** Delete File: c.rs\n*** End Patch";
        for (kind, input) in [
            (ToolKind::Edit, json!(patch)),
            (ToolKind::Edit, json!({"patchText": patch})),
            (ToolKind::Shell, json!({"command": ["apply_patch", patch]})),
        ] {
            let call = Call::new("1", "tool", kind, input);
            assert_eq!(call.files.iter().map(|file| &file.path).collect::<Vec<_>>(), ["a.rs", "b.rs", "c.rs"]);
            let hunks = Edit::Hunks { lines: vec!["@@", "-x", "+y"], moved_to: Some("b.rs"), is_new: false };
            let expected = [Change { path: "a.rs", edit: hunks }, Change { path: "c.rs", edit: Edit::Delete }];
            assert_eq!(call.changes(), expected);
        }
    }

    #[test]
    fn several_replacements_are_several_changes() {
        let edits = json!([{"old_string": "a", "new_string": "b"}, {"old_string": "c", "new_string": ""}]);
        let call = Call::new("1", "MultiEdit", ToolKind::Edit, json!({"file_path": "x", "edits": edits}));
        let edits: Vec<_> = call.changes().into_iter().map(|change| change.edit).collect();
        assert_eq!(edits, [Edit::Replace { old: "a", new: "b" }, Edit::Replace { old: "c", new: "" }]);
    }
}
