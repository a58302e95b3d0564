use serde_json::{Value, json};

use crate::archive::assert_outlives;
use crate::fixtures::{merged, time};
use crate::home::{Home, calls, column, prompts, tokens};
use crate::properties::assert_survives_damage;

const ID: &str = "11111111-1111-4111-8111-111111111111";
const FORK: &str = "22222222-2222-4222-8222-222222222222";

fn record(uuid: &str, parent: &str, fields: Value) -> Value {
    let parent = Some(parent).filter(|parent| !parent.is_empty());
    merged(json!({"uuid": uuid, "parentUuid": parent, "timestamp": time(1, 0), "cwd": "/work/shop"}), fields)
}

fn message(kind: &str, part: Value) -> Value {
    json!({"type": kind, "message": {"parts": [part]}})
}

fn system(subtype: &str, payload: Value) -> Value {
    json!({"type": "system", "subtype": subtype, "systemPayload": payload})
}

fn response() -> Value {
    let event = json!({
        "event.name": "qwen-code.api_response", "model": "qwen3", "input_token_count": 100,
        "cached_content_token_count": 30, "output_token_count": 5, "total_token_count": 107,
    });
    system("ui_telemetry", json!({"uiEvent": event}))
}

fn write(home: &Home, id: &str, records: &[Value]) {
    home.write_lines(&format!(".qwen/projects/-work-shop/chats/{id}.jsonl"), records);
}

#[test]
fn rewound_turns_are_paid_for_but_not_shown_and_a_broken_link_loses_nothing() {
    let home = Home::new();
    let command = json!({"phase": "invocation", "rawCommand": "/review cart", "sentToModel": true});
    let records = [
        record("1", "", message("user", json!({"text": "Fix @a\n--- Content from referenced files ---\nx"}))),
        record("2", "never written", response()),
        record("3", "2", message("assistant", json!({"text": "Ok"}))),
        record("4", "3", message("user", json!({"text": "Regretted"}))),
        record("5", "4", response()),
        record("6", "3", system("rewind", json!({}))),
        record("7", "6", system("slash_command", command)),
        record("8", "7", message("user", json!({"text": "The expansion"}))),
        record("9", "", system("session_sources_snapshot", json!({}))),
    ];
    write(&home, ID, &records);
    write(&home, &format!("{FORK}.ledger"), &records);
    let session = home.show(ID);
    assert_eq!((prompts(&session), tokens(&session)), (vec!["Fix @a", "/review cart"], [140, 14, 60, 0]));
    assert_eq!((home.listed(&[]), home.found("regretted").len()), (vec![ID.to_owned()], 1));
}

#[test]
fn forks_and_subagents_find_their_parents() {
    let home = Home::new();
    let call = message("assistant", json!({"functionCall": {"id": "c", "name": "agent", "args": {}}}));
    let first = [
        record("1", "", message("user", json!({"text": "One"}))),
        record("2", "1", response()),
        record("3", "2", call),
    ];
    write(&home, ID, &first);
    let copied = first.map(|record| merged(record, json!({"forkedFrom": {"sessionId": ID}})));
    write(&home, FORK, &[&copied[..], &[record("4", "3", message("user", json!({"text": "Two"})))]].concat());
    let subagent = format!(".qwen/projects/-work-shop/subagents/{ID}/agent-x");
    home.write_lines(&format!("{subagent}.jsonl"), &[record("s", "", message("user", json!({"text": "Task"})))]);
    home.write(&format!("{subagent}.meta.json"), json!({"toolUseId": "c"}).to_string());
    let session = home.show(ID);
    let fork = home.show(FORK);
    assert_eq!(prompts(&home.show(calls(&session)[0]["subagent_id"].as_str().unwrap())), ["Task"]);
    assert_eq!((&fork["parent"]["id"], tokens(&fork), tokens(&session)), (&session["id"], [0; 4], [70, 7, 30, 0]));
    assert_survives_damage(&home);
    assert_outlives(&home, ".qwen");
}

#[test]
fn the_oldest_layout_is_read_in_the_folder_that_the_settings_name() {
    let home = Home::new();
    home.write(".qwen/settings.json", json!({"advanced": {"runtimeOutputDir": "~/elsewhere"}}).to_string());
    let messages = json!([{"id": "1", "type": "user", "content": "Old"}, {"id": "2", "type": "qwen", "content": "Ok"}]);
    home.write(
        "elsewhere/tmp/hash/chats/session-1.json",
        json!({"sessionId": "old", "messages": messages}).to_string(),
    );
    assert_eq!(column(&home.show("old")["turns"], "content"), ["Old", "Ok"]);
}
