use std::fs;

use serde_json::json;

use crate::fixtures::{Claude, Codex};
use crate::home::{Home, calls, column, prompts};

fn rewrite(path: &std::path::Path, change: impl FnOnce(String) -> Vec<u8>) {
    fs::write(path, change(fs::read_to_string(path).unwrap())).unwrap();
}

#[test]
fn broken_characters_cost_only_themselves() {
    let home = Home::new();
    let path = Claude::new("a").prompt("half HALF emoji").reply("bad BYTE here").write(&home);
    rewrite(&path, |text| {
        text.replace("HALF", "\\ud83d")
            .replace("BYTE", "\x01")
            .bytes()
            .map(|byte| if byte == 1 { 0xff } else { byte })
            .collect()
    });
    assert_eq!(column(&home.show("a")["turns"], "content"), ["half \u{fffd} emoji", "bad \u{fffd} here"]);
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let home = Home::new();
    for path in [
        Claude::new("a").prompt("One").reply("Ok").write(&home),
        Codex::new(1, json!({})).prompt("One").reply("Ok").write(&home),
    ] {
        let before = home.json(&["session", "list"]);
        rewrite(&path, |text| {
            format!("\u{feff}\r\n{}", text.replace("\":", "\": ").replace('\n', "\r\n\r\n").trim_end()).into_bytes()
        });
        assert_eq!(home.json(&["session", "list"]), before);
    }
}

#[test]
fn bare_carriage_returns_end_lines_and_unknown_speakers_are_reported() {
    let home = Home::new();
    rewrite(&Claude::new("a").prompt("One").reply("Ok").write(&home), |text| text.replace('\n', "\r").into_bytes());
    assert_eq!(home.show("a")["turn_count"], 2);
    let messages = json!([{"role": "user", "content": [{"type": "text", "text": "One"}]}, {"role": "oracle"}]);
    home.write(".local/share/amp/threads/T-a.json", json!({"id": "T-a", "messages": messages}).to_string());
    assert_eq!(home.doctor("amp")["unknown_records"], json!({"oracle": 1}));
}

#[test]
fn a_line_that_is_still_being_written_is_read_next_time() {
    let home = Home::new();
    let session = Claude::new("a").prompt("One").prompt("Two");
    rewrite(&session.write(&home), |text| text.as_bytes()[..text.len() - 20].to_vec());
    assert_eq!((prompts(&home.show("a")), &home.doctor("claude")["damaged"]), (vec!["One"], &json!([])));
    session.write(&home);
    assert_eq!(home.found("two"), ["a"]);
}

#[test]
fn a_huge_line_is_read_and_an_image_becomes_a_placeholder() {
    let home = Home::new();
    let image = json!([{"type": "image", "source": {"data": "QUJD".repeat(500_000)}}]);
    Claude::new("a")
        .prompt("Look")
        .call("Read", json!({}), image)
        .bash("cat", &("filler ".repeat(300_000) + "needle"))
        .write(&home);
    assert_eq!(calls(&home.show("a"))[0]["output"], "[image]");
    assert!(
        home.json(&["session", "search", "needle"])[0]["hits"][0]["snippet"]
            .as_str()
            .unwrap()
            .ends_with("filler needle")
    );
}

#[test]
fn doctor_names_what_was_skipped_and_the_rest_is_read() {
    let home = Home::new();
    let deep = format!("{{\"type\":\"user\",\"x\":{}}}\n", "[".repeat(100_000));
    let session =
        Claude::new("a").prompt("One").record(json!({"type": "hologram", "message": 7, "origin": "x"})).prompt("Two");
    rewrite(&session.write(&home), |text| format!("not json\n{deep}{text}").into_bytes());
    Codex::new(1, json!({})).prompt("One").event("teleported", json!({})).write(&home);
    home.write(".gemini/tmp/p/chats/session-1.json", "{\"sessionId\": ");
    let claude = home.doctor("claude");
    assert_eq!(
        (&claude["unknown_records"], &claude["installed"], &claude["sessions"]),
        (&json!({"hologram": 1}), &json!(false), &json!(1))
    );
    assert!(claude["damaged"][0]["error"].as_str().unwrap().starts_with("skipped 2 records (line 1: "));
    assert_eq!(home.doctor("codex")["unknown_records"], json!({"event_msg/teleported": 1}));
    assert!(home.doctor("gemini")["unreadable"][0]["path"].as_str().unwrap().ends_with("session-1.json"));
    assert_eq!((prompts(&home.show("a")), home.listed(&[]).len()), (vec!["One", "Two"], 2));
}

#[test]
fn escape_sequences_reach_no_output() {
    let home = Home::new();
    let evil = "visible \x1b]52;c;ZXZpbA==\x07\x1b[2J\u{9b}31m\x7f text";
    Claude::new("a")
        .within(evil)
        .prompt(evil)
        .call(evil, json!({evil: evil}), evil)
        .reply("&#27;[2J")
        .record(json!({"type": evil}))
        .write(&home);
    for command in [
        &["session", "list"][..],
        &["session", "search", "visible"],
        &["session", "show", "a", "--full"],
        &["doctor"],
        &["session", "lineage", "a"],
    ] {
        let formats = if command.contains(&"show") {
            &["table", "json", "yaml", "markdown", "html"][..]
        } else {
            &["table", "json", "yaml"]
        };
        for format in formats {
            let printed = home.text(&[command, &["--format", format]].concat());
            assert!(
                printed.contains("visible") && !printed.contains(|it: char| it.is_control() && it != '\n'),
                "{command:?} {format}: {printed:?}"
            );
        }
    }
    assert_eq!(prompts(&home.show("a")), [evil]);
}

#[test]
fn a_bad_config_names_the_file_the_line_and_the_key() {
    let home = Home::new();
    for (text, expected) in [
        ("limit = 5\n[stores]\nclod = [\"/x\"]", "line 3, at `clod`: there is no agent"),
        ("homes = [\"here\"]", "line 1, at `homes`"),
    ] {
        let path = home.write(".config/everywhere/config.toml", text);
        let outcome = home.run(&["session", "list"]);
        assert!(
            outcome.code == 1 && outcome.err.contains(&format!("{}, {expected}", path.display())),
            "{}",
            outcome.err
        );
    }
}
