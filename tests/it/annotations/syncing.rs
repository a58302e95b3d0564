//! Annotations on several machines, and what of them the remote gets.

use std::fs;

use serde_json::json;

use super::{LOG, write_sessions};
use crate::fixtures::Claude;
use crate::home::Home;
use crate::repo::{assert_never_received, assert_sound, read};
use crate::sync::{converge, machines};

const CONFIG: &str = ".config/everywhere/config.toml";

fn two_machines() -> [Home; 2] {
    let homes = machines::<2>();
    homes.iter().for_each(write_sessions);
    homes
}

#[test]
fn edits_on_two_machines_converge_and_survive_a_rebuild() {
    let homes = two_machines();
    let [first, second] = &homes;
    first.text(&["session", "pin", "banana"]);
    first.text(&["session", "tag", "apple", "old"]);
    converge(&homes);

    first.text(&["session", "rename", "apple", "Earlier title"]);
    first.text(&["session", "pin", "cherry"]);
    first.text(&["session", "tag", "apple", "one"]);
    second.text(&["session", "rename", "apple", "Later title"]);
    second.text(&["session", "unpin", "banana"]);
    second.text(&["session", "untag", "apple", "old"]);
    second.text(&["session", "tag", "apple", "two"]);
    // The later rename wins although it is pushed first.
    second.text(&["sync"]);
    assert_eq!(first.json(&["sync"])["annotations_received"], 2);
    converge(&homes);
    for home in &homes {
        home.text(&["index", "--rebuild"]);
        assert_eq!(home.listed(&[]), ["cherry", "apple", "banana"]);
        assert_eq!(home.show("apple")["title"], "Later title");
        assert_eq!(home.show("apple")["tags"], json!(["one", "two"]));
        assert_eq!(home.json(&["sync"])["pushed"], 0);
    }
}

#[test]
fn a_session_that_is_here_only_as_a_record_can_be_renamed() {
    let homes = machines::<2>();
    write_sessions(&homes[0]);
    homes[0].save("apple");
    converge(&homes);
    homes[1].text(&["session", "rename", "apple", "Quokka"]);
    converge(&homes);
    for home in &homes {
        assert_eq!(home.found("quokka"), ["apple"]);
    }
}

#[test]
fn an_edit_wins_over_one_from_a_clock_that_is_ahead() {
    let homes = two_machines();
    let id = &homes[0].show("cherry")["id"];
    let in_2100 = json!({"format_version": 1, "id": id, "pinned": true, "at": 4_102_444_800_000_i64, "nonce": 7});
    homes[0].write_lines(LOG, &[in_2100]);
    converge(&homes);
    assert_eq!(homes[1].found("is:pinned"), ["cherry"]);
    homes[1].text(&["session", "unpin", "cherry"]);
    converge(&homes);
    assert!(homes[0].found("is:pinned").is_empty());
}

#[test]
fn secrets_stay_on_the_machine_where_they_were_typed() {
    let homes = machines::<2>();
    let password = "Vq7xKp2mZr9wLt4B";
    Claude::new("keys").prompt("Connect").bash("cat .env", &format!("DB_PASSWORD={password}")).write(&homes[0]);
    homes[0].save("keys");
    homes[0].text(&["session", "rename", "keys", "Rotate", password]);
    homes[0].text(&["session", "tag", "keys", password, "ops"]);
    converge(&homes);
    assert_never_received(&homes[0].remote(), &[&password.to_lowercase()]);
    assert_eq!(homes[0].show("keys")["title"], format!("Rotate {password}"));
    assert_eq!(homes[1].show("keys")["title"], "Rotate [REDACTED]");
    assert_eq!(homes[1].show("keys")["tags"], json!(["ops"]));
    assert!(!homes[0].text(&["--redact", "session", "list", "--format", "json"]).contains(password));
    assert_eq!(homes[0].json(&["--redact", "session", "search", &password[..9]]), json!([]));
}

#[test]
fn a_session_that_is_excluded_after_a_failed_push_is_never_pushed() {
    let [home] = machines::<1>();
    write_sessions(&home);
    Claude::new("secret").within(&home.folder("acme")).prompt("Hello").write(&home);
    home.text(&["session", "rename", "secret", "The walrus"]);
    home.text(&["session", "rename", "apple", "The okapi"]);
    let hook = home.script("remote.git/hooks/pre-receive", "exit 1");
    home.failure(&["sync"]);
    fs::remove_file(hook).unwrap();

    home.write(CONFIG, "exclude = [\"~/acme\"]\n");
    home.text(&["sync"]);
    assert_never_received(&home.remote(), &["walrus", home.show("secret")["id"].as_str().unwrap()]);
    assert!(read(&home.repo(), "annotations.jsonl").contains("okapi"));
    assert_eq!(home.show("secret")["title"], "The walrus");
    assert_sound(&home.repo());
}

#[test]
fn forgetting_removes_the_annotations_on_every_machine() {
    let homes = two_machines();
    let [first, second] = &homes;
    first.text(&["session", "rename", "apple", "The walrus"]);
    second.text(&["session", "tag", "apple", "tapir"]);
    converge(&homes);
    first.text(&["session", "tag", "apple", "unpushed-heron"]);
    first.text(&["forget", "apple", "--yes"]);
    assert_eq!(read(&first.repo(), "annotations.jsonl") + &read(&first.path, LOG), "");

    second.text(&["session", "rename", "banana", "The okapi"]);
    second.text(&["sync"]);
    converge(&homes);
    assert_never_received(&first.remote(), &["unpushed-heron"]);
    for home in &homes {
        let logs = read(&home.repo(), "annotations.jsonl") + &read(&home.path, LOG);
        assert!(logs.contains("okapi") && !logs.contains("walrus") && !logs.contains("tapir"), "{logs}");
    }
}
