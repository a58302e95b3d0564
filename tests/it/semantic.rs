//! Search by meaning, with a toy model. `real_model` has the one test that needs the real one.

mod hub;
mod ranking;
mod real_model;
mod toy_model;

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rusqlite::Connection;

use crate::fixtures::Claude;
use crate::home::Home;

const CONFIG: &str = ".config/everywhere/config.toml";

fn speed_session() -> Claude {
    Claude::new("speed").on(1).prompt("The start page is sluggish").reply("I removed the latency.")
}

fn write_sessions(home: &Home) {
    speed_session().write(home);
    Claude::new("auth")
        .on(2)
        .prompt("Nobody can get past authentication")
        .reply("The credentials had expired.")
        .write(home);
    Claude::new("money").on(3).prompt("Send the invoice again").reply("The billing job has sent it.").write(home);
}

/// Returns a home with three sessions, and the toy model in a folder. Search by meaning is still off.
fn home_with_model() -> Home {
    let home = Home::new();
    home.write("toy/model.onnx", toy_model::weights());
    home.write("toy/tokenizer.json", toy_model::tokenizer());
    home.write(CONFIG, "semantic_model = '~/toy'");
    write_sessions(&home);
    home
}

fn embedded_home() -> Home {
    let home = home_with_model();
    assert_eq!(home.json(&["index", "--semantic"])["embedded"], 3);
    home
}

fn vector_file(home: &Home) -> PathBuf {
    home.path.join(".cache/everywhere/vectors-v1.db")
}

fn vector_count(home: &Home) -> i64 {
    Connection::open(vector_file(home))
        .unwrap()
        .query_row("SELECT count(*) FROM vectors", [], |row| row.get(0))
        .unwrap()
}

/// Waits for the process that embeds in the background.
#[track_caller]
fn wait_until_embedded(home: &Home) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !home.run(&["doctor"]).out.contains("kB)\nConfig") {
        assert!(Instant::now() < deadline, "{}", home.run(&["doctor"]).out);
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[test]
fn only_new_passages_are_embedded_even_after_a_rebuild() {
    let home = embedded_home();
    assert_eq!(home.json(&["index"])["embedded"], 0);
    assert_eq!(home.json(&["index", "--rebuild"])["embedded"], 0);
    let cache = home.path.join(".cache/everywhere").read_dir().unwrap().map(|entry| entry.unwrap().path());
    for file in cache.filter(|path| path.to_string_lossy().contains("/index-")) {
        fs::remove_file(file).unwrap();
    }
    assert_eq!(home.json(&["index"])["embedded"], 0);
    speed_session().prompt("Now choose a warmer palette for it").write(&home);
    assert_eq!(home.json(&["index"])["embedded"], 1);
    assert!(home.text(&["doctor"]).contains("Meaning ~/toy, 3 of 3 sessions embedded"));
}

#[test]
fn a_stopped_run_goes_on_with_the_passages_that_are_missing() {
    let home = embedded_home();
    let unfinished =
        "UPDATE sessions SET stamp = NULL; DELETE FROM vectors WHERE digest = (SELECT min(digest) FROM vectors)";
    Connection::open(vector_file(&home)).unwrap().execute_batch(unfinished).unwrap();
    assert!(home.text(&["doctor"]).contains("0 of 3 sessions embedded"));
    assert_eq!(home.json(&["index"])["embedded"], 1);
}

#[test]
fn another_model_or_a_damaged_store_starts_over() {
    let home = embedded_home();
    home.write("toy/tokenizer.json", [toy_model::tokenizer(), b"\n".to_vec()].concat());
    assert_eq!(home.json(&["index"])["embedded"], 3);
    fs::write(vector_file(&home), "not a database".repeat(1000)).unwrap();
    assert_eq!(home.json(&["index"])["embedded"], 3);
}

#[test]
fn forgetting_a_session_overwrites_its_vectors_and_keeps_the_others() {
    let home = embedded_home();
    // The toy model gives this vector to a text about the second topic.
    let has_vector = || fs::read(vector_file(&home)).unwrap().windows(6).any(|bytes| bytes == [22, 0, 127, 0, 0, 0]);
    assert!(has_vector());
    home.text(&["forget", "auth", "--yes"]);
    assert_eq!((has_vector(), vector_count(&home)), (false, 2));
    assert_eq!(home.json(&["index"])["embedded"], 0);
}

#[test]
fn turning_it_off_deletes_the_vectors_but_not_the_users_own_model() {
    let home = embedded_home();
    assert!(home.json(&["index", "--no-semantic"])["embedded"].is_null());
    assert!(!vector_file(&home).exists() && home.path.join("toy/model.onnx").exists());
}

#[test]
fn a_model_that_cannot_be_used_is_refused_with_its_cause() {
    let home = home_with_model();
    home.write("bpe/model.onnx", toy_model::weights());
    home.write("bpe/tokenizer.json", r#"{"normalizer": null, "model": {"type": "BPE"}}"#);
    home.write("junk/model.onnx", "junk");
    home.write("junk/tokenizer.json", toy_model::tokenizer());
    for (setting, cause) in [
        ("~/nowhere", "cannot use the model in ~/nowhere: there is no onnx/"),
        ("~/bpe", "not a WordPiece tokenizer"),
        ("~/junk", "cannot use ~/junk"),
        ("../..", "has to be a Hugging Face repository"),
    ] {
        home.write(CONFIG, format!("semantic_model = '{setting}'"));
        let outcome = home.run(&["index", "--semantic"]);
        assert!(outcome.code == 1 && outcome.err.contains(cause), "{}", outcome.err);
    }
}
