//! Past each limit the refusal is clear, fits in 1 GB of address space, and hides no other session.

mod values;

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use everywhere::platform::limits;
use serde_json::{Value, json};

use crate::fixtures::{Claude, Codex};
use crate::home::{Home, Outcome, prompts};
use crate::populated_home::{CONFIG, parsed};

fn capped(home: &Home, arguments: &[&str]) -> Outcome {
    // macOS has no such cap.
    home.run_after("ulimit -v 1000000 2>/dev/null", arguments)
}

fn with_bystander() -> Home {
    let home = Home::new();
    Claude::new("bystander").prompt("Hello").write(&home);
    home
}

#[track_caller]
fn assert_refused(home: &Home, cause: &str) {
    let doctor = capped(home, &["doctor"]);
    assert!(doctor.code == 0 && doctor.out.contains(cause), "{}{}", doctor.out, doctor.err);
    assert_eq!(home.found("hello"), ["bystander"]);
}

/// Writes a sparse file, which has a length but no content.
fn sparse_file(home: &Home, name: &str, length: u64) {
    File::create(home.write(name, "")).unwrap().set_len(length).unwrap();
}

/// A compressed rollout in which `piece` follows the header until there are so many megabytes.
fn bomb(home: &Home, piece: &str, megabytes: usize) {
    let rollout = Codex::new(1, json!({}));
    let pack = |text: String| zstd::encode_all(text.as_bytes(), 1).unwrap();
    let path = home.write(&format!(".codex/sessions/{}.zst", rollout.name()), pack(format!("{}\n", rollout.lines[0])));
    let frame = pack(piece.repeat((1 << 20) / piece.len()));
    File::options().append(true).open(path).unwrap().write_all(&frame.repeat(megabytes)).unwrap();
}

#[test]
fn a_line_that_is_too_long_costs_only_itself() {
    let home = with_bystander();
    let session = Claude::new("a").prompt("One").prompt("Two");
    let file = File::options().write(true).open(home.write_lines(".claude/projects/p/a.jsonl", &session.rows[..1]));
    file.unwrap().write_all_at(format!("\n{}\n", session.rows[1]).as_bytes(), limits::LINE.0 + (1 << 20)).unwrap();
    assert_refused(&home, "line 2: it is over the limit of 128 MiB");
    assert_eq!(prompts(&parsed(&capped(&home, &["session", "show", "a", "--format", "json"]).out)), ["One", "Two"]);
}

#[test]
fn a_document_that_is_too_large_is_refused() {
    let home = with_bystander();
    sparse_file(&home, ".gemini/tmp/p/chats/session-1.json", 8 << 30);
    assert_refused(&home, "session-1.json: it is over the limit of 256 MiB");
}

#[test]
fn a_bomb_of_one_line_is_refused() {
    let home = with_bystander();
    bomb(&home, "x", 2000);
    assert_refused(&home, "it unpacks to over the limit of 256 MiB");
}

#[test]
fn a_bomb_of_empty_lines_is_refused() {
    let home = with_bystander();
    bomb(&home, "\n", 2000);
    assert_refused(&home, "it has over the limit of 5000000 lines");
}

#[test]
fn a_bomb_of_prompts_is_refused() {
    let home = with_bystander();
    let prompt = Codex::new(1, json!({})).event("user_message", json!({"message": "word ".repeat(4000)}));
    bomb(&home, &format!("{}\n", prompt.lines[1]), 2000);
    assert_refused(&home, "its conversation is over the limit of 128 MiB");
}

#[test]
fn nesting_is_read_to_its_limit_and_refused_past_it() {
    let home = with_bystander();
    home.install_echo("codex");
    let nested = |depth| (0..depth).fold(Value::from("walrus"), |inner, _| json!({"a": inner}));
    let session = Claude::new("a").within(&home.folder("shop")).prompt("One");
    session.call("Deep", nested(190), "ok").call("Deeper", nested(210), "ok").write(&home);
    assert_refused(&home, "line 4: recursion limit exceeded");
    for format in ["table", "json", "yaml", "markdown", "html"] {
        assert!(home.text(&["session", "show", "a", "--full", "--format", format]).contains("walrus"), "{format}");
    }
    home.text(&["resume", "a", "--cli", "codex", "--no-launch"]);
    home.save("a");
}

#[test]
fn a_chain_of_subagents_is_followed_to_its_limit() {
    let home = Home::new();
    let link = |at: usize| {
        let called = Claude::new("a").prompt(format!("Level {at}.")).call("Agent", json!({}), "ok");
        called.with(json!({"toolUseResult": {"agentId": format!("x{}", at + 1)}}))
    };
    link(0).write(&home);
    for at in 1..40 {
        link(at).write_subagent(&home, &format!("agent-x{at}"));
    }
    for format in ["table", "markdown", "html"] {
        let shown = home.text(&["session", "show", "a", "--format", format]);
        assert!(shown.contains("Level 32.") && !shown.contains("Level 33."), "{format}");
    }
    assert!(home.text(&["session", "show", "a/agent-x39"]).contains("Level 39."));
}

