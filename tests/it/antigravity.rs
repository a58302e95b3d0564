use rusqlite::Connection;
use serde_json::{Value, json};

use crate::archive::assert_outlives;
use crate::fixtures::{field, merged, time};
use crate::home::{Home, calls, failures, prompts, tokens};
use crate::properties::assert_survives_damage;

const ROOT: &str = ".gemini/antigravity-cli";

fn step(index: usize, kind: &str, content: &str) -> Value {
    json!({"step_index": index, "source": "MODEL", "type": kind, "created_at": time(1, index), "content": content})
}

pub fn prompt(text: &str) -> Value {
    let change = "The user changed setting `Model Selection` from None to Gemini 3.1 Pro (Low). No need to comment.";
    step(
        0,
        "USER_INPUT",
        &format!("<USER_REQUEST>\n{text}\n</USER_REQUEST><USER_SETTINGS_CHANGE>{change}</USER_SETTINGS_CHANGE>"),
    )
}

pub fn write(home: &Home, id: &str, steps: &[Value]) {
    home.write_lines(&format!("{ROOT}/brain/{id}/.system_generated/logs/transcript.jsonl"), steps);
}

#[test]
fn results_find_their_calls_and_subagents_leave_the_list() {
    let home = Home::new();
    let made = json!([{"name": "run_command", "args": {"CommandLine": "\"false\""}}, {"name": "invoke_subagent"}]);
    let steps = [
        prompt("Go"),
        step(4, "INVOKE_SUBAGENT", r#"{"conversationId":  "b"} {"conversationId": "c"}"#),
        step(3, "RUN_COMMAND", "Created At: now\nThe command failed with exit code: 1"),
        merged(step(1, "PLANNER_RESPONSE", ""), json!({"tool_calls": made})),
    ];
    write(&home, "a", &steps);
    for id in ["b", "c"] {
        write(&home, id, &[prompt("Find walruses")]);
    }
    home.write_lines(
        &format!("{ROOT}/history.jsonl"),
        &[json!({"display": "Go", "timestamp": 1_772_359_199_000_u64, "workspace": "/work/shop"})],
    );
    let session = home.show("a");
    assert_eq!(
        (&calls(&session)[0]["input"], failures(&session)),
        (&json!({"CommandLine": "false"}), vec![true, false])
    );
    let stats = ["models", "project", "subagent_count"].map(|name| session[name].clone());
    assert_eq!(json!(stats), json!([["Gemini 3.1 Pro (Low)"], "/work/shop", 2]));
    assert_eq!([home.listed(&[]), home.found("walruses")], [["a"]; 2]);
    assert_survives_damage(&home);
    assert_outlives(&home, ".gemini");
}

#[test]
fn a_database_alone_gives_prompts_tokens_and_the_directory() {
    let home = Home::new();
    let database = Connection::open(home.folder(&format!("{ROOT}/conversations")) + "/a.db").unwrap();
    let input = [2 << 3, 10];
    let output = [3 << 3, 5];
    let cache_read = [5 << 3, 30];
    for (table, column, data) in [
        ("steps", "step_payload", field(19, field(2, "Go"))),
        ("gen_metadata", "data", field(1, field(4, [input, output, cache_read].concat()))),
        ("trajectory_metadata_blob", "data", field(7, "file:///work/shop")),
    ] {
        database.execute(&format!("CREATE TABLE {table} AS SELECT 0 AS idx, ? AS {column}"), [data]).unwrap();
    }
    let session = home.show("a");
    assert_eq!(
        (prompts(&session), tokens(&session), &session["project"]),
        (vec!["Go"], [10, 5, 30, 0], &json!("/work/shop"))
    );
    assert_outlives(&home, ".gemini");
}

#[test]
fn an_encrypted_conversation_shows_its_prompts_and_notes_and_is_counted() {
    let home = Home::new();
    for id in ["a", "silent"] {
        home.write(&format!("{ROOT}/conversations/{id}.pb"), [0xff; 40]);
    }
    home.write(&format!("{ROOT}/brain/a/task.md"), "Count the walruses");
    let typed = |text: &str, workspace: &str, id: Option<&str>| json!({"display": text, "workspace": workspace, "conversationId": id});
    let mut history = vec![
        typed("One", "/work/shop", None),
        typed("Elsewhere", "/work/blog", None),
        typed("Two", "/work/shop", Some("a")),
    ];
    home.write_lines(&format!("{ROOT}/history.jsonl"), &history);
    assert_eq!((prompts(&home.show("a")), home.found("walruses")), (vec!["One", "Two"], vec!["a".to_owned()]));
    history.push(typed("Three", "/work/shop", Some("a")));
    home.write_lines(&format!("{ROOT}/history.jsonl"), &history);
    assert_eq!(home.found("three"), ["a"]);
    let note = home.doctor("antigravity")["notes"][0].to_string();
    assert!(note.contains("encrypted") && note.ends_with(": 2\""), "{note}");
    assert_survives_damage(&home);
    assert_outlives(&home, ".gemini");
}
