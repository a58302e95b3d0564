//! What a summarizer is sent, and what becomes of its answer.

use serde_json::json;

use crate::home::Home;
use crate::memory::{session, session_in};
use crate::repo::read;

/// A `claude` that notes its input and arguments.
pub fn install_claude(home: &Home, outcome: &serde_json::Value) {
    home.install("claude", &format!("cat >~/input; echo \"$*\" >~/arguments; echo x >>~/calls; echo '{outcome}'"));
}

pub fn answer() -> serde_json::Value {
    let decisions = json!([{"decision": "Use a mutex", "reason": "one at a time"}]);
    json!({"summary": "Fixed the race.", "decisions": decisions, "tags": ["Auth Flow"], "exchanges": [1, 9999]})
}

#[test]
fn claude_gets_both_ends_of_a_long_session_once() {
    let (home, secret) = (Home::new(), format!("ghp_{}", "aB3d".repeat(9)));
    install_claude(&home, &json!({"structured_output": answer()}));
    let long = (0..300).fold(session("first"), |it, at| it.prompt(format!("Step {at}")).reply(&"Wörter ".repeat(300)));
    long.prompt(format!("Last of all, use {secret}")).reply("Done.").write(&home);
    let record = home.save("first");
    let input = read(&home.path, "input");
    assert!(input.contains("Why are shoppers") && input.contains("Last of all") && !input.contains(&secret));
    assert!(input.chars().count() <= 60_000);
    assert!(read(&home.path, "arguments").starts_with("-p --model haiku"));
    assert_eq!(read(&record, "summary.md"), "Fixed the race.\n");
    assert_eq!(read(&record, "decisions.md"), "- Use a mutex — one at a time\n");
    assert_eq!(home.found("tag:auth-flow"), ["first"]);
    home.save("first");
    assert_eq!(read(&home.path, "calls"), "x\n");
}

#[test]
fn a_failure_is_told_and_retried_and_loses_no_summary() {
    let home = Home::new();
    let (good, bad) = (json!({"structured_output": answer()}), json!({"is_error": true, "result": "Limit reached"}));
    session("first").write(&home);
    install_claude(&home, &bad);
    assert!(home.run(&["save", "first"]).err.contains("Limit reached"));
    assert!(read(&home.save("first"), "summary.md").contains("logged out"));
    install_claude(&home, &good);
    assert_eq!(read(&home.save("first"), "summary.md"), "Fixed the race.\n");
    session("first").prompt("One more thing").reply("Done.").write(&home);
    install_claude(&home, &bad);
    let record = home.save("first");
    assert_eq!(read(&record, "summary.md"), "Fixed the race.\n");
    assert!(read(&record, "meta.yaml").contains("retry: true"));
}

#[test]
fn a_session_goes_to_no_provider_that_has_not_seen_it() {
    let home = Home::new();
    install_claude(&home, &json!({"structured_output": answer()}));
    let project = home.folder("shop");
    home.write("shop/.claude/settings.json", r#"{"env": {"ANTHROPIC_BASE_URL": "https://gateway.example.com"}}"#);
    session_in("first", &project).write(&home);
    assert!(home.run(&["save", "first"]).err.contains("Summarized offline, since it went through"));
    assert!(!home.path.join("calls").exists());
}

#[test]
fn a_command_is_checked_against_the_schema_and_timed_out() {
    let home = Home::new();
    session("first").write(&home);
    let save = |script: &str| {
        home.install("local-model", script);
        home.write(".config/everywhere/config.toml", "summarizer = \"local-model\"\nsummarizer_timeout = 3");
        home.json(&["save", "first"])
    };
    assert!(save("echo '{\"summary\": 3}'")["error"].as_str().unwrap().contains("schema"));
    assert!(save("sleep 600")["error"].is_string());
    assert_eq!(save(&format!("echo 'Here it is: {}'", answer()))["headline"], "Fixed the race.");
}

#[test]
fn a_models_summary_outlasts_its_absence_and_is_written_again_if_deleted() {
    let home = Home::new();
    install_claude(&home, &json!({"structured_output": answer()}));
    session("first").write(&home);
    std::fs::remove_file(home.save("first").join("summary.md")).unwrap();
    assert_eq!(read(&home.save("first"), "summary.md"), "Fixed the race.\n");
    std::fs::remove_file(home.path.join("bin/claude")).unwrap();
    session("first").prompt("One more thing").reply("Done.").write(&home);
    let record = home.save("first");
    assert_eq!(read(&record, "summary.md"), "Fixed the race.\n");
    assert!(read(&record, "meta.yaml").contains("retry: true") && read(&record, "excerpts.md").contains("One more"));
}