#[test]
fn deep_markdown_is_shown() {
    let home = Home::new();
    let deep = [">".repeat(20_000), "- ".repeat(10_000), "[".repeat(20_000), "*a ".repeat(10_000)];
    deep.iter().fold(Claude::new("a").prompt("One"), |it, start| it.reply(&format!("{start} walrus"))).write(&home);
    for format in ["table", "markdown", "html"] {
        let shown = capped(&home, &["session", "show", "a", "--format", format]);
        assert_eq!(shown.out.matches("walrus").count(), deep.len(), "{format}: {}", shown.err);
    }
}

#[test]
fn a_query_that_is_too_long_is_cut_and_says_so() {
    let home = with_bystander();
    for query in ["hello ".repeat(20_000), "é".repeat(60_000), "aB".repeat(60_000), "file:x ".repeat(15_000)] {
        let outcome = capped(&home, &["session", "search", &query]);
        assert!(outcome.code == 0 && outcome.err.contains("first 16 KiB of the query"), "{}", outcome.err);
    }
}

#[test]
fn a_config_file_that_is_too_large_or_too_deep_is_refused() {
    let home = Home::new();
    sparse_file(&home, CONFIG, 8 << 30);
    assert!(capped(&home, &["session", "list"]).err.contains("config.toml: it is over the limit of 1 MiB"));
    for text in [format!("homes = {}", "[".repeat(100_000)), format!("{}a = 1", "a.".repeat(100_000))] {
        home.write(CONFIG, text);
        let outcome = capped(&home, &["session", "list"]);
        assert!(outcome.code == 1 && outcome.err.contains("recurs") && outcome.err.len() < 500, "{:.600}", outcome.err);
    }
}

#[test]
fn a_record_with_a_file_that_is_too_large_is_named_and_left_alone() {
    for (name, limit) in [("meta.yaml", "1 MiB"), ("decisions.md", "16 MiB")] {
        let home = with_bystander();
        Claude::new("a").prompt("One").write(&home);
        let path = home.save("a").join(name);
        sparse_file(&home, path.to_str().unwrap(), 8 << 30);
        assert_refused(&home, &format!("{name}: it is over the limit of {limit}"));
        for command in [&["save", "a"][..], &["sync"]] {
            let outcome = capped(&home, command);
            assert!(outcome.code == 0 || outcome.err.contains("over the limit"), "{command:?}: {}", outcome.err);
        }
        assert_eq!(path.metadata().unwrap().len(), 8 << 30);
    }
}

#[test]
fn yaml_aliases_are_not_multiplied() {
    let home = with_bystander();
    let level = |at: usize| format!("a{}: &a{0} [{}]\n", at + 1, format!("*a{at}, ").repeat(9));
    let laughs = format!("a0: &a0 lol\n{}name: *a30\ntags: *a30\n", (0..30).map(level).collect::<String>());
    crate::repo::append(&home.save("bystander"), "meta.yaml", &laughs);
    home.write(".copilot/session-state/s/workspace.yaml", &laughs);
    home.write_lines(
        ".copilot/session-state/s/events.jsonl",
        &[json!({"type": "user.message", "data": {"content": "Hi"}})],
    );
    assert_eq!(parsed(&capped(&home, &["session", "list", "--format", "json"]).out).as_array().unwrap().len(), 2);
}

#[test]
fn the_manual_has_the_limits() {
    let manual = include_str!("../../docs/limits.md");
    let rows = [
        ("A line of a transcript", limits::LINE),
        ("A file that is read whole", limits::DOCUMENT),
        ("The turns of a transcript", limits::CONVERSATION),
        ("A file of settings", limits::SETTINGS),
        ("A summary or a note", limits::NOTE),
        ("A query", limits::QUERY),
    ];
    for (what, limit) in rows {
        let row = manual.lines().find(|line| line.starts_with(&format!("| {what}")));
        assert!(row.is_some_and(|row| row.contains(&format!("| {limit}"))), "{what}: {limit}");
    }
    for (what, max) in [("in a line", limits::MAX_RECORD_VALUES), ("in a document", limits::MAX_FILE_VALUES)] {
        let row = manual.lines().find(|line| line.starts_with(&format!("| JSON values {what}"))).unwrap();
        assert!(row.replace(',', "").contains(&format!("| {max} |")), "{what}: {max}");
    }
}
