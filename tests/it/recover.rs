//! `recover` and `session diff`, and their MCP tools.

mod diff;
mod readers;
mod shell;

use std::fs;

use serde_json::{Value, json};

use crate::fixtures::Claude;
use crate::home::{Home, column};
use crate::mcp::Client;

const FILE: &str = "/work/shop/cart.py";

impl Claude {
    fn writes(self, path: &str, content: &str) -> Self {
        self.call("Write", json!({"file_path": path, "content": content}), "File created successfully")
    }

    fn edits(self, path: &str, old: &str, new: &str) -> Self {
        self.call("Edit", json!({"file_path": path, "old_string": old, "new_string": new}), "Updated")
    }

    /// Reads `count` lines of a file with this content, from line `first` on.
    fn reads(self, path: &str, content: &str, first: usize, count: usize) -> Self {
        let lines: Vec<&str> = content.split('\n').skip(first - 1).take(count).collect();
        let output: Vec<String> = (first..).zip(&lines).map(|(number, line)| format!("{number}\t{line}")).collect();
        let file = json!({"content": lines.join("\n"), "startLine": first, "totalLines": content.split('\n').count()});
        let input = json!({"file_path": path, "offset": first, "limit": count});
        self.call("Read", input, output.join("\n")).recording(json!({"type": "text", "file": file}))
    }

    fn recording(self, result: Value) -> Self {
        self.with(json!({"toolUseResult": result}))
    }
}

fn session(id: &str) -> Claude {
    Claude::new(id).prompt("Work on the cart")
}

fn numbered_lines(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}

/// Returns the message of a command that has to fail without printing anything.
#[track_caller]
fn refusal(home: &Home, arguments: &[&str]) -> String {
    let outcome = home.run(arguments);
    assert!(outcome.code > 0 && outcome.out.is_empty(), "{arguments:?}: {}", outcome.out);
    outcome.err
}

#[test]
fn versions_are_listed_and_chosen_by_number_or_time() {
    let home = Home::new();
    session("a").writes(FILE, "one\ntwo\n").edits(FILE, "two", "2").write(&home);
    session("b").on(3).edits(FILE, "one", "1").write(&home);
    assert_eq!(home.text(&["recover", FILE]), "1\n2\n");
    assert_eq!(home.text(&["recover", "cart.py", "--version", "1"]), "one\ntwo\n");
    assert_eq!(home.text(&["recover", FILE, "--at", "2026-03-02"]), "one\n2\n");
    let list = home.json(&["recover", FILE, "--list"]);
    assert_eq!(column(&list, "action"), ["write", "edit", "edit"]);
    assert_eq!((&list[2]["version"], &list[2]["complete"]), (&json!(3), &json!(true)));
    assert_eq!(list[2]["session"]["native_id"], "b");
    assert!(refusal(&home, &["recover", FILE, "--version", "4"]).contains("has 3 versions"));
    assert!(refusal(&home, &["recover", FILE, "--version", "0"]).contains("counted from 1"));
    assert!(refusal(&home, &["recover", FILE, "--at", "2026-02-01"]).contains("first version is from 2026-03-01"));
    assert!(refusal(&home, &["recover", FILE, "--at", "soon"]).contains("is not a time"));
}

#[test]
fn an_edit_builds_on_a_write_many_sessions_back() {
    let home = Home::new();
    session("first").writes(FILE, "count 1\n").write(&home);
    for day in 2..=20 {
        let edited = session(&format!("s{day}")).on(day).edits(FILE, &format!(" {}", day - 1), &format!(" {day}"));
        edited.write(&home);
    }
    assert_eq!(home.text(&["recover", FILE]), "count 20\n");
}

#[test]
fn a_file_is_written_exactly_and_never_over_another() {
    let home = Home::new();
    let content = "\u{feff}red \u{1b}[31m\r\nold\r\nno break";
    session("a").writes(FILE, content).edits(FILE, "old\nno", "new\nno").write(&home);
    home.text(&["recover", FILE, "--to", "lost/cart.py"]);
    assert_eq!(fs::read_to_string(home.path.join("lost/cart.py")).unwrap(), content.replace("old", "new"));
    home.write("mine.py", "mine");
    assert!(refusal(&home, &["recover", FILE, "--to", "mine.py"]).contains("never overwritten"));
    assert_eq!(fs::read_to_string(home.path.join("mine.py")).unwrap(), "mine");
}

#[test]
fn pieces_that_were_read_add_up_to_a_file() {
    let home = Home::new();
    let content = numbered_lines(9);
    let begun = session("a").reads(FILE, &content, 4, 3);
    begun.write(&home);
    assert!(refusal(&home, &["recover", FILE]).contains("only 3 of its 9 lines are known"));
    let expected = "[… lines 1-3 are unknown …]\nline 4\nline 5\nline 6\n[… anything from line 7 on is unknown …]\n";
    assert_eq!(home.text(&["recover", FILE, "--partial"]), expected);
    let edited = content.replace("line 5\n", "five\nand more\n");
    begun.edits(FILE, "line 5", "five\nand more").reads(FILE, &edited, 1, 3).reads(FILE, &edited, 8, 50).write(&home);
    assert_eq!(home.text(&["recover", FILE]), edited);
}

#[test]
fn a_read_that_contradicts_the_replay_makes_it_partial() {
    let home = Home::new();
    let changed = numbered_lines(9).replace("line 5", "by hand");
    session("a").writes(FILE, &numbered_lines(9)).reads(FILE, &changed, 4, 3).write(&home);
    let message = refusal(&home, &["recover", FILE]);
    assert!(message.contains("something else changed it") && message.contains("--version 1"), "{message}");
    assert_eq!(home.text(&["recover", FILE, "--partial"]), changed);
}

