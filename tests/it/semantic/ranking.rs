//! What meaning changes in a search.

use std::fs;

use serde_json::json;

use super::{CONFIG, embedded_home, home_with_model, vector_file, wait_until_embedded};
use crate::fixtures::Claude;
use crate::terminal::Terminal;

const NOTHING: [&str; 0] = [];

#[test]
fn a_session_with_none_of_the_words_is_found_and_shows_its_passage() {
    let home = home_with_model();
    assert_eq!(home.found("password"), NOTHING);
    home.text(&["index", "--semantic"]);
    let results = home.json(&["session", "search", "password", "--explain"]);
    assert_eq!(home.found("password"), ["auth"]);
    assert_eq!(results[0]["explain"]["cosine"], 1.0);
    assert!(results[0]["explain"]["meaning"].as_f64().unwrap() > 0.0);
    assert!(results[0].to_string().contains("Nobody can get past authentication"), "{results}");
    assert!(home.text(&["recall", "password"]).contains("authentication"));
    assert_eq!(home.found("walrus"), NOTHING);
}

#[test]
fn only_a_close_passage_lifts_the_weak_mark() {
    let home = embedded_home();
    let results = home.json(&["session", "search", "lag and lag or password"]);
    // The cosines are 0.89 and 0.45.
    assert_eq!(home.found("lag and lag or password"), ["speed", "auth"]);
    assert_ne!(results[0]["weak"], json!(true));
    assert_eq!(results[1]["weak"], json!(true));
}

#[test]
fn filters_quotes_and_exclusions_still_apply() {
    let home = embedded_home();
    for query in ["password cli:codex", "\"password\"", "password in:prompt"] {
        assert_eq!(home.found(query), NOTHING, "{query}");
    }
    Claude::new("other").prompt("The login form is blank").write(&home);
    home.text(&["index"]);
    assert_eq!(home.found("password -expired"), ["other"]);
}

#[test]
fn meaning_orders_equal_matches_but_pasted_text_comes_first() {
    let home = home_with_model();
    Claude::new("about").on(4).prompt("The export has a lag, and is so sluggish").write(&home);
    Claude::new("aside").on(5).prompt("The export has a new hue, so it is lag free: theme, palette").write(&home);
    home.text(&["index", "--semantic"]);
    assert_eq!(home.found("export slow")[0], "about");
    assert_eq!(home.found("so it is lag")[0], "aside");
}

#[test]
fn a_new_session_is_found_by_words_at_once_and_embedded_in_the_background() {
    let home = embedded_home();
    Claude::new("new").on(9).prompt("Choose a warmer palette").write(&home);
    let first = home.run(&["session", "search", "palette"]);
    assert!(first.out.contains("warmer") && first.err.contains("only 3 of 4 sessions"), "{}", first.err);
    wait_until_embedded(&home);
    assert_eq!(home.found("hue"), ["new"]);
}

#[test]
fn a_missing_model_gives_a_note_and_results_by_words() {
    let home = embedded_home();
    fs::remove_file(home.path.join("toy/model.onnx")).unwrap();
    let outcome = home.run(&["session", "search", "invoice"]);
    assert!(outcome.code == 0 && outcome.out.contains("Send the invoice"));
    assert!(outcome.err.contains("words alone: cannot use the model in ~/toy"), "{}", outcome.err);
}

#[test]
fn damaged_vectors_are_computed_again() {
    let home = embedded_home();
    fs::write(vector_file(&home), "not a database".repeat(1000)).unwrap();
    assert_eq!(home.found("invoice"), ["money"]);
    wait_until_embedded(&home);
    assert_eq!(home.found("payment"), ["money"]);
}

#[test]
fn a_model_finds_neither_an_excluded_session_nor_the_meaning_of_a_secret() {
    let home = home_with_model();
    home.write(CONFIG, "semantic_model = '~/toy'\nexclude = ['/work/private']");
    Claude::new("private").within("/work/private").prompt("Choose a warmer palette").write(&home);
    Claude::new("secret").prompt("Fix the slow build. It needs DB_PASSWORD=walrus-7Hq2xZ9p to run").write(&home);
    home.text(&["index", "--semantic"]);
    assert_eq!(home.found("hue"), ["private"]);
    for query in ["hue", "narwhal"] {
        assert_eq!(home.json(&["session", "search", query, "--redact"]), json!([]), "{query}");
    }
    let shown = home.text(&["session", "search", "lag", "--redact", "--format", "json"]);
    assert!(shown.contains("Fix the slow build") && !shown.contains("7Hq2xZ9p"), "{shown}");
}

#[test]
fn the_browser_adds_results_by_meaning_once_it_is_turned_on() {
    let home = home_with_model();
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("3 sessions").send("password").shows("0 of 3");
    terminal.send("\x1bOR").shows("Turn it on").send("y").shows("1 of 3").shows("authentication");
    terminal.send("\x15payment").shows("Send the invoice again").until(|it| !it.screen().contains("authentication"));
}

#[test]
fn a_name_from_code_is_searched_by_words_alone() {
    let home = embedded_home();
    assert_eq!(home.found("password_hash"), NOTHING);
}

#[test]
fn scattered_words_in_an_unrelated_session_become_a_weak_match() {
    let home = home_with_model();
    let session = Claude::new("zoo").prompt("Feed the walrus, and count the narwhal");
    session.bash("cat notes", "password\nreset\nmail\narrives").write(&home);
    let is_weak = || {
        let results = home.json(&["session", "search", "mail password arrives reset"]);
        results.as_array().unwrap().iter().find(|result| result["native_id"] == "zoo").unwrap()["weak"] == true
    };
    assert!(!is_weak());
    home.text(&["index", "--semantic"]);
    assert!(is_weak());
}
