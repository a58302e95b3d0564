use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::archive::assert_outlives;
use crate::home::{Home, calls, failures, prompts, tokens};
use crate::properties::assert_survives_damage;

pub fn thread(prompt: &str) -> Value {
    let usage = json!({"model": "gpt-5", "inputTokens": 0, "outputTokens": 5, "cacheCreationInputTokens": 10});
    let result = json!({"type": "tool_result", "toolUseID": "c", "run": {"status": "done", "result": {"output": "No rule", "exitCode": 2}}});
    json!({
        "created": 1_772_359_200_000_u64,
        "env": {"initial": {"trees": [{"uri": "file:///work/caf%C3%A9", "repository": {"ref": "refs/heads/fix/cart"}}]}},
        "usageLedger": {"events": [{"tokens": {"input": 999, "output": 999}}]},
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": prompt}]},
            {"role": "assistant", "usage": usage, "content": [{"type": "tool_use", "id": "c", "name": "Bash", "input": {"cmd": "make"}}]},
            {"role": "user", "content": [result]},
        ],
    })
}

/// A stand-in for `amp` that serves the files in `server`, and logs how it is run.
fn home_with_server() -> Home {
    let home = Home::new();
    home.install("amp", r#"cd "$HOME"; echo "$*" >> runs; cat "server/$2$([ "$2" = export ] && echo "-$3")""#);
    home.write("server/list", json!([{"id": "T-1", "updated": "monday"}, {"id": "../T-out"}]).to_string());
    home.write("server/export-T-1", thread("Remote").to_string());
    home
}

fn exports(home: &Home) -> usize {
    fs::read_to_string(home.path.join("runs")).unwrap().matches("export").count()
}

#[test]
fn local_threads_are_read_and_the_server_is_left_alone() {
    let home = home_with_server();
    home.write(".local/share/amp/threads/T-a.json", thread("Build").to_string());
    home.write(".local/share/amp/threads/T-stub.json", r#"{"messages": []}"#);
    let session = home.show("T-a");
    assert_eq!((prompts(&session), tokens(&session), failures(&session)), (vec!["Build"], [10, 5, 0, 0], vec![true]));
    assert_eq!((&session["project"], &session["metadata"]["git.branch"]), (&json!("/work/café"), &json!("fix/cart")));
    assert_eq!((&calls(&session)[0]["output"], home.listed(&[])), (&json!("No rule"), vec!["T-a".to_owned()]));
    assert!(!home.path.join("runs").exists());
    assert_survives_damage(&home);
    assert_outlives(&home, ".local/share/amp");
}

#[test]
fn with_the_setting_changed_threads_are_copied_and_a_failure_keeps_the_copy() {
    let home = home_with_server();
    home.write(".config/everywhere/config.toml", "fetch = [\"amp\"]");
    assert_eq!(prompts(&home.show("T-1")), ["Remote"]);
    home.text(&["index", "--rebuild"]);
    assert_eq!(exports(&home), 1);

    home.write("server/list", json!([{"id": "T-1", "updated": "tuesday"}]).to_string());
    home.write("server/export-T-1", "Please log in");
    assert_eq!((home.listed(&[]).len(), exports(&home)), (1, 1), "a recent fetch is not repeated");
    home.text(&["index", "--rebuild"]);
    assert_eq!(prompts(&home.show("T-1")), ["Remote"]);
    assert!(home.doctor("amp")["notes"].to_string().contains("T-1: `amp threads export` printed no thread"));

    home.write("server/export-T-1", thread("Changed").to_string());
    home.text(&["index", "--rebuild"]);
    assert_eq!(prompts(&home.show("T-1")), ["Changed"]);
}

#[test]
fn a_server_that_hangs_costs_only_the_timeout() {
    let home = Home::new();
    home.install("amp", r#"[ "$1" = --version ] || exec sleep 60"#);
    home.write(".config/everywhere/config.toml", "fetch = [\"amp\"]\nfetch_seconds = 1");
    home.write(".local/share/amp/threads/T-a.json", thread("Build").to_string());
    let started = Instant::now();
    assert_eq!(home.listed(&[]), ["T-a"]);
    assert!(started.elapsed() < Duration::from_secs(30));
    assert!(home.doctor("amp")["notes"].to_string().contains("`amp` did not finish within 1 s"));
    home.write(".config/everywhere/config.toml", "fetch = [\"claude\"]");
    assert!(home.run(&["doctor"]).err.contains("line 1, at `fetch`: Claude Code has no server to fetch from"));
}
