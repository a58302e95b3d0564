use serde_json::{Value, json};

use crate::archive::assert_outlives;
use crate::fixtures::{merged, time};
use crate::home::{Home, calls, column, failures, prompts, tokens};
use crate::properties::assert_survives_damage;

fn event(kind: &str, data: Value) -> Value {
    json!({"type": kind, "data": data, "timestamp": time(1, 0)})
}

fn prompt(text: &str) -> Value {
    event("user.message", json!({"content": text}))
}

fn reply(calls: &[(&str, &str, Value)]) -> Value {
    let calls = calls.iter().map(|(id, name, input)| json!({"toolCallId": id, "name": name, "arguments": input}));
    event("assistant.message", json!({"content": "Ok", "outputTokens": 5, "toolRequests": calls.collect::<Vec<_>>()}))
}

fn usage(requests: u64) -> Value {
    json!({"inputTokens": 100 * requests, "outputTokens": 5 * requests, "cacheReadTokens": 30 * requests, "cacheWriteTokens": 0.0})
}

fn shutdown(requests: u64) -> Value {
    event(
        "session.shutdown",
        json!({"modelMetrics": {"gpt": {"requests": {"count": requests}, "usage": usage(requests)}}}),
    )
}

fn write(home: &Home, id: &str, events: &[Value]) {
    let start = event("session.start", json!({"selectedModel": "gpt", "context": {"cwd": "/work/shop"}}));
    home.write_lines(&format!(".copilot/session-state/{id}/events.jsonl"), &[&[start], events].concat());
}

#[test]
fn a_subagents_events_become_a_session_under_its_call() {
    let home = Home::new();
    let of_subagent = |event| merged(event, json!({"agentId": "helper"}));
    let failed = json!({"toolCallId": "b", "success": true, "result": {"content": "nope\n<shellId: 0 completed with exit code 1>"}});
    let events = [
        prompt("Audit"),
        reply(&[("t", "task", json!({"prompt": "Look"})), ("b", "bash", json!({"command": "false"}))]),
        of_subagent(event("subagent.started", json!({"toolCallId": "t"}))),
        of_subagent(event("user.message", json!({"content": "Look for walruses", "source": "agent-a"}))),
        event("tool.execution_complete", failed),
        of_subagent(event("session.usage_record", json!({"usage": usage(1)}))),
        of_subagent(reply(&[])),
        event("user.message", json!({"content": "A skill's text", "source": "skill-x"})),
    ];
    write(&home, "a", &events);
    home.write(".copilot/session-state/a/workspace.yaml", "\u{feff}cwd: /work/moved\r\nname: |-\r\n  Audit: all\r\n");
    let session = home.show("a");
    assert_eq!(
        (prompts(&session), failures(&session), tokens(&session)),
        (vec!["Audit"], vec![false, true], [70, 5, 30, 0])
    );
    assert_eq!((&session["title"], &session["project"]), (&json!("Audit: all"), &json!("/work/moved")));
    assert_eq!(prompts(&home.show(calls(&session)[0]["subagent_id"].as_str().unwrap())), ["Look for walruses"]);
    assert_eq!([home.listed(&[]), home.found("walruses"), home.found("in:output nope")], [["a"]; 3]);
    assert_survives_damage(&home);
    assert_outlives(&home, ".copilot");
}

#[test]
fn tokens_are_counted_once_whichever_way_a_release_reports_them() {
    let home = Home::new();
    let run = |last: Value| [prompt("Go"), reply(&[]), last];
    let record = event("session.usage_record", json!({"usage": usage(1)}));
    write(&home, "per-run", &[run(shutdown(1)), run(shutdown(1))].concat());
    write(&home, "cumulative", &[run(shutdown(1)), run(shutdown(2))].concat());
    write(&home, "upgraded", &[&run(shutdown(1))[..], &[prompt("Go"), record, reply(&[]), shutdown(2)]].concat());
    write(&home, "killed", &[prompt("Go"), reply(&[])]);
    for id in ["per-run", "cumulative", "upgraded"] {
        assert_eq!(tokens(&home.show(id)), [140, 10, 60, 0], "{id}");
    }
    assert_eq!(tokens(&home.show("killed")), [0, 5, 0, 0]);
}

#[test]
fn a_fork_pays_only_for_its_own_turns() {
    let home = Home::new();
    let first = [prompt("One"), reply(&[]), shutdown(1)];
    let forked =
        event("session.info", json!({"infoType": "fork", "message": "Forked from \"x (y)\" (a) as \"z\" (b)."}));
    write(&home, "a", &first);
    write(&home, "b", &[&first[..], &[forked, prompt("Two"), reply(&[]), shutdown(2)]].concat());
    let fork = home.show("b");
    assert_eq!((prompts(&fork), tokens(&fork)), (vec!["One", "Two"], [70, 5, 30, 0]));
    assert_eq!(fork["parent"], json!({"id": home.show("a")["id"], "relation": "fork"}));
}

#[test]
fn older_layouts_are_read_once_and_go_on_as_a_copy() {
    let home = Home::new();
    home.install_echo("copilot");
    let messages = json!([{"role": "user", "content": "Oldest"}, {"role": "assistant", "content": "Ok"}]);
    let oldest = json!({"sessionId": "old", "startTime": time(1, 0), "chatMessages": messages});
    home.write(".copilot/history-session-state/session_old_1.json", oldest.to_string());
    home.write_lines(".copilot/session-state/both.jsonl", &[prompt("Flat"), reply(&[]), prompt("Longer")]);
    write(&home, "both", &[prompt("Folder")]);
    assert_eq!((home.listed(&[]).len(), prompts(&home.show("both"))), (2, vec!["Folder"]));
    let plan = home.json(&["resume", "old", "--dir", ".", "--no-launch"]);
    let copy = home.show(plan["id"].as_str().unwrap());
    assert_eq!((prompts(&copy), column(&copy["turns"], "subtype").len()), (vec!["Oldest"], 3));
    assert_eq!(copy["parent"]["id"], home.show("old")["id"]);
}
