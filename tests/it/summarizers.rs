//! What a summarizer is sent, and what becomes of its answer.

use serde_json::json;

use crate::fixtures::{Codex, thread};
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
    let home = Home::new();
    let secret = format!("ghp_{}", "aB3d".repeat(9));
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
    let good = json!({"structured_output": answer()});
    let bad = json!({"is_error": true, "result": "Limit reached"});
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

#[test]
fn claude_summarizes_with_the_account_of_the_sessions_store() {
    let mut home = Home::new();
    let outcome = json!({"structured_output": answer()});
    home.install("claude", &format!("cat >/dev/null; echo ${{CLAUDE_CONFIG_DIR-unset}} >~/account; echo '{outcome}'"));
    session("first").write(&home);
    home.write(".config/everywhere/config.toml", "stores.claude = [\"~/.claude\"]");
    home.variables.push(("CLAUDE_CONFIG_DIR", home.path.join("work")));
    home.save("first");
    assert_eq!(read(&home.path, "account"), "unset\n");
}

/// A home with one Codex session, and a `codex` that refuses what version 0.142.5 refuses.
fn home_with_old_codex(config: &str) -> Home {
    let home = Home::new();
    let script = format!(
        r#"case "$*" in
        *code_mode_host* | *agents.enabled*) echo 'Error: unknown setting' >&2; exit 1;;
        features*) printf 'hooks  stable  true\nshell_tool  stable  true\n';;
        mcp*) echo '[{{"name": "docs.internal"}}]';;
        exec*) cat >/dev/null; echo "$*" >~/arguments; echo '{}';;
        esac"#,
        answer()
    );
    home.install("codex", &script);
    home.write(".codex/config.toml", config);
    let session = Codex::new(1, json!({})).prompt("Why are shoppers logged out?");
    home.write_lines(&format!(".codex/sessions/{}", session.name()), &session.lines);
    home
}

#[test]
fn codex_is_told_to_turn_off_only_the_features_that_it_knows() {
    let home = home_with_old_codex("model = \"gpt-5.5\"");
    assert_eq!(home.json(&["save", &thread(1)])["headline"], "Fixed the race.");
    let arguments = read(&home.path, "arguments");
    assert!(arguments.contains("--ignore-user-config --disable hooks --disable shell_tool -c"), "{arguments}");
}

#[test]
fn codex_keeps_the_settings_that_choose_its_account() {
    for config in [
        "cli_auth_credentials_store = \"keyring\"",
        "chatgpt_base_url = \"https://chatgpt.example.com\"",
        "forced_login_method = \"chatgpt\"",
        "forced_chatgpt_workspace_id = [\"work\"]",
        "features.secret_auth_storage = true",
    ] {
        let home = home_with_old_codex(config);
        home.text(&["save", &thread(1)]);
        let arguments = read(&home.path, "arguments");
        assert!(!arguments.contains("--ignore-user-config"), "{config}");
        assert!(arguments.contains(r#"mcp_servers={"docs.internal"={enabled=false}}"#), "{arguments}");
    }
}

#[test]
fn codex_is_not_asked_if_its_settings_cannot_be_read() {
    let home = home_with_old_codex("model_provider = \"company");
    let told = home.run(&["save", &thread(1)]).err;
    assert!(told.contains("Summarized offline") && told.contains("config.toml is not valid TOML"), "{told}");
    assert!(!home.path.join("arguments").exists());
}
