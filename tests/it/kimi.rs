use serde_json::{Value, json};

use crate::archive::assert_outlives;
use crate::fixtures::chat_call;
use crate::home::{Home, calls, column, failures, prompts, tokens};
use crate::properties::assert_survives_damage;

/// The MD5 of `/work/shop`.
const PYTHON_PROJECT: &str = ".kimi/sessions/34d6b8b36a06326978d66806fc663b5a";

fn user(kind: &str, text: &str) -> Value {
    let message = json!({"role": "user", "content": [{"type": "text", "text": text}], "origin": {"kind": kind}});
    json!({"type": "context.append_message", "message": message, "time": 1_772_359_200_000_u64})
}

/// One request, which uses 10 input and 5 output tokens.
fn step(events: &[Value]) -> Vec<Value> {
    let wrapped = |event: &Value| json!({"type": "context.append_loop_event", "event": event});
    let usage = json!({"type": "usage.record", "model": "alias", "usage": {"inputOther": 10, "output": 5}});
    let opening = [wrapped(&json!({"type": "step.begin"})), usage];
    opening.into_iter().chain(events.iter().chain([&json!({"type": "step.end", "model": "k2"})]).map(wrapped)).collect()
}

fn write(home: &Home, id: &str, state: Value, agents: &[(&str, Vec<Value>)]) {
    let folder = format!(".kimi-code/sessions/wd_shop_0/{id}");
    home.write(&format!("{folder}/state.json"), state.to_string());
    for (name, log) in agents {
        home.write_lines(&format!("{folder}/agents/{name}/wire.jsonl"), log);
    }
}

#[test]
fn an_undo_drops_prompts_and_a_fork_pays_from_its_mark_on() {
    let home = Home::new();
    let answer = step(&[json!({"type": "content.part", "part": {"type": "text", "text": "Ok"}})]);
    let undo = vec![json!({"type": "context.undo", "count": 1}), json!({"type": "context.undone"})];
    let first = [
        vec![user("user", "One"), user("injection", "x")],
        answer.clone(),
        vec![user("user", "No")],
        answer.clone(),
        undo,
    ];
    write(&home, "session_a", json!({"cwd": "/work/shop"}), &[("main", first.concat())]);
    let second = [first.concat(), vec![json!({"type": "forked"}), user("user", "Two")], answer];
    write(&home, "session_b", json!({"forkedFrom": "session_a"}), &[("main", second.concat())]);
    home.write_lines(".kimi-code/session_index.jsonl", &[json!({"sessionId": "session_b", "workDir": "/work/early"})]);
    let session = home.show("session_a");
    let fork = home.show("session_b");
    assert_eq!(
        (prompts(&session), tokens(&session), &session["models"]),
        (vec!["One"], [20, 10, 0, 0], &json!(["k2"]))
    );
    assert_eq!((prompts(&fork), tokens(&fork)), (vec!["One", "Two"], [10, 5, 0, 0]));
    assert_eq!((&fork["parent"]["id"], &fork["project"]), (&session["id"], &json!("/work/early")));
}

#[test]
fn a_subagent_is_under_its_call_and_in_the_total() {
    let home = Home::new();
    let spawn = step(&[json!({"type": "tool.call", "toolCallId": "c", "name": "Agent", "args": {}})]);
    let spawned = json!({"type": "subagent.spawned", "subagentId": "agent-0", "parentToolCallId": "c"});
    let task = user("system_trigger", "<git-context>main</git-context>\nCount");
    let agents = [
        ("agent-0", [vec![task], step(&[])].concat()),
        ("main", [vec![user("user", "Go")], spawn, vec![spawned]].concat()),
    ];
    write(&home, "session_a", json!({}), &agents);
    let session = home.show("session_a");
    assert_eq!(prompts(&home.show(calls(&session)[0]["subagent_id"].as_str().unwrap())), ["Count"]);
    assert_eq!(tokens(&session), [20, 10, 0, 0]);
    assert_survives_damage(&home);
    assert_outlives(&home, ".kimi-code");
}

fn write_python(home: &Home) {
    let event = |kind: &str, payload: Value| json!({"timestamp": 1_772_359_200.5, "message": {"type": kind, "payload": payload}});
    let inner = json!({"type": "ContentPart", "payload": {"type": "text", "text": "Inside"}});
    let wire = [
        json!({"type": "metadata", "protocol_version": "1.10"}),
        event("TurnBegin", json!({"user_input": "Test it"})),
        event("ToolCall", json!({"id": "c", "function": {"name": "Shell", "arguments": "{\"command\":"}})),
        event("ToolCallPart", json!({"arguments_part": "\"make\"}"})),
        event("SubagentEvent", json!({"parent_tool_call_id": "c", "event": inner})),
        event("StatusUpdate", json!({"token_usage": {"input_other": 10, "output": 5}})),
        event(
            "ToolResult",
            json!({"tool_call_id": "c", "return_value": {"is_error": true, "output": "", "message": "No"}}),
        ),
    ];
    home.write(".kimi/kimi.json", json!({"work_dirs": [{"path": "/work/other"}, {"path": "/work/shop"}]}).to_string());
    home.write_lines(&format!("{PYTHON_PROJECT}/old/wire.jsonl"), &wire);
}

#[test]
fn every_layout_of_the_python_program_is_read() {
    let home = Home::new();
    write_python(&home);
    let context = [
        json!({"role": "_checkpoint", "id": 0}),
        json!({"role": "user", "content": "Oldest"}),
        chat_call("c", "Shell", json!({})),
    ];
    home.write_lines(&format!("{PYTHON_PROJECT}/oldest.jsonl"), &context);
    let session = home.show("old");
    assert_eq!((&session["project"], &session["subagent_count"]), (&json!("/work/shop"), &json!(1)));
    assert_eq!((&calls(&session)[0]["input"], failures(&session)), (&json!({"command": "make"}), vec![true]));
    assert_eq!(
        (tokens(&session), column(&home.show("oldest")["turns"], "role")),
        ([10, 5, 0, 0], vec!["user".into(), "assistant".into()])
    );

    write(
        &home,
        "session_new",
        json!({"custom": {"kimi_cli_session_id": "old"}}),
        &[("main", vec![user("user", "Test it")])],
    );
    assert_eq!(home.show("session_new")["parent"]["id"], session["id"]);
    assert_survives_damage(&home);
    assert_outlives(&home, ".kimi");
}

#[test]
fn each_program_called_kimi_is_given_only_what_it_can_open() {
    let home = Home::new();
    write_python(&home);
    write(&home, "session_a", json!({"cwd": home.path}), &[("main", vec![user("user", "Go")])]);
    home.install("kimi", "echo 'kimi, version 1.50.0'");
    let refused = home.run(&["resume", "session_a"]);
    assert!(refused.code == 1 && refused.err.contains("the old kimi-cli"), "{}", refused.err);
    home.install("kimi", "echo 2.11.1");
    assert_eq!(home.json(&["resume", "session_a", "--no-launch"])["command"], json!(["kimi", "-S", "session_a"]));
    let copy = home.json(&["resume", "old", "--dir", ".", "--no-launch"]);
    assert_eq!(prompts(&home.show(copy["command"][2].as_str().unwrap())), ["Test it"]);
}