#[test]
fn a_change_that_the_agent_noticed_makes_it_partial() {
    let home = Home::new();
    let noticed = json!({"attachment": {"type": "edited_text_file", "filename": FILE}, "type": "attachment"});
    session("a").writes(FILE, "one\n").row(noticed).write(&home);
    assert!(refusal(&home, &["recover", FILE]).contains("the agent noticed"));
}

#[test]
fn a_recorded_original_gives_the_file_before_and_after_an_edit() {
    let home = Home::new();
    let patch = json!([{"oldStart": 1, "newStart": 1, "lines": [" if a:", "-  b", "   c"]}]);
    let result = json!({"originalFile": "if a:\n\tb\n\tc\n", "structuredPatch": patch});
    session("a").edits(FILE, "\tb", "").recording(result).write(&home);
    assert_eq!(home.text(&["recover", FILE, "--version", "1"]), "if a:\n\tb\n\tc\n");
    assert_eq!(home.text(&["recover", FILE]), "if a:\n\tc\n");
}

#[test]
fn failed_edits_do_not_count_but_those_of_sub_agents_and_rewound_turns_do() {
    let home = Home::new();
    let mut main = session("a").writes(FILE, "x x y\n").edits(FILE, "y", "refused");
    main.rows.last_mut().unwrap()["message"]["content"][0]["is_error"] = json!(true);
    let all = json!({"file_path": FILE, "edits": [{"old_string": "x", "new_string": "z", "replace_all": true}]});
    let main = main.prompt("Regretted").call("MultiEdit", all, "Updated");
    main.prompt("Again").with(json!({"parentUuid": "a-4"})).reply("Ok").write(&home);
    session("a").on(2).edits(FILE, "y", "sub").write_subagent(&home, "agent-1");
    assert_eq!(home.text(&["recover", FILE]), "z z sub\n");
}

#[test]
fn the_archive_has_what_the_agent_deleted() {
    let home = Home::new();
    let transcript = session("a").writes(FILE, "kept\n").write(&home);
    home.text(&["setup", "--yes"]);
    fs::remove_file(transcript).unwrap();
    assert_eq!(home.text(&["recover", FILE]), "kept\n");
}

#[test]
fn a_path_that_cannot_be_recovered_gets_its_own_answer() {
    let home = Home::new();
    let image = json!([{"type": "image", "source": {}}]);
    session("a").writes(FILE, "shop\n").call("Read", json!({"file_path": "/work/shop/logo.png"}), image).write(&home);
    session("b").within("/work/blog").writes("/work/blog/cart.py", "blog\n").write(&home);
    assert_eq!(home.run(&["recover", "nothing.py"]).code, 3);
    for (path, cause) in [
        ("nothing.py", "no session read or changed nothing.py"),
        ("logo.png", "is a binary file"),
        (".", "is a folder"),
        ("", "the path is empty"),
        ("cart.py", "may mean 2 files"),
    ] {
        let message = refusal(&home, &["recover", path]);
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(home.text(&["recover", "blog/cart.py"]), "blog\n");
}

#[test]
fn a_model_gets_no_secret_even_from_an_original_that_no_call_shows() {
    let home = Home::new();
    let secrets = "/work/shop/.env";
    let result = json!({"originalFile": "PORT=1\nSTORE_PASSWORD=vq81KdzzP0wqLm3\n"});
    session("a").edits(secrets, "PORT=1", "PORT=2").recording(result).write(&home);
    assert!(home.text(&["recover", secrets]).contains("vq81Kdzz"));
    let mut client = Client::ready(&home);
    for text in [
        home.text(&["recover", secrets, "--redact"]),
        home.text(&["session", "diff", "a", "--redact"]),
        client.call("recover_file", json!({"path": secrets})),
        client.call("session_diff", json!({"id": "a"})),
    ] {
        assert!(text.contains("PORT=2") && !text.contains("vq81Kdzz"), "{text}");
    }
    assert!(refusal(&home, &["recover", secrets, "--redact", "--to", "env"]).contains("would lack 1 secret"));
    home.write(".config/everywhere/config.toml", "exclude = [\"/work/shop\"]\n");
    assert!(refusal(&home, &["recover", secrets, "--redact"]).contains("no session"));
}

#[test]
fn a_long_file_reaches_a_model_whole_over_several_pages() {
    let home = Home::new();
    let content = numbered_lines(3000);
    session("a").writes(FILE, &content).write(&home);
    let mut client = Client::ready(&home);
    let pages = client.pages("recover_file", json!({"path": FILE}));
    let lines = pages.iter().flat_map(|page| page.lines()).filter_map(|line| line.strip_prefix("| "));
    assert_eq!(lines.collect::<Vec<_>>(), content.lines().collect::<Vec<_>>());
    assert!(client.call("recover_file", json!({"path": FILE, "list": true})).contains("3000 lines · complete"));
}

#[test]
fn a_file_that_is_written_to_a_folder_keeps_its_name() {
    let home = Home::new();
    session("a").writes(FILE, "one\n").write(&home);
    home.text(&["recover", "cart.py", "--to", "new/"]);
    assert_eq!(fs::read_to_string(home.path.join("new/cart.py")).unwrap(), "one\n");
    assert!(refusal(&home, &["recover", FILE, "--to", "new"]).contains("new/cart.py exists"));
}

#[test]
fn a_file_of_another_project_is_written_only_by_its_full_path() {
    let home = Home::new();
    home.write(".git/HEAD", "ref: refs/heads/main\n");
    session("a").writes(FILE, "one\n").write(&home);
    assert!(refusal(&home, &["recover", "cart.py", "--to", "cart.py"]).contains(FILE));
    assert!(!home.path.join("cart.py").exists());
    home.text(&["recover", FILE, "--to", "cart.py"]);
}
