//! The ways in which the agents read and change files.

use everywhere::session::{Call, Excerpt, ToolKind};
use serde_json::{Value, json};

use super::{FILE, numbered_lines, refusal};
use crate::fixtures::{Codex, merged, time};
use crate::home::Home;

fn excerpt(tool: &str, input: Value, output: &str) -> Option<Excerpt> {
    let call = Call::new("1", tool, ToolKind::Read, merged(json!({"path": "a.txt"}), input));
    Call { output: Some(output.into()), ..call }.file_read().map(|(_, excerpt)| excerpt)
}

#[test]
fn every_reading_tool_gives_the_file_without_numbers_or_notes() {
    for (tool, output) in [
        ("Read", "     1→a\n     2→\tb\n     3→\n\n<system-reminder>\nNote\n</system-reminder>\n"),
        ("Read", "1\ta\n2\t\tb"),
        ("Read", "1: a\n2: \tb"),
        ("Read", "a\n\tb\n"),
        ("ReadFile", "     1\ta\n     2\t\tb\n"),
        (
            "read",
            "<path>a.txt</path>\n<type>file</type>\n<content>1: a\n2: \tb\n\n(End of file - total 2 lines)\n</content>",
        ),
        ("read", "<file>\n00001| a\n00002| \tb\n00003| \n\n(End of file - total 3 lines)\n</file>"),
        ("view_file", "Total Lines: 2\n1: a\n2: \tb\n"),
        ("view_file", "<file name=\"a.txt\" full_length=\"3\">\n     1→a\n     2→\tb\n     3→\n</file>"),
        ("view", "a\n\tb\n"),
        ("read_file", "path: a.txt\ncontent: a\n\tb\n\noffset: 0\nlines_read: 2\nwas_truncated: False"),
    ] {
        assert_eq!(excerpt(tool, json!({}), output), Some(Excerpt::whole("a\n\tb\n".to_owned())), "{output}");
    }
}

#[test]
fn a_file_that_starts_with_numbers_keeps_them() {
    for (tool, content) in [("read_file", "1: a\n2: b\n"), ("view", "1. a\n2. b\n"), ("Read", "1\n2\n3\n")] {
        assert_eq!(excerpt(tool, json!({}), content), Some(Excerpt::whole(content.to_owned())), "{content}");
    }
}

#[test]
fn a_part_of_a_file_is_never_taken_for_the_whole() {
    for (tool, input, output) in [
        ("Read", json!({"limit": 2}), "1\ta\n2\tb"),
        (
            "read",
            json!({}),
            "<path>a.txt</path>\n<content>1: a\n\n(Showing lines 1-1 of 9. Use offset=2 to continue.)\n</content>",
        ),
        ("read_file", json!({}), "Showing lines 1-2 of 9 total lines.\n\n---\n\na\nb"),
        ("read_file", json!({"start_line": 1, "end_line": 2}), "a\nb"),
        ("read_file", json!({}), "a\nlong... [truncated]\n"),
        ("Read", json!({}), "[image]"),
    ] {
        assert!(excerpt(tool, input, output).is_none_or(|excerpt| !excerpt.is_whole()), "{output}");
    }
}

impl Codex {
    pub(super) fn prints(self, command: &str, output: &str) -> Self {
        let id = format!("call{}", self.lines.len());
        let output = format!("Chunk ID: 1\nProcess exited with code 0\nOutput:\n{output}");
        self.call(&id, "exec_command", json!({"cmd": command}), &output)
    }

    /// Applies a patch, and records a diff of the test file if one is given.
    pub(super) fn patches(self, patch: &str, diff: Option<&str>) -> Self {
        let id = format!("call{}", self.lines.len());
        let input = format!("*** Begin Patch\n{patch}\n*** End Patch");
        let mut session = self.item("custom_tool_call", json!({"name": "apply_patch", "call_id": id, "input": input}));
        if let Some(diff) = diff {
            let changes = json!({FILE: {"type": "update", "unified_diff": diff}});
            session = session.event("patch_apply_end", json!({"call_id": id, "success": true, "changes": changes}));
        }
        session.item("custom_tool_call_output", json!({"call_id": id, "output": "Success."}))
    }
}

#[test]
fn codex_reads_through_the_shell_and_edits_with_patches() {
    let home = Home::new();
    let begun = Codex::new(1, json!({})).prompt("Go").prints("sed -n '1,3p' cart.py", "def a():\n    pass\ndef b():\n");
    begun.write(&home);
    assert!(refusal(&home, &["recover", FILE]).contains("only a part"));
    let read = begun.prints("nl -ba cart.py | sed -n '4,90p'", "     4\t    pass\n");
    let patch = "*** Update File: cart.py\n*** Move to: basket.py\n@@ def b():\n-    pass\n+    return 1\n*** Add File: new.py\n+new";
    read.patches(patch, None).write(&home);
    assert_eq!(home.text(&["recover", "basket.py"]), "def a():\n    pass\ndef b():\n    return 1\n");
    assert_eq!(home.text(&["recover", "new.py"]), "new\n");
}

#[test]
fn a_recorded_diff_shows_that_the_file_has_shifted() {
    let home = Home::new();
    let read = Codex::new(1, json!({})).prompt("Go").prints("cat cart.py", &numbered_lines(5));
    let diff = "@@ -12,3 +12,3 @@\n line 2\n-line 3\n+three\n line 4\n";
    read.patches("*** Update File: cart.py\n@@\n-line 3\n+three", Some(diff)).write(&home);
    assert!(refusal(&home, &["recover", FILE]).contains("something else changed it"));
    assert_eq!(home.text(&["recover", FILE, "--partial"]), numbered_lines(5).replace("line 3", "three"));
}

#[test]
fn gemini_records_the_file_before_and_after_an_edit() {
    let home = Home::new();
    let response = json!([{"functionResponse": {"id": "c", "response": {"output": "Modified"}}}]);
    let call = json!({
        "id": "c", "name": "replace", "status": "success", "result": response,
        "args": {"file_path": FILE, "old_string": "a=1", "new_string": "a=2"},
        "resultDisplay": {"originalContent": "a = 1\nb\n", "newContent": "a = 2\nb\n"},
    });
    let messages = json!([
        {"id": "1", "timestamp": time(1, 0), "type": "user", "content": "Go"},
        {"id": "2", "timestamp": time(1, 1), "type": "gemini", "content": "", "toolCalls": [call]},
    ]);
    home.write(".gemini/tmp/shop/chats/session-1.json", json!({"sessionId": "g", "messages": messages}).to_string());
    assert_eq!(home.text(&["recover", FILE, "--version", "1"]), "a = 1\nb\n");
    assert_eq!(home.text(&["recover", FILE]), "a = 2\nb\n");
}
