//! The user's own titles, pins and tags, and hidden sessions.

mod browser;
mod syncing;

use std::fs;

use serde_json::json;

use crate::fixtures::{Claude, Codex, thread};
use crate::home::{Home, column};

const LOG: &str = ".local/share/everywhere/annotations.jsonl";

/// Writes three sessions. `apple` is the latest, and `cherry` the oldest.
fn write_sessions(home: &Home) {
    for (id, day, prompt) in
        [("apple", 3, "Fix the cart"), ("banana", 2, "Draft a post"), ("cherry", 1, "Tune the cart")]
    {
        Claude::new(id).on(day).within(&home.folder("shop")).prompt(prompt).reply("Done").write(home);
    }
}

fn home() -> Home {
    let home = Home::new();
    write_sessions(&home);
    home
}

#[test]
fn a_new_title_is_shown_and_found_until_it_is_reset() {
    let home = home();
    let transcript = Claude::new("dated").prompt("Check the totals").titled("Zebra crossing").write(&home);
    let before = fs::read(&transcript).unwrap();
    home.text(&["session", "rename", "dated", "Quokka", "rounding\n bugs"]);
    assert_eq!(home.show("dated")["title"], "Quokka rounding bugs");
    for query in ["quokka", "quok", "rounded bug", "\"quokka rounding\"", "in:title quokka", "quokka totals"] {
        assert_eq!(home.found(query), ["dated"], "{query}");
    }
    assert_eq!(column(&home.json(&["--redact", "session", "search", "quokka"]), "native_id"), ["dated"]);
    for query in ["zebra", "in:prompt quokka", "\"rounding quokka\""] {
        assert!(home.found(query).is_empty(), "{query}");
    }
    assert_eq!(home.found("the -quokka").len(), 2);
    assert_eq!(fs::read(&transcript).unwrap(), before);

    home.text(&["session", "rename", "dated", "--reset"]);
    assert_eq!(home.show("dated")["title"], "Zebra crossing");
    assert_eq!(home.found("zebra"), ["dated"]);
    assert!(home.found("quokka").is_empty());
}

#[test]
fn pinned_sessions_come_first_and_outlive_the_cache_without_a_memory_repo() {
    let home = home();
    assert_eq!(home.json(&["session", "pin", "cherry"])[0]["pinned"], true);
    fs::remove_dir_all(home.path.join(".cache")).unwrap();
    assert_eq!(home.listed(&[]), ["cherry", "apple", "banana"]);
    assert_eq!(home.found("is:pinned"), ["cherry"]);
    assert_eq!(home.found("cart -is:pinned"), ["apple"]);
    assert!(!home.repo().exists());

    home.text(&["session", "unpin", "cherry"]);
    assert_eq!(home.listed(&[]), ["apple", "banana", "cherry"]);
    assert!(home.show("cherry")["pinned"].is_null());
}

#[test]
fn a_pinned_headless_run_is_listed() {
    let home = Home::new();
    Codex::new(1, json!({"source": "exec"})).prompt("Scripted job").write(&home);
    assert!(home.listed(&[]).is_empty());
    home.text(&["session", "pin", &thread(1)]);
    assert_eq!(home.listed(&[]), [thread(1)]);
}

#[test]
fn exports_and_hand_offs_have_the_new_title() {
    let home = home();
    home.install_echo("codex");
    home.text(&["session", "rename", "apple", "Quokka <b>"]);
    assert!(home.text(&["session", "show", "apple", "--format", "html"]).contains("<title>Quokka &lt;b&gt;"));
    let plan = home.json(&["resume", "apple", "--cli", "codex", "--no-launch"]);
    assert_eq!(home.show(plan["id"].as_str().unwrap())["title"], "Quokka <b>");
}

#[test]
fn hidden_sessions_are_left_out_until_they_are_asked_for() {
    let home = home();
    let totals = home.json(&["stats"]);
    home.text(&["session", "hide", "apple", "banana"]);
    assert_eq!(home.listed(&[]), ["cherry"]);
    assert_eq!(home.listed(&["--all"]).len(), 3);
    assert_eq!(home.found("cart"), ["cherry"]);
    assert_eq!(home.found("cart is:hidden"), ["apple"]);
    assert!(home.run(&["session", "search", "cart"]).err.contains("add is:hidden"));
    assert_eq!(home.show("apple")["hidden"], true);
    assert_eq!(home.json(&["stats"]), totals);

    home.text(&["session", "unhide", "apple"]);
    assert_eq!(home.listed(&[]), ["apple", "cherry"]);
}

#[test]
fn tags_ignore_letter_case_and_can_be_taken_off() {
    let home = home();
    home.text(&["session", "tag", "banana", "#Blog,draft", "später"]);
    assert_eq!(home.show("banana")["tags"], json!(["Blog", "draft", "später"]));
    assert_eq!(home.found("tag:blog tag:SPÄTER"), ["banana"]);
    home.text(&["session", "untag", "banana", "BLOG"]);
    assert_eq!(home.show("banana")["tags"], json!(["draft", "später"]));
    assert!(home.found("tag:blog").is_empty());
}

#[test]
fn an_unknown_state_gets_a_note() {
    let outcome = home().run(&["session", "search", "post is:starred"]);
    assert!(outcome.err.contains("is:starred is left out") && outcome.err.contains("pinned"), "{}", outcome.err);
    assert!(outcome.out.contains("Draft a post"));
}

#[test]
fn a_refused_command_changes_nothing() {
    let home = home();
    assert_eq!(home.run(&["session", "pin", "apple", "durian"]).code, 3);
    assert!(home.failure(&["session", "rename", "apple", &"x".repeat(201)]).contains("at most 200"));
    assert!(home.failure(&["session", "tag", "apple", "#"]).contains("cannot be empty"));
    assert!(!home.path.join(LOG).exists());
}

#[test]
fn lines_that_cannot_be_read_are_kept_and_hide_no_others() {
    let home = home();
    home.text(&["session", "pin", "cherry"]);
    let pin = fs::read_to_string(home.path.join(LOG)).unwrap();
    let later = pin.replace("\"format_version\":1", "\"format_version\":2").replace("pinned", "hidden");
    home.write(LOG, format!("\u{feff}{pin}\n{{\"cut\n{later}").replace('\n', "\r\n"));
    home.text(&["session", "pin", "banana"]);
    assert_eq!(home.listed(&[]), ["banana", "cherry", "apple"]);
    let log = fs::read_to_string(home.path.join(LOG)).unwrap();
    assert!(log.contains(&later) && log.contains("{\"cut\n"), "{log}");
}
