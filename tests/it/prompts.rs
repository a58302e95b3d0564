//! `prompts` and its picker.

use serde_json::json;

use crate::fixtures::{Claude, Codex};
use crate::home::{Home, column};
use crate::terminal::Terminal;

fn home_with_prompts() -> Home {
    let home = Home::new();
    let first =
        Claude::new("first").prompt("Run the tests").reply("a").prompt("Deploy to staging\nthen wait").reply("b");
    first.write(&home);
    first.copied_as("fork").on(9).prompt("Run the tests ").reply("c").write(&home);
    Claude::new("first").prompt("A sub-agent's task").reply("d").write_subagent(&home, "agent-a");
    home
}

#[test]
fn each_prompt_is_listed_once_with_the_latest_first() {
    let home = home_with_prompts();
    let expected = json!([
        {"text": "Run the tests", "count": 2, "last_used": "2026-03-09T10:00:04Z", "session_id": home.show("fork")["id"]},
        {"text": "Deploy to staging\nthen wait", "count": 1, "last_used": "2026-03-01T10:00:02Z", "session_id": home.show("first")["id"]},
    ]);
    assert_eq!(home.json(&["prompts"]), expected);
    assert_eq!(home.text(&["prompts"]), "Run the tests\nDeploy to staging then wait\n");
    assert_eq!(home.text(&["prompts", "--limit", "1"]), "Run the tests\n");
    assert_eq!(home.json(&["prompts", "--since", "2026-03-05"])[0]["count"], 1);
}

#[test]
fn a_query_matches_words_or_else_their_letters() {
    let home = home_with_prompts();
    Codex::new(1, json!({})).prompt("Explain the tests").reply("e").write(&home);
    let found = |query: &str| column(&home.json(&["prompts", query]), "text");
    assert_eq!(found("TESTS run"), ["Run the tests"]);
    assert_eq!(found("dply stg"), ["Deploy to staging\nthen wait"]);
    assert_eq!(found("tests cli:codex"), ["Explain the tests"]);
    assert!(found("walrus").is_empty());
}

#[test]
fn a_rewound_prompt_is_still_listed() {
    let home = Home::new();
    let start = Claude::new("work").prompt("Start").reply("a").prompt("First try").reply("b");
    start.prompt("Second try").with(json!({"parentUuid": "work-1"})).reply("c").write(&home);
    assert_eq!(home.text(&["prompts"]), "Second try\nFirst try\nStart\n");
}

#[test]
fn the_picker_prints_or_copies_the_choice() {
    let home = home_with_prompts();
    let mut terminal = Terminal::start(&home, &["prompts"]);
    terminal.shows("2 prompts").send("dply").shows("1 of 2").send("\r").is_given_back();
    terminal.shows("Deploy to staging\nthen wait");
    assert!(terminal.child.wait().unwrap().success());

    home.install("pbcopy", "cat > \"$HOME/copied\"");
    let mut terminal = Terminal::start(&home, &["prompts", "run"]);
    terminal.shows("×2").send("\x19").shows("Copied the prompt.");
    assert_eq!(std::fs::read_to_string(home.path.join("copied")).unwrap(), "Run the tests");

    let mut terminal = Terminal::start(&home, &["prompts"]);
    terminal.shows("2 prompts").send("\x03").is_given_back();
    assert_eq!(terminal.child.wait().unwrap().exit_code(), 130);
}
